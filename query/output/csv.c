/* CSV, quoted as in RFC 4180. Lines end with a line feed. */
#include "query/output/formats.h"
#include "query/output/spelling.h"

#include <unistd.h>

struct csv {
    struct hst_buffer line, safe;
    size_t fields;
    bool is_terminal;
};

/* A spreadsheet runs what starts with one of these, also after spaces. -5 is only a number. */
static bool looks_like_formula(const char *text)
{
    if (*text == '\t' || *text == '\r')
        return true;
    text += strspn(text, " \n");
    if (*text == '-' && text[1] && !text[1 + strspn(text + 1, "0123456789.")])
        return false;
    return *text && strchr("=+-@", *text);
}

static void add_text(struct csv *csv, const char *text)
{
    if (csv->is_terminal) {
        hst_buffer_clear(&csv->safe);
        hst_spell_safely(&csv->safe, text);
        text = hst_buffer_text(&csv->safe);
        csv->line.failed |= csv->safe.failed;
    }
    /* Some spreadsheets split at ; and tab too, which would start a new cell inside the text. */
    const char *quote = strpbrk(text, ",\"\r\n;\t") ? "\"" : "";
    hst_buffer_printf(&csv->line, "%s%s", quote, looks_like_formula(text) ? "'" : "");
    for (; *text; text++)
        hst_buffer_add(&csv->line, *text == '"' ? "\"\"" : text, *text == '"' ? 2 : 1);
    hst_buffer_add_text(&csv->line, quote);
}

static void add_field(struct csv *csv, const struct hst_value *value)
{
    if (csv->fields++)
        hst_buffer_add_char(&csv->line, ',');
    if (value->kind == HST_VALUE_TEXT)
        add_text(csv, value->text);
    else
        hst_spell_for_programs(&csv->line, value);
}

/* With no row, the header. */
static bool print_row(struct csv *csv, const struct hst_result *result, const struct hst_value *row,
                      FILE *stream)
{
    csv->fields = 0;
    for (size_t i = 0; i < result->columns.count; i++) {
        struct hst_value value = row ? row[i] : hst_text(result->columns.items[i].name);
        if (hst_programs_see(&result->columns.items[i]))
            add_field(csv, &value);
    }
    hst_buffer_add_text(&csv->line, csv->line.size ? "\n" : "\"\"\n"); /* Readers skip a blank. */
    return hst_print_line(&csv->line, stream);
}

bool hst_print_csv(const struct hst_result *result, FILE *stream)
{
    struct csv csv = {.is_terminal = isatty(fileno(stream))};
    bool printed = print_row(&csv, result, NULL, stream);
    for (size_t row = 0; printed && row < hst_result_rows(result); row++)
        printed = print_row(&csv, result, hst_result_row(result, row), stream);
    hst_buffer_free(&csv.line);
    hst_buffer_free(&csv.safe);
    return printed;
}
