/* The two formats for people: aligned columns, and Markdown. Neither prints a table of no rows. */
#include "query/output/formats.h"
#include "query/output/spelling.h"
#include "store/base/text.h"

#include <ctype.h>
#include <langinfo.h>
#include <libsmartcols.h>
#include <locale.h>

struct shown_column {
    size_t index;
    bool is_numeric, has_whole_seconds;
};

struct layout {
    const struct hst_result *result;
    HST_ARRAY(struct shown_column) columns;
    struct hst_buffer cell;
};

static bool lay_out(struct layout *layout)
{
    const struct hst_result *result = layout->result;
    for (size_t i = 0; i < result->columns.count; i++) {
        const struct hst_column *column = &result->columns.items[i];
        struct shown_column shown = {.index = i, .has_whole_seconds = true};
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
static const char *heading(struct layout *layout, const struct shown_column *shown)
{
    const struct hst_column *column = &layout->result->columns.items[shown->index];
    layout->cell.size = 0;
    hst_spell_safely(&layout->cell, column->name);
    if (column->style == HST_DURATION && hst_ends_with(hst_buffer_text(&layout->cell), "_ns"))
        layout->cell.size -= strlen("_ns");
    return hst_buffer_text(&layout->cell);
}

static const char *cell_text(struct layout *layout, size_t row, const struct shown_column *shown)
{
    const struct hst_value *value = hst_result_row(layout->result, row) + shown->index;
    layout->cell.size = 0;
    hst_spell_for_people(&layout->cell, value);
    if (layout->result->columns.items[shown->index].is_fine && value->kind == HST_VALUE_INTEGER)
        hst_buffer_printf(&layout->cell, "%06d",
                          (int)((value->integer % HST_MS + HST_MS) % HST_MS));
    else if (shown->has_whole_seconds && value->kind == HST_VALUE_INTEGER &&
             hst_ends_with(hst_buffer_text(&layout->cell), ".000"))
        layout->cell.size -= strlen(".000");
    return hst_buffer_text(&layout->cell);
}

static bool free_layout(struct layout *layout, bool printed)
{
    printed &= !layout->cell.failed;
    hst_array_free(&layout->columns);
    hst_buffer_free(&layout->cell);
    return printed;
}

static bool fill_table(struct layout *layout, struct libscols_table *table)
{
    hst_array_each (shown, &layout->columns)
        if (!scols_table_new_column(table, heading(layout, shown), 0,
                                    shown->is_numeric ? SCOLS_FL_RIGHT : 0))
            return false;
    for (size_t row = 0; row < hst_result_rows(layout->result); row++) {
        struct libscols_line *line = scols_table_new_line(table, NULL);
        for (size_t i = 0; i < layout->columns.count; i++)
            if (!line ||
                scols_line_set_data(line, i, cell_text(layout, row, &layout->columns.items[i])))
                return false;
    }
    return true;
}

bool hst_print_table(const struct hst_result *result, FILE *stream)
{
    if (!hst_result_rows(result))
        return true;
    /* Names are UTF-8 whatever the locale, and libsmartcols takes their widths from it. */
    if (!setlocale(LC_CTYPE, "") || strcmp(nl_langinfo(CODESET), "UTF-8") != 0)
        setlocale(LC_CTYPE, "C.UTF-8");
    struct layout layout = {.result = result};
    struct libscols_table *table = scols_new_table();
    bool printed = table && lay_out(&layout) && fill_table(&layout, table) &&
                   scols_table_set_column_separator(table, "  ") == 0;
    if (printed) {
        scols_table_enable_noencoding(table, 1);
        scols_table_set_termforce(table, SCOLS_TERMFORCE_NEVER);
        scols_table_set_stream(table, stream);
        printed = scols_print_table(table) == 0;
    }
    scols_unref_table(table);
    return free_layout(&layout, printed);
}

static void add_markdown_cell(struct hst_buffer *line, const char *text)
{
    hst_buffer_add_text(line, "| ");
    for (const char *at = text; *at; at++) {
        bool is_inside_word = at > text && isalnum((uint8_t)at[-1]) && isalnum((uint8_t)at[1]);
        if (strchr("\\`*[]<>|~&$", *at) || (*at == '_' && !is_inside_word))
            hst_buffer_add_char(line, '\\');
        hst_buffer_add_char(line, *at);
    }
    hst_buffer_add_char(line, ' ');
}

bool hst_print_markdown(const struct hst_result *result, FILE *stream)
{
    if (!hst_result_rows(result))
        return true;
    struct layout layout = {.result = result};
    struct hst_buffer line = {0};
    bool printed = lay_out(&layout);
    hst_array_each (shown, &layout.columns)
        add_markdown_cell(&line, heading(&layout, shown));
    hst_buffer_add_text(&line, "|\n");
    hst_array_each (shown, &layout.columns)
        hst_buffer_add_text(&line, shown->is_numeric ? "| ---: " : "| --- ");
    hst_buffer_add_text(&line, "|\n");
    for (size_t row = 0; printed && row < hst_result_rows(result); row++) {
        hst_array_each (shown, &layout.columns)
            add_markdown_cell(&line, cell_text(&layout, row, shown));
        hst_buffer_add_text(&line, "|\n");
        printed = hst_print_line(&line, stream);
    }
    hst_buffer_free(&line);
    return free_layout(&layout, printed);
}
