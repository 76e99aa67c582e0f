/*
 * A log-linear histogram of values from 0 to 2^63-1, with no settings.
 *
 * (1) Values below 128 have a bucket each. Above that, each power of two has 64 equal buckets.
 * (2) A percentile is the middle of its bucket, clamped to the exact min and max, so it is within
 *     1/128 (0.8%) of the true value. The first and the last rank are exact.
 * (3) Merging adds buckets, so a merge is as accurate as one histogram of all the values.
 */
#pragma once

#include "store/base/bytes.h"
#include "store/base/numbers.h"

enum {
    HST_OCTAVE_BITS = 6,
    HST_OCTAVE_BUCKETS = 1 << HST_OCTAVE_BITS,
    HST_OCTAVES = 64 - HST_OCTAVE_BITS,
    HST_BUCKETS = HST_OCTAVES * HST_OCTAVE_BUCKETS,
};

/* Percentiles are integers, so that ranks are exact: p99.9 is 999 * HST_PERCENT / 10. */
#define HST_PERCENT INT64_C(10000000)

/* All zeros is an empty histogram. */
struct hst_histogram {
    uint64_t *buckets; /* Of the buckets from `first` up to `end`. */
    uint32_t first, end;
    hst_int128 count;
    int64_t min, max; /* Meaningless while `count` is 0. */
};

static inline uint32_t hst_bucket_of(uint64_t value)
{
    uint32_t shift = (uint32_t)(63 ^ __builtin_clzll(value | HST_OCTAVE_BUCKETS)) - HST_OCTAVE_BITS;
    return (shift << HST_OCTAVE_BITS) + (uint32_t)(value >> shift);
}

int64_t hst_bucket_lowest(uint32_t bucket);
int64_t hst_bucket_highest(uint32_t bucket);

/* These return 0 or an error code, and change nothing if they fail. */
int hst_histogram_add(struct hst_histogram *histogram, int64_t value, uint64_t count);
/* Adds the buckets from that of `min` to that of `max`, out of all HST_BUCKETS in `counts`. */
int hst_histogram_add_buckets(struct hst_histogram *histogram, const uint64_t *counts, int64_t min,
                              int64_t max);
/* HST_EFORMAT for a damaged blob, after which the histogram is fit only to be freed. */
int hst_histogram_merge_blob(struct hst_histogram *histogram, const void *blob, size_t size);

/* Appends nothing for an empty histogram. */
void hst_histogram_encode(const struct hst_histogram *histogram, struct hst_buffer *out);
/* The value at the nearest rank. The histogram must not be empty. */
int64_t hst_histogram_percentile(const struct hst_histogram *histogram, int64_t percentile);
/* Empties it, but keeps the memory. */
void hst_histogram_clear(struct hst_histogram *histogram);
void hst_histogram_free(struct hst_histogram *histogram);
