/*
 * (1) The picture is whole without its script, which adds search and zoom. Places are percentages,
 *     so it takes the width that it is given.
 * (2) Users' text appears only as the content of elements: never in an attribute, a style or the
 *     script.
 * (3) A comparison gives a frame the mean of its two shares as its width, so what went away shows
 *     as much as what came.
 */
#include "query/profile/flame.h"

#include "query/output/markup.h"
#include "query/output/spelling.h"
#include "store/base/text.h"

#include <math.h>

extern const char hst_flame_css[], hst_flame_js[];

enum { FRAMES_MAX = 20000 };

/* In pixels. Without the script, names are cut for a picture of the usual width. */
enum { USUAL_WIDTH = 1200, MARGIN = 12, HEAD = 104, ROW = 18, LETTER = 7, INSET = 4 };

struct drawing {
    struct hst_buffer *out;
    const struct hst_outline *outline;
    double least_width;
    struct hst_buffer text;
};

static double share(const struct hst_outline *outline, const hst_int128 *weights,
                    enum hst_side_name side)
{
    return (double)weights[side] / (double)outline->frames.items[0].total[side];
}

static double width_of(const struct hst_outline *outline, const struct hst_outline_frame *frame)
{
    double new = share(outline, frame->total, HST_NEW);
    return outline->compares ? (new + share(outline, frame->total, HST_BASE)) / 2 : new;
}

static int compare_widths(const void *left, const void *right)
{
    return HST_COMPARE(*(const double *)right, *(const double *)left);
}

/* Frames are drawn if they are wider than this. A caller is never narrower than its calls. */
static bool find_least_width(struct drawing *drawing)
{
    const struct hst_outline *outline = drawing->outline;
    HST_ARRAY(double) widths = {0};
    if (outline->frames.count <= FRAMES_MAX)
        return true;
    if (!hst_array_reserve(&widths, outline->frames.count))
        return false;
    hst_array_each (frame, &outline->frames)
        widths.items[widths.count++] = width_of(outline, frame);
    hst_array_sort(&widths, compare_widths);
    drawing->least_width = HST_MIN(widths.items[FRAMES_MAX], nextafter(1, 0));
    hst_array_free(&widths);
    return true;
}

struct colour {
    int hue, saturation, lightness;
};

enum kind { PROGRAM, KERNEL, GENERATED, NAMELESS, KINDS };

static const struct {
    const char *name;
    struct colour colour;
    int hues; /* How far neighbours may differ. */
} kinds[KINDS] = {
    [PROGRAM] = {"program", {30, 88, 70}, 30},
    [KERNEL] = {"kernel", {204, 62, 74}, 20},
    [GENERATED] = {"JIT", {130, 42, 68}, 36},
    [NAMELESS] = {"no name", {40, 6, 78}, 0},
};

static enum kind kind_of(const struct hst_outline_frame *frame)
{
    const char *module = frame->module;
    if (!module || (frame->name[0] == '[' && hst_ends_with(frame->name, "]")))
        return NAMELESS;
    if (strcmp(module, "[jit]") == 0)
        return GENERATED;
    bool is_kernel = (module[0] == '[' && strcmp(module, "[vdso]") != 0) ||
                     hst_starts_with(module, "vmlinux") || hst_glob_matches("*.ko", module);
    return is_kernel ? KERNEL : PROGRAM;
}

/* `change` runs from -1, for gone, to 1, for new. */
static struct colour colour_of_change(double change)
{
    double strength = fabs(change);
    return (struct colour){change > 0 ? 6 : 212, (int)(90 * fmin(strength * 6, 1)),
                           91 - (int)(29 * strength)};
}

static struct colour colour_of(const struct hst_outline *outline,
                               const struct hst_outline_frame *frame)
{
    if (outline->compares) {
        double base = share(outline, frame->total, HST_BASE);
        double new = share(outline, frame->total, HST_NEW);
        return colour_of_change((new - base) / fmax(new, base));
    }
    enum kind kind = kind_of(frame);
    uint64_t hash = hst_hash(frame->name, strlen(frame->name));
    struct colour colour = kinds[kind].colour;
    colour.hue += (int)(hash % 101) * kinds[kind].hues / 100 - kinds[kind].hues / 2;
    colour.lightness += (int)(hash / 101 % 9) - 4;
    return colour;
}

static void add_fill(struct hst_buffer *out, struct colour colour)
{
    hst_buffer_printf(out, " fill=\"hsl(%d,%d%%,%d%%)\"", colour.hue, colour.saturation,
                      colour.lightness);
}

