#include "store/read/slices.h"

#include "store/base/calendar.h"

enum { KNOWN_BUCKETS = 8191 };

struct hst_known_bucket {
    int64_t second_ns;
    struct hst_optional bucket_ns;
};

struct choosing {
    struct hst_store *store;
    const struct hst_stored_run *copy;
    struct hst_slice_choice *choice;
    hst_slice_list *chosen;
};

/* The local calendar is slow, and runs side by side ask it about the same seconds. */
static int64_t bucket_of(struct hst_slice_choice *choice, int64_t ns)
{
    if (!choice->every_ns)
        return 0;
    if (!choice->known_buckets && choice->every_ns % HST_SECOND == 0)
        choice->known_buckets = calloc(KNOWN_BUCKETS, sizeof(*choice->known_buckets));
    if (!choice->known_buckets)
        return hst_time_bucket(ns, choice->every_ns);
    int64_t second_ns = hst_floor_to(ns, HST_SECOND);
    struct hst_known_bucket *known = &choice->known_buckets[(uint64_t)second_ns % KNOWN_BUCKETS];
    if (!known->bucket_ns.present || known->second_ns != second_ns)
        *known = (struct hst_known_bucket){second_ns,
                                           hst_present(hst_time_bucket(ns, choice->every_ns))};
    return known->bucket_ns.value;
}

int64_t hst_slice_last_moment(const struct hst_slice *slice)
{
    int64_t length_ns = hst_tier_lengths_ns[slice->tier];
    return hst_add(hst_floor_to(slice->start_ns, length_ns), length_ns - 1);
}

int64_t hst_slice_latest_start(const struct hst_slice *slice)
{
    if (slice->period == slice->last_period)
        return slice->start_ns;
    return HST_MIN(hst_slice_last_moment(slice), HST_MAX(slice->start_ns, slice->end_ns));
}

static struct hst_chosen_slice consider(struct hst_slice_choice *choice,
                                        const struct hst_stored_slice *stored)
{
    const struct hst_slice *slice = &stored->slice;
    struct hst_chosen_slice chosen = {*slice, stored->key, stored->elapsed_ns,
                                      bucket_of(choice, slice->start_ns), stored->is_inexact};
    int64_t latest_start_ns = hst_slice_latest_start(slice);
    if (slice->period != slice->last_period)
        chosen.is_too_coarse |= choice->by_period || latest_start_ns >= choice->until_ns ||
                                chosen.bucket_ns != bucket_of(choice, latest_start_ns);
    return chosen;
}

/* The taken range that holds the period, or NULL. */
static const struct hst_period_range *taken_range(const struct hst_slice_choice *choice,
                                                  int64_t period)
{
    return hst_periods_meet(&choice->taken, (struct hst_period_range){period, period});
}

/* Chooses the slice, unless one of its periods is already taken. */
static void take(struct choosing *choosing, const struct hst_chosen_slice *chosen)
{
    hst_period_set *taken = &choosing->choice->taken;
    struct hst_period_range range = {chosen->slice.period, chosen->slice.last_period};
    if (!hst_periods_meet(taken, range) &&
        !(hst_periods_add(taken, range) && hst_array_push(choosing->chosen, *chosen)))
        hst_store_fail_memory(choosing->store);
}

/* No slice of the tier that starts in the window lies outside these periods. */
static struct hst_period_range periods_in_window(const struct choosing *choosing, int tier)
{
#define IN_WINDOW                                                                                  \
    " FROM slices INDEXED BY slices_by_time"                                                       \
    " WHERE run = ?1 AND tier = ?2 AND start_ns >= ?3 AND start_ns < ?4"
    if (choosing->choice->since_ns <= choosing->copy->run.start_ns)
        return (struct hst_period_range){1, INT64_MAX};
    const char *sql = choosing->copy->clock_went_back
                          ? "SELECT min(period), max(period)" IN_WINDOW
                          : "SELECT min(period), 9223372036854775807" IN_WINDOW
                            " AND start_ns = (SELECT min(start_ns)" IN_WINDOW ")";
    struct hst_period_range range = {1, 0};
    sqlite3_stmt *row =
        hst_query(choosing->store, sql, sql_int(choosing->copy->key), sql_int(tier),
                  sql_int(choosing->choice->since_ns), sql_int(choosing->choice->until_ns));
    while (hst_next(choosing->store, row))
        if (sqlite3_column_type(row, 0) != SQLITE_NULL)
            range = (struct hst_period_range){sqlite3_column_int64(row, 0),
                                              sqlite3_column_int64(row, 1)};
    return range;
}

/* From the first period of the range that is not taken. */
static sqlite3_stmt *slices_of(const struct choosing *choosing, int tier,
                               struct hst_period_range range)
{
    const struct hst_period_range *taken = taken_range(choosing->choice, range.first);
    range.first = taken ? taken->last + 1 : range.first;
    return hst_query(choosing->store,
                     HST_SELECT_SLICES " WHERE run = ? AND tier = ? AND period BETWEEN ? AND ?"
                                       " ORDER BY period",
                     sql_int(choosing->copy->key), sql_int(tier), sql_int(range.first),
                     sql_int(range.last));
}

