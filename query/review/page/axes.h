/* The frame of a small chart in SVG: durations upwards on a logarithmic scale, and time across. */
#pragma once

#include "query/output/chart.h"

/* In the units of a panel's viewBox. The plot lies between the four edges. */
enum {
    HST_PANEL_WIDTH = 380,
    HST_PANEL_HEIGHT = 176,
    HST_PLOT_LEFT = 54,
    HST_PLOT_RIGHT = 370,
    HST_PLOT_TOP = 8,
    HST_PLOT_BOTTOM = 154,
    HST_TICKS_MAX = 32,
};

/* Durations below 1 ns lie at 1 ns. */
struct hst_log_axis {
    double low, high; /* Logarithms. */
    double from, to;  /* Their places. */
    size_t tick_count;
    double ticks_ns[HST_TICKS_MAX];
};

/* It holds both durations with a margin, and has at most `most_ticks` round ones. */
struct hst_log_axis hst_log_axis(double low_ns, double high_ns, double from, double to,
                                 size_t most_ticks);
double hst_axis_place(const struct hst_log_axis *axis, double ns);
struct hst_short_text hst_axis_label(double ns);

/* Opens a <figure> and its <svg>, and draws the scale. `caption` is markup. */
struct hst_log_axis hst_panel_open(struct hst_buffer *out, const char *caption, double low_ns,
                                   double high_ns);
void hst_panel_close(struct hst_buffer *out);
void hst_panel_tick(struct hst_buffer *out, double x, const char *label);

/* Where a moment lies, across a panel that holds all buckets of the chart. */
double hst_time_place(const struct hst_chart *chart, int64_t ns);
/* Draws the times, and shades what is before `since_ns`. */
void hst_panel_times(struct hst_buffer *out, const struct hst_chart *chart, int64_t since_ns);
