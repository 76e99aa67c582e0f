/* The server merges the rows of each cell as store/read/cell.c would. */
#include "store/fleet/gathering.h"
#include "store/fleet/reals.h"

#define EXACT_SUM "tupleElement(sumMap(places, parts), 1), tupleElement(sumMap(places, parts), 2)"

static int read_cell(struct hst_gathering *gathering, struct hst_fields *row, struct hst_cell **out)
{
    int rc = hst_read_place(gathering, row);
    *out = rc == 0 ? hst_cell_at_place(gathering, -1) : NULL;
    return rc ?: *out ? 0 : hst_without_cell(gathering);
}

static int read_op_cell(struct hst_gathering *gathering, struct hst_fields *row,
                        enum hst_outcome *outcome, struct hst_cell **out)
{
    int rc = hst_read_place(gathering, row);
    uint64_t number = (uint64_t)hst_field_integer(row);
    *out = NULL;
    if (rc < 0 || number >= HST_OUTCOMES)
        return rc ?: HST_EFORMAT;
    *outcome = (enum hst_outcome)number;
    *out = hst_cell_at_place(gathering, (int)number);
    return *out ? 0 : hst_without_cell(gathering);
}

static int pass_over(struct hst_fields *row, int rc)
{
    row->at += strlen(row->at);
    return rc;
}

static int take_counter(struct hst_fields *row, void *context)
{
    struct hst_cell *cell;
    int rc = read_cell(context, row, &cell);
    if (!cell)
        return pass_over(row, rc);
    cell->counter->delta += hst_field_sum(row);
    return 0;
}

static int take_gauge(struct hst_fields *row, void *context)
{
    struct hst_cell *cell;
    int rc = read_cell(context, row, &cell);
    if (!cell)
        return pass_over(row, rc);
    struct hst_gauge_cell *gauge = cell->gauge;
    gauge->last = hst_real_from_ordered(hst_field_integer(row));
    gauge->min = hst_real_from_ordered(hst_field_integer(row));
    gauge->max = hst_real_from_ordered(hst_field_integer(row));
    int64_t reach_ns = hst_field_integer(row);
    cell->reach_ns = HST_MAX(cell->reach_ns, reach_ns);
    gauge->weight_ns = hst_field_sum(row);
    gauge->weighted_sum = hst_field_exact_real(row);
    return 0;
}

static int take_pmu(struct hst_fields *row, void *context)
{
    struct hst_cell *cell;
    int rc = read_cell(context, row, &cell);
    if (!cell)
        return pass_over(row, rc);
    struct hst_pmu_cell *pmu = cell->pmu;
    pmu->enabled_ns += hst_field_sum(row);
    pmu->running_ns += hst_field_sum(row);
    pmu->unmeasured_ns += hst_field_sum(row);
    pmu->is_fractional |= hst_field_integer(row) != 0;
    pmu->estimate += hst_field_exact_real(row);
    return 0;
}

static int take_pmu_status(struct hst_fields *row, void *context)
{
    struct hst_gathering *gathering = context;
    struct hst_cell *cell;
    int rc = read_cell(gathering, row, &cell);
    if (!cell)
        return pass_over(row, rc);
    struct hst_series failed = {.status = hst_field_text_or_null(row)};
    failed.detail = hst_field_text_or_null(row);
    struct hst_series counted = {.detail = hst_field_text_or_null(row)};
    struct hst_arena *arena = &gathering->scan->arena;
    return hst_pmu_cell_describe(cell->pmu, &failed, arena) &&
                   hst_pmu_cell_describe(cell->pmu, &counted, arena)
               ? 0
               : HST_ENOMEM;
}

/* A count that passed 64 bits in the server has wrapped, and shows as a wrong total. */
static int read_histogram(struct hst_fields *row, struct hst_histogram *timed)
{
    hst_int128 count = timed->count + hst_field_sum(row);
    int64_t min = hst_field_integer(row);
    int64_t max = hst_field_integer(row);
    struct hst_field_list buckets = hst_field_list(row);
    struct hst_field_list counts = hst_field_list(row);
    if (count == timed->count || min < 0 || max < min)
        return count == timed->count ? 0 : HST_EFORMAT;
    uint64_t all[HST_BUCKETS];
    uint32_t first = hst_bucket_of((uint64_t)min);
    uint32_t last = hst_bucket_of((uint64_t)max);
    memset(all + first, 0, (last - first + 1) * sizeof(*all));
    for (int64_t bucket, calls; hst_list_next(&buckets, &bucket) && hst_list_next(&counts, &calls);)
        if (bucket >= first && bucket <= last)
            all[bucket] = (uint64_t)calls;
    return hst_histogram_add_buckets(timed, all, min, max)
               ?: timed->count == count ? 0
                                        : HST_EFORMAT;
}

