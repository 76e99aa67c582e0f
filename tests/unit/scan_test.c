/* Which rows a scan takes, and how it merges them. */
#include "tests/unit/scan_text.h"

#include <time.h>

#define S HST_SECOND

/* Each series adds its own power of two, so a sum says exactly which were taken. */
static struct hst_catalog two_nodes(void)
{
    struct test_run run = start_run("a.db", (struct hst_run){.id = "aaaa000000000001",
                                                             .node = "n1",
                                                             .pid = 11,
                                                             .labels = "{\"role\":\"web\"}"});
    add_count(&run, declare(&run, HST_COUNTER, "net.bytes", "peer=a"), 1);
    add_count(&run, declare(&run, HST_COUNTER, "net.bytes", "peer=b,role=db"), 2);
    add_count(&run, declare(&run, HST_COUNTER, "disk.bytes", NULL), 4);
    uint32_t get = declare(&run, HST_OP, "net.get", NULL);
    add_calls(&run, get, HST_OK, DURATIONS(10, 20, 30, 40));
    add_calls(&run, get, HST_FAIL, DURATIONS(500, -1));
    add_calls(&run, get, HST_FULL, DURATIONS(-1));
    close_period(&run, 10 * S);
    end_run(&run);

    run = start_run("b.db", (struct hst_run){.id = "bbbb000000000002", .node = "n2", .pid = 22});
    add_count(&run, declare(&run, HST_COUNTER, "net.bytes", "peer=a"), 8);
    add_count(&run, declare(&run, HST_COUNTER, "net.bytes", "peer="), 16);
    add_count(&run, declare(&run, HST_COUNTER, "net.bytes", NULL), 32);
    close_period(&run, 10 * S);
    end_run(&run);
    return open_catalog("a.db", "b.db");
}

static void conditions_choose_runs_and_series(void **state UNUSED)
{
    struct hst_catalog all = two_nodes();
    assert_cells(&all, "disk.bytes=4; net.bytes=59", .type = HST_COUNTER);
    assert_cells(&all, "net.bytes=59", .pattern = "n?t.*");
    assert_cells(&all, "", .pattern = "net");
    assert_cells(&all, "net.bytes=56", .where = {{"node", "n2"}});
    assert_cells(&all, "net.bytes=56", .where = {{"pid", "22"}});
    assert_cells(&all, "", .where = {{"pid", "2"}});
    assert_cells(&all, "net.bytes=56", .where = {{"run", "bbbb"}});
    assert_cells(&all, "disk.bytes=4", .where = {{"family", "disk"}});
    assert_cells(&all, "disk.bytes=4", .where = {{"name", "net.bytes", true}});
    assert_cells(&all, "", .where = {{"type", "op"}});
    assert_cells(&all, "", .where = {{"kind", "span"}});
    assert_cells(&all, "net.get=7", .type = HST_OP, .where = {{"kind", "span"}});
    assert_cells(&all, "net.bytes=16", .where = {{"peer", ""}});
    assert_cells(&all, "net.bytes=8", .where = {{"peer", "a"}, {"node", "n2"}});
    assert_cells(&all, "net.bytes=11", .where = {{"peer", "a"}, {"peer", "b"}});
    hst_catalog_close(&all);
}

static void not_equal_also_matches_where_the_key_is_absent(void **state UNUSED)
{
    struct hst_catalog all = two_nodes();
    assert_cells(&all, "disk.bytes=4; net.bytes=50", .where = {{"peer", "a", true}});
    assert_cells(&all, "disk.bytes=4; net.bytes=48",
                 .where = {{"peer", "a", true}, {"peer", "b", true}});
    hst_catalog_close(&all);
}

static void a_series_label_beats_its_runs(void **state UNUSED)
{
    struct hst_catalog all = two_nodes();
    assert_cells(&all, "disk.bytes=4; net.bytes=1", .where = {{"role", "web"}});
    assert_cells(&all, "net.bytes=2", .where = {{"role", "db"}});
    assert_cells(&all, "net.bytes -=56; net.bytes db=2; net.bytes web=1", .pattern = "net.*",
                 .by = {"role"});
    hst_catalog_close(&all);
}

