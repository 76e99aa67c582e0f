#include "query/analysis/grouped.h"
#include "query/reports/trend/marks.h"
#include "query/reports/trend/timing.h"
#include "query/stores/hints.h"
#include "query/stores/stores.h"
#include "query/task/printing.h"
#include "store/base/text.h"

/* One statistic of one name and group. */
struct line {
    const struct hst_trend_source *source;
    const struct hst_stat *stat;
    struct hst_cells cells;
};

struct trend {
    struct hst_task *task;
    struct hst_trend_source sources[HST_TREND_TYPES];
    HST_ARRAY(struct line) lines;
    struct hst_chart chart;
    hst_mark_list marks;
    size_t without_value; /* Lines that are left out. */
};

static const struct hst_column columns[] = {
    {"name", .help = "the series"},
    {"stat", .help = "p99, rate and so on"},
    {"value", .help = "missing in a gap; a duration is in nanoseconds, and a rate per second"},
    {"mark", .help = "the labels of runs that change in this bucket", .is_optional = true},
    {0},
};

/* With no --stat, each type of series has its own. With no pattern either, ops alone are shown. */
static int choose_stats(struct trend *trend, unsigned *types)
{
    static const struct {
        enum hst_series_type type;
        const char *stat;
    } usual[HST_TREND_TYPES] = {
        {HST_OP, "p99"}, {HST_COUNTER, "rate"}, {HST_GAUGE, "mean"}, {HST_PMU_COUNT, "rate"}};
    struct hst_task *task = trend->task;
    struct hst_stats asked = {0};
    if (hst_parse_stat_option(task, &asked) < 0)
        return hst_error_code(&task->err);
    for (size_t i = 0; i < HST_TREND_TYPES; i++) {
        struct hst_trend_source *source = &trend->sources[i];
        source->type = usual[i].type;
        for (const struct hst_stat *stat = asked.items; stat < asked.items + asked.count; stat++)
            if (hst_stat_types(stat) >> source->type & 1)
                source->stats.items[source->stats.count++] = *stat;
        if (!asked.count && hst_stats_parse(usual[i].stat, &source->stats, &task->err) < 0)
            return hst_error_code(&task->err);
        *types |= (source->stats.count > 0 ? 1U : 0) << source->type;
    }
    return 0;
}

/* Gives the survey that covers the most, or NULL if none found anything. */
static int survey_sources(struct trend *trend, struct hst_trend_source **widest)
{
    struct hst_task *task = trend->task;
    bool wants_one_type = !task->filter.patterns.count && !hst_option_value(task, "stat");
    for (size_t i = 0; i < HST_TREND_TYPES && !(wants_one_type && *widest); i++) {
        struct hst_trend_source *source = &trend->sources[i];
        struct hst_split split = {source->type, &task->filter, .by = &task->grouping,
                                  .only_existence = true};
        int rc = source->stats.count ? hst_survey(task, &split, &source->survey) : 0;
        if (rc < 0)
            return rc;
        int64_t periods = *widest ? (*widest)->survey.scan.coverage.periods : 0;
        if (source->survey.runs.count && source->survey.scan.coverage.periods > periods)
            *widest = source;
    }
    return 0;
}

static struct hst_value value_of(const struct line *line, const struct hst_cell *cell)
{
    return hst_stat_value(line->stat, line->source->type, cell);
}

static bool has_value(const struct line *line)
{
    hst_array_each (cell, &line->cells)
        if (value_of(line, *cell).kind != HST_VALUE_MISSING)
            return true;
    return false;
}

static bool is_unseen_outcome(const struct hst_task *task, const struct line *line)
{
    bool is_unseen = false;
    hst_array_each (key, &task->grouping.keys)
        is_unseen |= line->source->type == HST_OP && strcmp(*key, "outcome") == 0;
    hst_array_each (cell, &line->cells)
        is_unseen = is_unseen && !hst_op_cell_calls((*cell)->op);
    return is_unseen;
}

/* Lines of one name and statistic lie together, since they share a scale. */
static int compare_lines(const void *left, const void *right, void *keys)
{
    const struct line *a = left;
    const struct line *b = right;
    const struct hst_cell *of_a = *a->cells.items;
    const struct hst_cell *of_b = *b->cells.items;
    int order = strverscmp(of_a->name, of_b->name) ?: HST_COMPARE(a->stat, b->stat);
    for (size_t i = 0; !order && i < *(size_t *)keys; i++)
        order = strverscmp(of_a->keys[i] ?: "", of_b->keys[i] ?: "");
    return order;
}

