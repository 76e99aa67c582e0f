/* A scan's cells as sorted text, so that a test can state all of them in one line. */
#pragma once

#include "tests/unit/stores.h"

/*
 * A cell is "NAME KEYS... @SECONDS=VALUE", where the time is from T0, and only shown if the cell
 * has one. VALUE is a counter's delta, an op's calls or a gauge's "last,min,mean,max". An ungrouped
 * counter also shows its labels, and "/TOTAL".
 */
static inline void add_cell_text(struct hst_buffer *out, const struct hst_cell *cell,
                                 const struct question *question)
{
    hst_buffer_add_text(out, cell->name);
    if (cell->labels && strcmp(cell->labels, "{}") != 0)
        hst_buffer_add_text(out, cell->labels);
    for (size_t i = 0; i < HST_LENGTH(question->by) && question->by[i]; i++)
        hst_buffer_printf(out, " %s", cell->keys[i] ? cell->keys[i] : "-");
    if (cell->time_ns)
        hst_buffer_printf(out, " @%" PRId64, (cell->time_ns - T0) / HST_SECOND);
    if (question->type == HST_GAUGE)
        hst_buffer_printf(out, "=%g,%g,%g,%g", cell->gauge->last, cell->gauge->min,
                          cell->gauge->mean, cell->gauge->max);
    else if (question->type == HST_OP)
        hst_buffer_printf(out, "=%" PRId64, hst_saturate(hst_op_cell_calls(cell->op)));
    else
        hst_buffer_printf(out, "=%" PRId64, hst_saturate(cell->counter->delta));
    if (question->type == HST_COUNTER && question->ungrouped)
        hst_buffer_printf(out, "/%" PRId64, cell->counter->total);
}

static inline int compare_cell_texts(const void *left, const void *right)
{
    return strverscmp((const char *)((const struct hst_buffer *)left)->data,
                      (const char *)((const struct hst_buffer *)right)->data);
}

/* The cells, joined by "; ". Good until the next call. */
static inline const char *cells_text(struct hst_catalog *catalog, struct question question)
{
    static struct hst_buffer joined;
    struct hst_scan scan = ask_question(catalog, question);
    HST_ARRAY(struct hst_buffer) texts = {0};
    hst_array_each (cell, &scan.cells) {
        struct hst_buffer text = {0};
        add_cell_text(&text, *cell, &question);
        hst_buffer_text(&text);
        assert_true(hst_array_push(&texts, text));
    }
    hst_array_sort(&texts, compare_cell_texts);
    hst_buffer_clear(&joined);
    hst_array_each (text, &texts) {
        hst_buffer_printf(&joined, "%s%s", joined.size ? "; " : "", hst_buffer_text(text));
        hst_buffer_free(text);
    }
    hst_array_free(&texts);
    hst_scan_free(&scan);
    return hst_buffer_text(&joined);
}

#define assert_cells(catalog, expected, ...)                                                       \
    assert_string_equal(cells_text(catalog, (struct question){__VA_ARGS__}), expected)
