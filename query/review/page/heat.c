/*
 * Heat maps of durations.
 *
 * (1) A band is whole buckets of the histogram, so its count is exact.
 * (2) Shades follow a root of the count, and one call is enough to show.
 */
#include "query/review/page/plots.h"

#include "query/analysis/sides.h"
#include "query/output/markup.h"
#include "query/output/terminal.h"
#include "query/review/page/axes.h"

#include <math.h>

enum { BANDS_MAX = 100, SHADES = 8 };

#define SHADES_KEY "<span class=key>fewer <i></i> more calls</span>"

struct bands {
    size_t count;
    uint32_t firsts[BANDS_MAX + 1]; /* Buckets. One more ends the last band. */
    double places[BANDS_MAX + 1];
};

/* One path for each shade keeps the page small. */
struct shading {
    struct hst_buffer paths[SHADES];
};

static double edge_of(uint32_t bucket)
{
    return bucket ? (double)hst_bucket_highest(bucket - 1) + 1 : 0;
}

static void cut_bands(const struct hst_log_axis *axis, int64_t min, int64_t max, double size,
                      struct bands *out)
{
    uint32_t end = hst_bucket_of((uint64_t)max) + 1;
    uint32_t bucket = hst_bucket_of((uint64_t)min);
    for (out->count = 0;; out->count++) {
        double place = hst_axis_place(axis, edge_of(bucket));
        out->firsts[out->count] = bucket;
        out->places[out->count] = place;
        if (bucket >= end)
            return;
        bool is_last = out->count + 1 == BANDS_MAX;
        do
            bucket++;
        while (is_last ? bucket < end
                       : bucket < HST_BUCKETS && edge_of(bucket) < pow(10, axis->high) &&
                             fabs(hst_axis_place(axis, edge_of(bucket)) - place) < size);
    }
}

static double calls_in(const struct hst_histogram *timed, const struct bands *bands, size_t band)
{
    double calls = 0;
    uint32_t end = timed->count ? HST_MIN(bands->firsts[band + 1], timed->end) : 0;
    for (uint32_t bucket = HST_MAX(bands->firsts[band], timed->first); bucket < end; bucket++)
        calls += (double)timed->buckets[bucket - timed->first];
    return calls;
}

static double most_calls(const struct hst_histogram *timed, const struct bands *bands)
{
    double most = 0;
    for (size_t band = 0; band < bands->count; band++)
        most = fmax(most, calls_in(timed, bands, band));
    return most;
}

struct box {
    double left, right, top, bottom;
};

static void shade(struct shading *shading, double calls, double most, struct box box)
{
    if (calls < 1)
        return;
    long level = lround(pow(calls / most, 0.4) * (SHADES - 1));
    hst_buffer_printf(&shading->paths[level], "M%.1f %.1fH%.1fV%.1fH%.1fz", box.left, box.top,
                      box.right, box.bottom, box.left);
}

static void add_shading(struct hst_buffer *out, struct shading *shading)
{
    for (int level = 0; level < SHADES; level++) {
        struct hst_buffer *path = &shading->paths[level];
        if (path->size)
            hst_buffer_printf(out, "<path class=\"heat h%d\" d=\"%s\"/>\n", level,
                              hst_buffer_text(path));
        out->failed |= path->failed;
        hst_buffer_free(path);
    }
}

void hst_plot_heat(struct hst_buffer *out, const struct hst_plotted_op *op,
                   const struct hst_timing *timing)
{
    const struct hst_chart *chart = &timing->chart;
    int64_t min = op->windows[HST_NEW]->min;
    int64_t max = op->windows[HST_NEW]->max;
    hst_array_each (cell, &op->buckets) {
        const struct hst_histogram *timed = &(*cell)->op->timed;
        min = timed->count ? HST_MIN(min, timed->min) : min;
        max = timed->count ? HST_MAX(max, timed->max) : max;
    }
    struct hst_log_axis axis =
        hst_panel_open(out, "Heat map " SHADES_KEY, (double)min, (double)max + 1);
    hst_panel_times(out, chart, timing->since_ns);
    struct bands bands;
    cut_bands(&axis, min, max, 4, &bands);
    double most = 0;
    hst_array_each (cell, &op->buckets)
        most = fmax(most, most_calls(&(*cell)->op->timed, &bands));
    struct shading shading = {0};
    hst_array_each (cell, &op->buckets) {
        double left = hst_time_place(chart, (*cell)->time_ns);
        double right = hst_time_place(chart, hst_plotted_end(op, cell, chart));
        for (size_t band = 0; band < bands.count; band++)
            shade(&shading, calls_in(&(*cell)->op->timed, &bands, band), most,
                  (struct box){left, right, bands.places[band + 1], bands.places[band]});
    }
    add_shading(out, &shading);
    hst_plot_tips(out, op, chart);
    hst_panel_close(out);
}

