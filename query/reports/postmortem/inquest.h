/*
 * What is gathered for a post-mortem.
 *
 * (1) Each section is a result of its own, whose columns are among those of the command. People get
 *     the sections one below the other; programs get one table with a column `section`.
 * (2) Only evidence is stated. What is not known is left out, or said to be unknown.
 */
#pragma once

#include "query/task/task.h"
#include "store/read/details.h"

enum hst_section {
    HST_SECTION_RUN,
    HST_SECTION_ENDING,
    HST_SECTION_OPEN_SPANS,
    HST_SECTION_MOVERS,
    HST_SECTION_FAILURES,
    HST_SECTION_SLOWEST,
    HST_SECTION_INCIDENTS,
    HST_SECTION_RECOVERED,
    HST_SECTION_LOST,
    HST_SECTIONS,
};

enum { HST_PERIODS_COMPARED = 24 };

struct hst_inquest {
    struct hst_task *task;
    const struct hst_stored_run *stored;
    struct hst_ending ending; /* With what `hindstat run` saw of the same process. */

    hst_period_list periods;           /* The last few, latest first. */
    size_t recent;                     /* So many of them are "the last"; the rest are "before". */
    struct hst_scan scans[HST_OP + 1]; /* Of those periods, by series and period. */
    struct hst_filter filter;          /* That chooses the run and those periods. */

    struct hst_result sections[HST_SECTIONS];
};

/* The cell's place among `periods`, or their count if it lies outside them. */
static inline size_t hst_periods_back(const struct hst_inquest *inquest,
                                      const struct hst_cell *cell)
{
    size_t back = 0;
    while (back < inquest->periods.count && inquest->periods.items[back].period != cell->period)
        back++;
    return back;
}

/* Each fills its sections. */
void hst_inquire_run(struct hst_inquest *inquest);
int hst_inquire_open_spans(struct hst_inquest *inquest);
int hst_inquire_incidents(struct hst_inquest *inquest);
int hst_inquire_movers(struct hst_inquest *inquest);
int hst_inquire_calls(struct hst_inquest *inquest);
int hst_inquire_losses(struct hst_inquest *inquest);

/* Sorts a section, and cuts it. */
int hst_keep_first_of_section(struct hst_inquest *inquest, enum hst_section section,
                              const char *order, size_t rows);
/* One screen, as a table or as Markdown. */
int hst_show_inquest(struct hst_inquest *inquest);
/* Fills the task's result. */
void hst_flatten_inquest(const struct hst_inquest *inquest);

/* How a run ended, in words. NULL if the arena has no room. */
const char *hst_cause_of(const struct hst_ending *ending, struct hst_arena *arena);
