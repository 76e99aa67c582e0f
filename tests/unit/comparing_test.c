/* What trend, diff and stragglers do with stores that no import can make, and their arithmetic. */
#include "query/statistics/pool.h"
#include "tests/unit/answers.h"
#include "tests/unit/stores.h"

#include <math.h>

static void margins_are_those_of_students_t(void **state UNUSED)
{
    static const struct {
        double freedom, risk, t;
    } table[] = {{1, 0.025, 12.706},  {2, 0.0005, 31.599},  {5, 0.05, 2.015},
                 {8, 0.001, 4.501},   {30, 0.025, 2.042},   {60, 0.0005, 3.460},
                 {120, 0.25, 0.6765}, {120, 0.00005, 4.025}};
    for (size_t i = 0; i < HST_LENGTH(table); i++) {
        double margin = hst_noise_margin((struct hst_noise){4, table[i].freedom}, table[i].risk);
        assert_float_equal(margin / 2 / table[i].t, 1, 0.0005);
    }
    /* With one degree of freedom, t is the cotangent of pi times the risk. */
    assert_float_equal(hst_noise_margin((struct hst_noise){1, 1}, 1e-9) * tan(M_PI * 1e-9), 1,
                       0.0005);
}

static void the_jackknife_of_a_mean_is_its_standard_error(void **state UNUSED)
{
    /* Their mean is 10,000, and its variance (900 + 100 + 1600) / (3 * 2). */
    static const int64_t means[] = {9970, 9990, 10040};
    struct hst_op_cell ops[3] = {0};
    struct hst_cell cells[3];
    struct hst_cell *list[3];
    for (size_t i = 0; i < 3; i++) {
        assert_int_equal(hst_histogram_add(&ops[i].timed, means[i], 50), 0);
        ops[i].total_ns = (hst_int128)means[i] * 50;
        cells[i].op = &ops[i];
        list[i] = &cells[i];
    }
    static struct hst_pool pool;
    double pulls[3];
    hst_pool_pulls(&pool, &(struct hst_stat){.kind = HST_STAT_MEAN}, (struct hst_cells){list, 3},
                   pulls);
    assert_float_equal(1e8 * (pow(pulls[0], 2) + pow(pulls[1], 2) + pow(pulls[2], 2)), 2600.0 / 6,
                       2);
    for (size_t i = 0; i < 3; i++)
        hst_histogram_free(&ops[i].timed);
}

/* Six days of which only the daily rollups are left. */
static void write_days(const char *node, const char *labels, int64_t start_ns, int64_t ns)
{
    enum { PERIODS_A_DAY = 8640 };
    struct test_run run =
        start_run("a.db", (struct hst_run){.node = node, .labels = labels, .start_ns = start_ns});
    uint32_t op = declare(&run, HST_OP, "serve", NULL);
    for (int64_t day = 0; day < 6; day++) {
        add_calls(&run, op, HST_OK, DURATIONS(ns, ns, ns));
        close_slice(&run, (struct hst_slice){.tier = HST_TIER_DAY,
                                             .period = day * PERIODS_A_DAY + 1,
                                             .last_period = (day + 1) * PERIODS_A_DAY,
                                             .start_ns = start_ns + day * HST_DAY,
                                             .end_ns = start_ns + (day + 1) * HST_DAY,
                                             .duration_ns = HST_DAY});
    }
    end_run(&run);
}

static void all_three_work_where_only_rollups_are_left(void **state UNUSED)
{
    static const char *const nodes[] = {"a", "b", "c"};
    for (size_t i = 0; i < HST_LENGTH(nodes); i++) {
        write_days(nodes[i], "{\"release\":\"1\"}", T0, i == 1 ? 60 : 30);
        write_days(nodes[i], "{\"release\":\"2\"}", T0 + 6 * HST_DAY, i == 1 ? 120 : 60);
    }
    const char *answer = answer_of("trend", "--tz", "UTC");
    assert_contains(answer, "06T00:00:00.000000000Z,serve,p99,60,\n"
                            "2026-03-07T00:00:00.000000000Z,serve,p99,120,release=2\n");
    assert_null(strstr(text_of_file("notes.txt"), "coarser"));
    answer_of("trend", "--every", "1h");
    assert_contains(text_of_file("notes.txt"), "coarser");

    answer = answer_of("diff", "--base", "release=1", "--new", "release=2", "--stat", "mean");
    assert_contains(answer, "serve,mean,40,80,1,");
    assert_contains(answer, ",regressed,");
    assert_contains(answer_of("stragglers"), "b,serve,2");
}

static void write_until(const char *node, int periods, enum hst_run_state state)
{
    struct test_run run = start_run("a.db", (struct hst_run){.node = node});
    uint32_t op = declare(&run, HST_OP, "serve", NULL);
    for (int period = 1; period <= periods; period++) {
        add_calls(&run, op, HST_OK, DURATIONS(100));
        run.run.state = period == periods ? state : HST_RUNNING;
        close_period(&run, 10 * HST_SECOND);
    }
    hst_store_close(run.store);
}

static void a_death_is_silence_even_if_most_nodes_died(void **state UNUSED)
{
    write_until("alive", 20, HST_RUNNING);
    write_until("dead1", 5, HST_DIED);
    write_until("dead2", 6, HST_DIED);
    write_until("done", 6, HST_EXITED);
    assert_string_equal(answer_of("stragglers"),
                        "dead1,,,silent,,,,,,,2026-03-01T00:00:50.000000000Z\n"
                        "dead2,,,silent,,,,,,,2026-03-01T00:01:00.000000000Z\n");
}

static void a_store_that_is_a_period_behind_is_no_silence(void **state UNUSED)
{
    write_until("a", 20, HST_RUNNING);
    write_until("b", 20, HST_RUNNING);
    write_until("behind", 19, HST_RUNNING);
    write_until("lost", 12, HST_RUNNING);
    write_until("retired", 4, HST_EXITED);
    assert_string_equal(answer_of("stragglers", "--since", "2026-03-01T00:02:30Z"),
                        "lost,,,silent,,,,,,,2026-03-01T00:02:00.000000000Z\n");
}

static void a_label_of_series_may_hold_a_change_or_straggle(void **state UNUSED)
{
    static const char *const peers[] = {"peer=a", "peer=b", "peer=c"};
    struct test_run run = start_run("a.db", (struct hst_run){0});
    for (size_t i = 0; i < HST_LENGTH(peers); i++)
        declare(&run, HST_OP, "send", peers[i]);
    for (int period = 0; period < 12; period++) {
        for (uint32_t series = 1; series <= HST_LENGTH(peers); series++)
            add_calls(&run, series, HST_OK, DURATIONS(series == 2 && period >= 6 ? 120 : 30));
        close_period(&run, 10 * HST_SECOND);
    }
    end_run(&run);
    assert_contains(answer_of("diff", "--stat", "mean", "--base", "..2026-03-01T00:01Z", "--new",
                              "2026-03-01T00:01Z.."),
                    ",regressed,peer=b,");
    assert_contains(answer_of("stragglers", "--by", "peer"), ",slow,,p50,120,30,6,6,");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(margins_are_those_of_students_t),
        cmocka_unit_test(the_jackknife_of_a_mean_is_its_standard_error),
        scratch_test(all_three_work_where_only_rollups_are_left),
        scratch_test(a_death_is_silence_even_if_most_nodes_died),
        scratch_test(a_store_that_is_a_period_behind_is_no_silence),
        scratch_test(a_label_of_series_may_hold_a_change_or_straggle),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
