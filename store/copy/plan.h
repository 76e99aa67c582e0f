/*
 * Which slices a run is to have, out of those in two copies of it. For use by merges alone.
 *
 * (1) The result has every period that either copy has, and all the detail that fits together:
 *     the slices within a rollup cover it, or are left out.
 * (2) Where the copies were rolled up differently, the one that leads has its way.
 */
#pragma once

#include "store/file/tables.h"

enum hst_side { HST_IN_TARGET = 1, HST_IN_SOURCE = 2 };

struct hst_candidate {
    struct hst_stored_slice stored; /* The target's, if both have it. */
    unsigned sides;
    bool is_kept;
};

struct hst_merge_plan {
    HST_ARRAY(struct hst_candidate) candidates; /* Each has one side to begin with. */
    enum hst_side leader;

    bool loses_periods; /* Two rollups overlap, and nothing finer is left to part them. */
    bool has_gap, clock_went_back;
};

/* Sorts the candidates by tier and period, and fills in the rest. False if out of memory. */
bool hst_plan_merge(struct hst_merge_plan *plan);
