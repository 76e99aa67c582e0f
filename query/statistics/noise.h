/* How far a measurement may be off by chance. docs/trends.md has the method. */
#pragma once

#include <stddef.h>

/* The chance, in each direction, that any one of an answer's verdicts is a false alarm. */
#define HST_FALSE_ALARM_RISK 0.025
/* Runs are taken to differ by this much, until enough of them show otherwise. */
#define HST_RUN_SPREAD 0.03
/* That assumption weighs as much as this many degrees of freedom. */
#define HST_ASSUMED_FREEDOM 8.0

/* An estimated variance, and the degrees of freedom that it rests on. All zeros is none. */
struct hst_noise {
    double variance, freedom;
};

/* Of the sum or difference of two independent measurements (Welch and Satterthwaite). */
struct hst_noise hst_noise_add(struct hst_noise a, struct hst_noise b);
/*
 * The noise of runs, from that of their periods, what runs are assumed to add to it, and what they
 * were seen to have in all. It is never less than was seen.
 */
struct hst_noise hst_noise_blend(struct hst_noise of_periods, struct hst_noise assumed,
                                 struct hst_noise seen);
/* The distance that chance exceeds, in one direction, with the probability `risk` (below 0.5). */
double hst_noise_margin(struct hst_noise noise, double risk);

void hst_sort_numbers(double *numbers, size_t count);
/* Sorts them. NAN if there are none. */
double hst_median(double *numbers, size_t count);
