#include "query/reports/traces/sample.h"

#include "store/model/histogram.h"

struct hst_sample_summary hst_sample_summarise(const struct hst_sample *sample)
{
    struct hst_sample_summary summary = {.min = INT64_MAX, .max = INT64_MIN};
    hst_array_each (value, &sample->values) {
        summary.total += *value;
        summary.min = HST_MIN(summary.min, *value);
        summary.max = HST_MAX(summary.max, *value);
    }
    return summary;
}

/* Moves the values up to `limit` to the front, and returns where they end. It has no branch to
 * mispredict. */
static size_t partition(int64_t *values, size_t from, size_t to, int64_t limit)
{
    size_t end = from;
    for (size_t i = from; i < to; i++) {
        int64_t value = values[i];
        values[i] = values[end];
        values[end] = value;
        end += value <= limit;
    }
    return end;
}

/* Pivots are random, so no order of the values is slow. */
static void select_place(int64_t *values, size_t from, size_t to, size_t place)
{
    for (uint64_t random = (uintptr_t)values; to - from > 1;) {
        random = random * 6364136223846793005U + 1;
        int64_t pivot = values[from + (random >> 24) % (to - from)];
        size_t above = partition(values, from, to, pivot);
        if (place >= above) {
            from = above;
        } else if (above < to) {
            to = above;
        } else { /* The pivot is the largest, so only setting its equals apart makes progress. */
            to = pivot == INT64_MIN ? from : partition(values, from, to, pivot - 1);
            if (place >= to)
                return;
        }
    }
}

size_t hst_place_of_percentile(size_t count, int64_t percentile)
{
    const hst_int128 whole = (hst_int128)100 * HST_PERCENT;
    size_t rank = (size_t)(((hst_int128)count * percentile + whole - 1) / whole);
    return HST_MAX(rank, 1) - 1;
}

int64_t hst_sample_at(struct hst_sample *sample, size_t place)
{
    if (place >= sample->settled)
        select_place(sample->values.items, sample->settled, sample->values.count, place);
    else
        select_place(sample->values.items, 0, sample->settled, place);
    sample->settled = place;
    return sample->values.items[place];
}
