/* A cell is all the rows of one group, merged. Sums are kept in 128 bits. */
#pragma once

#include "store/model/histogram.h"
#include "store/model/snapshot.h"

/* 113 bits, so that sums come to the same double in whatever order their rows are added. */
#ifdef __x86_64__
typedef __float128 hst_wide_real;
#else
typedef long double hst_wide_real;
#endif

struct hst_cell_call {
    struct hst_slow_call call;
    const struct hst_run *run;
    enum hst_outcome outcome;
};

struct hst_counter_cell {
    hst_int128 delta;
    int64_t total; /* Only in a cell of one series and one period. */
};

/* When a gauge's row was last written. */
struct hst_gauge_turn {
    int64_t end_ns;
    const struct hst_run *run;
    int64_t period;
};

struct hst_gauge_cell {
    double last, min, max;
    double mean;          /* Once the cell is finished. */
    hst_int128 weight_ns; /* 0 while the cell has no row. */
    hst_wide_real weighted_sum;
    struct hst_gauge_turn last_turn;
};

struct hst_op_cell {
    hst_int128 calls[HST_OUTCOMES];
    hst_int128 total_ns;
    struct hst_histogram timed; /* Also gives the count, min and max of the timed calls. */
    size_t slowest_count;
    struct hst_cell_call slowest[HST_SLOWEST_KEPT];
};

struct hst_pmu_cell {
    hst_wide_real estimate; /* Of the rows that ran: see hst_pmu_cell_value. */
    hst_int128 enabled_ns, running_ns,
        unmeasured_ns;           /* The last is enabled time in rows that never ran. */
    bool is_fractional;          /* A series had the label `scale`. */
    const char *status, *detail; /* Of a series that was not ok, or else NULL. */
    const char *remark;          /* The detail of one that was, or NULL. */
};

struct hst_interval {
    int64_t start_ns, end_ns;
};

/* For qsort: by their starts. */
int hst_compare_intervals(const void *left, const void *right);

struct hst_cell {
    const char *name;
    const char *unit;
    const char **keys; /* A value for each key of the grouping. NULL where it is absent. */
    int64_t time_ns;   /* The start of its time bucket, or of its period. */

    /* In a cell of one series and one period. */
    const struct hst_run *run;
    const char *labels;
    int64_t period;

    /* When its series existed and were being stored. Runs side by side count once. */
    int64_t covered_ns;
    HST_ARRAY(struct hst_interval) intervals;
    int64_t reach_ns; /* When the last of that ends, which may be past its time bucket. */

    union { /* By the type that was scanned. */
        struct hst_counter_cell *counter;
        struct hst_gauge_cell *gauge;
        struct hst_op_cell *op;
        struct hst_pmu_cell *pmu;
    };
};

void hst_gauge_cell_add(struct hst_gauge_cell *cell, const struct hst_gauge_row *row,
                        const struct hst_gauge_turn *turn);
/* Returns 0, HST_ENOMEM or HST_EFORMAT. */
int hst_op_cell_add(struct hst_op_cell *cell, const struct hst_op_row *row,
                    const struct hst_run *run, bool with_histogram);
hst_int128 hst_op_cell_calls(const struct hst_op_cell *cell);
hst_int128 hst_op_cell_failures(const struct hst_op_cell *cell);

void hst_pmu_cell_add(struct hst_pmu_cell *cell, const struct hst_pmu_row *row, double scaled_extra,
                      int64_t unmeasured_ns, const struct hst_series *series);
/* Takes the series' status and detail. False if out of memory. */
bool hst_pmu_cell_describe(struct hst_pmu_cell *cell, const struct hst_series *series,
                           struct hst_arena *arena);
/* The count, scaled up for the time that it waited for a counter. NaN if it never ran. */
long double hst_pmu_cell_value(const struct hst_pmu_cell *cell);

bool hst_cell_cover(struct hst_cell *cell, struct hst_interval interval);
/* Turns the intervals into `covered_ns`, and frees them. Works out a gauge's mean. */
void hst_cell_finish(struct hst_cell *cell, enum hst_series_type type);