static void groups_tell_an_empty_value_from_an_absent_one(void **state UNUSED)
{
    struct hst_catalog all = two_nodes();
    assert_cells(&all, "net.bytes -=32; net.bytes =16; net.bytes a=9; net.bytes b=2",
                 .pattern = "net.*", .by = {"peer"});
    assert_cells(&all, "disk.bytes n1 11 disk=4; net.bytes n1 11 net=3; net.bytes n2 22 net=56",
                 .by = {"node", "pid", "family"});
    hst_catalog_close(&all);
}

static void outcomes_filter_and_split_an_op(void **state UNUSED)
{
    struct hst_catalog all = two_nodes();
    assert_cells(&all, "net.get fail=2; net.get full=1; net.get ok=4", .type = HST_OP,
                 .by = {"outcome"});
    assert_cells(&all, "net.get=3", .type = HST_OP, .where = {{"outcome", "ok", true}});
    assert_cells(&all, "net.get=0", .type = HST_OP, .where = {{"outcome", "timeout"}});

    struct hst_scan scan = ask(&all, .type = HST_OP);
    const struct hst_op_cell *op = only_cell(&scan)->op;
    assert_int_equal(hst_op_cell_failures(op), 2); /* A full queue is no failure. */
    assert_int_equal(op->timed.count, 5);
    assert_int_equal(op->total_ns, 600);
    hst_scan_free(&scan);
    hst_catalog_close(&all);
}

static void each_of_many_series_gets_its_own_rows(void **state UNUSED)
{
    struct test_run run = start_run("a.db", (struct hst_run){0});
    for (int i = 0; i < 30; i++) {
        uint32_t series = declare(&run, HST_COUNTER, i % 3 ? "wanted" : "other", NULL);
        if (i % 3 != 1)
            add_count(&run, series, i);
    }
    close_period(&run, S);
    end_run(&run);
    struct hst_catalog all = open_catalog("a.db");
    assert_cells(&all, "wanted=155", .pattern = "wanted"); /* 2 + 5 + ... + 29 */
    hst_catalog_close(&all);
}

/* One period of 10 s for each delta. A delta of -1 is a reset, and takes no time. */
static void store_deltas(const char *path, int64_t start_ns, const int64_t *deltas, size_t count)
{
    struct test_run run = start_run(path, (struct hst_run){.start_ns = start_ns});
    uint32_t series = declare(&run, HST_COUNTER, "c", NULL);
    for (size_t i = 0; i < count; i++) {
        if (deltas[i] > 0)
            add_count(&run, series, deltas[i]);
        if (deltas[i] < 0)
            reset_totals(&run);
        else
            close_period(&run, 10 * S);
    }
    end_run(&run);
}

static void a_period_counts_where_it_starts(void **state UNUSED)
{
    store_deltas("a.db", T0, DURATIONS(1, 2, 4, 8));
    struct hst_catalog all = open_catalog("a.db");
    assert_cells(&all, "c=6", .since_ns = T0 + 10 * S, .until_ns = T0 + 30 * S);
    assert_cells(&all, "c=12", .since_ns = T0 + 10 * S + 1, .until_ns = T0 + 30 * S + 1);
    assert_cells(&all, "", .since_ns = T0 + 31 * S);
    assert_cells(&all, "", .until_ns = T0);
    assert_cells(&all, "c @0=3; c @15=4; c @30=8", .every_ns = 15 * S);
    assert_cells(&all, "c 1=1; c 2=2; c 3=4; c 4=8", .by = {"period"});

    struct hst_scan scan = ask(&all, .since_ns = T0 + 5 * S, .until_ns = T0 + 25 * S);
    assert_int_equal(scan.coverage.runs, 1);
    assert_int_equal(scan.coverage.periods, 2);
    assert_int_equal(scan.coverage.start_ns, T0 + 10 * S);
    assert_int_equal(scan.coverage.end_ns, T0 + 30 * S);
    hst_scan_free(&scan);
    hst_catalog_close(&all);
}

