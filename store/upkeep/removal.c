/* Slices and runs vanish for readers in an instant, and their rows are then deleted bit by bit. */
#include "store/upkeep/removal.h"

#include "store/upkeep/step.h"

enum { ROWS_AT_ONCE = 256 };

#define IN_SLICE " WHERE tier = ?1 AND slice = ?2"
#define DELETE_ALL(table, key) "DELETE FROM " table IN_SLICE,
#define DELETE_SOME(table, key)                                                                    \
    "DELETE FROM " table IN_SLICE " AND (" key ") <= (SELECT " key " FROM " table IN_SLICE         \
    " ORDER BY " key " LIMIT 1 OFFSET ?3)",
#define DELETE_OF_RUN(table) "DELETE FROM " table " WHERE run = ?",

static void delete_slice(struct hst_store *store, const struct hst_stored_slice *stored)
{
    static const char *const deletes[] = {HST_EACH_DATA_TABLE(DELETE_ALL)};
    for (size_t i = 0; i < HST_LENGTH(deletes); i++)
        hst_run_sql(store, deletes[i], HST_SLICE_KEY(stored));
    hst_run_sql(store, "DELETE FROM open_span_rows WHERE slice = ?", sql_int(stored->key));
    hst_run_sql(store, "DELETE FROM slices WHERE key = ?", sql_int(stored->key));
    hst_share_add(store, stored->share, -stored->bytes);
}

int64_t hst_delete_slice(struct hst_store *store, int64_t key)
{
    struct hst_stored_slice stored =
        hst_first_slice(store, hst_query(store, HST_SELECT_SLICES " WHERE key = ?", sql_int(key)));
    if (stored.key)
        delete_slice(store, &stored);
    return stored.bytes;
}

int64_t hst_delete_block(struct hst_store *store, int64_t key)
{
    int64_t bytes = 0;
    sqlite3_stmt *row = hst_query(
        store, "SELECT share, max(bytes, 0) FROM trace_blocks WHERE key = ?", sql_int(key));
    while (hst_next(store, row)) {
        bytes = sqlite3_column_int64(row, 1);
        hst_share_add(store, (enum hst_share)sqlite3_column_int(row, 0), -bytes);
    }
    hst_run_sql(store, "DELETE FROM trace_blocks WHERE key = ?", sql_int(key));
    return bytes;
}

void hst_hide_run(struct hst_store *store, int64_t key)
{
    hst_abandon_rollup(store, key);
    hst_run_sql(store,
                "UPDATE run_rows SET is_hidden = 1, id = '~' || key, live_dir = NULL WHERE key = ?",
                sql_int(key));
    hst_add_chore(store, HST_CHORE_REMOVE, key);
}

/* A slice that is too large for one step first has its tables cut down. */
static bool trim_slice(struct hst_step *step, const struct hst_stored_slice *stored)
{
    static const char *const deletes[] = {HST_EACH_DATA_TABLE(DELETE_SOME)};
    for (size_t i = 0; i < HST_LENGTH(deletes); i++) {
        hst_run_sql(step->store, deletes[i], HST_SLICE_KEY(stored), sql_int(ROWS_AT_ONCE));
        if (sqlite3_changes(step->store->db)) {
            step->work_left -= (int64_t)ROWS_AT_ONCE * 4 * HST_WORK_PER_ROW;
            return true;
        }
    }
    return false;
}

static bool remove_loose_slice(struct hst_step *step)
{
    struct hst_store *store = step->store;
    struct hst_stored_slice stored =
        hst_first_slice(store, hst_query(store, HST_SELECT_SLICES
                                         " WHERE run IS NULL AND key IS NOT"
                                         " (SELECT rollup_slice FROM store_settings) LIMIT 1"));
    if (!stored.key)
        return false;
    if (stored.bytes > HST_MIB && trim_slice(step, &stored))
        return true;
    delete_slice(store, &stored);
    step->work_left -= HST_MIN(stored.bytes, HST_MIB);
    return true;
}

