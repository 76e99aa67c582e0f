/* Which files a reader opens, and what it gives besides cells. */
#include "store/read/details.h"
#include "tests/unit/sample_store.h"
#include "tests/unit/scan_text.h"

#include <dirent.h>
#include <glob.h>
#include <sys/fsuid.h>

static int count_entries(const char *path)
{
    DIR *folder = opendir(path);
    if (!folder)
        fail_now("cannot list %s", path);
    int count = -2;
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static void write_file(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    assert_true(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static void what_is_no_store_is_refused_and_nothing_is_created(void **state UNUSED)
{
    struct hst_store *store;
    write_file("notes.txt", "Some notes, which are no database.\n");
    run_foreign_sql("other.db", "PRAGMA journal_mode = WAL; CREATE TABLE run_rows (x)");
    assert_fails(hst_store_open_reader("notes.txt", &store, &err), HST_EFORMAT, "not a hindstat");
    assert_fails(hst_store_open_reader("other.db", &store, &err), HST_EFORMAT, "not a hindstat");
    assert_fails(hst_store_open_reader("none.db", &store, &err), HST_EACCESS, "none.db");
    assert_fails(hst_store_open_reader(".", &store, &err), HST_EFORMAT, "not a regular file");
    assert_int_equal(count_entries("."), 2);
}

static void an_empty_file_is_a_store_with_no_runs(void **state UNUSED)
{
    write_file("a.db", "");
    struct hst_catalog all = open_catalog("a.db");
    assert_cells(&all, "", .type = HST_COUNTER);
    assert_sql_gives(&all, "SELECT count(*) FROM counters", "0\n");
    hst_catalog_close(&all);
    struct stat status;
    assert_true(stat("a.db", &status) == 0 && status.st_size == 0);
}

static void a_newer_store_is_read_only_if_it_says_that_we_can(void **state UNUSED)
{
    struct hst_store *store;
    store_sample_run("a.db", "n1");
    run_foreign_sql("a.db", "PRAGMA user_version = 999");
    assert_fails(hst_store_open_reader("a.db", &store, &err), HST_EFORMAT, "too new");
    run_foreign_sql("a.db", "INSERT INTO format_versions VALUES (999, 998, 1)");
    assert_fails(hst_store_open_reader("a.db", &store, &err), HST_EFORMAT, "version 999");

    run_foreign_sql("a.db", "UPDATE format_versions SET oldest_reader = 1, oldest_writer = 999;"
                            "ALTER TABLE counter_rows ADD COLUMN novelty INTEGER");
    struct hst_catalog all = open_catalog("a.db");
    assert_cells(&all, "hits=6", .pattern = "hits");
    hst_catalog_close(&all);
}

/* Root may write anywhere, so it opens the store as another user. */
static void assert_read_without_writing(const char *path, const char *expected)
{
    enum { NOBODY = 65534 };
    glob_t files;
    assert_int_equal(glob("*", 0, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++)
        assert_int_equal(chmod(files.gl_pathv[i], 0444), 0);
    globfree(&files);
    assert_int_equal(chmod(".", 0555), 0);
    setfsuid(NOBODY);
    bool can_write = mkdir("probe", 0700) == 0;
    struct hst_catalog all = {0};
    struct hst_error failure = {0};
    if (hst_array_push(&all.paths, path) && !can_write)
        hst_catalog_load(&all, &failure);
    setfsuid(geteuid());
    if (can_write) {
        hst_catalog_close(&all);
        skip_because("this user cannot be kept from writing");
    }
    assert_string_equal(failure.message, "");
    assert_cells(&all, expected, .pattern = "hits");
    assert_sql_gives(&all, "SELECT count(*) FROM runs", "1\n");
    hst_catalog_close(&all);
}

static void a_store_is_read_where_nothing_can_be_written(void **state UNUSED)
{
    store_sample_run("a.db", "n1");
    assert_read_without_writing("a.db", "hits=6");
}

static void a_read_only_store_needs_no_side_files_whatever_its_name(void **state UNUSED)
{
    store_sample_run("a.db", "n1");
    assert_int_equal(rename("a.db", "50% a?b#c.db") | unlink("a.db-wal") | unlink("a.db-shm"), 0);
    assert_read_without_writing("50% a?b#c.db", "hits=6");
}

static void a_read_only_store_gives_the_commits_that_are_still_in_its_wal(void **state UNUSED)
{
    struct test_run run = start_run("a.db", (struct hst_run){0});
    add_count(&run, declare(&run, HST_COUNTER, "hits", NULL), 5);
    close_period(&run, HST_SECOND);
    hst_store_close(run.store);
    struct stat status;
    assert_true(stat("a.db-wal", &status) == 0 && status.st_size > 0);
    assert_read_without_writing("a.db", "hits=5");
}

static void a_reader_sees_one_state_until_it_is_released(void **state UNUSED)
{
    struct test_run run = start_run("a.db", (struct hst_run){0});
    uint32_t series = declare(&run, HST_COUNTER, "c", NULL);
    add_count(&run, series, 1);
    close_period(&run, HST_SECOND);
    struct hst_catalog all = open_catalog("a.db");
    add_count(&run, series, 2);
    close_period(&run, HST_SECOND);
    end_run(&run);
    assert_cells(&all, "c=1", .type = HST_COUNTER);
    hst_catalog_release(&all);
    assert_cells(&all, "c=3", .type = HST_COUNTER);
    hst_catalog_close(&all);
}

static void many_stores_take_no_more_descriptors_than_one(void **state UNUSED)
{
    store_sample_run("a.db", "n1");
    store_sample_run("b.db", "n2");
    struct hst_catalog all = open_catalog("a.db");
    int with_one = count_entries("/proc/self/fd");
    hst_catalog_close(&all);
    all = open_catalog("a.db", "b.db");
    assert_cells(&all, "hits=12", .pattern = "hits");
    assert_int_equal(count_entries("/proc/self/fd"), with_one);
    hst_catalog_close(&all);
}

static void add_period(const struct hst_trace_event *event, int64_t period, void *sum)
{
    assert_int_equal(event->start_ns, T0 + (period - 1) * HST_SECOND);
    *(int64_t *)sum += period;
}

static void a_runs_details_come_back_as_they_were_stored(void **state UNUSED)
{
    store_sample_run("a.db", "n1");
    struct hst_catalog all = open_catalog("a.db");
    const struct hst_stored_run *run = all.runs.items[0];

    struct hst_snapshot open = {0};
    assert_ok(hst_catalog_open_spans(&all, run, T0 + 2 * HST_SECOND, &open, &err));
    assert_int_equal(open.open_spans.count, 1);
    assert_int_equal(open.open_spans.items[0].age_ns, 2000);
    assert_string_equal(open.threads.items[0].name, "worker");
    hst_snapshot_free(&open);

    hst_period_list periods = {0};
    assert_ok(hst_catalog_last_periods(&all, run, 2, &periods, &err));
    assert_true(periods.count == 2 && periods.items[0].period == 3);
    hst_array_free(&periods);

    hst_incident_list incidents = {0};
    assert_ok(hst_catalog_incidents(&all, run, &incidents, &err));
    assert_true(incidents.count == 3 && incidents.items[1].period == 2);
    assert_int_equal(incidents.items[1].events, 1);
    hst_array_free(&incidents);

    int64_t sum = 0;
    assert_ok(hst_catalog_each_event(&all, run, 2, add_period, &sum, &err));
    assert_int_equal(sum, 2 + 3);

    struct hst_store_summary summary;
    assert_ok(hst_catalog_summary(&all, 0, &summary, &err));
    assert_true(summary.runs == 1 && summary.periods == 3 && summary.series == 6);
    assert_true(summary.trace_events == 3 && summary.pmu_samples == 6 && summary.incidents == 3);
    hst_catalog_close(&all);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(what_is_no_store_is_refused_and_nothing_is_created),
        scratch_test(an_empty_file_is_a_store_with_no_runs),
        scratch_test(a_newer_store_is_read_only_if_it_says_that_we_can),
        scratch_test(a_store_is_read_where_nothing_can_be_written),
        scratch_test(a_read_only_store_needs_no_side_files_whatever_its_name),
        scratch_test(a_read_only_store_gives_the_commits_that_are_still_in_its_wal),
        scratch_test(a_reader_sees_one_state_until_it_is_released),
        scratch_test(many_stores_take_no_more_descriptors_than_one),
        scratch_test(a_runs_details_come_back_as_they_were_stored),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
