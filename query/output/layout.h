/*
 * How people see a result: which columns, in what words, and how wide.
 *
 * (1) A number is never cut.
 * (2) To fit a width, long texts give way first, then minor columns, then texts down to a few
 *     words. What is still too wide is folded into several tables, which repeat the leading
 * columns.
 */
#pragma once

#include "query/output/formats.h"

#define HST_COLUMN_GAP "  "

struct hst_shown_column {
    const struct hst_column *column;
    size_t index; /* In the result. */
    bool is_numeric, has_whole_seconds;
    /* From hst_layout_fit. */
    size_t width;
    bool is_left_out;
    size_t fold; /* The table that it is in, from 1; or 0 for all of them. */
};

struct hst_layout {
    const struct hst_result *result;
    const struct hst_dialect *dialect;
    HST_ARRAY(struct hst_shown_column) columns;
    size_t folds;
    struct hst_buffer cell;
};

/* Fills `columns`. False if out of memory. */
bool hst_layout_choose(struct hst_layout *layout);
/* A `width` of 0 is no limit. */
void hst_layout_fit(struct hst_layout *layout, size_t width);
/* Both are whole, safe for a terminal, and good until the next call of either. */
const char *hst_layout_heading(struct hst_layout *layout, const struct hst_shown_column *shown);
const char *hst_layout_cell(struct hst_layout *layout, size_t row,
                            const struct hst_shown_column *shown);
/* Returns `printed`, or false if some text had no room. */
bool hst_layout_free(struct hst_layout *layout, bool printed);
