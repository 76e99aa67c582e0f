#include "query/analysis/grouped.h"

static const struct hst_column columns[] = {
    {"name", .help = "the gauge"},
    {"last", .help = "the latest value of any series in the row"},
    {"min", .help = "the lowest value that was ever set"},
    {"mean", .help = "over time, from ten readings a second"},
    {"max", .help = "the highest value that was ever set"},
    {0},
};

static void put_rows(struct hst_task *task, const struct hst_cell *cell, const void *unused)
{
    (void)unused;
    const struct hst_gauge_cell *gauge = cell->gauge;
    const double values[] = {gauge->last, gauge->min, gauge->mean, gauge->max};
    hst_put_group(task, cell->keys, cell->time_ns);
    hst_put(&task->result, hst_text(cell->name));
    for (size_t i = 0; i < HST_LENGTH(values); i++)
        hst_put(&task->result, hst_styled(hst_real(values[i]), hst_style_of_unit(cell->unit)));
}

static int run(struct hst_task *task)
{
    struct hst_cell_report report = {.type = HST_GAUGE, .what = "gauges", .put_rows = put_rows};
    return hst_run_cell_report(task, &report, "name");
}

const struct hst_command hst_command_gauges = {
    .name = "gauges",
    .summary = "Levels: last, min, mean and max",
    .description = "The levels that each gauge had. Gauges of several processes are not added up.",
    .examples = "gauges 'process.*' --by node,pid\n"
                "gauges queue.depth --every 1m --since 03:00 --until 03:30\n",
    .takes = HST_REPORTS_CELLS,
    .columns = columns,
    .run = run,
};
