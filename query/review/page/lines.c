/* Percentiles as lines. A bucket with no calls breaks a line, and is never drawn as 0. */
#include "query/review/page/plots.h"

#include "query/analysis/sides.h"
#include "query/output/chart_axes.h"
#include "query/output/markup.h"
#include "query/review/page/axes.h"
#include "store/base/buckets.h"

#include <math.h>

static const int percentiles[] = {50, 90, 99};

static double percentile_of(const struct hst_histogram *timed, double percent)
{
    return (double)hst_histogram_percentile(timed, llround(percent * HST_PERCENT));
}

int64_t hst_plotted_end(const struct hst_plotted_op *op, struct hst_cell *const *cell,
                        const struct hst_chart *chart)
{
    int64_t end_ns = hst_next_bucket((*cell)->time_ns, chart->every_ns);
    bool is_last = cell + 1 == op->buckets.items + op->buckets.count;
    while (!is_last && end_ns < cell[1]->time_ns &&
           (*cell)->reach_ns >= hst_add(end_ns, chart->every_ns / 2))
        end_ns = hst_next_bucket(end_ns, chart->every_ns);
    return end_ns;
}

static void add_calls(struct hst_buffer *out, hst_int128 count)
{
    struct hst_value value = hst_styled(hst_integer(count), HST_AMOUNT);
    hst_spell_for_people(out, &value);
    hst_buffer_printf(out, " call%s", hst_plural(count));
}

static void open_tip(struct hst_buffer *out, double left, double right)
{
    hst_buffer_printf(out, "<rect class=tip x=%.1f y=%d width=%.1f height=%d><title>", left,
                      HST_PLOT_TOP, right - left, HST_PLOT_BOTTOM - HST_PLOT_TOP);
}

void hst_plot_tips(struct hst_buffer *out, const struct hst_plotted_op *op,
                   const struct hst_chart *chart)
{
    hst_array_each (cell, &op->buckets) {
        const struct hst_histogram *timed = &(*cell)->op->timed;
        int64_t start_ns = (*cell)->time_ns;
        if (!timed->count)
            continue;
        open_tip(out, hst_time_place(chart, start_ns),
                 hst_time_place(chart, hst_plotted_end(op, cell, chart)));
        hst_buffer_printf(out,
                          "%s: ", hst_chart_moment(chart, hst_chart_bucket(chart, start_ns)).text);
        add_calls(out, timed->count);
        for (size_t i = 0; i < HST_LENGTH(percentiles); i++)
            hst_buffer_printf(out, "\np%d %s", percentiles[i],
                              hst_format_duration(percentile_of(timed, percentiles[i])).text);
        hst_buffer_printf(out, "\nmax %s</title></rect>\n",
                          hst_format_duration((double)timed->max).text);
    }
}

static void add_line(struct hst_buffer *out, const struct hst_plotted_op *op,
                     const struct hst_chart *chart, const struct hst_log_axis *axis, int percent)
{
    int64_t reached_ns = INT64_MIN;
    hst_buffer_printf(out, "<path class=\"line p%d\" d=\"", percent);
    hst_array_each (cell, &op->buckets) {
        const struct hst_histogram *timed = &(*cell)->op->timed;
        if (!timed->count)
            continue;
        bool goes_on = (*cell)->time_ns == reached_ns;
        reached_ns = hst_plotted_end(op, cell, chart);
        double x =
            (hst_time_place(chart, (*cell)->time_ns) + hst_time_place(chart, reached_ns)) / 2;
        double y = hst_axis_place(axis, percentile_of(timed, percent));
        if (goes_on)
            hst_buffer_printf(out, "L%.1f %.1f", x, y);
        else /* A point on its own must show too. */
            hst_buffer_printf(out, "M%.1f %.1fh1.5", x - 1.5, y);
    }
    hst_buffer_add_text(out, "\"/>\n");
}

static void add_marks(struct hst_buffer *out, const struct hst_timing *timing)
{
    hst_array_each (mark, &timing->marks) {
        double x = hst_time_place(&timing->chart, timing->chart.starts_ns.items[mark->bucket]);
        hst_buffer_printf(out, "<path class=mark d=\"M%.1f %dV%dl-3-5h6l-3 5z\"><title>", x,
                          HST_PLOT_BOTTOM, HST_PLOT_TOP);
        hst_markup_add_text(out, mark->text);
        hst_buffer_add_text(out, "</title></path>\n");
    }
}

