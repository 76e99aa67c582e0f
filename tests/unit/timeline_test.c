/* Events go through a timeline into real stores, and come back through SQL and the reader. */
#include "store/model/timeline.h"
#include "store/read/trace.h"
#include "store/sql/extension.h"
#include "tests/unit/trace_support.h"

#include <ftw.h>
#include <stdio.h>

static struct fixture {
    char folder[64], paths[2][96];
    struct hst_store *stores[2]; /* Each gets all snapshots. */
    struct hst_timeline *timeline;
} f;

static struct hst_error err;

static int store_twice(void *context, struct hst_snapshot *snapshot, struct hst_error *error)
{
    (void)context;
    for (int i = 0; i < 2; i++) {
        assert_int_equal(hst_store_begin(f.stores[i], HST_SECOND, error), 0);
        assert_int_equal(
            hst_store_end(f.stores[i], hst_store_add(f.stores[i], snapshot, error), error), 0);
    }
    return 0;
}

/* A run that starts at 5 ns, with periods of 100 ns. */
static int set_up(void **state)
{
    (void)state;
    f = (struct fixture){.folder = "/tmp/hindstat-timeline-XXXXXX"};
    assert_non_null(mkdtemp(f.folder));
    for (int i = 0; i < 2; i++) {
        snprintf(f.paths[i], sizeof(f.paths[i]), "%s/%d.db", f.folder, i);
        struct hst_writer_options options = {.create = true, .max_bytes = HST_GIB};
        assert_int_equal(hst_store_open_writer(f.paths[i], &options, &f.stores[i], &err), 0);
    }
    struct hst_run run = {.id = "00000000000000aa",
                          .node = "n",
                          .pid = 42,
                          .program = "sim",
                          .labels = "{}",
                          .start_ns = 5,
                          .period_ns = 100};
    assert_int_equal(hst_timeline_new(store_twice, NULL, &f.timeline, &err), 0);
    return hst_timeline_start(f.timeline, &run, &err);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

static int tear_down(void **state)
{
    (void)state;
    hst_timeline_free(f.timeline);
    hst_store_close(f.stores[0]);
    hst_store_close(f.stores[1]);
    return nftw(f.folder, remove_entry, 4, FTW_DEPTH);
}

static void add(const char *name, struct hst_trace_event event)
{
    assert_int_equal(
        hst_timeline_name(f.timeline, event.type, HST_KIND_SPAN, name, &event.series, &err), 0);
    assert_int_equal(hst_timeline_add(f.timeline, &event, &err), 0);
}

static void add_span(const char *name, int64_t start_ns, int64_t end_ns)
{
    add(name, (struct hst_trace_event){.start_ns = start_ns, .duration_ns = end_ns - start_ns});
}

static void add_value(const char *name, enum hst_event_type type, int64_t time_ns, double value)
{
    add(name, (struct hst_trace_event){.type = type, .start_ns = time_ns, .value = value});
}

static void finish(int64_t end_ns)
{
    assert_int_equal(hst_timeline_finish(f.timeline, end_ns, HST_IMPORTED, &err), 0);
}

static int add_row(void *text, int count, char **values, char **names)
{
    (void)names;
    for (int i = 0; i < count; i++)
        hst_buffer_printf(text, "%s%c", values[i] ? values[i] : "-", i + 1 < count ? ' ' : ';');
    return 0;
}

static void assert_rows(const char *sql, const char *expected)
{
    sqlite3 *db;
    struct hst_buffer text = {0};
    assert_int_equal(sqlite3_open(f.paths[0], &db), SQLITE_OK);
    hst_sql_add_trace_events(db, NULL);
    assert_int_equal(sqlite3_exec(db, sql, add_row, &text, NULL), SQLITE_OK);
    sqlite3_close(db);
    assert_string_equal(hst_buffer_text(&text), expected);
    hst_buffer_free(&text);
}

/* Reads both stores, and spells each event as name@track:duration. */
static void assert_read(const struct hst_trace_request *request, size_t blocks,
                        const char *expected)
{
    struct hst_catalog catalog = {0};
    assert_true(hst_array_push(&catalog.paths, f.paths[0]));
    assert_true(hst_array_push(&catalog.paths, f.paths[1]));
    assert_int_equal(hst_catalog_load(&catalog, &err), 0);
    struct hst_trace_reader reader;
    assert_int_equal(hst_trace_open(&catalog, catalog.runs.items[0], request, &reader, &err), 0);
    assert_int_equal(reader.blocks.count, blocks);
    struct hst_buffer text = {0};
    int rc;
    while ((rc = hst_trace_next(&reader, &err)) > 0) {
        hst_array_each (event, &reader.events) {
            const struct hst_stored_track *track = hst_trace_track(&reader, event->tid);
            hst_buffer_printf(&text, "%s@%s/%s:%d ",
                              hst_trace_series(&reader, event->series)->series.name, track->pid,
                              track->tid, (int)event->duration_ns);
        }
        hst_array_each (span, &reader.durations)
            hst_buffer_printf(&text, "%d ", (int)span->duration_ns);
        hst_catalog_release(&catalog);
    }
    assert_int_equal(rc, 0);
    assert_string_equal(hst_buffer_text(&text), expected);
    hst_buffer_free(&text);
    hst_trace_close(&reader);
    hst_catalog_close(&catalog);
}

static void a_span_counts_where_it_ends_and_a_gap_is_one_period(void **state)
{
    (void)state;
    add_span("a", 10, 20);
    add_span("a", 30, 99);
    add_span("a", 50, 100);
    add_span("a", 60, 950);
    add_span("a", 7, 9); /* Late. */
    finish(0);
    assert_rows("SELECT period, start_ns, end_ns FROM slices",
                "1 5 100;2 100 200;3 200 900;4 900 950;");
    assert_rows("SELECT period, count, total_ns, min_ns, max_ns FROM ops",
                "1 2 79 10 69;2 1 50 50 50;4 2 892 2 890;");
    assert_rows("SELECT slow1_ns, slow1_at, slow2_ns FROM op_rows LIMIT 1", "69 94 10;");
    assert_rows("SELECT state, end_ns FROM runs", "imported 950;");
}

static void a_gauge_is_weighted_by_time_and_keeps_its_level(void **state)
{
    (void)state;
    add_value("depth", HST_EVENT_POINT, 20, 8);
    add_value("depth", HST_EVENT_POINT, 80, 4);
    add_value("depth", HST_EVENT_POINT, 250, 0);
    finish(300);
    assert_rows("SELECT period, last, min, mean, max FROM gauges",
                "1 4.0 4.0 7.0 8.0;2 4.0 4.0 4.0 4.0;3 0.0 0.0 2.0 4.0;");
}

static void other_events_add_to_counters(void **state)
{
    (void)state;
    add_value("q", HST_EVENT_PUSH, 10, 3);
    add_value("q", HST_EVENT_POP, 20, 1);
    add_value("hand", HST_EVENT_FLOW_START, 30, 0);
    add_value("hand", HST_EVENT_FLOW_END, 130, 0);
    add_value("q", HST_EVENT_PUSH, 140, 2);
    add("open", (struct hst_trace_event){.type = HST_EVENT_UNFINISHED, .start_ns = 150});
    finish(0);
    assert_rows("SELECT period, name, labels ->> 'event', delta, total FROM counters ORDER BY 1, 3",
                "1 hand flow 1 1;1 q pop 1 1;1 q push 3 3;2 q push 2 5;");
    assert_rows("SELECT count(*) FROM ops", "0;");
}

static void a_rewound_period_starts_empty(void **state)
{
    (void)state;
    add_value("q", HST_EVENT_PUSH, 10, 3);
    add_span("a", 100, 150);
    add_value("q", HST_EVENT_PUSH, 160, 50);
    assert_int_equal(hst_timeline_flush(f.timeline, &err), 0);
    hst_timeline_rewind(f.timeline, 2, 100);
    hst_timeline_restore_total(f.timeline, 1, 3);
    add_value("q", HST_EVENT_PUSH, 110, 1);
    finish(0);
    assert_rows("SELECT end_ns, delta, total FROM counters ORDER BY 1", "100 3 3;110 1 4;");
    assert_rows("SELECT count(*) FROM ops", "0;");
}

static void bad_events_are_refused_and_change_nothing(void **state)
{
    (void)state;
    add_span("a", 10, 20);
    const struct hst_trace_event bad[] = {
        {.series = 2, .start_ns = 500},
        {.series = 1, .type = HST_EVENT_INSTANT},
        {.series = 1, .duration_ns = -1},
        {.series = 1, .outcome = HST_OUTCOMES},
    };
    for (size_t i = 0; i < HST_LENGTH(bad); i++)
        assert_int_equal(hst_timeline_add(f.timeline, &bad[i], &err), HST_EINVAL);
    finish(0);
    assert_rows("SELECT end_ns, count FROM ops", "20 1;");
}

static void wide_histograms_close_a_period_early(void **state)
{
    (void)state;
    for (int i = 0; i < 1500; i++) { /* 1,500 histograms of 29 KB are more than 32 MiB. */
        char name[16];
        snprintf(name, sizeof(name), "op%d", i);
        add_span(name, 50, 50);
        add_span(name, 50 - (INT64_C(1) << 62), 50);
    }
    finish(0);
    assert_rows("SELECT max(period), sum(count) FROM ops", "2 3000;");
}

static void sql_shows_an_event_with_its_virtual_track(void **state)
{
    (void)state;
    struct hst_snapshot *snapshot = hst_timeline_snapshot(f.timeline);
    hst_snapshot_add_process(snapshot, &(struct hst_virtual_process){1, "3", "chip", {0}});
    hst_snapshot_add_track(snapshot,
                           &(struct hst_virtual_track){9, 1, "stream 7", "copy", "dma", {0}});
    add("k", (struct hst_trace_event){.tid = 9,
                                      .start_ns = 10,
                                      .duration_ns = 2,
                                      .id_text = "x1",
                                      .device = {3, true},
                                      .args = "{\"n\":12}"});
    add_value("level", HST_EVENT_POINT, 20, 1.5);
    finish(0);
    assert_rows("SELECT typeof(pid), pid, tid, process, track, class, type, duration_ns, id,"
                " device, args ->> 'n', value FROM trace_events",
                "integer 3 stream 7 chip copy dma span 2 x1 3 12 -;"
                "integer 42 0 sim - - point - - - - 1.5;");
    assert_read(
        &(struct hst_trace_request){.filter = &HST_FILTER_ALL, .types = 1 << HST_EVENT_SPAN}, 1,
        "k@3/stream 7:2 ");
}

static void the_reader_skips_blocks_and_counts_copies_once(void **state)
{
    (void)state;
    add_span("a", 10, 11);
    add_span("b", 90, 120);
    add_span("a", 150, 152);
    add_span("a", 310, 313);
    finish(0);
    struct hst_filter filter = HST_FILTER_ALL;
    struct hst_trace_request request = {.filter = &filter};
    assert_read(&request, 3, "a@42/0:1 b@42/0:30 a@42/0:2 a@42/0:3 ");
    assert_rows("DELETE FROM trace_blocks WHERE period = 1", "");
    assert_read(&request, 3, "a@42/0:1 b@42/0:30 a@42/0:2 a@42/0:3 ");

    filter.since_ns = 95;
    filter.until_ns = 140;
    assert_read(&request, 1, "b@42/0:30 ");
    request.detail = HST_TRACE_DURATIONS;
    assert_read(&request, 1, "30 2 ");
    assert_true(hst_array_push(&filter.patterns, (struct hst_pattern){.text = "a"}));
    assert_read(&request, 1, "2 ");
    hst_array_free(&filter.patterns);
}

static void spans_open_at_a_death_are_read_as_unfinished(void **state)
{
    (void)state;
    add_span("a", 10, 11);
    struct hst_open_span open = {.series = 1, .tid = 8, .depth = hst_present(0), .age_ns = 30};
    assert_true(hst_array_push(&hst_timeline_snapshot(f.timeline)->open_spans, open));
    assert_int_equal(hst_timeline_finish(f.timeline, 60, HST_DIED, &err), 0);
    struct hst_trace_request request = {.filter = &HST_FILTER_ALL,
                                        .types = 1 << HST_EVENT_UNFINISHED};
    assert_read(&request, 1, "a@42/8:30 ");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_span_counts_where_it_ends_and_a_gap_is_one_period),
        TEST(a_gauge_is_weighted_by_time_and_keeps_its_level),
        TEST(other_events_add_to_counters),
        TEST(a_rewound_period_starts_empty),
        TEST(bad_events_are_refused_and_change_nothing),
        TEST(wide_histograms_close_a_period_early),
        TEST(sql_shows_an_event_with_its_virtual_track),
        TEST(the_reader_skips_blocks_and_counts_copies_once),
        TEST(spans_open_at_a_death_are_read_as_unfinished),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
