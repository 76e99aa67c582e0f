#include "query/reports/traces/exact.h"

#include "query/output/spelling.h"
#include "query/reports/grouped.h"
#include "query/reports/traces/lanes.h"
#include "query/reports/traces/narrowing.h"
#include "store/base/calendar.h"
#include "store/read/details.h"

#define EDGE_NS HST_MS

enum { DURATIONS_KEPT = 8 << 20 };

struct name_tally {
    struct hst_group group;
    hst_int128 calls, spans;
    int64_t near_edge; /* See (2). */
};

struct sample_group {
    struct hst_group group;
    struct hst_sample sample;
    struct hst_narrowing narrowing;
};

/* Where a series' spans went last, which spares most of them a search. */
struct shortcut {
    struct sample_group *group;
    int64_t period;
};

struct reading {
    struct hst_task *task;
    struct hst_exact *exact;
    struct hst_trace_reader reader;
    struct shortcut (*shortcuts)[HST_OUTCOMES];
    int64_t *last_period; /* The first reading finds it, and the second stops there. */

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

static struct sample_group *find_group(struct reading *reading, const struct hst_series *series,
                                       int outcome, const struct hst_slice *period)
{
    const struct hst_grouping *grouping = &reading->task->grouping;
    struct hst_groups *samples = &reading->exact->groups;
    struct hst_subject subject = {&reading->reader.run->run, series, outcome};
    int64_t every_ns = grouping->every_ns;
    hst_groups_begin(samples, every_ns ? hst_time_bucket(period->start_ns, every_ns) : 0);
    hst_groups_add_key(samples, series->name);
    hst_groups_add_subject(samples, grouping, &subject, period->period);
    return hst_groups_get(samples);
}

static bool count_in_place_of_keeping(struct hst_exact *exact)
{
    bool kept = true;
    exact->stage = HST_EXACT_COUNTING;
    hst_array_each (item, &exact->groups.items) {
        struct sample_group *group = *item;
        hst_array_each (value, &group->sample.values)
            kept = kept && hst_narrowing_count(&group->narrowing, *value);
        hst_array_free(&group->sample.values);
    }
    return kept;
}

static inline bool add_duration(struct hst_exact *exact, struct sample_group *group, int64_t ns)
{
    if (exact->stage == HST_EXACT_KEEPING)
        return hst_array_push(&group->sample.values, ns) &&
               (--exact->room || count_in_place_of_keeping(exact));
    if (exact->stage == HST_EXACT_COUNTING)
        return hst_narrowing_count(&group->narrowing, ns);
    hst_narrowing_keep(&group->narrowing, ns);
    return true;
}

static inline bool add_span(struct reading *reading, const struct hst_span_duration *span,
                            const struct hst_slice *period)
{
    const struct hst_stored_series *series = hst_trace_series(&reading->reader, span->series);
    struct shortcut *shortcut =
        &reading->shortcuts[series - reading->reader.series.items][span->outcome];
    if (!shortcut->group || shortcut->period != period->period) {
        if (reading->exact->stage == HST_EXACT_NARROWING && period->period > *reading->last_period)
            return true;
        *reading->last_period = HST_MAX(*reading->last_period, period->period);
        *shortcut = (struct shortcut){find_group(reading, &series->series, span->outcome, period),
                                      period->period};
    }
    return shortcut->group && add_duration(reading->exact, shortcut->group, span->duration_ns);
}

static struct hst_slice period_of_block(const struct hst_stored_block *block)
{
    return (struct hst_slice){
        .period = block->period, .start_ns = block->period_start_ns.value, .end_ns = INT64_MAX};
}

static bool add_durations(struct reading *reading)
{
    struct hst_slice period = period_of_block(&reading->reader.block);
    hst_array_each (span, &reading->reader.durations)
        if (!add_span(reading, span, &period))
            return false;
    return true;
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
        if (reading->exact->stage != HST_EXACT_NARROWING && !count_if_near_edge(reading, span))
            return false;
        if (own && hst_event_end_ns(span) > own->end_ns) {
            if (own > periods->items)
                period = own - 1;
            else if (reading->reader.run->run.state == HST_RUNNING)
                continue;
        }
        struct hst_span_duration duration = {span->series, span->outcome, span->duration_ns};
        if (hst_filter_holds_time(&reading->task->filter, period->start_ns) &&
            !add_span(reading, &duration, period))
            return false;
    }
    return true;
}

