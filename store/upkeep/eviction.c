/*
 * Choosing what to drop.
 *
 * (1) The slices inside a rollup go together, the finest first, and a run loses its earliest
 *     periods first. So each moment stays in the store, once, until its day goes.
 * (2) When its turn comes, what an incident or a death pins moves to their share in place of
 *     going. A death pins the rollups above its last periods too, since (1) needs them.
 * (3) For room, the pool that is furthest over its part of the cap gives way. So one may borrow
 *     what others leave unused, and is the first to hand it back.
 */
#include "store/upkeep/removal.h"
#include "store/upkeep/step.h"

#define DEATH_PINS_PERIODS_NS (5 * HST_MINUTE)
#define DEATH_PINS_TRACE_NS HST_MINUTE

/* What is being looked for. */
struct search {
    struct hst_step *step;
    struct hst_store *store;
    enum hst_share share;
    bool for_room;
    int64_t until_ns; /* What ends after this stays. */
};

static void note_dropped(const struct search *search, enum hst_share share, int64_t bytes,
                         int64_t end_ns)
{
    hst_run_sql(search->store,
                "UPDATE shares SET evicted_bytes = evicted_bytes + ?,"
                " expired_bytes = expired_bytes + ?,"
                " dropped_until_ns = max(coalesce(dropped_until_ns, ?3), ?3) WHERE share = ?",
                sql_int(search->for_room ? bytes : 0), sql_int(search->for_room ? 0 : bytes),
                sql_int(end_ns), sql_int(share));
}

static void drop_block(const struct search *search, int64_t key)
{
    struct hst_store *store = search->store;
    sqlite3_stmt *row = hst_query(
        store, "SELECT share, bytes, last_ns, events, run FROM trace_blocks WHERE key = ?",
        sql_int(key));
    while (hst_next(store, row)) {
        note_dropped(search, (enum hst_share)sqlite3_column_int(row, 0),
                     sqlite3_column_int64(row, 1), sqlite3_column_int64(row, 2));
        hst_run_sql(store, "UPDATE run_rows SET evicted_events = evicted_events + ? WHERE key = ?",
                    sql_int(sqlite3_column_int64(row, 3)), sql_int(sqlite3_column_int64(row, 4)));
    }
    search->step->work_left -= hst_delete_block(store, key);
}

static bool pin_block(const struct search *search, int64_t key)
{
    struct hst_store *store = search->store;
    struct hst_optional bytes = hst_run_sql(
        store,
        "SELECT max(bytes, 0) FROM trace_blocks b CROSS JOIN run_rows r ON r.key = b.run"
        " WHERE b.key = ? AND (state = 'died' AND last_ns >= end_ns - ? OR EXISTS"
        " (SELECT 1 FROM (SELECT pin_from_ns FROM incident_rows WHERE run = b.run"
        "   AND pin_to_ns >= first_ns ORDER BY pin_to_ns LIMIT 16) WHERE pin_from_ns <= last_ns))",
        sql_int(key), sql_int(DEATH_PINS_TRACE_NS));
    if (!bytes.present)
        return false;
    hst_run_sql(store, "UPDATE trace_blocks SET share = ? WHERE key = ?",
                sql_int(HST_SHARE_INCIDENTS), sql_int(key));
    hst_share_add(store, HST_SHARE_TRACES, -bytes.value);
    hst_share_add(store, HST_SHARE_INCIDENTS, bytes.value);
    search->step->work_left -= bytes.value;
    return true;
}

static struct hst_optional oldest_block(struct hst_store *store, enum hst_share share,
                                        int64_t until_ns)
{
    return hst_run_sql(store,
                       "SELECT key FROM trace_blocks WHERE share = ? AND share < 7"
                       " AND last_ns <= ? ORDER BY last_ns LIMIT 1",
                       sql_int(share), sql_int(until_ns));
}

static bool drop_oldest_block(const struct search *search, int64_t until_ns)
{
    struct hst_optional key = oldest_block(search->store, search->share, until_ns);
    if (key.present && (search->share == HST_SHARE_INCIDENTS || !pin_block(search, key.value)))
        drop_block(search, key.value);
    return key.present;
}

