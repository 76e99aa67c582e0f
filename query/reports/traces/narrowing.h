/*
 * Exact percentiles of more values than may be kept, from two readings of them.
 *
 * (1) The first reading fills a histogram, which says in which bucket each rank lies.
 * (2) The second keeps only what falls into those buckets: the values, or a count for each value
 *     that the bucket can hold, whichever is less.
 */
#pragma once

#include "query/reports/traces/sample.h"
#include "store/model/histogram.h"

/* All zeros has no values. */
struct hst_narrowing {
    struct hst_histogram histogram;
    hst_int128 total;
    HST_ARRAY(struct hst_rank_bucket) buckets; /* One for each percentile. */
};

/* These are false if out of memory. Values are not negative. */
bool hst_narrowing_count(struct hst_narrowing *narrowing, int64_t value);
bool hst_narrowing_aim(struct hst_narrowing *narrowing, const int64_t *percentiles, size_t count);
void hst_narrowing_keep(struct hst_narrowing *narrowing, int64_t value);
/* Of the percentile with that place in the list. False if the two readings differed. */
bool hst_narrowing_value(struct hst_narrowing *narrowing, size_t percentile, int64_t *out);
void hst_narrowing_free(struct hst_narrowing *narrowing);