/* The wide map of ops, in the units of its viewBox. */
enum { WIDTH = 1160, NAMES = 400, ROW = 20, FOOT = 24, NAME_COLUMNS = 54 };

static void add_name(struct hst_buffer *out, const char *name, double y)
{
    struct hst_buffer safe = {0};
    hst_spell_safely(&safe, name);
    const char *text = hst_buffer_text(&safe);
    if (hst_text_width(text, safe.size) > NAME_COLUMNS) {
        size_t start = hst_text_start_within(text, NAME_COLUMNS * 2 / 3);
        size_t end = hst_text_end_within(text, NAME_COLUMNS / 3 - 1);
        struct hst_buffer brief = {0};
        hst_buffer_printf(&brief, "%.*s…%s", (int)start, text, text + safe.size - end);
        hst_buffer_free(&safe);
        safe = brief;
    }
    hst_buffer_printf(out, "<text class=name x=0 y=%.1f><title>", y);
    hst_markup_add_text(out, name);
    hst_buffer_add_text(out, "</title>");
    hst_markup_add_text(out, hst_buffer_text(&safe));
    hst_buffer_add_text(out, "</text>\n");
    out->failed |= safe.failed;
    hst_buffer_free(&safe);
}

void hst_plot_heat_of_ops(struct hst_buffer *out, const struct hst_plotted_op *ops, size_t count)
{
    int64_t min = INT64_MAX;
    int64_t max = 0;
    for (size_t i = 0; i < count; i++) {
        min = HST_MIN(min, ops[i].windows[HST_NEW]->min);
        max = HST_MAX(max, ops[i].windows[HST_NEW]->max);
    }
    struct hst_log_axis axis = hst_log_axis((double)min, (double)max + 1, NAMES, WIDTH - 20, 10);
    hst_buffer_printf(out,
                      "<figure class=wide><figcaption>Heat map of each op's calls " SHADES_KEY
                      "</figcaption>\n<div class=scroll><svg viewBox=\"0 0 %d %zu\">\n",
                      WIDTH, count * ROW + FOOT);
    for (size_t i = 0; i < axis.tick_count; i++) {
        double x = hst_axis_place(&axis, axis.ticks_ns[i]);
        hst_buffer_printf(
            out, "<path class=grid d=\"M%.1f 0V%zu\"/><text class=tick x=%.1f y=%zu>%s</text>\n", x,
            count * ROW + 4, x, count * ROW + 17, hst_axis_label(axis.ticks_ns[i]).text);
    }
    struct bands bands;
    struct shading shading = {0};
    cut_bands(&axis, min, max, 9, &bands);
    for (size_t i = 0; i < count; i++) {
        const struct hst_histogram *timed = ops[i].windows[HST_NEW];
        double top = (double)i * ROW;
        double most = most_calls(timed, &bands);
        add_name(out, ops[i].name, top + ROW / 2.0);
        hst_buffer_printf(out, "<path class=grid d=\"M0 %.1fH%d\"/>\n", top + ROW, WIDTH);
        for (size_t band = 0; band < bands.count; band++)
            shade(&shading, calls_in(timed, &bands, band), most,
                  (struct box){bands.places[band], bands.places[band + 1], top + 2, top + ROW - 2});
    }
    add_shading(out, &shading);
    hst_buffer_add_text(out, "</svg></div></figure>\n");
}
