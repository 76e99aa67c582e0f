/*
 * Deleting the stacks and functions that were last sampled before the oldest slice began. It goes
 * from the highest key down, so that a stack never outlives its caller.
 */
#include "store/file/samples.h"
#include "store/upkeep/step.h"

enum { KEYS_AT_ONCE = 1024 };

static int64_t oldest_hour(struct hst_store *store)
{
    int64_t hour = INT64_MAX;
    for (enum hst_share share = HST_SHARE_FINE; share < HST_AGEING_SHARES; share++) {
        struct hst_optional start_ns = hst_oldest_start(store, share);
        if (start_ns.present)
            hour = HST_MIN(hour, hst_hour_of_use(share, start_ns.value).value);
    }
    return hour;
}

void hst_start_sweep(struct hst_store *store)
{
    hst_run_sql(store,
                "UPDATE store_settings SET swept_hour = ?1,"
                " sweep_stack = (SELECT coalesce(max(key), 0) FROM stacks),"
                " sweep_function = (SELECT coalesce(max(key), 0) FROM functions)"
                " WHERE swept_hour IS NOT ?1 OR ?1 = 9223372036854775807",
                sql_int(oldest_hour(store)));
}

#define SWEEP_OF(table, cursor)                                                                    \
    "SELECT " cursor " FROM store_settings",                                                       \
        "SELECT key FROM " table " WHERE key <= ? ORDER BY key DESC LIMIT 1 OFFSET ?",             \
        "DELETE FROM " table " WHERE key > ? AND key <= ? AND last_hour <"                         \
        " (SELECT swept_hour FROM store_settings)",                                                \
        "UPDATE store_settings SET " cursor " = ?"

static const struct sweep {
    const char *get_cursor, *look_ahead, *delete, *set_cursor;
    int64_t row_bytes;
} stacks = {SWEEP_OF("stacks", "sweep_stack"), HST_STACK_BYTES},
  functions = {SWEEP_OF("functions", "sweep_function"), HST_FUNCTION_BYTES};

static bool sweep_table(struct hst_step *step, const struct sweep *sweep)
{
    struct hst_store *store = step->store;
    int64_t from = hst_run_sql(store, sweep->get_cursor).value;
    if (!from)
        return false;
    /* A merge may have brought older slices since the sweep began. */
    hst_run_sql(store, "UPDATE store_settings SET swept_hour = min(swept_hour, ?)",
                sql_int(oldest_hour(store)));
    int64_t to = hst_run_sql(store, sweep->look_ahead, sql_int(from), sql_int(KEYS_AT_ONCE)).value;
    hst_run_sql(store, sweep->delete, sql_int(to), sql_int(from));
    int64_t deleted = sqlite3_changes(store->db);
    hst_share_add(store, HST_SHARE_NAMES, -deleted * sweep->row_bytes);
    hst_run_sql(store, sweep->set_cursor, sql_int(to));
    if (sweep == &functions && !to)
        hst_run_sql(store,
                    "DELETE FROM modules"
                    " WHERE NOT EXISTS (SELECT 1 FROM functions WHERE module = modules.key)");
    step->work_left -= (int64_t)KEYS_AT_ONCE * HST_WORK_PER_ROW + deleted * HST_WORK_PER_LOOKUP;
    return true;
}

bool hst_sweep_some(struct hst_step *step)
{
    return sweep_table(step, &stacks) || sweep_table(step, &functions);
}
