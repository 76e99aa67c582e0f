/*
 * Building stores for tests, through snapshots and the real writer, and asking them questions.
 *
 *     struct test_run run = start_run("a.db", (struct hst_run){.node = "n1"});
 *     uint32_t hits = declare(&run, HST_COUNTER, "cache.hits", "peer=a");
 *     add_count(&run, hits, 5);
 *     close_period(&run, 10 * HST_SECOND);
 *     end_run(&run);
 */
#pragma once

#include "store/base/map.h"
#include "store/read/scan.h"
#include "store/upkeep/upkeep.h"
#include "tests/unit/basics.h"

#include <inttypes.h>
#include <sqlite3.h>

/* 2026-03-01T00:00:00Z. Runs start then, unless they say otherwise. */
#define T0 (1772323200 * HST_SECOND)

/* Stands for two arguments: an array of these durations, and its length. */
#define DURATIONS(...) (const int64_t[]){__VA_ARGS__}, HST_LENGTH(((const int64_t[]){__VA_ARGS__}))

enum { TEST_SERIES_MAX = 64 };

struct test_run {
    struct hst_store *store;
    struct hst_run run;
    struct hst_snapshot snapshot; /* Of the period that is open. A test may add to it. */
    int64_t sequence, period, generation;
    int64_t now_ns; /* When the open period started. Change it to step the wall clock. */
    uint32_t series;
    int64_t totals[TEST_SERIES_MAX];
};

/* What `run` leaves out gets a default. Its labels are a JSON object. */
static inline struct test_run start_run(const char *path, struct hst_run run)
{
    static uint64_t started;
    started++;
    if (!run.id[0])
        snprintf(run.id, sizeof(run.id), "%016" PRIx64, hst_hash(&started, sizeof(started)));
    run.node = run.node ? run.node : "node";
    run.pid = run.pid ? run.pid : 100;
    run.program = run.program ? run.program : "program";
    run.labels = run.labels ? run.labels : "{}";
    run.start_ns = run.start_ns ? run.start_ns : T0;
    run.period_ns = run.period_ns ? run.period_ns : 10 * HST_SECOND;
    struct test_run out = {.run = run, .period = 1, .now_ns = run.start_ns};
    const struct hst_writer_options options = {.create = true, .max_bytes = 4 * HST_GIB};
    assert_ok(hst_store_open_writer(path, &options, &out.store, &err));
    return out;
}

/* `labels` is NULL, or "k=v,k=v". Gives the series' number. */
static inline uint32_t declare(struct test_run *run, enum hst_series_type type, const char *name,
                               const char *labels)
{
    struct hst_labels parsed;
    struct hst_buffer json = {0};
    assert_ok(hst_labels_parse(labels, &parsed, &err));
    hst_labels_add_json(&json, &parsed);
    struct hst_series series = {
        .number = ++run->series, .type = type, .name = name, .labels = hst_buffer_text(&json)};
    assert_true(series.number < TEST_SERIES_MAX);
    assert_int_equal(hst_snapshot_declare(&run->snapshot, &series), 0);
    hst_buffer_free(&json);
    return series.number;
}

/* The open period is the series' last. */
static inline void release(struct test_run *run, uint32_t series)
{
    assert_true(hst_array_push(&run->snapshot.ended_series, series));
}

/* Each of these adds one row, so call it at most once for a period, series and outcome. */
static inline void add_count(struct test_run *run, uint32_t series, int64_t delta)
{
    run->totals[series] = hst_add(run->totals[series], delta);
    struct hst_counter_row row = {.series = series, .delta = delta, .total = run->totals[series]};
    assert_true(hst_array_push(&run->snapshot.counters, row));
}

/* Its weight is the length of the period. */
static inline void add_gauge(struct test_run *run, uint32_t series, double last, double min,
                             double mean, double max)
{
    struct hst_gauge_row row = {
        .series = series, .last = last, .min = min, .mean = mean, .max = max};
    assert_true(hst_array_push(&run->snapshot.gauges, row));
}

/* Call i ends i ns into the period, and has the id i. A negative duration is an untimed call. */
static inline void add_calls(struct test_run *run, uint32_t series, enum hst_outcome outcome,
                             const int64_t *durations_ns, size_t count)
{
    struct hst_op_row row = {.series = series, .outcome = outcome, .calls = (int64_t)count};
    struct hst_histogram histogram = {0};
    for (size_t i = 0; i < count; i++) {
        if (durations_ns[i] < 0)
            continue;
        assert_int_equal(hst_histogram_add(&histogram, durations_ns[i], 1), 0);
        row.count++;
        row.total_ns = hst_add(row.total_ns, durations_ns[i]);
        hst_op_row_offer(&row, &(struct hst_slow_call){.duration_ns = durations_ns[i],
                                                       .time_ns = run->now_ns + (int64_t)i,
                                                       .id = hst_present((int64_t)i)});
    }
    struct hst_buffer blob = {0};
    hst_histogram_encode(&histogram, &blob);
    row.min_ns = histogram.min;
    row.max_ns = histogram.max;
    row.histogram = hst_arena_copy(&run->snapshot.arena, blob.data, blob.size);
    row.histogram_size = blob.size;
    assert_true(hst_array_push(&run->snapshot.ops, row));
    hst_buffer_free(&blob);
    hst_histogram_free(&histogram);
}

static inline void commit_snapshot(struct test_run *run)
{
    run->snapshot.run = run->run;
    run->snapshot.sequence = ++run->sequence;
    assert_ok(hst_store_begin(run->store, HST_MINUTE, &err));
    assert_ok(hst_store_end(run->store, hst_store_add(run->store, &run->snapshot, &err), &err));
    hst_snapshot_free(&run->snapshot);
}

