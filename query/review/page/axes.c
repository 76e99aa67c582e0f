#include "query/review/page/axes.h"

#include "query/output/chart_axes.h"
#include "store/base/buckets.h"
#include "store/base/calendar.h"

#include <math.h>

static void add_tick(struct hst_log_axis *axis, double ns)
{
    if (ns >= 1 && log10(ns) >= axis->low && log10(ns) <= axis->high &&
        axis->tick_count < HST_TICKS_MAX)
        axis->ticks_ns[axis->tick_count++] = ns;
}

/* Within a narrow range, even steps read better than multiples. */
static void add_even_ticks(struct hst_log_axis *axis, size_t most)
{
    static const double steps[] = {1, 2, 5, 10, 20};
    double low = pow(10, axis->low);
    double high = pow(10, axis->high);
    double power = fmax(pow(10, floor(log10((high - low) / (double)most))), 1);
    for (size_t i = 0; i < HST_LENGTH(steps) && (!i || axis->tick_count > most); i++) {
        double step = steps[i] * power;
        axis->tick_count = 0;
        for (int n = 0; n < HST_TICKS_MAX; n++)
            add_tick(axis, (ceil(low / step) + n) * step);
    }
}

static void add_round_ticks(struct hst_log_axis *axis, size_t most)
{
    static const struct {
        int decades;
        int multiples[4];
    } ladders[] = {{1, {1, 2, 5}}, {1, {1, 3}}, {1, {1}}, {2, {1}}, {3, {1}}, {6, {1}}};
    for (size_t i = 0; i < HST_LENGTH(ladders) && (!i || axis->tick_count > most); i++) {
        axis->tick_count = 0;
        for (int decade = 0; decade < 20; decade += ladders[i].decades)
            for (const int *multiple = ladders[i].multiples; *multiple; multiple++)
                add_tick(axis, *multiple * pow(10, decade));
    }
}

struct hst_log_axis hst_log_axis(double low_ns, double high_ns, double from, double to,
                                 size_t most_ticks)
{
    struct hst_log_axis axis = {log10(fmax(low_ns, 1)), log10(fmax(high_ns, 1)), .from = from,
                                .to = to};
    double margin = fmax((axis.high - axis.low) * 0.04, 0.1 - (axis.high - axis.low) / 2);
    axis.low -= margin;
    axis.high += margin;
    (axis.high - axis.low < 0.8 ? add_even_ticks : add_round_ticks)(&axis, most_ticks);
    return axis;
}

double hst_axis_place(const struct hst_log_axis *axis, double ns)
{
    double share = (log10(fmax(ns, 1)) - axis->low) / (axis->high - axis->low);
    return axis->from + (axis->to - axis->from) * fmin(fmax(share, 0), 1);
}

struct hst_short_text hst_axis_label(double ns)
{
    return hst_chart_label(&(struct hst_chart_scale){.high = ns}, 1, HST_DURATION);
}

struct hst_log_axis hst_panel_open(struct hst_buffer *out, const char *caption, double low_ns,
                                   double high_ns)
{
    struct hst_log_axis axis = hst_log_axis(low_ns, high_ns, HST_PLOT_BOTTOM, HST_PLOT_TOP, 6);
    hst_buffer_printf(out, "<figure><figcaption>%s</figcaption>\n<svg viewBox=\"0 0 %d %d\">\n",
                      caption, HST_PANEL_WIDTH, HST_PANEL_HEIGHT);
    for (size_t i = 0; i < axis.tick_count; i++) {
        double y = hst_axis_place(&axis, axis.ticks_ns[i]);
        hst_buffer_printf(out,
                          "<path class=grid d=\"M%d %.1fH%d\"/>"
                          "<text class=scale x=%d y=%.1f>%s</text>\n",
                          HST_PLOT_LEFT, y, HST_PLOT_RIGHT, HST_PLOT_LEFT - 6, y,
                          hst_axis_label(axis.ticks_ns[i]).text);
    }
    hst_buffer_printf(out, "<path class=axis d=\"M%d %dH%d\"/>\n", HST_PLOT_LEFT, HST_PLOT_BOTTOM,
                      HST_PLOT_RIGHT);
    return axis;
}

void hst_panel_close(struct hst_buffer *out)
{
    hst_buffer_add_text(out, "</svg></figure>\n");
}

void hst_panel_tick(struct hst_buffer *out, double x, const char *label)
{
    hst_buffer_printf(out,
                      "<path class=axis d=\"M%.1f %dv4\"/><text class=tick x=%.1f y=%d>%s</text>\n",
                      x, HST_PLOT_BOTTOM, x, HST_PLOT_BOTTOM + 17, label);
}

static int64_t end_of(const struct hst_chart *chart)
{
    return hst_next_bucket(chart->starts_ns.items[chart->starts_ns.count - 1], chart->every_ns);
}

double hst_time_place(const struct hst_chart *chart, int64_t ns)
{
    int64_t start_ns = *chart->starts_ns.items;
    double share =
        (double)hst_subtract(ns, start_ns) / (double)hst_subtract(end_of(chart), start_ns);
    return HST_PLOT_LEFT + (HST_PLOT_RIGHT - HST_PLOT_LEFT) * fmin(fmax(share, 0), 1);
}

void hst_panel_times(struct hst_buffer *out, const struct hst_chart *chart, int64_t since_ns)
{
    int64_t start_ns = *chart->starts_ns.items;
    int64_t span_ns = hst_subtract(end_of(chart), start_ns);
    bool has_long_labels = span_ns < 4 * HST_SECOND || span_ns > 300 * HST_DAY;
    int64_t length_ns = hst_round_length(HST_MAX(span_ns / (has_long_labels ? 3 : 5), HST_MS));
    double shaded = hst_time_place(chart, since_ns) - HST_PLOT_LEFT;
    if (shaded > 0)
        hst_buffer_printf(out, "<rect class=before x=%d y=%d width=%.1f height=%d />\n",
                          HST_PLOT_LEFT, HST_PLOT_TOP, shaded, HST_PLOT_BOTTOM - HST_PLOT_TOP);
    for (int64_t ns = hst_time_bucket(start_ns, length_ns); ns < end_of(chart);
         ns = hst_next_bucket(ns, length_ns)) {
        struct hst_short_text label = hst_chart_tick(chart, ns, length_ns);
        double x = hst_time_place(chart, ns);
        if (ns >= start_ns && x + 3.5 * (double)strlen(label.text) < HST_PANEL_WIDTH)
            hst_panel_tick(out, x, label.text);
    }
}
