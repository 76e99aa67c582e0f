/* Ordering the rows of a result. Digits in text count as numbers, so gpu2 comes before gpu10. */
#include "query/output/result.h"

#include "store/base/text.h"

struct sort_key {
    size_t column;
    bool is_descending;
};

struct ordering {
    const struct hst_result *result;
    HST_ARRAY(struct sort_key) keys;
};

static int compare_present(const struct hst_value *a, const struct hst_value *b)
{
    if (a->kind == HST_VALUE_TEXT || b->kind == HST_VALUE_TEXT)
        return a->kind == b->kind ? strverscmp(a->text, b->text)
                                  : (a->kind == HST_VALUE_TEXT ? 1 : -1);
    if (a->kind == HST_VALUE_INTEGER && b->kind == HST_VALUE_INTEGER)
        return HST_COMPARE(a->integer, b->integer);
    double left = a->kind == HST_VALUE_REAL ? a->real : (double)a->integer;
    double right = b->kind == HST_VALUE_REAL ? b->real : (double)b->integer;
    return HST_COMPARE(left, right);
}

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct ordering *ordering = context;
    size_t row_a = *(const size_t *)left;
    size_t row_b = *(const size_t *)right;
    hst_array_each (key, &ordering->keys) {
        const struct hst_value *a = hst_result_row(ordering->result, row_a) + key->column;
        const struct hst_value *b = hst_result_row(ordering->result, row_b) + key->column;
        int order = (a->kind == HST_VALUE_MISSING) - (b->kind == HST_VALUE_MISSING);
        if (a->kind != HST_VALUE_MISSING && !order)
            order = key->is_descending ? compare_present(b, a) : compare_present(a, b);
        if (order)
            return order;
    }
    return HST_COMPARE(row_a, row_b);
}

/* A table's heading will do as well: "p99" for "p99_ns". */
static int find_column(const struct hst_result *result, const char *name, size_t *index,
                       struct hst_error *err)
{
    const struct hst_column *found = hst_result_column(result, name);
    struct hst_nearest nearest = {.typed = name};
    hst_array_each (column, &result->columns) {
        if (!found && hst_starts_with(column->name, name) &&
            strcmp(column->name + strlen(name), "_ns") == 0)
            found = column;
        if (!found)
            hst_nearest_offer(&nearest, column->name);
    }
    if (!found)
        return hst_fail_unknown(err, "column", &nearest);
    *index = (size_t)(found - result->columns.items);
    return 0;
}

static int parse_order(char *order, struct ordering *ordering, struct hst_error *err)
{
    for (char *name; (name = strsep(&order, ","));) {
        name = hst_trim(name);
        struct sort_key key = {.is_descending = *name == '-'};
        name += *name == '-' || *name == '+';
        if (!hst_cut_suffix(name, ":asc"))
            key.is_descending |= hst_cut_suffix(name, ":desc");
        int rc = find_column(ordering->result, name, &key.column, err);
        if (rc < 0)
            return rc;
        if (!hst_array_push(&ordering->keys, key))
            return hst_fail_memory(err);
    }
    return 0;
}

/* In place, along each cycle of `places`: a copy would double the memory of a long result. */
static void move_rows(struct hst_result *result, size_t *places, struct hst_value *spare)
{
    size_t columns = result->columns.count;
    size_t row_size = columns * sizeof(*spare);
    struct hst_value *values = result->values.items;
    for (size_t start = 0; start < hst_result_rows(result); start++) {
        if (places[start] == start)
            continue;
        memcpy(spare, values + start * columns, row_size);
        for (size_t at = start, from; places[at] != at; at = from) {
            from = places[at];
            memcpy(values + at * columns, from == start ? spare : values + from * columns,
                   row_size);
            places[at] = at;
        }
    }
}

static int reorder(struct hst_result *result, struct ordering *ordering, struct hst_error *err)
{
    size_t rows = hst_result_rows(result);
    size_t *places = calloc(rows, sizeof(*places));
    struct hst_value *spare = calloc(result->columns.count, sizeof(*spare));
    int rc = places && spare ? 0 : hst_fail_memory(err);
    if (rc == 0) {
        for (size_t i = 0; i < rows; i++)
            places[i] = i;
        qsort_r(places, rows, sizeof(*places), compare_rows, ordering);
        move_rows(result, places, spare);
    }
    free(places);
    free(spare);
    return rc;
}

int hst_result_sort(struct hst_result *result, const char *order, struct hst_error *err)
{
    struct ordering ordering = {.result = result};
    char *copy = hst_arena_text(&result->arena, order);
    int rc = copy ? parse_order(copy, &ordering, err) : hst_fail_memory(err);
    if (rc == 0 && hst_result_rows(result) > 1)
        rc = reorder(result, &ordering, err);
    hst_array_free(&ordering.keys);
    return rc;
}
