/* Counters and the recorder's own tallies, by rule (3) of layout.h; and gauges. */
#include "recorder/live/harvest.h"

#include <math.h>

#define LOST(cause, help)                                                                          \
    {                                                                                              \
        HST_LOST_SERIES, "{\"cause\":\"" cause "\"}", help                                         \
    }

static const struct {
    const char *name, *labels, *help;
} tally_series[HST_TALLIES] = {
    [HST_LOST_BAD_NAME] = LOST("bad_name", "handles refused for their name or labels"),
    [HST_LOST_SERIES_LIMIT] = LOST("series_limit", "handles refused at the limit of series"),
    [HST_LOST_BAD_VALUE] = LOST("bad_value", "gauge values that were not finite"),
    [HST_LOST_NO_ROOM] = LOST("no_room", "calls dropped at the limit of memory or of threads"),
    [HST_LOST_REENTERED] = LOST("reentered", "calls made from inside the recorder, as by malloc"),
    [HST_LOST_TRACE_EVENTS] =
        LOST("trace_events", "spans that are in their op, but not in the trace"),
    [HST_LOST_SATURATED] = LOST("saturated", "values that were cut to 2^63-1"),
    [HST_LOST_PMU_SAMPLES] = LOST("pmu_samples", "PMU samples that were dropped"),
    [HST_LOST_PMU_THROTTLES] = LOST("pmu_throttles", "times that the kernel paused sampling"),
    [HST_LOST_PMU_THREADS] =
        LOST("pmu_threads", "threads or CPUs that a PMU event was not counted on"),
    [HST_LOST_CRASH_SAFETY] =
        LOST("crash_safety",
             "the live folder was full or unusable, so a kill would lose the last period"),
    [HST_TALLY_IGNORED_CALLS] = {"hindstat.ignored_calls", "{}", "first calls that were left out"},
    [HST_TALLY_SUPPRESSED_INCIDENTS] = {"hindstat.suppressed_incidents", "{}",
                                        "incidents over the rate limit"},
    [HST_TALLY_FAILED_COMMITS] = {"hindstat.failed_commits", "{}",
                                  "commits that had to be tried again"},
};

static struct hst_baseline load_baseline(const struct hst_baseline *baseline)
{
    return (struct hst_baseline){HST_ACQUIRE(baseline->low), HST_ACQUIRE(baseline->high),
                                 HST_ACQUIRE(baseline->total)};
}

/* Negative only if a part of the segment is missing or damaged. */
static hst_int128 growth(struct hst_baseline from, struct hst_baseline to)
{
    return (int64_t)(to.low - from.low) +
           (hst_int128)(int64_t)(to.high - from.high) * (INT64_C(1) << 32);
}

static struct hst_baseline read_counter(struct hst_view *view, uint32_t index,
                                        const struct hst_series_record *record)
{
    return (struct hst_baseline){.low = hst_view_counter_sum(view, index),
                                 .high = HST_GET(record->counter.high)};
}

int64_t hst_counter_total(struct hst_view *view, uint32_t index,
                          const struct hst_series_record *record)
{
    int64_t period;
    struct hst_baseline from;
    do { /* A baseline is overwritten only after the period that follows its own has closed. */
        period = HST_ACQUIRE(view->header->closed_period);
        from = load_baseline(&record->counter.baselines[period & 1]);
    } while (period != HST_ACQUIRE(view->header->closed_period));
    return hst_saturate(from.total + growth(from, read_counter(view, index, record)));
}

struct counter_step {
    uint32_t series;
    const struct hst_baseline *from;
    struct hst_baseline *next;
    struct hst_baseline now;
    uint64_t extra; /* Counted by this harvest, and not in the segment. */
};

static int add_counter(struct hst_harvest *harvest, const struct hst_period_end *end,
                       const struct counter_step *step, struct hst_snapshot *snapshot)
{
    struct hst_baseline from = load_baseline(step->from);
    hst_int128 delta = growth(from, step->now) + step->extra;
    if (delta < 0 || from.total < 0) {
        harvest->damaged_rows++;
        return 0;
    }
    struct hst_counter_row row = {.series = step->series, .delta = hst_saturate(delta)};
    row.total = delta ? hst_harvest_saturate(harvest, from.total + delta) : from.total;
    if (harvest->owner == HST_OWNER_SELF) {
        HST_RELEASE(step->next->low, step->now.low);
        HST_RELEASE(step->next->high, step->now.high);
        HST_RELEASE(step->next->total, end->resets ? 0 : row.total);
    }
    return !delta || hst_array_push(&snapshot->counters, row) ? 0 : HST_ENOMEM;
}

int hst_harvest_counters(struct hst_harvest *harvest, const struct hst_period_end *end,
                         struct hst_snapshot *snapshot)
{
    int rc = 0;
    struct hst_series_record *record;
    for (uint32_t index = 0;
         rc == 0 && (record = hst_harvest_next_record(harvest, HST_COUNTER, &index));) {
        struct counter_step step = {
            .series = record->number,
            .from = &record->counter.baselines[harvest->period & 1],
            .next = &record->counter.baselines[~harvest->period & 1],
            .now = read_counter(&harvest->view, index, record),
        };
        rc = add_counter(harvest, end, &step, snapshot);
    }
    return rc;
}

