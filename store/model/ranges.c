#include "store/model/ranges.h"

#include "store/base/numbers.h"

/* The place of the first range that does not end before `period`. */
static size_t place_of(const hst_period_set *set, int64_t period)
{
    size_t low = 0;
    for (size_t high = set->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (set->items[middle].last < period)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct hst_period_range *hst_periods_meet(const hst_period_set *set,
                                                struct hst_period_range range)
{
    size_t at = place_of(set, range.first);
    return at < set->count && set->items[at].first <= range.last ? &set->items[at] : NULL;
}

bool hst_periods_hold(const hst_period_set *set, struct hst_period_range range)
{
    const struct hst_period_range *met = hst_periods_meet(set, range);
    return met && met->first <= range.first && met->last >= range.last;
}

bool hst_periods_add(hst_period_set *set, struct hst_period_range range)
{
    if (!hst_array_reserve(set, set->count + 1))
        return false;
    size_t from = place_of(set, range.first - 1);
    size_t to = from;
    for (; to < set->count && set->items[to].first - 1 <= range.last; to++) {
        range.first = HST_MIN(range.first, set->items[to].first);
        range.last = HST_MAX(range.last, set->items[to].last);
    }
    memmove(&set->items[from + 1], &set->items[to], (set->count - to) * sizeof(range));
    set->items[from] = range;
    set->count = set->count + 1 - (to - from);
    return true;
}
