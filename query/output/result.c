#include "query/output/result.h"

#include "store/model/labels.h"

/* A result is whole before it is printed, so that a slow pipe never holds a store open. */
#define RESULT_BYTES_MAX (2 * (size_t)HST_GIB)

static void fail_memory(struct hst_result *result)
{
    if (!result->failure.code)
        (void)hst_fail_memory(&result->failure);
}

enum hst_style hst_style_of_unit(const char *unit)
{
    if (unit && strcmp(unit, "ns") == 0)
        return HST_DURATION;
    return unit && strcmp(unit, "bytes") == 0 ? HST_BYTES : HST_AMOUNT;
}

struct hst_value hst_result_labels(struct hst_result *result, const char *json)
{
    struct hst_labels labels;
    struct hst_error ignored;
    if (!json || hst_labels_parse_json(json, &labels, &ignored) < 0 || !labels.count)
        return HST_MISSING;
    struct hst_buffer typed = {0};
    hst_labels_add_text(&typed, &labels);
    const char *text = hst_arena_text(&result->arena, hst_buffer_text(&typed));
    if (!text || typed.failed)
        fail_memory(result);
    hst_buffer_free(&typed);
    return hst_text(text);
}

void hst_result_add_column(struct hst_result *result, const struct hst_column *column)
{
    struct hst_column own = *column;
    own.name = hst_arena_text(&result->arena, column->name);
    if (!own.name || !hst_array_push(&result->columns, own))
        fail_memory(result);
}

void hst_result_add_columns(struct hst_result *result, const struct hst_column *columns)
{
    for (; columns->name; columns++)
        hst_result_add_column(result, columns);
}

struct hst_column *hst_result_column(const struct hst_result *result, const char *name)
{
    hst_array_each (column, &result->columns)
        if (strcmp(column->name, name) == 0)
            return column;
    return NULL;
}

/* Texts often repeat down a column, and then share one copy. */
static const char *keep_text(struct hst_result *result, const char *text)
{
    if (hst_result_rows(result)) {
        const struct hst_value *above =
            &result->values.items[result->values.count - result->columns.count];
        if (above->kind == HST_VALUE_TEXT && strcmp(above->text, text) == 0)
            return above->text;
    }
    result->bytes += strlen(text);
    return hst_arena_text(&result->arena, text);
}

void hst_result_put(struct hst_result *result, const struct hst_value *values, size_t count)
{
    for (size_t i = 0; i < count && !result->failure.code; i++) {
        struct hst_value value = values[i];
        if (value.style == HST_PLAIN)
            value.style = result->columns.items[result->values.count % result->columns.count].style;
        if ((value.kind == HST_VALUE_TEXT && !(value.text = keep_text(result, value.text))) ||
            !hst_array_push(&result->values, value))
            fail_memory(result);
        if ((result->bytes += sizeof(value)) > RESULT_BYTES_MAX)
            hst_error_set(&result->failure, HST_ENOMEM,
                          "the answer passes the limit of 2 GiB after %zu rows; ask for less",
                          hst_result_rows(result));
    }
}

void hst_result_keep_first(struct hst_result *result, size_t rows)
{
    if (rows < hst_result_rows(result))
        result->values.count = rows * result->columns.count;
}

void hst_result_shrink(struct hst_result *result)
{
    struct hst_result kept = {0};
    if (hst_result_status(result, &kept.failure) < 0)
        return;
    hst_array_each (column, &result->columns)
        hst_result_add_column(&kept, column);
    if (kept.columns.count)
        hst_result_put(&kept, result->values.items, result->values.count);
    hst_result_free(result);
    *result = kept;
}

static size_t size_of_number(enum hst_value_kind kind)
{
    return kind == HST_VALUE_INTEGER ? sizeof(hst_int128)
           : kind == HST_VALUE_REAL  ? sizeof(double)
                                     : 0;
}

void hst_result_pack_row(const struct hst_result *result, size_t row, struct hst_buffer *out)
{
    const struct hst_value *values = hst_result_row(result, row);
    for (const struct hst_value *value = values; value < values + result->columns.count; value++) {
        hst_buffer_add_char(out, (char)(value->style << 2 | value->kind));
        if (value->kind == HST_VALUE_TEXT)
            hst_buffer_add(out, value->text, strlen(value->text) + 1);
        else
            hst_buffer_add(out, (const char *)value + offsetof(struct hst_value, integer),
                           size_of_number(value->kind));
    }
}

void hst_result_unpack_row(struct hst_result *result, const char *packed)
{
    for (size_t i = 0; i < result->columns.count; i++) {
        struct hst_value value = {(unsigned)*packed & 3, (unsigned)*packed >> 2,
                                  .text = packed + 1};
        size_t size = size_of_number(value.kind);
        memcpy((char *)&value + offsetof(struct hst_value, integer), ++packed, size);
        packed += value.kind == HST_VALUE_TEXT ? strlen(packed) + 1 : size;
        hst_result_put(result, &value, 1);
    }
}

int hst_result_status(const struct hst_result *result, struct hst_error *err)
{
    if (!result->failure.code)
        return result->arena.failed ? hst_fail_memory(err) : 0;
    *err = result->failure;
    return hst_error_code(err);
}

void hst_result_free(struct hst_result *result)
{
    hst_array_free(&result->columns);
    hst_array_free(&result->values);
    hst_arena_free(&result->arena);
    *result = (struct hst_result){0};
}