static void take_what_fits(struct choosing *choosing, int tier)
{
    struct hst_store *store = choosing->store;
    struct hst_slice_choice *choice = choosing->choice;
    struct hst_period_range range = periods_in_window(choosing, tier);
    sqlite3_stmt *row = range.first <= range.last ? slices_of(choosing, tier, range) : NULL;
    while (hst_next(store, row)) {
        struct hst_stored_slice stored = hst_read_stored_slice(store, row);
        int64_t start_ns = stored.slice.start_ns;
        if (store->failure.code ||
            (start_ns >= choice->until_ns && !choosing->copy->clock_went_back))
            break;
        if (taken_range(choice, stored.slice.period)) {
            range.first = stored.slice.period;
            row = slices_of(choosing, tier, range);
        } else if (start_ns >= choice->since_ns && start_ns < choice->until_ns) {
            struct hst_chosen_slice chosen = consider(choice, &stored);
            if (!chosen.is_too_coarse)
                take(choosing, &chosen);
            else if (!hst_array_push(&choice->misfits, chosen))
                hst_store_fail_memory(store);
        }
    }
    sqlite3_reset(row);
}

static void find_cut_rollup(struct choosing *choosing, int tier)
{
    struct hst_slice_choice *choice = choosing->choice;
    sqlite3_stmt *row = hst_query(
        choosing->store,
        HST_SELECT_SLICES
        " s WHERE run = ?1 AND tier = ?2 AND start_ns >= ? AND start_ns < ?4 AND end_ns > ?4"
        " AND NOT EXISTS (SELECT 1 FROM slices finer WHERE run = ?1 AND tier = ?2 - 1"
        "  AND period BETWEEN s.period AND s.last_period)",
        sql_int(choosing->copy->key), sql_int(tier),
        sql_int(hst_floor_to(choice->since_ns, hst_tier_lengths_ns[tier])),
        sql_int(choice->since_ns));
    while (hst_next(choosing->store, row)) {
        struct hst_stored_slice stored = hst_read_stored_slice(choosing->store, row);
        if (hst_slice_latest_start(&stored.slice) >= choice->since_ns &&
            (!choice->cut_copy || stored.slice.tier < choice->cut.slice.tier)) {
            choice->cut = (struct hst_chosen_slice){stored.slice, stored.key, stored.elapsed_ns,
                                                    bucket_of(choice, choice->since_ns), true};
            choice->cut_copy = choosing->copy;
        }
    }
}

static int compare_slices(const void *left, const void *right)
{
    const struct hst_chosen_slice *a = left;
    const struct hst_chosen_slice *b = right;
    return HST_COMPARE(a->slice.period, b->slice.period);
}

/* A run that is still running may have stored more since the catalog was read. */
static bool has_taken_all(const struct choosing *choosing)
{
    return choosing->copy->run.state != HST_RUNNING &&
           hst_periods_hold(&choosing->choice->taken,
                            (struct hst_period_range){1, choosing->copy->last_period});
}

void hst_choice_start_run(struct hst_slice_choice *choice)
{
    choice->taken.count = 0;
    choice->cut_copy = NULL;
}

void hst_choose_slices(struct hst_store *store, const struct hst_stored_run *copy,
                       struct hst_slice_choice *choice, hst_slice_list *out)
{
    struct choosing choosing = {store, copy, choice, out};
    out->count = choice->misfits.count = 0;
    for (int tier = HST_TIERS - 1; tier >= HST_TIER_FINE; tier--)
        if (!has_taken_all(&choosing))
            take_what_fits(&choosing, tier);
    for (size_t i = choice->misfits.count; i-- > 0;) /* The finest first. */
        take(&choosing, &choice->misfits.items[i]);
    bool may_be_cut = choice->since_ns > (copy->clock_went_back ? INT64_MIN : copy->run.start_ns);
    for (int tier = HST_TIER_MINUTE; tier < HST_TIERS && may_be_cut; tier++)
        find_cut_rollup(&choosing, tier);
    hst_array_sort(out, compare_slices);
}

const struct hst_stored_run *hst_choose_enclosing(struct hst_slice_choice *choice,
                                                  struct hst_chosen_slice *out)
{
    const struct hst_stored_run *copy = choice->cut_copy;
    if (!copy || choice->taken.count || choice->until_ns <= choice->since_ns ||
        choice->until_ns - 1 > hst_slice_last_moment(&choice->cut.slice))
        return NULL;
    *out = choice->cut;
    choice->cut_copy = NULL;
    return copy;
}

bool hst_choice_left_rollup_out(const struct hst_slice_choice *choice)
{
    return choice->cut_copy && !taken_range(choice, choice->cut.slice.last_period);
}

void hst_choice_free(struct hst_slice_choice *choice)
{
    hst_array_free(&choice->taken);
    hst_array_free(&choice->misfits);
    free(choice->known_buckets);
    choice->known_buckets = NULL;
}
