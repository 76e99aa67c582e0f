/* A damaged or hostile store gets an answer or an error, and never a crash or a hang. */
#include "store/base/text.h"
#include "tests/fuzz/hostile.h"

#include <endian.h>
#include <sys/resource.h>

#define MAX "9223372036854775807"
#define MIN "-9223372036854775808"
#define REWRITE(table, old, new)                                                                   \
    "PRAGMA writable_schema = ON; UPDATE sqlite_schema SET sql = replace(sql, '" old               \
    "', '" new "') WHERE name = '" table "' AND sql LIKE 'CREATE %'"
#define BOMB "instr(hex(zeroblob(400000000)), hex(zeroblob(200000000)) || 1)"

enum { ANY_STATUS = -1 };

/* Runs the commands that start so. */
static void expect_of(const char *start, const struct hst_buffer *store, int status,
                      const char *remark)
{
    size_t ran = 0;
    for (size_t i = 0; i < HST_LENGTH(store_commands); i++) {
        if (!hst_starts_with(store_commands[i], start))
            continue;
        ran++;
        int got = run_on_store(store_commands[i], store, "");
        if ((status != ANY_STATUS && got != status) || !strstr(remarks, remark))
            fail_msg("%s gave status %d, and said: %s", store_commands[i], got, remarks);
    }
    assert_true(ran > 0);
}

static struct hst_buffer store_after(const char *sql)
{
    bool is_taken;
    struct hst_buffer store = damaged_store(sql, &is_taken);
    if (!is_taken)
        fail_msg("SQLite refused %s", sql);
    return store;
}

static void expect(const char *sql, const char *start, int status, const char *remark)
{
    struct hst_buffer store = store_after(sql);
    expect_of(start, &store, status, remark);
    hst_buffer_free(&store);
}

/* Or else damage would have nothing to reach. */
static void each_command_has_work_to_do_on_the_sound_store(void **state UNUSED)
{
    for (size_t i = 0; i < HST_LENGTH(store_commands); i++)
        expect_of(store_commands[i], full_store(),
                  hst_starts_with(store_commands[i], "top") ? HST_EXIT_NO_DATA : HST_EXIT_FINE, "");
}

static void a_table_that_computes_is_refused(void **state UNUSED)
{
    static const char *const schemas[] = {
        REWRITE("slices", "bytes INTEGER NOT NULL DEFAULT 0", "bytes INTEGER AS (" BOMB ")"),
        REWRITE("slices", "DEFAULT 0", "DEFAULT (" BOMB ")"),
        REWRITE("slices", "DEFAULT 0", "CHECK /* PRIMARY KEY (*/(" BOMB ")"),
        REWRITE("slices_by_time", "start_ns", BOMB),
        REWRITE("slices_by_age", "share < 7", BOMB),
        "DROP TABLE thread_names; CREATE VIRTUAL TABLE Thread_Names USING dbstat",
        "CREATE TABLE trace_events (a, b AS (" BOMB "))",
    };
    static const char *const commands[] = {"runs", "compact --keep", "merge s", "import", "sql"};
    for (size_t i = 0; i < HST_LENGTH(schemas); i++) {
        struct hst_buffer store = store_after(schemas[i]);
        for (size_t j = 0; j < HST_LENGTH(commands); j++)
            expect_of(commands[j], &store, HST_EXIT_ERROR, "is computed");
        expect_of("check", &store, HST_EXIT_FOUND, "");
        assert_int_equal(run_on_store("record", &store, ""), HST_EXIT_ERROR);
        assert_contains(hst_last_error(), "is computed");
        hst_buffer_free(&store);
    }
}

static void a_users_own_table_may_compute_and_is_never_run(void **state UNUSED)
{
    const char *sql =
        "CREATE TABLE notes (a); INSERT INTO notes VALUES (1);"
        "CREATE INDEX mine ON slices (end_ns);" REWRITE("notes", "(a", "(a CHECK (" BOMB ")");
    expect(sql, "runs", HST_EXIT_FINE, "");
    expect(sql, "record", HST_EXIT_FINE, "");
    expect(sql, "check", HST_EXIT_FOUND, "");
}

static void no_command_runs_a_view_or_a_trigger(void **state UNUSED)
{
#define ENDLESS                                                                                    \
    "WITH RECURSIVE n(key) AS (SELECT 1 UNION ALL SELECT key + 1 FROM n) SELECT key FROM n"
    expect("DROP TABLE run_series; CREATE VIEW run_series AS " ENDLESS "\n"
           "CREATE TRIGGER spin AFTER UPDATE ON run_rows BEGIN SELECT max(key) FROM (" ENDLESS
           "); END",
           "", ANY_STATUS, "");
}

