#include "store/fleet/batch.h"

#include "store/fleet/reals.h"
#include "store/read/rows.h"
#include "store/read/slices.h"

#include <time.h>

enum { BATCH_BYTES = 16 << 20 };

struct copying {
    struct hst_source_run *source;
    const struct hst_stored_slice *stored;
    int64_t run_key, frame_ns, month, reached_ns;
};

typedef void row_copier(const struct copying *copying, const struct hst_series *series,
                        sqlite3_stmt *row, struct hst_block *block);

void hst_batch_start(struct hst_batch *batch)
{
    for (enum hst_table table = 0; table < HST_LENGTH(batch->blocks); table++)
        hst_block_start(&batch->blocks[table], table);
    batch->month_count = 0;
}

void hst_batch_clear(struct hst_batch *batch)
{
    for (size_t i = 0; i < HST_LENGTH(batch->blocks); i++)
        hst_block_clear(&batch->blocks[i]);
    batch->month_count = 0;
}

void hst_batch_free(struct hst_batch *batch)
{
    for (size_t i = 0; i < HST_LENGTH(batch->blocks); i++)
        hst_block_free(&batch->blocks[i]);
}

bool hst_batch_is_full(const struct hst_batch *batch)
{
    int64_t bytes = 0;
    for (size_t i = 0; i < HST_LENGTH(batch->blocks); i++)
        bytes += batch->blocks[i].bytes;
    return bytes >= BATCH_BYTES || batch->month_count == HST_BATCH_MONTHS;
}

void hst_source_run_load(struct hst_source_run *source)
{
    if (source->has_series)
        return;
    source->has_series = true;
    hst_load_series(source->store, &source->stored, &HST_FILTER_ALL, &source->arena,
                    &source->series);
    hst_array_each (each, &source->series)
        if (!hst_array_push(&source->name_keys, hst_key_of(each->series.name)))
            hst_store_fail_memory(source->store);
}

void hst_source_run_free(struct hst_source_run *source)
{
    hst_array_free(&source->series);
    hst_array_free(&source->name_keys);
    hst_arena_free(&source->arena);
    hst_histogram_free(&source->histogram);
}

static void copy_counter(const struct copying *copying, const struct hst_series *series,
                         sqlite3_stmt *row, struct hst_block *block)
{
    (void)series;
    hst_block_integers(block, copying->stored->slice.generation, sqlite3_column_int64(row, 1),
                       sqlite3_column_int64(row, 2));
}

static void copy_gauge(const struct copying *copying, const struct hst_series *series,
                       sqlite3_stmt *row, struct hst_block *block)
{
    (void)series;
    struct hst_stored_gauge gauge = hst_read_gauge(row);
    struct hst_gauge_cell cell = {0};
    hst_gauge_cell_add(&cell, &gauge.row, &(struct hst_gauge_turn){0});
    const struct hst_slice *slice = &copying->stored->slice;
    int64_t turn_ns = hst_subtract(slice->end_ns, gauge.last_age_ns);
    int64_t reach_ns =
        hst_add(slice->start_ns, hst_subtract(slice->duration_ns, gauge.last_age_ns));
    hst_block_integers(block, hst_real_to_ordered(cell.last), hst_real_to_ordered(cell.min),
                       hst_real_to_ordered(cell.max), (int64_t)cell.weight_ns,
                       HST_MAX(turn_ns, copying->reached_ns), HST_MIN(reach_ns, slice->end_ns));
    hst_block_exact_real(block, cell.weighted_sum);
}

static void copy_pmu(const struct copying *copying, const struct hst_series *series,
                     sqlite3_stmt *row, struct hst_block *block)
{
    (void)copying;
    struct hst_stored_pmu counts = hst_read_pmu(row);
    struct hst_pmu_cell cell = {0};
    hst_pmu_cell_add(&cell, &counts.row, counts.scaled_extra, counts.unmeasured_ns, series);
    hst_block_integers(block, counts.row.enabled_ns, counts.row.running_ns, counts.unmeasured_ns,
                       cell.is_fractional);
    hst_block_exact_real(block, cell.estimate);
}

static void put_slowest(const struct hst_op_row *op, int64_t start_ns, struct hst_block *block)
{
    int64_t columns[4][HST_SLOWEST_KEPT];
    for (size_t i = 0; i < op->slowest_count; i++) {
        columns[0][i] = op->slowest[i].duration_ns;
        columns[1][i] = hst_subtract(op->slowest[i].time_ns, start_ns);
        columns[2][i] = op->slowest[i].id.present;
        columns[3][i] = op->slowest[i].id.value;
    }
    for (size_t i = 0; i < HST_LENGTH(columns); i++)
        hst_block_list(block, columns[i], op->slowest_count);
}

