/* That periods follow one another, and that totals, rollups and sizes add up. */
#include "store/read/verify_history.h"

#include "store/base/map.h"

#include <inttypes.h>

/* A merge can leave a tier with a gap that another tier fills. */
static bool is_stored(struct hst_store *store, int64_t run_key, int64_t period)
{
    bool is_held = false;
    for (int tier = HST_TIER_FINE; tier < HST_TIERS; tier++)
        is_held |= hst_run_sql(store,
                               "SELECT last_period >= ?3 FROM slices WHERE run = ?1 AND tier = ?2"
                               " AND period <= ?3 ORDER BY period DESC LIMIT 1",
                               sql_int(run_key), sql_int(tier), sql_int(period))
                       .value;
    return is_held;
}

void hst_verify_periods(struct hst_store *store, struct hst_verification *result)
{
    sqlite3_stmt *row = hst_query(
        store, "SELECT s.*, id, r.last_period, is_partial FROM (SELECT " HST_SLICE_COLUMNS ", run,"
               " lag(last_period) OVER (PARTITION BY run, tier ORDER BY period) FROM slices) s"
               " JOIN " HST_SHOWN_RUNS);
    for (; hst_next(store, row); result->checked++) {
        struct hst_slice slice = hst_read_slice(store, row);
        struct hst_optional before = hst_column_optional(row, 8);
        const char *run = hst_column_text(row, 9);
        if (hst_was_damaged(store) || slice.last_period > sqlite3_column_int64(row, 10)) {
            hst_fault(result, "run %s: period %" PRId64 " is out of range", run, slice.period);
            continue;
        }
        if (!before.present || before.value == slice.period - 1)
            continue;
        if (before.value >= slice.period ||
            !(sqlite3_column_int(row, 11) ||
              is_stored(store, sqlite3_column_int64(row, 7), before.value + 1)))
            hst_fault(result, "run %s: period %" PRId64 " follows period %" PRId64, run,
                      slice.period, before.value);
    }
#define ASTRAY_IN(table, columns)                                                                  \
    "SELECT '" table "' FROM " table " d JOIN slices s ON s.key = d.slice WHERE s.tier != d.tier"  \
    " UNION ALL "
    row = hst_query(store, HST_EACH_DATA_TABLE(ASTRAY_IN) HST_NO_ROWS);
    while (hst_next(store, row))
        hst_fault(result, "a row of %s is not in the tier of its period", hst_column_text(row, 0));
}

/* Within a generation, and slices with no gap between, each total is the last plus the delta. */
void hst_verify_totals(struct hst_store *store, struct hst_verification *result)
{
    sqlite3_stmt *row = hst_query(
        store,
        "WITH stretches AS (SELECT *, last_period - sum(last_period - period + 1)"
        "  OVER (PARTITION BY run, tier ORDER BY period) AS missing FROM slices WHERE run NOT NULL)"
        " SELECT delta, total, lag(total) OVER (PARTITION BY s.run, s.tier, missing, d.series,"
        "  generation ORDER BY period), s.period, r.id, n.name, missing = 0"
        " FROM stretches s CROSS JOIN counter_rows d ON d.tier = s.tier AND d.slice = s.key"
        " JOIN " HST_SHOWN_RUNS " JOIN run_series rs ON rs.run = s.run AND rs.series = d.series"
        " JOIN series_names n ON n.key = rs.name");
    for (; hst_next(store, row); result->checked++) {
        int64_t delta = sqlite3_column_int64(row, 0);
        int64_t total = sqlite3_column_int64(row, 1);
        struct hst_optional before = hst_column_optional(row, 2);
        bool is_known = before.present || sqlite3_column_int(row, 6); /* Else the start is gone. */
        if (delta < 0 || total < delta || (is_known && total != hst_add(before.value, delta)))
            hst_fault(result,
                      "run %s, period %" PRId64 ": %.100s went from %" PRId64 " by %" PRId64
                      " to %" PRId64,
                      hst_column_text(row, 4), (int64_t)sqlite3_column_int64(row, 3),
                      hst_column_text(row, 5), before.value, delta, total);
    }
}

