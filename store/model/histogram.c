/*
 * The blob is a list of varints: HST_OCTAVE_BITS, min, max - min, then tokens that cover the
 * buckets from min's to max's. An even token is twice a bucket's count. An odd token, 2n - 1,
 * skips n empty buckets.
 */
#include "store/model/histogram.h"

#include <hindstat/hindstat.h>

#include <stdlib.h>
#include <string.h>

enum { STEP = 32 }; /* A histogram has memory for whole steps of buckets. */

static uint32_t shift_of(uint32_t bucket)
{
    uint32_t octave = bucket >> HST_OCTAVE_BITS;
    return octave ? octave - 1 : 0;
}

int64_t hst_bucket_lowest(uint32_t bucket)
{
    uint32_t shift = shift_of(bucket);
    return (int64_t)(bucket - (shift << HST_OCTAVE_BITS)) << shift;
}

int64_t hst_bucket_highest(uint32_t bucket)
{
    return hst_bucket_lowest(bucket) + ((INT64_C(1) << shift_of(bucket)) - 1);
}

/* Makes room for the values from `min` to `max`, and takes them as extremes. */
static int cover(struct hst_histogram *histogram, int64_t min, int64_t max)
{
    uint32_t first = hst_bucket_of((uint64_t)min) / STEP * STEP;
    uint32_t end = hst_bucket_of((uint64_t)max) / STEP * STEP + STEP;
    if (!histogram->buckets || first < histogram->first || end > histogram->end) {
        if (histogram->buckets) {
            first = HST_MIN(first, histogram->first);
            end = HST_MAX(end, histogram->end);
        }
        uint64_t *buckets = calloc(end - first, sizeof(*buckets));
        if (!buckets)
            return HST_ENOMEM;
        if (histogram->buckets)
            memcpy(buckets + (histogram->first - first), histogram->buckets,
                   (histogram->end - histogram->first) * sizeof(*buckets));
        free(histogram->buckets);
        histogram->buckets = buckets;
        histogram->first = first;
        histogram->end = end;
    }
    histogram->min = histogram->count ? HST_MIN(histogram->min, min) : min;
    histogram->max = histogram->count ? HST_MAX(histogram->max, max) : max;
    return 0;
}

static void add_to_bucket(struct hst_histogram *histogram, uint32_t bucket, uint64_t count)
{
    uint64_t *cell = &histogram->buckets[bucket - histogram->first];
    *cell = hst_add_unsigned(*cell, count);
    histogram->count += count;
}

int hst_histogram_add(struct hst_histogram *histogram, int64_t value, uint64_t count)
{
    if (value < 0)
        return HST_EINVAL;
    int rc = count ? cover(histogram, value, value) : 0;
    if (rc == 0 && count)
        add_to_bucket(histogram, hst_bucket_of((uint64_t)value), count);
    return rc;
}

/* False, with nothing changed, if a bucket might wrap. Compilers vectorize these loops. */
static bool add_step(struct hst_histogram *histogram, uint32_t first,
                     const uint64_t *restrict counts)
{
    uint64_t bits = 0;
    uint64_t added = 0;
    for (int i = 0; i < STEP; i++) {
        bits |= counts[i];
        added += counts[i];
    }
    if (bits > UINT32_MAX || histogram->count > INT64_MAX)
        return false;
    uint64_t *cells = &histogram->buckets[first - histogram->first];
    for (int i = 0; i < STEP; i++)
        cells[i] += counts[i];
    histogram->count += added;
    return true;
}

int hst_histogram_add_buckets(struct hst_histogram *histogram, const uint64_t *counts, int64_t min,
                              int64_t max)
{
    int rc = cover(histogram, min, max);
    uint32_t end = hst_bucket_of((uint64_t)max) + 1;
    for (uint32_t bucket = hst_bucket_of((uint64_t)min); rc == 0 && bucket < end;) {
        if (bucket % STEP == 0 && end - bucket >= STEP &&
            add_step(histogram, bucket, counts + bucket)) {
            bucket += STEP;
        } else {
            add_to_bucket(histogram, bucket, counts[bucket]);
            bucket++;
        }
    }
    return rc;
}

/*
 * Nearly all tokens are counts of up to three bytes, which cannot make a bucket wrap while the
 * histogram's count is below 2^63. Gives the bucket at which it met another sort.
 */
