/*
 * Each allocation of the read path fails in turn. The answer must then be "out of memory", or else
 * the whole, right answer, and nothing may be left allocated.
 */
#include "store/read/details.h"
#include "store/read/verify.h"
#include "tests/unit/failing_allocations.h"
#include "tests/unit/sample_store.h"
#include "tests/unit/scan_text.h"

enum allocation { OURS, SQLITE_PAGES, SQLITE_OTHERS, KINDS };

static struct faults {
    enum allocation kind;
    int64_t left; /* The allocation of that kind that brings this to 0 fails. */
} faults;

static bool kind_fails(enum allocation kind)
{
    return kind == faults.kind && faults.left && --faults.left == 0;
}

static bool allocation_fails(void)
{
    return kind_fails(OURS);
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names. */
char *__real_strdup(const char *text);

char *__wrap_strdup(const char *text)
{
    return allocation_fails() ? NULL : __real_strdup(text);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static sqlite3_mem_methods sqlite_memory;

static void *sqlite_allocate(int size)
{
    return kind_fails(size >= 16384 ? SQLITE_PAGES : SQLITE_OTHERS) ? NULL
                                                                    : sqlite_memory.xMalloc(size);
}

static void *sqlite_reallocate(void *block, int size)
{
    return kind_fails(SQLITE_OTHERS) ? NULL : sqlite_memory.xRealloc(block, size);
}

/* Reads something, and describes it in `out`, which has room enough. */
typedef int (*reading)(struct hst_catalog *all, struct hst_buffer *out, struct hst_error *err);

static int read_cells(struct hst_catalog *all, struct hst_buffer *out, struct hst_error *err)
{
    const struct question questions[] = {
        {.ungrouped = true, .since_ns = T0 + HST_SECOND},
        {.type = HST_GAUGE, .by = {"role"}},
        {.type = HST_OP, .by = {"node"}, .every_ns = 2 * HST_SECOND},
    };
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < HST_LENGTH(questions); i++) {
        struct hst_scan scan = {0};
        rc = try_scan(all, questions[i], &scan, err);
        hst_array_each (cell, &scan.cells) {
            add_cell_text(out, *cell, &questions[i]);
            hst_buffer_printf(out, " %" PRId64 " %d;", (*cell)->covered_ns, (*cell)->unit != NULL);
        }
        hst_buffer_printf(out, "%zu", scan.coverage.losses.count);
        hst_scan_free(&scan);
    }
    return rc;
}

static int read_sql(struct hst_catalog *all, struct hst_buffer *out, struct hst_error *err)
{
    struct hst_user_query query = {0};
    int rc = hst_user_query_start(all,
                                  "SELECT hst_percentile(histogram, 50) + count(name) +"
                                  " (SELECT count(name) FROM trace_events) FROM ops",
                                  &query, err);
    while (rc >= 0 && (rc = hst_user_query_next(&query, err)) > 0)
        hst_buffer_printf(out, "%d", sqlite3_column_int(query.statement, 0));
    hst_user_query_close(&query);
    return rc;
}

static void describe_event(const struct hst_trace_event *event, int64_t period, void *out)
{
    hst_buffer_printf(out, "%" PRId64 " %" PRId64 ";", period, event->duration_ns);
}

static int read_details(struct hst_catalog *all, struct hst_buffer *out, struct hst_error *err)
{
    const struct hst_stored_run *run = all->runs.items[0];
    struct hst_snapshot open = {0};
    hst_period_list periods = {0};
    hst_incident_list incidents = {0};
    int rc = hst_catalog_open_spans(all, run, INT64_MAX, &open, err);
    if (rc == 0)
        rc = hst_catalog_last_periods(all, run, 2, &periods, err);
    if (rc == 0)
        rc = hst_catalog_incidents(all, run, &incidents, err);
    if (rc == 0)
        rc = hst_catalog_each_event(all, run, 1, describe_event, out, err);
    hst_buffer_printf(out, "%zu %zu %zu %zu %zu", open.series.count, open.threads.count,
                      open.open_spans.count, periods.count, incidents.count);
    hst_snapshot_free(&open);
    hst_array_free(&periods);
    hst_array_free(&incidents);
    return rc;
}

static int read_findings(struct hst_catalog *all, struct hst_buffer *out, struct hst_error *err)
{
    struct hst_store *store;
    struct hst_verification results[HST_VERIFICATIONS];
    int rc = hst_catalog_store(all, 0, &store, err);
    if (rc == 0)
        rc = hst_store_verify(store, results, err);
    for (size_t i = 0; rc == 0 && i < HST_VERIFICATIONS; i++)
        hst_buffer_printf(out, "%" PRId64 " %s;", results[i].checked, results[i].first_fault);
    return rc;
}

static int attempt(reading read, size_t stores, struct faults planned, struct hst_buffer *out,
                   struct hst_error *err)
{
    const char *const paths[] = {"a.db", "b.db"};
    struct hst_catalog all = {0};
    for (size_t i = 0; i < stores && i < HST_LENGTH(paths); i++)
        assert_true(hst_array_push(&all.paths, paths[i]));
    hst_buffer_clear(out);
    assert_non_null(hst_buffer_room(out, 4096));
    faults = planned;
    int rc = hst_catalog_load(&all, err);
    if (rc == 0)
        rc = read(&all, out, err);
    hst_catalog_close(&all);
    return rc;
}

static void fail_allocations(reading read, size_t stores, enum allocation kind,
                             const char *expected)
{
    struct hst_buffer answer = {0};
    struct hst_error err;
    attempt(read, stores, (struct faults){kind, INT64_MAX}, &answer, &err);
    int64_t count = INT64_MAX - faults.left;
    int64_t stride = kind == OURS ? 1 : count / rounds(20) + 1; /* SQLite makes thousands. */
    int64_t refusals = 0;
    for (int64_t n = 1 + random_below(stride); n <= count; n += stride) {
        int rc = attempt(read, stores, (struct faults){kind, n}, &answer, &err);
        faults.left = 0;
        refusals += rc < 0;
        if (rc < 0 ? rc != HST_ENOMEM : strcmp(hst_buffer_text(&answer), expected) != 0)
            fail_msg("allocation %" PRId64 " of kind %d: %s", n, kind,
                     rc < 0 ? err.message : hst_buffer_text(&answer));
        assert_int_equal(sqlite3_memory_used(), 0); /* Ours are for the leak sanitizer to see. */
    }
    assert_true(refusals > 0);
    hst_buffer_free(&answer);
}

static void fail_each_allocation(reading read, size_t stores)
{
    store_sample_run("a.db", "n1");
    store_sample_run("b.db", "n2");
    struct hst_buffer expected = {0};
    assert_ok(attempt(read, stores, (struct faults){0}, &expected, &err));
    for (enum allocation kind = OURS; kind < KINDS; kind++)
        fail_allocations(read, stores, kind, hst_buffer_text(&expected));
    hst_buffer_free(&expected);
}

static void a_scan_survives_lack_of_memory(void **state UNUSED)
{
    fail_each_allocation(read_cells, 2);
}

static void sql_on_one_store_survives_lack_of_memory(void **state UNUSED)
{
    fail_each_allocation(read_sql, 1);
}

static void sql_on_two_stores_survives_lack_of_memory(void **state UNUSED)
{
    fail_each_allocation(read_sql, 2);
}

static void details_survive_lack_of_memory(void **state UNUSED)
{
    fail_each_allocation(read_details, 1);
}

static void lack_of_memory_is_not_reported_as_damage(void **state UNUSED)
{
    fail_each_allocation(read_findings, 1);
}

int main(void)
{
    sqlite3_config(SQLITE_CONFIG_GETMALLOC, &sqlite_memory);
    sqlite3_mem_methods failing = sqlite_memory;
    failing.xMalloc = sqlite_allocate;
    failing.xRealloc = sqlite_reallocate;
    sqlite3_config(SQLITE_CONFIG_MALLOC, &failing);
    const struct CMUnitTest tests[] = {
        scratch_test(a_scan_survives_lack_of_memory),
        scratch_test(sql_on_one_store_survives_lack_of_memory),
        scratch_test(sql_on_two_stores_survives_lack_of_memory),
        scratch_test(details_survive_lack_of_memory),
        scratch_test(lack_of_memory_is_not_reported_as_damage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
