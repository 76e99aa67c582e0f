/*
 * How often `diff` and `stragglers` are wrong, on fleets whose truth is known. Each round writes a
 * new store with the real writer, and runs the real command line on it. docs/performance.md has the
 * rates that a long run prints.
 */
#include "tests/unit/answers.h"
#include "tests/unit/stores.h"

#include <math.h>

enum { OPS = 20, PERIODS = 30, CHANGED_OP = 7, CALLS_MAX = 100 };

/* Each spread is the standard deviation of a logarithm. */
struct noise {
    const char *title;
    int runs, calls; /* A side or a fleet; of an op in a period. */
    double of_runs, of_periods;
    double of_calls;    /* 0 for 0.5, which puts their p99 at 3.2 times their median. */
    double memory;      /* How much of a period's noise lasts into the next. */
    bool is_shared;     /* A run or a period has one speed for all ops, and not one for each. */
    double miss_share;  /* Of calls that take 20 times as long. */
    double rise;        /* Of the changed op, or of the slow node. 0 to try none. */
    bool is_tail_alone; /* Only the slowest tenth of its calls rises. */
    bool is_strained;   /* It is harder than what the docs promise a rate for. */
};

struct member {
    char node[16], labels[32];
    int64_t start_ns;
    int changed_op; /* -1 for all. */
    double factor;
};

static double uniform(void)
{
    return ((double)(random_bits() >> 11) + 0.5) * 0x1p-53;
}

static double normal(void)
{
    static double spare = NAN;
    double kept = spare;
    spare = NAN;
    if (!isnan(kept))
        return kept;
    double length = sqrt(-2 * log(uniform()));
    double angle = 2 * M_PI * uniform();
    spare = length * sin(angle);
    return length * cos(angle);
}

static void add_op(struct test_run *run, const struct noise *noise, int op, double speed,
                   double factor)
{
    int64_t durations[CALLS_MAX];
    for (int i = 0; i < noise->calls; i++) {
        double place = normal();
        double ns = 1e4 * (op + 1) * exp(speed + (noise->of_calls ?: 0.5) * place);
        ns *= noise->miss_share > 0 && uniform() < noise->miss_share ? 20 : 1;
        durations[i] = (int64_t)(ns * (noise->is_tail_alone && place < 1.2816 ? 1 : factor));
    }
    add_calls(run, op + 1, HST_OK, durations, noise->calls);
}

static void write_member(const struct noise *noise, const struct member *member)
{
    struct test_run run = start_run("a.db", (struct hst_run){.node = member->node,
                                                             .labels = member->labels,
                                                             .start_ns = member->start_ns});
    double of_run[OPS];
    double of_period[OPS];
    for (int op = 0; op < OPS; op++) {
        declare(&run, HST_OP, hst_arena_printf(&run.snapshot.arena, "op%d", op), NULL);
        of_run[op] = normal() * noise->of_runs;
        of_period[op] = normal() * noise->of_periods;
    }
    /* One transaction for the run, as an import has, is several times quicker. */
    assert_ok(hst_store_begin(run.store, HST_MINUTE, &err));
    for (int period = 1; period <= PERIODS; period++, run.now_ns += run.run.period_ns) {
        for (int op = 0; op < OPS; op++) {
            of_period[op] = noise->memory * of_period[op] +
                            sqrt(1 - pow(noise->memory, 2)) * normal() * noise->of_periods;
            int own = noise->is_shared ? 0 : op;
            bool is_changed = member->changed_op < 0 || member->changed_op == op;
            add_op(&run, noise, op, of_run[own] + of_period[own], is_changed ? member->factor : 1);
        }
        run.snapshot.run = run.run;
        run.snapshot.run.state = period < PERIODS ? HST_RUNNING : HST_IMPORTED;
        run.snapshot.sequence = period;
        run.snapshot.closes_period = true;
        run.snapshot.slice = (struct hst_slice){.period = period,
                                                .last_period = period,
                                                .start_ns = run.now_ns,
                                                .end_ns = run.now_ns + run.run.period_ns,
                                                .duration_ns = run.run.period_ns};
        assert_ok(hst_store_add(run.store, &run.snapshot, &err));
        hst_snapshot_free(&run.snapshot);
    }
    assert_ok(hst_store_end(run.store, 0, &err));
    hst_store_close(run.store);
}

static void remove_fleet(void)
{
    unlink("a.db");
    unlink("a.db-wal");
    unlink("a.db-shm");
}