/* The rollup of the next tier that holds it, if there is one. */
static struct hst_stored_slice parent_of(struct hst_store *store,
                                         const struct hst_stored_slice *child)
{
    struct hst_stored_slice parent = hst_first_slice(
        store, hst_query(store,
                         HST_SELECT_SLICES " WHERE run = ? AND tier = ? AND period <= ?"
                                           " ORDER BY period DESC LIMIT 1",
                         sql_int(child->run), sql_int(child->slice.tier + 1),
                         sql_int(child->slice.period)));
    return parent.slice.last_period >= child->slice.last_period ? parent
                                                                : (struct hst_stored_slice){0};
}

#define INSIDE " WHERE run = ?1 AND tier = ?2 AND period BETWEEN ?3 AND ?4"
#define RANGE_OF(stored, tier)                                                                     \
    sql_int((stored)->run), sql_int(tier), sql_int((stored)->slice.period),                        \
        sql_int((stored)->slice.last_period)

/* Drops the slices of a tier that lie within `range`, or gives them to the incidents' share. */
static void drop_slices(const struct search *search, const struct hst_stored_slice *range,
                        enum hst_tier tier, bool pins)
{
    struct hst_store *store = search->store;
    sqlite3_stmt *row =
        hst_query(store, "SELECT share, total(bytes) FROM slices" INSIDE " GROUP BY share",
                  RANGE_OF(range, tier));
    while (hst_next(store, row)) {
        enum hst_share share = (enum hst_share)sqlite3_column_int(row, 0);
        int64_t bytes = HST_MAX(sqlite3_column_int64(row, 1), 0);
        if (!pins) {
            note_dropped(search, share, bytes, range->slice.end_ns);
            continue;
        }
        hst_share_add(store, share, -bytes);
        hst_share_add(store, HST_SHARE_INCIDENTS, bytes);
    }
    if (pins)
        hst_run_sql(store, "UPDATE slices SET share = ?5" INSIDE, RANGE_OF(range, tier),
                    sql_int(HST_SHARE_INCIDENTS));
    else
        hst_run_sql(store, "UPDATE slices SET run = NULL" INSIDE, RANGE_OF(range, tier));
    hst_store_check_changed(store, "a period");
    search->step->work_left -= (int64_t)sqlite3_changes(store->db) * HST_WORK_PER_LOOKUP;
}

/* The earliest of the finest slices within a rollup, if it has any. */
static struct hst_stored_slice finest_inside(struct hst_store *store,
                                             const struct hst_stored_slice *rollup)
{
    struct hst_stored_slice found = {0};
    for (enum hst_tier tier = HST_TIER_FINE; !found.key && tier < rollup->slice.tier; tier++)
        found = hst_first_slice(
            store, hst_query(store, HST_SELECT_SLICES INSIDE " ORDER BY period LIMIT 1",
                             RANGE_OF(rollup, tier)));
    return found;
}

static bool drop_detail(const struct search *search, const struct hst_stored_slice *rollup)
{
    struct hst_stored_slice first = finest_inside(search->store, rollup);
    if (!first.key)
        return false;
    if (search->for_room && search->share == HST_SHARE_INCIDENTS &&
        drop_oldest_block(search, first.slice.start_ns))
        return true;
    struct hst_stored_slice parent = parent_of(search->store, &first);
    drop_slices(search, parent.key ? &parent : rollup, first.slice.tier, false);
    return true;
}

static bool is_pinned_by_death(struct hst_store *store, const struct hst_stored_slice *rollup)
{
    struct hst_optional lived_ns = hst_run_sql(
        store,
        "SELECT elapsed_ns + duration_ns FROM run_rows r CROSS JOIN slices ON run = r.key"
        " WHERE r.key = ? AND state = 'died' AND tier = ? ORDER BY period DESC LIMIT 1",
        sql_int(rollup->run), sql_int(rollup->slice.tier - 1));
    return lived_ns.present &&
           hst_subtract(lived_ns.value, hst_elapsed_after(rollup)) < DEATH_PINS_PERIODS_NS;
}