static int take_op(struct hst_fields *row, void *context)
{
    struct hst_gathering *gathering = context;
    struct hst_cell *cell;
    enum hst_outcome outcome;
    int rc = read_op_cell(gathering, row, &outcome, &cell);
    if (!cell)
        return pass_over(row, rc);
    cell->op->calls[outcome] += hst_field_sum(row);
    cell->op->total_ns += hst_field_sum(row);
    return gathering->request->with_histograms ? read_histogram(row, &cell->op->timed) : 0;
}

static int take_slow_call(struct hst_fields *row, void *context)
{
    struct hst_op_row op = {.slowest_count = 1};
    struct hst_cell *cell;
    int rc = read_op_cell(context, row, &op.outcome, &cell);
    if (!cell)
        return pass_over(row, rc);
    op.slowest->duration_ns = hst_field_integer(row);
    op.slowest->time_ns = hst_field_integer(row);
    op.slowest->id.present = hst_field_integer(row);
    op.slowest->id.value = hst_field_integer(row);
    const struct hst_run *run = hst_read_run_of_row(context, row);
    return run ? hst_op_cell_add(cell->op, &op, run, false) : HST_ENOMEM;
}

static int gather_ops(struct hst_gathering *gathering)
{
    struct hst_sql *sql = &gathering->question.sql;
    hst_sql_define(sql, "buckets",
                   "sumMap(arrayConcat(small_buckets, big_buckets),"
                   " arrayConcat(CAST(small_counts AS Array(UInt64)), big_counts))");
    hst_sql_define(sql, "histogram",
                   gathering->request->with_histograms
                       ? ", {halves:timed}, min(min_ns), max(max_ns), tupleElement({buckets}, 1),"
                         " tupleElement({buckets}, 2)"
                       : "");
    int rc =
        hst_gather(gathering,
                   "SELECT {row_place}, outcome, {halves:calls}, {halves:total_ns}"
                   "{histogram}" HST_ROW_END " {rows:op_rows} AND {outcomes} {by_cell}, outcome",
                   take_op);
    if (rc < 0 || !gathering->request->with_slowest)
        return rc;
    hst_sql_define(sql, "each_call",
                   "SELECT cell, {row_slot} AS cell_slot, {row_period} AS cell_period, cell_unit,"
                   " outcome, arrayJoin(arrayEnumerate(slow_ns)) AS n, slow_ns[n] AS took_ns,"
                   " start_ns + slow_at[n] AS ended_ns, slow_has_id[n] AS has_id,"
                   " slow_id[n] AS call_id, id, node, pid, run_start_ns, period, series"
                   " {rows:op_rows} AND {outcomes}");
    return hst_gather(gathering,
                      "SELECT cell, cell_slot, cell_period, cell_unit, outcome, took_ns, ended_ns,"
                      " has_id, call_id, id, node, pid, run_start_ns" HST_ROW_END
                      " FROM ({each_call})"
                      " ORDER BY took_ns DESC, ended_ns, run_start_ns, id, period, series, n"
                      " LIMIT 3 BY cell, cell_slot, cell_period, outcome",
                      take_slow_call);
}

static int gather_pmu(struct hst_gathering *gathering)
{
    int rc = hst_gather(gathering,
                        "SELECT {row_place}, {halves:enabled_ns}, {halves:running_ns},"
                        " {halves:unmeasured_ns}, max(is_fractional), " EXACT_SUM HST_ROW_END
                        " {rows:pmu_rows} {by_cell}",
                        take_pmu);
    return rc
               ?: hst_gather(
                      gathering,
                      "SELECT {lifetime_place}, argMinIf(status, {series_order}, NOT {is_ok}),"
                      " argMinIf(detail, {series_order}, NOT {is_ok}),"
                      " argMinIf(detail, {series_order}, {is_ok} AND detail != '')" HST_ROW_END
                      " {lifetimes} {by_cell}",
                      take_pmu_status);
}

_Static_assert(HST_SLOWEST_KEPT == 3, "the LIMIT above");

int hst_gather_values(struct hst_gathering *gathering)
{
    switch (gathering->request->type) {
    case HST_COUNTER:
        return hst_gather(gathering,
                          "SELECT {row_place}, {halves:delta}" HST_ROW_END
                          " {rows:counter_rows} {by_cell}",
                          take_counter);
    case HST_GAUGE:
        return hst_gather(gathering,
                          "SELECT {row_place}, argMax(latest, (turn_ns, run_start_ns, id,"
                          " least(last_period, final_period), series)), min(lowest), max(highest),"
                          " max(reach_ns), {halves:weight_ns}, " EXACT_SUM HST_ROW_END
                          " {rows:gauge_rows} {by_cell}",
                          take_gauge);
    case HST_OP:
        return gather_ops(gathering);
    default:
        return gather_pmu(gathering);
    }
}
