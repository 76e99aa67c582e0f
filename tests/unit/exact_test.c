/* Exact percentiles, whether the scan's histogram is a good hint or not. qsort gives the answers.
 */
#include "query/reports/latency/exact.h"

#include "store/model/timeline.h"
#include "tests/unit/stores.h"

enum { SPANS = 6000 };

static const struct hst_percentiles percentiles = {
    {99 * HST_PERCENT, 0, 50 * HST_PERCENT, 100 * HST_PERCENT, 999 * HST_PERCENT / 10}, 5};
static const size_t ranks[] = {5940, 1, 3000, 6000, 5994};

static int store_snapshot(void *store, struct hst_snapshot *snapshot, struct hst_error *err)
{
    int rc = hst_store_begin(store, HST_MINUTE, err);
    return rc < 0 ? rc : hst_store_end(store, hst_store_add(store, snapshot, err), err);
}

static struct hst_timeline *start_timeline(struct test_run *run)
{
    struct hst_timeline *timeline = NULL;
    uint32_t series = 0;
    assert_ok(hst_timeline_new(store_snapshot, run->store, &timeline, &err));
    assert_ok(hst_timeline_name(timeline, HST_EVENT_SPAN, HST_KIND_SPAN, "s", &series, &err));
    assert_ok(hst_timeline_start(timeline, &run->run, &err));
    return timeline;
}

static void add_span(struct hst_timeline *timeline, int64_t end_ns, int64_t duration_ns)
{
    struct hst_trace_event span = {1, .start_ns = end_ns - duration_ns, .duration_ns = duration_ns};
    assert_ok(hst_timeline_add(timeline, &span, &err));
}

static void store_spans(const char *path, const int64_t *durations_ns)
{
    struct test_run run = start_run(path, (struct hst_run){0});
    struct hst_timeline *timeline = start_timeline(&run);
    for (int i = 0; i < SPANS; i++)
        add_span(timeline, T0 + 10 * HST_MS * i, durations_ns[i]);
    assert_ok(hst_timeline_finish(timeline, T0, HST_IMPORTED, &err));
    hst_timeline_free(timeline);
    hst_store_close(run.store);
}

struct scanned {
    struct hst_task task;
    struct hst_scan scan;
};

static void scan_store(const char *path, struct scanned *out)
{
    *out = (struct scanned){.task.filter = HST_FILTER_ALL};
    struct hst_task *task = &out->task;
    struct hst_scan_request request = {HST_OP, &task->filter, &task->grouping,
                                       .with_histograms = true};
    assert_true(hst_array_push(&task->catalog.paths, path));
    assert_ok(hst_catalog_load(&task->catalog, &err));
    assert_ok(hst_scan(&task->catalog, &request, &out->scan, &err));
}

/* Frees what was scanned. */
static struct hst_figures measure(struct scanned *scanned)
{
    struct hst_exact exact = hst_exact_start(&scanned->task, &percentiles);
    struct hst_figures figures = {0};
    assert_int_equal(hst_exact_read(&exact, &scanned->scan), 0);
    hst_exact_figures(&exact, scanned->scan.cells.items[0], &figures);
    hst_exact_free(&exact);
    hst_scan_free(&scanned->scan);
    hst_catalog_close(&scanned->task.catalog);
    hst_arena_free(&scanned->task.arena);
    return figures;
}

static int compare_durations(const void *left, const void *right)
{
    return HST_COMPARE(*(const int64_t *)left, *(const int64_t *)right);
}

static void check_range(const char *path, int64_t least_ns, int64_t width_ns)
{
    static int64_t durations_ns[SPANS];
    hst_int128 total_ns = 0;
    for (int i = 0; i < SPANS; i++)
        total_ns += durations_ns[i] = least_ns + random_below(width_ns);
    store_spans(path, durations_ns);
    qsort(durations_ns, SPANS, sizeof(*durations_ns), compare_durations);

    for (int misleads = 0; misleads < 2; misleads++) {
        struct scanned scanned;
        scan_store(path, &scanned);
        struct hst_histogram *hint = &scanned.scan.cells.items[0]->op->timed;
        if (misleads) {
            hst_histogram_clear(hint);
            assert_int_equal(hst_histogram_add(hint, 77, SPANS), 0);
        }
        struct hst_figures got = measure(&scanned);
        assert_true(got.count == SPANS && got.total == total_ns);
        assert_int_equal(got.min, durations_ns[0]);
        assert_int_equal(got.max, durations_ns[SPANS - 1]);
        for (size_t j = 0; j < percentiles.count; j++)
            assert_int_equal(got.percentiles[j], durations_ns[ranks[j] - 1]);
    }
}

static void percentiles_are_the_values_at_their_ranks(void **state UNUSED)
{
    check_range("equal.db", 0, 1);
    check_range("dense.db", 10000, 300);
    check_range("one-bucket.db", HST_SECOND, 1000);
    check_range("wide.db", 0, INT64_MAX / 2);
}

static void a_rank_outside_its_bucket_is_no_answer(void **state UNUSED)
{
    const struct hst_percentiles median = {{50 * HST_PERCENT}, 1};
    const uint64_t others[] = {10, 1001, 5000};
    struct hst_histogram hint = {0};
    assert_int_equal(hst_histogram_add(&hint, 1000, 1), 0);
    for (size_t i = 0; i < HST_LENGTH(others); i++) {
        struct hst_narrowing narrowing = {0};
        struct hst_figures got = {0};
        assert_true(hst_narrowing_aim(&narrowing, &hint, &median));
        assert_true(hst_narrowing_add(&narrowing, 1000) &&
                    hst_narrowing_add(&narrowing, others[i]) &&
                    hst_narrowing_add(&narrowing, others[i]));
        assert_int_equal(hst_narrowing_figures(&narrowing, &median, &got), others[i] == 1001);
        assert_int_equal(got.percentiles[0], others[i] == 1001 ? 1001 : 0);
        hst_narrowing_free(&narrowing);
    }
    hst_histogram_free(&hint);
}

static void periods_that_close_after_the_scan_are_left_out(void **state UNUSED)
{
    struct test_run run = start_run("live.db", (struct hst_run){.caller_timed = true});
    struct hst_timeline *timeline = start_timeline(&run);
    add_span(timeline, T0 + 1, 5);
    add_span(timeline, T0 + 11 * HST_SECOND, 900);
    struct scanned scanned;
    scan_store("live.db", &scanned);
    add_span(timeline, T0 + 21 * HST_SECOND, 900);
    hst_catalog_release(&scanned.task.catalog);
    struct hst_figures got = measure(&scanned);
    assert_true(got.count == 1 && got.max == 5);
    hst_timeline_free(timeline);
    hst_store_close(run.store);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(percentiles_are_the_values_at_their_ranks),
        cmocka_unit_test(a_rank_outside_its_bucket_is_no_answer),
        scratch_test(periods_that_close_after_the_scan_are_left_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