static void add_figure(struct drawing *drawing, const char *before, struct hst_value value,
                       enum hst_style style)
{
    hst_buffer_clear(&drawing->text);
    value.style = style;
    hst_spell_for_people(&drawing->text, &value);
    hst_buffer_add_text(drawing->out, before);
    hst_markup_add_text(drawing->out, hst_buffer_text(&drawing->text));
    drawing->out->failed |= drawing->text.failed;
}

static void add_weight(struct drawing *drawing, const char *before, const hst_int128 *weights,
                       enum hst_side_name side)
{
    const struct hst_outline *outline = drawing->outline;
    add_figure(drawing, before, hst_real(share(outline, weights, side)), HST_RATIO);
    add_figure(drawing, " (", hst_integer(weights[side]), hst_style_of_unit(outline->unit));
    hst_buffer_add_char(drawing->out, ')');
}

/* The script takes the first line for the name. */
static void add_tip(struct drawing *drawing, const struct hst_outline_frame *frame)
{
    hst_buffer_add_text(drawing->out, "<title>");
    hst_markup_add_text(drawing->out, frame->name);
    if (drawing->outline->compares) {
        add_weight(drawing, "\nbase ", frame->total, HST_BASE);
        add_weight(drawing, ", new ", frame->total, HST_NEW);
    } else {
        add_weight(drawing, "\n", frame->total, HST_NEW);
        add_weight(drawing, ", self ", frame->self, HST_NEW);
    }
    if (frame->module && frame->module[0]) {
        hst_buffer_add_text(drawing->out, ", in ");
        hst_markup_add_text(drawing->out, frame->module);
    }
    hst_buffer_add_text(drawing->out, "</title>");
}

static void add_label(struct drawing *drawing, const char *name, double width)
{
    int room = (int)((width * (USUAL_WIDTH - 2 * MARGIN) - 2 * INSET) / LETTER);
    const char *end = name;
    for (int used = 0; *end && used < room;) {
        uint32_t code = 0;
        size_t length = hst_utf8_next(end, &code);
        end += HST_MAX(length, 1);
        used += code >= 0x1100 ? 2 : 1; /* Wide, or near enough. */
    }
    hst_buffer_clear(&drawing->text);
    hst_buffer_add(&drawing->text, name, (size_t)(end - name));
    if (room >= 3 || !*end) {
        hst_markup_add_text(drawing->out, hst_buffer_text(&drawing->text));
        hst_buffer_add_text(drawing->out, *end ? "…" : "");
    }
    drawing->out->failed |= drawing->text.failed;
}

static void add_frame(struct drawing *drawing, const struct hst_outline_frame *frame, double left,
                      double width)
{
    struct hst_buffer *out = drawing->out;
    hst_buffer_add_text(out, "<g>");
    add_tip(drawing, frame);
    hst_buffer_printf(out, "<rect x=\"%.6f%%\" y=\"%zu\" width=\"%.6g%%\" height=\"%d\"",
                      left * 100, frame->depth * ROW, width * 100, ROW - 1);
    add_fill(out, colour_of(drawing->outline, frame));
    hst_buffer_printf(out, "/><text x=\"%.2f%%\" dx=\"%d\" y=\"%zu\">", left * 100, INSET,
                      frame->depth * ROW + 13);
    add_label(drawing, frame->name, width);
    hst_buffer_add_text(out, "</text></g>\n");
}

static void add_frames(struct drawing *drawing, size_t rows)
{
    double *lefts = calloc(rows + 1, sizeof(*lefts)); /* Where the next frame of each row starts. */
    drawing->out->failed |= !lefts;
    hst_array_each (frame, &drawing->outline->frames) {
        double width = width_of(drawing->outline, frame);
        if (!lefts || frame->depth >= rows)
            continue;
        double left = lefts[frame->depth + 1] = lefts[frame->depth];
        lefts[frame->depth] += width;
        if (width > drawing->least_width)
            add_frame(drawing, frame, left, width);
    }
    free(lefts);
}

static void add_key(struct hst_buffer *out, int *x, struct colour colour, const char *text)
{
    hst_buffer_printf(out, "<rect x=\"%d\" y=\"59\" width=\"11\" height=\"11\"", *x);
    add_fill(out, colour);
    hst_buffer_printf(out, "/><text class=\"quiet\" x=\"%d\" y=\"69\">%s</text>\n", *x + 16, text);
    *x += 28 + LETTER * (int)strlen(text);
}

