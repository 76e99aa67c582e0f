#include "query/reports/latency/exact.h"

#include "query/analysis/grouped.h"
#include "query/bulk/ahead.h"
#include "query/output/spelling.h"
#include "query/traces/lanes.h"
#include "store/base/calendar.h"
#include "store/read/details.h"

#define EDGE_NS HST_MS

enum { RECOUNTS_MAX = 3 };

struct name_tally {
    struct hst_group group;
    hst_int128 calls, spans;
    int64_t near_edge; /* See (2). */
};

struct span_group {
    struct hst_group group;
    struct hst_narrowing narrowing;
    struct hst_histogram own_histogram;
    bool has_cell;
};

/* Where a series' spans went last, which spares most of them a search. */
struct shortcut {
    struct span_group *group;
    int64_t period;
};

struct reading {
    struct hst_task *task;
    struct hst_exact *exact;
    struct hst_filter window;
    struct hst_trace_reader reader;
    struct shortcut *shortcuts; /* By outcome, then by series. */

    /* Of a run that a recorder timed. */
    hst_period_list periods; /* Latest first. */
    HST_ARRAY(int64_t) edges_ns;
};

static struct name_tally *tally_of(struct hst_exact *exact, const char *name)
{
    hst_groups_begin(&exact->names, 0);
    hst_groups_add_key(&exact->names, name);
    return hst_groups_get(&exact->names);
}

static struct span_group *find_group(struct reading *reading, const struct hst_series *series,
                                     int outcome, const struct hst_slice *period)
{
    const struct hst_grouping *grouping = &reading->task->grouping;
    struct hst_groups *groups = &reading->exact->groups;
    struct hst_subject subject = {&reading->reader.run->run, series, outcome};
    int64_t every_ns = grouping->every_ns;
    hst_groups_begin(groups, every_ns ? hst_time_bucket(period->start_ns, every_ns) : 0);
    hst_groups_add_key(groups, series->name);
    hst_groups_add_subject(groups, grouping, &subject, period->period);
    return hst_groups_get(groups);
}

__attribute__((always_inline)) static inline bool add_span(struct reading *reading,
                                                           const struct hst_span_duration *span,
                                                           const struct hst_slice *period)
{
    const struct hst_stored_series *series = hst_trace_series(&reading->reader, span->series);
    const hst_series_list *all = &reading->reader.series;
    struct shortcut *shortcut =
        reading->shortcuts + span->outcome * all->count + (series - all->items);
    if (!shortcut->group || shortcut->period != period->period) {
        *shortcut = (struct shortcut){find_group(reading, &series->series, span->outcome, period),
                                      period->period};
        if (!shortcut->group)
            return false;
    }
    if (reading->exact->is_counting)
        return hst_histogram_add(&shortcut->group->own_histogram, span->duration_ns, 1) == 0;
    return hst_narrowing_add(&shortcut->group->narrowing, (uint64_t)span->duration_ns);
}

static struct hst_slice period_of_block(const struct hst_stored_block *block)
{
    return (struct hst_slice){
        .period = block->period, .start_ns = block->period_start_ns.value, .end_ns = INT64_MAX};
}

static bool add_durations(struct reading *reading, const struct hst_slice period,
                          const struct hst_span_duration *spans, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!add_span(reading, &spans[i], &period))
            return false;
    return true;
}

/* A batch is a block's period, and then its durations. */
static int decode_block(void *context, struct hst_buffer *batch, struct hst_error *err)
{
    struct hst_trace_reader *reader = context;
    int rc = hst_trace_next(reader, err);
    if (rc <= 0)
        return rc;
    const struct hst_slice period = period_of_block(&reader->block);
    const hst_span_durations *spans = &reader->durations;
    hst_buffer_add(batch, &period, sizeof(period));
    hst_buffer_add(batch, spans->items, spans->count * sizeof(*spans->items));
    return 0;
}

/* Decoding is half the work. Of the reader, this thread uses only the series, which stay as they
 * are. */
