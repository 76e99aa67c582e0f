/*
 * A result that is too long for memory. Its rows are sorted on disk, and shown in pieces.
 *
 * (1) The columns of its order hold integers of 64 bits, or are missing.
 * (2) It gives the rows that hst_arrange_result would, in the same order.
 */
#pragma once

#include "query/bulk/sorter.h"
#include "query/task/task.h"

enum { HST_PIECE_ROWS = 1 << 15 };

/* All zeros but `order` has no rows. */
struct hst_spill {
    struct {
        const char *column; /* NULL ends them. */
        bool is_descending;
    } order[HST_SORT_KEYS];
    struct hst_sorter sorter;
    size_t rows;
};

/* Between rows: moves the result's rows there, once they are many. A failure sticks. */
void hst_spill_rows(struct hst_task *task, struct hst_spill *spill);
/* Shows those and the result's own, in pieces. Free `spill->sorter` afterwards. */
int hst_show_spilled(struct hst_task *task, struct hst_spill *spill);
