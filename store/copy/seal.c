#include "store/copy/seal.h"

#include "store/base/bytes.h"
#include "store/file/query.h"
#include "store/sql/extension.h"

#define STATISTICS                                                                                 \
    "CAST(total(count) AS INTEGER) AS count, min(min_ns) AS min_ns,"                               \
    " CAST(round(total(total_ns) / total(count)) AS INTEGER) AS mean_ns,"                          \
    " hst_percentile(histogram, 50) AS p50_ns, hst_percentile(histogram, 90) AS p90_ns,"           \
    " hst_percentile(histogram, 99) AS p99_ns, hst_percentile(histogram, 99.9) AS p999_ns,"        \
    " max(max_ns) AS max_ns FROM ops WHERE ops.count > 0"

/* The plain table takes the name of ours, so the same queries work with and without hindstat. */
static void flatten_events(struct hst_store *store)
{
    struct hst_buffer sql = {0};
    sqlite3_stmt *events = hst_query(store, "SELECT * FROM trace_events");
    hst_buffer_add_text(&sql, "CREATE TABLE trace_events AS SELECT");
    for (int i = 0; events && i < sqlite3_column_count(events); i++) {
        const char *name = sqlite3_column_name(events, i);
        sql.failed |= !name;
        /* With the column's type, an id that is too large for an integer would be rounded. */
        if (name)
            hst_buffer_printf(&sql, "%s %s%s AS %s", i ? "," : "", strcmp(name, "id") ? "" : "+",
                              name, name);
    }
    hst_buffer_add_text(&sql, " FROM trace_events");
    const char *text = hst_buffer_text(&sql);
    if (sql.failed)
        hst_store_fail_memory(store);
    hst_script(store, text);
    hst_buffer_free(&sql);
}

static void flatten(struct hst_store *store)
{
    sqlite3_db_config(store->db, SQLITE_DBCONFIG_ENABLE_VIEW, 1, NULL); /* They are our own. */
    if (hst_sql_add_percentile(store->db) != SQLITE_OK ||
        hst_sql_add_trace_events(store->db, NULL) != SQLITE_OK)
        hst_store_fail_memory(store);
    flatten_events(store);
    hst_script(store, "CREATE TABLE percentiles AS SELECT name, " STATISTICS " GROUP BY name;"
                      "CREATE TABLE period_percentiles AS SELECT node, pid, run, period,"
                      " last_period, generation, start_ns, end_ns, name, labels, kind, " STATISTICS
                      " GROUP BY run, period, name, labels, kind");
}

int hst_store_seal(struct hst_store *store, bool is_flat, struct hst_error *err)
{
    /* No segment of this machine is the copy's to recover. */
    hst_script(store, "UPDATE run_rows SET live_dir = NULL");
    bool has_left_wal = false;
    sqlite3_stmt *row = hst_query(store, "PRAGMA journal_mode = DELETE");
    while (hst_next(store, row))
        has_left_wal = strcmp(hst_column_text(row, 0), "delete") == 0;
    if (!has_left_wal && !store->failure.code)
        hst_error_set(&store->failure, HST_EBUSY, "another program has it open");
    if (is_flat && !store->failure.code)
        flatten(store);
    return hst_store_status(store, err);
}