static bool list_lines(struct trend *trend)
{
    size_t keys = trend->task->grouping.keys.count;
    for (size_t i = 0; i < HST_TREND_TYPES; i++) {
        struct line line = {.source = &trend->sources[i]};
        const struct hst_stats *stats = &line.source->stats;
        while (hst_next_group(&line.source->scan, keys, &line.cells)) {
            if (is_unseen_outcome(trend->task, &line))
                continue;
            for (line.stat = stats->items; line.stat < stats->items + stats->count; line.stat++) {
                if (!has_value(&line))
                    trend->without_value++;
                else if (!hst_array_push(&trend->lines, line))
                    return false;
            }
        }
    }
    if (trend->lines.count)
        qsort_r(trend->lines.items, trend->lines.count, sizeof(struct line), compare_lines, &keys);
    return true;
}

static bool find_marks(struct trend *trend, const struct line *line)
{
    const struct hst_survey *survey = &line->source->survey;
    struct hst_cells runs = hst_cells_like(&survey->scan, *line->cells.items, survey->run_key);
    return hst_find_marks(trend->task, survey, runs, &trend->chart, &trend->marks);
}

/* A line's place as its buckets are gone through in order. */
struct walker {
    const struct line *line;
    size_t next;
    const struct hst_cell *furthest; /* Of the cells so far, the one that ends last. */
};

/*
 * A period counts where it starts. A later bucket that it fills at least half of is no gap: it has
 * the same level, and adds nothing to a sum.
 */
static struct hst_value value_in(struct walker *walker, int64_t start_ns, int64_t length_ns)
{
    const struct line *line = walker->line;
    if (walker->next < line->cells.count && line->cells.items[walker->next]->time_ns == start_ns) {
        const struct hst_cell *cell = line->cells.items[walker->next++];
        if (!walker->furthest || cell->reach_ns >= walker->furthest->reach_ns)
            walker->furthest = cell;
        return value_of(line, cell);
    }
    if (!walker->furthest || walker->furthest->reach_ns < hst_add(start_ns, length_ns / 2))
        return HST_MISSING;
    struct hst_value value = value_of(line, walker->furthest);
    bool is_sum = line->stat->kind == HST_STAT_COUNT || line->stat->kind == HST_STAT_TOTAL;
    return is_sum && value.kind != HST_VALUE_MISSING ? hst_styled(hst_integer(0), value.style)
                                                     : value;
}

static void put_rows(struct trend *trend, const struct line *line)
{
    const struct hst_cell *group = *line->cells.items;
    struct walker walker = {.line = line};
    size_t mark = 0;
    for (size_t i = 0; i < trend->chart.starts_ns.count; i++) {
        int64_t start_ns = trend->chart.starts_ns.items[i];
        bool has_mark = mark < trend->marks.count && trend->marks.items[mark].bucket == i;
        struct hst_value value = value_in(&walker, start_ns, trend->chart.every_ns);
        hst_put_group(trend->task, group->keys, start_ns);
        hst_put(&trend->task->result, hst_text(group->name), hst_text(line->stat->name), value,
                hst_text(has_mark ? trend->marks.items[mark++].text : NULL));
    }
}

/* A kernel's name may fill a screen. Its two ends tell most. */
static void add_short_name(struct hst_buffer *text, const char *name)
{
    enum { HEAD = 60, TAIL = 30 };
    size_t length = strlen(name);
    if (length <= HEAD + TAIL + 10) {
        hst_buffer_add_text(text, name);
        return;
    }
    char head[HEAD + 1];
    hst_utf8_copy(head, sizeof(head), name);
    const char *tail = name + length - TAIL;
    while ((*tail & 0xc0) == 0x80)
        tail++;
    hst_buffer_printf(text, "%s…%s", head, tail);
}

static const char *title_of(struct hst_task *task, const struct line *line)
{
    const struct hst_cell *group = *line->cells.items;
    struct hst_buffer text = {0};
    add_short_name(&text, group->name);
    hst_buffer_printf(&text, " %s%s", line->stat->name,
                      line->stat->kind == HST_STAT_RATE ? "/s" : "");
    for (size_t i = 0; i < task->grouping.keys.count; i++)
        hst_buffer_printf(&text, " %s=%s", task->grouping.keys.items[i], group->keys[i] ?: "-");
    const char *title = text.failed ? NULL : hst_arena_text(&task->arena, hst_buffer_text(&text));
    hst_buffer_free(&text);
    return title;
}

static bool add_to_chart(struct trend *trend, const struct line *line)
{
    struct hst_chart *chart = &trend->chart;
    struct hst_arena *arena = &trend->task->arena;
    double *values = hst_arena_alloc(arena, chart->starts_ns.count * sizeof(*values));
    bool shares_scale = line > trend->lines.items && line->stat == line[-1].stat &&
                        hst_compare_groups(*line->cells.items, *line[-1].cells.items, 0) == 0;
    struct hst_chart_line drawn = {
        .title = title_of(trend->task, line),
        .style = value_of(line, *line->cells.items).style,
        .scale =
            shares_scale ? chart->lines.items[chart->lines.count - 1].scale : chart->lines.count,
        .values = values,
        .mark_count = trend->marks.count,
    };
    if (drawn.mark_count)
        drawn.marks =
            hst_arena_copy(arena, trend->marks.items, drawn.mark_count * sizeof(*drawn.marks));
    if (arena->failed || !drawn.title)
        return false;
    struct walker walker = {.line = line};
    for (size_t i = 0; i < chart->starts_ns.count; i++)
        values[i] = hst_number_of(value_in(&walker, chart->starts_ns.items[i], chart->every_ns));
    return hst_array_push(&chart->lines, drawn);
}

