#include "store/upkeep/folds.h"

#include "store/file/samples.h"

static void accumulate(struct hst_folding *folding, int64_t *sum, int64_t amount)
{
    folding->rollup->is_inexact |= (hst_int128)*sum + amount > INT64_MAX;
    *sum = hst_add(*sum, amount);
}

static void add_counter(struct hst_folding *folding, struct hst_sum *sum, sqlite3_stmt *row)
{
    sum->counter.series = (uint32_t)sqlite3_column_int64(row, 0);
    accumulate(folding, &sum->counter.delta, sqlite3_column_int64(row, 1));
    sum->counter.total = sqlite3_column_int64(row, 2);
}

static void write_counter(struct hst_folding *folding, struct hst_sum *sum)
{
    hst_insert_counter(folding->store, folding->rollup, &sum->counter);
}

static void add_gauge(struct hst_folding *folding, struct hst_sum *sum, sqlite3_stmt *row)
{
    struct hst_stored_gauge next = hst_read_gauge(row);
    struct hst_gauge_row *gauge = &sum->gauge.row;
    int64_t weight_ns = HST_MAX(next.row.weight_ns, 1);
    if (!sum->has_rows) {
        *gauge = next.row;
        gauge->weight_ns = 0;
    }
    gauge->last = next.row.last;
    gauge->min = HST_MIN(gauge->min, next.row.min);
    gauge->max = HST_MAX(gauge->max, next.row.max);
    accumulate(folding, &gauge->weight_ns, weight_ns);
    double share = (double)weight_ns / (double)gauge->weight_ns;
    double mean = gauge->mean * (1 - share) + next.row.mean * share;
    gauge->mean = HST_MAX(gauge->min, HST_MIN(mean, gauge->max));

    int64_t last_ns = hst_subtract(folding->source->end_ns, next.last_age_ns);
    sum->gauge.last_age_ns =
        hst_subtract(folding->rollup->slice.end_ns, HST_MAX(folding->reached_ns, last_ns));
}

static void write_gauge(struct hst_folding *folding, struct hst_sum *sum)
{
    hst_insert_gauge(folding->store, folding->rollup, &sum->gauge);
}

static void add_op(struct hst_folding *folding, struct hst_sum *sum, sqlite3_stmt *row)
{
    struct hst_op_row next = hst_read_op(folding->store, row, folding->source->start_ns);
    struct hst_op_row *op = &sum->op;
    op->series = next.series;
    op->outcome = next.outcome;
    accumulate(folding, &op->calls, next.calls);
    accumulate(folding, &op->count, next.count);
    accumulate(folding, &op->total_ns, next.total_ns);
    for (size_t i = 0; i < next.slowest_count; i++)
        hst_op_row_offer(op, &next.slowest[i]);
    if (!next.count)
        return;
    hst_int128 before = sum->histogram.count;
    int rc = hst_histogram_merge_blob(&sum->histogram, next.histogram, next.histogram_size);
    if (rc == 0 && hst_saturate(sum->histogram.count - before) != next.count)
        rc = HST_EFORMAT;
    hst_store_check_decoded(folding->store, rc, "a histogram");
}

static void write_op(struct hst_folding *folding, struct hst_sum *sum)
{
    struct hst_buffer *blob = &folding->scratch;
    hst_buffer_clear(blob);
    hst_histogram_encode(&sum->histogram, blob);
    if (blob->failed)
        hst_store_fail_memory(folding->store);
    sum->op.min_ns = sum->histogram.min;
    sum->op.max_ns = sum->histogram.max;
    sum->op.histogram = blob->data;
    sum->op.histogram_size = blob->size;
    hst_insert_op(folding->store, folding->rollup, &sum->op);
}

static void add_pmu(struct hst_folding *folding, struct hst_sum *sum, sqlite3_stmt *row)
{
    struct hst_stored_pmu next = hst_read_pmu(row);
    accumulate(folding, &sum->pmu.row.value, next.row.value);
    accumulate(folding, &sum->pmu.row.enabled_ns, next.row.enabled_ns);
    accumulate(folding, &sum->pmu.row.running_ns, next.row.running_ns);
    accumulate(folding, &sum->pmu.unmeasured_ns, next.unmeasured_ns);
    sum->pmu.scaled_extra += next.scaled_extra;
}

static void write_pmu(struct hst_folding *folding, struct hst_sum *sum)
{
    const struct hst_stored_pmu *pmu = &sum->pmu;
    hst_insert(folding->store,
               "INSERT INTO pmu_rows (tier, slice, " HST_PMU_COLUMNS ")"
               " VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
               HST_SLICE_KEY(folding->rollup), sql_int(sum->key.columns[0]),
               sql_int(pmu->row.value), sql_int(pmu->row.enabled_ns), sql_int(pmu->row.running_ns),
               sql_real(pmu->scaled_extra), sql_int(pmu->unmeasured_ns));
}

static void add_samples(struct hst_folding *folding, struct hst_sum *sum, sqlite3_stmt *row)
{
    accumulate(folding, &sum->samples, sqlite3_column_int64(row, 3));
    hst_read_hits(folding->store, row, &sum->hits);
}

static void write_samples(struct hst_folding *folding, struct hst_sum *sum)
{
    int64_t weight = 0;
    hst_array_each (hit, &sum->hits)
        accumulate(folding, &weight, hit->weight);
    const int64_t *key = sum->key.columns;
    hst_insert_samples(folding->store, folding->rollup,
                       &(struct hst_sample_place){key[0], key[1], key[2]}, sum->samples, &sum->hits,
                       &folding->scratch);
}

#define ABOVE(key, values)                                                                         \
    " WHERE tier = ? AND slice = ? AND (" key ") > (" values ") ORDER BY " key

const struct hst_fold hst_folds[HST_FOLDS] = {
    {"SELECT series, delta, total FROM counter_rows" ABOVE("series", "?"), 1, 32, 1024, add_counter,
     write_counter},
    {"SELECT " HST_GAUGE_COLUMNS " FROM gauge_rows" ABOVE("series", "?"), 1, 48, 1024, add_gauge,
     write_gauge},
    {"SELECT " HST_OP_COLUMNS " FROM op_rows" ABOVE("series, outcome", "?, ?"), 2, 256, 96, add_op,
     write_op},
    {"SELECT " HST_PMU_COLUMNS " FROM pmu_rows" ABOVE("series", "?"), 1, 48, 1024, add_pmu,
     write_pmu},
    {HST_SELECT_SAMPLES ABOVE("series, tid, stack", "?, ?, ?"), 3, 64, 512, add_samples,
     write_samples},
};
