#include "query/output/spelling.h"
#include "query/stores/store_paths.h"
#include "query/stores/stores.h"

#include <inttypes.h>

static const struct hst_column columns[] = {
    {"run", .help = "its id"},
    {"node", .help = "the machine"},
    {"pid", .help = "the process"},
    {"program", .help = "its name"},
    {"state", .help = "died, or exited if it could not write its own end"},
    {"duration_ns", HST_DURATION, .help = "of the period that was recovered"},
    {"calls", HST_AMOUNT, .help = "of ops, in that period"},
    {"trace_events", HST_AMOUNT, .help = "taken from its rings"},
    {"open_spans", HST_AMOUNT, .help = "at its death"},
    {"damage", .help = "what the segment could not give", .is_optional = true},
    {0},
};

static void put_recovered(struct hst_task *task, const struct hst_snapshot *last)
{
    const struct hst_run *run = &last->run;
    hst_int128 calls = 0;
    hst_int128 events = 0;
    hst_array_each (op, &last->ops)
        calls += op->calls;
    hst_array_each (block, &last->blocks)
        events += block->events;
    const struct hst_value values[] = {
        hst_text(run->node),
        hst_integer(run->pid),
        hst_text(run->program),
        hst_text(hst_run_state_names[run->state]),
        hst_integer(last->slice.duration_ns),
        hst_integer(calls),
        hst_integer(events),
        hst_integer(last->open_spans.count),
    };
    hst_put(&task->result, hst_text(run->id));
    /* A ruined segment gives nothing, and a caller-timed trace only what describes its run. */
    size_t known = last->closes_period ? HST_LENGTH(values) : run->caller_timed ? 4 : 0;
    for (size_t i = 0; i < HST_LENGTH(values); i++)
        hst_put(&task->result, i < known ? values[i] : HST_MISSING);
    hst_put(&task->result, hst_text(run->ending.damage));
}

static int run(struct hst_task *task)
{
    struct hst_recovery_plan plan = {.wait_ns = 10 * HST_SECOND, .recovered = put_recovered};
    hst_result_add_columns(&task->result, columns);
    int rc = hst_find_stores(task);
    if (rc < 0 || (rc = hst_load_and_recover(task, &plan)) < 0)
        return rc;
    if (plan.left_waiting) {
        hst_say("hindstat: %" PRId64 " run%s could not be recovered", plan.left_waiting,
                hst_plural(plan.left_waiting));
        task->exit_status = HST_EXIT_ERROR;
    } else if (!hst_result_rows(&task->result) && !plan.hidden) {
        hst_note(task, "nothing to recover");
    }
    return 0;
}

const struct hst_command hst_command_recover = {
    .name = "recover",
    .summary = "Store the last period of runs that have died",
    .description = "Takes what a dead run had not yet stored from its live segment. Every report,\n"
                   "and every recorder on the store, does the same by itself. A segment goes only\n"
                   "into the very file that it names, so recover before you copy a store.",
    .examples = "recover -d /var/lib/app/hindstat.db\n",
    .takes = HST_TABULATES,
    .columns = columns,
    .run = run,
};
