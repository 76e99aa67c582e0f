/*
 * Reals as integers, so that a server compares and adds them with no rounding, in any order.
 */
#pragma once

#include "store/fleet/block.h"
#include "store/read/cell.h"

/* An integer that sorts as the real does, and the way back. */
int64_t hst_real_to_ordered(double real);
double hst_real_from_ordered(int64_t ordered);

/* Fills the columns `places` and `parts`. */
void hst_block_exact_real(struct hst_block *block, hst_wide_real value);
/* Reads the two arrays of their sumMap. */
hst_wide_real hst_field_exact_real(struct hst_fields *row);
