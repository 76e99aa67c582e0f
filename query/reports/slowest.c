#include "query/analysis/grouped.h"

static const struct hst_column columns[] = {
    {"name", .help = "the op"},
    {"duration_ns", HST_DURATION, .help = "exact"},
    {"time", HST_TIME, .help = "when the call ended; named call_time beside --every"},
    {"node", .help = "the machine"},
    {"pid", .help = "the process"},
    {"id", .help = "the request or sequence number that the program gave"},
    {"outcome", .help = "how it ended"},
    {"run", .help = "the run's id; not in tables", .audience = HST_FOR_PROGRAMS},
    {0},
};

static void put_rows(struct hst_task *task, const struct hst_cell *cell, const void *unused)
{
    (void)unused;
    for (size_t i = 0; i < cell->op->slowest_count; i++) {
        const struct hst_cell_call *slow = &cell->op->slowest[i];
        hst_put_group(task, cell->keys, cell->time_ns);
        hst_put(&task->result, hst_text(cell->name), hst_integer(slow->call.duration_ns),
                hst_integer(slow->call.time_ns), hst_text(slow->run->node),
                hst_integer(slow->run->pid), hst_call_id(slow->call.id),
                hst_text(hst_outcome_names[slow->outcome]), hst_text(slow->run->id));
    }
}

static int run(struct hst_task *task)
{
    struct hst_cell_report report = {
        .type = HST_OP, .with_slowest = true, .what = "timed calls", .put_rows = put_rows};
    return hst_run_cell_report(task, &report, "-duration_ns,name");
}

const struct hst_command hst_command_slowest = {
    .name = "slowest",
    .summary = "The slowest calls, with their time and id",
    .description = "The three slowest calls of each op, slowest first. With --by or --every, the\n"
                   "three of each group.",
    .examples = "slowest request.serve --since 03:00 --until 03:15\n"
                "slowest --by pid,period\n",
    .takes = HST_REPORTS_CELLS,
    .columns = columns,
    .run = run,
};
