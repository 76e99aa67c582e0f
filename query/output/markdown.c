/* Markdown tables, in which users' text is never markup. */
#include "query/output/layout.h"

#include <ctype.h>

static void add_cell(struct hst_buffer *line, const char *text)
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

bool hst_print_markdown(const struct hst_result *result, const struct hst_dialect *dialect,
                        FILE *stream)
{
    if (!hst_result_rows(result))
        return true;
    struct hst_layout layout = {result, dialect, .folds = 1};
    struct hst_buffer line = {0};
    bool printed = hst_layout_choose(&layout);
    hst_array_each (shown, &layout.columns)
        add_cell(&line, hst_layout_heading(&layout, shown));
    hst_buffer_add_text(&line, "|\n");
    hst_array_each (shown, &layout.columns)
        hst_buffer_add_text(&line, shown->is_numeric ? "| ---: " : "| --- ");
    hst_buffer_add_text(&line, "|\n");
    for (size_t row = 0; printed && row < hst_result_rows(result); row++) {
        hst_array_each (shown, &layout.columns)
            add_cell(&line, hst_layout_cell(&layout, row, shown));
        hst_buffer_add_text(&line, "|\n");
        printed = hst_print_line(&line, stream);
    }
    hst_buffer_free(&line);
    return hst_layout_free(&layout, printed);
}
