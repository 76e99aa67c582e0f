/* Each period counts once, however many rollups and copies of its run hold it. */
#include "tests/unit/scan_text.h"

#include <time.h>

#define S HST_SECOND
#define M HST_MINUTE

/* Periods of 30 s from T0, of which period p counts p. Two hours, and one minute more. */
enum { PERIODS = 242 };
#define PERIOD_NS (30 * S)

static int64_t sum_of_periods(int64_t first, int64_t last)
{
    return (first + last) * (last - first + 1) / 2;
}

static void add_tier(struct test_run *run, uint32_t series, enum hst_tier tier, int64_t periods)
{
    run->totals[series] = 0;
    for (int64_t first = 1; first <= PERIODS; first += periods) {
        int64_t last = HST_MIN(first + periods - 1, PERIODS);
        add_count(run, series, sum_of_periods(first, last));
        close_slice(run, (struct hst_slice){.tier = tier,
                                            .period = first,
                                            .last_period = last,
                                            .start_ns = T0 + (first - 1) * PERIOD_NS,
                                            .end_ns = T0 + last * PERIOD_NS,
                                            .duration_ns = (last - first + 1) * PERIOD_NS});
    }
}

static void store_all_tiers(const char *path)
{
    struct test_run run = start_run(path, (struct hst_run){0});
    uint32_t series = declare(&run, HST_COUNTER, "c", NULL);
    add_tier(&run, series, HST_TIER_FINE, 1);
    add_tier(&run, series, HST_TIER_MINUTE, 2);
    add_tier(&run, series, HST_TIER_HOUR, 120);
    add_tier(&run, series, HST_TIER_SIX_HOURS, 720);
    add_tier(&run, series, HST_TIER_DAY, 2880);
    end_run(&run);
}

static void evict(const char *path, const char *condition)
{
    char sql[256];
    snprintf(sql, sizeof(sql),
             "DELETE FROM slices WHERE %s;"
             "DELETE FROM counter_rows WHERE slice NOT IN (SELECT key FROM slices)",
             condition);
    run_foreign_sql(path, sql);
}

/* The answer rests on exactly the periods from `first` to `last`. */
static void assert_periods(struct hst_catalog *catalog, struct question question, int64_t first,
                           int64_t last, int64_t too_coarse)
{
    struct hst_scan scan = ask_question(catalog, question);
    hst_int128 delta = 0;
    int64_t covered_ns = 0;
    hst_array_each (cell, &scan.cells) {
        delta += (*cell)->counter->delta;
        covered_ns += (*cell)->covered_ns;
    }
    assert_int_equal(delta, sum_of_periods(first, last));
    assert_int_equal(covered_ns, (last - first + 1) * PERIOD_NS);
    assert_int_equal(scan.coverage.periods, last - first + 1);
    assert_int_equal(scan.coverage.runs, first <= last);
    assert_int_equal(scan.coverage.too_coarse, too_coarse);
    hst_scan_free(&scan);
}

static struct question window(int64_t since_ns, int64_t until_ns)
{
    return (struct question){.since_ns = T0 + since_ns, .until_ns = T0 + until_ns};
}

static void rollups_beside_fine_periods_change_no_answer(void **state UNUSED)
{
    store_all_tiers("a.db");
    struct hst_catalog all = open_catalog("a.db");
    const int64_t everies_ns[] = {0, 45 * S, M, 7 * M, HST_HOUR, HST_DAY};
    for (int64_t round = 0; round < rounds(300); round++) {
        int64_t grain_ns = round % 2 ? 15 * S : 20 * M;
        int64_t since_ns = random_below(125 * M / grain_ns) * grain_ns;
        int64_t until_ns = since_ns + (1 + random_below(125 * M / grain_ns)) * grain_ns;
        struct question question = window(since_ns, until_ns);
        question.every_ns = everies_ns[random_below(HST_LENGTH(everies_ns))];
        int64_t first = (since_ns + PERIOD_NS - 1) / PERIOD_NS + 1;
        int64_t last = (until_ns + PERIOD_NS - 1) / PERIOD_NS;
        assert_periods(&all, question, HST_MIN(first, PERIODS + 1), HST_MIN(last, PERIODS), 0);
    }
    assert_cells(&all, "c @0=6; c @90=4", .every_ns = 90 * S, .until_ns = T0 + 2 * M);
    assert_cells(&all, "c @0=1/1; c @30=2/3", .ungrouped = true, .until_ns = T0 + M);
    hst_catalog_close(&all);
}

static void the_coarsest_slices_that_fit_are_read(void **state UNUSED)
{
    store_all_tiers("a.db");
    /* Now each digit of a sum counts the slices that were read from one tier. */
    run_foreign_sql("a.db", "UPDATE counter_rows SET delta = CAST('1e' || tier AS REAL)");
    struct hst_catalog all = open_catalog("a.db");
    assert_cells(&all, "c=10000", .type = HST_COUNTER);
    assert_cells(&all, "c=10000", .until_ns = T0 + 3 * HST_HOUR); /* The run ended before that. */
    assert_cells(&all, "c=122", .since_ns = T0 + 57 * M + 30 * S, .until_ns = T0 + 120 * M + S);
    hst_catalog_close(&all);
}

