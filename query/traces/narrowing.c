#include "query/traces/narrowing.h"

struct hst_aim {
    uint32_t bucket; /* Counted from the first. */
    uint64_t lowest, width;
    hst_numbers values;
    uint64_t *counts; /* In place of the values, or NULL. */
};

/* Of the nearest rank, from 0. */
static uint64_t place_of(hst_int128 count, int64_t percentile)
{
    const hst_int128 whole = (hst_int128)100 * HST_PERCENT;
    uint64_t rank = (uint64_t)((count * percentile + whole - 1) / whole);
    return HST_MAX(rank, 1) - 1;
}

/* The index of the count that holds that place, which must be less than their sum. */
static size_t count_off(const uint64_t *counts, uint64_t place)
{
    size_t at = 0;
    while (place >= counts[at])
        place -= counts[at++];
    return at;
}

static bool add_aim(struct hst_narrowing *narrowing, const struct hst_histogram *hint,
                    uint64_t place)
{
    struct hst_aim aim = {.bucket = (uint32_t)count_off(hint->buckets, place)};
    aim.lowest = (uint64_t)hst_bucket_lowest(hint->first + aim.bucket);
    aim.width = (uint64_t)hst_bucket_highest(hint->first + aim.bucket) - aim.lowest + 1;
    narrowing->buckets[aim.bucket] = 1;
    if (aim.width < hint->buckets[aim.bucket] &&
        !(aim.counts = calloc(aim.width, sizeof(uint64_t))))
        return false;
    if (hst_array_push(&narrowing->aims, aim))
        return true;
    free(aim.counts);
    return false;
}

bool hst_narrowing_aim(struct hst_narrowing *narrowing, const struct hst_histogram *hint,
                       const struct hst_percentiles *percentiles)
{
    hst_narrowing_free(narrowing);
    if (!hint->count || hint->count > INT64_MAX)
        return true;
    narrowing->buckets = calloc(hint->end - hint->first, sizeof(*narrowing->buckets));
    if (!narrowing->buckets)
        return false;
    narrowing->first = hint->first;
    narrowing->size = hint->end - hint->first;
    for (size_t i = 0; i < percentiles->count; i++)
        if (!add_aim(narrowing, hint, place_of(hint->count, percentiles->of[i])))
            return false;
    return true;
}

bool hst_narrowing_keep(struct hst_narrowing *narrowing, uint64_t value)
{
    hst_array_each (aim, &narrowing->aims) {
        if (value - aim->lowest >= aim->width)
            continue;
        if (aim->counts)
            aim->counts[value - aim->lowest]++;
        else if (!hst_array_push(&aim->values, (int64_t)value))
            return false;
    }
    return true;
}

bool hst_narrowing_figures(struct hst_narrowing *narrowing,
                           const struct hst_percentiles *percentiles, struct hst_figures *out)
{
    out->count = narrowing->count;
    out->total = (hst_int128)narrowing->total;
    out->min = (int64_t)~narrowing->min_inverted;
    out->max = (int64_t)narrowing->max;
    for (size_t i = 0; out->count && i < narrowing->aims.count; i++) {
        struct hst_aim *aim = &narrowing->aims.items[i];
        uint64_t place = place_of(out->count, percentiles->of[i]) - narrowing->too_low;
        for (uint32_t lower = 0; lower < aim->bucket; lower++)
            place -= narrowing->buckets[lower] / 2;
        if (place >= narrowing->buckets[aim->bucket] / 2) /* One that lies lower has wrapped. */
            return false;
        out->percentiles[i] = aim->counts ? (int64_t)(aim->lowest + count_off(aim->counts, place))
                                          : hst_select(&aim->values, place);
    }
    return !out->count || narrowing->aims.count;
}

void hst_narrowing_free(struct hst_narrowing *narrowing)
{
    hst_array_each (aim, &narrowing->aims) {
        hst_array_free(&aim->values);
        free(aim->counts);
    }
    free(narrowing->aims.items);
    free(narrowing->buckets);
    memset(narrowing, 0, sizeof(*narrowing));
}