/* Makes a tree of the table's first leaf, in which every branch leads to the same page. */
static void repeat_rows_without_end(struct hst_buffer *store, size_t root)
{
    enum { PAGE = 1024, LEVELS = 8, BRANCHES = 120, CELL = 5, INTERIOR_OF_TABLE = 5 };
    size_t first_new = store->size / PAGE + 1;
    assert_non_null(hst_buffer_room(store, (size_t)LEVELS * PAGE));
    store->size += (size_t)LEVELS * PAGE;
    memcpy(store->data + store->size - PAGE, store->data + (root - 1) * PAGE, PAGE);
    for (size_t level = 0; level < LEVELS; level++) {
        uint8_t *page = store->data + ((level ? first_new + level - 1 : root) - 1) * PAGE;
        uint32_t child = htobe32((uint32_t)(first_new + level));
        memset(page, 0, PAGE);
        page[0] = INTERIOR_OF_TABLE;
        page[4] = BRANCHES;
        memcpy(page + 5, &(uint16_t){htobe16(PAGE - BRANCHES * CELL)}, 2);
        memcpy(page + 8, &child, 4);
        for (size_t i = 0; i < BRANCHES; i++) {
            size_t cell = PAGE - (i + 1) * CELL;
            memcpy(page + 12 + 2 * i, &(uint16_t){htobe16((uint16_t)cell)}, 2);
            memcpy(page + cell, &child, 4);
            page[cell + 4] = 100;
        }
    }
    memcpy(store->data + 28, &(uint32_t){htobe32((uint32_t)(store->size / PAGE))}, 4);
}

static size_t root_page_of(const char *table)
{
    enter_own_folder();
    write_file("store.db", full_store()->data, full_store()->size);
    sqlite3 *db;
    sqlite3_stmt *row;
    assert_int_equal(sqlite3_open("store.db", &db), SQLITE_OK);
    sqlite3_prepare_v2(db, "SELECT rootpage FROM sqlite_schema WHERE name = ?", -1, &row, NULL);
    sqlite3_bind_text(row, 1, table, -1, SQLITE_STATIC);
    assert_int_equal(sqlite3_step(row), SQLITE_ROW);
    size_t page = (size_t)sqlite3_column_int(row, 0);
    sqlite3_finalize(row);
    sqlite3_close(db);
    return page;
}

static void pages_that_are_used_again_and_again_are_damage(void **state UNUSED)
{
    static const char *const cases[][2] = {{"run_rows", "runs"}, {"trace_blocks", "info"}};
    for (size_t i = 0; i < HST_LENGTH(cases); i++) {
        struct hst_buffer store = store_after("");
        repeat_rows_without_end(&store, root_page_of(cases[i][0]));
        expect_of(cases[i][1], &store, HST_EXIT_ERROR, "more rows than fit in the file");
        if (i == 0) /* It would decode every block, which takes seconds. */
            expect_of("check", &store, HST_EXIT_FOUND, "");
        hst_buffer_free(&store);
    }
}

static void a_file_that_is_cut_short_is_refused(void **state UNUSED)
{
    for (size_t kept = 50; kept < full_store()->size; kept *= 6) {
        struct hst_buffer store = {.data = full_store()->data, .size = kept};
        expect_of("runs", &store, HST_EXIT_ERROR, "store.db");
        expect_of("merge s", &store, HST_EXIT_ERROR, "store.db");
        expect_of("record", &store, HST_EXIT_ERROR, "");
    }
}

static void a_block_that_would_unpack_to_terabytes_is_damage(void **state UNUSED)
{
    /* A zstd frame that states a size of 2^40, and has one block of a repeated byte. */
    const char *sql = "UPDATE trace_blocks SET data = x'28b52ffde0000000000001000003001000'";
    expect(sql, "spans", HST_EXIT_ERROR, "a trace block is damaged");
    expect(sql, "sql SELECT*FROM`trace", HST_EXIT_ERROR, "a trace block cannot be read");
}

static void a_stack_that_is_its_own_caller_is_damage(void **state UNUSED)
{
    const char *sql = "UPDATE stacks SET caller = 3 - key";
    expect(sql, "hotspots", HST_EXIT_ERROR, "a sampled stack is damaged");
    expect(sql, "merge store.db -o new", HST_EXIT_ERROR, "a sampled stack is damaged");
    expect(sql, "sql SELECT*FROM`pmu", HST_EXIT_FINE, "");
    expect(sql, "forget", HST_EXIT_FINE, "");
}