static void a_rollup_that_is_all_that_is_left_counts_where_it_starts(void **state UNUSED)
{
    store_all_tiers("a.db");
    evict("a.db", "tier < 2 AND period <= 120");
    struct hst_catalog all = open_catalog("a.db");
    assert_periods(&all, window(0, 10 * M), 1, 120, 1);
    assert_periods(&all, window(0, 61 * M), 1, 122, 0);
    assert_periods(&all, (struct question){.every_ns = M}, 1, PERIODS, 1);
    assert_cells(&all, "c @0=7260/7260; c @3600=121/7381", .ungrouped = true,
                 .until_ns = T0 + HST_HOUR + 1);
    hst_catalog_close(&all);
}

static void a_rollup_that_starts_before_the_window_is_left_out_and_reported(void **state UNUSED)
{
    store_all_tiers("a.db");
    evict("a.db", "tier < 2 AND period <= 120");
    struct hst_catalog all = open_catalog("a.db");
    assert_periods(&all, window(10 * M, 61 * M), 121, 122, 1);
    assert_periods(&all, window(60 * M, 61 * M), 121, 122, 0);
    hst_catalog_close(&all);
}

static void a_window_inside_a_rollup_is_answered_with_that_rollup(void **state UNUSED)
{
    store_all_tiers("a.db");
    evict("a.db", "tier < 2 AND period <= 120");
    struct hst_catalog all = open_catalog("a.db");
    assert_periods(&all, window(10 * M, 20 * M), 1, 120, 1);
    assert_cells(&all, "c @600=7260", .since_ns = T0 + 10 * M, .until_ns = T0 + 20 * M,
                 .every_ns = M);
    hst_catalog_close(&all);
}

static void an_idle_counter_takes_its_total_from_a_rollup(void **state UNUSED)
{
    store_all_tiers("a.db");
    evict("a.db", "tier < 2 AND period <= 120");
    run_foreign_sql("a.db", "DELETE FROM counter_rows WHERE total > 7260");
    struct hst_catalog all = open_catalog("a.db");
    assert_cells(&all, "c @7230=0/7260", .ungrouped = true, .since_ns = T0 + 241 * PERIOD_NS);
    hst_catalog_close(&all);
}

static void copies_make_up_for_what_each_has_evicted(void **state UNUSED)
{
    store_all_tiers("a.db");
    copy_store("a.db", "b.db");
    copy_store("a.db", "c.db");
    evict("a.db", "tier < 2 AND period <= 120");
    evict("b.db", "tier > 0 OR period > 130");
    evict("c.db", "tier > 0 OR period <= 100");
    const char *const orders[][3] = {{"a.db", "b.db"}, {"b.db", "a.db"}, {"b.db", "c.db"}};
    for (size_t i = 0; i < HST_LENGTH(orders); i++) {
        struct hst_catalog all = open_catalog_of(orders[i]);
        assert_periods(&all, (struct question){0}, 1, PERIODS, 0);
        assert_periods(&all, window(10 * M, 62 * M), 21, 124, 0);
        /* The first copy answers as far as it can, even with a rollup that is too coarse. */
        assert_periods(&all, window(0, 10 * M), 1, i == 0 ? 120 : 20, i == 0);
        hst_catalog_close(&all);
    }
}

static void a_run_in_several_stores_counts_once_as_the_furthest_copy_has_it(void **state UNUSED)
{
    struct test_run run = start_run("a.db", (struct hst_run){0});
    uint32_t series = declare(&run, HST_COUNTER, "c", NULL);
    const char *const copies[] = {"1.db", "2.db", "3.db"};
    for (int i = 0; i < 3; i++) {
        add_count(&run, series, i + 1);
        close_period(&run, PERIOD_NS);
        copy_store("a.db", copies[i]);
    }
    end_run(&run);
    struct hst_catalog all = open_catalog("2.db", "1.db", "a.db", "3.db", "a.db");
    assert_int_equal(all.runs.count, 1);
    assert_int_equal(all.runs.items[0]->run.state, HST_EXITED);
    assert_int_equal(all.runs.items[0]->store, 2);
    assert_periods(&all, (struct question){0}, 1, 3, 0);
    assert_cells(&all, "c @0=1/1; c @30=2/3; c @60=3/6", .ungrouped = true);
    hst_catalog_close(&all);
}

int main(void)
{
    setenv("TZ", "UTC0", 1);
    tzset();
    const struct CMUnitTest tests[] = {
        scratch_test(rollups_beside_fine_periods_change_no_answer),
        scratch_test(the_coarsest_slices_that_fit_are_read),
        scratch_test(a_rollup_that_is_all_that_is_left_counts_where_it_starts),
        scratch_test(a_rollup_that_starts_before_the_window_is_left_out_and_reported),
        scratch_test(a_window_inside_a_rollup_is_answered_with_that_rollup),
        scratch_test(an_idle_counter_takes_its_total_from_a_rollup),
        scratch_test(copies_make_up_for_what_each_has_evicted),
        scratch_test(a_run_in_several_stores_counts_once_as_the_furthest_copy_has_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
