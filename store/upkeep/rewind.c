/* A block that is set aside has the negative of its number. */
#include "store/upkeep/rewind.h"

#include "store/upkeep/removal.h"

#define FINE_SLICES_FROM "SELECT key FROM slices WHERE run = ?1 AND tier = 0 AND period >= ?2"

struct rewinding {
    struct hst_store *store;
    int64_t run;
    int64_t period, start_ns; /* Of the first period that goes. */
};

/* From the latest backwards, so that the cost follows what is deleted. */
static void find_period(struct rewinding *rewinding, int64_t from_ns)
{
    sqlite3_stmt *row = hst_query(rewinding->store,
                                  "SELECT period, start_ns, end_ns FROM slices"
                                  " WHERE run = ? AND tier = 0 ORDER BY period DESC",
                                  sql_int(rewinding->run));
    while (hst_next(rewinding->store, row) && sqlite3_column_int64(row, 2) >= from_ns) {
        rewinding->period = sqlite3_column_int64(row, 0);
        rewinding->start_ns = sqlite3_column_int64(row, 1);
    }
    sqlite3_reset(row);
    if (!rewinding->period)
        hst_store_fail_damaged(rewinding->store, "the run of a trace");
}

/* A gauge that has been set has a row in every later period. */
static void rewind_timeline(const struct rewinding *rewinding, struct hst_timeline *timeline)
{
    struct hst_store *store = rewinding->store;
    hst_timeline_rewind(timeline, rewinding->period, rewinding->start_ns);
    sqlite3_stmt *row = hst_query(store,
                                  "SELECT series, min(total - delta) FROM counter_rows WHERE"
                                  " tier = 0 AND slice IN (" FINE_SLICES_FROM ") GROUP BY series",
                                  sql_int(rewinding->run), sql_int(rewinding->period));
    while (hst_next(store, row))
        hst_timeline_restore_total(timeline, (uint32_t)sqlite3_column_int64(row, 0),
                                   sqlite3_column_int64(row, 1));
    row = hst_query(store,
                    "SELECT series, last FROM gauge_rows WHERE tier = 0 AND slice ="
                    " (SELECT key FROM slices WHERE run = ? AND tier = 0 AND period = ?)",
                    sql_int(rewinding->run), sql_int(rewinding->period - 1));
    while (hst_next(store, row))
        hst_timeline_restore_gauge(timeline, (uint32_t)sqlite3_column_int64(row, 0),
                                   sqlite3_column_double(row, 1), &store->failure);
}

static void delete_periods(const struct rewinding *rewinding)
{
    struct hst_store *store = rewinding->store;
    struct hst_parameter run = sql_int(rewinding->run);
    struct hst_parameter period = sql_int(rewinding->period);
    /* An event that came late may move to an earlier period than the first of its series. */
    hst_run_sql(store,
                "UPDATE run_series SET first_period = ?2, first_elapsed_ns = (SELECT elapsed_ns"
                " FROM slices WHERE run = ?1 AND tier = 0 AND period = ?2)"
                " WHERE run = ?1 AND first_period > ?2",
                run, period);
    for (sqlite3_stmt *row = hst_query(store, FINE_SLICES_FROM, run, period); hst_next(store, row);)
        hst_delete_slice(store, sqlite3_column_int64(row, 0));
}

static void set_blocks_aside(const struct rewinding *rewinding, int64_t from_ns)
{
    struct hst_store *store = rewinding->store;
    int64_t last_kept = hst_run_sql(store,
                                    "SELECT number FROM trace_blocks WHERE run = ? AND period < ?"
                                    " ORDER BY number DESC LIMIT 1",
                                    sql_int(rewinding->run), sql_int(rewinding->period))
                            .value;
    sqlite3_stmt *row = hst_query(
        store, "SELECT key FROM trace_blocks WHERE run = ? AND number > ? AND +first_ns > ?",
        sql_int(rewinding->run), sql_int(last_kept), sql_int(from_ns));
    while (hst_next(store, row))
        hst_delete_block(store, sqlite3_column_int64(row, 0));
    hst_run_sql(store, "UPDATE trace_blocks SET number = -number WHERE run = ? AND number > ?",
                sql_int(rewinding->run), sql_int(last_kept));
    hst_run_sql(store,
                "UPDATE run_rows SET last_block = ?, last_period = ?, end_ns = ? WHERE key = ?",
                sql_int(last_kept), sql_int(rewinding->period - 1), sql_int(rewinding->start_ns),
                sql_int(rewinding->run));
}

int hst_store_rewind(struct hst_store *store, const char *run_id, int64_t from_ns,
                     struct hst_timeline *timeline, struct hst_error *err)
{
    struct rewinding rewinding = {.store = store};
    rewinding.run =
        hst_run_sql(store,
                    "SELECT key FROM run_rows WHERE id = ? AND caller_timed AND state = 'running'",
                    sql_text(run_id))
            .value;
    find_period(&rewinding, from_ns);
    rewind_timeline(&rewinding, timeline);
    delete_periods(&rewinding);
    set_blocks_aside(&rewinding, from_ns);
    return hst_store_status(store, err);
}

int hst_store_take_block(struct hst_store *store, const char *run_id, hst_trace_events *events,
                         struct hst_error *err)
{
    struct hst_optional key = {0};
    sqlite3_stmt *row = hst_query(store,
                                  "SELECT key, data FROM trace_blocks WHERE number < 0 AND run ="
                                  " (SELECT key FROM run_rows WHERE id = ?)"
                                  " ORDER BY number DESC LIMIT 1",
                                  sql_text(run_id));
    while (hst_next(store, row)) {
        key = hst_column_optional(row, 0);
        const void *data = sqlite3_column_blob(row, 1);
        hst_store_check_decoded(
            store, hst_block_decode(data, (size_t)sqlite3_column_bytes(row, 1), events),
            "a trace block");
    }
    if (key.present)
        hst_delete_block(store, key.value);
    int rc = hst_store_status(store, err);
    return rc < 0 ? rc : key.present;
}
