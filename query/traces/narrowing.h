/*
 * Exact percentiles of more values than may be kept.
 *
 * (1) A histogram says in which bucket each rank should lie. Only what falls into those buckets is
 *     kept: the values, or a count for each value that the bucket can hold, whichever is less.
 * (2) The histogram is only a hint. The values of every bucket are counted, so an answer is right
 *     for the values that were added, or else is not given.
 */
#pragma once

#include "query/traces/selection.h"
#include "store/model/histogram.h"

enum { HST_PERCENTILES_MAX = 64 };

struct hst_percentiles {
    int64_t of[HST_PERCENTILES_MAX];
    size_t count;
};

/* With a count of 0 the rest means nothing. */
struct hst_figures {
    hst_int128 count, total;
    int64_t min, max;
    int64_t percentiles[HST_PERCENTILES_MAX];
};

/* All zeros has no values, and is aimed at nothing. */
struct hst_narrowing {
    hst_uint128 total;
    uint64_t count, max, min_inverted;
    uint64_t *buckets; /* Twice the count, and 1 more where it is aimed at. */
    uint32_t first, size;
    uint64_t too_low;               /* Values below the first bucket. */
    HST_ARRAY(struct hst_aim) aims; /* One for each percentile. */
};

/* Forgets all values. These are false if out of memory. */
bool hst_narrowing_aim(struct hst_narrowing *narrowing, const struct hst_histogram *hint,
                       const struct hst_percentiles *percentiles);
bool hst_narrowing_keep(struct hst_narrowing *narrowing, uint64_t value);

static inline bool hst_narrowing_add(struct hst_narrowing *narrowing, uint64_t value)
{
    narrowing->count++;
    narrowing->total += value;
    narrowing->max = HST_MAX(narrowing->max, value);
    narrowing->min_inverted = HST_MAX(narrowing->min_inverted, ~value);
    uint32_t bucket = hst_bucket_of(value);
    if (bucket - narrowing->first < narrowing->size)
        return !((narrowing->buckets[bucket - narrowing->first] += 2) & 1) ||
               hst_narrowing_keep(narrowing, value);
    narrowing->too_low += bucket < narrowing->first;
    return true;
}

/* False if a rank lies outside the bucket that was aimed at. */
bool hst_narrowing_figures(struct hst_narrowing *narrowing,
                           const struct hst_percentiles *percentiles, struct hst_figures *out);
void hst_narrowing_free(struct hst_narrowing *narrowing);