static int show(struct trend *trend)
{
    struct hst_task *task = trend->task;
    if (trend->lines.count * trend->chart.starts_ns.count > HST_TREND_VALUES_MAX)
        return hst_fail(&task->err, HST_EINVAL,
                        "%zu series in %zu buckets pass the limit of %d values; ask for less",
                        trend->lines.count, trend->chart.starts_ns.count, HST_TREND_VALUES_MAX);
    bool is_drawn =
        task->format == HST_TABLE && !hst_option_value(task, "sort") && !task->limit.present;
    hst_array_each (line, &trend->lines) {
        if (!find_marks(trend, line) || (is_drawn && !add_to_chart(trend, line)))
            return hst_fail_memory(&task->err);
        if (!is_drawn)
            put_rows(trend, line);
    }
    return is_drawn ? hst_show_chart(task, &trend->chart) : 0;
}

static int check_marks(struct hst_task *task)
{
    int rc = 0;
    struct hst_items items = {0};
    for (const char *key; rc == 0 && (key = hst_option_item(task, "mark", &items));)
        if (hst_word_index(hst_builtin_keys, key) >= 0)
            rc = hst_fail(&task->err, HST_EINVAL, "--mark takes labels of runs, and %s is none",
                          key);
        else if (*key)
            rc = hst_note_unknown_key(task, key);
    return rc;
}

static int follow(struct trend *trend)
{
    struct hst_task *task = trend->task;
    struct hst_trend_source *widest = NULL;
    unsigned types = 0;
    int rc;
    if ((rc = choose_stats(trend, &types)) < 0 || (rc = hst_open_stores(task)) < 0 ||
        (rc = check_marks(task)) < 0 || (rc = hst_note_unmatched_patterns(task, types)) < 0 ||
        (rc = survey_sources(trend, &widest)) < 0 ||
        (widest && (rc = hst_scan_trend(task, trend->sources, &trend->chart)) < 0))
        return rc;
    task->grouping.every_ns = task->grouping.every_ns ?: HST_DAY; /* For the column. */
    hst_declare_columns(task, columns);
    hst_order_by(task, "name");
    if (!list_lines(trend))
        return hst_fail_memory(&task->err);
    const char *stat = hst_option_value(task, "stat");
    const char *wanted = hst_arena_printf(&task->arena, "series with a %.200s", stat ?: "value");
    if (!widest || !trend->lines.count)
        return hst_explain_no_data(task, wanted ?: "series");
    hst_note_coverage(task, &widest->scan.coverage);
    if (trend->without_value)
        hst_note(task, "left out, for want of any value: %zu series", trend->without_value);
    return show(trend);
}

static int run(struct hst_task *task)
{
    struct trend trend = {.task = task};
    int rc = follow(&trend);
    for (size_t i = 0; i < HST_TREND_TYPES; i++) {
        hst_survey_free(&trend.sources[i].survey);
        hst_scan_free(&trend.sources[i].scan);
    }
    hst_array_free(&trend.lines);
    hst_array_free(&trend.chart.starts_ns);
    hst_array_free(&trend.chart.lines);
    hst_array_free(&trend.marks);
    return rc;
}

static const struct hst_option options[] = {
    {"stat", "STAT,...", "pN, mean, min, max, last, total, count, rate or failure_ratio", 0},
    {"mark", "LABEL,...", "mark where these change (default: all but rank and role)", 0},
    {0},
};

const struct hst_command hst_command_trend = {
    .name = "trend",
    .summary = "A statistic over time, as a chart",
    .description =
        "Draws a statistic of any series over time: by default an op's p99, a gauge's\n"
        "mean, and the rate of a counter or PMU event. Without --every, the buckets fit\n"
        "the data. With --sort or --limit, and in other formats, there is a row for each\n"
        "bucket, with its start in the column `time`.",
    .examples = "trend request.serve --stat p99 --every 1d --tz Asia/Shanghai\n"
                "trend process.rss_bytes --stat max --by node --since 7d\n"
                "trend 'kv.*' --stat rate,failure_ratio --every 1w -o weekly.csv\n",
    .takes = HST_AGGREGATES | HST_TAKES_SERVER,
    .options = options,
    .columns = columns,
    .run = run,
};
