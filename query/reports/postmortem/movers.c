/*
 * The series that moved most. Each gives one value a period. Its mean in the last periods is held
 * against its mean before, in units of how much it varied before, so a series that always jumps
 * about does not crowd out a steady one that has changed.
 */
#include "query/output/spelling.h"
#include "query/reports/postmortem/inquest.h"
#include "store/base/text.h"

#include <math.h>

enum { MOVERS_KEPT = 6 };
#define LEAST_CHANGE 0.1 /* Of the larger of the two means. */

enum measure { RATE, LEVEL, MEAN_LATENCY, FAILURE_RATIO };

/* A period's value is its amount over its weight. With no weight it has none. */
struct history {
    double amounts[HST_PERIODS_COMPARED], weights[HST_PERIODS_COMPARED]; /* Latest first. */
};

struct comparison {
    double now, before, score;
};

static double mean_of(const struct history *history, size_t from, size_t to, double *weight)
{
    double amount = 0;
    *weight = 0;
    for (size_t i = from; i < to; i++) {
        amount += history->amounts[i];
        *weight += history->weights[i];
    }
    return amount / *weight;
}

static struct comparison compare(const struct hst_inquest *inquest, const struct history *history,
                                 enum measure measure)
{
    double weight_now;
    double weight_before;
    double now = mean_of(history, 0, inquest->recent, &weight_now);
    double before = mean_of(history, inquest->recent, inquest->periods.count, &weight_before);
    double larger = fmax(fabs(now), fabs(before));
    if (!isfinite(now - before) || fabs(now - before) <= LEAST_CHANGE * larger)
        return (struct comparison){0};

    double variance = pow(0.05 * larger, 2); /* So that a flat history does not divide by 0. */
    for (size_t i = inquest->recent; i < inquest->periods.count; i++)
        if (history->weights[i] > 0)
            variance += pow(history->amounts[i] / history->weights[i] - before, 2) *
                        history->weights[i] / weight_before;
    if (measure != LEVEL) /* What chance alone does to few events. */
        variance += (measure == MEAN_LATENCY ? before * before : larger) / weight_now;
    return (struct comparison){now, before, fabs(now - before) / sqrt(variance)};
}

static void put_history(struct hst_result *section, const struct hst_inquest *inquest,
                        const struct history *history)
{
    double values[HST_PERIODS_COMPARED];
    size_t count = inquest->periods.count;
    struct hst_buffer text = {0};
    for (size_t i = 0; i < count; i++)
        values[count - 1 - i] =
            history->weights[i] > 0 ? history->amounts[i] / history->weights[i] : NAN;
    enum hst_format format = inquest->task->format;
    if (format == HST_TABLE || format == HST_MARKDOWN)
        hst_spell_sparkline(&text, values, count);
    else
        for (size_t i = 0; i < count; i++)
            hst_buffer_printf(&text, "%s%g", i ? " " : "", values[i]);
    hst_put(section, hst_text(hst_buffer_text(&text)));
    hst_buffer_free(&text);
}

static void add_period(struct history *history, size_t back, const struct hst_cell *cell,
                       enum hst_series_type type, enum measure measure)
{
    double amount = 0;
    double weight = (double)cell->covered_ns / 1e9;
    if (type == HST_COUNTER) {
        amount = (double)cell->counter->delta;
    } else if (type == HST_GAUGE) {
        /* Of the very last period, the value that it died with. */
        amount = back ? cell->gauge->mean : cell->gauge->last;
        weight = 1;
    } else if (measure == RATE) {
        amount = (double)hst_op_cell_calls(cell->op);
    } else {
        bool is_latency = measure == MEAN_LATENCY;
        amount = (double)(is_latency ? cell->op->total_ns : hst_op_cell_failures(cell->op));
        weight = (double)(is_latency ? cell->op->timed.count : hst_op_cell_calls(cell->op));
    }
    history->amounts[back] += amount;
    history->weights[back] += weight;
}

/* The flusher reads these totals as a period ends, so a recovered period lacks them. */
static bool is_read_at_period_end(const char *name)
{
    return hst_starts_with(name, "process.") || hst_starts_with(name, "cgroup.");
}

static void consider(struct hst_inquest *inquest, struct hst_cell *const *cells, size_t count,
                     enum hst_series_type type, enum measure measure)
{
    static const char *const names[] = {"rate_per_s", "level", "mean_ns", "failure_ratio"};
    const struct hst_cell *series = cells[0];
    bool lacks_last = type == HST_COUNTER && inquest->ending.recovered_ns.present &&
                      is_read_at_period_end(series->name);
    struct history history = {0};
    for (size_t i = 0; i < count; i++) {
        size_t back = hst_periods_back(inquest, cells[i]);
        if (back < inquest->periods.count && (back || !lacks_last))
            add_period(&history, back, cells[i], type, measure);
    }
    /* Before a counter or op was first got, nothing was added to it. */
    for (size_t back = inquest->recent; measure == RATE && back < inquest->periods.count; back++)
        history.weights[back] = (double)inquest->periods.items[back].duration_ns / 1e9;
    struct comparison found = compare(inquest, &history, measure);
    if (found.score < 1)
        return;
    enum hst_style style = measure == MEAN_LATENCY    ? HST_DURATION
                           : measure == FAILURE_RATIO ? HST_RATIO
                           : type == HST_OP           ? HST_AMOUNT
                                                      : hst_style_of_unit(series->unit);
    struct hst_result *section = &inquest->sections[HST_SECTION_MOVERS];
    hst_put(section, hst_real(found.score), hst_text(series->name),
            hst_result_labels(section, series->labels), hst_text(names[measure]),
            hst_styled(hst_real(found.before), style), hst_styled(hst_real(found.now), style));
    put_history(section, inquest, &history);
}

static int compare_series(const void *left, const void *right)
{
    const struct hst_cell *a = *(struct hst_cell *const *)left;
    const struct hst_cell *b = *(struct hst_cell *const *)right;
    return strcmp(a->name, b->name) ?: strcmp(a->labels, b->labels);
}

static void consider_all(struct hst_inquest *inquest, enum hst_series_type type)
{
    struct hst_scan *scan = &inquest->scans[type];
    hst_array_sort(&scan->cells, compare_series);
    struct hst_cell **cells = scan->cells.items;
    for (size_t first = 0, end; first < scan->cells.count; first = end) {
        for (end = first + 1; end < scan->cells.count; end++)
            if (compare_series(&cells[first], &cells[end]))
                break;
        if (hst_starts_with(cells[first]->name, "hindstat."))
            continue;
        consider(inquest, cells + first, end - first, type, type == HST_GAUGE ? LEVEL : RATE);
        for (enum measure measure = MEAN_LATENCY; type == HST_OP && measure <= FAILURE_RATIO;
             measure++)
            consider(inquest, cells + first, end - first, type, measure);
    }
}

int hst_inquire_movers(struct hst_inquest *inquest)
{
    static const struct hst_column columns[] = {
        {.name = "score", .audience = HST_FOR_NOBODY},
        {.name = "name"},
        {.name = "labels", .is_optional = true},
        {.name = "detail"},
        {.name = "before"},
        {.name = "value"},
        {.name = "history", .fit = HST_STAYS_WHOLE},
        {0},
    };
    struct hst_result *section = &inquest->sections[HST_SECTION_MOVERS];
    hst_result_add_columns(section, columns);
    for (enum hst_series_type type = 0; type <= HST_OP; type++)
        consider_all(inquest, type);
    return hst_keep_first_of_section(inquest, HST_SECTION_MOVERS, "-score", MOVERS_KEPT);
}
