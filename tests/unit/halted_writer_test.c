/* A thread that stays inside a recording call, as under a signal handler that calls exit. */
#include "basics.h"

#include "recorder/live/ops.h"

#include <sqlite3.h>

static int64_t stored_calls(void)
{
    sqlite3 *db;
    sqlite3_stmt *row;
    assert_int_equal(sqlite3_open_v2("test.db", &db, SQLITE_OPEN_READONLY, NULL), SQLITE_OK);
    assert_int_equal(sqlite3_prepare_v2(db, "SELECT sum(calls) FROM ops", -1, &row, NULL),
                     SQLITE_OK);
    assert_int_equal(sqlite3_step(row), SQLITE_ROW);
    int64_t calls = sqlite3_column_int64(row, 0);
    sqlite3_finalize(row);
    sqlite3_close(db);
    return calls;
}

/* Makes ten calls, and the first step of one more. */
static struct hst_bank *halt_inside_a_call(void)
{
    struct hst_options options = {
        .size = sizeof(options), .db = "test.db", .live_dir = "live", .period_ms = 86400000};
    assert_int_equal(hst_start(&options), 0);
    hst_op *op = hst_op_get("op", NULL);
    for (int i = 0; i < 10; i++)
        hst_op_record(op, 1000, HST_OK);
    struct hst_op_banks *banks = hst_known_banks(hst_self, hst_index_of(op), HST_OK);
    struct hst_bank *bank = banks ? hst_bank_enter(banks, 1000 + 1) : NULL;
    if (!bank)
        fail_now("cannot enter the bank");
    return bank;
}

static void its_finished_calls_are_stored_when_the_run_ends(void **state UNUSED)
{
    halt_inside_a_call();
    assert_int_equal(hst_stop(), 0);
    assert_int_equal(stored_calls(), 10);
}

static void its_calls_wait_for_a_later_period_and_hold_up_no_flush(void **state UNUSED)
{
    struct hst_bank *bank = halt_inside_a_call();
    assert_int_equal(hst_flush(), 0);
    assert_int_equal(stored_calls(), 0);
    HST_RELEASE(bank->mark, 0);
    assert_int_equal(hst_flush() | hst_flush(), 0);
    assert_int_equal(stored_calls(), 10);
    assert_int_equal(hst_stop(), 0);
    assert_int_equal(stored_calls(), 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(its_finished_calls_are_stored_when_the_run_ends),
        scratch_test(its_calls_wait_for_a_later_period_and_hold_up_no_flush),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