/* Each amount is weighted by a hash of its key, so slices add up just as their rows do. */
static uint64_t checksum_of(struct hst_store *store, const struct hst_stored_slice *stored)
{
    /* Three columns of key, and three amounts. */
    sqlite3_stmt *row = hst_query(
        store,
#define IN_SLICE " WHERE tier = ?1 AND slice = ?2"
        "SELECT series, 0, 0, delta, 0, 0 FROM counter_rows" IN_SLICE
        " UNION ALL SELECT series, 0, 0, max(weight_ns, 1), 0, 0 FROM gauge_rows" IN_SLICE
        " UNION ALL SELECT series, outcome, 0, calls, count, total_ns FROM op_rows" IN_SLICE
        " UNION ALL SELECT series, 0, 0, value, enabled_ns, running_ns FROM pmu_rows" IN_SLICE
        " UNION ALL SELECT series, tid, stack, samples, weight, 0 FROM sample_rows" IN_SLICE,
        HST_SLICE_KEY(stored));
    uint64_t sum = 0;
    while (hst_next(store, row)) {
        int64_t key[] = {sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1),
                         sqlite3_column_int64(row, 2), 3};
        for (; key[3] < 6; key[3]++)
            sum +=
                (hst_hash(key, sizeof(key)) | 1) * (uint64_t)sqlite3_column_int64(row, (int)key[3]);
    }
    return sum;
}

/* What is wrong with it, or NULL. */
static const char *flaw_of(struct hst_store *store, const struct hst_stored_slice *rollup)
{
    const struct hst_slice *whole = &rollup->slice;
    int64_t reached = whole->period - 1;
    bool is_in_order = true;
    uint64_t sum = 0;
    sqlite3_stmt *row = hst_query(
        store,
        HST_SELECT_SLICES " WHERE run = ? AND tier = ? AND period BETWEEN ? AND ? ORDER BY period",
        sql_int(rollup->run), sql_int(whole->tier - 1), sql_int(whole->period),
        sql_int(whole->last_period));
    while (hst_next(store, row)) {
        struct hst_stored_slice part = hst_read_stored_slice(store, row);
        is_in_order &= hst_subtract(part.slice.period, 1) == reached &&
                       hst_slice_continues(whole, &part.slice, whole->tier);
        reached = part.slice.last_period;
        sum += checksum_of(store, &part);
    }
    if (reached < whole->period)
        return hst_run_sql(store,
                           "SELECT 1 FROM slices WHERE run = ? AND tier IN (0, 1, 2) AND tier < ?"
                           " AND period BETWEEN ? AND ?",
                           sql_int(rollup->run), sql_int(whole->tier), sql_int(whole->period),
                           sql_int(whole->last_period))
                       .present
                   ? "lacks the tier below it"
                   : NULL;
    if (!is_in_order || reached != whole->last_period)
        return "is not covered by the finer rows within it";
    return rollup->is_inexact || sum == checksum_of(store, rollup)
               ? NULL
               : "disagrees with the finer rows within it";
}

void hst_verify_rollups(struct hst_store *store, struct hst_verification *result)
{
    sqlite3_stmt *row = hst_query(store, "SELECT s.*, id FROM (" HST_SELECT_SLICES
                                         " WHERE tier > 0) s JOIN " HST_SHOWN_RUNS);
    for (; hst_next(store, row); result->checked++) {
        struct hst_stored_slice rollup = hst_read_stored_slice(store, row);
        const char *flaw = store->failure.code ? NULL : flaw_of(store, &rollup);
        if (hst_was_damaged(store) || flaw)
            hst_fault(result, "run %s: the rollup of periods %" PRId64 " to %" PRId64 " %s",
                      hst_column_text(row, 13), rollup.slice.period, rollup.slice.last_period,
                      flaw ?: "is damaged");
    }
}

void hst_verify_sizes(struct hst_store *store, struct hst_verification *result)
{
    /* These two also hold names, which no row measures. */
    sqlite3_stmt *row = hst_query(
        store,
        "SELECT share, total(bytes) FROM (SELECT share, bytes FROM slices UNION ALL"
        " SELECT share, bytes FROM trace_blocks UNION ALL SELECT share, -bytes FROM shares)"
        " WHERE share NOT IN (?, ?) GROUP BY share",
        sql_int(HST_SHARE_NAMES), sql_int(HST_SHARE_IMPORTS));
    for (; hst_next(store, row); result->checked++) {
        int64_t share = sqlite3_column_int64(row, 0);
        if (sqlite3_column_int64(row, 1))
            hst_fault(result, "the size of the share '%s' is not that of its rows",
                      share >= 0 && share < HST_SHARES ? hst_share_names[share] : "?");
    }
    row = hst_query(store, "SELECT n.name FROM series_names n JOIN (SELECT name, count(*) AS uses"
                           " FROM run_series GROUP BY name) r ON r.name = n.key"
                           " WHERE r.uses > n.uses");
    while (hst_next(store, row))
        hst_fault(result, "the series %.100s has more uses than it counts",
                  hst_column_text(row, 0));
}
