#include "store/read/cell.h"

#include <math.h>

/* Breaks ties, so that the order in which stores are read does not matter. */
static int compare_runs(const struct hst_run *a, const struct hst_run *b)
{
    return a == b ? 0 : HST_COMPARE(a->start_ns, b->start_ns) ?: strcmp(a->id, b->id);
}

static int compare_turns(const struct hst_gauge_turn *a, const struct hst_gauge_turn *b)
{
    return HST_COMPARE(a->end_ns, b->end_ns)
               ?: compare_runs(a->run, b->run) ?: HST_COMPARE(a->period, b->period);
}

void hst_gauge_cell_add(struct hst_gauge_cell *cell, const struct hst_gauge_row *row,
                        const struct hst_gauge_turn *turn)
{
    bool is_first = cell->weight_ns <= 0;
    if (is_first || compare_turns(turn, &cell->last_turn) >= 0) {
        cell->last = row->last;
        cell->last_turn = *turn;
    }
    cell->min = is_first ? row->min : HST_MIN(cell->min, row->min);
    cell->max = is_first ? row->max : HST_MAX(cell->max, row->max);
    int64_t weight_ns = HST_MAX(row->weight_ns, 1);
    cell->weight_ns += weight_ns;
    cell->weighted_sum += (hst_wide_real)row->mean * (hst_wide_real)weight_ns;
}

static bool is_slower(const struct hst_cell_call *a, const struct hst_cell_call *b)
{
    return (hst_compare_calls(&a->call, &b->call)
                ?: compare_runs(a->run, b->run) ?: HST_COMPARE(a->outcome, b->outcome)) < 0;
}

static void offer_call(struct hst_op_cell *cell, const struct hst_cell_call *offered)
{
    size_t at = cell->slowest_count;
    if (at < HST_SLOWEST_KEPT)
        cell->slowest[cell->slowest_count++] = *offered;
    else if (is_slower(offered, &cell->slowest[--at]))
        cell->slowest[at] = *offered;
    for (; at > 0 && is_slower(&cell->slowest[at], &cell->slowest[at - 1]); at--) {
        cell->slowest[at] = cell->slowest[at - 1];
        cell->slowest[at - 1] = *offered;
    }
}

int hst_op_cell_add(struct hst_op_cell *cell, const struct hst_op_row *row,
                    const struct hst_run *run, bool with_histogram)
{
    cell->calls[row->outcome] += row->calls;
    cell->total_ns += row->total_ns;
    for (size_t i = 0; i < row->slowest_count; i++)
        offer_call(cell, &(struct hst_cell_call){row->slowest[i], run, row->outcome});
    if (!with_histogram || !row->count)
        return 0;
    hst_int128 before = cell->timed.count;
    int rc = hst_histogram_merge_blob(&cell->timed, row->histogram, row->histogram_size);
    return rc == 0 && hst_saturate(cell->timed.count - before) != row->count ? HST_EFORMAT : rc;
}

hst_int128 hst_op_cell_calls(const struct hst_op_cell *cell)
{
    hst_int128 calls = 0;
    for (int outcome = 0; outcome < HST_OUTCOMES; outcome++)
        calls += cell->calls[outcome];
    return calls;
}

hst_int128 hst_op_cell_failures(const struct hst_op_cell *cell)
{
    return cell->calls[HST_FAIL] + cell->calls[HST_TIMEOUT];
}

void hst_pmu_cell_add(struct hst_pmu_cell *cell, const struct hst_pmu_row *row, double scaled_extra,
                      int64_t unmeasured_ns, const struct hst_series *series)
{
    static const char scale_label[] = "\"" HST_SCALE_LABEL "\":\"";
    const char *scale_text = strstr(series->labels, scale_label);
    long double scale = scale_text ? strtold(scale_text + strlen(scale_label), NULL) : 0;
    long double value = (long double)row->value + scaled_extra;
    if (scale > 0 && isfinite((double)scale)) {
        value *= scale;
        cell->is_fractional = true;
    }
    cell->unmeasured_ns += unmeasured_ns;
    cell->estimate += value;
    cell->enabled_ns += row->enabled_ns;
    cell->running_ns += row->running_ns;
}

bool hst_pmu_cell_describe(struct hst_pmu_cell *cell, const struct hst_series *series,
                           struct hst_arena *arena)
{
    bool is_ok = !series->status || strcmp(series->status, "ok") == 0;
    if (is_ok && !cell->remark) {
        cell->remark = hst_arena_text(arena, series->detail);
    } else if (!is_ok && !cell->status) {
        cell->status = hst_arena_text(arena, series->status);
        cell->detail = hst_arena_text(arena, series->detail);
    }
    return !arena->failed;
}

long double hst_pmu_cell_value(const struct hst_pmu_cell *cell)
{
    hst_int128 measured_ns = cell->enabled_ns - cell->unmeasured_ns;
    long double estimate = (long double)cell->estimate;
    if (cell->running_ns <= 0 && estimate <= 0)
        return NAN;
    if (cell->unmeasured_ns <= 0 || measured_ns <= 0)
        return estimate;
    return estimate * (long double)cell->enabled_ns / (long double)measured_ns;
}

bool hst_cell_cover(struct hst_cell *cell, struct hst_interval interval)
{
    size_t count = cell->intervals.count;
    struct hst_interval *last = count ? &cell->intervals.items[count - 1] : NULL;
    if (!last || interval.start_ns > last->end_ns || interval.end_ns < last->start_ns)
        return hst_array_push(&cell->intervals, interval);
    last->start_ns = HST_MIN(last->start_ns, interval.start_ns);
    last->end_ns = HST_MAX(last->end_ns, interval.end_ns);
    return true;
}

int hst_compare_intervals(const void *left, const void *right)
{
    const struct hst_interval *a = left;
    const struct hst_interval *b = right;
    return HST_COMPARE(a->start_ns, b->start_ns);
}

static void finish_gauge(struct hst_gauge_cell *gauge)
{
    double mean = (double)(gauge->weighted_sum / (hst_wide_real)HST_MAX(gauge->weight_ns, 1));
    gauge->mean = HST_MAX(gauge->min, HST_MIN(mean, gauge->max));
}

void hst_cell_finish(struct hst_cell *cell, enum hst_series_type type)
{
    if (type == HST_GAUGE)
        finish_gauge(cell->gauge);
    hst_array_sort(&cell->intervals, hst_compare_intervals);
    int64_t reached_ns = INT64_MIN;
    hst_array_each (interval, &cell->intervals) {
        int64_t from_ns = HST_MAX(interval->start_ns, reached_ns);
        reached_ns = HST_MAX(interval->end_ns, reached_ns);
        cell->covered_ns = hst_add(cell->covered_ns, hst_subtract(reached_ns, from_ns));
    }
    hst_array_free(&cell->intervals);
}
