/*
 * Random durations go through snapshots, the writer and a scan or SQL. Each answer is compared with
 * one taken from the sorted durations themselves.
 */
#include "store/sql/user_query.h"
#include "tests/unit/stores.h"

#include <math.h>

enum { RUNS = 6, PERIODS = 8, NODES = 3 };

static double uniform(void)
{
    return ((double)random_below(INT64_C(1) << 52) + 0.5) / 0x1p52;
}

static double normal(void)
{
    return sqrt(-2 * log(uniform())) * cos(2 * M_PI * uniform());
}

static const char *const shapes[] = {"constant", "tiny",  "uniform", "lognormal", "pareto",
                                     "bimodal",  "edges", "sparse",  "any_size"};

/* Below 2^53, so that the sum of a period fits 63 bits. `place` differs between periods. */
static int64_t draw(size_t shape, int64_t place)
{
    int64_t octave = INT64_C(1) << random_below(52);
    const double values[HST_LENGTH(shapes)] = {
        1234567,
        (double)random_below(200),
        (double)random_below(place * 1000),
        exp(10 + (double)place / 100 + 1.5 * normal()),
        1000 / pow(uniform(), 1.5),
        random_below(100) ? 5000 + 100 * normal() : 2e9 + 1e8 * normal(),
        (double)(octave + random_below(3) * (octave >> 6) + random_below(3) - 1),
        random_below(50) ? 0 : (double)(place << 30),
        (double)random_below(octave),
    };
    return (int64_t)HST_MIN(values[shape], 0x1p52);
}

struct call {
    int64_t duration_ns;
    size_t shape;
    int64_t run, period;
    enum hst_outcome outcome;
};

typedef HST_ARRAY(struct call) call_list;

static void add_random_row(struct test_run *run, struct call call, call_list *calls)
{
    int64_t durations_ns[1000];
    int64_t place = 1 + random_below(500);
    size_t count = (size_t)random_below(random_below(2) ? 4 : HST_LENGTH(durations_ns));
    for (size_t i = 0; i < count; i++) {
        call.duration_ns = durations_ns[i] = draw(call.shape, place);
        assert_true(hst_array_push(calls, call));
    }
    if (count)
        add_calls(run, (uint32_t)call.shape + 1, call.outcome, durations_ns, count);
}

static const char *const nodes[NODES] = {"n0", "n1", "n2"};
static const char *const paths[NODES] = {"0.db", "1.db", "2.db"};

static int compare_calls(const void *left, const void *right)
{
    const struct call *a = left;
    const struct call *b = right;
    return HST_COMPARE(a->duration_ns, b->duration_ns);
}

/* Gives all the calls that it stored, shortest first. */
static call_list store_random_runs(void)
{
    call_list calls = {0};
    for (struct call call = {0}; call.run < RUNS; call.run++) {
        struct test_run run =
            start_run(paths[call.run % NODES],
                      (struct hst_run){.node = nodes[call.run % NODES], .pid = call.run + 1});
        for (size_t shape = 0; shape < HST_LENGTH(shapes); shape++)
            declare(&run, HST_OP, shapes[shape], NULL);
        for (call.period = 0; call.period < PERIODS; call.period++) {
            for (call.shape = 0; call.shape < HST_LENGTH(shapes); call.shape++)
                for (call.outcome = HST_OK; call.outcome <= HST_FAIL; call.outcome++)
                    add_random_row(&run, call, &calls);
            close_period(&run, HST_SECOND);
        }
        end_run(&run);
    }
    hst_array_sort(&calls, compare_calls);
    return calls;
}

/* A merge of periods, processes and outcomes. */
struct selection {
    size_t shape;
    int64_t first_period, end_period;
    int64_t node;     /* Negative for all. */
    int64_t left_out; /* A run, if it is below RUNS. */
    bool only_ok;
};

typedef HST_ARRAY(int64_t) duration_list;

static struct selection select_randomly(const call_list *calls, duration_list *sorted)
{
    struct selection chosen = {.shape = (size_t)random_below(HST_LENGTH(shapes))};
    chosen.first_period = random_below(PERIODS);
    chosen.end_period = chosen.first_period + 1 + random_below(PERIODS);
    chosen.node = random_below(NODES + 3) - 3;
    chosen.left_out = random_below(RUNS + 3);
    chosen.only_ok = random_below(2);
    sorted->count = 0;
    hst_array_each (call, calls)
        if (call->shape == chosen.shape && call->period >= chosen.first_period &&
            call->period < chosen.end_period && call->run != chosen.left_out &&
            (chosen.node < 0 || call->run % NODES == chosen.node) &&
            (!chosen.only_ok || call->outcome == HST_OK))
            assert_true(hst_array_push(sorted, call->duration_ns));
    return chosen;
}

