#include "query/analysis/grouped.h"
#include "query/stores/stores.h"

static const struct hst_column columns[] = {
    {"time", HST_TIME, .help = "the start of the period"},
    {"node", .help = "the machine", .is_minor = true},
    {"pid", .help = "the process"},
    {"period", .help = "its number in the run", .is_minor = true},
    {"name", .help = "the counter"},
    {"labels", .help = "of the counter"},
    {"delta", .help = "what was added; exact"},
    {"rate_per_s", .help = "the delta over the time for which the counter was recorded"},
    {"total", .help = "since the start of the run, or its last reset"},
    {"run", .help = "the run's id; not in tables", .audience = HST_FOR_PROGRAMS},
    {0},
};

static void put_change(struct hst_result *result, const struct hst_cell *cell)
{
    enum hst_style style = hst_style_of_unit(cell->unit);
    hst_put(result, hst_styled(hst_integer(cell->counter->delta), style),
            hst_styled(hst_rate(cell->counter->delta, cell->covered_ns), style));
}

static void put_period(struct hst_task *task, const struct hst_cell *cell, const void *unused)
{
    (void)unused;
    struct hst_result *result = &task->result;
    hst_put(result, hst_integer(cell->time_ns), hst_text(cell->run->node),
            hst_integer(cell->run->pid), hst_integer(cell->period), hst_text(cell->name),
            hst_result_labels(result, cell->labels));
    put_change(result, cell);
    hst_put(result, hst_styled(hst_integer(cell->counter->total), hst_style_of_unit(cell->unit)),
            hst_text(cell->run->id));
}

static void put_group(struct hst_task *task, const struct hst_cell *cell, const void *unused)
{
    (void)unused;
    hst_put_group(task, cell->keys, cell->time_ns);
    hst_put(&task->result, hst_text(cell->name));
    put_change(&task->result, cell);
}

static int run(struct hst_task *task)
{
    struct hst_cell_report report = {.type = HST_COUNTER, .what = "counters"};
    if (!task->grouping.keys.count && !task->grouping.every_ns) {
        report.is_by_series_and_period = true;
        report.put_rows = put_period;
        return hst_run_cell_report(task, &report, "time,node,pid,run,period,name,labels");
    }
    static const struct hst_column grouped[] = {
        {.name = "name"}, {.name = "delta"}, {.name = "rate_per_s"}, {0}};
    report.put_rows = put_group;
    int rc = hst_open_stores(task);
    hst_declare_columns(task, grouped);
    hst_order_by(task, "name");
    return rc < 0 ? rc : hst_report_cells(task, &report);
}

const struct hst_command hst_command_deltas = {
    .name = "deltas",
    .summary = "What each counter gained, period by period",
    .description = "A row for each run, period and counter. With --by or --every, the deltas are\n"
                   "added up, and the columns are name, delta and rate_per_s.",
    .examples = "deltas 'peer.bytes*' --since 5m\n"
                "deltas --by name\n"
                "deltas --every 1h --by node -o traffic.csv\n",
    .takes = HST_REPORTS_CELLS,
    .columns = columns,
    .run = run,
};