static uint32_t add_small_counts(struct hst_histogram *histogram, struct hst_reader *reader,
                                 uint32_t bucket, uint32_t last)
{
    uint64_t *cell = &histogram->buckets[bucket - histogram->first];
    const uint8_t *at = reader->at;
    const uint8_t *end = reader->end;
    uint64_t added = 0;
    for (; bucket <= last && end - at >= 3; bucket++) {
        uint32_t token = at[0];
        if (token % 2 || !token)
            break;
        if (token < 0x80) {
            at += 1;
        } else if (at[1] && at[1] < 0x80) {
            token = (token & 0x7f) | (uint32_t)at[1] << 7;
            at += 2;
        } else if (at[1] && at[2] && at[2] < 0x80) {
            token = (token & 0x7f) | (at[1] & 0x7fU) << 7 | (uint32_t)at[2] << 14;
            at += 3;
        } else {
            break;
        }
        *cell++ += token / 2;
        added += token / 2;
    }
    reader->at = at;
    histogram->count += added;
    return bucket;
}

int hst_histogram_merge_blob(struct hst_histogram *histogram, const void *blob, size_t size)
{
    struct hst_reader reader = hst_reader_of(blob, size);
    uint64_t bits = hst_read_varint(&reader);
    uint64_t min = hst_read_varint(&reader);
    uint64_t range = hst_read_varint(&reader);
    if (reader.failed || bits != HST_OCTAVE_BITS || min > INT64_MAX || range > INT64_MAX - min)
        return HST_EFORMAT;
    int rc = cover(histogram, (int64_t)min, (int64_t)(min + range));
    if (rc < 0)
        return rc;

    uint32_t first = hst_bucket_of(min);
    uint32_t last = hst_bucket_of(min + range);
    for (uint32_t bucket = first; bucket <= last;) {
        if (histogram->count < INT64_MAX &&
            (bucket = add_small_counts(histogram, &reader, bucket, last)) > last)
            break;
        uint64_t token = hst_read_varint(&reader);
        if (token && token % 2 == 0)
            add_to_bucket(histogram, bucket++, token / 2);
        else if (token && bucket > first && token / 2 < last - bucket)
            bucket += (uint32_t)(token / 2) + 1;
        else
            return HST_EFORMAT;
    }
    return reader.at == reader.end ? 0 : HST_EFORMAT;
}

void hst_histogram_encode(const struct hst_histogram *histogram, struct hst_buffer *out)
{
    if (!histogram->count)
        return;
    uint32_t first = hst_bucket_of((uint64_t)histogram->min);
    uint32_t last = hst_bucket_of((uint64_t)histogram->max);
    uint8_t *start = hst_buffer_room(out, (size_t)(last - first + 4) * HST_VARINT_MAX);
    if (!start)
        return;
    uint8_t *at = hst_put_varint(start, HST_OCTAVE_BITS);
    at = hst_put_varint(at, (uint64_t)histogram->min);
    at = hst_put_varint(at, (uint64_t)(histogram->max - histogram->min));
    uint64_t empty = 0;
    for (uint32_t bucket = first; bucket <= last; bucket++) {
        uint64_t count = histogram->buckets[bucket - histogram->first];
        if (count < 64 && empty < 64) { /* No branch on which are empty: that is random. */
            *at = (uint8_t)(2 * empty - 1);
            at += (count != 0) & (empty != 0);
            *at = (uint8_t)(2 * count);
            at += count != 0;
            empty = (empty + 1) * !count;
            continue;
        }
        if (count && empty)
            at = hst_put_varint(at, 2 * empty - 1);
        if (count)
            at = hst_put_varint(at, 2 * HST_MIN(count, (uint64_t)INT64_MAX));
        empty = count ? 0 : empty + 1;
    }
    out->size += (size_t)(at - start);
}

int64_t hst_histogram_percentile(const struct hst_histogram *histogram, int64_t percentile)
{
    const hst_int128 whole = (hst_int128)100 * HST_PERCENT;
    hst_int128 rank = (histogram->count * percentile + whole - 1) / whole;
    if (rank <= 1 && rank < histogram->count)
        return histogram->min;
    hst_int128 seen = 0;
    for (uint32_t bucket = histogram->first; rank < histogram->count && bucket < histogram->end;
         bucket++) {
        seen += histogram->buckets[bucket - histogram->first];
        if (seen >= rank) {
            int64_t lowest = hst_bucket_lowest(bucket);
            int64_t middle = lowest + (hst_bucket_highest(bucket) - lowest + 1) / 2;
            return HST_MAX(histogram->min, HST_MIN(middle, histogram->max));
        }
    }
    return histogram->max;
}

void hst_histogram_clear(struct hst_histogram *histogram)
{
    if (histogram->count) {
        uint32_t first = hst_bucket_of((uint64_t)histogram->min);
        uint32_t last = hst_bucket_of((uint64_t)histogram->max);
        memset(histogram->buckets + (first - histogram->first), 0,
               (last - first + 1) * sizeof(*histogram->buckets));
    }
    histogram->count = 0;
}

void hst_histogram_free(struct hst_histogram *histogram)
{
    free(histogram->buckets);
    *histogram = (struct hst_histogram){0};
}
