#include "tests/unit/sample_store.h"

static void assert_sql_fails(struct hst_catalog *catalog, const char *sql, const char *part)
{
    struct hst_buffer rows = {0};
    struct hst_error err = {0};
    if (try_user_sql(catalog, sql, &rows, &err) != HST_EINVAL || !strstr(err.message, part))
        fail_msg("%s: gave '%s'", sql, err.message);
    hst_buffer_free(&rows);
}

/* One store is queried in place and several through a copy, so each check is made both ways. */
static void check_both_ways(void (*check)(struct hst_catalog *catalog))
{
    store_sample_run("a.db", "n1");
    copy_store("a.db", "copy.db");
    struct hst_catalog catalogs[] = {open_catalog("a.db"), open_catalog("a.db", "copy.db")};
    for (size_t i = 0; i < HST_LENGTH(catalogs); i++) {
        check(&catalogs[i]);
        hst_catalog_close(&catalogs[i]);
    }
}

#define FIRST_COLUMNS "node,pid,run,period,last_period,generation,start_ns,end_ns,"
#define COLUMNS_OF(view) "SELECT group_concat(name) FROM pragma_table_info('" view "')"

static const char *const views[][2] = {
    {COLUMNS_OF("counters"), FIRST_COLUMNS "name,labels,delta,total\n"},
    {COLUMNS_OF("gauges"), FIRST_COLUMNS "name,labels,last,min,mean,max\n"},
    {COLUMNS_OF("ops"),
     FIRST_COLUMNS "name,labels,kind,outcome,calls,count,total_ns,min_ns,max_ns,histogram\n"},
    {COLUMNS_OF("pmu_counts"), FIRST_COLUMNS "name,value,enabled_ns,running_ns,labels\n"},
    {COLUMNS_OF("pmu_samples"), FIRST_COLUMNS "tid,name,stack,weight\n"},
    {"SELECT node, pid, period, last_period, generation, start_ns, end_ns - start_ns, labels,"
     " delta, total FROM counters WHERE name = 'hits' AND period = 3",
     "n1|100|3|3|0|1772323202000000000|1000000000|{\"peer\":\"a\"}|3|6\n"},
    {"SELECT last, min, mean, max FROM gauges WHERE period = 2", "2.0|0.0|0.5|9.0\n"},
    {"SELECT kind, outcome, calls, count, total_ns, min_ns, max_ns, typeof(histogram) FROM ops"
     " WHERE period = 2 ORDER BY calls",
     "span|fail|1|0|-|-|-|null\nspan|ok|3|3|120|20|60|blob\n"},
    {"SELECT name, value, enabled_ns, running_ns FROM pmu_counts WHERE period = 2",
     "page-faults|2|8|4\n"},
    {"SELECT tid, stack, weight FROM pmu_samples WHERE period = 2", "7|main;work|500\n"},
    {"SELECT labels, state, sum(delta) FROM runs JOIN (SELECT run, delta FROM counters) USING "
     "(run)",
     "{\"role\":\"web\"}|exited|7\n"},
};

static void stock_sqlite_reads_the_public_views(void **state UNUSED)
{
    store_sample_run("a.db", "n1");
    sqlite3 *db;
    assert_int_equal(sqlite3_open_v2("a.db", &db, SQLITE_OPEN_READONLY, NULL), SQLITE_OK);
    for (size_t i = 0; i < HST_LENGTH(views); i++) {
        sqlite3_stmt *statement;
        struct hst_buffer rows = {0};
        assert_int_equal(sqlite3_prepare_v2(db, views[i][0], -1, &statement, NULL), SQLITE_OK);
        while (sqlite3_step(statement) == SQLITE_ROW)
            add_row_text(&rows, statement);
        assert_string_equal(hst_buffer_text(&rows), views[i][1]);
        hst_buffer_free(&rows);
        sqlite3_finalize(statement);
    }
    sqlite3_close(db);
}

