#include "query/analysis/grouped.h"
#include "query/output/spelling.h"
#include "query/stores/hints.h"
#include "query/stores/stores.h"
#include "query/stores/whole_runs.h"
#include "query/task/printing.h"
#include "store/base/text.h"
#include "store/compact/compact.h"

#include <unistd.h>

static const struct hst_option options[] = {
    {"dry-run", NULL, "only show the runs", 'n'},
    {"yes", NULL, "do not ask, even at a terminal", 'y'},
    {0},
};

static const struct hst_column columns[] = {
    {"run", .help = "its id"},
    {"node", .help = "the machine"},
    {"pid", .help = "the process"},
    {"program", .help = "its name"},
    {"labels", .help = "of the run"},
    {"start", HST_TIME, .help = "when recording began"},
    {"end", HST_TIME, .help = "the end of its last stored period"},
    {"state", .help = "exited, died, imported, or unknown if it fell silent"},
    {0},
};

typedef HST_ARRAY(const struct hst_stored_run *) run_list;

static int choose_runs(struct hst_task *task, run_list *chosen)
{
    const struct hst_filter *filter = &task->filter;
    int64_t running = 0;
    int64_t longer = 0;
    hst_array_each (each, &task->catalog.runs) {
        const struct hst_stored_run *stored = *each;
        const struct hst_run *run = &stored->run;
        if (!hst_run_passes(task, stored))
            continue;
        enum hst_run_state state = hst_state_now(task, stored);
        if (state == HST_RUNNING) {
            running++;
        } else if (run->start_ns < filter->since_ns || stored->end_ns > filter->until_ns) {
            longer++;
        } else {
            hst_put(&task->result, hst_text(run->id), hst_text(run->node), hst_integer(run->pid),
                    hst_text(run->program), hst_result_labels(&task->result, run->labels),
                    hst_integer(run->start_ns), hst_integer(stored->end_ns),
                    hst_text(hst_run_state_names[state]));
            if (!hst_array_push(chosen, stored))
                return hst_fail_memory(&task->err);
        }
    }
    if (running)
        hst_note(task, "kept %lld run%s still running", (long long)running,
                 running == 1 ? " that is" : "s that are");
    if (longer)
        hst_note(task, "kept %lld run%s only partly in the window", (long long)longer,
                 longer == 1 ? " that is" : "s that are");
    return 0;
}

static bool user_agrees(const struct hst_task *task, size_t count)
{
    if (hst_option_value(task, "yes") || !isatty(STDIN_FILENO))
        return true;
    char answer[16] = "";
    fprintf(stderr, "Remove %zu run%s for good? [y/N] ", count, hst_plural(count));
    if (!fgets(answer, sizeof(answer), stdin))
        fputc('\n', stderr);
    const char *word = hst_trim(answer);
    return strcasecmp(word, "y") == 0 || strcasecmp(word, "yes") == 0;
}

static bool has_copy_in(const struct hst_stored_run *copy, size_t store)
{
    while (copy && copy->store != store)
        copy = copy->next_copy;
    return copy;
}

static int forget_in_store(struct hst_task *task, size_t index, const run_list *chosen)
{
    HST_ARRAY(const char *) ids = {0};
    int rc = 0;
    hst_array_each (run, chosen)
        if ((has_copy_in(*run, index) || has_copy_in((*run)->set_aside, index)) &&
            !hst_array_push(&ids, (*run)->run.id))
            rc = hst_fail_memory(&task->err);
    struct hst_store *store = NULL;
    if (rc == 0 && ids.count)
        rc = hst_open_to_change(task, task->catalog.paths.items[index],
                                &(struct hst_writer_options){0}, &store);
    if (rc == 0 && ids.count)
        rc = hst_forget(store, ids.items, ids.count, &task->err);
    hst_store_close(store);
    hst_array_free(&ids);
    return rc;
}

static int show_and_forget(struct hst_task *task, const run_list *chosen)
{
    int rc = hst_show_result(task);
    if (rc < 0)
        return rc;
    if (hst_option_value(task, "dry-run") || !user_agrees(task, chosen->count)) {
        hst_note(task, "nothing was removed");
        return 0;
    }
    for (size_t i = 0; rc == 0 && i < task->catalog.paths.count; i++)
        rc = forget_in_store(task, i, chosen);
    if (rc == 0)
        hst_note(task, "removed %zu run%s", chosen->count, hst_plural(chosen->count));
    return rc;
}

static int run(struct hst_task *task)
{
    if (!task->filter.conditions.count && !hst_option_value(task, "since") &&
        !hst_option_value(task, "until"))
        return hst_fail(&task->err, HST_EINVAL, "say which runs, with --where, --since or --until");
    hst_array_each (condition, &task->filter.conditions)
        if (condition->negated && !*condition->value) /* As from a shell variable that is unset. */
            return hst_fail(&task->err, HST_EINVAL,
                            "--where %.200s!= has no value, and would remove every run",
                            condition->key);
    int rc = hst_open_stores(task);
    if (rc < 0 || (rc = hst_require_whole_runs(task, "forget removes")) < 0)
        return rc;
    hst_result_add_columns(&task->result, columns);
    hst_order_by(task, "start,run");
    run_list chosen = {0};
    if ((rc = choose_runs(task, &chosen)) == 0)
        rc = chosen.count ? show_and_forget(task, &chosen) : hst_explain_no_data(task, "such runs");
    hst_array_free(&chosen);
    return rc;
}

const struct hst_command hst_command_forget = {
    .name = "forget",
    .summary = "Remove runs for good",
    .description =
        "Shows the runs that match, asks if it is at a terminal, and removes them from all\n"
        "the stores. With a window, only runs that lie wholly inside it go. A run that is\n"
        "still running stays.",
    .examples = "forget --where release=2.3.0-rc1 --dry-run\n"
                "forget --where run=3fa9\n"
                "forget --where state=died --until 30d\n"
                "forget --where node=gpu7 --until 2026-01-01 --yes\n",
    .takes = (HST_TABULATES & ~HST_TAKES_LIMIT) | HST_TAKES_FILTER | HST_TAKES_TERMINAL,
    .keys = hst_run_keys,
    .options = options,
    .columns = columns,
    .run = run,
};
