#include "query/analysis/grouped.h"
#include "query/output/spelling.h"
#include "query/stores/hints.h"
#include "query/stores/stores.h"
#include "store/read/details.h"

static const struct hst_column columns[] = {
    {"time", HST_TIME, .help = "when it was raised"},
    {"node", .help = "the machine"},
    {"pid", .help = "the process"},
    {"cause", .help = "stall, trigger or slow"},
    {"name", .help = "the watchdog, the trigger's reason, or the op"},
    {"duration_ns", HST_DURATION, .help = "of the silence so far, or of the slow call"},
    {"id", .help = "of the slow call"},
    {"thread", .help = "the one that raised it, or that last beat"},
    {"trace_start", HST_TIME, .help = "the start of the trace that it pins; not in tables",
     .audience = HST_FOR_PROGRAMS},
    {"trace_end", HST_TIME, .help = "its end", .audience = HST_FOR_PROGRAMS},
    {"run", .help = "the run's id"},
    {0},
};

static void put_if_chosen(struct hst_task *task, const struct hst_run *run,
                          const struct hst_incident *incident)
{
    struct hst_series named = {.name = incident->name, .labels = "{}"};
    struct hst_subject subject = {run, &named, -1};
    if (!hst_filter_holds_time(&task->filter, incident->time_ns) ||
        !hst_filter_matches(&task->filter, &subject))
        return;
    hst_put_group_of(task, &subject, incident->time_ns);
    hst_put(&task->result, hst_integer(incident->time_ns), hst_text(run->node),
            hst_integer(run->pid), hst_text(hst_incident_kind_names[incident->kind]),
            hst_text(incident->name), hst_maybe(incident->duration_ns), hst_call_id(incident->id),
            hst_integer(incident->tid), hst_integer(incident->pin_from_ns),
            hst_integer(incident->pin_to_ns), hst_text(run->id));
}

static int run(struct hst_task *task)
{
    int rc = hst_open_stores(task);
    hst_declare_columns(task, columns);
    hst_order_by(task, "time");
    hst_incident_list list = {0};
    size_t searched = 0;
    hst_array_each (stored, &task->catalog.runs) {
        if (rc < 0 || !hst_run_passes(task, *stored))
            continue;
        searched++;
        list.count = 0;
        rc = hst_catalog_incidents(&task->catalog, *stored, &list, &task->err);
        hst_array_each (found, &list)
            put_if_chosen(task, &(*stored)->run, &found->incident);
    }
    hst_array_free(&list);
    if (rc < 0 || !searched)
        return rc < 0 ? rc : hst_explain_no_data(task, "runs to search");
    size_t found = hst_result_rows(&task->result);
    hst_note(task, "%zu incident%s in %zu run%s", found, hst_plural(found), searched,
             hst_plural(searched));
    return 0;
}

const struct hst_command hst_command_incidents = {
    .name = "incidents",
    .summary = "Stalls, triggers and calls that were too slow",
    .description =
        "What watchdogs, hst_trigger and incidents.slower_than raised. The trace around\n"
        "each is in the table trace_events of `hindstat sql`.",
    .examples = "incidents --since yesterday\n"
                "incidents 'kv.*' --where node=gpu42\n",
    .takes = HST_LISTS | HST_TAKES_BY | HST_TAKES_SERVER,
    .columns = columns,
    .run = run,
};
