/* A process that is killed at any of its SQL statements leaves the store whole, and able to go on.
 */
#include "tests/unit/histories.h"

#include <signal.h>
#include <sys/wait.h>

#define LATER (T0 + 30 * HST_DAY)

static int64_t steps, fatal_step;

int __real_sqlite3_step(sqlite3_stmt *statement); /* NOLINT */

int __wrap_sqlite3_step(sqlite3_stmt *statement) /* NOLINT */
{
    if (++steps == fatal_step)
        raise(SIGKILL);
    return __real_sqlite3_step(statement);
}

static void kill_during(void (*work)(void), int64_t step)
{
    pid_t child = fork();
    if (child == 0) {
        fatal_step = steps + step;
        work();
        _exit(0);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

/* Each round starts from `start` as a.db, and kills within its own part of the work. */
static void kill_throughout(const char *start, void (*work)(void),
                            void (*assert_whole)(bool is_done))
{
    copy_store(start, "a.db");
    int64_t length = -steps;
    work();
    length += steps;
    for (int64_t round = 0, count = rounds(6); round < count; round++) {
        remove_store("a.db");
        copy_store(start, "a.db");
        kill_during(work, 1 + (round * length + random_below(length)) * 95 / 100 / count);
        assert_sound("a.db");
        assert_whole(false);
        work();
        assert_whole(true);
        assert_int_equal(number_in("a.db", "SELECT (SELECT count(*) FROM slices WHERE run IS NULL)"
                                           " + (SELECT total(is_hidden) FROM run_rows)"),
                         0);
    }
    assert_sound("a.db");
}

static void compact_in_small_steps(void)
{
    compact("a.db", (struct hst_policy){.max_bytes = 3 * HST_MIB, KEEP(FINE, 0)}, LATER);
}

static void assert_compacted_whole(bool is_done)
{
    assert_same_answers(open_catalog("fine.db"), open_catalog("a.db"), HST_MINUTE, 3);
    assert_true(!is_done || number_in("a.db", "SELECT min(tier) FROM slices") == HST_TIER_MINUTE);
}

static void a_kill_in_a_rollup_or_an_eviction_changes_no_answer(void **state UNUSED)
{
    struct history history = start_history("fine.db", "n1");
    grow(&history, 70);
    end_run(&history.run);
    kill_throughout("fine.db", compact_in_small_steps, assert_compacted_whole);
}

static void merge_the_rest(void)
{
    merge("later.db", "a.db");
}

/* Each run is as it was, or as it will be. */
static void assert_merged_whole(bool is_done)
{
    struct hst_catalog found = open_catalog("a.db");
    assert_true(found.runs.count == 2 || !is_done);
    hst_array_each (run, &found.runs) {
        bool is_behind = (*run)->run.state == HST_RUNNING;
        assert_false(is_behind && is_done);
        struct hst_catalog expected = open_catalog(is_behind ? "early.db" : "fine.db");
        for (int i = 0; i < 8; i++) {
            struct question question = random_question(HST_MINUTE);
            question.where[0] = (struct hst_condition){"run", (*run)->run.id, false};
            assert_same_answer(&expected, &found, question);
        }
        hst_catalog_close(&expected);
    }
    hst_catalog_close(&found);
    assert_true(!is_done || number_in("a.db", "SELECT count(*) FROM trace_blocks") == 100);
}

static void a_kill_in_a_merge_leaves_each_run_before_or_after_it(void **state UNUSED)
{
    struct history history = start_history("fine.db", "n1");
    grow(&history, 20);
    merge("fine.db", "early.db");
    grow(&history, 40);
    end_run(&history.run);
    history = start_history("fine.db", "n2");
    grow(&history, 40);
    end_run(&history.run);
    copy_store("fine.db", "later.db");
    compact("later.db", (struct hst_policy){KEEP(FINE, 0)}, LATER);
    kill_throughout("early.db", merge_the_rest, assert_merged_whole);
}

int main(void)
{
    set_zone("UTC0");
    const struct CMUnitTest tests[] = {
        scratch_test(a_kill_in_a_rollup_or_an_eviction_changes_no_answer),
        scratch_test(a_kill_in_a_merge_leaves_each_run_before_or_after_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