void hst_plot_percentiles(struct hst_buffer *out, const struct hst_plotted_op *op,
                          const struct hst_timing *timing)
{
    const int *highest = percentiles + HST_LENGTH(percentiles) - 1;
    double low = NAN;
    double high = NAN;
    hst_array_each (cell, &op->buckets) {
        const struct hst_histogram *timed = &(*cell)->op->timed;
        if (timed->count) {
            low = fmin(low, percentile_of(timed, percentiles[0]));
            high = fmax(high, percentile_of(timed, *highest));
        }
    }
    struct hst_log_axis axis = hst_panel_open(
        out, "Over time <i class=p50>p50</i> <i class=p90>p90</i> <i class=p99>p99</i>", low, high);
    hst_panel_times(out, &timing->chart, timing->since_ns);
    for (size_t i = 0; i < HST_LENGTH(percentiles); i++)
        add_line(out, op, &timing->chart, &axis, percentiles[i]);
    hst_plot_tips(out, op, &timing->chart);
    add_marks(out, timing);
    hst_panel_close(out);
}

/* Each further nine takes the same room: 1 is p90, 2 is p99. */
enum { NINES = 4, STEPS_A_NINE = 20 };

static double nines_place(double nines, int shown)
{
    return HST_PLOT_LEFT + (HST_PLOT_RIGHT - HST_PLOT_LEFT - 12) * nines / shown;
}

static double percent_at(double nines)
{
    return 100 - 100 / pow(10, nines);
}

/* It ends at the slowest call, beyond which there is nothing to know. */
static void add_tail(struct hst_buffer *out, const struct hst_histogram *timed,
                     const struct hst_log_axis *axis, int shown, const char *class)
{
    double most = fmin(log10((double)timed->count + 0.5), shown);
    hst_buffer_printf(out, "<path class=\"line %s\" d=\"", class);
    for (int step = 0; step < most * STEPS_A_NINE + 1; step++) {
        double nines = fmin((double)step / STEPS_A_NINE, most);
        hst_buffer_printf(out, "%c%.1f %.1f", step ? 'L' : 'M', nines_place(nines, shown),
                          hst_axis_place(axis, percentile_of(timed, percent_at(nines))));
    }
    hst_buffer_add_text(out, "\"/>\n");
}

void hst_plot_tail(struct hst_buffer *out, const struct hst_plotted_op *op)
{
    static const double ticks[NINES + 1] = {50, 90, 99, 99.9, 99.99};
    const struct hst_histogram *now = op->windows[HST_NEW];
    const struct hst_histogram *before = op->windows[HST_BASE];
    const struct hst_histogram *other = before ?: now;
    int shown = (int)fmin(ceil(log10((double)HST_MAX(now->count, other->count) + 0.5)), NINES);
    struct hst_log_axis axis = hst_panel_open(
        out,
        before ? "By percentile <i class=now>this window</i> <i class=then>previous</i>"
               : "By percentile",
        (double)HST_MIN(now->min, other->min),
        fmax(percentile_of(now, percent_at(shown)), percentile_of(other, percent_at(shown))));
    if (before)
        add_tail(out, before, &axis, shown, "then");
    add_tail(out, now, &axis, shown, "now");
    for (int i = 0; i <= shown; i++) {
        char label[16];
        double x = nines_place(log10(100 / (100 - ticks[i])), shown);
        snprintf(label, sizeof(label), "p%g", ticks[i]);
        hst_panel_tick(out, x, label);
        open_tip(out, x - 20, x + 20);
        hst_buffer_printf(out, "%s %s", label,
                          hst_format_duration(percentile_of(now, ticks[i])).text);
        if (before)
            hst_buffer_printf(out, "\nprevious %s",
                              hst_format_duration(percentile_of(before, ticks[i])).text);
        hst_buffer_add_text(out, "</title></rect>\n");
    }
    hst_panel_close(out);
}