static int read_durations_ahead(struct reading *reading, struct hst_error *err)
{
    struct hst_ahead decoding = {.make = decode_block, .context = &reading->reader};
    struct hst_reader batch;
    int rc = 0;
    while (rc >= 0 && (rc = hst_ahead_next(&decoding, &batch, err)) > 0) {
        const struct hst_slice *period = (const void *)batch.at;
        const struct hst_span_duration *spans = (const void *)(period + 1);
        size_t count = (size_t)((const struct hst_span_duration *)batch.end - spans);
        if (!add_durations(reading, *period, spans, count))
            rc = hst_fail_memory(err);
    }
    hst_ahead_stop(&decoding);
    return rc;
}

static int compare_latest_first(const void *left, const void *right)
{
    const struct hst_slice *a = left;
    const struct hst_slice *b = right;
    return HST_COMPARE(b->period, a->period);
}

static bool count_if_near_edge(struct reading *reading, const struct hst_trace_event *span)
{
    hst_array_each (edge_ns, &reading->edges_ns) {
        int64_t after_ns = hst_subtract(hst_event_end_ns(span), *edge_ns);
        if (after_ns < -EDGE_NS || after_ns > EDGE_NS)
            continue;
        struct name_tally *name =
            tally_of(reading->exact, hst_trace_series(&reading->reader, span->series)->series.name);
        if (!name)
            return false;
        name->near_edge++;
    }
    return true;
}

/* A recorder empties its rings after it closes a period, so a block has spans of the next too. */
static bool add_recorded_spans(struct reading *reading)
{
    const hst_period_list *periods = &reading->periods;
    struct hst_slice rolled_up = period_of_block(&reading->reader.block);
    const struct hst_slice *own = periods->count
                                      ? bsearch(&rolled_up, periods->items, periods->count,
                                                sizeof(rolled_up), compare_latest_first)
                                      : NULL;
    hst_array_each (span, &reading->reader.events) {
        const struct hst_slice *period = own ?: &rolled_up;
        if (!count_if_near_edge(reading, span))
            return false;
        if (own && hst_event_end_ns(span) > own->end_ns) {
            if (own > periods->items)
                period = own - 1;
            else if (reading->reader.run->run.state == HST_RUNNING)
                continue;
        }
        struct hst_span_duration duration = {span->series, span->outcome, span->duration_ns};
        if (hst_filter_holds_time(&reading->window, period->start_ns) &&
            !add_span(reading, &duration, period))
            return false;
    }
    return true;
}

/* Finds where the window cuts the run, and widens `filter` to the periods beyond those edges. */
static bool find_edges(struct reading *reading, const struct hst_run *run,
                       struct hst_filter *filter)
{
    const struct hst_filter *asked = &reading->window;
    bool kept = true;
    hst_array_each (period, &reading->periods) {
        const struct hst_slice *next = period > reading->periods.items ? period - 1 : NULL;
        bool is_inside = hst_filter_holds_time(asked, period->start_ns);
        if (next ? is_inside == hst_filter_holds_time(asked, next->start_ns)
                 : !is_inside || run->state != HST_RUNNING)
            continue;
        kept &= hst_array_push(&reading->edges_ns, period->end_ns);
        filter->since_ns = HST_MIN(filter->since_ns, period->start_ns);
        if (next)
            filter->until_ns = HST_MAX(filter->until_ns, hst_add(next->start_ns, 1));
    }
    return kept;
}

static int read_blocks(struct reading *reading, bool needs_times)
{
    struct hst_error *err = &reading->task->err;
    reading->shortcuts =
        calloc(reading->reader.series.count * HST_OUTCOMES + 1, sizeof(*reading->shortcuts));
    if (!reading->shortcuts)
        return hst_fail_memory(err);
    if (!needs_times)
        return read_durations_ahead(reading, err);
    int rc;
    while ((rc = hst_trace_next(&reading->reader, err)) > 0)
        if (!add_recorded_spans(reading))
            return hst_fail_memory(err);
    return rc;
}

