/* CSV, quoted as in RFC 4180. A ' goes before a text that a spreadsheet would not keep as text. */
#include "query/output/formats.h"
#include "query/output/spelling.h"
#include "query/output/terminal.h"
#include "store/base/calendar.h"

enum { SPREADSHEET_DIGITS = 15 };

struct csv {
    const struct hst_result *result;
    const struct hst_dialect *dialect;
    char delimiter;
    bool is_terminal;
    struct hst_buffer line, field;
    bool *has_fractions; /* Of a second, for each column. */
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

/* Whether it would come back as another number, or as a date: 1.10, 007, 2.4.1, 12e4, a long id. */
static bool would_be_converted(const char *text)
{
    text += *text == '-';
    size_t digits = strspn(text, "0123456789");
    if (!text[digits])
        return digits > SPREADSHEET_DIGITS || (digits > 1 && *text == '0');
    return digits && !text[strspn(text, "0123456789.,:/-+eE% ")];
}

static void spell_local_time(struct csv *csv, int64_t ns, bool with_fraction)
{
    struct hst_short_text time = hst_format_local(ns);
    hst_buffer_add(&csv->field, time.text,
                   with_fraction ? strlen(time.text) : strcspn(time.text, "."));
}

/* Returns whether it needs the guard. */
static bool spell_field(struct csv *csv, size_t index, const struct hst_value *value)
{
    const struct hst_dialect *dialect = csv->dialect;
    const struct hst_column *column = &csv->result->columns.items[index];
    if (value->kind == HST_VALUE_TEXT) {
        (csv->is_terminal ? hst_spell_safely : hst_buffer_add_text)(&csv->field, value->text);
        const char *text = hst_buffer_text(&csv->field);
        return looks_like_formula(text) || (dialect->for_excel && would_be_converted(text));
    }
    bool is_time = value->kind == HST_VALUE_INTEGER && value->style == HST_TIME;
    if (is_time && dialect->for_excel)
        spell_local_time(csv, hst_saturate(value->integer), csv->has_fractions[index]);
    else
        hst_spell_field(&csv->field, column, value, dialect->unit);
    char *point = strchr(hst_buffer_text(&csv->field), '.');
    bool is_id = value->kind == HST_VALUE_INTEGER && value->style == HST_PLAIN && !point;
    if (point && dialect->has_decimal_comma && (!is_time || dialect->for_excel))
        *point = ',';
    return dialect->for_excel && is_id && would_be_converted(hst_buffer_text(&csv->field));
}

static void add_field(struct csv *csv, size_t index, const struct hst_value *value)
{
    csv->field.size = 0;
    bool is_guarded = spell_field(csv, index, value);
    const char *text = hst_buffer_text(&csv->field);
    /* Some spreadsheets split at , ; and tab alike, which would start a new cell inside a text. */
    bool is_quoted = strchr(text, csv->delimiter) ||
                     (value->kind == HST_VALUE_TEXT && strpbrk(text, ",\"\r\n;\t"));
    hst_buffer_add_text(&csv->line, is_quoted ? "\"" : "");
    hst_buffer_add_text(&csv->line, is_guarded ? "'" : "");
    for (; *text; text++)
        hst_buffer_add(&csv->line, *text == '"' ? "\"\"" : text, *text == '"' ? 2 : 1);
    hst_buffer_add_text(&csv->line, is_quoted ? "\"" : "");
}

/* With no row, the header. */
static bool print_row(struct csv *csv, const struct hst_value *row, FILE *stream)
{
    struct hst_buffer name = {0};
    for (size_t i = 0, fields = 0; i < csv->result->columns.count; i++) {
        const struct hst_column *column = &csv->result->columns.items[i];
        if (!hst_programs_see(column))
            continue;
        if (fields++)
            hst_buffer_add_char(&csv->line, csv->delimiter);
        struct hst_value value =
            row ? row[i] : hst_text(hst_spell_field_name(&name, column, csv->dialect->unit));
        add_field(csv, i, &value);
    }
    hst_buffer_add_text(&csv->line, csv->line.size ? "" : "\"\""); /* Readers skip a blank line. */
    hst_buffer_add_text(&csv->line, csv->dialect->for_excel ? "\r\n" : "\n");
    csv->line.failed |= name.failed || csv->field.failed;
    hst_buffer_free(&name);
    return hst_print_line(&csv->line, stream);
}

/* Excel shows a time with a fraction without its date, so only columns that need one get one. */
static bool *find_fractions(const struct hst_result *result)
{
    bool *has_fractions = calloc(result->columns.count + 1, sizeof(*has_fractions));
    bool is_piece = result->has_rows_before || result->has_rows_after; /* All must agree. */
    for (size_t i = 0; has_fractions && i < result->values.count; i++) {
        const struct hst_value *value = &result->values.items[i];
        if (value->kind == HST_VALUE_INTEGER && value->style == HST_TIME &&
            (is_piece || value->integer / HST_MS % 1000))
            has_fractions[i % result->columns.count] = true;
    }
    return has_fractions;
}

bool hst_print_csv(const struct hst_result *result, const struct hst_dialect *dialect, FILE *stream)
{
    struct csv csv = {
        .result = result,
        .dialect = dialect,
        .delimiter = (char)(dialect->delimiter
                                ?: dialect->has_decimal_comma ? ';'
                                                              : ','),
        .is_terminal = hst_terminal_of(stream).is_terminal,
        .has_fractions = find_fractions(result),
    };
    if (dialect->for_excel && !result->has_rows_before)
        fputs("\xef\xbb\xbf", stream); /* Without it, Excel does not take the file for UTF-8. */
    bool printed = csv.has_fractions && (result->has_rows_before || print_row(&csv, NULL, stream));
    for (size_t row = 0; printed && row < hst_result_rows(result); row++)
        printed = print_row(&csv, hst_result_row(result, row), stream);
    hst_buffer_free(&csv.line);
    hst_buffer_free(&csv.field);
    free(csv.has_fractions);
    return printed;
}