/* Finds where the window cuts the run, and widens `filter` to the periods beyond those edges. */
static bool find_edges(struct reading *reading, const struct hst_run *run,
                       struct hst_filter *filter)
{
    const struct hst_filter *asked = &reading->task->filter;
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

static int read_blocks(struct reading *reading, bool (*add)(struct reading *))
{
    struct hst_error *err = &reading->task->err;
    reading->shortcuts = calloc(reading->reader.series.count + 1, sizeof(*reading->shortcuts));
    if (!reading->shortcuts)
        return hst_fail_memory(err);
    int rc;
    while ((rc = hst_trace_next(&reading->reader, err)) > 0)
        if (!add(reading))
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

static int read_run(struct hst_exact *exact, const struct hst_stored_run *run, int64_t *last_period)
{
    struct hst_task *task = exact->task;
    struct reading reading = {.task = task, .exact = exact, .last_period = last_period};
    struct hst_filter filter = task->filter;
    struct hst_trace_request request = {&filter, HST_TRACE_DURATIONS, 1U << HST_EVENT_SPAN, true};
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
        rc = read_blocks(&reading, needs_times ? add_recorded_spans : add_durations);
    hst_trace_close(&reading.reader);
    free(reading.shortcuts);
    hst_array_free(&reading.periods);
    hst_array_free(&reading.edges_ns);
    return rc;
}

static int read_runs(struct hst_exact *exact, int64_t *last_periods)
{
    const struct hst_task *task = exact->task;
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < task->catalog.runs.count; i++)
        if (hst_filter_may_match_run(&task->filter, &task->catalog.runs.items[i]->run))
            rc = read_run(exact, task->catalog.runs.items[i], &last_periods[i]);
    return rc;
}

static int read_spans(struct hst_exact *exact)
{
    struct hst_task *task = exact->task;
    int64_t *last_periods =
        hst_arena_alloc(&task->arena, task->catalog.runs.count * sizeof(int64_t));
    exact->stage = HST_EXACT_KEEPING;
    int rc = last_periods ? read_runs(exact, last_periods) : hst_fail_memory(&task->err);
    if (rc < 0 || exact->stage == HST_EXACT_KEEPING)
        return rc;
    hst_array_each (group, &exact->groups.items)
        if (!hst_narrowing_aim(&((struct sample_group *)*group)->narrowing, exact->percentiles->of,
                               exact->percentiles->count))
            return hst_fail_memory(&task->err);
    exact->stage = HST_EXACT_NARROWING;
    return read_runs(exact, last_periods);
}

struct hst_exact hst_exact_start(struct hst_task *task, const struct hst_percentiles *percentiles)
{
    return (struct hst_exact){.task = task,
                              .percentiles = percentiles,
                              .room = DURATIONS_KEPT,
                              .groups.item_size = sizeof(struct sample_group),
                              .names.item_size = sizeof(struct name_tally)};
}

static void measure_sample(const struct hst_percentiles *percentiles, struct hst_sample *sample,
                           struct hst_figures *out)
{
    size_t count = sample->values.count;
    out->count = count;
    out->summary = hst_sample_summarise(sample);
    for (size_t i = 0; count && i < percentiles->count; i++)
        out->percentiles_ns[i] =
            hst_sample_at(sample, hst_place_of_percentile(count, percentiles->of[i]));
}

static int measure_narrowed(struct hst_narrowing *narrowing, struct hst_figures *out,
                            struct hst_error *err)
{
    const struct hst_histogram *all = &narrowing->histogram;
    out->count = all->count;
    out->summary = (struct hst_sample_summary){narrowing->total, all->min, all->max};
    for (size_t i = 0; i < narrowing->buckets.count; i++)
        if (!hst_narrowing_value(narrowing, i, &out->percentiles_ns[i]))
            return hst_fail(err, HST_EBUSY, "spans were evicted while --exact read them");
    return 0;
}

void hst_exact_figures(struct hst_exact *exact, const struct hst_cell *cell,
                       struct hst_figures *out)
{
    if (exact->stage == HST_EXACT_UNREAD)
        exact->rc = read_spans(exact);
    if (exact->rc < 0)
        return;
    hst_groups_begin(&exact->groups, exact->task->grouping.every_ns ? cell->time_ns : 0);
    hst_groups_add_key(&exact->groups, cell->name);
    for (size_t i = 0; i < exact->task->grouping.keys.count; i++)
        hst_groups_add_key(&exact->groups, cell->keys[i]);
    struct sample_group *group = hst_groups_get(&exact->groups);
    struct name_tally *name = tally_of(exact, cell->name);
    if (!group || !name) {
        exact->rc = hst_fail_memory(&exact->task->err);
        return;
    }
    if (exact->stage == HST_EXACT_KEEPING)
        measure_sample(exact->percentiles, &group->sample, out);
    else
        exact->rc = measure_narrowed(&group->narrowing, out, &exact->task->err);
    name->calls += cell->op->timed.count;
    name->spans += out->count;
}

static const char *cause_of_missing_spans(struct hst_task *task, const struct name_tally *worst)
{
    struct hst_scan scan = {0};
    bool were_lost = false;
    if (hst_scan_losses(task, &task->filter, &scan) == 0)
        hst_array_each (loss, &scan.coverage.losses)
            were_lost |= strcmp(loss->cause, "trace_events") == 0;
    hst_scan_free(&scan);
    if (!worst->spans)
        return "That op has no span here: it is timed with hst_op_record, HINDSTAT_TRACE was not "
               "`all`, or its spans were evicted. Leave it out with a pattern or --where";
    if (were_lost)
        return "The recorder's rings overflowed. Ask for a window without that loss";
    return "They were evicted, timed with hst_op_record, not traced, or cut short by a death. "
           "Ask for a window without them";
}

int hst_exact_check(struct hst_exact *exact)
{
    struct hst_task *task = exact->task;
    if (exact->rc < 0)
        return exact->rc;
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

void hst_exact_free(struct hst_exact *exact)
{
    hst_array_each (item, &exact->groups.items) {
        struct sample_group *group = *item;
        hst_array_free(&group->sample.values);
        hst_narrowing_free(&group->narrowing);
    }
    hst_groups_free(&exact->groups);
    hst_groups_free(&exact->names);
}
