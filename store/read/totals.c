/*
 * One walk back through the generation serves all the counters. A counter that has never moved
 * takes it to the start, so a walk for each would cost as many lookups as a run has periods.
 */
#include "store/read/totals.h"

#include "store/read/slices.h"

enum { ROWS_PER_LOOKUP = 8 }; /* Reading on through this many rows costs about one lookup. */

struct wanted {
    const struct hst_stored_series *counter;
    struct hst_optional *total;
};

typedef HST_ARRAY(struct wanted) wanted_list;

/* Moves to the coarsest of the slices that end last before this one. False if there is none. */
static bool step_back(struct hst_store *store, int64_t run_key, struct hst_chosen_slice *at)
{
    struct hst_chosen_slice best = {0};
    for (int tier = HST_TIER_FINE; tier < HST_TIERS; tier++) {
        sqlite3_stmt *row =
            hst_query(store,
                      "SELECT " HST_SLICE_COLUMNS ", key FROM slices WHERE run = ? AND tier = ?"
                      " AND period < ?3 AND last_period < ?3 ORDER BY period DESC LIMIT 1",
                      sql_int(run_key), sql_int(tier), sql_int(at->slice.period));
        while (hst_next(store, row)) {
            struct hst_slice slice = hst_read_slice(store, row);
            if (slice.last_period >= best.slice.last_period)
                best =
                    (struct hst_chosen_slice){.slice = slice, .key = sqlite3_column_int64(row, 7)};
        }
    }
    *at = best;
    return best.slice.period > 0;
}

static void read_totals(struct hst_store *store, const struct hst_chosen_slice *at,
                        const struct wanted *first, const struct wanted *last)
{
    sqlite3_stmt *row =
        hst_query(store,
                  "SELECT series, total FROM counter_rows"
                  " WHERE tier = ? AND slice = ? AND series BETWEEN ? AND ?",
                  sql_int(at->slice.tier), sql_int(at->key), sql_int(first->counter->series.number),
                  sql_int(last->counter->series.number));
    while (hst_next(store, row)) {
        int64_t number = sqlite3_column_int64(row, 0);
        while (first < last && first->counter->series.number < number)
            first++;
        if (first->counter->series.number == number)
            *first->total = hst_present(sqlite3_column_int64(row, 1));
    }
}

/* Reads counters whose numbers lie close together in one go. */
static void look_in(struct hst_store *store, const struct hst_chosen_slice *at,
                    const wanted_list *list)
{
    for (size_t first = 0, end; first < list->count; first = end) {
        for (end = first + 1; end < list->count; end++)
            if (list->items[end].counter->series.number -
                    list->items[end - 1].counter->series.number >
                ROWS_PER_LOOKUP)
                break;
        read_totals(store, at, &list->items[first], &list->items[end - 1]);
    }
}

/* Keeps those that are not found yet, and existed before `period`. False if none is left. */
static bool narrow(wanted_list *list, int64_t period)
{
    size_t kept = 0;
    hst_array_each (wanted, list)
        if (!wanted->total->present && wanted->counter->first_period < period)
            list->items[kept++] = *wanted;
    list->count = kept;
    return kept > 0;
}

void hst_find_earlier_totals(struct hst_store *store, int64_t run_key,
                             const struct hst_slice *slice, const hst_series_list *counters,
                             struct hst_optional *totals)
{
    wanted_list list = {0};
    for (size_t i = 0; i < counters->count; i++)
        if (counters->items[i].last_period >= slice->period &&
            !hst_array_push(&list, (struct wanted){&counters->items[i], &totals[i]}))
            hst_store_fail_memory(store);
    struct hst_chosen_slice at = {.slice = *slice};
    while (narrow(&list, at.slice.period) && step_back(store, run_key, &at) &&
           at.slice.generation == slice->generation)
        look_in(store, &at, &list);
    hst_array_each (wanted, &list)
        if (!wanted->total->present)
            *wanted->total =
                hst_run_sql(store,
                            "SELECT total FROM past_totals WHERE run = ? AND series = ?"
                            " AND generation = ? AND period < ?",
                            sql_int(run_key), sql_int(wanted->counter->series.number),
                            sql_int(slice->generation), sql_int(slice->period));
    hst_array_free(&list);
}
