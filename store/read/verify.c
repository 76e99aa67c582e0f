#include "store/read/verify.h"

#include "store/base/text.h"
#include "store/file/computed.h"
#include "store/file/samples.h"
#include "store/model/histogram.h"
#include "store/model/trace_block.h"
#include "store/read/rows.h"
#include "store/read/verify_history.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

void hst_fault(struct hst_verification *result, const char *format, ...)
{
    if (result->faults++)
        return;
    va_list args;
    va_start(args, format);
    vsnprintf(result->first_fault, sizeof(result->first_fault), format, args);
    va_end(args);
}

bool hst_was_damaged(struct hst_store *store)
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
            hst_fault(result, "%.*s", (int)length, text);
        text += length + (text[length] == '\n');
    }
}

static void verify_file(struct hst_store *store, struct hst_verification *result)
{
    result->checked = hst_run_sql(store, "PRAGMA page_count").value;
    sqlite3_stmt *row = hst_query(store, HST_SELECT_COMPUTED("'table', 'index'"));
    while (hst_next(store, row)) /* Someone's own table, which SQLite would go through. */
        hst_fault(result, "the pages were not checked: " HST_COMPUTED_MESSAGE,
                  hst_column_text(row, 1));
    if (result->faults)
        return;
    for (row = hst_query(store, "PRAGMA integrity_check"); hst_next(store, row);) {
        take_findings(store, hst_column_text(row, 0), result);
        if (strstr(hst_column_text(row, 0), "*** in database"))
            return; /* Next it counts rows, with no bound, in trees that it has found broken. */
    }
    for (row = hst_query(store, "PRAGMA foreign_key_check"); hst_next(store, row);)
        hst_fault(result, "a row of %s refers to a missing row of %s", hst_column_text(row, 0),
                  hst_column_text(row, 2));
}

static void verify_names(struct hst_store *store, struct hst_verification *result)
{
    sqlite3_stmt *row = hst_query(store, HST_SELECT_RUNS);
    for (; hst_next(store, row); result->checked++) {
        struct hst_stored_run run = hst_read_run(store, row);
        if (hst_was_damaged(store))
            hst_fault(result, "run %s has a damaged id, or a damaged state or labels", run.run.id);
    }
    row = hst_query(store, "SELECT " HST_SERIES_COLUMNS " FROM series_names n");
    for (; hst_next(store, row); result->checked++) {
        struct hst_series series = hst_read_series(store, row);
        if (hst_was_damaged(store))
            hst_fault(result, "the series %.100s has a damaged type or labels", series.name);
    }
#define UNNAMED_IN(table, key)                                                                     \
    "SELECT '" table "' FROM " table " d JOIN slices s ON s.key = d.slice JOIN " HST_SHOWN_RUNS    \
    " WHERE NOT EXISTS"                                                                            \
    " (SELECT 1 FROM run_series WHERE run = s.run AND series = d.series) UNION ALL "
    row = hst_query(store,
                    HST_EACH_DATA_TABLE(UNNAMED_IN) UNNAMED_IN("open_span_rows", "") HST_NO_ROWS);
    while (hst_next(store, row))
        hst_fault(result, "a row of %s belongs to no series", hst_column_text(row, 0));
}

/* An imported histogram may hold the tops of coarser buckets, and so lie above its sum. */
static bool agrees(const struct hst_op_row *op, const struct hst_histogram *histogram,
                   bool is_imported)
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
           histogram->max == op->max_ns && op->total_ns >= (is_imported ? 0 : least) &&
           op->total_ns <= most;
}

static void verify_histograms(struct hst_store *store, struct hst_verification *result)
{
    sqlite3_stmt *row = hst_query(store, "SELECT " HST_OP_COLUMNS ", s.period, r.id,"
                                         " r.state = 'imported' FROM op_rows d"
                                         " JOIN slices s ON s.key = d.slice"
                                         " JOIN run_rows r ON r.key = s.run");
    for (; hst_next(store, row); result->checked++) {
        struct hst_op_row op = hst_read_op(store, row, 0);
        struct hst_histogram histogram = {0};
        if (op.count)
            hst_store_check_decoded(
                store, hst_histogram_merge_blob(&histogram, op.histogram, op.histogram_size), "");
        bool damaged = hst_was_damaged(store);
        if (damaged || !agrees(&op, &histogram, sqlite3_column_int(row, 19)))
            hst_fault(result, "run %s, period %" PRId64 ": the histogram of series %" PRIu32 " %s",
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
        bool sound =
            !hst_was_damaged(store) && (int64_t)events.count == sqlite3_column_int64(row, 1);
        hst_array_each (event, &events)
            sound &= event->start_ns >= sqlite3_column_int64(row, 2) &&
                     hst_add(event->start_ns, event->duration_ns) <= sqlite3_column_int64(row, 3);
        if (!sound)
            hst_fault(result, "run %s: trace block %" PRId64 " is damaged", hst_column_text(row, 5),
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
        if (hst_was_damaged(store))
            hst_fault(result, "the addresses in a row of samples disagree with its weight");
    }
    hst_array_free(&hits);
    row = hst_query(store, "SELECT key FROM stacks WHERE caller >= key"
                           " OR (caller AND caller NOT IN (SELECT key FROM stacks))");
    while (hst_next(store, row))
        hst_fault(result, "stack %" PRId64 " lacks its caller",
                  (int64_t)sqlite3_column_int64(row, 0));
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
        {"periods", hst_verify_periods},
        {"totals", hst_verify_totals},
        {"rollups", hst_verify_rollups},
        {"sizes", hst_verify_sizes},
        {"histograms", verify_histograms},
        {"trace blocks", verify_blocks},
        {"samples", verify_samples},
    };
    for (size_t i = 0; i < HST_VERIFICATIONS; i++) {
        out[i] = (struct hst_verification){.subject = steps[i].subject};
        steps[i].verify(store, &out[i]);
        if (hst_was_damaged(store))
            hst_fault(&out[i], "%.200s", store->failure.message);
        int rc = hst_store_status(store, err);
        if (rc < 0)
            return rc;
    }
    return 0;
}
