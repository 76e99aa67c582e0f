#include "query/analysis/grouped.h"
#include "query/stores/hints.h"
#include "query/stores/stores.h"
#include "store/base/calendar.h"

static const struct hst_column columns[] = {
    {"run", .help = "its id; --where run= takes the first few digits", .is_minor = true},
    {"node", .help = "the machine"},
    {"pid", .help = "the process"},
    {"program", .help = "its name"},
    {"labels", .help = "of the run"},
    {"start", HST_TIME, .help = "when recording began"},
    {"end", HST_TIME, .help = "the end of its last stored period; missing while it runs",
     .is_minor = true},
    {"state", .help = "running, exited, died, imported, or unknown if it fell silent"},
    {"exit_status", .help = "where that is known", .is_optional = true},
    {"signal", .help = "the one that ended it, where that is known", .is_optional = true},
    {0},
};

static void put_run(struct hst_task *task, const struct hst_stored_run *stored)
{
    const struct hst_run *run = &stored->run;
    enum hst_run_state state = hst_state_now(task, stored);
    struct hst_key_scratch scratch;
    hst_array_each (key, &task->grouping.keys)
        hst_put_key(task, *key,
                    strcmp(*key, "state") == 0 ? hst_run_state_names[state]
                                               : hst_run_value(run, *key, &scratch));
    if (task->grouping.every_ns)
        hst_put(&task->result,
                hst_integer(hst_time_bucket(run->start_ns, task->grouping.every_ns)));
    hst_put(&task->result, hst_text(run->id), hst_text(run->node), hst_integer(run->pid),
            hst_text(run->program), hst_result_labels(&task->result, run->labels),
            hst_integer(run->start_ns),
            state == HST_RUNNING ? HST_MISSING : hst_integer(stored->end_ns),
            hst_text(hst_run_state_names[state]), hst_maybe(run->ending.exit_status),
            hst_maybe(run->ending.signal));
}

static int run(struct hst_task *task)
{
    int rc = hst_open_stores(task);
    if (rc < 0)
        return rc;
    hst_note_conditions_on_series(task);
    hst_declare_columns(task, columns);
    hst_order_by(task, "start,run");
    hst_array_each (stored, &task->catalog.runs)
        if (hst_run_passes(task, *stored) &&
            hst_filter_matches_name(&task->filter, (*stored)->run.program))
            put_run(task, *stored);
    return hst_result_rows(&task->result) ? 0 : hst_explain_no_data(task, "such runs");
}

const struct hst_command hst_command_runs = {
    .name = "runs",
    .summary = "Each start of a process, and how it ended",
    .description = "The runs that were alive in the window. Patterns are matched against the\n"
                   "program, and --every goes by the start. --where and --by also take state.",
    .examples = "runs --since yesterday --where state=died\n"
                "runs 'decode*' --where release=2.4.1 --by rank\n",
    .takes = HST_AGGREGATES | HST_TAKES_SERVER,
    .keys = hst_run_keys,
    .columns = columns,
    .run = run,
};