static bool has_row(const char *answer, const char *start, const char *part)
{
    for (const char *row = answer; *row; row += strcspn(row, "\n") + 1)
        if (strncmp(row, start, strlen(start)) == 0 &&
            memmem(row, strcspn(row, "\n"), part, strlen(part)))
            return true;
    return false;
}

struct tally {
    int64_t rounds, false_alarms, misses;
};

/* Each may happen in under 5 rounds of 100, or 10 if strained. A few rounds allow one. */
static bool are_rates_low(const struct noise *noise, struct tally tally)
{
    print_message("%s: of %" PRId64 " rounds, false alarms in %" PRId64 ", missed in %" PRId64 "\n",
                  noise->title, tally.rounds, tally.false_alarms, tally.misses);
    int64_t allowed = HST_MAX((tally.rounds - 1) / (noise->is_strained ? 10 : 20),
                              tally.rounds > 1 || noise->is_strained);
    return tally.false_alarms <= allowed && tally.misses <= allowed;
}

/* Releases a and b are equal, and c has the rise. Each run has its own node, and follows the last.
 */
static bool try_diff(const struct noise *noise, int64_t count)
{
    struct tally tally = {.rounds = count};
    for (int64_t round = 0; round < count; round++) {
        for (int i = 0; i < (noise->rise ? 3 : 2) * noise->runs; i++) {
            int release = i / noise->runs;
            struct member member = {.start_ns = T0 + 10 * HST_MINUTE * i,
                                    .changed_op = CHANGED_OP,
                                    .factor = release == 2 ? noise->rise : 1};
            snprintf(member.node, sizeof(member.node), "n%d", i % noise->runs);
            snprintf(member.labels, sizeof(member.labels), "{\"release\":\"%c\"}", 'a' + release);
            write_member(noise, &member);
        }
        tally.false_alarms += has_row(
            answer_of("diff", "--base", "release=a", "--new", "release=b"), "", ",regressed,");
        tally.misses +=
            noise->rise && !has_row(answer_of("diff", "--base", "release=a", "--new", "release=c"),
                                    "op7,p99,", ",regressed,");
        remove_fleet();
    }
    return are_rates_low(noise, tally);
}

/*
 * Two windows, with release a on all nodes until the middle of the second. The rest of that has
 * release b, which is equal, or c, which has the rise.
 */
static bool try_rollout(const struct noise *noise, int64_t count)
{
    struct tally tally = {.rounds = count};
    for (int64_t round = 0; round < count; round++) {
        for (int i = 0; i < 4 * noise->runs; i++) {
            int turn = i / noise->runs;
            struct member member = {.start_ns = T0 + 10 * HST_MINUTE * HST_MIN(turn, 2),
                                    .changed_op = CHANGED_OP,
                                    .factor = turn == 3 ? noise->rise : 1};
            snprintf(member.node, sizeof(member.node), "n%d", i % noise->runs);
            snprintf(member.labels, sizeof(member.labels), "{\"release\":\"%c\"}", "aabc"[turn]);
            write_member(noise, &member);
        }
        char base[32];
        char new[32];
        snprintf(base, sizeof(base), "..@%" PRId64, (T0 + 10 * HST_MINUTE) / HST_SECOND);
        snprintf(new, sizeof(new), "%s..", base + 2);
        tally.false_alarms +=
            has_row(answer_of("diff", "--base", base, "--new", new, "--where", "release!=c"), "",
                    ",regressed,");
        tally.misses +=
            !has_row(answer_of("diff", "--base", base, "--new", new, "--where", "release!=b"),
                     "op7,p99,", ",regressed,");
        remove_fleet();
    }
    return are_rates_low(noise, tally);
}

/* The last node is the slow one. It takes the place of the first. */
static bool try_stragglers(const struct noise *noise, int changed_op, int64_t count)
{
    struct tally tally = {.rounds = count};
    for (int64_t round = 0; round < count; round++) {
        for (int i = 0; i <= noise->runs; i++) {
            bool is_slow = i == noise->runs;
            struct member member = {.labels = "{}",
                                    .start_ns = T0 + random_below(HST_SECOND) - HST_SECOND / 2,
                                    .changed_op = changed_op,
                                    .factor = is_slow ? noise->rise : 1};
            snprintf(member.node, sizeof(member.node), is_slow ? "slow" : "n%d", i);
            write_member(noise, &member);
        }
        tally.false_alarms += *answer_of("stragglers", "--where", "node!=slow") != '\0';
        tally.misses += strncmp(answer_of("stragglers", "--where", "node!=n0"), "slow,", 5) != 0;
        remove_fleet();
    }
    return are_rates_low(noise, tally);
}

