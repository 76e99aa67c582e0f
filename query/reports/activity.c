#include "query/analysis/collectives.h"
#include "query/analysis/grouped.h"
#include "query/output/spelling.h"
#include "query/stores/stores.h"
#include "query/traces/busy.h"
#include "query/traces/walk.h"
#include "store/base/text.h"

/* How long before the window a launch is looked for. */
#define LAUNCH_REACH_NS HST_MINUTE

enum {
    DEVICE_KINDS = 1 << HST_KIND_KERNEL | 1 << HST_KIND_MEMCPY | 1 << HST_KIND_COMM,
    DEVICES_NOTED_MAX = 16,
};

/* A launcher may show each rank its own device as device 0, so the rank is part of its name. */
enum { DEVICE_NODE, DEVICE_RANK, DEVICE_NUMBER };

static const struct hst_column columns[] = {
    {"count", HST_AMOUNT, .help = "kernels, copies and collectives", .is_minor = true},
    {"busy_ns", HST_DURATION, .help = "while at least one of them ran; summed over devices",
     .is_minor = true},
    {"covered_ns", HST_DURATION, .help = "while a run that uses the device was recorded",
     .is_minor = true},
    {"busy_ratio", HST_RATIO, .help = "the utilisation: busy over covered"},
    {"comm_ns", HST_DURATION, .help = "while communication ran", .is_optional = true,
     .is_minor = true},
    {"exposed_ns", HST_DURATION, .help = "of that, while no other kernel ran on the device",
     .is_optional = true},
    {"launches", HST_AMOUNT, .help = "those whose launching call was found; not in tables",
     .audience = HST_FOR_PROGRAMS},
    {"mean_delay_ns", HST_DURATION, .help = "from the start of that call to their own start",
     .is_optional = true},
    {"max_delay_ns", HST_DURATION, .help = "the longest such delay", .is_optional = true,
     .is_minor = true},
    {0},
};

struct survey {
    struct hst_task *task;
    struct hst_walk walk;
    struct hst_busy busy;
    struct hst_sorter by_start;
    struct hst_sorter by_correlation; /* Of one run: a call, then what it launched. */
    int64_t delays, early,
        ambiguous; /* Spans with a delay; with one below 0; with no one caller. */
};

static enum hst_work work_of(const struct hst_task *task, const struct hst_series *series)
{
    if (series->kind == HST_KIND_MEMCPY)
        return HST_COPYING;
    bool is_compute = series->kind == HST_KIND_KERNEL && !hst_is_collective(task, series->name);
    return is_compute ? HST_COMPUTE : HST_COMMUNICATION;
}

static const char *rank_of(const struct hst_run *run, struct hst_key_scratch *scratch)
{
    return hst_run_value(run, "rank", scratch);
}

/* NULL if out of memory. */
static const struct hst_activity *activity_of(struct survey *survey)
{
    struct hst_walk *walk = &survey->walk;
    struct hst_event_source *source = walk->source;
    if (source->memo)
        return source->memo;
    struct hst_busy *busy = &survey->busy;
    struct hst_key_scratch scratch;
    hst_groups_begin(&busy->devices, 0);
    hst_groups_add_key(&busy->devices, walk->reader.run->run.node);
    hst_groups_add_key(&busy->devices, rank_of(&walk->reader.run->run, &scratch));
    hst_groups_add_number(&busy->devices, source->device);
    struct hst_activity activity = {hst_busy_device(busy),
                                    .work = work_of(survey->task, source->series)};
    if (source->is_chosen) {
        hst_groups_begin(&busy->shares, (intptr_t)activity.device);
        hst_walk_add_keys(walk, &busy->shares);
        activity.share = hst_busy_share(busy, activity.device);
    }
    if (!busy->failure.code)
        source->memo = hst_arena_copy(&walk->source_arena, &activity, sizeof(activity));
    return source->memo;
}

static struct hst_interval clipped(const struct hst_filter *window, int64_t start_ns,
                                   int64_t end_ns)
{
    return (struct hst_interval){HST_MAX(start_ns, window->since_ns),
                                 HST_MIN(end_ns, window->until_ns)};
}

/* Most events only stretch the interval that their run has already added. */
static bool cover(struct survey *survey, struct hst_device *device, struct hst_interval when)
{
    struct hst_interval run = survey->walk.lifetime;
    run = clipped(&survey->task->filter, HST_MIN(run.start_ns, when.start_ns),
                  HST_MAX(run.end_ns, when.end_ns));
    struct hst_interval *last =
        device->covered.count ? &device->covered.items[device->covered.count - 1] : NULL;
    if (!last || last->start_ns > run.end_ns || last->end_ns < run.start_ns)
        return hst_array_push(&device->covered, run);
    last->start_ns = HST_MIN(last->start_ns, run.start_ns);
    last->end_ns = HST_MAX(last->end_ns, run.end_ns);
    return true;
}

