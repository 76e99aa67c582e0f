/* Exact percentiles, whether the durations are kept or read twice. qsort gives the answers. */
#include "query/reports/traces/exact.h"

#include "query/reports/traces/narrowing.h"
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

static void store_spans(const char *path, const int64_t *durations_ns)
{
    struct test_run run = start_run(path, (struct hst_run){0});
    struct hst_timeline *timeline = NULL;
    struct hst_trace_event span = {0};
    assert_ok(hst_timeline_new(store_snapshot, run.store, &timeline, &err));
    assert_ok(hst_timeline_name(timeline, HST_EVENT_SPAN, HST_KIND_SPAN, "s", &span.series, &err));
    assert_ok(hst_timeline_start(timeline, &run.run, &err));
    for (int i = 0; i < SPANS; i++) {
        span.duration_ns = durations_ns[i];
        span.start_ns = T0 + 10 * HST_MS * i - span.duration_ns;
        assert_ok(hst_timeline_add(timeline, &span, &err));
    }
    assert_ok(hst_timeline_finish(timeline, T0, HST_IMPORTED, &err));
    hst_timeline_free(timeline);
    hst_store_close(run.store);
}

static struct hst_figures measure(const char *path, size_t room)
{
    struct hst_task task = {.filter = HST_FILTER_ALL};
    assert_true(hst_array_push(&task.catalog.paths, path));
    assert_ok(hst_catalog_load(&task.catalog, &err));
    struct hst_exact exact = hst_exact_start(&task, &percentiles);
    struct hst_op_cell op = {.timed.count = SPANS};
    struct hst_figures figures = {0};
    exact.room = room;
    hst_exact_figures(&exact, &(struct hst_cell){.name = "s", .op = &op}, &figures);
    assert_int_equal(hst_exact_check(&exact), 0);
    assert_int_equal(exact.stage, room > SPANS ? HST_EXACT_KEEPING : HST_EXACT_NARROWING);
    hst_exact_free(&exact);
    hst_catalog_close(&task.catalog);
    hst_arena_free(&task.arena);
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

    const size_t rooms[] = {1, 2500, SPANS, SPANS + 1};
    for (size_t i = 0; i < HST_LENGTH(rooms); i++) {
        struct hst_figures got = measure(path, rooms[i]);
        assert_true(got.count == SPANS && got.summary.total == total_ns);
        assert_int_equal(got.summary.min, durations_ns[0]);
        assert_int_equal(got.summary.max, durations_ns[SPANS - 1]);
        for (size_t j = 0; j < percentiles.count; j++)
            assert_int_equal(got.percentiles_ns[j], durations_ns[ranks[j] - 1]);
    }
}

static void both_ways_give_the_values_at_the_ranks(void **state UNUSED)
{
    check_range("equal.db", 0, 1);
    check_range("dense.db", 10000, 300);
    check_range("one-bucket.db", HST_SECOND, 1000);
    check_range("wide.db", 0, INT64_MAX / 2);
}

static void a_second_reading_that_differs_is_noticed(void **state UNUSED)
{
    for (int kept = 0; kept < 4; kept++) {
        struct hst_narrowing narrowing = {0};
        int64_t value = 0;
        assert_true(hst_narrowing_count(&narrowing, 1000) && hst_narrowing_count(&narrowing, 1000));
        assert_true(hst_narrowing_aim(&narrowing, percentiles.of, 1));
        for (int i = 0; i < kept; i++)
            hst_narrowing_keep(&narrowing, 1000);
        assert_int_equal(hst_narrowing_value(&narrowing, 0, &value), kept == 2);
        hst_narrowing_free(&narrowing);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(both_ways_give_the_values_at_the_ranks),
        cmocka_unit_test(a_second_reading_that_differs_is_noticed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
