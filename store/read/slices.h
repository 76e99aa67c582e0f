/*
 * Choosing which of a run's slices answer a question. For use inside store/ alone.
 *
 * (1) Chosen slices never share a period, within a store or across copies of the run. That one
 *     rule makes rollups and copies count once.
 * (2) The coarsest slices that fit are taken, and finer ones at the edges.
 * (3) Where only a slice that does not fit is left, it counts where it starts.
 * (4) Each copy of a run is asked only for the periods that the copies before it lack.
 */
#pragma once

#include "store/file/query.h"

struct hst_chosen_slice {
    struct hst_slice slice;
    int64_t key;
    bool is_too_coarse; /* See (3). */
};

typedef HST_ARRAY(struct hst_chosen_slice) hst_slice_list;

struct hst_period_range {
    int64_t first, last;
};

struct hst_slice_choice {
    int64_t since_ns, until_ns;
    int64_t every_ns; /* A slice fits only within one such bucket. 0 for no buckets. */
    bool by_period;   /* Only single periods fit. */

    /* Empty these for each new run. */
    HST_ARRAY(struct hst_period_range) taken; /* In order. */
    int64_t cut_period; /* The last of a rollup that the window starts in, if none finer is left. */
};

/* Replaces `out` with the slices of this copy of the run that are not taken yet, in order. */
void hst_choose_slices(struct hst_store *store, int64_t run_key, struct hst_slice_choice *choice,
                       hst_slice_list *out);
/* Whether periods in the window are missing from the choice, as their rollup starts before it. */
bool hst_choice_left_rollup_out(const struct hst_slice_choice *choice);
