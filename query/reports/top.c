#include "query/analysis/grouped.h"
#include "query/analysis/moments.h"
#include "query/task/printing.h"
#include "store/base/calendar.h"
#include "store/base/map.h"

/* A period that has only just opened says little, so it is given this long. */
#define LEAST_WINDOW_NS (200 * HST_MS)

static const struct hst_column columns[] = {
    {"node", .help = "the machine; not in tables", .audience = HST_FOR_PROGRAMS},
    {"pid", .help = "the process"},
    {"program", .help = "its name", .is_minor = true},
    {"name", .help = "an op, or a counter that moved; labels are added up"},
    {"rate_per_s", HST_AMOUNT, .help = "calls, or what the counter gained"},
    {"p99_ns", HST_DURATION, .help = "of the timed calls"},
    {"failures", HST_AMOUNT, .help = "fail + timeout", .is_minor = true},
    {"failure_ratio", HST_RATIO, .help = "over all calls"},
    {"open", HST_AMOUNT, .help = "spans that have not ended", .is_minor = true},
    {"oldest_open_ns", HST_DURATION, .help = "the age of the oldest"},
    {"type", .help = "op or counter; not in tables", .audience = HST_FOR_PROGRAMS},
    {"count", .help = "behind the rate; not in tables", .audience = HST_FOR_PROGRAMS},
    {"window_ns", HST_DURATION, .help = "since the last period was stored; not in tables",
     .audience = HST_FOR_PROGRAMS},
    {"run", .help = "the run's id; not in tables", .audience = HST_FOR_PROGRAMS},
    {0},
};

struct activity {
    const struct hst_series *series;
    struct hst_op_cell op;
    hst_int128 delta;
    int64_t open;
    struct hst_optional oldest_ns;
};

struct tally {
    struct hst_task *task;
    const struct hst_moment *moment;
    struct hst_map by_name[HST_OP + 1];
    HST_ARRAY(struct activity *) all;
    struct hst_arena arena;
};

/* NULL for a series that is not shown. */
static struct activity *activity_of(struct tally *tally, uint32_t number)
{
    const struct hst_series *series = hst_moment_chosen_series(tally->task, tally->moment, number);
    if (!series || series->type > HST_OP)
        return NULL;
    struct hst_map *by_name = &tally->by_name[series->type];
    struct activity *activity = hst_map_get(by_name, series->name, strlen(series->name));
    if (activity)
        return activity;
    activity =
        hst_arena_copy(&tally->arena, &(struct activity){.series = series}, sizeof(*activity));
    if (activity && hst_array_push(&tally->all, activity) &&
        hst_map_put(by_name, series->name, strlen(series->name), activity))
        return activity;
    tally->arena.failed = true;
    return NULL;
}

static void add_up(struct tally *tally)
{
    const struct hst_snapshot *snapshot = &tally->moment->snapshot;
    struct activity *activity;
    hst_array_each (row, &snapshot->counters)
        if ((activity = activity_of(tally, row->series)))
            activity->delta += row->delta;
    hst_array_each (row, &snapshot->ops) /* A row that was torn by its writer only blurs the p99. */
        if ((activity = activity_of(tally, row->series)))
            tally->arena.failed |=
                hst_op_cell_add(&activity->op, row, &snapshot->run, true) == HST_ENOMEM;
    hst_array_each (span, &snapshot->open_spans) {
        if ((activity = activity_of(tally, span->series))) {
            activity->open++;
            activity->oldest_ns = hst_present(HST_MAX(activity->oldest_ns.value, span->age_ns));
        }
    }
}

static void put_activity(struct hst_result *result, const struct hst_snapshot *snapshot,
                         const struct activity *activity)
{
    const struct hst_series *series = activity->series;
    const struct hst_op_cell *op = &activity->op;
    bool is_op = series->type == HST_OP;
    hst_int128 count = is_op ? hst_op_cell_calls(op) : activity->delta;
    hst_int128 failures = hst_op_cell_failures(op);
    int64_t window_ns = snapshot->slice.duration_ns;
    hst_put(result, hst_text(snapshot->run.node), hst_integer(snapshot->run.pid),
            hst_text(snapshot->run.program), hst_text(series->name),
            hst_styled(hst_rate(count, window_ns), hst_style_of_unit(is_op ? NULL : series->unit)),
            op->timed.count ? hst_integer(hst_histogram_percentile(&op->timed, 99 * HST_PERCENT))
                            : HST_MISSING,
            is_op ? hst_integer(failures) : HST_MISSING,
            hst_quotient((double)failures, is_op ? (double)count : 0),
            is_op ? hst_integer(activity->open) : HST_MISSING, hst_maybe(activity->oldest_ns),
            hst_text(hst_type_names[series->type]), hst_integer(count), hst_integer(window_ns),
            hst_text(snapshot->run.id));
}