static bool add_activity(struct survey *survey)
{
    const struct hst_trace_event *event = survey->walk.event;
    const struct hst_activity *activity = activity_of(survey);
    if (!activity)
        return false;
    struct hst_interval when =
        clipped(&survey->task->filter, event->start_ns, hst_event_end_ns(event));
    struct hst_sort_key by_start = {{when.start_ns, when.end_ns}};
    if (activity->share || activity->work == HST_COMPUTE)
        hst_sorter_put(&survey->by_start, by_start, *activity);
    if (!activity->share)
        return true;
    hst_walk_count(&survey->walk);
    struct hst_busy_row *row = hst_busy_row(&survey->busy, activity->share, when.start_ns);
    if (!row)
        return false;
    row->count++;
    struct hst_sort_key by_correlation = {{event->correlation.value, true, event->start_ns}};
    if (event->correlation.present)
        hst_sorter_put(&survey->by_correlation, by_correlation, row);
    return cover(survey, activity->device, when);
}

static void add_delay(struct survey *survey, struct hst_busy_row *row, int64_t delay_ns)
{
    survey->delays++;
    survey->early += delay_ns < 0;
    row->launches++;
    row->delay_ns += HST_MAX(delay_ns, 0);
    row->most_delay_ns = HST_MAX(row->most_delay_ns, delay_ns);
}

/*
 * Where calls of several levels share a correlation id, the outermost is the launch. Where calls of
 * several processes do, as in traces that were joined into one file, nothing says whose it is.
 */
static int add_delays(struct survey *survey)
{
    struct hst_optional correlation = {0};
    int64_t launch_ns = 0;
    size_t caller = 0;
    bool is_ambiguous = false;
    struct hst_sorted record;
    int rc;
    while ((rc = hst_sorter_next(&survey->by_correlation, &record, &survey->task->err)) > 0) {
        bool is_call = !record.key.of[1];
        bool is_launched = correlation.present && correlation.value == record.key.of[0];
        if (is_call && !is_launched) {
            correlation = hst_present(record.key.of[0]);
            launch_ns = record.key.of[2];
            caller = *(size_t *)record.data;
            is_ambiguous = false;
        } else if (is_call) {
            is_ambiguous |= caller != *(size_t *)record.data;
        } else if (is_launched && is_ambiguous) {
            survey->ambiguous++;
        } else if (is_launched) {
            add_delay(survey, *(struct hst_busy_row **)record.data,
                      hst_subtract(record.key.of[2], launch_ns));
        }
    }
    hst_sorter_free(&survey->by_correlation);
    return rc;
}

static int read_run(struct survey *survey, const struct hst_stored_run *run)
{
    struct hst_walk *walk = &survey->walk;
    const struct hst_filter *filter = &survey->task->filter;
    struct hst_walk_request request = {
        HST_SPAN_TYPES | 1 << HST_EVENT_FLOW_START, DEVICE_KINDS, .with_others = true,
        .window = {hst_subtract(filter->since_ns, LAUNCH_REACH_NS), filter->until_ns}};
    int rc = hst_walk_open(walk, run, &request);
    while (rc >= 0 && (rc = hst_walk_next(walk)) > 0) {
        const struct hst_trace_event *event = walk->event;
        enum hst_op_kind kind = walk->source->series->kind;
        struct hst_sort_key call = {{event->correlation.value, false, event->start_ns}};
        bool may_launch = kind == HST_KIND_API || event->type == HST_EVENT_FLOW_START;
        if (may_launch && event->correlation.present)
            hst_sorter_put(&survey->by_correlation, call, walk->source->lane->process->index);
        else if (DEVICE_KINDS >> kind & 1 && hst_event_reaches(event, filter) &&
                 !add_activity(survey))
            return survey->busy.failure.code ? hst_busy_finish(&survey->busy, &survey->task->err)
                                             : hst_fail_memory(&survey->task->err);
    }
    return rc < 0 ? rc : add_delays(survey);
}

static int add_up(struct survey *survey)
{
    struct hst_sorted record;
    int rc;
    while ((rc = hst_sorter_next(&survey->by_start, &record, &survey->task->err)) > 0)
        hst_busy_add(&survey->busy, record.data,
                     (struct hst_interval){record.key.of[0], record.key.of[1]});
    return rc < 0 ? rc : hst_busy_finish(&survey->busy, &survey->task->err);
}

static void put_row(struct hst_task *task, const struct hst_busy_row *row)
{
    hst_walk_put_group(task, row->group.keys, row->group.time_ns);
    hst_put(&task->result, hst_integer(row->count), hst_integer(row->busy_ns),
            hst_integer(row->covered_ns),
            hst_quotient((double)row->busy_ns, (double)row->covered_ns),
            row->has_comm ? hst_integer(row->comm_ns) : HST_MISSING,
            row->has_comm ? hst_integer(row->exposed_ns) : HST_MISSING, hst_integer(row->launches),
            row->launches ? hst_integer((row->delay_ns + row->launches / 2) / row->launches)
                          : HST_MISSING,
            row->launches ? hst_integer(row->most_delay_ns) : HST_MISSING);
}

