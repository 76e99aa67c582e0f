#include "store/model/tally.h"

static size_t bucket_bytes(const struct hst_histogram *histogram)
{
    return (histogram->end - histogram->first) * sizeof(*histogram->buckets);
}

bool hst_tally_span(struct hst_tally *tally, const struct hst_trace_event *span, size_t *bytes)
{
    struct hst_op_tally *op = tally->ops[span->outcome];
    if (!op) {
        if (!(op = tally->ops[span->outcome] = calloc(1, sizeof(*op))))
            return false;
        *bytes += sizeof(*op);
    }
    size_t before = bucket_bytes(&op->histogram);
    if (hst_histogram_add(&op->histogram, span->duration_ns, 1) < 0)
        return false;
    *bytes += bucket_bytes(&op->histogram) - before;

    struct hst_op_row *row = &op->row;
    row->total_ns = hst_add(row->total_ns, span->duration_ns);
    if (row->slowest_count < HST_SLOWEST_KEPT ||
        span->duration_ns > row->slowest[HST_SLOWEST_KEPT - 1].duration_ns)
        hst_op_row_offer(row, &(struct hst_slow_call){
                                  .duration_ns = span->duration_ns,
                                  .time_ns = hst_event_end_ns(span),
                                  .id = span->id.present ? span->id : span->correlation,
                              });
    return true;
}

void hst_tally_count(struct hst_tally *tally, int64_t amount)
{
    tally->counter.delta = hst_add(tally->counter.delta, amount);
    tally->counter.total = hst_add(tally->counter.total, amount);
}

/* The last value has held until this time. */
static void hold(struct hst_tally *tally, int64_t time_ns)
{
    struct hst_gauge_row *row = &tally->gauge.row;
    int64_t held_ns = hst_subtract(time_ns, tally->gauge.since_ns);
    if (held_ns <= 0)
        return;
    row->weight_ns = hst_add(row->weight_ns, held_ns);
    double share = (double)held_ns / (double)row->weight_ns;
    row->mean = row->mean * (1 - share) + row->last * share;
    tally->gauge.since_ns = time_ns;
}

static void start_gauge(struct hst_tally *tally, double value, int64_t time_ns)
{
    tally->gauge.row = (struct hst_gauge_row){tally->series.number, value, value, value, value, 0};
    tally->gauge.since_ns = time_ns;
}

void hst_tally_set(struct hst_tally *tally, double value, int64_t time_ns)
{
    struct hst_gauge_row *row = &tally->gauge.row;
    if (!tally->is_active)
        start_gauge(tally, value, time_ns);
    hold(tally, time_ns);
    row->last = value;
    row->min = HST_MIN(row->min, value);
    row->max = HST_MAX(row->max, value);
}

static bool close_gauge(struct hst_tally *tally, struct hst_snapshot *snapshot)
{
    hold(tally, snapshot->slice.end_ns);
    struct hst_gauge_row row = tally->gauge.row;
    /* Rounding must not carry the mean outside. A value that held for no time still counts. */
    row.mean = row.weight_ns ? HST_MAX(row.min, HST_MIN(row.mean, row.max)) : row.last;
    row.weight_ns = HST_MAX(row.weight_ns, 1);
    start_gauge(tally, row.last, snapshot->slice.end_ns);
    return hst_array_push(&snapshot->gauges, row);
}

static bool add_op_row(const struct hst_tally *tally, enum hst_outcome outcome,
                       struct hst_snapshot *snapshot, struct hst_buffer *blob)
{
    const struct hst_op_tally *op = tally->ops[outcome];
    hst_buffer_clear(blob);
    hst_histogram_encode(&op->histogram, blob);
    struct hst_op_row row = op->row;
    row.series = tally->series.number;
    row.outcome = outcome;
    row.calls = row.count = hst_saturate(op->histogram.count);
    row.min_ns = op->histogram.min;
    row.max_ns = op->histogram.max;
    row.histogram = hst_arena_copy(&snapshot->arena, blob->data, blob->size);
    row.histogram_size = blob->size;
    return !blob->failed && row.histogram && hst_array_push(&snapshot->ops, row);
}

bool hst_tally_close(struct hst_tally *tally, struct hst_snapshot *snapshot,
                     struct hst_buffer *scratch)
{
    if (tally->series.type == HST_GAUGE)
        return close_gauge(tally, snapshot);
    tally->is_active = false;
    if (tally->series.type == HST_COUNTER) {
        struct hst_counter_row row = tally->counter;
        row.series = tally->series.number;
        tally->counter.delta = 0;
        return !row.delta || hst_array_push(&snapshot->counters, row);
    }
    bool kept = true;
    for (enum hst_outcome outcome = HST_OK; kept && outcome <= HST_EMPTY; outcome++)
        kept = !tally->ops[outcome] || add_op_row(tally, outcome, snapshot, scratch);
    hst_tally_reset(tally);
    return kept;
}

void hst_tally_reset(struct hst_tally *tally)
{
    for (int outcome = 0; tally->series.type == HST_OP && outcome < HST_OUTCOMES; outcome++) {
        if (tally->ops[outcome])
            hst_histogram_free(&tally->ops[outcome]->histogram);
        free(tally->ops[outcome]);
    }
    struct hst_series series = tally->series;
    memset(tally, 0, sizeof(*tally));
    tally->series = series;
}