static void check_views(struct hst_catalog *all)
{
    for (size_t i = 0; i < HST_LENGTH(views); i++)
        assert_sql_gives(all, views[i][0], views[i][1]);
    assert_sql_gives(all, COLUMNS_OF("trace_events") " WHERE cid < 16",
                     FIRST_COLUMNS "tid,name,kind,ts_ns,duration_ns,outcome,id,args\n");
    assert_sql_gives(all,
                     "SELECT type, count(*), name, total(duration_ns) FROM trace_events GROUP BY 1",
                     "span|3|get|90.0\nunfinished|1|get|0.0\n");
}

static void user_sql_sees_the_same_views_and_the_trace(void **state UNUSED)
{
    check_both_ways(check_views);
}

static void check_writes(struct hst_catalog *all)
{
    const char *const writes[] = {
        "ATTACH 'new.db' AS new",
        "VACUUM INTO 'new.db'",
        "VACUUM",
        "CREATE TABLE t (x)",
        "CREATE TEMP TABLE t (x)",
        "COMMIT",
        "PRAGMA user_version = 9",
        "PRAGMA page_size = 512",
        "PRAGMA journal_mode = DELETE",
        "PRAGMA writable_schema = ON",
        "PRAGMA wal_checkpoint",
        "VACUUM INTO (SELECT 'new.db' FROM pragma_page_size)",
    };
    for (size_t i = 0; i < HST_LENGTH(writes); i++)
        assert_sql_fails(all, writes[i], "can only read");
    assert_sql_fails(all,
                     all->paths.count == 1 ? "DELETE FROM counter_rows" : "DELETE FROM counters",
                     "can only read");
    assert_sql_fails(all, "SELECT 1; ; VACUUM INTO 'new.db'", "one SQL statement");
    assert_sql_fails(all, "SELECT load_extension('none')", "not authorized");
    assert_int_equal(access("new.db", F_OK), -1);
    assert_sql_gives(all, "SELECT sum(delta) FROM counters; -- still there", "7\n");
}

static void all_but_reading_is_refused(void **state UNUSED)
{
    check_both_ways(check_writes);
}

static void check_reads(struct hst_catalog *all)
{
    assert_sql_gives(all, "SELECT key, value FROM runs, json_each(labels)", "role|web\n");
    assert_sql_gives(all, "SELECT count(*) FROM gauges WHERE pid = '100' AND last = '2'", "1\n");
    assert_sql_gives(all, "PRAGMA Quick_Check", "ok\n");
    assert_sql_gives(all, "PRAGMA journal_mode", all->paths.count == 1 ? "wal\n" : "delete\n");
    assert_sql_gives(all,
                     "WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < 4)"
                     " SELECT sum(i) FROM n",
                     "10\n");
}

static void ordinary_reading_is_allowed(void **state UNUSED)
{
    check_both_ways(check_reads);
}

static void check_mistakes(struct hst_catalog *all)
{
    assert_sql_fails(all, " -- nothing", "empty");
    assert_sql_fails(all, "SELEC 1", "syntax error");
    assert_sql_fails(all, "SELECT * FROM guages", "did you mean 'gauges'");
    assert_sql_fails(all, "SELECT nme FROM gauges", "no such column: nme");
    assert_sql_gives(all, "SELECT count(*) FROM gauges", "3\n");
}

static void a_mistake_is_explained_and_does_not_spoil_the_next_query(void **state UNUSED)
{
    check_both_ways(check_mistakes);
}

/* The timed calls are 10, 20, 20, 30, 30, 40, 60, 60 and 90. */
static void check_percentiles(struct hst_catalog *all)
{
    assert_sql_gives(all,
                     "SELECT hst_percentile(histogram, 0), hst_percentile(histogram, 50),"
                     " hst_percentile(histogram, 66.6), hst_percentile(histogram, 66.7),"
                     " hst_percentile(histogram, 100) FROM ops",
                     "10|30|40|60|90\n");
    assert_sql_gives(all, "SELECT hst_percentile(histogram, 50) FROM ops GROUP BY outcome",
                     "-\n30\n");
    assert_sql_gives(all, "SELECT hst_percentile(histogram, 50) FROM ops WHERE 0", "-\n");
    assert_sql_fails(all, "SELECT hst_percentile(histogram, 100.1) FROM ops", "0 to 100");
    assert_sql_fails(all, "SELECT hst_percentile(histogram, 'p99') FROM ops", "0 to 100");
    assert_sql_fails(all, "SELECT hst_percentile(histogram, period) FROM ops", "differs");
    assert_sql_fails(all, "SELECT hst_percentile(max_ns, 99) FROM ops", "not a histogram");
}