static void add_legend(const struct drawing *drawing, size_t left_out)
{
    int x = 0;
    bool has_kind[KINDS] = {0};
    hst_array_each (frame, &drawing->outline->frames)
        has_kind[kind_of(frame)] |= frame->module && !drawing->outline->compares;
    for (int kind = 0; kind < KINDS; kind++)
        if (has_kind[kind])
            add_key(drawing->out, &x, kinds[kind].colour, kinds[kind].name);
    if (drawing->outline->compares) {
        add_key(drawing->out, &x, colour_of_change(0.8), "larger share");
        add_key(drawing->out, &x, colour_of_change(0), "same");
        add_key(drawing->out, &x, colour_of_change(-0.8), "smaller share");
    }
    if (left_out)
        hst_buffer_printf(drawing->out,
                          "<text class=\"quiet\" x=\"%d\" y=\"69\">%zu frames of %.2g%% or less "
                          "are left out</text>\n",
                          x, left_out, drawing->least_width * 100);
}

static void add_head(const struct drawing *drawing, const struct hst_flame_captions *captions,
                     size_t left_out)
{
    struct hst_buffer *out = drawing->out;
    hst_buffer_printf(out,
                      "<g class=\"head\"><rect class=\"paper\" x=\"-2%%\" width=\"104%%\" "
                      "height=\"%d\"/>\n<text class=\"title\" y=\"28\">",
                      HEAD - 2);
    hst_markup_add_text(out, captions->title);
    hst_buffer_add_text(out, "</text>\n<text class=\"quiet\" y=\"48\">");
    hst_markup_add_text(out, captions->subtitle);
    hst_buffer_add_text(out, "</text>\n<text class=\"status\" y=\"93\"></text>\n");
    add_legend(drawing, left_out);
    hst_buffer_add_text(out, "</g>\n");
}

void hst_draw_flame(struct hst_buffer *out, const struct hst_outline *outline,
                    const struct hst_flame_captions *captions)
{
    struct drawing drawing = {.out = out, .outline = outline};
    out->failed |= !find_least_width(&drawing);
    size_t rows = 0;
    size_t left_out = 0;
    hst_array_each (frame, &outline->frames) {
        if (width_of(outline, frame) > drawing.least_width)
            rows = HST_MAX(rows, frame->depth + 1);
        else
            left_out++;
    }
    hst_buffer_printf(out,
                      "<svg xmlns=\"http://www.w3.org/2000/svg\" class=\"hst-flame\" width=\"%d\" "
                      "height=\"%zu\" role=\"figure\">\n<style>\n%s</style>\n"
                      "<rect class=\"paper\" width=\"100%%\" height=\"100%%\"/>\n"
                      "<svg x=\"1%%\" width=\"98%%\" overflow=\"visible\">\n"
                      "<g class=\"frames\" transform=\"translate(0 %d)\">\n",
                      USUAL_WIDTH, HEAD + rows * ROW + MARGIN, hst_flame_css, HEAD);
    add_frames(&drawing, rows);
    hst_buffer_add_text(out, "</g>\n");
    add_head(&drawing, captions, left_out);
    hst_buffer_printf(out, "</svg>\n<script><![CDATA[\n%s]]></script>\n</svg>\n", hst_flame_js);
    hst_buffer_free(&drawing.text);
}

static const char *weight_of(struct hst_task *task, const struct hst_outline *outline,
                             enum hst_side_name side)
{
    return hst_spelt(&task->arena, hst_integer(outline->frames.items[0].total[side]),
                     hst_style_of_unit(outline->unit));
}

const char *hst_flame_subtitle(struct hst_task *task, const struct hst_samples *samples,
                               const struct hst_outline *outline)
{
    struct hst_arena *arena = &task->arena;
    const struct hst_coverage *coverage = &samples->scans[HST_NEW].coverage;
    if (outline->compares)
        return hst_arena_printf(arena, "base: %s (%s); new: %s (%s)", hst_side_text(task, "base"),
                                weight_of(task, outline, HST_BASE), hst_side_text(task, "new"),
                                weight_of(task, outline, HST_NEW));
    return hst_arena_printf(
        arena, "A total of %s in %s run%s, from %.19s to %.19s", weight_of(task, outline, HST_NEW),
        hst_spelt(arena, hst_integer(coverage->runs), HST_AMOUNT), hst_plural(coverage->runs),
        hst_spelt(arena, hst_integer(coverage->start_ns), HST_TIME),
        hst_spelt(arena, hst_integer(coverage->end_ns), HST_TIME));
}