int hst_harvest_tallies(struct hst_harvest *harvest, const struct hst_period_end *end,
                        struct hst_snapshot *snapshot)
{
    struct hst_segment_header *header = harvest->view.header;
    int rc = 0;
    for (enum hst_tally tally = 0; rc == 0 && tally < HST_TALLIES; tally++) {
        struct counter_step step = {
            .series = tally + 1,
            .from = &header->period_starts[harvest->period & 1].tallies[tally],
            .next = &header->period_starts[~harvest->period & 1].tallies[tally],
            .now.low = HST_GET(header->tallies[tally]),
            .extra = tally == HST_LOST_SATURATED ? harvest->saturated : 0,
        };
        if (tally == HST_LOST_TRACE_EVENTS && harvest->owner == HST_OWNER_LIVE)
            continue; /* That takes reading the rings. */
        if (tally == HST_LOST_TRACE_EVENTS)
            hst_array_each (cursor, &harvest->cursors)
                step.now.low += cursor->lost;
        rc = add_counter(harvest, end, &step, snapshot);
    }
    return rc;
}

/* A tally is declared with its first row, so that a run that lost nothing has no such series. */
int hst_harvest_declare_tallies(struct hst_snapshot *snapshot)
{
    hst_array_each (row, &snapshot->counters) {
        if (row->series > HST_TALLIES)
            continue;
        struct hst_series series = {
            .number = row->series,
            .type = HST_COUNTER,
            .name = tally_series[row->series - 1].name,
            .labels = tally_series[row->series - 1].labels,
            .help = tally_series[row->series - 1].help,
        };
        if (!hst_array_push(&snapshot->series, series))
            return HST_ENOMEM;
    }
    return 0;
}

static double load_double(const uint64_t *bits)
{
    return hst_double_of(HST_GET(*bits));
}

void hst_harvest_sample_gauges(struct hst_harvest *harvest, uint64_t elapsed)
{
    struct hst_series_record *record;
    for (uint32_t index = 0;
         elapsed && (record = hst_view_next_record(&harvest->view, HST_GAUGE, &index));) {
        struct hst_live_gauge *gauge = &record->gauge;
        double value = load_double(&gauge->value);
        if (isnan(value))
            continue;
        HST_SET(gauge->mean_ns, gauge->mean_ns + elapsed);
        double share = (double)elapsed / (double)gauge->mean_ns;
        HST_SET(gauge->mean, hst_bits_of(load_double(&gauge->mean) * (1 - share) + value * share));
    }
}

static void widen(struct hst_gauge_row *row, double min, double max)
{
    if (isfinite(min) && min < row->min)
        row->min = min;
    if (isfinite(max) && max > row->max)
        row->max = max;
}

/* The next period starts at the last value. The extremes are held before they are overwritten. */
static void restart_gauge(struct hst_live_gauge *gauge, struct hst_gauge_row *row, int64_t period)
{
    HST_SET(gauge->held_min, hst_bits_of(row->min));
    HST_SET(gauge->held_max, hst_bits_of(row->max));
    HST_RELEASE(gauge->held_period, period);
    uint64_t last = hst_bits_of(row->last);
    widen(row, hst_double_of(__atomic_exchange_n(&gauge->min, last, __ATOMIC_ACQ_REL)),
          hst_double_of(__atomic_exchange_n(&gauge->max, last, __ATOMIC_ACQ_REL)));
    HST_SET(gauge->held_min, hst_bits_of(row->min));
    HST_SET(gauge->held_max, hst_bits_of(row->max));
    HST_SET(gauge->mean_ns, 0);
}

int hst_harvest_gauges(struct hst_harvest *harvest, struct hst_snapshot *snapshot)
{
    struct hst_series_record *record;
    for (uint32_t index = 0; (record = hst_harvest_next_record(harvest, HST_GAUGE, &index));) {
        struct hst_live_gauge *gauge = &record->gauge;
        struct hst_gauge_row row = {.series = record->number,
                                    .weight_ns = snapshot->slice.duration_ns};
        row.last = row.min = row.max = load_double(&gauge->value);
        if (!isfinite(row.last))
            continue;
        double mean = HST_GET(gauge->mean_ns) ? load_double(&gauge->mean) : row.last;
        widen(&row, load_double(&gauge->min), load_double(&gauge->max));
        if (HST_ACQUIRE(gauge->held_period) > harvest->period)
            widen(&row, load_double(&gauge->held_min), load_double(&gauge->held_max));
        if (harvest->owner == HST_OWNER_SELF)
            restart_gauge(gauge, &row, harvest->period + 1);
        row.mean = mean >= row.min ? HST_MIN(mean, row.max) : row.min;
        if (!hst_array_push(&snapshot->gauges, row))
            return HST_ENOMEM;
    }
    return 0;
}