static void hst_percentile_merges_histograms(void **state UNUSED)
{
    check_both_ways(check_percentiles);
}

static void more_stores_than_sqlite_can_attach_are_queried_as_one(void **state UNUSED)
{
    struct hst_catalog all = {0};
    for (int i = 0; i < 12; i++) {
        const char *path = hst_arena_printf(&all.arena, "%d.db", i);
        store_sample_run(path, path);
        assert_true(hst_array_push(&all.paths, path));
    }
    assert_ok(hst_catalog_load(&all, &err));
    assert_sql_gives(&all, "SELECT count(DISTINCT node), sum(delta) FROM counters", "12|84\n");
    hst_catalog_close(&all);
}

static void views_show_each_moment_once_at_the_finest_tier_that_is_left(void **state UNUSED)
{
    struct test_run run = start_run("a.db", (struct hst_run){0});
    uint32_t series = declare(&run, HST_COUNTER, "c", NULL);
    const int64_t slices[][3] = {{HST_TIER_HOUR, 1, 4},
                                 {HST_TIER_MINUTE, 1, 2},
                                 {HST_TIER_MINUTE, 3, 4},
                                 {HST_TIER_FINE, 3, 3},
                                 {HST_TIER_FINE, 4, 4}};
    for (size_t i = 0; i < HST_LENGTH(slices); i++) {
        add_count(&run, series, 1);
        close_slice(&run, (struct hst_slice){.tier = (enum hst_tier)slices[i][0],
                                             .period = slices[i][1],
                                             .last_period = slices[i][2]});
    }
    end_run(&run);
    struct hst_catalog all = open_catalog("a.db");
    assert_sql_gives(&all, "SELECT period, last_period FROM counters ORDER BY 1",
                     "1|2\n3|3\n4|4\n");
    hst_catalog_close(&all);
}

#define ENDLESS " AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT i FROM n"

static void views_that_are_stored_in_the_file_are_never_run(void **state UNUSED)
{
    store_sample_run("a.db", "n1");
    run_foreign_sql("a.db", "DROP VIEW counters; DROP VIEW finest_slices;"
                            "CREATE VIEW counters" ENDLESS "; CREATE VIEW finest_slices" ENDLESS);
    struct hst_catalog all = open_catalog("a.db");
    assert_sql_gives(&all, "SELECT sum(delta) FROM counters", "7\n");
    assert_sql_fails(&all, "SELECT count(*) FROM main.counters", ""); /* SQLite's words vary. */
    hst_catalog_close(&all);

    run_foreign_sql("a.db", "DROP TABLE counter_rows;"
                            "CREATE VIEW counter_rows (tier, slice, series, delta, total)" ENDLESS);
    all = open_catalog("a.db");
    assert_sql_fails(&all, "SELECT sum(delta) FROM counters", "");
    struct hst_scan scan = {0};
    assert_fails(try_scan(&all, (struct question){0}, &scan, &err), HST_EFORMAT, "a.db");
    hst_scan_free(&scan);
    hst_catalog_close(&all);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(stock_sqlite_reads_the_public_views),
        scratch_test(user_sql_sees_the_same_views_and_the_trace),
        scratch_test(all_but_reading_is_refused),
        scratch_test(ordinary_reading_is_allowed),
        scratch_test(a_mistake_is_explained_and_does_not_spoil_the_next_query),
        scratch_test(hst_percentile_merges_histograms),
        scratch_test(more_stores_than_sqlite_can_attach_are_queried_as_one),
        scratch_test(views_show_each_moment_once_at_the_finest_tier_that_is_left),
        scratch_test(views_that_are_stored_in_the_file_are_never_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
