/* Each kind of damage is found by hst_store_verify, and refused by a scan that meets it. */
#include "store/read/verify.h"
#include "tests/unit/sample_store.h"

#include <fcntl.h>

static void verify(const char *path, struct hst_verification out[HST_VERIFICATIONS])
{
    struct hst_store *store;
    assert_ok(hst_store_open_reader(path, &store, &err));
    assert_ok(hst_store_verify(store, out, &err));
    hst_store_close(store);
}

static void assert_found(const char *path, const char *subject, const char *part)
{
    struct hst_verification results[HST_VERIFICATIONS];
    verify(path, results);
    for (size_t i = 0; i < HST_VERIFICATIONS; i++)
        if (strcmp(results[i].subject, subject) == 0 && results[i].faults) {
            assert_contains(results[i].first_fault, part);
            return;
        }
    fail_msg("%s: no fault in %s, where '%s' was expected", path, subject, part);
}

static void a_sound_store_has_no_fault(void **state UNUSED)
{
    store_sample_run("a.db", "n1");
    struct test_run run = start_run("a.db", (struct hst_run){0});
    uint32_t counter = declare(&run, HST_COUNTER, "huge", NULL);
    uint32_t op = declare(&run, HST_OP, "long", NULL);
    for (int i = 0; i < 4; i++) {
        add_count(&run, counter, INT64_MAX - i);
        add_calls(&run, op, HST_OK, DURATIONS(0, INT64_MAX, INT64_MAX));
        close_period(&run, HST_SECOND);
        if (i == 1)
            reset_totals(&run);
    }
    end_run(&run);
    roll_up("a.db");
    struct hst_verification results[HST_VERIFICATIONS];
    verify("a.db", results);
    for (size_t i = 0; i < HST_VERIFICATIONS; i++) {
        assert_string_equal(results[i].first_fault, "");
        assert_true(results[i].checked > 0);
    }
}

static const struct damage {
    const char *sql, *subject, *fault;
    bool stops_a_scan; /* Of ops. */
} damages[] = {
    {"DELETE FROM slices WHERE period = 3", "pages", "missing row of slices", false},
    {"UPDATE sample_rows SET hits = x'0003'", "samples", "disagree with its weight", false},
    {"UPDATE stacks SET caller = key", "samples", "lacks its caller", false},
    {"DELETE FROM stacks", "pages", "missing row of stacks", false},
    {"UPDATE run_rows SET state = 'lost'", "names", "damaged state or labels", true},
    {"UPDATE run_rows SET labels = '{'", "names", "damaged state or labels", true},
    {"UPDATE series_names SET kind = 'odd'", "names", "the series get", true},
    {"UPDATE series_names SET labels = 'a=b'", "names", "damaged type or labels", true},
    {"DELETE FROM run_series WHERE series = 2", "names", "gauge_rows belongs to no series", false},
    {"UPDATE open_span_rows SET series = 99", "names", "open_span_rows", false},
    {"DELETE FROM slices WHERE period = 2", "periods", "period 3 follows period 1", false},
    {"UPDATE slices SET last_period = 2 WHERE period = 1", "periods", "2 follows period 2", false},
    {"UPDATE slices SET duration_ns = -1", "periods", "out of range", true},
    {"UPDATE slices SET tier = 9", "periods", "out of range", false},
    {"UPDATE run_rows SET last_period = 2", "periods", "period 3 is out of range", false},
    {"UPDATE op_rows SET tier = 1", "periods", "op_rows is not in the tier", false},
    {"UPDATE counter_rows SET delta = 1 WHERE delta = 2", "totals", "from 1 by 1 to 3", false},
    {"DELETE FROM counter_rows WHERE total = 1", "totals", "from 0 by 2 to 3", false},
    {"UPDATE op_rows SET histogram = x'06'", "histograms", "cannot be read", true},
    {"UPDATE op_rows SET histogram = NULL", "histograms", "cannot be read", true},
    {"UPDATE op_rows SET outcome = 5 WHERE outcome = 1", "histograms", "cannot be read", true},
    {"UPDATE op_rows SET calls = 2", "histograms", "cannot be read", true},
    {"UPDATE op_rows SET count = 2 WHERE count", "histograms", "disagrees", true},
    {"UPDATE op_rows SET total_ns = total_ns + 1", "histograms", "disagrees", false},
    {"UPDATE op_rows SET min_ns = min_ns - 1", "histograms", "disagrees", false},
    {"UPDATE op_rows SET max_ns = max_ns + 1", "histograms", "disagrees", false},
    {"UPDATE op_rows SET count = 0", "histograms", "disagrees", false},
    {"DROP TABLE op_rows", "histograms", "no such table", true},
    {"UPDATE trace_blocks SET data = substr(data, 1, length(data) - 1)", "trace blocks", "block 1",
     false},
    {"UPDATE trace_blocks SET events = 2 WHERE number = 2", "trace blocks", "block 2", false},
    {"UPDATE trace_blocks SET last_ns = first_ns", "trace blocks", "is damaged", false},
};

static int scan_ops(const char *path)
{
    struct hst_catalog catalog = {0};
    struct hst_scan scan = {0};
    struct hst_error err;
    assert_true(hst_array_push(&catalog.paths, path));
    int rc = hst_catalog_load(&catalog, &err);
    if (rc == 0)
        rc = try_scan(&catalog, (struct question){.type = HST_OP}, &scan, &err);
    if (rc < 0)
        assert_contains(err.message, path);
    hst_scan_free(&scan);
    hst_catalog_close(&catalog);
    return rc;
}

static void each_kind_of_damage_to_rows_is_found(void **state UNUSED)
{
    store_sample_run("a.db", "n1");
    for (size_t i = 0; i < HST_LENGTH(damages); i++) {
        char path[32];
        snprintf(path, sizeof(path), "damage-%zu.db", i);
        copy_store("a.db", path);
        run_foreign_sql(path, damages[i].sql);
        assert_found(path, damages[i].subject, damages[i].fault);
        assert_int_equal(scan_ops(path), damages[i].stops_a_scan ? HST_EFORMAT : 0);
    }
}

static void an_overwritten_page_is_a_finding_and_no_failure(void **state UNUSED)
{
    store_sample_run("a.db", "n1");
    struct hst_catalog all = open_catalog("a.db");
    struct hst_buffer offset = {0};
    assert_ok(try_user_sql(&all,
                           "SELECT (rootpage - 1) * page_size FROM sqlite_schema, pragma_page_size"
                           " WHERE name = 'op_rows'",
                           &offset, &err));
    hst_catalog_close(&all);
    int fd = open("a.db", O_WRONLY);
    assert_int_equal(pwrite(fd, "overwritten", 11, strtol(hst_buffer_text(&offset), NULL, 10)), 11);
    close(fd);
    hst_buffer_free(&offset);

    assert_found("a.db", "pages", "age ");
    assert_found("a.db", "histograms", "malformed");
    assert_int_equal(scan_ops("a.db"), HST_EFORMAT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(a_sound_store_has_no_fault),
        scratch_test(each_kind_of_damage_to_rows_is_found),
        scratch_test(an_overwritten_page_is_a_finding_and_no_failure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
