#include "query/statistics/pool.h"

#include <math.h>

enum { CALLS_LEAST = 5 };

static bool is_ratio(const struct hst_stat *stat)
{
    return stat->kind == HST_STAT_FAILURE_RATIO;
}

static double share_of(const struct hst_stat *stat)
{
    return (double)stat->percentile / (100.0 * HST_PERCENT);
}

double hst_level_of(const struct hst_stat *stat, double value)
{
    return is_ratio(stat) ? sqrt(value) : log(value < 1 ? 1 : value);
}

double hst_value_at(const struct hst_stat *stat, double level)
{
    return is_ratio(stat) ? fmin(pow(fmax(level, 0), 2), 1) : exp(level);
}

double hst_level_slope(const struct hst_stat *stat, double level)
{
    return is_ratio(stat) ? level / 2 : 1;
}

double hst_calls_behind(const struct hst_stat *stat, const struct hst_op_cell *op)
{
    return (double)(is_ratio(stat) ? hst_op_cell_calls(op) : op->timed.count);
}

bool hst_has_enough_calls(const struct hst_stat *stat, const struct hst_op_cell *op)
{
    const int64_t whole = 100 * HST_PERCENT;
    return hst_calls_behind(stat, op) >= CALLS_LEAST &&
           (stat->kind != HST_STAT_PERCENTILE ||
            op->timed.count * HST_MIN(stat->percentile, whole - stat->percentile) >= whole);
}

static double smooth_quantile(const struct hst_histogram *timed, double share)
{
    double rank = share * (double)timed->count;
    uint32_t last = hst_bucket_of((uint64_t)timed->max);
    for (uint32_t bucket = hst_bucket_of((uint64_t)timed->min); bucket <= last; bucket++) {
        double count = (double)timed->buckets[bucket - timed->first];
        if (count > 0 && count >= rank) {
            double lowest = (double)HST_MAX(hst_bucket_lowest(bucket), timed->min);
            double highest = (double)HST_MIN(hst_bucket_highest(bucket), timed->max);
            return lowest + (highest - lowest) * rank / count;
        }
        rank -= count;
    }
    return (double)timed->max;
}

double hst_op_level(const struct hst_stat *stat, const struct hst_op_cell *op)
{
    double calls = hst_calls_behind(stat, op);
    if (calls <= 0)
        return NAN;
    if (stat->kind == HST_STAT_PERCENTILE)
        return hst_level_of(stat, smooth_quantile(&op->timed, share_of(stat)));
    hst_int128 sum = is_ratio(stat) ? hst_op_cell_failures(op) : op->total_ns;
    return hst_level_of(stat, (double)sum / calls);
}

/* How far the level moves if the rank is off by that many of its standard errors. */
static double distance_at(const struct hst_stat *stat, const struct hst_histogram *timed,
                          double errors)
{
    double share = share_of(stat);
    double other = share + errors * sqrt(share * (1 - share) / (double)timed->count);
    return fabs(hst_level_of(stat, smooth_quantile(timed, fmin(fmax(other, 0), 1))) -
                hst_level_of(stat, smooth_quantile(timed, share)));
}

/*
 * A percentile near a gap, as between cache hits and misses, may jump across it. The last two
 * measures see such a gap, and stay below the first where there is none.
 */
static double variance_of_percentile(const struct hst_stat *stat, const struct hst_histogram *timed)
{
    double below = distance_at(stat, timed, -2);
    double above = distance_at(stat, timed, 2);
    double far = fmax(distance_at(stat, timed, -3), distance_at(stat, timed, 3));
    return pow(fmax((below + above) / 4, fmax(fmax(below, above) / 3, far / 4.5)), 2);
}

static double variance_of_mean(const struct hst_op_cell *op)
{
    const struct hst_histogram *timed = &op->timed;
    double count = (double)timed->count;
    double mean = fmax((double)op->total_ns / count, 1);
    double squares = 0;
    for (uint32_t bucket = timed->first; bucket < timed->end; bucket++)
        squares += (double)timed->buckets[bucket - timed->first] *
                   pow((double)hst_bucket_lowest(bucket) / mean - 1, 2);
    return squares / count / count;
}

double hst_variance_of_calls(const struct hst_stat *stat, const struct hst_op_cell *op)
{
    if (is_ratio(stat))
        return 0.25 / hst_calls_behind(stat, op);
    return stat->kind == HST_STAT_MEAN ? variance_of_mean(op)
                                       : variance_of_percentile(stat, &op->timed);
}

/* `sign` is 1 or -1. */
static void add(struct hst_pool *pool, const struct hst_op_cell *part, int sign)
{
    const struct hst_histogram *timed = &part->timed;
    for (int outcome = 0; outcome < HST_OUTCOMES; outcome++)
        pool->sum.calls[outcome] += sign * part->calls[outcome];
    pool->sum.total_ns += sign * part->total_ns;
    pool->sum.timed.count += sign * timed->count;
    for (uint32_t bucket = timed->first; timed->count && bucket < timed->end; bucket++)
        pool->buckets[bucket] += (uint64_t)sign * timed->buckets[bucket - timed->first];
}

void hst_pool_fill(struct hst_pool *pool, struct hst_cells cells)
{
    struct hst_histogram *timed = &pool->sum.timed;
    memset(pool->buckets + timed->first, 0, (timed->end - timed->first) * sizeof(uint64_t));
    pool->sum = (struct hst_op_cell){.timed.min = INT64_MAX};
    hst_array_each (cell, &cells) {
        const struct hst_op_cell *part = (*cell)->op;
        add(pool, part, 1);
        if (part->timed.count) {
            timed->min = HST_MIN(timed->min, part->timed.min);
            timed->max = HST_MAX(timed->max, part->timed.max);
        }
    }
    if (timed->count) {
        timed->first = hst_bucket_of((uint64_t)timed->min);
        timed->end = hst_bucket_of((uint64_t)timed->max) + 1;
    }
    timed->buckets = pool->buckets + timed->first;
}

void hst_pool_take(struct hst_pool *pool, const struct hst_op_cell *part)
{
    add(pool, part, -1);
}

void hst_pool_pulls(struct hst_pool *pool, const struct hst_stat *stat, struct hst_cells cells,
                    double *pulls)
{
    hst_pool_fill(pool, cells);
    double level = hst_op_level(stat, &pool->sum);
    double parts = 0;
    hst_array_each (cell, &cells)
        parts += hst_calls_behind(stat, (*cell)->op) > 0;
    for (size_t i = 0; i < cells.count; i++) {
        const struct hst_op_cell *part = cells.items[i]->op;
        pulls[i] = NAN;
        if (hst_calls_behind(stat, part) <= 0)
            continue;
        add(pool, part, -1);
        pulls[i] = (level - hst_op_level(stat, &pool->sum)) * sqrt((parts - 1) / parts);
        add(pool, part, 1);
    }
}