/* The rows of a device's streams overlap, so their sum is not the device's. */
static void note_devices(struct hst_task *task, const struct hst_busy *busy)
{
    if (busy->devices.items.count > DEVICES_NOTED_MAX)
        return;
    hst_array_each (item, &busy->devices.items) {
        const struct hst_device *device = *item;
        const char *const *keys = device->group.keys;
        if (device->covered_ns)
            hst_note(task, "%s%s%s%s on %s: busy for %s of %s in all",
                     keys[DEVICE_NUMBER] ? "device " : "the device", keys[DEVICE_NUMBER] ?: "",
                     keys[DEVICE_RANK] ? " of rank " : "", keys[DEVICE_RANK] ?: "",
                     keys[DEVICE_NODE],
                     hst_spelt(&task->arena,
                               hst_quotient((double)device->busy_ns, (double)device->covered_ns),
                               HST_RATIO),
                     hst_format_duration((double)device->covered_ns).text);
    }
}

static void note_delays(const struct survey *survey)
{
    struct hst_task *task = survey->task;
    if (survey->early)
        hst_note(task,
                 "warning: the clocks of host and device disagree: %s of %s delays are below 0, "
                 "and count as 0",
                 hst_spelt_count(&task->arena, survey->early),
                 hst_spelt_count(&task->arena, survey->delays));
    if (survey->ambiguous)
        hst_note(task,
                 "warning: no delay is known for %s of the spans, since calls of several processes "
                 "have their correlation ids; import each process's file by itself",
                 hst_spelt_count(&task->arena, survey->ambiguous));
}

/* Ops count what a trace leaves out, but know neither the edges of a window nor the event keys. */
static int note_untraced(struct survey *survey)
{
    struct hst_task *task = survey->task;
    const struct hst_walk *walk = &survey->walk;
    if (task->filter.since_ns != INT64_MIN || task->filter.until_ns != INT64_MAX ||
        walk->event_filter.conditions.count || walk->reaches_evicted || !walk->events)
        return 0;
    const char *key = "kind";
    struct hst_grouping by_kind = {.keys = {&key, 1, 1}};
    struct hst_scan scan = {0};
    int rc = hst_scan(&task->catalog,
                      &(struct hst_scan_request){HST_OP, &walk->filter, .grouping = &by_kind},
                      &scan, &task->err);
    hst_int128 calls = 0;
    hst_array_each (cell, &scan.cells)
        if (DEVICE_KINDS >> hst_word_index(hst_kind_names, (*cell)->keys[0]) & 1)
            calls += hst_op_cell_calls((*cell)->op);
    hst_scan_free(&scan);
    if (rc == 0 && calls > walk->events)
        hst_note(task,
                 "warning: only %s of %s spans are in the trace, and the rest count as idle time; "
                 "`hindstat deltas 'activity.*'` has the time of all",
                 hst_spelt_count(&task->arena, walk->events), hst_spelt_count(&task->arena, calls));
    return rc;
}

static int run(struct hst_task *task)
{
    struct survey survey = {task, .busy = hst_busy_start(&task->grouping)};
    bool is_by_stream = !task->grouping.keys.count;
    int rc = hst_open_stores(task);
    if (rc == 0 && (rc = hst_walk_start(task, &survey.walk)) == 0)
        rc = hst_walk_declare(&survey.walk, "node,rank,device,stream,kind", columns);
    hst_array_each (stored, &task->catalog.runs)
        rc = rc < 0 ? rc : read_run(&survey, *stored);
    if (rc == 0 && (rc = add_up(&survey)) == 0) {
        hst_array_each (row, &survey.busy.rows.items)
            put_row(task, *row);
        if (is_by_stream)
            note_devices(task, &survey.busy);
        note_delays(&survey);
        if ((rc = note_untraced(&survey)) == 0)
            rc = hst_walk_finish(&survey.walk, "kernels, copies or communication in a trace");
    }
    hst_walk_free(&survey.walk);
    hst_busy_free(&survey.busy);
    hst_sorter_free(&survey.by_start);
    hst_sorter_free(&survey.by_correlation);
    return rc;
}

static const struct hst_option options[] = {
    HST_COLLECTIVE_OPTION,
    HST_UNTIL_OPTION,
    {0},
};

const struct hst_command hst_command_activity = {
    .name = "activity",
    .summary = "How busy devices were, launch delays, and exposed communication",
    .description =
        "Kernels, copies and communication from the trace, cut to the time from --since to\n"
        "--until. Overlaps count once. Without --by, rows are by node, rank, device, stream\n"
        "and kind. --by and --where also take device, stream, process, track, thread\n"
        "and class.",
    .examples = "activity\n"
                "activity --by device --every 1s -o utilisation.csv\n"
                "activity --by name --where device=0 --sort -exposed --limit 10\n",
    .takes = HST_AGGREGATES,
    .keys = hst_event_keys,
    .options = options,
    .columns = columns,
    .run = run,
};
