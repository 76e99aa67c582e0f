/*
 * Metrics for node_exporter's textfile collector. A total is summed over all stored runs with the
 * same labels, so it goes on rising across restarts and resets.
 */
#include "query/formats/export/export.h"

#include "query/analysis/grouped.h"
#include "query/formats/export/prometheus/exposition.h"
#include "query/formats/export/prometheus/names.h"
#include "query/statistics/stat.h"
#include "query/stores/hints.h"
#include "query/stores/stores.h"
#include "store/base/text.h"

enum { KEYS_MAX = 256 };

struct metrics {
    struct hst_task *task;
    struct hst_exposition exposition;
    struct hst_map helps[HST_GAUGE + 1]; /* Of counters and gauges, by name. */
    struct hst_map runs_by_id;
    bool takes_all_labels, has_too_many;
    const char *keys[KEYS_MAX], *label_names[KEYS_MAX];
    size_t key_count;
    size_t stale_gauges;
};

static void add_key(struct metrics *metrics, const char *key)
{
    for (size_t i = 0; i < metrics->key_count; i++)
        if (strcmp(metrics->keys[i], key) == 0)
            return;
    if (metrics->key_count == KEYS_MAX)
        metrics->has_too_many = true;
    else
        metrics->keys[metrics->key_count++] = hst_arena_text(&metrics->task->arena, key) ?: "";
}

static void add_keys_of(struct metrics *metrics, const char *json)
{
    struct hst_labels labels;
    struct hst_error ignored;
    if (metrics->takes_all_labels && hst_labels_parse_json(json, &labels, &ignored) == 0)
        for (size_t i = 0; i < labels.count; i++)
            add_key(metrics, hst_labels_key(&labels, i));
}

static void look_at_series(const struct hst_series *series, void *context)
{
    struct metrics *metrics = context;
    struct hst_arena *arena = &metrics->task->arena;
    if (series->type == HST_PMU_SAMPLE ||
        !hst_filter_matches_name(&metrics->task->filter, series->name))
        return;
    add_keys_of(metrics, series->labels);
    size_t length = strlen(series->name);
    if (series->type > HST_GAUGE || !series->help ||
        hst_map_get(&metrics->helps[series->type], series->name, length))
        return;
    const char *name = hst_arena_text(arena, series->name);
    char *help = hst_arena_text(arena, series->help);
    if (name && help && *(help = hst_trim(help)))
        arena->failed |= !hst_map_put(&metrics->helps[series->type], name, length, help);
}

static int take_asked_keys(struct metrics *metrics)
{
    struct hst_task *task = metrics->task;
    if (hst_add_keys(task) < 0)
        return hst_error_code(&task->err);
    hst_array_each (key, &task->grouping.keys) {
        if (strcmp(*key, "period") == 0 || strcmp(*key, "outcome") == 0)
            return hst_fail(&task->err, HST_EINVAL, "--by: %s",
                            **key == 'p' ? "Prometheus keeps the time itself"
                                         : "calls always have the label outcome");
        if (strcmp(*key, "name") != 0)
            add_key(metrics, *key);
    }
    metrics->takes_all_labels = !task->grouping.keys.count;
    if (metrics->takes_all_labels)
        add_key(metrics, "node");
    return hst_settle_names(task);
}

