#include "query/output/layout.h"

#include "query/output/spelling.h"
#include "query/output/terminal.h"
#include "store/base/text.h"

/* The widths that texts keep before minor columns go, before the table is folded, and after. */
enum { ROOMY_TEXT = 28, NARROW_TEXT = 12, FOLDED_TEXT = 24, GAP = sizeof(HST_COLUMN_GAP) - 1 };

bool hst_layout_choose(struct hst_layout *layout)
{
    const struct hst_result *result = layout->result;
    for (size_t i = 0; i < result->columns.count; i++) {
        const struct hst_column *column = &result->columns.items[i];
        struct hst_shown_column shown = {column, i, .has_whole_seconds = true};
        bool has_value = false;
        for (size_t row = 0; row < hst_result_rows(result); row++) {
            const struct hst_value *value = hst_result_row(result, row) + i;
            bool is_number = value->kind == HST_VALUE_INTEGER || value->kind == HST_VALUE_REAL;
            has_value |= value->kind != HST_VALUE_MISSING;
            shown.is_numeric |= is_number && value->style != HST_TIME;
            if (is_number && (value->style != HST_TIME || value->integer % HST_SECOND))
                shown.has_whole_seconds = false;
        }
        bool is_for_people = column->audience == HST_FOR_ALL || column->audience == HST_FOR_PEOPLE;
        if (is_for_people && (has_value || !column->is_optional) &&
            !hst_array_push(&layout->columns, shown))
            return false;
    }
    return true;
}

/* The heading of a duration needs no "_ns", since its values show their unit. */
const char *hst_layout_heading(struct hst_layout *layout, const struct hst_shown_column *shown)
{
    layout->cell.size = 0;
    hst_spell_safely(&layout->cell, shown->column->name);
    if (shown->column->style == HST_DURATION &&
        hst_ends_with(hst_buffer_text(&layout->cell), "_ns"))
        layout->cell.size -= strlen("_ns");
    return hst_buffer_text(&layout->cell);
}

const char *hst_layout_cell(struct hst_layout *layout, size_t row,
                            const struct hst_shown_column *shown)
{
    const struct hst_value *value = hst_result_row(layout->result, row) + shown->index;
    struct hst_buffer *cell = &layout->cell;
    cell->size = 0;
    hst_spell_in_unit(cell, value, layout->dialect->unit);
    if (shown->column->is_fine && value->kind == HST_VALUE_INTEGER)
        hst_buffer_printf(cell, "%06d", (int)((value->integer % HST_MS + HST_MS) % HST_MS));
    else if (shown->has_whole_seconds && value->kind == HST_VALUE_INTEGER &&
             hst_ends_with(hst_buffer_text(cell), ".000"))
        cell->size -= strlen(".000");
    return hst_buffer_text(cell);
}

bool hst_layout_free(struct hst_layout *layout, bool printed)
{
    printed &= !layout->cell.failed;
    hst_array_free(&layout->columns);
    hst_buffer_free(&layout->cell);
    return printed;
}

static size_t width_of(const char *text)
{
    return hst_text_width(text, strlen(text));
}

static bool gives_way(const struct hst_shown_column *shown)
{
    return !shown->is_numeric && shown->column->style != HST_TIME &&
           shown->column->fit != HST_STAYS_WHOLE;
}

static size_t width_under(const struct hst_shown_column *shown, size_t text_width)
{
    return gives_way(shown) ? HST_MIN(shown->width, text_width) : shown->width;
}

static size_t total_under(const struct hst_layout *layout, size_t text_width)
{
    size_t total = 0;
    hst_array_each (shown, &layout->columns)
        if (!shown->is_left_out)
            total += (total ? GAP : 0) + width_under(shown, text_width);
    return total;
}

static void narrow_texts(struct hst_layout *layout, size_t text_width)
{
    hst_array_each (shown, &layout->columns)
        shown->width = width_under(shown, text_width);
}

/* The columns up to the name say what a row is about, so each fold has as many as half can hold. */
static void fold(struct hst_layout *layout, size_t width)
{
    size_t name = 0;
    for (size_t i = 0; i < layout->columns.count; i++)
        if (!name && strcmp(layout->columns.items[i].column->name, "name") == 0)
            name = i + 1;
    for (size_t i = 0; !name && i < layout->columns.count; i++)
        if (layout->columns.items[i].column->help) /* Those of --by and --every have none. */
            name = HST_MAX(i, 1);
    size_t leading = HST_MAX(name, 1);
    size_t repeated = 0;
    for (size_t i = leading; i-- > 0;) {
        struct hst_shown_column *shown = &layout->columns.items[i];
        shown->fold = repeated && repeated + shown->width > width / 2;
        repeated += shown->fold ? 0 : shown->width + GAP;
    }
    size_t used = repeated;
    for (size_t i = 0; i < layout->columns.count; i++) {
        struct hst_shown_column *shown = &layout->columns.items[i];
        if (i < leading && !shown->fold)
            continue;
        if (used > repeated && used + shown->width > width) {
            layout->folds++;
            used = repeated;
        }
        shown->fold = layout->folds;
        used += shown->width + GAP;
    }
}

void hst_layout_fit(struct hst_layout *layout, size_t width)
{
    layout->folds = 1;
    hst_array_each (shown, &layout->columns) {
        shown->width = width_of(hst_layout_heading(layout, shown));
        for (size_t row = 0; row < hst_result_rows(layout->result); row++) {
            size_t needed = width_of(hst_layout_cell(layout, row, shown));
            shown->width = HST_MAX(shown->width, needed);
        }
    }
    if (!width)
        return;
    for (size_t i = layout->columns.count; i-- > 0 && total_under(layout, ROOMY_TEXT) > width;)
        layout->columns.items[i].is_left_out = layout->columns.items[i].column->is_minor;
    if (total_under(layout, NARROW_TEXT) <= width) {
        size_t text_width = HST_MIN(width, total_under(layout, SIZE_MAX));
        while (total_under(layout, text_width) > width)
            text_width--;
        narrow_texts(layout, text_width);
        return;
    }
    hst_array_each (shown, &layout->columns)
        shown->is_left_out = false;
    narrow_texts(layout, HST_MAX(HST_MIN(width / 3, FOLDED_TEXT), 4));
    fold(layout, width);
}
