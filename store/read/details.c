#include "store/read/details.h"

#include "store/base/text.h"
#include "store/file/paths.h"
#include "store/read/remote.h"
#include "store/read/rows.h"

static void load_declarations(struct hst_store *store, const struct hst_stored_run *run,
                              struct hst_snapshot *out)
{
    hst_series_list list = {0};
    hst_load_series(store, run, &HST_FILTER_ALL, &out->arena, &list);
    bool kept = hst_run_copy(&out->run, &run->run, &out->arena) == 0;
    hst_array_each (series, &list)
        kept = kept && hst_array_push(&out->series, series->series);
    hst_array_free(&list);

    sqlite3_stmt *row = hst_query(store,
                                  "SELECT tid, name FROM thread_names WHERE run = ?1 UNION ALL"
                                  " SELECT number, name FROM virtual_tracks WHERE run = ?1 AND ?2",
                                  sql_int(run->key), sql_int(run->run.caller_timed));
    while (hst_next(store, row)) {
        struct hst_thread_name thread = {.tid = sqlite3_column_int64(row, 0)};
        hst_utf8_copy(thread.name, sizeof(thread.name), hst_column_text(row, 1));
        kept = kept && hst_array_push(&out->threads, thread);
    }
    if (!kept)
        hst_store_fail_memory(store);
}

int hst_catalog_open_spans(struct hst_catalog *catalog, const struct hst_stored_run *run,
                           int64_t until_ns, struct hst_snapshot *out, struct hst_error *err)
{
    struct hst_store *store;
    int rc = hst_catalog_store(catalog, run->store, &store, err);
    if (rc < 0)
        return rc;
    load_declarations(store, run, out);

    int64_t slice_key = 0;
    sqlite3_stmt *row = hst_query(store,
                                  "SELECT " HST_SLICE_COLUMNS ", key FROM slices WHERE run = ? AND"
                                  " tier = 0 AND +start_ns < ? ORDER BY period DESC LIMIT 1",
                                  sql_int(run->key), sql_int(until_ns));
    while (hst_next(store, row)) {
        out->slice = hst_read_slice(store, row);
        out->closes_period = true;
        slice_key = sqlite3_column_int64(row, 7);
    }
    row = hst_query(store,
                    "SELECT series, tid, depth, age_ns, id FROM open_span_rows"
                    " WHERE slice = ? ORDER BY number",
                    sql_int(slice_key));
    while (hst_next(store, row)) {
        struct hst_open_span span = {
            .series = (uint32_t)sqlite3_column_int64(row, 0),
            .tid = sqlite3_column_int64(row, 1),
            .depth = hst_column_optional(row, 2),
            .age_ns = sqlite3_column_int64(row, 3),
            .id = hst_column_optional(row, 4),
        };
        if (!hst_array_push(&out->open_spans, span))
            hst_store_fail_memory(store);
    }
    return hst_store_status(store, err);
}

int hst_catalog_last_periods(struct hst_catalog *catalog, const struct hst_stored_run *run,
                             int64_t limit, hst_period_list *out, struct hst_error *err)
{
    struct hst_store *store;
    int rc = hst_catalog_store(catalog, run->store, &store, err);
    if (rc < 0)
        return rc;
    sqlite3_stmt *row = hst_query(store,
                                  "SELECT " HST_SLICE_COLUMNS " FROM slices"
                                  " WHERE run = ? AND tier = 0 ORDER BY period DESC LIMIT ?",
                                  sql_int(run->key), sql_int(limit));
    while (hst_next(store, row))
        if (!hst_array_push(out, hst_read_slice(store, row)))
            hst_store_fail_memory(store);
    return hst_store_status(store, err);
}

