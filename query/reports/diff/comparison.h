/*
 * What the parts of `diff` share. docs/trends.md has the method.
 *
 * (1) `base` and `new` come from merged histograms, and the range is that of those very numbers.
 * (2) Noise is taken from runs and from stretches of time. Calls only give it a floor.
 *     A step where a label of runs changes inside a window is a fact, and is not taken for noise.
 * (3) All ranges of one answer hold together, so more rows do not bring more false alarms.
 */
#pragma once

#include "query/analysis/sides.h"
#include "query/analysis/survey.h"

enum hst_verdict { HST_REGRESSED, HST_IMPROVED, HST_UNCLEAR, HST_TOO_FEW, HST_VERDICTS };

/* A side has enough of either. */
enum { HST_DIFF_RUNS_LEAST = 3, HST_DIFF_STRETCHES_LEAST = 4 };

struct hst_side {
    const char *text;
    struct hst_filter filter;
    struct hst_survey survey;
    /* A label of runs that the sides share one value of, and this side alone has another of. */
    const char *phase_label; /* Or NULL. */
    size_t phases;           /* Its values on this side. */
};

/* One statistic of one op, on one side. */
struct hst_estimate {
    struct hst_value value;
    double level, calls;
    bool has_enough_calls;
    size_t runs, stretches; /* That have calls. */
    double equal_runs;      /* Runs of one size that would weigh as much. */
    struct hst_noise of_periods, of_runs;
};

struct hst_change {
    const struct hst_cell *group; /* Has its name and keys. */
    size_t stat;
    struct hst_estimate sides[HST_SIDES];
    struct hst_noise of_pairs; /* Of the difference, if the sides ran in the same places. */

    enum hst_verdict verdict;
    double ratio, low, high; /* Relative to the base. NAN where there is none. */
    const char *held_by;
};

struct hst_comparison {
    struct hst_task *task;
    struct hst_stats stats;
    bool hides_no_failures; /* Nobody asked for failure_ratio, so only ops that failed have it. */
    bool shares_calls;
    struct hst_side sides[HST_SIDES];
    HST_ARRAY(struct hst_change) changes;
    struct hst_pool pools[HST_SIDES];
};

/* How far the statistic may rise, for each statistic of a comparison. NAN for any amount. */
struct hst_gate {
    double limits[HST_STATS_MAX];
};

static inline const struct hst_stat *hst_stat_of(const struct hst_comparison *comparison,
                                                 const struct hst_change *change)
{
    return &comparison->stats.items[change->stat];
}

/* mixing.c: for surveyed sides that have runs. */
void hst_note_shared_runs(struct hst_comparison *comparison);
int hst_find_phases(struct hst_comparison *comparison);
/* estimates.c: lists the changes of surveyed sides, with their estimates. */
int hst_estimate_changes(struct hst_comparison *comparison);
/* verdicts.c: gives each its range and verdict. */
int hst_judge_changes(struct hst_comparison *comparison);
/* holders.c: fills `held_by`. */
int hst_find_holders(struct hst_comparison *comparison);

/* gate.c: reads --fail-if, and adds its statistics to the comparison. */
int hst_parse_gate(struct hst_comparison *comparison, struct hst_gate *out);
/* Sets the exit status, and notes why. */
void hst_apply_gate(const struct hst_comparison *comparison, const struct hst_gate *gate);
