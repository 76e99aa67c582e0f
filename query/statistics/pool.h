/*
 * A pool is cells of one op added up, from which any of them can be taken out again. That shows how
 * much a statistic owes to one run, one stretch of time or one label.
 *
 * (1) Statistics are compared as levels, on a scale where noise does not depend on size: the
 *     logarithm of a duration, and the square root of a failure ratio, which may be 0.
 * (2) A level moves smoothly within a bucket, since one part of many moves it by less than that.
 */
#pragma once

#include "query/statistics/noise.h"
#include "query/statistics/stat.h"

/* Cells in a row, borrowed from a scan. */
struct hst_cells {
    struct hst_cell **items;
    size_t count;
};

/* All zeros is an empty pool. */
struct hst_pool {
    struct hst_op_cell sum;
    uint64_t buckets[HST_BUCKETS];
};

double hst_level_of(const struct hst_stat *stat, double value);
double hst_value_at(const struct hst_stat *stat, double level);
/* What a small relative change of the value, times this, does to its level. */
double hst_level_slope(const struct hst_stat *stat, double level);
/* The calls that the statistic is taken from. */
double hst_calls_behind(const struct hst_stat *stat, const struct hst_op_cell *op);
/* Whether they give it a meaning: p99 takes 100. */
bool hst_has_enough_calls(const struct hst_stat *stat, const struct hst_op_cell *op);
/* NAN if there are no calls. */
double hst_op_level(const struct hst_stat *stat, const struct hst_op_cell *op);
/* The variance that the level would have if calls were independent: the least that it can have. */
double hst_variance_of_calls(const struct hst_stat *stat, const struct hst_op_cell *op);

/* Replaces what it held. */
void hst_pool_fill(struct hst_pool *pool, struct hst_cells cells);
/* Its min and max stay as they were. */
void hst_pool_take(struct hst_pool *pool, const struct hst_op_cell *part);
/*
 * The jackknife: fills the pool, and gives each cell's pull on its level. Their squares add up to
 * the level's variance. A cell with no calls has NAN, and so has one that holds them all.
 */
void hst_pool_pulls(struct hst_pool *pool, const struct hst_stat *stat, struct hst_cells cells,
                    double *pulls);
