/* Which ops are drawn, and their histograms: of each window, and in the buckets of `trend`. */
#include "query/review/page/page.h"

#include "query/reports/trend/timing.h"
#include "query/review/page/plots.h"

enum { OPS_MAX = 12, REGRESSED_MAX = 6, CALLS_LEAST = 10, BUCKETS_MAX = 1000, BUCKETS_LEAST = 3 };

struct charts {
    struct hst_review *review;
    struct hst_buffer *out;
    size_t count, regressed;
    bool has_only_few_calls;
    struct hst_pattern names[OPS_MAX];
    struct hst_plotted_op ops[OPS_MAX];
    size_t rows[OPS_MAX]; /* In the table of latency. */

    struct hst_scan windows[HST_SIDES];
    struct hst_trend_source sources[HST_TREND_TYPES]; /* Only the first is used. */
    struct hst_timing timing;
};

static const struct hst_result *latency_of(const struct charts *charts)
{
    return &charts->review->tables[HST_REVIEW_LATENCY].result;
}

static void choose(struct charts *charts, size_t row, int calls_least)
{
    bool is_new = hst_number_of(hst_value_in(latency_of(charts), row, "count")) >= calls_least;
    for (size_t i = 0; i < charts->count; i++)
        is_new &= charts->rows[i] != row;
    if (!is_new)
        return;
    const char *name = hst_value_in(latency_of(charts), row, "name").text;
    charts->rows[charts->count] = row;
    charts->names[charts->count++] = (struct hst_pattern){name, .is_exact = true};
}

/* Those that got slower, and then those that took the most time. A few calls have no shape. */
static void choose_ops(struct charts *charts)
{
    const struct hst_result *latency = latency_of(charts);
    const struct hst_result *worse = &charts->review->tables[HST_REVIEW_REGRESSIONS].result;
    for (size_t i = 0; i < hst_result_rows(worse) && charts->count < REGRESSED_MAX; i++) {
        if (hst_value_is(worse, i, "stat", "failure_ratio"))
            continue;
        for (size_t row = 0; row < hst_result_rows(latency); row++)
            if (hst_value_is(latency, row, "name", hst_value_in(worse, i, "name").text))
                choose(charts, row, 1);
    }
    charts->regressed = charts->count;
    for (size_t row = 0; row < hst_result_rows(latency) && charts->count < OPS_MAX; row++)
        choose(charts, row, CALLS_LEAST);
    charts->has_only_few_calls = !charts->count;
    for (size_t row = 0;
         charts->has_only_few_calls && row < HST_MIN(hst_result_rows(latency), OPS_MAX); row++)
        choose(charts, row, 1);
}

static int scan_over_time(struct charts *charts, struct hst_task *part)
{
    struct hst_trend_source *source = &charts->sources[0];
    const struct hst_coverage *coverage = &source->survey.scan.coverage;
    int64_t every_ns = charts->review->task->grouping.every_ns;
    source->type = HST_OP;
    int rc;
    if ((rc = hst_stats_parse("p99", &source->stats, &part->err)) < 0 ||
        (rc = hst_survey(part, &(struct hst_split){HST_OP, &part->filter, .by = &part->grouping},
                         &source->survey)) < 0 ||
        !source->survey.runs.count)
        return rc;
    if (every_ns && hst_subtract(coverage->end_ns, coverage->start_ns) / every_ns > BUCKETS_MAX)
        return hst_fail(&part->err, HST_EINVAL,
                        "--every %s gives a chart more than the limit of %d buckets",
                        hst_spell_duration(every_ns).text, BUCKETS_MAX);
    part->grouping.every_ns = every_ns;
    return hst_scan_trend(part, charts->sources, &charts->timing.chart);
}

static int scan_ops(struct charts *charts, struct hst_task *part)
{
    const struct hst_filter *windows = charts->review->windows;
    part->filter.patterns.items = charts->names;
    part->filter.patterns.count = charts->count;
    int rc = 0;
    for (int side = 0; rc == 0 && side < HST_SIDES; side++) {
        struct hst_filter filter = part->filter;
        filter.since_ns = windows[side].since_ns;
        filter.until_ns = windows[side].until_ns;
        struct hst_split split = {HST_OP, &filter, &part->grouping, .with_histograms = true};
        rc = hst_scan_split(part, &split, &charts->windows[side]);
    }
    if (charts->review->extents[HST_BASE].runs)
        part->filter.since_ns = windows[HST_BASE].since_ns;
    charts->timing.since_ns = windows[HST_NEW].since_ns;
    return rc < 0 ? rc : scan_over_time(charts, part);
}

static const struct hst_histogram *timed_in(const struct hst_scan *scan,
                                            const struct hst_cell *like)
{
    struct hst_cells cells = hst_cells_like(scan, like, 0);
    return cells.count && (*cells.items)->op->timed.count ? &(*cells.items)->op->timed : NULL;
}

/* An op may have been evicted since its row was made. */
static void find_cells(struct charts *charts)
{
    size_t kept = 0;
    for (size_t i = 0; i < charts->count; i++) {
        struct hst_cell like = {.name = charts->names[i].text};
        charts->rows[kept] = charts->rows[i];
        charts->ops[kept] =
            (struct hst_plotted_op){like.name,
                                    {timed_in(&charts->windows[HST_BASE], &like),
                                     timed_in(&charts->windows[HST_NEW], &like)},
                                    hst_cells_like(&charts->sources[0].scan, &like, 0)};
        kept += charts->ops[kept].windows[HST_NEW] != NULL;
    }
    charts->count = kept;
}