static void put_buckets(const struct hst_histogram *histogram, struct hst_block *block)
{
    /* The small ones fill these from the front, and the big ones from the back. */
    int64_t buckets[HST_BUCKETS];
    int64_t counts[HST_BUCKETS];
    size_t small = 0;
    size_t big = HST_BUCKETS;
    uint32_t end = histogram->count ? hst_bucket_of((uint64_t)histogram->max) + 1 : 0;
    for (uint32_t bucket = hst_bucket_of((uint64_t)histogram->min); bucket < end; bucket++) {
        uint64_t count = histogram->buckets[bucket - histogram->first];
        size_t at = count > UINT16_MAX ? --big : small;
        buckets[at] = bucket;
        counts[at] = (int64_t)count;
        small += count && count <= UINT16_MAX;
    }
    hst_block_list(block, buckets, small);
    hst_block_list(block, counts, small);
    hst_block_list(block, buckets + big, HST_BUCKETS - big);
    hst_block_list(block, counts + big, HST_BUCKETS - big);
}

static void copy_op(const struct copying *copying, const struct hst_series *series,
                    sqlite3_stmt *row, struct hst_block *block)
{
    (void)series;
    struct hst_store *store = copying->source->store;
    struct hst_histogram *timed = &copying->source->histogram;
    int64_t start_ns = copying->stored->slice.start_ns;
    struct hst_op_row op = hst_read_op(store, row, start_ns);
    hst_histogram_clear(timed);
    int rc = op.count ? hst_histogram_merge_blob(timed, op.histogram, op.histogram_size) : 0;
    hst_store_check_decoded(store,
                            rc
                                ?: hst_saturate(timed->count) == op.count ? 0
                                                                          : HST_EFORMAT,
                            "a histogram");
    hst_block_integers(block, op.outcome, op.calls, op.count, op.total_ns,
                       op.count ? timed->min : INT64_MAX, op.count ? timed->max : 0);
    put_slowest(&op, start_ns, block);
    put_buckets(timed, block);
}

static void put_slice_key(const struct copying *copying, struct hst_block *block)
{
    const struct hst_slice *slice = &copying->stored->slice;
    hst_block_integers(block, slice->tier, copying->frame_ns, copying->run_key, slice->period,
                       slice->last_period, copying->month, slice->start_ns);
}

static void copy_rows(const struct copying *copying, const char *select, row_copier *copy,
                      struct hst_block *block)
{
    struct hst_source_run *source = copying->source;
    sqlite3_stmt *row = hst_query(source->store, select, HST_SLICE_KEY(copying->stored));
    while (hst_next(source->store, row)) {
        struct hst_stored_series *series =
            hst_series_find(&source->series, sqlite3_column_int64(row, 0));
        if (!series)
            continue;
        put_slice_key(copying, block);
        hst_block_integers(block, source->name_keys.items[series - source->series.items],
                           series->series.number);
        copy(copying, &series->series, row, block);
    }
}

/* As 202603. No rollup reaches across the end of one. */
static int64_t note_month(struct hst_batch *batch, int64_t ns)
{
    struct tm date = {0};
    gmtime_r(&(time_t){hst_floor_to(ns, HST_SECOND) / HST_SECOND}, &date);
    int64_t month = (date.tm_year + 1900) * 100 + date.tm_mon + 1;
    for (size_t i = 0; i < batch->month_count; i++)
        if (batch->months[i] == month)
            return month;
    if (batch->month_count < HST_BATCH_MONTHS)
        batch->months[batch->month_count++] = month;
    return month;
}

void hst_batch_add_slice(struct hst_batch *batch, struct hst_source_run *source,
                         const struct hst_stored_slice *stored, bool is_leaf, int64_t reached_ns)
{
    const struct hst_slice *slice = &stored->slice;
    const struct hst_run *run = &source->stored.run;
    struct copying copying = {source,
                              stored,
                              hst_key_of(run->id),
                              hst_floor_to(slice->start_ns, hst_frame_length(slice->tier)),
                              note_month(batch, slice->start_ns),
                              reached_ns};
    hst_source_run_load(source);
#define OF_SLICE(columns, table) "SELECT " columns " FROM " table " WHERE tier = ? AND slice = ?"
    copy_rows(&copying, OF_SLICE("series, delta, total", "counter_rows"), copy_counter,
              &batch->blocks[HST_TABLE_COUNTERS]);
    copy_rows(&copying, OF_SLICE(HST_GAUGE_COLUMNS, "gauge_rows"), copy_gauge,
              &batch->blocks[HST_TABLE_GAUGES]);
    copy_rows(&copying, OF_SLICE(HST_OP_COLUMNS, "op_rows"), copy_op,
              &batch->blocks[HST_TABLE_OPS]);
    copy_rows(&copying, OF_SLICE(HST_PMU_COLUMNS, "pmu_rows"), copy_pmu,
              &batch->blocks[HST_TABLE_PMU]);

    struct hst_block *block = &batch->blocks[HST_TABLE_SLICES];
    put_slice_key(&copying, block);
    hst_block_integers(block, slice->end_ns, slice->duration_ns, stored->elapsed_ns,
                       slice->generation, hst_slice_latest_start(slice),
                       slice->tier ? hst_slice_last_moment(slice) : slice->start_ns, is_leaf,
                       stored->is_inexact, run->start_ns);
}
