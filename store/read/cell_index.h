/* Finds the cell of a scan that a row belongs in. For use inside store/ alone. */
#pragma once

#include "store/base/map.h"
#include "store/read/scan.h"
#include "store/read/slices.h"

struct hst_cell_index {
    const struct hst_grouping *grouping;
    struct hst_scan *scan;
    bool by_period, by_outcome;
    struct hst_map cells;
    struct hst_buffer key;
};

void hst_cell_index_start(struct hst_cell_index *index, const struct hst_grouping *grouping,
                          struct hst_scan *scan);
/* Adds the cell to the scan if it is new. NULL if out of memory. */
struct hst_cell *hst_cell_index_get(struct hst_cell_index *index, const struct hst_subject *subject,
                                    const struct hst_chosen_slice *chosen);
/* The same, for the cell with the name, time and keys of `like`, or else its run and period. */
struct hst_cell *hst_cell_index_like(struct hst_cell_index *index, const struct hst_cell *like);
void hst_cell_index_free(struct hst_cell_index *index);