int hst_catalog_incidents(struct hst_catalog *catalog, const struct hst_stored_run *run,
                          hst_incident_list *out, struct hst_error *err)
{
    if (catalog->server)
        return hst_remote_incidents(catalog, run, out, err);
    struct hst_store *store;
    int rc = hst_catalog_store(catalog, run->store, &store, err);
    if (rc < 0)
        return rc;
    sqlite3_stmt *row =
        hst_query(store,
                  "SELECT kind, name, time_ns, tid, duration_ns, id, pin_from_ns, pin_to_ns, period"
                  " FROM incident_rows WHERE run = ? ORDER BY number",
                  sql_int(run->key));
    while (hst_next(store, row)) {
        struct hst_stored_incident stored = {
            .incident.kind =
                (enum hst_incident_kind)hst_column_word(store, row, 0, hst_incident_kind_names),
            .incident.name = hst_arena_text(&catalog->arena, hst_column_text(row, 1)),
            .incident.time_ns = sqlite3_column_int64(row, 2),
            .incident.tid = sqlite3_column_int64(row, 3),
            .incident.duration_ns = hst_column_optional(row, 4),
            .incident.id = hst_column_optional(row, 5),
            .incident.pin_from_ns = sqlite3_column_int64(row, 6),
            .incident.pin_to_ns = sqlite3_column_int64(row, 7),
            .period = sqlite3_column_int64(row, 8),
        };
        stored.events = hst_run_sql(store,
                                    "SELECT total(events) FROM trace_blocks"
                                    " WHERE run = ? AND last_ns >= ? AND first_ns <= ?",
                                    sql_int(run->key), sql_int(stored.incident.pin_from_ns),
                                    sql_int(stored.incident.pin_to_ns))
                            .value;
        if (!stored.incident.name || !hst_array_push(out, stored))
            hst_store_fail_memory(store);
    }
    return hst_store_status(store, err);
}

int hst_catalog_each_event(struct hst_catalog *catalog, const struct hst_stored_run *run,
                           int64_t first_period,
                           void (*visit)(const struct hst_trace_event *event, int64_t period,
                                         void *context),
                           void *context, struct hst_error *err)
{
    struct hst_store *store;
    int rc = hst_catalog_store(catalog, run->store, &store, err);
    if (rc < 0)
        return rc;
    hst_trace_events events = {0};
    sqlite3_stmt *row =
        hst_query(store, "SELECT period, data FROM trace_blocks WHERE run = ? ORDER BY number DESC",
                  sql_int(run->key));
    while (hst_next(store, row) && sqlite3_column_int64(row, 0) >= first_period) {
        const void *data = sqlite3_column_blob(row, 1);
        rc = hst_block_decode(data, (size_t)sqlite3_column_bytes(row, 1), &events);
        hst_store_check_decoded(store, rc, "a trace block");
        hst_array_each (event, &events)
            visit(event, sqlite3_column_int64(row, 0), context);
    }
    hst_array_free(&events);
    return hst_store_status(store, err);
}

int hst_catalog_summary(struct hst_catalog *catalog, size_t index, struct hst_store_summary *out,
                        struct hst_error *err)
{
    struct hst_store *store;
    int rc = hst_catalog_store(catalog, index, &store, err);
    if (rc < 0)
        return rc;
    /* SQLite does count(*) in one step, which no bound on its work could stop. */
    *out = (struct hst_store_summary){
        .path = catalog->paths.items[index],
        .format_version = store->format_version,
        .max_bytes = hst_run_sql(store, "SELECT max_bytes FROM store_settings").value,
        .file_bytes = hst_file_size(store->path),
        .wal_bytes = hst_file_size(hst_side_path(store->path, "-wal").text),
        .runs = hst_run_sql(store, "SELECT count(*) FROM run_rows WHERE NOT is_hidden").value,
        .periods =
            hst_run_sql(store, "SELECT sum(periods) FROM (SELECT max(last_period) - min(period) + "
                               "1 AS periods FROM slices WHERE run NOT NULL GROUP BY run)")
                .value,
        .series = hst_run_sql(store, "SELECT count(key) FROM series_names").value,
        .trace_events = hst_run_sql(store, "SELECT sum(events) FROM trace_blocks").value,
        .trace_bytes = hst_run_sql(store, "SELECT sum(length(data)) FROM trace_blocks").value,
        .pmu_samples =
            hst_run_sql(store, "SELECT sum(samples) FROM sample_rows WHERE tier = 0").value,
        .incidents = hst_run_sql(store, "SELECT count(run) FROM incident_rows").value,
    };
    return hst_store_status(store, err);
}
