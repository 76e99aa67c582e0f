#include "store/read/verify.h"

#include "store/base/text.h"
#include "store/file/samples.h"
#include "store/model/histogram.h"
#include "store/model/trace_block.h"
#include "store/read/rows.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#define AND " UNION ALL "
#define IN_EACH_TIERED_TABLE(SELECT)                                                               \
    SELECT("counter_rows")                                                                         \
    AND SELECT("gauge_rows") AND SELECT("op_rows") AND SELECT("pmu_rows") AND SELECT("sample_"     \
                                                                                     "rows")

__attribute__((format(printf, 2, 3))) static void fault(struct hst_verification *result,
                                                        const char *format, ...)
{
    if (result->faults++)
        return;
    va_list args;
    va_start(args, format);
    vsnprintf(result->first_fault, sizeof(result->first_fault), format, args);
    va_end(args);
}

/* Turns the damage that a reader found in one row into a finding, so that the rest is checked. */
static bool was_damaged(struct hst_store *store)
{
    bool damaged = store->failure.code == HST_EFORMAT;
    if (damaged)
        store->failure.code = 0;
    return damaged;
}

/* SQLite lists its findings in lines, and counts a page that it had no memory for among them. */
static void take_findings(struct hst_store *store, const char *text,
                          struct hst_verification *result)
{
    if (strstr(text, "unable to get the page. error code=7"))
        hst_store_fail_memory(store);
    while (*text && strcmp(text, "ok") != 0) {
        size_t length = strcspn(text, "\n");
        if (!hst_starts_with(text, "*** in database"))
            fault(result, "%.*s", (int)length, text);
        text += length + (text[length] == '\n');
    }
}

static void verify_file(struct hst_store *store, struct hst_verification *result)
{
    result->checked = hst_run_sql(store, "PRAGMA page_count").value;
    for (sqlite3_stmt *row = hst_query(store, "PRAGMA integrity_check"); hst_next(store, row);)
        take_findings(store, hst_column_text(row, 0), result);
    for (sqlite3_stmt *row = hst_query(store, "PRAGMA foreign_key_check"); hst_next(store, row);)
        fault(result, "a row of %s refers to a missing row of %s", hst_column_text(row, 0),
              hst_column_text(row, 2));
}

static void verify_names(struct hst_store *store, struct hst_verification *result)
{
    sqlite3_stmt *row = hst_query(store, HST_SELECT_RUNS);
    for (; hst_next(store, row); result->checked++) {
        struct hst_stored_run run = hst_read_run(store, row);
        if (was_damaged(store))
            fault(result, "run %s has a damaged state or labels", run.run.id);
    }
    row = hst_query(store, "SELECT " HST_SERIES_COLUMNS " FROM series_names n");
    for (; hst_next(store, row); result->checked++) {
        struct hst_series series = hst_read_series(store, row);
        if (was_damaged(store))
            fault(result, "the series %.100s has a damaged type or labels", series.name);
    }
#define UNNAMED_IN(table)                                                                          \
    "SELECT '" table "' FROM " table " d JOIN slices s ON s.key = d.slice WHERE NOT EXISTS"        \
    " (SELECT 1 FROM run_series r WHERE r.run = s.run AND r.series = d.series)"
    row = hst_query(store, IN_EACH_TIERED_TABLE(UNNAMED_IN) AND UNNAMED_IN("open_span_rows"));
    while (hst_next(store, row))
        fault(result, "a row of %s belongs to no series", hst_column_text(row, 0));
}

static void verify_periods(struct hst_store *store, struct hst_verification *result)
{
    sqlite3_stmt *row = hst_query(
        store, "SELECT " HST_SLICE_COLUMNS ", (SELECT id FROM run_rows r WHERE r.key = run),"
               " (SELECT r.last_period FROM run_rows r WHERE r.key = run),"
               " lag(last_period) OVER (PARTITION BY run, tier ORDER BY period) FROM slices");
    for (; hst_next(store, row); result->checked++) {
        struct hst_slice slice = hst_read_slice(store, row);
        struct hst_optional before = hst_column_optional(row, 9);
        const char *run = hst_column_text(row, 7);
        if (was_damaged(store) || slice.last_period > sqlite3_column_int64(row, 8))
            fault(result, "run %s: period %" PRId64 " is out of range", run, slice.period);
        else if (before.present && before.value != slice.period - 1)
            fault(result, "run %s: period %" PRId64 " follows period %" PRId64, run, slice.period,
                  before.value);
    }
#define ASTRAY_IN(table)                                                                           \
    "SELECT '" table "' FROM " table " d JOIN slices s ON s.key = d.slice WHERE s.tier != d.tier"
    row = hst_query(store, IN_EACH_TIERED_TABLE(ASTRAY_IN));
    while (hst_next(store, row))
        fault(result, "a row of %s is not in the tier of its period", hst_column_text(row, 0));
}