/* Only then does it matter in which of a recorder's periods a span ended. */
static bool is_cut(const struct hst_task *task, const struct hst_run *run)
{
    bool is_by_period = false;
    hst_array_each (key, &task->grouping.keys)
        is_by_period |= strcmp(*key, "period") == 0;
    return is_by_period || task->grouping.every_ns || run->state == HST_RUNNING ||
           task->filter.since_ns > INT64_MIN || task->filter.until_ns < INT64_MAX;
}

static int read_run(struct hst_exact *exact, const struct hst_stored_run *run)
{
    struct hst_task *task = exact->task;
    struct reading reading = {.task = task, .exact = exact, .window = task->filter};
    if (run->run.state == HST_RUNNING)
        reading.window.until_ns = HST_MIN(reading.window.until_ns, exact->scanned_until_ns);
    struct hst_filter filter = reading.window;
    struct hst_trace_request request = {&filter, HST_TRACE_DURATIONS, 1U << HST_EVENT_SPAN,
                                        .by_period = true};
    bool needs_times = hst_is_recorded(&run->run) && is_cut(task, &run->run);
    int rc = 0;
    if (needs_times) {
        request.detail = HST_TRACE_WITHOUT_TEXTS;
        rc = hst_catalog_last_periods(&task->catalog, run, INT64_MAX, &reading.periods, &task->err);
        if (rc == 0 && !find_edges(&reading, &run->run, &filter))
            rc = hst_fail_memory(&task->err);
    }
    if (rc == 0)
        rc = hst_trace_open(&task->catalog, run, &request, &reading.reader, &task->err);
    if (rc == 0)
        rc = read_blocks(&reading, needs_times);
    hst_trace_close(&reading.reader);
    free(reading.shortcuts);
    hst_array_free(&reading.periods);
    hst_array_free(&reading.edges_ns);
    return rc;
}

static int read_runs(struct hst_exact *exact)
{
    int rc = 0;
    hst_array_each (run, &exact->task->catalog.runs)
        if (rc == 0 && hst_filter_may_match_run(&exact->task->filter, &(*run)->run))
            rc = read_run(exact, *run);
    return rc;
}

struct hst_exact hst_exact_start(struct hst_task *task, const struct hst_percentiles *percentiles)
{
    return (struct hst_exact){.task = task,
                              .percentiles = percentiles,
                              .groups.item_size = sizeof(struct span_group),
                              .names.item_size = sizeof(struct name_tally)};
}

static struct span_group *group_of_cell(struct hst_exact *exact, const struct hst_cell *cell)
{
    hst_groups_begin(&exact->groups, exact->task->grouping.every_ns ? cell->time_ns : 0);
    hst_groups_add_key(&exact->groups, cell->name);
    for (size_t i = 0; i < exact->task->grouping.keys.count; i++)
        hst_groups_add_key(&exact->groups, cell->keys[i]);
    return hst_groups_get(&exact->groups);
}

static const char *cause_of_missing_spans(struct hst_task *task, const struct name_tally *worst)
{
    struct hst_scan scan = {0};
    bool were_lost = false;
    if (hst_scan_losses(task, &task->filter, &scan) == 0)
        hst_array_each (loss, &scan.coverage.losses)
            were_lost |= strcmp(loss->cause, "trace_events") == 0;
    hst_scan_free(&scan);
    bool were_evicted = false;
    hst_array_each (run, &task->catalog.runs)
        were_evicted |= (*run)->evicted_events && hst_run_in_reach(*run, &task->filter);
    if (were_evicted)
        return "Trace blocks of these runs were evicted; `hindstat info` shows how far back traces "
               "reach. Ask for a later window with --since";
    if (!worst->spans)
        return "That op has no span here: it is timed with hst_op_record, or HINDSTAT_TRACE was "
               "not "
               "`all`. Leave it out with a pattern or --where";
    if (were_lost)
        return "The recorder's rings overflowed. Ask for a window without that loss";
    return "They were timed with hst_op_record, not traced, or cut short by a death. "
           "Ask for a window without them";
}

