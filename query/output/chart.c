#include "query/output/chart.h"

#include "query/output/chart_axes.h"
#include "query/output/formats.h"
#include "query/output/spelling.h"
#include "query/output/terminal.h"
#include "store/base/text.h"

#include <math.h>

enum {
    USUAL_WIDTH = 100,
    BAR_WIDTH_MAX = 6,
    MARGIN = 9,         /* Room for the labels of the scale, with the axis. */
    LINES_PER_AXIS = 8, /* Low charts share a time axis. */
    MARKS_LISTED_MAX = 8,
};

#define PLAIN "\033[0m"
#define BOLD "\033[1m"
#define DIM "\033[2m"
#define MARK "\033[33m"
#define BAR "\033[36m"

struct drawing {
    const struct hst_chart *chart;
    struct hst_chart_columns columns;
    int rows, margin;
    bool has_colour;
    const char *colour;
    struct hst_buffer out;
    struct hst_arena arena;
    size_t pending_spaces; /* Held back, so that no line ends in spaces. */

    /* Of the line that is being drawn. */
    struct hst_chart_scale scale;
    double heights[HST_CHART_WIDTH_MAX];
    bool is_marked[HST_CHART_WIDTH_MAX];
};

static void paint(struct drawing *drawing, const char *colour, const char *text)
{
    for (; drawing->pending_spaces; drawing->pending_spaces--)
        hst_buffer_add_char(&drawing->out, ' ');
    if (drawing->has_colour && strcmp(colour, drawing->colour) != 0)
        hst_buffer_printf(&drawing->out, "%s%s", strcmp(drawing->colour, PLAIN) != 0 ? PLAIN : "",
                          strcmp(colour, PLAIN) != 0 ? colour : "");
    drawing->colour = colour;
    hst_spell_safely(&drawing->out, text ?: "");
}

static void end_line(struct drawing *drawing)
{
    drawing->pending_spaces = 0;
    paint(drawing, PLAIN, "");
    hst_buffer_add_char(&drawing->out, '\n');
}

static const char *spelt(struct drawing *drawing, double value, enum hst_style style)
{
    return hst_spelt(&drawing->arena, hst_real(value), style);
}

static size_t place_of(const struct drawing *drawing, size_t bucket)
{
    return bucket / drawing->columns.buckets_each * drawing->columns.width;
}

static void draw_title(struct drawing *drawing, const struct hst_chart_line *line)
{
    const struct hst_chart *chart = drawing->chart;
    double low = NAN;
    double last = NAN;
    size_t peak = 0;
    for (size_t i = 0; i < chart->starts_ns.count; i++) {
        low = fmin(low, line->values[i]);
        last = isnan(line->values[i]) ? last : line->values[i];
        if (isnan(line->values[peak]) || line->values[i] > line->values[peak])
            peak = i;
    }
    paint(drawing, BOLD, line->title);
    drawing->pending_spaces = 3;
    struct hst_short_text when = hst_chart_moment(chart, peak);
    paint(drawing, DIM,
          low == line->values[peak]
              ? hst_arena_printf(&drawing->arena, "always %s", spelt(drawing, low, line->style))
              : hst_arena_printf(&drawing->arena, "last %s, low %s, high %s (%s)",
                                 spelt(drawing, last, line->style),
                                 spelt(drawing, low, line->style),
                                 spelt(drawing, line->values[peak], line->style), when.text));
    end_line(drawing);
}

/* Characters, with the wide ones of East Asian scripts as two. */
static size_t width_of(const char *text)
{
    size_t width = 0;
    for (uint32_t code; *text; width += code >= 0x2e80 ? 2 : 1) {
        code = 0;
        size_t length = hst_utf8_next(text, &code);
        text += HST_MAX(length, 1);
    }
    return width;
}

/* Each mark is named on its right or else on its left, if there is room. False if one is not. */
static bool draw_flags(struct drawing *drawing, const struct hst_chart_line *line)
{
    bool are_all_named = true;
    size_t at = 0;
    drawing->pending_spaces = (size_t)drawing->margin;
    for (size_t i = 0; i < line->mark_count; i++) {
        const struct hst_chart_mark *mark = &line->marks[i];
        size_t place = place_of(drawing, mark->bucket);
        size_t next =
            i + 1 < line->mark_count ? place_of(drawing, mark[1].bucket) : drawing->columns.room;
        size_t width = width_of(mark->text) + 1;
        size_t right = place + width + 1 < next ? width : 0;
        size_t left = !right && place > at + width ? width : 0;
        are_all_named &= left || right;
        if (place < at)
            continue;
        drawing->pending_spaces += place - left - at;
        paint(drawing, MARK, left ? mark->text : right ? "╭ " : "╷");
        paint(drawing, MARK, left ? " ╮" : right ? mark->text : "");
        at = place + right + 1;
    }
    end_line(drawing);
    return are_all_named;
}