/* Within a run and generation, each total is the one before plus the delta. */
static void verify_totals(struct hst_store *store, struct hst_verification *result)
{
    sqlite3_stmt *row = hst_query(
        store,
        "SELECT delta, total, lag(total) OVER (PARTITION BY s.run, s.tier, d.series, generation"
        " ORDER BY period), s.period, r.id, n.name,"
        " (SELECT min(period) = 1 FROM slices f WHERE f.run = s.run AND f.tier = s.tier)"
        " FROM counter_rows d JOIN slices s ON s.key = d.slice JOIN run_rows r ON r.key = s.run"
        " JOIN run_series rs ON rs.run = s.run AND rs.series = d.series"
        " JOIN series_names n ON n.key = rs.name");
    for (; hst_next(store, row); result->checked++) {
        int64_t delta = sqlite3_column_int64(row, 0);
        int64_t total = sqlite3_column_int64(row, 1);
        struct hst_optional before = hst_column_optional(row, 2);
        bool is_known = before.present || sqlite3_column_int(row, 6); /* Else the start is gone. */
        if (delta < 0 || total < delta || (is_known && total != hst_add(before.value, delta)))
            fault(result,
                  "run %s, period %" PRId64 ": %.100s went from %" PRId64 " by %" PRId64
                  " to %" PRId64,
                  hst_column_text(row, 4), (int64_t)sqlite3_column_int64(row, 3),
                  hst_column_text(row, 5), before.value, delta, total);
    }
}

static bool agrees(const struct hst_op_row *op, const struct hst_histogram *histogram)
{
    if (!op->count)
        return !op->histogram_size && !op->total_ns;
    hst_int128 least = 0;
    hst_int128 most = 0;
    for (uint32_t bucket = histogram->first; bucket < histogram->end; bucket++) {
        hst_int128 count = histogram->buckets[bucket - histogram->first];
        least = hst_saturate(least + count * hst_bucket_lowest(bucket));
        most = hst_saturate(most + count * hst_bucket_highest(bucket));
    }
    return hst_saturate(histogram->count) == op->count && histogram->min == op->min_ns &&
           histogram->max == op->max_ns && op->total_ns >= least && op->total_ns <= most;
}

static void verify_histograms(struct hst_store *store, struct hst_verification *result)
{
    sqlite3_stmt *row = hst_query(store, "SELECT " HST_OP_COLUMNS ", s.period, r.id FROM op_rows d"
                                         " JOIN slices s ON s.key = d.slice"
                                         " JOIN run_rows r ON r.key = s.run");
    for (; hst_next(store, row); result->checked++) {
        struct hst_op_row op = hst_read_op(store, row, 0);
        struct hst_histogram histogram = {0};
        if (op.count)
            hst_store_check_decoded(
                store, hst_histogram_merge_blob(&histogram, op.histogram, op.histogram_size), "");
        bool damaged = was_damaged(store);
        if (damaged || !agrees(&op, &histogram))
            fault(result, "run %s, period %" PRId64 ": the histogram of series %" PRIu32 " %s",
                  hst_column_text(row, 18), (int64_t)sqlite3_column_int64(row, 17), op.series,
                  damaged ? "cannot be read" : "disagrees with its count, sum, min or max");
        hst_histogram_free(&histogram);
    }
}

static void verify_blocks(struct hst_store *store, struct hst_verification *result)
{
    hst_trace_events events = {0};
    sqlite3_stmt *row = hst_query(store, "SELECT data, events, first_ns, last_ns, number, r.id"
                                         " FROM trace_blocks JOIN run_rows r ON r.key = run");
    for (; hst_next(store, row); result->checked++) {
        const void *data = sqlite3_column_blob(row, 0);
        hst_store_check_decoded(
            store, hst_block_decode(data, (size_t)sqlite3_column_bytes(row, 0), &events), "");
        bool sound = !was_damaged(store) && (int64_t)events.count == sqlite3_column_int64(row, 1);
        hst_array_each (event, &events)
            sound &= event->start_ns >= sqlite3_column_int64(row, 2) &&
                     hst_add(event->start_ns, event->duration_ns) <= sqlite3_column_int64(row, 3);
        if (!sound)
            fault(result, "run %s: trace block %" PRId64 " is damaged", hst_column_text(row, 5),
                  (int64_t)sqlite3_column_int64(row, 4));
    }
    hst_array_free(&events);
}

static void verify_samples(struct hst_store *store, struct hst_verification *result)
{
    hst_hit_list hits = {0};
    sqlite3_stmt *row = hst_query(store, HST_SELECT_SAMPLES);
    for (; hst_next(store, row); result->checked++, hits.count = 0) {
        hst_read_hits(store, row, &hits);
        if (was_damaged(store))
            fault(result, "the addresses in a row of samples disagree with its weight");
    }
    hst_array_free(&hits);
    row = hst_query(store, "SELECT key FROM stacks WHERE caller >= key"
                           " OR (caller AND caller NOT IN (SELECT key FROM stacks))");
    while (hst_next(store, row))
        fault(result, "stack %" PRId64 " lacks its caller", (int64_t)sqlite3_column_int64(row, 0));
}

int hst_store_verify(struct hst_store *store, struct hst_verification out[HST_VERIFICATIONS],
                     struct hst_error *err)
{
    static const struct {
        const char *subject;
        void (*verify)(struct hst_store *store, struct hst_verification *result);
    } steps[HST_VERIFICATIONS] = {
        {"pages", verify_file},
        {"names", verify_names},
        {"periods", verify_periods},
        {"totals", verify_totals},
        {"histograms", verify_histograms},
        {"trace blocks", verify_blocks},
        {"samples", verify_samples},
    };
    for (size_t i = 0; i < HST_VERIFICATIONS; i++) {
        out[i] = (struct hst_verification){.subject = steps[i].subject};
        steps[i].verify(store, &out[i]);
        if (was_damaged(store))
            fault(&out[i], "%.200s", store->failure.message);
        int rc = hst_store_status(store, err);
        if (rc < 0)
            return rc;
    }
    return 0;
}