/* Stores the rows that were added as this slice, which may be a rollup. */
static inline void close_slice(struct test_run *run, struct hst_slice slice)
{
    hst_array_each (row, &run->snapshot.gauges)
        row->weight_ns = slice.duration_ns;
    run->snapshot.slice = slice;
    run->snapshot.closes_period = true;
    commit_snapshot(run);
}

static inline void close_period(struct test_run *run, int64_t duration_ns)
{
    close_slice(run, (struct hst_slice){.period = run->period,
                                        .last_period = run->period,
                                        .generation = run->generation,
                                        .start_ns = run->now_ns,
                                        .end_ns = run->now_ns + duration_ns,
                                        .duration_ns = duration_ns});
    run->period++;
    run->now_ns += duration_ns;
}

/* Call it between periods. */
static inline void reset_totals(struct test_run *run)
{
    run->generation++;
    memset(run->totals, 0, sizeof(run->totals));
}

/* Stores its exit, and closes the store. */
static inline void end_run(struct test_run *run)
{
    run->run.state = HST_EXITED;
    run->run.ending.exit_status = hst_present(0);
    run->snapshot.slice.period = run->snapshot.slice.last_period = run->period;
    hst_store_want_checkpoint(run->store);
    commit_snapshot(run);
    hst_store_close(run->store);
}

/* Takes all the steps of upkeep that are due. */
static inline void keep_up(const char *path, struct hst_upkeep_options options)
{
    struct hst_store *store;
    assert_ok(hst_store_open_writer(path, &(struct hst_writer_options){0}, &store, &err));
    assert_ok(hst_upkeep_all(store, &options, &err));
    hst_store_close(store);
}

#define roll_up(path) keep_up(path, (struct hst_upkeep_options){.only_rollups = true})

/* Runs SQL as another program would: to damage a store, or to copy it with VACUUM INTO. */
static inline void run_foreign_sql(const char *path, const char *sql)
{
    sqlite3 *db;
    assert_int_equal(sqlite3_open(path, &db), SQLITE_OK);
    if (sqlite3_exec(db, "PRAGMA synchronous = OFF", NULL, NULL, NULL) != SQLITE_OK ||
        sqlite3_exec(db, sql, NULL, NULL, NULL) != SQLITE_OK)
        fail_msg("%s: %s", sql, sqlite3_errmsg(db));
    sqlite3_close(db);
}

static inline void copy_store(const char *from, const char *to)
{
    char sql[PATH_MAX];
    sqlite3_snprintf(sizeof(sql), sql, "VACUUM INTO %Q", to);
    run_foreign_sql(from, sql);
}

/* The current row as "a|b|c\n", with "-" for NULL. */
static inline void add_row_text(struct hst_buffer *out, sqlite3_stmt *row)
{
    for (int i = 0; i < sqlite3_column_count(row); i++) {
        const unsigned char *text = sqlite3_column_text(row, i);
        hst_buffer_printf(out, "%s%s", i ? "|" : "", text ? (const char *)text : "-");
    }
    hst_buffer_add_char(out, '\n');
}

#define open_catalog(...) open_catalog_of((const char *const[]){__VA_ARGS__, NULL})

static inline struct hst_catalog open_catalog_of(const char *const *paths)
{
    struct hst_catalog catalog = {0};
    for (; *paths; paths++)
        assert_true(hst_array_push(&catalog.paths, *paths));
    assert_ok(hst_catalog_load(&catalog, &err));
    return catalog;
}

/* A scan, in the words of the command line. All zeros asks for all counters, merged by name. */
struct question {
    enum hst_series_type type;
    const char *pattern;
    struct hst_condition where[3];
    const char *by[3];
    int64_t since_ns, until_ns, every_ns;
    bool ungrouped; /* A cell for each run, period and series. */
    struct hst_profile *profile;
};

static inline int try_scan(struct hst_catalog *catalog, struct question question,
                           struct hst_scan *out, struct hst_error *err)
{
    struct hst_pattern pattern = {.text = question.pattern};
    struct hst_filter filter = {
        .patterns = {.items = &pattern, .count = question.pattern != NULL},
        .conditions.items = question.where,
        .since_ns = question.since_ns ? question.since_ns : INT64_MIN,
        .until_ns = question.until_ns ? question.until_ns : INT64_MAX,
    };
    struct hst_grouping grouping = {.keys.items = question.by, .every_ns = question.every_ns};
    for (size_t i = 0; i < HST_LENGTH(question.by); i++) {
        filter.conditions.count += question.where[i].key != NULL;
        grouping.keys.count += question.by[i] != NULL;
    }
    struct hst_scan_request request = {.type = question.type,
                                       .filter = &filter,
                                       .grouping = question.ungrouped ? NULL : &grouping,
                                       .with_histograms = true,
                                       .profile = question.profile};
    return hst_scan(catalog, &request, out, err);
}

/* Gives a scan to be freed. The arguments after the catalog are fields of struct question. */
#define ask(catalog, ...) ask_question(catalog, (struct question){__VA_ARGS__})

static inline struct hst_scan ask_question(struct hst_catalog *catalog, struct question question)
{
    struct hst_scan scan = {0};
    assert_ok(try_scan(catalog, question, &scan, &err));
    return scan;
}

/* The cell of a scan that must have just one. */
static inline const struct hst_cell *only_cell(const struct hst_scan *scan)
{
    if (scan->cells.count != 1)
        fail_now("%zu cells, not one", scan->cells.count);
    return scan->cells.items[0];
}
