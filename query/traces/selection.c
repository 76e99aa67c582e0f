#include "query/traces/selection.h"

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

int64_t hst_select(hst_numbers *numbers, size_t place)
{
    select_place(numbers->items, 0, numbers->count, place);
    return numbers->items[place];
}
