/* The scale and the time axis of a chart. */
#pragma once

#include "query/output/chart.h"

enum { HST_CHART_WIDTH_MAX = 400 };

struct hst_chart_scale {
    double low, high;
    double step; /* Between two labels. */
};

/* How buckets become bars, and the times under them. */
struct hst_chart_columns {
    size_t room;
    size_t count, width, buckets_each; /* Of the bars. */
    bool has_tick[HST_CHART_WIDTH_MAX];
    char times[HST_CHART_WIDTH_MAX + 1];
};

/* Round bounds, `steps` labels apart. It starts at 0, unless all bars would then look alike. */
struct hst_chart_scale hst_chart_scale(double low, double high, int steps, enum hst_style style);
/* The value at that share of the scale's height. */
struct hst_short_text hst_chart_label(const struct hst_chart_scale *scale, double share,
                                      enum hst_style style);

/* `out` starts zeroed. */
void hst_chart_lay_out(const struct hst_chart *chart, size_t room, size_t bar_width_max,
                       struct hst_chart_columns *out);
/* The start of a bucket, as exactly as it takes to tell it from the others. */
struct hst_short_text hst_chart_moment(const struct hst_chart *chart, size_t bucket);
/* The label of a tick, of which there is one each `length_ns`. Midnight shows its date. */
struct hst_short_text hst_chart_tick(const struct hst_chart *chart, int64_t ns, int64_t length_ns);
