#include "store/read/slices.h"

#include "store/base/calendar.h"
#include "store/base/numbers.h"
#include "store/read/rows.h"

/* The periods of a rollup all start within one of these, counted in UTC. */
static const int64_t tier_length_ns[HST_TIERS] = {1, HST_MINUTE, HST_HOUR, HST_DAY};

struct choosing {
    struct hst_store *store;
    int64_t run_key;
    struct hst_slice_choice *choice;
    hst_slice_list *chosen;
};

/* No period of the slice starts after this. */
static int64_t latest_start(const struct hst_slice *slice)
{
    if (slice->period == slice->last_period)
        return slice->start_ns;
    int64_t length_ns = tier_length_ns[slice->tier];
    int64_t last_ns = hst_add(hst_floor_to(slice->start_ns, length_ns), length_ns - 1);
    return HST_MIN(last_ns, HST_MAX(slice->start_ns, slice->end_ns));
}

static bool fits(const struct hst_slice_choice *choice, const struct hst_slice *slice)
{
    if (slice->period == slice->last_period)
        return true;
    int64_t latest_start_ns = latest_start(slice);
    if (choice->by_period || latest_start_ns >= choice->until_ns)
        return false;
    return !choice->every_ns || hst_time_bucket(slice->start_ns, choice->every_ns) ==
                                    hst_time_bucket(latest_start_ns, choice->every_ns);
}

/* The place of the first taken range that does not end before `period`. */
static size_t place_of(const struct hst_slice_choice *choice, int64_t period)
{
    size_t low = 0;
    for (size_t high = choice->taken.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (choice->taken.items[middle].last < period)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Marks the slice's periods as taken, unless one of them already is. */
static bool take(struct choosing *choosing, const struct hst_slice *slice)
{
    __auto_type taken = &choosing->choice->taken;
    size_t at = place_of(choosing->choice, slice->period);
    if (at < taken->count && taken->items[at].first <= slice->last_period)
        return false;
    if (at > 0 && taken->items[at - 1].last == slice->period - 1) {
        taken->items[at - 1].last = slice->last_period;
        return true;
    }
    if (!hst_array_reserve(taken, taken->count + 1)) {
        hst_store_fail_memory(choosing->store);
        return false;
    }
    memmove(&taken->items[at + 1], &taken->items[at],
            (taken->count++ - at) * sizeof(taken->items[0]));
    taken->items[at] = (struct hst_period_range){slice->period, slice->last_period};
    return true;
}

static void take_tier(struct choosing *choosing, int tier, bool must_fit)
{
    struct hst_store *store = choosing->store;
    const struct hst_slice_choice *choice = choosing->choice;
    sqlite3_stmt *row = hst_query(store,
                                  "SELECT " HST_SLICE_COLUMNS ", key FROM slices WHERE run = ?"
                                  " AND tier = ? AND start_ns >= ? AND start_ns < ?",
                                  sql_int(choosing->run_key), sql_int(tier),
                                  sql_int(choice->since_ns), sql_int(choice->until_ns));
    while (hst_next(store, row)) {
        struct hst_chosen_slice chosen = {hst_read_slice(store, row), sqlite3_column_int64(row, 7),
                                          !must_fit};
        if (store->failure.code || (must_fit && !fits(choice, &chosen.slice)))
            continue;
        if (take(choosing, &chosen.slice) && !hst_array_push(choosing->chosen, chosen))
            hst_store_fail_memory(store);
    }
}

static void find_cut_rollup(struct choosing *choosing)
{
    struct hst_slice_choice *choice = choosing->choice;
    sqlite3_stmt *row = hst_query(
        choosing->store,
        "SELECT " HST_SLICE_COLUMNS " FROM slices s WHERE run = ? AND tier IN (1, 2, 3)"
        " AND start_ns >= ? AND start_ns < ?3 AND end_ns > ?3 AND NOT EXISTS"
        " (SELECT 1 FROM slices finer WHERE run = s.run AND tier IN (0, 1, 2) AND tier < s.tier"
        "  AND period BETWEEN s.period AND s.last_period)",
        sql_int(choosing->run_key), sql_int(hst_subtract(choice->since_ns, HST_DAY)),
        sql_int(choice->since_ns));
    while (hst_next(choosing->store, row)) {
        struct hst_slice slice = hst_read_slice(choosing->store, row);
        if (latest_start(&slice) >= choice->since_ns)
            choice->cut_period = slice.last_period;
    }
}

bool hst_choice_left_rollup_out(const struct hst_slice_choice *choice)
{
    size_t at = place_of(choice, choice->cut_period);
    return choice->cut_period &&
           (at == choice->taken.count || choice->taken.items[at].first > choice->cut_period);
}

static int compare_slices(const void *left, const void *right)
{
    const struct hst_chosen_slice *a = left;
    const struct hst_chosen_slice *b = right;
    return HST_COMPARE(a->slice.period, b->slice.period);
}

void hst_choose_slices(struct hst_store *store, int64_t run_key, struct hst_slice_choice *choice,
                       hst_slice_list *out)
{
    struct choosing choosing = {store, run_key, choice, out};
    out->count = 0;
    for (int tier = HST_TIERS - 1; tier >= HST_TIER_FINE; tier--)
        take_tier(&choosing, tier, true);
    for (int tier = HST_TIER_MINUTE; tier < HST_TIERS; tier++)
        take_tier(&choosing, tier, false);
    find_cut_rollup(&choosing);
    hst_array_sort(out, compare_slices);
}
