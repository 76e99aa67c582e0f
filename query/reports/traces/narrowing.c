#include "query/reports/traces/narrowing.h"

struct hst_rank_bucket {
    int64_t lowest;
    uint64_t width, expected, seen;
    size_t place;           /* Of the rank, among the bucket's values. */
    struct hst_sample kept; /* The values, or their counts if `width` is less than `expected`. */
};

bool hst_narrowing_count(struct hst_narrowing *narrowing, int64_t value)
{
    narrowing->total += value;
    return hst_histogram_add(&narrowing->histogram, value, 1) == 0;
}

static struct hst_rank_bucket find_bucket(const struct hst_histogram *histogram, size_t place)
{
    uint32_t at = 0;
    while (place >= histogram->buckets[at])
        place -= histogram->buckets[at++];
    int64_t lowest = hst_bucket_lowest(histogram->first + at);
    return (struct hst_rank_bucket){
        .lowest = lowest,
        .width = (uint64_t)(hst_bucket_highest(histogram->first + at) - lowest) + 1,
        .expected = histogram->buckets[at],
        .place = place,
    };
}

bool hst_narrowing_aim(struct hst_narrowing *narrowing, const int64_t *percentiles, size_t count)
{
    const struct hst_histogram *histogram = &narrowing->histogram;
    for (size_t i = 0; histogram->count && i < count; i++) {
        size_t place = hst_place_of_percentile((size_t)histogram->count, percentiles[i]);
        struct hst_rank_bucket bucket = find_bucket(histogram, place);
        size_t size = HST_MIN(bucket.width, bucket.expected);
        bucket.kept.values.items = calloc(size, sizeof(int64_t));
        bucket.kept.values.count = bucket.kept.values.capacity = size;
        if (!bucket.kept.values.items || !hst_array_push(&narrowing->buckets, bucket)) {
            free(bucket.kept.values.items);
            return false;
        }
    }
    return true;
}

void hst_narrowing_keep(struct hst_narrowing *narrowing, int64_t value)
{
    hst_array_each (bucket, &narrowing->buckets) {
        uint64_t offset = (uint64_t)(value - bucket->lowest);
        if (offset >= bucket->width || bucket->seen++ >= bucket->expected)
            continue;
        if (bucket->width < bucket->expected)
            bucket->kept.values.items[offset]++;
        else
            bucket->kept.values.items[bucket->seen - 1] = value;
    }
}

bool hst_narrowing_value(struct hst_narrowing *narrowing, size_t percentile, int64_t *out)
{
    struct hst_rank_bucket *bucket = &narrowing->buckets.items[percentile];
    if (bucket->seen != bucket->expected)
        return false;
    if (bucket->width >= bucket->expected) {
        *out = hst_sample_at(&bucket->kept, bucket->place);
        return true;
    }
    int64_t offset = 0;
    for (int64_t left = (int64_t)bucket->place; left >= bucket->kept.values.items[offset];)
        left -= bucket->kept.values.items[offset++];
    *out = bucket->lowest + offset;
    return true;
}

void hst_narrowing_free(struct hst_narrowing *narrowing)
{
    hst_array_each (bucket, &narrowing->buckets)
        hst_array_free(&bucket->kept.values);
    hst_array_free(&narrowing->buckets);
    hst_histogram_free(&narrowing->histogram);
}
