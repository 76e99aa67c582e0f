#include "query/analysis/grouped.h"

static const struct hst_column columns[] = {
    {"name", .help = "the op"},
    {"calls", HST_AMOUNT, .help = "timed or not"},
    {"ok", HST_AMOUNT, .help = "calls that succeeded"},
    {"fail", HST_AMOUNT, .help = "calls that failed"},
    {"timeout", HST_AMOUNT, .help = "calls that ran out of time"},
    {"full", HST_AMOUNT, .help = "calls that found no room; not failures"},
    {"empty", HST_AMOUNT, .help = "calls that found nothing; not failures"},
    {"failure_ratio", HST_RATIO, .help = "(fail + timeout) / calls"},
    {0},
};

static void put_rows(struct hst_task *task, const struct hst_cell *cell, const void *unused)
{
    (void)unused;
    hst_int128 calls = hst_op_cell_calls(cell->op);
    hst_put_group(task, cell->keys, cell->time_ns);
    hst_put(&task->result, hst_text(cell->name), hst_integer(calls));
    for (int outcome = 0; outcome < HST_OUTCOMES; outcome++)
        hst_put(&task->result, hst_integer(cell->op->calls[outcome]));
    hst_put(&task->result, hst_quotient((double)hst_op_cell_failures(cell->op), (double)calls));
}

static int run(struct hst_task *task)
{
    struct hst_cell_report report = {.type = HST_OP, .what = "ops", .put_rows = put_rows};
    return hst_run_cell_report(task, &report, "name");
}

const struct hst_command hst_command_failures = {
    .name = "failures",
    .summary = "Calls by outcome, and the share that failed",
    .description = "How each op's calls ended.",
    .examples = "failures --since yesterday --sort -failure_ratio\n"
                "failures peer.fetch --by peer --every 1m\n",
    .takes = HST_REPORTS_CELLS,
    .columns = columns,
    .run = run,
};