/* `share` is in parts of a million. The bound is the documented 1/128, which is under 1%. */
static void assert_near_rank(int64_t found, const duration_list *sorted, int64_t share)
{
    int64_t rank = ((int64_t)sorted->count * share + 999999) / 1000000;
    int64_t exact = sorted->items[HST_MAX(rank, 1) - 1];
    if (llabs(found - exact) > exact / 128)
        fail_msg("p%g of %zu values is %" PRId64 ", not %" PRId64, (double)share / 1e4,
                 sorted->count, exact, found);
}

static void assert_cell_matches(const struct hst_op_cell *op, const duration_list *sorted)
{
    hst_int128 total_ns = 0;
    hst_array_each (duration_ns, sorted)
        total_ns += *duration_ns;
    assert_int_equal(op->timed.count, sorted->count);
    assert_true(op->total_ns == total_ns);
    assert_int_equal(op->slowest_count, HST_MIN(sorted->count, 3));
    if (!sorted->count)
        return;
    assert_int_equal(op->timed.min, sorted->items[0]);
    assert_int_equal(op->timed.max, sorted->items[sorted->count - 1]);
    for (size_t i = 0; i < op->slowest_count; i++)
        assert_int_equal(op->slowest[i].call.duration_ns, sorted->items[sorted->count - 1 - i]);

    static const int64_t usual[] = {0, 1, 500000, 900000, 990000, 999000, 999900, 1000000};
    for (size_t i = 0; i < 100; i++) {
        int64_t share = i < HST_LENGTH(usual) ? usual[i] : random_below(1000001);
        assert_near_rank(hst_histogram_percentile(&op->timed, share * (HST_PERCENT / 10000)),
                         sorted, share);
    }
}

static void check_scan(struct hst_catalog *all, const struct selection *chosen,
                       const duration_list *sorted)
{
    char pid[24];
    snprintf(pid, sizeof(pid), "%" PRId64, chosen->left_out + 1);
    struct hst_scan scan = ask(all, .type = HST_OP, .pattern = shapes[chosen->shape],
                               .since_ns = T0 + chosen->first_period * HST_SECOND,
                               .until_ns = T0 + chosen->end_period * HST_SECOND,
                               .where = {{"node", chosen->node < 0 ? "*" : nodes[chosen->node]},
                                         {"pid", pid, true},
                                         {"outcome", chosen->only_ok ? "ok" : "*"}});
    assert_cell_matches(only_cell(&scan)->op, sorted);
    hst_scan_free(&scan);
}

static void check_sql(struct hst_catalog *all, const struct selection *chosen,
                      const duration_list *sorted)
{
    int64_t share = random_below(1000001);
    char sql[512];
    snprintf(sql, sizeof(sql),
             "SELECT hst_percentile(histogram, %.4f), sum(count) FROM ops WHERE name = '%s'"
             " AND period > %" PRId64 " AND period <= %" PRId64 " AND node GLOB '%s'"
             " AND pid != %" PRId64 " AND outcome GLOB '%s'",
             (double)share / 1e4, shapes[chosen->shape], chosen->first_period, chosen->end_period,
             chosen->node < 0 ? "*" : nodes[chosen->node], chosen->left_out + 1,
             chosen->only_ok ? "ok" : "*");
    struct hst_user_query query = {0};
    assert_ok(hst_user_query_start(all, sql, &query, &err));
    assert_ok(hst_user_query_next(&query, &err));
    assert_int_equal(sqlite3_column_int64(query.statement, 1), sorted->count);
    if (sorted->count)
        assert_near_rank(sqlite3_column_int64(query.statement, 0), sorted, share);
    hst_user_query_close(&query);
}

static void any_percentile_of_any_merge_is_within_one_percent(void **state UNUSED)
{
    call_list calls = store_random_runs();
    struct hst_catalog all = open_catalog(paths[0], paths[1], paths[2]);
    duration_list sorted = {0};
    for (int64_t round = 0; round < rounds(300); round++) {
        struct selection chosen = select_randomly(&calls, &sorted);
        check_scan(&all, &chosen, &sorted);
        if (round % 10 == 0)
            check_sql(&all, &chosen, &sorted);
    }
    hst_array_free(&sorted);
    hst_array_free(&calls);
    hst_catalog_close(&all);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(any_percentile_of_any_merge_is_within_one_percent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
