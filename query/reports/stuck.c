#include "query/analysis/grouped.h"
#include "query/analysis/rendezvous.h"
#include "query/output/spelling.h"
#include "query/stores/hints.h"

static const struct hst_column columns[] = {
    {"node", .help = "the machine"},
    {"pid", .help = "the process"},
    {"thread", .help = "the one that began the span"},
    {"name", .help = "the op"},
    {"age_ns", HST_DURATION, .help = "now, or when it was last stored"},
    {"id", .help = "the request or sequence number that the program gave"},
    {"labels", .help = "of the op", .is_optional = true},
    {"thread_name", .help = "as the kernel has it", .is_minor = true},
    {"state", .help = "of the run", .is_minor = true},
    {"as_of", HST_TIME, .help = "when it had that age; not in tables",
     .audience = HST_FOR_PROGRAMS},
    {"waiting_for", .help = "node:pid of the peers that are not in this op and id; below a table",
     .audience = HST_FOR_PROGRAMS},
    {"run", .help = "the run's id; not in tables", .audience = HST_FOR_PROGRAMS},
    {0},
};

static bool is_among(const struct hst_moment *moments, size_t count, const struct hst_run *run)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(moments[i].snapshot.run.id, run->id) == 0)
            return true;
    return false;
}

/*
 * Runs that ended before this are history. It is the start of the latest run that has not ended,
 * or with none, of the latest run: so a job that was killed for hanging still shows why.
 */
static int64_t start_of_present(const struct hst_task *task, const hst_moments *live)
{
    int64_t of_unfinished = INT64_MIN;
    int64_t of_any = INT64_MIN;
    hst_array_each (moment, live)
        if (hst_filter_may_match_run(&task->filter, &moment->snapshot.run))
            of_unfinished = HST_MAX(of_unfinished, moment->snapshot.run.start_ns);
    hst_array_each (stored, &task->catalog.runs) {
        if (!hst_run_in_reach(*stored, &task->filter))
            continue;
        of_any = HST_MAX(of_any, (*stored)->run.start_ns);
        if ((*stored)->run.state == HST_RUNNING || (*stored)->end_ns >= task->filter.until_ns)
            of_unfinished = HST_MAX(of_unfinished, (*stored)->run.start_ns);
    }
    return of_unfinished > INT64_MIN ? of_unfinished : of_any;
}

static int gather(struct hst_task *task, hst_moments *moments)
{
    int rc = task->filter.until_ns > task->now_ns ? hst_add_live_moments(task, moments) : 0;
    size_t live = moments->count;
    struct hst_filter window = {.since_ns = task->filter.since_ns,
                                .until_ns = task->filter.until_ns};
    if (window.since_ns == INT64_MIN)
        window.since_ns = start_of_present(task, moments);
    hst_array_each (stored, &task->catalog.runs)
        if (rc == 0 && hst_run_in_reach(*stored, &window) &&
            !is_among(moments->items, live, &(*stored)->run))
            rc = hst_add_stored_moment(task, *stored, window.until_ns, moments);
    if (rc == 0 && moments->count)
        hst_note(task, "looked at %zu live process%s, and the last stored period of %zu run%s",
                 live, live == 1 ? "" : "es", moments->count - live,
                 hst_plural(moments->count - live));
    return rc;
}

static const char *waiting_for(const hst_rendezvous_list *list, const char *name,
                               struct hst_optional id)
{
    hst_array_each (rendezvous, list)
        if (id.present && rendezvous->id == id.value && strcmp(rendezvous->name, name) == 0)
            return rendezvous->absent;
    return NULL;
}

static void put_spans(struct hst_task *task, const struct hst_moment *moment, int64_t least_age_ns,
                      const hst_rendezvous_list *rendezvous)
{
    const struct hst_run *run = &moment->snapshot.run;
    if (moment->state == HST_EXITED && moment->snapshot.slice.end_ns < task->filter.until_ns &&
        !run->ending.exit_status.value)
        return; /* What a clean exit left open is not stuck. */
    hst_array_each (span, &moment->snapshot.open_spans) {
        const struct hst_series *op = hst_moment_chosen_series(task, moment, span->series);
        if (!op || span->age_ns < least_age_ns)
            continue;
        hst_put_group_of(task, &(struct hst_subject){run, op, -1}, 0);
        hst_put(&task->result, hst_text(run->node), hst_integer(run->pid), hst_integer(span->tid),
                hst_text(op->name), hst_integer(span->age_ns), hst_call_id(span->id),
                hst_result_labels(&task->result, op->labels),
                hst_text(hst_moment_thread_name(moment, span->tid)),
                hst_text(hst_run_state_names[moment->state]),
                hst_integer(moment->snapshot.slice.end_ns),
                hst_text(waiting_for(rendezvous, op->name, span->id)), hst_text(run->id));
    }
}

static int run(struct hst_task *task)
{
    int64_t least_age_ns = 0;
    int rc = hst_option_duration(task, "older-than", &least_age_ns);
    if (rc < 0 || (rc = hst_open_stores_if_possible(task)) < 0)
        return rc;
    hst_declare_columns(task, columns);
    hst_buffer_clear(&task->order);
    hst_order_by(task, "-age_ns");

    hst_moments moments = {0};
    hst_rendezvous_list rendezvous = {0};
    rc = gather(task, &moments);
    if (rc == 0)
        rc = hst_find_rendezvous(task, &moments, least_age_ns, &rendezvous);
    bool covers_some = false;
    hst_array_each (moment, &moments) {
        put_spans(task, moment, least_age_ns, &rendezvous);
        hst_array_each (series, &moment->snapshot.series)
            covers_some = covers_some || hst_moment_chosen_series(task, moment, series->number);
    }
    if (rc == 0 && !covers_some &&
        (rc = hst_note_unmatched_in_moments(task, 1U << HST_OP, &moments)) == 0)
        hst_explain_no_data(task, "such process");
    else if (rc == 0 && !hst_result_rows(&task->result))
        hst_note(task, least_age_ns ? "no open span is that old" : "no span is open");
    hst_array_free(&rendezvous);
    hst_moments_free(&moments);
    return rc;
}

static const struct hst_option options[] = {
    {"older-than", "DURATION", "only spans that have been open for that long", 0},
    {0},
};

const struct hst_command hst_command_stuck = {
    .name = "stuck",
    .summary = "Open spans by age, and whom they wait for",
    .description =
        "Reads the open spans of live processes from outside, so it works on one that is\n"
        "hung or stopped. For other nodes, copied stores, the dead and --until, it takes\n"
        "those of the last stored period. Where several runs wait in one op with one\n"
        "id, it names the peers that have not arrived. With no store named, it looks at\n"
        "all of this machine.",
    .examples = "stuck --older-than 5s\n"
                "stuck 'coll.*' -d stores/ --by rank\n",
    .takes = HST_LISTS | HST_TAKES_BY,
    .options = options,
    .columns = columns,
    .run = run,
};