static int put_process(struct hst_task *task, const struct hst_moment *moment)
{
    struct tally tally = {.task = task, .moment = moment};
    add_up(&tally);
    hst_array_each (activity, &tally.all) {
        put_activity(&task->result, &moment->snapshot, *activity);
        hst_histogram_free(&(*activity)->op.timed);
    }
    int rc = tally.arena.failed ? hst_fail_memory(&task->err) : 0;
    for (size_t type = 0; type < HST_LENGTH(tally.by_name); type++)
        hst_map_free(&tally.by_name[type]);
    hst_array_free(&tally.all);
    hst_arena_free(&tally.arena);
    return rc;
}

static int read_processes(struct hst_task *task, hst_moments *moments)
{
    int rc = hst_add_live_moments(task, moments);
    int64_t wait_ns = 0;
    hst_array_each (moment, moments) {
        int64_t wanted_ns = HST_MIN(moment->snapshot.run.period_ns / 4, LEAST_WINDOW_NS);
        wait_ns = HST_MAX(wait_ns, hst_subtract(wanted_ns, moment->snapshot.slice.duration_ns));
    }
    if (rc < 0 || wait_ns <= 0)
        return rc;
    hst_moments_free(moments);
    hst_sleep_ns(wait_ns);
    return hst_add_live_moments(task, moments);
}

/* Returns how many processes were looked at, or an error code. */
static int fill_result(struct hst_task *task)
{
    hst_moments moments = {0};
    int rc = read_processes(task, &moments);
    hst_result_free(&task->result);
    hst_result_add_columns(&task->result, columns);
    int processes = 0;
    hst_array_each (moment, &moments) {
        processes += hst_filter_may_match_run(&task->filter, &moment->snapshot.run);
        rc = rc < 0 ? rc : put_process(task, moment);
    }
    if (rc == 0 && processes && !hst_result_rows(&task->result))
        rc = hst_note_unmatched_in_moments(task, ~0U, &moments);
    hst_catalog_release(&task->catalog);
    hst_moments_free(&moments);
    return rc < 0 ? rc : processes;
}

static void say_what_is_covered(struct hst_buffer *text, int processes)
{
    hst_buffer_printf(text, "%d live process%s, each since its last stored period", processes,
                      processes == 1 ? "" : "es");
}

static int fill_frame(struct hst_task *task, struct hst_buffer *title)
{
    int processes = fill_result(task);
    hst_buffer_printf(title, "%.19s   ", hst_format_local(hst_wall_ns()).text);
    say_what_is_covered(title, processes);
    return HST_MIN(processes, 0);
}

static int run(struct hst_task *task)
{
    int64_t interval_ns = HST_SECOND;
    int rc = hst_option_duration(task, "interval", &interval_ns);
    if (rc < 0 || (rc = hst_open_stores_if_possible(task)) < 0)
        return rc;
    hst_catalog_release(&task->catalog);
    hst_order_by(task, "node,pid,-type,name");
    if (!hst_option_value(task, "once") && hst_can_show_live(task))
        return hst_show_live(task, HST_MAX(interval_ns, 50 * HST_MS), fill_frame);
    int processes = fill_result(task);
    if (processes <= 0)
        return processes < 0 ? processes : hst_no_data(task, "found no live process");
    if (!hst_result_rows(&task->result))
        return hst_no_data(task, "no such series has moved in %d live process%s", processes,
                           processes == 1 ? "" : "es");
    say_what_is_covered(&task->notes, processes);
    hst_buffer_add_char(&task->notes, '\n');
    return 0;
}

static const struct hst_option options[] = {
    {"once", NULL, "print one view and end, as also when the output is not a terminal", 0},
    {"interval", "DURATION", "between views (default: 1s)", 0},
    {0},
};

const struct hst_command hst_command_top = {
    .name = "top",
    .summary = "A live view of this machine's processes",
    .description =
        "What each recording process has done since its last period was stored, read from\n"
        "outside. With no store named, it shows all of this machine.",
    .examples = "top\n"
                "top 'request.*' --sort -p99\n"
                "top --once --format json\n",
    .takes = HST_LISTS | HST_TAKES_TERMINAL,
    .options = options,
    .columns = columns,
    .run = run,
};