static bool has_course(const struct charts *charts)
{
    for (size_t i = 0; i < charts->count; i++) {
        size_t timed = 0;
        hst_array_each (cell, &charts->ops[i].buckets)
            timed += (*cell)->op->timed.count > 0;
        if (timed >= BUCKETS_LEAST)
            return true;
    }
    return false;
}

static void add_figure(struct charts *charts, size_t row, const char *stat)
{
    const struct hst_result *latency = latency_of(charts);
    char column[32];
    snprintf(column, sizeof(column), "%s_ns", stat);
    hst_buffer_printf(
        charts->out, " · %s %s", stat,
        hst_page_spelt(charts->review, hst_value_in(latency, row, column), HST_DURATION));
    snprintf(column, sizeof(column), "%s_verdict", stat);
    bool is_worse = hst_value_is(latency, row, column, "regressed");
    if (!is_worse && !hst_value_is(latency, row, column, "improved"))
        return;
    snprintf(column, sizeof(column), "%s_change_ratio", stat);
    hst_buffer_add_char(charts->out, ' ');
    hst_page_element(
        charts->out, is_worse ? "span class=regressed" : "span class=improved",
        hst_page_spelt(charts->review, hst_value_in(latency, row, column), HST_CHANGE));
}

static void open_card(struct charts *charts, size_t i)
{
    struct hst_value calls = hst_value_in(latency_of(charts), charts->rows[i], "count");
    hst_buffer_add_text(charts->out, "<article>");
    hst_page_element(charts->out, "h3 class=long", charts->ops[i].name);
    hst_buffer_printf(charts->out, "<p>%s call%s",
                      hst_page_spelt(charts->review, calls, HST_AMOUNT), hst_plural(calls.integer));
    add_figure(charts, charts->rows[i], "p50");
    add_figure(charts, charts->rows[i], "p99");
    hst_buffer_add_text(charts->out, "</p>\n");
}

static void add_lead(struct charts *charts, bool over_time)
{
    struct hst_buffer *out = charts->out;
    const struct hst_chart *chart = &charts->timing.chart;
    hst_buffer_add_text(out, "<p class=lead>");
    hst_buffer_printf(out, "The ops that %stook the most time",
                      charts->regressed ? "got slower, then those that " : "");
    if (charts->count < hst_result_rows(latency_of(charts)) && !charts->has_only_few_calls)
        hst_buffer_printf(out, ", of those with %d calls or more", CALLS_LEAST);
    hst_buffer_add_text(out, ". Scales are logarithmic. ");
    if (!over_time)
        hst_buffer_add_text(out, "There are too few periods to draw over time; <code>import "
                                 "--period</code> cuts a trace into more.");
    else
        hst_buffer_printf(
            out, "Buckets are %s long%s.", hst_spell_duration(chart->every_ns).text,
            charts->review->extents[HST_BASE].runs ? ", and the previous window is shaded" : "");
    hst_buffer_add_text(out, "</p>\n");
}

static void add_mark_list(struct charts *charts)
{
    enum { LISTED_MAX = 3 };
    const hst_mark_list *marks = &charts->timing.marks;
    if (!marks->count)
        return;
    hst_buffer_add_text(charts->out, "<p class=marks>");
    for (size_t i = 0; i < HST_MIN(marks->count, LISTED_MAX); i++)
        hst_page_element(charts->out, "span", marks->items[i].text);
    hst_buffer_add_text(charts->out, marks->count > LISTED_MAX ? "…</p>\n" : "</p>\n");
}

static bool add_course(struct charts *charts, struct hst_task *part,
                       const struct hst_plotted_op *op)
{
    const struct hst_survey *survey = &charts->sources[0].survey;
    struct hst_cells runs = hst_cells_like(&survey->scan, &(struct hst_cell){.name = op->name}, 0);
    if (!hst_find_marks(part, survey, runs, &charts->timing.chart, &charts->timing.marks))
        return false;
    add_mark_list(charts);
    hst_plot_percentiles(charts->out, op, &charts->timing);
    hst_plot_heat(charts->out, op, &charts->timing);
    return true;
}

static int draw(struct charts *charts, struct hst_task *part)
{
    find_cells(charts);
    if (!charts->count)
        return 0;
    bool over_time = has_course(charts);
    add_lead(charts, over_time);
    if (!over_time)
        hst_plot_heat_of_ops(charts->out, charts->ops, charts->count);
    hst_buffer_printf(charts->out, "<div class=\"cards %s\">\n", over_time ? "rows" : "small");
    for (size_t i = 0; i < charts->count; i++) {
        open_card(charts, i);
        if (over_time && !add_course(charts, part, &charts->ops[i]))
            return hst_fail_memory(&part->err);
        hst_plot_tail(charts->out, &charts->ops[i]);
        hst_buffer_add_text(charts->out, "</article>\n");
    }
    hst_buffer_add_text(charts->out, "</div>\n");
    return 0;
}

int hst_page_charts(struct hst_buffer *out, struct hst_review *review)
{
    struct charts charts = {.review = review, .out = out};
    choose_ops(&charts);
    if (!charts.count)
        return 0;
    struct hst_task part = hst_part_start(review, &review->windows[HST_NEW]);
    int rc = scan_ops(&charts, &part);
    if (rc == 0)
        rc = draw(&charts, &part);
    hst_review_take_notes(review, &part, "charts");
    for (int side = 0; side < HST_SIDES; side++)
        hst_scan_free(&charts.windows[side]);
    hst_survey_free(&charts.sources[0].survey);
    hst_scan_free(&charts.sources[0].scan);
    hst_array_free(&charts.timing.chart.starts_ns);
    hst_array_free(&charts.timing.marks);
    return hst_part_end(review, &part, rc);
}
