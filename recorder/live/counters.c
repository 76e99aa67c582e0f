/* Recording counters and gauges. The rules are in layout.h and thread.h. */
#include "recorder/live/harvest.h"
#include "recorder/live/registry.h"
#include "recorder/live/thread.h"

#include <math.h>

#undef hst_counter_add

static inline uint64_t *known_counter(const struct hst_thread *thread, uint32_t index)
{
    return HST_LIKELY(hst_thread_knows(thread, HST_COUNTER, index))
               ? HST_GET(thread->known.counters[index])
               : NULL;
}

static uint64_t *open_counter(uint32_t index)
{
    uint64_t *cell = known_counter(hst_self, index);
    const struct hst_thread *thread = cell ? NULL : hst_thread_open(HST_COUNTER, index);
    return thread ? HST_GET(thread->known.counters[index]) : cell;
}

/* A cell takes only 32 bits of an add, so that it cannot wrap unseen within a period. */
HST_COLD static void add_slowly(uint32_t index, uint64_t n)
{
    uint64_t *cell = open_counter(index);
    if (!cell)
        return;
    if (n >> 32) {
        struct hst_view view = hst_segment_view(hst_self->segment);
        struct hst_series_record *record = hst_view_record(&view, HST_COUNTER, index);
        if (record)
            HST_INCREASE(record->counter.high, n >> 32);
    }
    HST_SET(*cell, HST_GET(*cell) + (uint32_t)n);
}

void hst_counter_add(hst_counter *counter, uint64_t n)
{
    uint64_t *cell = known_counter(hst_self, hst_index_of(counter));
    if (HST_LIKELY(cell && n >> 32 == 0))
        HST_SET(*cell, HST_GET(*cell) + n);
    else
        add_slowly(hst_index_of(counter), n);
}

/*
 * The last total is kept in the process and not in the run. So what a forked child inherits, or
 * an earlier run has stored, is not counted again.
 */
void hst_counter_observe(hst_counter *counter, uint64_t total)
{
    if (!open_counter(hst_index_of(counter)))
        return;
    struct hst_entry *entry = hst_registry_entry(HST_COUNTER, hst_index_of(counter));
    uint64_t before = __atomic_exchange_n(&entry->observed, total, __ATOMIC_RELAXED);
    hst_counter_add(counter, total >= before ? total - before : total);
}

uint64_t hst_counter_value(hst_counter *counter)
{
    if (!hst_live_lock())
        return 0;
    const struct hst_entry *entry = hst_registry_entry(HST_COUNTER, hst_index_of(counter));
    int64_t total = 0;
    if (hst_live.segment && entry && entry->record) {
        struct hst_view view = hst_segment_view(hst_live.segment);
        total = hst_counter_total(&view, entry->index, entry->record);
    }
    hst_live_unlock();
    return (uint64_t)total;
}

static inline struct hst_live_gauge *open_gauge(uint32_t index)
{
    const struct hst_thread *thread = hst_self;
    struct hst_live_gauge *gauge =
        hst_thread_knows(thread, HST_GAUGE, index) ? HST_GET(thread->gauges[index]) : NULL;
    if (HST_LIKELY(gauge))
        return gauge;
    thread = hst_thread_open(HST_GAUGE, index);
    return thread ? HST_GET(thread->gauges[index]) : NULL;
}

static bool refuse_unless_finite(double value)
{
    if (!isfinite(value))
        hst_tally(hst_self->segment, HST_LOST_BAD_VALUE, 1);
    return !isfinite(value);
}

static void widen(struct hst_live_gauge *gauge, double value)
{
    uint64_t min = HST_GET(gauge->min);
    while (value < hst_double_of(min) && !HST_SWAP_IF(gauge->min, &min, hst_bits_of(value))) {
    }
    uint64_t max = HST_GET(gauge->max);
    while (value > hst_double_of(max) && !HST_SWAP_IF(gauge->max, &max, hst_bits_of(value))) {
    }
}

void hst_gauge_set(hst_gauge *gauge, double value)
{
    struct hst_live_gauge *cell = open_gauge(hst_index_of(gauge));
    if (!cell || refuse_unless_finite(value))
        return;
    HST_SET(cell->value, hst_bits_of(value));
    widen(cell, value);
}

void hst_gauge_add(hst_gauge *gauge, double change)
{
    struct hst_live_gauge *cell = open_gauge(hst_index_of(gauge));
    if (!cell)
        return;
    uint64_t before = HST_GET(cell->value);
    double value;
    do {
        value = isnan(hst_double_of(before)) ? change : hst_double_of(before) + change;
        if (refuse_unless_finite(value))
            return;
    } while (!HST_SWAP_IF(cell->value, &before, hst_bits_of(value)));
    widen(cell, value);
}
