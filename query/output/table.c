/* Aligned tables. Rows are printed one by one, so a long table takes no more memory. */
#include "query/output/layout.h"
#include "query/output/terminal.h"

#define BOLD "\033[1m"
#define DIM "\033[2m"
#define PLAIN "\033[0m"
#define HEADINGS SIZE_MAX /* In place of a row. */

struct table {
    struct hst_layout layout;
    struct hst_terminal terminal;
    FILE *stream;
    struct hst_buffer line, piece;
};

static void add_shortened(struct hst_buffer *out, const char *text, size_t width)
{
    size_t start = hst_text_start_within(text, width / 2);
    size_t end = hst_text_end_within(text, width - 1 - hst_text_width(text, start));
    hst_buffer_add(out, text, start);
    hst_buffer_printf(out, "…%s", text + strlen(text) - end);
}

/* The size of the first line of a text that is wrapped between words, where it has any. */
static size_t first_line(const char *text, size_t width)
{
    size_t size = hst_text_start_within(text, width);
    const char *space = text[size] ? memrchr(text, ' ', size + 1) : NULL;
    return space && space > text ? (size_t)(space - text) : size;
}

/* Appends what a cell shows on one line of its row. Returns whether it has further lines. */
static bool add_piece(struct hst_buffer *out, const char *text, size_t width, bool wraps,
                      size_t line)
{
    for (size_t i = 0; wraps; i++) {
        size_t size = first_line(text, width);
        if (i == line)
            hst_buffer_add(out, text, size);
        text += size + strspn(text + size, " ");
        if (i == line || !*text)
            return *text && size;
    }
    if (line == 0 && strlen(text) > width && text[hst_text_start_within(text, width)])
        add_shortened(out, text, width);
    else if (line == 0)
        hst_buffer_add_text(out, text);
    return false;
}

static void add_spaces(struct hst_buffer *out, size_t count)
{
    uint8_t *room = hst_buffer_room(out, count);
    if (room) {
        memset(room, ' ', count);
        out->size += count;
    }
}

static bool add_line(struct table *table, size_t fold, size_t row, size_t line)
{
    bool has_more = false;
    size_t owed = 0; /* Spaces are written only before a text, so that none ends a line. */
    hst_array_each (shown, &table->layout.columns) {
        if (shown->is_left_out || (shown->fold && shown->fold != fold))
            continue;
        const char *text = row == HEADINGS ? hst_layout_heading(&table->layout, shown)
                                           : hst_layout_cell(&table->layout, row, shown);
        table->piece.size = 0;
        has_more |=
            add_piece(&table->piece, text, shown->width, shown->column->fit == HST_WRAPS, line);
        text = hst_buffer_text(&table->piece);
        size_t spare = shown->width - HST_MIN(hst_text_width(text, strlen(text)), shown->width);
        owed += shown->is_numeric ? spare : 0;
        if (*text) {
            add_spaces(&table->line, owed);
            hst_buffer_add_text(&table->line, text);
            owed = 0;
        }
        owed += (shown->is_numeric ? 0 : spare) + strlen(HST_COLUMN_GAP);
    }
    return has_more;
}

static bool print_row(struct table *table, size_t fold, size_t row)
{
    bool is_bold = row == HEADINGS && table->terminal.has_colour;
    bool has_more = true;
    for (size_t line = 0; has_more; line++) {
        hst_buffer_add_text(&table->line, is_bold ? BOLD : "");
        has_more = add_line(table, fold, row, line);
        hst_buffer_add_text(&table->line, is_bold ? PLAIN "\n" : "\n");
    }
    return hst_print_line(&table->line, table->stream) && !table->piece.failed;
}

static void name_left_out(struct table *table)
{
    bool has_colour = table->terminal.has_colour;
    size_t named = 0;
    hst_array_each (shown, &table->layout.columns)
        if (shown->is_left_out)
            fprintf(table->stream, "%s%s",
                    named++      ? ", "
                    : has_colour ? DIM "(no room for "
                                 : "(no room for ",
                    hst_layout_heading(&table->layout, shown));
    if (named)
        fputs(has_colour ? ")" PLAIN "\n" : ")\n", table->stream);
}

bool hst_print_table(const struct hst_result *result, const struct hst_dialect *dialect,
                     FILE *stream)
{
    if (!hst_result_rows(result))
        return true;
    struct table table = {.layout = {result, dialect, .folds = 1},
                          .terminal = hst_terminal_of(stream),
                          .stream = stream};
    bool printed = hst_layout_choose(&table.layout);
    hst_layout_fit(&table.layout, table.terminal.width);
    for (size_t fold = 1; printed && fold <= table.layout.folds; fold++) {
        hst_buffer_add_text(&table.line, fold > 1 ? "\n" : "");
        printed = print_row(&table, fold, HEADINGS);
        for (size_t row = 0; printed && row < hst_result_rows(result); row++)
            printed = print_row(&table, fold, row);
    }
    name_left_out(&table);
    hst_buffer_free(&table.line);
    hst_buffer_free(&table.piece);
    return hst_layout_free(&table.layout, printed);
}