static int check_counts(struct hst_exact *exact)
{
    struct hst_task *task = exact->task;
    hst_array_each (item, &exact->groups.items) {
        const struct span_group *group = *item;
        struct name_tally *name = tally_of(exact, group->group.keys[0]);
        if (!name)
            return hst_fail_memory(&task->err);
        name->spans += group->has_cell ? group->narrowing.count : 0;
    }
    hst_int128 calls = 0;
    hst_int128 missing = 0;
    const struct name_tally *worst = NULL;
    hst_array_each (item, &exact->names.items) {
        const struct name_tally *name = *item;
        calls += name->calls;
        if (name->calls - name->spans <= name->near_edge)
            continue;
        missing += name->calls - name->spans;
        if (!worst || name->calls - name->spans > worst->calls - worst->spans)
            worst = name;
    }
    if (!worst)
        return 0;
    const char *cause = cause_of_missing_spans(task, worst);
    return hst_fail(&task->err, HST_EINVAL,
                    "--exact needs every span, but lacks %s of %s, most of them of '%.200s'. %s, "
                    "or drop --exact for percentiles within 1%%",
                    hst_spelt(&task->arena, hst_integer(missing), HST_AMOUNT),
                    hst_spelt(&task->arena, hst_integer(calls), HST_AMOUNT), worst->group.keys[0],
                    cause);
}

static bool has_every_rank(struct hst_exact *exact)
{
    struct hst_figures figures;
    hst_array_each (item, &exact->groups.items) {
        struct span_group *group = *item;
        if (group->has_cell &&
            !hst_narrowing_figures(&group->narrowing, exact->percentiles, &figures))
            return false;
    }
    return true;
}

static int recount(struct hst_exact *exact)
{
    exact->is_counting = true;
    int rc = read_runs(exact);
    exact->is_counting = false;
    hst_array_each (item, &exact->groups.items) {
        struct span_group *group = *item;
        if (!hst_narrowing_aim(&group->narrowing, &group->own_histogram, exact->percentiles))
            rc = hst_fail_memory(&exact->task->err);
        hst_histogram_clear(&group->own_histogram);
    }
    return rc < 0 ? rc : read_runs(exact);
}

int hst_exact_read(struct hst_exact *exact, const struct hst_scan *scan)
{
    hst_array_each (cell, &scan->cells) {
        struct span_group *group = group_of_cell(exact, *cell);
        struct name_tally *name = tally_of(exact, (*cell)->name);
        if (!group || !name ||
            !hst_narrowing_aim(&group->narrowing, &(*cell)->op->timed, exact->percentiles))
            return hst_fail_memory(&exact->task->err);
        name->calls += (*cell)->op->timed.count;
        group->has_cell = true;
    }
    exact->scanned_until_ns = scan->coverage.end_ns;
    int rc = scan->cells.count ? read_runs(exact) : 0;
    if (rc == 0)
        rc = check_counts(exact);
    for (int recounts = 0; rc == 0 && !has_every_rank(exact); recounts++)
        rc = recounts < RECOUNTS_MAX
                 ? recount(exact)
                 : hst_fail(&exact->task->err, HST_EBUSY,
                            "the spans keep changing while --exact reads them; give --until");
    return rc;
}

void hst_exact_figures(struct hst_exact *exact, const struct hst_cell *cell,
                       struct hst_figures *out)
{
    struct span_group *group = group_of_cell(exact, cell);
    if (group)
        hst_narrowing_figures(&group->narrowing, exact->percentiles, out);
}

void hst_exact_free(struct hst_exact *exact)
{
    hst_array_each (item, &exact->groups.items) {
        struct span_group *group = *item;
        hst_narrowing_free(&group->narrowing);
        hst_histogram_free(&group->own_histogram);
    }
    hst_groups_free(&exact->groups);
    hst_groups_free(&exact->names);
}