#define USUAL .of_periods = 0.1

static void diff_tells_a_rise_of_a_quarter_from_noise(void **state UNUSED)
{
    struct noise noise = {"diff, each op with its own noise",
                          USUAL,
                          .runs = 5,
                          .calls = 100,
                          .of_runs = 0.03,
                          .rise = 1.25,
                          .is_tail_alone = true};
    assert_true(try_diff(&noise, rounds(4)));
}

static void diff_finds_a_release_that_lands_inside_a_window(void **state UNUSED)
{
    struct noise noise = {"diff, a release in the middle of a window",
                          USUAL,
                          .runs = 5,
                          .calls = 100,
                          .of_runs = 0.03,
                          .rise = 1.5};
    assert_true(try_rollout(&noise, rounds(2)));
}

static void diff_does_so_when_all_ops_share_the_noise(void **state UNUSED)
{
    struct noise noise = {"diff, all ops with the same noise",
                          USUAL,
                          .runs = 5,
                          .calls = 100,
                          .of_runs = 0.03,
                          .rise = 1.25,
                          .is_shared = true};
    assert_true(try_diff(&noise, rounds(4)));
}

static void diff_does_so_when_periods_make_the_tail(void **state UNUSED)
{
    struct noise noise = {"diff, calls only 10% apart",
                          USUAL,
                          .runs = 5,
                          .calls = 20,
                          .of_runs = 0.03,
                          .of_calls = 0.1,
                          .is_strained = true,
                          .rise = 1.25,
                          .is_shared = true};
    assert_true(try_diff(&noise, rounds(2)));
}

static void diff_stays_quiet_where_its_assumptions_are_strained(void **state UNUSED)
{
    static const struct noise cases[] = {
        {"diff, 1 run a side", USUAL, .runs = 1, .calls = 100, .of_runs = 0.03, .rise = 2},
        {"diff, 1 run a side, drifting", USUAL, .runs = 1, .calls = 100, .of_runs = 0.03,
         .memory = 0.7, .rise = 2},
        {"diff, 2 runs a side, 10% apart", USUAL, .runs = 2, .calls = 50, .of_runs = 0.1,
         .rise = 10},
        {"diff, 5 runs a side, 10% apart", USUAL, .runs = 5, .calls = 20, .of_runs = 0.1,
         .rise = 2},
        {"diff, p99 at the edge of a gap", USUAL, .runs = 3, .calls = 20, .of_runs = 0.03,
         .miss_share = 0.01, .rise = 0},
    };
    bool are_all_low = true;
    for (size_t i = 0; i < HST_LENGTH(cases); i++) {
        struct noise noise = cases[i];
        noise.is_strained = true;
        are_all_low &= try_diff(&noise, rounds(2));
    }
    assert_true(are_all_low);
}

static void stragglers_finds_a_slow_node_in_64(void **state UNUSED)
{
    struct noise noise = {"stragglers, 64 nodes, all ops slow",
                          USUAL,
                          .runs = 64,
                          .calls = 20,
                          .of_runs = 0.03,
                          .rise = 1.3,
                          .is_shared = true};
    assert_true(try_stragglers(&noise, -1, rounds(2)));
}

static void stragglers_finds_one_that_is_slow_in_one_op(void **state UNUSED)
{
    struct noise noise = {"stragglers, 64 nodes, one op slow",
                          USUAL,
                          .runs = 64,
                          .calls = 100,
                          .of_runs = 0.03,
                          .rise = 1.3};
    assert_true(try_stragglers(&noise, CHANGED_OP, rounds(1)));
}

static void stragglers_works_with_few_peers(void **state UNUSED)
{
    struct noise noise = {"stragglers, 4 nodes, one op slow",
                          USUAL,
                          .runs = 4,
                          .calls = 20,
                          .of_runs = 0.03,
                          .rise = 2,
                          .is_strained = true};
    assert_true(try_stragglers(&noise, CHANGED_OP, rounds(4)));
}

/* An argument chooses tests by a glob. */
int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        scratch_test(diff_tells_a_rise_of_a_quarter_from_noise),
        scratch_test(diff_finds_a_release_that_lands_inside_a_window),
        scratch_test(diff_does_so_when_all_ops_share_the_noise),
        scratch_test(diff_does_so_when_periods_make_the_tail),
        scratch_test(diff_stays_quiet_where_its_assumptions_are_strained),
        scratch_test(stragglers_finds_a_slow_node_in_64),
        scratch_test(stragglers_finds_one_that_is_slow_in_one_op),
        scratch_test(stragglers_works_with_few_peers),
    };
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
