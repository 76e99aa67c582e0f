#include "query/formats/export/levels.h"

#include "query/traces/replay.h"
#include "store/read/details.h"

enum { PERIODS_AT_A_TIME = 64 };

static void start_name(struct hst_levels *levels, const char *name, const char *json_labels)
{
    struct hst_labels labels;
    struct hst_error ignored;
    hst_buffer_clear(&levels->name);
    hst_buffer_add_text(&levels->name, name);
    if (hst_labels_parse_json(json_labels, &labels, &ignored) < 0 || !labels.count)
        return;
    hst_buffer_add_char(&levels->name, '{');
    hst_labels_add_text(&levels->name, &labels);
    hst_buffer_add_char(&levels->name, '}');
}

static int visit(struct hst_levels *levels, struct hst_lane_process *process, int64_t time_ns,
                 double value)
{
    struct hst_level level = {process, hst_buffer_text(&levels->name), NULL, time_ns, value};
    if (levels->name.failed || !process)
        return hst_fail_memory(&levels->output->task->err);
    process->is_used = true;
    return levels->visit(&level, levels->context);
}

/* An import keeps a counter's process and id as labels of its gauge. */
int hst_levels_of_point(struct hst_levels *levels)
{
    const struct hst_walk *walk = &levels->output->walk;
    const struct hst_series *series = walk->source->series;
    struct hst_labels labels;
    struct hst_error ignored;
    bool has_labels = hst_labels_parse_json(series->labels, &labels, &ignored) == 0;
    struct hst_level level = {walk->source->lane->process, series->name,
                              has_labels ? hst_labels_get(&labels, "id") : NULL,
                              walk->event->start_ns, walk->event->value};
    return levels->visit(&level, levels->context);
}

static int visit_queue(struct hst_levels *levels, const struct hst_queue *queue, unsigned types,
                       int64_t time_ns)
{
    const struct {
        bool is_shown;
        const char *suffix;
        double value;
    } parts[] = {{hst_has_depth(types), "", queue->depth},
                 {types >> HST_EVENT_HIT & 1, " hits", queue->hits},
                 {types >> HST_EVENT_MISS & 1, " misses", queue->misses}};
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < HST_LENGTH(parts); i++) {
        if (!parts[i].is_shown)
            continue;
        hst_buffer_clear(&levels->name);
        hst_buffer_printf(&levels->name, "%s%s (%s)", queue->name, parts[i].suffix,
                          hst_lane_title(queue->lane));
        rc = visit(levels, queue->lane->process, time_ns, parts[i].value);
    }
    return rc;
}

/* A queue's first step in the window is preceded by what it held when the window opened. */
static int visit_step(struct hst_levels *levels, const struct hst_queue_step *step)
{
    struct hst_queue *queue = step->queue;
    int64_t since_ns = levels->output->task->filter.since_ns;
    if (step->time_ns < since_ns) {
        queue->own = queue;
        return 0;
    }
    int rc = 0;
    if (queue->own) {
        struct hst_queue before = *queue;
        before.depth -= step->change;
        before.hits -= step->type == HST_EVENT_HIT ? step->items : 0;
        before.misses -= step->type == HST_EVENT_MISS ? step->items : 0;
        queue->own = NULL;
        rc = visit_queue(levels, &before, queue->types, since_ns);
    }
    unsigned types = step->type < HST_EVENT_TYPES ? 1U << step->type : queue->types;
    return rc < 0 ? rc : visit_queue(levels, queue, types, step->time_ns);
}

static int visit_queues(struct hst_levels *levels, const struct hst_stored_run *run)
{
    struct hst_replay replay = {0};
    struct hst_queue_step step;
    int rc = hst_replay_add_run(&replay, &levels->output->walk, run);
    while (rc == 0 && (rc = hst_replay_next(&replay, &step, &levels->output->task->err)) > 0)
        rc = visit_step(levels, &step);
    hst_replay_free(&replay);
    return rc;
}

static int visit_cell(struct hst_levels *levels, enum hst_series_type type,
                      const struct hst_cell *cell)
{
    struct hst_walk *walk = &levels->output->walk;
    bool is_counter = type == HST_COUNTER;
    int64_t time_ns = HST_MAX(cell->time_ns, walk->filter.since_ns);
    if (is_counter ? cell->covered_ns <= 0 : cell->gauge->weight_ns <= 0)
        return 0;
    hst_walk_count_time(walk, (struct hst_interval){time_ns, time_ns});
    start_name(levels, cell->name, cell->labels);
    hst_buffer_add_text(&levels->name, is_counter ? " per s" : "");
    return visit(levels, hst_lanes_run_process(&walk->lanes, &walk->reader), time_ns,
                 is_counter ? hst_rate(cell->counter->delta, cell->covered_ns).real
                            : cell->gauge->mean);
}

static int visit_cells(struct hst_levels *levels, const struct hst_stored_run *run,
                       const struct hst_filter *filter)
{
    static const enum hst_series_type types[] = {HST_COUNTER, HST_GAUGE};
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < HST_LENGTH(types); i++) {
        struct hst_scan scan = {0};
        struct hst_scan_request request = {.type = types[i], .filter = filter};
        rc = hst_walk_scan(&levels->output->walk, &run, 1, &request, &scan);
        hst_array_each (cell, &scan.cells)
            rc = rc < 0 ? rc : visit_cell(levels, types[i], *cell);
        hst_scan_free(&scan);
    }
    return rc;
}

/* A scan holds a cell for each series and period, so it is given few periods at a time. */
static int visit_periods(struct hst_levels *levels, const struct hst_stored_run *run)
{
    struct hst_task *task = levels->output->task;
    struct hst_filter filter = levels->output->walk.filter;
    hst_period_list periods = {0}; /* Latest first. */
    int rc = hst_catalog_last_periods(&task->catalog, run, INT64_MAX, &periods, &task->err);
    hst_array_each (period, &periods)
        if (period->start_ns < filter.since_ns && period->end_ns > task->filter.since_ns)
            filter.since_ns = period->start_ns;
    for (size_t i = periods.count; rc == 0 && i > PERIODS_AT_A_TIME;) {
        filter.until_ns = periods.items[i -= PERIODS_AT_A_TIME].start_ns;
        if (filter.until_ns <= filter.since_ns || filter.until_ns >= task->filter.until_ns)
            continue;
        rc = visit_cells(levels, run, &filter);
        filter.since_ns = filter.until_ns;
    }
    hst_array_free(&periods);
    filter.until_ns = task->filter.until_ns;
    return rc < 0 ? rc : visit_cells(levels, run, &filter);
}

int hst_levels_of_run(struct hst_levels *levels, const struct hst_stored_run *run)
{
    const struct hst_walk *walk = &levels->output->walk;
    /* Elsewhere the series are fed by events, which are drawn already. */
    bool has_own_series = hst_is_recorded(&run->run) || !walk->reader.tracks.count;
    int rc = 0;
    if (has_own_series && walk->reader.series.count && !walk->event_filter.conditions.count &&
        hst_run_in_reach(run, &walk->filter))
        rc = visit_periods(levels, run);
    return rc < 0 ? rc : visit_queues(levels, run);
}