static bool drop_block_of_day(const struct search *search, const struct hst_stored_slice *day)
{
    struct hst_optional key = hst_run_sql(search->store,
                                          "SELECT iif(period <= ?, key, NULL) FROM trace_blocks "
                                          "WHERE run = ? ORDER BY number LIMIT 1",
                                          sql_int(day->slice.last_period), sql_int(day->run));
    if (key.present)
        drop_block(search, key.value);
    return key.present;
}

/* One that never stored a period goes once the days around its start do. */
static bool drop_empty_run(const struct search *search, const struct hst_stored_slice *day)
{
    struct hst_optional run = hst_run_sql(
        search->store,
        "SELECT key FROM run_rows WHERE last_period = 0 AND start_ns < ? AND NOT is_hidden"
        " AND NOT " HST_IS_OUTSIDE_CAP " AND (state != 'running' OR start_ns + period_ns < ?)",
        sql_int(day->slice.end_ns), sql_int(hst_subtract(search->step->options.now_ns, HST_HOUR)));
    if (run.present)
        hst_hide_run(search->store, run.value);
    return run.present;
}

static void drop_day(const struct search *search, const struct hst_stored_slice *day)
{
    struct hst_store *store = search->store;
    const struct hst_slice *slice = &day->slice;
    if (drop_detail(search, day) || drop_block_of_day(search, day) || drop_empty_run(search, day))
        return;
    bool goes_on = hst_run_sql(store,
                               "SELECT 1 FROM slices WHERE run = ? AND tier IN (0, 1, 2, 3, 4)"
                               " AND key != ?",
                               sql_int(day->run), sql_int(day->key))
                       .present;
    drop_slices(search, day, HST_TIER_DAY, false);
    if (!goes_on) {
        hst_hide_run(store, day->run);
        return;
    }
    hst_run_sql(store,
                "REPLACE INTO past_totals SELECT ?, series, ?, ?, total FROM counter_rows"
                " WHERE tier = ? AND slice = ?",
                sql_int(day->run), sql_int(slice->last_period), sql_int(slice->generation),
                HST_SLICE_KEY(day));
    hst_run_sql(store, "DELETE FROM incident_rows WHERE run = ? AND period <= ?", sql_int(day->run),
                sql_int(slice->last_period));
    hst_add_chore(store, HST_CHORE_TRIM, day->run);
    hst_start_sweep(store);
}

/* A step of the clock can make a later period look older, so this starts from the earliest. */
static bool drop_from_run(const struct search *search, int64_t run_key, enum hst_tier tier)
{
    struct hst_store *store = search->store;
    struct hst_stored_slice first = hst_first_slice(
        store, hst_query(store,
                         HST_SELECT_SLICES " WHERE run = ? AND tier = ? AND +share = ?"
                                           " ORDER BY period LIMIT 1",
                         sql_int(run_key), sql_int(tier), sql_int(search->share)));
    struct hst_stored_slice rollup = tier == HST_TIER_DAY ? first : parent_of(store, &first);
    if (!first.key)
        return false;
    if (!rollup.key) {
        int64_t over_ns = hst_floor_to(search->until_ns, hst_tier_lengths_ns[tier + 1]);
        return (search->for_room || first.slice.start_ns < over_ns) &&
               hst_roll_up_early(search->step, &first, search->for_room);
    }
    if (rollup.slice.end_ns > search->until_ns)
        return false;
    if (tier == HST_TIER_DAY)
        drop_day(search, &rollup);
    else if (search->share != HST_SHARE_INCIDENTS && is_pinned_by_death(store, &rollup))
        drop_slices(search, &rollup, tier, true);
    else
        drop_detail(search, &rollup);
    return true;
}

static bool drop_oldest_slices(const struct search *search)
{
    struct place {
        int64_t run, tier;
    };

    struct hst_store *store = search->store;
    HST_ARRAY(struct place) tried = {0};
    bool has_dropped = false;
    sqlite3_stmt *row = hst_query(store,
                                  "SELECT run, tier FROM slices WHERE share = ? AND share < 7"
                                  " AND run NOT NULL AND start_ns < ? ORDER BY start_ns",
                                  sql_int(search->share), sql_int(search->until_ns));
    while (!has_dropped && hst_next(store, row)) {
        struct place place = {sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1)};
        bool is_new = place.tier >= 0 && place.tier < HST_TIERS;
        hst_array_each (earlier, &tried)
            is_new &= earlier->run != place.run || earlier->tier != place.tier;
        if (is_new && !hst_array_push(&tried, place))
            hst_store_fail_memory(store);
        has_dropped = is_new && drop_from_run(search, place.run, (enum hst_tier)place.tier);
    }
    sqlite3_reset(row);
    hst_array_free(&tried);
    return has_dropped;
}