static void zeros_are_filled_in_only_while_a_series_exists(void **state UNUSED)
{
    struct test_run run = start_run("a.db", (struct hst_run){0});
    declare(&run, HST_OP, "idle", NULL);
    declare(&run, HST_GAUGE, "unset", NULL);
    close_period(&run, 10 * S);
    uint32_t series = declare(&run, HST_COUNTER, "c", NULL);
    close_period(&run, 10 * S);
    add_count(&run, series, 5);
    close_period(&run, 10 * S);
    release(&run, series);
    close_period(&run, 10 * S);
    close_period(&run, 10 * S);
    end_run(&run);

    struct hst_catalog all = open_catalog("a.db");
    assert_cells(&all, "c @10=0/0; c @20=5/5; c @30=0/5", .ungrouped = true);
    assert_cells(&all, "", .since_ns = T0 + 40 * S);
    assert_cells(&all, "idle @0=0; idle @30=0", .type = HST_OP, .every_ns = 30 * S);
    assert_cells(&all, "", .type = HST_GAUGE);
    struct hst_scan scan = ask(&all, .type = HST_COUNTER);
    assert_int_equal(only_cell(&scan)->covered_ns, 30 * S);
    hst_scan_free(&scan);
    hst_catalog_close(&all);
}

static void totals_carry_through_idle_periods_and_restart_at_a_reset(void **state UNUSED)
{
    store_deltas("a.db", T0, DURATIONS(3, 0, 0, -1, 0, 0, 4, 0));
    struct hst_catalog all = open_catalog("a.db");
    assert_cells(&all, "c @0=3/3; c @10=0/3; c @20=0/3; c @30=0/0; c @40=0/0; c @50=4/4; c @60=0/4",
                 .ungrouped = true);
    assert_cells(&all, "c=7", .type = HST_COUNTER);
    /* Here the last row lies before the window: in the same generation, and then in another. */
    assert_cells(&all, "c @20=0/3", .ungrouped = true, .since_ns = T0 + 20 * S,
                 .until_ns = T0 + 30 * S);
    assert_cells(&all, "c @40=0/0", .ungrouped = true, .since_ns = T0 + 40 * S,
                 .until_ns = T0 + 50 * S);
    hst_catalog_close(&all);
}

static void a_window_shows_the_totals_of_counters_that_last_moved_before_it(void **state UNUSED)
{
    enum { COUNTERS = 60, PERIODS = 30 };
    static int64_t totals[PERIODS][TEST_SERIES_MAX];
    struct test_run run = start_run("a.db", (struct hst_run){0});
    for (int period = 0; period < PERIODS; period++) {
        while (run.series < (uint32_t)HST_MIN(COUNTERS, 5 * period + 5)) {
            char name[16];
            snprintf(name, sizeof(name), "%" PRIu32, run.series + 1);
            declare(&run, HST_COUNTER, name, NULL);
        }
        for (uint32_t series = 1; series <= run.series; series++)
            if (random_below(series % 5 ? 4 : 30) == 0)
                add_count(&run, series, 1 + random_below(100));
        memcpy(totals[period], run.totals, sizeof(run.totals));
        close_period(&run, S);
        if (period == 20)
            reset_totals(&run);
    }
    end_run(&run);

    struct hst_catalog all = open_catalog("a.db");
    for (int since = 0; since < PERIODS; since++) {
        struct hst_scan scan = ask(&all, .ungrouped = true, .since_ns = T0 + since * S);
        assert_true(scan.cells.count >= COUNTERS);
        hst_array_each (cell, &scan.cells)
            assert_int_equal((*cell)->counter->total,
                             totals[(*cell)->period - 1][strtol((*cell)->name, NULL, 10)]);
        hst_scan_free(&scan);
    }
    hst_catalog_close(&all);
}

static int64_t covered_ns(const char *path)
{
    struct hst_catalog all = open_catalog(path);
    struct hst_scan scan = ask(&all, .type = HST_COUNTER);
    int64_t covered = only_cell(&scan)->covered_ns;
    hst_scan_free(&scan);
    hst_catalog_close(&all);
    return covered;
}