static void a_stack_of_any_depth_is_read(void **state UNUSED)
{
    struct hst_buffer store = store_after(
        "WITH RECURSIVE n(k) AS (SELECT 3 UNION ALL SELECT k + 1 FROM n WHERE k < 50000)"
        " INSERT INTO stacks SELECT k, k - 1, 0, 1, NULL FROM n\n"
        "UPDATE sample_rows SET stack = 50000");
    expect_of("hotspots --callers", &store, HST_EXIT_FINE, "");
    expect_of("export --format flamegraph", &store, HST_EXIT_FINE, "");
    hst_buffer_free(&store);
}

static void upkeep_that_can_get_nowhere_ends(void **state UNUSED)
{
    static const char *const cases[] = {
        "UPDATE chores SET run = run + 0.5",
        "UPDATE run_series SET series = series + 0.5",
        "UPDATE slices SET period = period + 0.5, last_period = last_period + 0.5",
    };
    for (size_t i = 0; i < HST_LENGTH(cases); i++)
        expect(cases[i], "compact --keep traces=1s,fine=1s,", HST_EXIT_ERROR, "");
}

static void no_command_minds_extreme_values(void **state UNUSED)
{
    static const char *const cases[] = {
        "UPDATE run_rows SET last_period = " MIN ", last_sequence = " MAX ", period_ns = " MIN,
        "UPDATE run_rows SET start_ns = " MIN ", end_ns = " MAX ", period_ns = " MAX "\n"
        "UPDATE slices SET start_ns = " MIN ", end_ns = " MAX ", duration_ns = " MAX
        " WHERE some(1)",
        "UPDATE slices SET start_ns = " MAX " - 1, end_ns = " MIN " WHERE some(6)",
        "UPDATE counter_rows SET delta = " MAX ", total = " MIN "\n"
        "UPDATE gauge_rows SET min = 9e999, mean = -9e999, weight_ns = " MAX "\n"
        "UPDATE pmu_rows SET value = " MAX ", enabled_ns = " MAX ", running_ns = 1\n"
        "UPDATE op_rows SET calls = " MAX ", count = " MAX ", total_ns = " MIN ","
        " histogram = histogram_of(" MAX " - 1, " MAX ")\n"
        "UPDATE open_span_rows SET age_ns = " MIN ", depth = " MAX "\n"
        "UPDATE incident_rows SET time_ns = " MIN ", pin_from_ns = " MAX,
        "UPDATE trace_blocks SET data = spoil(data, 2, 'duration_ns', " MAX ")\n"
        "UPDATE trace_blocks SET data = spoil(data, 5, 'start_ns', " MIN ")\n"
        "UPDATE trace_blocks SET data = spoil(data, 9, 'value', 9e999)",
        "UPDATE run_series SET name = 99 WHERE some(17)\nDELETE FROM virtual_processes",
        "DELETE FROM store_settings\nDELETE FROM modules\nDELETE FROM shares",
    };
    for (size_t i = 0; i < HST_LENGTH(cases); i++)
        expect(cases[i], "", ANY_STATUS, "");
}

static void more_buckets_than_an_answer_may_have_are_refused_at_once(void **state UNUSED)
{
    expect("UPDATE slices SET start_ns = " MAX " - 1 WHERE some(8)", "trend get", HST_EXIT_ERROR,
           "far outside the time that is covered");
    expect("UPDATE trace_blocks SET data = spoil(data, 5, 'start_ns', 0)", "queues --every",
           HST_EXIT_ERROR, "a million rows");
}

static void a_run_with_no_id_claims_no_segment(void **state UNUSED)
{
    expect("UPDATE run_rows SET id = '' WHERE state = 'running'", "recover", HST_EXIT_ERROR,
           "the id of a run is damaged");
}

int main(void)
{
    /* A hang ends the test, however busy the machine is. */
    setrlimit(RLIMIT_CPU, &(struct rlimit){240, 240});
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_command_has_work_to_do_on_the_sound_store),
        cmocka_unit_test(a_table_that_computes_is_refused),
        cmocka_unit_test(a_users_own_table_may_compute_and_is_never_run),
        cmocka_unit_test(no_command_runs_a_view_or_a_trigger),
        cmocka_unit_test(pages_that_are_used_again_and_again_are_damage),
        cmocka_unit_test(a_file_that_is_cut_short_is_refused),
        cmocka_unit_test(a_block_that_would_unpack_to_terabytes_is_damage),
        cmocka_unit_test(a_stack_that_is_its_own_caller_is_damage),
        cmocka_unit_test(a_stack_of_any_depth_is_read),
        cmocka_unit_test(upkeep_that_can_get_nowhere_ends),
        cmocka_unit_test(no_command_minds_extreme_values),
        cmocka_unit_test(more_buckets_than_an_answer_may_have_are_refused_at_once),
        cmocka_unit_test(a_run_with_no_id_claims_no_segment),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
