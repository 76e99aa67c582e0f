#include "query/statistics/noise.h"

#include "store/base/numbers.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>

static double doubt_of(struct hst_noise noise)
{
    return noise.variance * noise.variance / fmax(noise.freedom, 1);
}

struct hst_noise hst_noise_add(struct hst_noise a, struct hst_noise b)
{
    double sum = a.variance + b.variance;
    double doubt = doubt_of(a) + doubt_of(b);
    return (struct hst_noise){sum, doubt > 0 ? sum * sum / doubt : a.freedom + b.freedom};
}

struct hst_noise hst_noise_blend(struct hst_noise of_periods, struct hst_noise assumed,
                                 struct hst_noise seen)
{
    struct hst_noise noise = hst_noise_add(of_periods, assumed);
    if (seen.variance > noise.variance) {
        /* Only the runs vouch for the surplus, and there may be few of them. */
        noise =
            hst_noise_add(noise, (struct hst_noise){seen.variance - noise.variance, seen.freedom});
    } else {
        double trust = seen.freedom / (seen.freedom + HST_ASSUMED_FREEDOM);
        noise.variance =
            fmax(of_periods.variance, trust * seen.variance + (1 - trust) * noise.variance);
    }
    noise.freedom = fmax(noise.freedom, seen.freedom);
    return noise;
}

/*
 * The chance that Student's t exceeds `t`: half the incomplete beta function I(x; a, 1/2), by its
 * hypergeometric series. That converges slowly near x = 1, where the mirrored series is quick.
 */
static double student_tail(double t, double freedom)
{
    double x = freedom / (freedom + t * t);
    bool is_mirrored = x > 0.5 && t < 4;
    double a = is_mirrored ? 0.5 : freedom / 2;
    double b = is_mirrored ? freedom / 2 : 0.5;
    x = is_mirrored ? 1 - x : x;
    double sum = 0;
    double term = 1;
    for (int i = 0; term > sum * 1e-12; i++) {
        sum += term;
        term *= x * (a + b + i) / (a + 1 + i);
    }
    double front = a * log(x) + b * log1p(-x) + lgamma(a + b) - lgamma(a + 1) - lgamma(b);
    return (is_mirrored ? 1 - exp(front) * sum : exp(front) * sum) / 2;
}

double hst_noise_margin(struct hst_noise noise, double risk)
{
    /* Past this, t is as good as normal, and the series would be long. */
    double freedom = fmin(fmax(noise.freedom, 1), 200);
    double low = log(1e-3);
    double high = log(1e12);
    for (int step = 0; step < 24; step++) {
        double middle = (low + high) / 2;
        *(student_tail(exp(middle), freedom) > risk ? &low : &high) = middle;
    }
    return exp(high) * sqrt(noise.variance);
}

static int compare_numbers(const void *left, const void *right)
{
    return HST_COMPARE(*(const double *)left, *(const double *)right);
}

void hst_sort_numbers(double *numbers, size_t count)
{
    if (count > 1)
        qsort(numbers, count, sizeof(*numbers), compare_numbers);
}

double hst_median(double *numbers, size_t count)
{
    hst_sort_numbers(numbers, count);
    return count ? (numbers[(count - 1) / 2] + numbers[count / 2]) / 2 : NAN;
}