static int compare_texts(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static int choose_keys(struct metrics *metrics)
{
    struct hst_task *task = metrics->task;
    int rc = take_asked_keys(metrics);
    if (rc < 0 ||
        (rc = hst_catalog_each_name(&task->catalog, look_at_series, metrics, &task->err)) < 0)
        return rc;
    bool kept = true;
    hst_array_each (stored, &task->catalog.runs) {
        const struct hst_run *run = &(*stored)->run;
        if (hst_run_in_reach(*stored, &task->filter))
            add_keys_of(metrics, run->labels);
        kept = kept && hst_map_put(&metrics->runs_by_id, run->id, strlen(run->id), *stored);
    }
    if (metrics->has_too_many)
        return hst_fail(&task->err, HST_EINVAL,
                        "there are more than the limit of %d labels; choose some with --by",
                        KEYS_MAX);
    qsort(metrics->keys, metrics->key_count, sizeof(*metrics->keys), compare_texts);
    hst_label_names(metrics->keys, metrics->key_count, metrics->label_names, &task->arena);
    task->grouping.keys.count = 0;
    for (size_t i = 0; i < metrics->key_count; i++)
        kept = kept && hst_array_push(&task->grouping.keys, metrics->keys[i]);
    return kept && !task->arena.failed ? 0 : hst_fail_memory(&task->err);
}

static struct hst_metric_sample *sample_of(struct metrics *metrics, const struct hst_metric *metric,
                                           const struct hst_cell *cell, const char *outcome)
{
    hst_exposition_label(&metrics->exposition, "name", cell->name);
    for (size_t i = 0; i < metrics->key_count; i++)
        hst_exposition_label(&metrics->exposition, metrics->label_names[i], cell->keys[i]);
    hst_exposition_label(&metrics->exposition, "outcome", outcome);
    return hst_exposition_sample(&metrics->exposition, metric);
}

static struct hst_metric_sample *own_sample(struct metrics *metrics, enum hst_series_type type,
                                            const struct hst_cell *cell)
{
    struct hst_metric metric = {
        .name = hst_metric_name(cell->name, type, cell->unit, &metrics->task->arena),
        .help = hst_map_get(&metrics->helps[type], cell->name, strlen(cell->name))
                    ?: "Recorded by hindstat, with no description.",
        .type = type == HST_COUNTER ? HST_METRIC_COUNTER : HST_METRIC_GAUGE,
        .is_in_ns = hst_style_of_unit(cell->unit) == HST_DURATION,
    };
    return metric.name ? sample_of(metrics, &metric, cell, NULL) : NULL;
}

static bool add_counter(struct metrics *metrics, const struct hst_cell *cell)
{
    struct hst_metric_sample *sample = own_sample(metrics, HST_COUNTER, cell);
    if (sample)
        sample->total += cell->counter->delta;
    return sample;
}

/* The level of a process that has ended is none, unless the question is about the past. */
static bool is_stale(const struct metrics *metrics, const struct hst_run *run)
{
    const struct hst_task *task = metrics->task;
    const struct hst_stored_run *stored =
        hst_map_get(&metrics->runs_by_id, run->id, strlen(run->id));
    enum hst_run_state state = stored ? hst_state_now(task, stored) : run->state;
    return state != HST_RUNNING && state != HST_IMPORTED && task->filter.since_ns == INT64_MIN &&
           task->filter.until_ns == INT64_MAX;
}

static bool add_gauge(struct metrics *metrics, const struct hst_cell *cell)
{
    const struct hst_gauge_turn *turn = &cell->gauge->last_turn;
    if (turn->run && is_stale(metrics, turn->run)) {
        metrics->stale_gauges++;
        return true;
    }
    struct hst_metric_sample *sample = own_sample(metrics, HST_GAUGE, cell);
    if (sample && turn->end_ns >= sample->level_ns) {
        sample->level = cell->gauge->last;
        sample->level_ns = turn->end_ns;
    }
    return sample;
}

/* An outcome that has not happened is there as 0, or Prometheus would miss its first call. */
static bool add_op(struct metrics *metrics, const struct hst_cell *cell)
{
    static const struct hst_metric calls = {HST_METRIC_CALLS, "Calls of each op, timed or not.",
                                            .type = HST_METRIC_COUNTER};
    static const struct hst_metric durations = {HST_METRIC_DURATIONS,
                                                "Timed calls of each op, of every outcome.",
                                                .type = HST_METRIC_HISTOGRAM};
    struct hst_metric_sample *sample;
    for (int outcome = 0; outcome < HST_OUTCOMES; outcome++) {
        if (!(sample = sample_of(metrics, &calls, cell, hst_outcome_names[outcome])))
            return false;
        sample->total += cell->op->calls[outcome];
    }
    if (!cell->op->timed.count)
        return true;
    if (!(sample = sample_of(metrics, &durations, cell, NULL)))
        return false;
    sample->total += cell->op->total_ns;
    hst_metric_add_durations(sample, &cell->op->timed);
    return true;
}

static bool add_event(struct metrics *metrics, const struct hst_cell *cell)
{
    static const struct hst_metric events = {HST_METRIC_EVENTS,
                                             "Counts of each PMU event, scaled for multiplexing.",
                                             .type = HST_METRIC_COUNTER};
    struct hst_value count =
        hst_stat_value(&(struct hst_stat){.kind = HST_STAT_TOTAL}, HST_PMU_COUNT, cell);
    if (count.kind == HST_VALUE_MISSING)
        return true;
    struct hst_metric_sample *sample = sample_of(metrics, &events, cell, NULL);
    if (sample && count.kind == HST_VALUE_INTEGER)
        sample->total += count.integer;
    else if (sample)
        sample->level += count.real;
    return sample;
}

/* Totals stay when a recorder stops, so this is what shows that it has. */
static bool add_freshness(struct metrics *metrics)
{
    static const struct hst_metric freshness = {
        HST_METRIC_FRESHNESS, "The end of the node's last stored period.", HST_METRIC_GAUGE, true};
    struct hst_task *task = metrics->task;
    hst_array_each (stored, &task->catalog.runs) {
        if (!hst_run_in_reach(*stored, &task->filter))
            continue;
        hst_exposition_label(&metrics->exposition, "node", (*stored)->run.node);
        struct hst_metric_sample *sample = hst_exposition_sample(&metrics->exposition, &freshness);
        if (!sample)
            return false;
        sample->total = HST_MAX(sample->total, (*stored)->end_ns);
    }
    return true;
}

static int collect(struct metrics *metrics)
{
    static bool (*const adders[])(struct metrics *,
                                  const struct hst_cell *) = {[HST_COUNTER] = add_counter,
                                                              [HST_GAUGE] = add_gauge,
                                                              [HST_OP] = add_op,
                                                              [HST_PMU_COUNT] = add_event};
    struct hst_task *task = metrics->task;
    struct hst_scan widest = {0};
    int rc = 0;
    for (enum hst_series_type type = 0; rc == 0 && type < HST_LENGTH(adders); type++) {
        struct hst_scan scan = {0};
        struct hst_scan_request request = {type, &task->filter, &task->grouping,
                                           .with_histograms = type == HST_OP};
        rc = hst_scan(&task->catalog, &request, &scan, &task->err);
        hst_array_each (cell, &scan.cells)
            if (rc == 0 && !adders[type](metrics, *cell))
                rc = hst_fail_memory(&task->err);
        bool is_wider = scan.coverage.periods > widest.coverage.periods;
        hst_scan_free(is_wider ? &widest : &scan);
        if (is_wider)
            widest = scan;
    }
    if (rc == 0 && widest.coverage.periods)
        hst_note_coverage(task, &widest.coverage);
    if (metrics->stale_gauges)
        hst_note(task,
                 "left out %zu gauge%s of runs that have ended; --since or --until keeps them",
                 metrics->stale_gauges, hst_plural(metrics->stale_gauges));
    hst_scan_free(&widest);
    return rc;
}

static int write_text(struct metrics *metrics, FILE *stream)
{
    struct hst_task *task = metrics->task;
    if (!metrics->exposition.samples.count)
        return hst_explain_no_data(task, "counters, gauges, ops or PMU counts");
    struct hst_buffer text = {.failed = !add_freshness(metrics)};
    hst_catalog_release(&task->catalog);
    hst_exposition_write(&metrics->exposition, &text);
    int rc = hst_print_line(&text, stream) ? 0 : hst_fail_memory(&task->err);
    hst_buffer_free(&text);
    return rc;
}

static int write_metrics(struct hst_task *task, FILE *stream)
{
    struct metrics metrics = {.task = task};
    int rc;
    if ((rc = hst_note_unmatched_patterns(task, ~(1U << HST_PMU_SAMPLE))) == 0 &&
        (rc = choose_keys(&metrics)) == 0 && (rc = collect(&metrics)) == 0)
        rc = write_text(&metrics, stream);
    hst_exposition_free(&metrics.exposition);
    for (size_t i = 0; i < HST_LENGTH(metrics.helps); i++)
        hst_map_free(&metrics.helps[i]);
    hst_map_free(&metrics.runs_by_id);
    return rc;
}

const struct hst_exporter hst_exporter_prometheus = {
    .name = "prometheus",
    .endings = ".prom",
    .options = "by",
    .keys = (const char *const[]){NULL},
    .write = write_metrics,
};