static void covered_time_counts_overlaps_once_and_leaves_gaps_out(void **state UNUSED)
{
    store_deltas("a.db", T0, DURATIONS(1, 1));
    store_deltas("a.db", T0 + 5 * S, DURATIONS(1, 1));
    store_deltas("a.db", T0 + 100 * S, DURATIONS(1));
    assert_int_equal(covered_ns("a.db"), 25 * S + 10 * S);
}

static void periods_after_missing_ones_keep_their_place_in_time(void **state UNUSED)
{
    store_deltas("a.db", T0, DURATIONS(1, 0, 1));
    run_foreign_sql("a.db", "DELETE FROM slices WHERE period = 2");
    assert_int_equal(covered_ns("a.db"), 20 * S);
    store_deltas("a.db", T0 + 10 * S, DURATIONS(1)); /* Another run fills the gap. */
    assert_int_equal(covered_ns("a.db"), 30 * S);
}

static void a_step_of_the_wall_clock_changes_no_rate_and_no_last_value(void **state UNUSED)
{
    struct test_run run = start_run("a.db", (struct hst_run){0});
    uint32_t counter = declare(&run, HST_COUNTER, "c", NULL);
    uint32_t gauge = declare(&run, HST_GAUGE, "g", NULL);
    const int64_t steps_ns[] = {0, HST_HOUR, -2 * HST_HOUR};
    for (int i = 0; i < 3; i++) {
        run.now_ns += steps_ns[i];
        add_count(&run, counter, 1 << i);
        add_gauge(&run, gauge, i, i, i, i);
        close_period(&run, 10 * S);
    }
    end_run(&run);
    assert_int_equal(covered_ns("a.db"), 30 * S);
    struct hst_catalog all = open_catalog("a.db");
    assert_cells(&all, "g=2,0,1,2", .type = HST_GAUGE);
    assert_cells(&all, "c=4", .until_ns = T0);
    hst_catalog_close(&all);
}

static void a_gauge_has_its_latest_value_and_a_mean_weighted_by_time(void **state UNUSED)
{
    struct test_run run = start_run("a.db", (struct hst_run){0});
    uint32_t gauge = declare(&run, HST_GAUGE, "g", NULL);
    add_gauge(&run, gauge, 3, -5, 2, 4);
    close_period(&run, 10 * S);
    add_gauge(&run, gauge, 7, 1, 10, 20);
    close_period(&run, 30 * S);
    end_run(&run);
    run = start_run("a.db", (struct hst_run){.start_ns = T0 + S}); /* Read later, ends earlier. */
    add_gauge(&run, declare(&run, HST_GAUGE, "g", NULL), 3, 3, 3, 3);
    close_period(&run, 10 * S);
    end_run(&run);
    struct hst_catalog all = open_catalog("a.db");
    assert_cells(&all, "g=7,-5,7,20", .type = HST_GAUGE); /* (2 * 10 + 10 * 30 + 3 * 10) / 50 */
    hst_catalog_close(&all);
}

static void sums_go_past_64_bits(void **state UNUSED)
{
    struct test_run run = start_run("a.db", (struct hst_run){0});
    uint32_t counter = declare(&run, HST_COUNTER, "c", NULL);
    uint32_t op = declare(&run, HST_OP, "o", NULL);
    for (int i = 0; i < 5; i++) {
        add_count(&run, counter, INT64_MAX);
        add_calls(&run, op, HST_OK, DURATIONS(INT64_MAX));
        close_period(&run, S);
    }
    end_run(&run);
    struct hst_catalog all = open_catalog("a.db");
    struct hst_scan counters = ask(&all, .type = HST_COUNTER);
    struct hst_scan ops = ask(&all, .type = HST_OP);
    assert_true(only_cell(&counters)->counter->delta == (hst_int128)INT64_MAX * 5);
    assert_true(only_cell(&ops)->op->total_ns == (hst_int128)INT64_MAX * 5);
    hst_scan_free(&counters);
    hst_scan_free(&ops);
    hst_catalog_close(&all);
}

