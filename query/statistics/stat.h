/* The statistics that users ask for by name, and their values in a cell. */
#pragma once

#include "query/task/task.h"

enum { HST_STATS_MAX = 16 };

enum hst_stat_kind {
    HST_STAT_MEAN,
    HST_STAT_FAILURE_RATIO,
    HST_STAT_MIN,
    HST_STAT_MAX,
    HST_STAT_TOTAL,
    HST_STAT_COUNT,
    HST_STAT_RATE,
    HST_STAT_LAST,
    HST_STAT_PERCENTILE,
};

struct hst_stat {
    enum hst_stat_kind kind;
    int64_t percentile;
    char name[24];
};

struct hst_stats {
    struct hst_stat items[HST_STATS_MAX];
    size_t count;
};

/* Takes the names of the reports' columns too: p99_ns, rate_per_s, delta. */
int hst_stat_parse(const char *word, struct hst_stat *out, struct hst_error *err);
/* Gives its place in the list, where it is added if it is new. */
int hst_stats_add(struct hst_stats *stats, const struct hst_stat *stat, struct hst_error *err);
/* Adds those of a list such as "p50,p99". */
int hst_stats_parse(const char *list, struct hst_stats *stats, struct hst_error *err);
/* Adds those of the option --stat. */
int hst_parse_stat_option(struct hst_task *task, struct hst_stats *out);
/* The same, or else `usual`. Each must be comparable. */
int hst_parse_compared(struct hst_task *task, const char *usual, struct hst_stats *out);
/* Fails for a statistic that grows or falls with the number of calls, and so cannot be compared. */
int hst_stat_check_comparable(const struct hst_stat *stat, struct hst_error *err);

/* A bit for each type of series that has the statistic. */
unsigned hst_stat_types(const struct hst_stat *stat);
bool hst_stat_needs_histogram(const struct hst_stat *stat);
/* Missing where the cell has nothing to take it from. It has its style in either case. */
struct hst_value hst_stat_value(const struct hst_stat *stat, enum hst_series_type type,
                                const struct hst_cell *cell);

static inline struct hst_value hst_finite(double number)
{
    return __builtin_isfinite(number) ? hst_real(number) : HST_MISSING;
}

/* NAN if it is missing. */
double hst_number_of(struct hst_value value);
