/*
 * Choosing slices in the server, by the rules of store/read/slices.h.
 *
 * (1) A candidate is a slice that fits, or a leaf. Of a run's candidates, one is taken only if no
 *     earlier or wider one shares a period with it. So nothing counts twice, whatever was pushed.
 * (2) Only the frames that an edge of the window or of a bucket cuts, and the loose ones, are read.
 *     So a long window costs its days, and not its periods.
 *
 * {choice}       for each wanted run, its `chosen` slices and the `cut` rollups that the window
 *                starts in. A slice s has {period:s}, {start:s} and so on, as has an array
 * {is_chosen}    the condition on a table of data
 * {stretches}    a row for each of a run's stretches, as store/read/scan.c has them
 */
#pragma once

#include "store/fleet/question.h"

void hst_define_plan(struct hst_question *question);