static bool have_same_marks(const struct hst_chart_line *a, const struct hst_chart_line *b)
{
    bool are_same = a->mark_count == b->mark_count;
    for (size_t i = 0; are_same && i < a->mark_count; i++)
        are_same = a->marks[i].bucket == b->marks[i].bucket &&
                   strcmp(a->marks[i].text, b->marks[i].text) == 0;
    return are_same;
}

static void list_marks(struct drawing *drawing, const struct hst_chart_line *line)
{
    size_t first = line->mark_count - HST_MIN(line->mark_count, MARKS_LISTED_MAX);
    for (size_t i = first; i < line->mark_count; i++) {
        drawing->pending_spaces = (size_t)drawing->margin;
        paint(drawing, MARK, "┊ ");
        paint(drawing, DIM, hst_chart_moment(drawing->chart, line->marks[i].bucket).text);
        drawing->pending_spaces = 2;
        paint(drawing, PLAIN, line->marks[i].text);
        if (i == first && first)
            paint(drawing, DIM, hst_arena_printf(&drawing->arena, "  (and %zu before)", first));
        end_line(drawing);
    }
}

static void draw_label(struct drawing *drawing, const char *label, const char *axis)
{
    drawing->pending_spaces = (size_t)HST_MAX(drawing->margin - 2 - (int)strlen(label), 0);
    paint(drawing, DIM, label);
    drawing->pending_spaces = 1;
    paint(drawing, DIM, axis);
}

static struct hst_short_text tick_label(const struct drawing *drawing, int row,
                                        enum hst_style style)
{
    const struct hst_chart_scale *scale = &drawing->scale;
    return hst_chart_label(scale, (double)row / drawing->rows, style);
}