static bool drop_oldest(const struct search *search)
{
    return (search->share != HST_SHARE_TRACES && drop_oldest_slices(search)) ||
           drop_oldest_block(search, search->until_ns);
}

static bool evict_from(struct hst_step *step, enum hst_share share)
{
    return drop_oldest(&(struct search){step, step->store, share, true, INT64_MAX});
}

/* How far the pool is over its part of what the store holds. */
static hst_int128 excess_of(const struct hst_usage *usage, enum hst_share pool)
{
    hst_int128 bytes = 0;
    for (enum hst_share share = 0; share < HST_SHARE_IMPORTS; share++)
        bytes += hst_share_pool(share) == pool ? usage->shares[share].bytes : 0;
    return bytes - (hst_int128)usage->estimated_bytes * hst_share_percent(pool) / 100;
}

/* Days go only when they have two thirds of a pool that is over its part. */
static bool evict_from_pool(struct hst_step *step, enum hst_share pool)
{
    const struct hst_share_use *shares = step->usage.shares;
    int64_t lasting_bytes = hst_add(shares[HST_SHARE_DAYS].bytes, shares[HST_SHARE_NAMES].bytes);
    bool takes_days = pool == HST_SHARE_HOURS && excess_of(&step->usage, pool) > 0 &&
                      lasting_bytes / 2 > shares[HST_SHARE_HOURS].bytes;
    return (takes_days && evict_from(step, HST_SHARE_DAYS)) || evict_from(step, pool);
}

bool hst_make_room(struct hst_step *step)
{
    bool was_tried[HST_SHARES] = {0};
    for (;;) {
        enum hst_share worst = HST_SHARES;
        for (enum hst_share pool = 0; pool < HST_SHARES; pool++)
            if (hst_share_percent(pool) && !was_tried[pool] &&
                (worst == HST_SHARES ||
                 excess_of(&step->usage, pool) > excess_of(&step->usage, worst)))
                worst = pool;
        if (worst == HST_SHARES || evict_from_pool(step, worst))
            return worst != HST_SHARES;
        was_tried[worst] = true;
    }
}

bool hst_evict_trace_block(struct hst_step *step)
{
    return excess_of(&step->usage, HST_SHARE_TRACES) > 0 && evict_from(step, HST_SHARE_TRACES);
}

static struct hst_optional expiry_of(const struct hst_step *step, enum hst_share share)
{
    struct hst_optional keep_ns = hst_policy_keep(&step->usage.policy, share);
    return (struct hst_optional){hst_subtract(step->options.now_ns, keep_ns.value),
                                 keep_ns.present};
}

bool hst_expire_some(struct hst_step *step)
{
    for (enum hst_share share = 0; share < HST_AGEING_SHARES; share++) {
        struct hst_optional until_ns = expiry_of(step, share);
        if (until_ns.present &&
            drop_oldest(&(struct search){step, step->store, share, false, until_ns.value}))
            return true;
    }
    return false;
}

/* It counts only whole minutes, hours or days as past, which takes one lookup for each share. */
bool hst_has_expired(struct hst_step *step)
{
    bool has_expired = false;
    for (enum hst_share share = 0; share < HST_AGEING_SHARES; share++) {
        struct hst_optional until_ns = expiry_of(step, share);
        if (!until_ns.present)
            continue;
        int64_t length_ns = share == HST_SHARE_FINE      ? HST_MINUTE
                            : share == HST_SHARE_MINUTES ? HST_HOUR
                                                         : HST_DAY;
        struct hst_optional start_ns = hst_oldest_start(step->store, share);
        has_expired |=
            (start_ns.present && start_ns.value < hst_floor_to(until_ns.value, length_ns)) ||
            oldest_block(step->store, share, until_ns.value).present;
    }
    return has_expired;
}
