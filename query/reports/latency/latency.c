#include "query/analysis/grouped.h"
#include "query/reports/latency/distribution.h"
#include "query/reports/latency/exact.h"
#include "query/stores/stores.h"
#include "store/base/text.h"

enum { COLUMNS_BEFORE_PERCENTILES = 5 };

static const struct hst_column columns[] = {
    {"name", .help = "the op"},
    {"count", HST_AMOUNT, .help = "timed calls, of every outcome"},
    {"total_ns", HST_DURATION, .help = "their sum; exact, as are the count, min and max",
     .is_minor = true},
    {"min_ns", HST_DURATION, .help = "the fastest", .is_minor = true},
    {"mean_ns", HST_DURATION, .help = "to the nearest nanosecond"},
    {"pN_ns", HST_DURATION, .help = "the value at the nearest rank; within 1% unless --exact"},
    {"max_ns", HST_DURATION, .help = "the slowest"},
    {0},
};

static int add_percentile(const char *word, struct hst_percentiles *percentiles,
                          struct hst_error *err)
{
    const char *at = word + (*word == 'p' || *word == 'P');
    int64_t percentile;
    if (!hst_scan_decimal(&at, HST_PERCENT, &percentile) || at[*at == '%'] ||
        percentile > 100 * HST_PERCENT)
        return hst_fail(err, HST_EINVAL, "-p: '%.64s' is not a percentile from 0 to 100", word);
    for (size_t i = 0; i < percentiles->count; i++)
        if (percentiles->of[i] == percentile)
            return 0;
    if (percentiles->count == HST_PERCENTILES_MAX)
        return hst_fail(err, HST_EINVAL, "-p: more than the limit of %d", HST_PERCENTILES_MAX);
    percentiles->of[percentiles->count++] = percentile;
    return 0;
}

static int parse_percentiles(struct hst_task *task, struct hst_percentiles *percentiles)
{
    char usual[] = "50,90,99,99.9";
    struct hst_items items = {.rest = hst_option_value(task, "percentiles") ? NULL : usual};
    int rc = 0;
    for (const char *word; rc == 0 && (word = hst_option_item(task, "percentiles", &items));)
        rc = add_percentile(word, percentiles, &task->err);
    return rc;
}

static void declare(struct hst_task *task, const struct hst_percentiles *percentiles)
{
    struct hst_column all[HST_LENGTH(columns) + HST_PERCENTILES_MAX] = {{0}};
    char names[HST_PERCENTILES_MAX][32];
    memcpy(all, columns, COLUMNS_BEFORE_PERCENTILES * sizeof(*columns));
    struct hst_column *column = all + COLUMNS_BEFORE_PERCENTILES;
    for (size_t i = 0; i < percentiles->count; i++) {
        snprintf(names[i], sizeof(names[i]), "p%.10g_ns", (double)percentiles->of[i] / HST_PERCENT);
        *column++ = (struct hst_column){.name = names[i], .style = HST_DURATION};
    }
    *column = columns[COLUMNS_BEFORE_PERCENTILES + 1];
    hst_declare_columns(task, all);
    hst_order_by(task, "name");
}

struct question {
    struct hst_percentiles percentiles;
    struct hst_exact *exact; /* Or NULL. */
};

static void estimate(const struct hst_op_cell *op, const struct hst_percentiles *percentiles,
                     struct hst_figures *out)
{
    out->count = op->timed.count;
    out->total = op->total_ns;
    out->min = op->timed.min;
    out->max = op->timed.max;
    for (size_t i = 0; out->count && i < percentiles->count; i++)
        out->percentiles[i] = hst_histogram_percentile(&op->timed, percentiles->of[i]);
}

/* With --every, a bucket in which a timed op was idle is a row, so that the gap shows. */
static void put_rows(struct hst_task *task, const struct hst_cell *cell, const void *context)
{
    const struct question *question = context;
    const struct hst_percentiles *percentiles = &question->percentiles;
    struct hst_figures figures = {0};
    if (question->exact)
        hst_exact_figures(question->exact, cell, &figures);
    else
        estimate(cell->op, percentiles, &figures);
    if (!figures.count && !task->grouping.every_ns)
        return;
    struct hst_result *result = &task->result;
    hst_int128 total_ns = figures.total;
    hst_put_group(task, cell->keys, cell->time_ns);
    hst_put(result, hst_text(cell->name), hst_integer(figures.count), hst_integer(total_ns));
    if (!figures.count) {
        for (size_t i = 0; i < percentiles->count + 3; i++)
            hst_put(result, HST_MISSING);
        return;
    }
    hst_put(result, hst_integer(figures.min),
            hst_integer((total_ns + figures.count / 2) / figures.count));
    for (size_t i = 0; i < percentiles->count; i++)
        hst_put(result, hst_integer(figures.percentiles[i]));
    hst_put(result, hst_integer(figures.max));
}

static int read_spans(const struct hst_scan *scan, const void *context)
{
    const struct question *question = context;
    return question->exact ? hst_exact_read(question->exact, scan) : 0;
}

static int run(struct hst_task *task)
{
    struct question question = {0};
    int rc = parse_percentiles(task, &question.percentiles);
    bool draws = hst_option_value(task, "histogram");
    if (draws && (hst_option_value(task, "exact") || hst_option_value(task, "percentiles")))
        return hst_fail(&task->err, HST_EINVAL,
                        "--histogram has no percentiles, and its counts are always exact");
    if (rc < 0 || (rc = hst_open_stores(task)) < 0)
        return rc;
    if (draws)
        return hst_report_distribution(task);
    declare(task, &question.percentiles);
    struct hst_exact exact = hst_exact_start(task, &question.percentiles);
    question.exact = hst_option_value(task, "exact") ? &exact : NULL;
    rc = hst_report_cells(task, &(struct hst_cell_report){.type = HST_OP,
                                                          .what = "timed calls",
                                                          .with_histograms = true,
                                                          .needs_timed_call = true,
                                                          .prepare = read_spans,
                                                          .put_rows = put_rows,
                                                          .context = &question});
    hst_exact_free(&exact);
    return rc;
}

static const struct hst_option options[] = {
    {"percentiles", "N,...", "in place of 50,90,99,99.9", 'p'},
    {"exact", NULL, "read every stored span, and refuse if some are missing", 0},
    {"histogram", NULL, "draw the distribution: name, from_ns, to_ns, count, cumulative_ratio", 0},
    {0},
};

const struct hst_command hst_command_latency = {
    .name = "latency",
    .summary = "Percentiles of each op's timed calls",
    .description = "How long each op took. Percentiles come from merged histograms, and are never\n"
                   "averaged.",
    .examples = "latency --since 1h --sort -p99\n"
                "latency 'kv.*' --by node --where outcome=ok\n"
                "latency request.serve --every 1d -p 50,99.99 -o trend.csv\n"
                "latency --exact --where kind=kernel\n"
                "latency request.serve --histogram\n",
    .takes = HST_REPORTS_CELLS,
    .options = options,
    .columns = columns,
    .run = run,
};