/* Rows count from 1, at the bottom. */
static void draw_row(struct drawing *drawing, int row, enum hst_style style)
{
    static const char *const blocks[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    const struct hst_chart_columns *columns = &drawing->columns;
    bool has_tick = row % 2 == 0;
    draw_label(drawing, has_tick ? tick_label(drawing, row, style).text : "", has_tick ? "┤" : "│");
    for (size_t i = 0; i < columns->count; i++) {
        double height = drawing->heights[i];
        long eighths =
            height > 0 ? HST_MAX(lround(height * drawing->rows * 8), 1) - (row - 1) * 8L : 0;
        for (size_t part = 0; part < columns->width; part++) {
            bool is_marked = drawing->is_marked[i];
            if (eighths > 0 && (part < 2 || part + 1 < columns->width))
                paint(drawing, is_marked ? MARK : BAR, blocks[HST_MIN(eighths, 8) - 1]);
            else if (is_marked && part == 0)
                paint(drawing, MARK, "┊");
            else
                drawing->pending_spaces++;
        }
    }
    end_line(drawing);
}

static void draw_base(struct drawing *drawing, enum hst_style style, bool has_times)
{
    const struct hst_chart_columns *columns = &drawing->columns;
    draw_label(drawing, tick_label(drawing, 0, style).text, "└");
    for (size_t i = 0; i < columns->count * columns->width; i++)
        paint(drawing, DIM,
              isnan(drawing->heights[i / columns->width]) ? "·"
              : has_times && columns->has_tick[i]         ? "┬"
                                                          : "─");
    end_line(drawing);
    if (!has_times)
        return;
    drawing->pending_spaces = (size_t)drawing->margin;
    paint(drawing, DIM, columns->times);
    end_line(drawing);
}

static void draw_line(struct drawing *drawing, const struct hst_chart_line *line, bool has_times)
{
    const struct hst_chart_scale *scale = &drawing->scale;
    size_t each = drawing->columns.buckets_each;
    for (size_t i = 0; i < drawing->chart->starts_ns.count; i++) {
        /* In halves, since the span of two doubles may overflow. */
        double height = (line->values[i] / 2 - scale->low / 2) / (scale->high / 2 - scale->low / 2);
        height = height > 1 ? 1 : height;
        drawing->heights[i / each] = i % each ? fmax(drawing->heights[i / each], height) : height;
    }
    memset(drawing->is_marked, 0, sizeof(drawing->is_marked));
    for (size_t i = 0; i < line->mark_count; i++)
        drawing->is_marked[line->marks[i].bucket / each] = true;

    draw_title(drawing, line);
    bool repeats_marks = line > drawing->chart->lines.items && have_same_marks(line, line - 1);
    bool are_marks_named = !line->mark_count || repeats_marks || draw_flags(drawing, line);
    for (int row = drawing->rows; row > 0; row--)
        draw_row(drawing, row, line->style);
    draw_base(drawing, line->style, has_times);
    if (!are_marks_named)
        list_marks(drawing, line);
}

static struct hst_chart_scale scale_from(const struct drawing *drawing, size_t first)
{
    const struct hst_chart *chart = drawing->chart;
    const struct hst_chart_line *lines = chart->lines.items;
    double low = NAN;
    double high = NAN;
    for (size_t i = first; i < chart->lines.count && lines[i].scale == lines[first].scale; i++) {
        for (size_t bucket = 0; bucket < chart->starts_ns.count; bucket++) {
            low = fmin(low, lines[i].values[bucket]);
            high = fmax(high, lines[i].values[bucket]);
        }
    }
    return hst_chart_scale(low, high, drawing->rows / 2, lines[first].style);
}

static bool starts_scale(const struct hst_chart *chart, size_t i)
{
    return i == 0 || chart->lines.items[i].scale != chart->lines.items[i - 1].scale;
}

static void widen_margin(struct drawing *drawing)
{
    const struct hst_chart *chart = drawing->chart;
    for (size_t i = 0; i < chart->lines.count; i++) {
        if (!starts_scale(chart, i))
            continue;
        drawing->scale = scale_from(drawing, i);
        for (int row = 0; row <= drawing->rows; row += 2) {
            size_t length = strlen(tick_label(drawing, row, chart->lines.items[i].style).text);
            drawing->margin = HST_MAX(drawing->margin, (int)length + 2);
        }
    }
}

static void draw_legend(struct drawing *drawing)
{
    const struct hst_chart *chart = drawing->chart;
    bool has_gap = false;
    hst_array_each (line, &chart->lines)
        for (size_t i = 0; i < chart->starts_ns.count; i++)
            has_gap |= isnan(line->values[i]);
    drawing->pending_spaces = (size_t)drawing->margin;
    paint(drawing, DIM, "each bar is ");
    if (drawing->columns.buckets_each > 1)
        paint(drawing, DIM,
              hst_arena_printf(&drawing->arena, "the highest of %zu buckets of ",
                               drawing->columns.buckets_each));
    paint(drawing, DIM, hst_spell_duration(chart->every_ns).text);
    paint(drawing, DIM, has_gap ? "; ··· has no data" : "");
    end_line(drawing);
}

bool hst_print_chart(const struct hst_chart *chart, FILE *stream)
{
    size_t count = chart->lines.count;
    struct hst_terminal terminal = hst_terminal_of(stream);
    size_t width = HST_MIN(terminal.width ?: USUAL_WIDTH, HST_CHART_WIDTH_MAX);
    struct drawing drawing = {
        .chart = chart,
        .rows = count <= 2   ? 8
                : count <= 4 ? 4
                             : 2,
        .margin = MARGIN,
        .has_colour = terminal.has_colour,
        .colour = PLAIN,
    };
    widen_margin(&drawing);
    size_t room = HST_MAX(width, (size_t)drawing.margin + 20) - (size_t)drawing.margin;
    hst_chart_lay_out(chart, room, BAR_WIDTH_MAX, &drawing.columns);

    bool printed = true;
    for (size_t i = 0; printed && i < count; i++) {
        bool has_times = drawing.rows > 2 || i + 1 == count || (i + 1) % LINES_PER_AXIS == 0;
        if (starts_scale(chart, i))
            drawing.scale = scale_from(&drawing, i);
        draw_line(&drawing, &chart->lines.items[i], has_times);
        if (i + 1 == count)
            draw_legend(&drawing);
        else if (has_times)
            end_line(&drawing);
        printed = !drawing.arena.failed && hst_print_line(&drawing.out, stream);
    }
    hst_buffer_free(&drawing.out);
    hst_arena_free(&drawing.arena);
    return printed;
}