static enum hst_share share_of_names(struct hst_store *store, int64_t run_key)
{
    return hst_share_for(hst_run_sql(store,
                                     "SELECT " HST_IS_OUTSIDE_CAP " FROM run_rows WHERE key = ?",
                                     sql_int(run_key))
                             .value,
                         HST_SHARE_NAMES);
}

static bool remove_series(struct hst_step *step, int64_t run_key, struct hst_optional ended_by)
{
    struct hst_store *store = step->store;
    int64_t bytes = 0;
    int64_t count = 0;
    sqlite3_stmt *row = hst_query(store,
                                  "SELECT series, name FROM run_series WHERE run = ?"
                                  " AND (?2 IS NULL OR last_period <= ?2) LIMIT ?",
                                  sql_int(run_key), sql_optional(ended_by), sql_int(ROWS_AT_ONCE));
    for (; hst_next(store, row); count++) {
        struct hst_parameter number = sql_int(sqlite3_column_int64(row, 0));
        bytes += hst_use_name(store, sqlite3_column_int64(row, 1), -1);
        hst_run_sql(store, "DELETE FROM run_series WHERE run = ? AND series = ?", sql_int(run_key),
                    number);
        hst_store_check_changed(store, "the number of a series");
        hst_run_sql(store, "DELETE FROM past_totals WHERE run = ? AND series = ?", sql_int(run_key),
                    number);
    }
    hst_share_add(store, share_of_names(store, run_key), bytes);
    step->work_left -= count * HST_WORK_PER_LOOKUP;
    return count;
}

static void remove_run_row(struct hst_store *store, int64_t run_key)
{
    static const char *const deletes[] = {HST_EACH_PLAIN_RUN_TABLE(DELETE_OF_RUN)};
    for (size_t i = 0; i < HST_LENGTH(deletes); i++)
        hst_run_sql(store, deletes[i], sql_int(run_key));
    hst_share_add(store, share_of_names(store, run_key), -HST_RUN_BYTES);
    for (enum hst_chore chore = 0; chore < HST_CHORES; chore++)
        hst_end_chore(store, chore, run_key);
    hst_run_sql(store, "DELETE FROM run_rows WHERE key = ?", sql_int(run_key));
    hst_start_sweep(store);
}

static bool remove_part_of_run(struct hst_step *step)
{
    struct hst_store *store = step->store;
    struct hst_optional run = hst_next_chore(store, HST_CHORE_REMOVE);
    if (!run.present)
        return false;
    struct hst_optional block =
        hst_run_sql(store, "SELECT key FROM trace_blocks WHERE run = ?", sql_int(run.value));
    if (block.present) {
        step->work_left -= hst_delete_block(store, block.value);
        return true;
    }
    hst_run_sql(store,
                "UPDATE slices SET run = NULL"
                " WHERE key IN (SELECT key FROM slices WHERE run = ? LIMIT ?)",
                sql_int(run.value), sql_int(ROWS_AT_ONCE));
    if (!sqlite3_changes(store->db) && !remove_series(step, run.value, (struct hst_optional){0}))
        remove_run_row(store, run.value);
    return true;
}

static bool trim_run(struct hst_step *step)
{
    struct hst_store *store = step->store;
    struct hst_optional run = hst_next_chore(store, HST_CHORE_TRIM);
    if (!run.present)
        return false;
    int64_t ended_by = INT64_MAX;
    for (int tier = HST_TIER_FINE; tier < HST_TIERS; tier++) {
        struct hst_optional first =
            hst_run_sql(store, "SELECT min(period) FROM slices WHERE run = ? AND tier = ?",
                        sql_int(run.value), sql_int(tier));
        if (first.present)
            ended_by = HST_MIN(ended_by, hst_subtract(first.value, 1));
    }
    if (!remove_series(step, run.value, hst_present(ended_by)))
        hst_end_chore(store, HST_CHORE_TRIM, run.value);
    return true;
}

bool hst_remove_some(struct hst_step *step)
{
    return remove_loose_slice(step) || remove_part_of_run(step) || trim_run(step);
}