static void the_slowest_calls_keep_their_run_time_id_and_outcome(void **state UNUSED)
{
    for (int64_t pid = 1; pid <= 2; pid++) {
        struct test_run run = start_run("a.db", (struct hst_run){.pid = pid});
        uint32_t op = declare(&run, HST_OP, "o", NULL);
        add_calls(&run, op, HST_OK, DURATIONS(5, 100 * pid, 7, 9));
        close_period(&run, S);
        add_calls(&run, op, HST_TIMEOUT, DURATIONS(1, 2, 150 / pid));
        close_period(&run, S);
        end_run(&run);
    }
    struct hst_catalog all = open_catalog("a.db");
    struct hst_scan scan = ask(&all, .type = HST_OP);
    const struct hst_op_cell *op = only_cell(&scan)->op;
    const int64_t expected[][5] = {{200, 2, T0 + 1, 1, HST_OK},
                                   {150, 1, T0 + S + 2, 2, HST_TIMEOUT},
                                   {100, 1, T0 + 1, 1, HST_OK}};
    assert_int_equal(op->slowest_count, 3);
    for (size_t i = 0; i < 3; i++) {
        const struct hst_cell_call *slow = &op->slowest[i];
        const int64_t found[] = {slow->call.duration_ns, slow->run->pid, slow->call.time_ns,
                                 slow->call.id.value, slow->outcome};
        assert_memory_equal(found, expected[i], sizeof(found));
    }
    hst_scan_free(&scan);
    hst_catalog_close(&all);
}

static void coverage_has_the_losses_of_the_periods_that_were_read(void **state UNUSED)
{
    struct test_run run = start_run("a.db", (struct hst_run){.ending.damage = "torn"});
    declare(&run, HST_OP, "o", NULL);
    uint32_t lost = declare(&run, HST_COUNTER, HST_LOST_SERIES, "cause=no_room");
    for (int i = 0; i < 3; i++) {
        add_count(&run, lost, 1 << i);
        close_period(&run, S);
    }
    end_run(&run);
    struct hst_catalog all = open_catalog("a.db");
    struct hst_scan scan = ask(&all, .type = HST_OP, .since_ns = T0 + S);
    assert_int_equal(scan.coverage.damaged, 1);
    assert_int_equal(scan.coverage.losses.count, 1);
    assert_string_equal(scan.coverage.losses.items[0].cause, "no_room");
    assert_int_equal(scan.coverage.losses.items[0].count, 6);
    hst_scan_free(&scan);
    hst_catalog_close(&all);
}

int main(void)
{
    setenv("TZ", "UTC0", 1);
    tzset();
    const struct CMUnitTest tests[] = {
        scratch_test(conditions_choose_runs_and_series),
        scratch_test(not_equal_also_matches_where_the_key_is_absent),
        scratch_test(a_series_label_beats_its_runs),
        scratch_test(groups_tell_an_empty_value_from_an_absent_one),
        scratch_test(outcomes_filter_and_split_an_op),
        scratch_test(each_of_many_series_gets_its_own_rows),
        scratch_test(a_period_counts_where_it_starts),
        scratch_test(zeros_are_filled_in_only_while_a_series_exists),
        scratch_test(totals_carry_through_idle_periods_and_restart_at_a_reset),
        scratch_test(a_window_shows_the_totals_of_counters_that_last_moved_before_it),
        scratch_test(covered_time_counts_overlaps_once_and_leaves_gaps_out),
        scratch_test(periods_after_missing_ones_keep_their_place_in_time),
        scratch_test(a_step_of_the_wall_clock_changes_no_rate_and_no_last_value),
        scratch_test(a_gauge_has_its_latest_value_and_a_mean_weighted_by_time),
        scratch_test(sums_go_past_64_bits),
        scratch_test(the_slowest_calls_keep_their_run_time_id_and_outcome),
        scratch_test(coverage_has_the_losses_of_the_periods_that_were_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
