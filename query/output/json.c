/* JSON: an object for each row, in one array or one to a line. */
#include "query/output/formats.h"
#include "query/output/spelling.h"
#include "store/base/text.h"

static void add_value(struct hst_buffer *line, const struct hst_column *column,
                      const struct hst_value *value, struct hst_time_unit unit)
{
    if (value->kind == HST_VALUE_MISSING) {
        hst_buffer_add_text(line, "null");
    } else if (value->kind == HST_VALUE_TEXT) {
        hst_json_add_string(line, value->text);
    } else {
        const char *quote = value->style == HST_TIME ? "\"" : "";
        hst_buffer_add_text(line, quote);
        hst_spell_field(line, column, value, unit);
        hst_buffer_add_text(line, quote);
    }
}

static void add_object(struct hst_buffer *line, const struct hst_result *result,
                       const struct hst_value *row, struct hst_time_unit unit)
{
    struct hst_buffer name = {0};
    const char *separator = "";
    hst_buffer_add_char(line, '{');
    for (size_t i = 0; i < result->columns.count; i++) {
        const struct hst_column *column = &result->columns.items[i];
        if (!hst_programs_see(column))
            continue;
        hst_buffer_add_text(line, separator);
        hst_json_add_string(line, hst_spell_field_name(&name, column, unit));
        hst_buffer_add_text(line, ": ");
        add_value(line, column, &row[i], unit);
        separator = ", ";
    }
    hst_buffer_add_char(line, '}');
    line->failed |= name.failed;
    hst_buffer_free(&name);
}

bool hst_print_json(const struct hst_result *result, const struct hst_dialect *dialect,
                    bool as_lines, FILE *stream)
{
    struct hst_buffer line = {0};
    size_t rows = hst_result_rows(result);
    bool printed = true;
    if (!as_lines && !result->has_rows_before)
        fputs(rows ? "[\n" : "[", stream);
    for (size_t row = 0; printed && row < rows; row++) {
        add_object(&line, result, hst_result_row(result, row), dialect->unit);
        hst_buffer_add_text(
            &line, as_lines || (row + 1 == rows && !result->has_rows_after) ? "\n" : ",\n");
        printed = hst_print_line(&line, stream);
    }
    if (!as_lines && !result->has_rows_after)
        fputs("]\n", stream);
    hst_buffer_free(&line);
    return printed;
}
