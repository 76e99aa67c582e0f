/*
 * Choosing which of a run's slices answer a question. For use inside store/ alone.
 *
 * (1) Chosen slices never share a period, within a store or across copies of the run. That one
 *     rule makes rollups and copies count once.
 * (2) The coarsest slices that fit are taken, and finer ones at the edges. The periods that are
 *     taken are skipped in the finer tiers, so the cost follows the choice and not the store.
 * (3) Where only a slice that does not fit is left, it counts where it starts.
 * (4) Each copy of a run is asked only for the periods that the copies before it lack.
 */
#pragma once

#include "store/file/tables.h"
#include "store/model/ranges.h"
#include "store/read/catalog.h"

struct hst_chosen_slice {
    struct hst_slice slice;
    int64_t key, elapsed_ns;
    int64_t bucket_ns;  /* The start of its time bucket, if there are buckets. */
    bool is_too_coarse; /* See (3). */
};

typedef HST_ARRAY(struct hst_chosen_slice) hst_slice_list;

struct hst_slice_choice {
    int64_t since_ns, until_ns;
    int64_t every_ns; /* A slice fits only within one such bucket. 0 for no buckets. */
    bool by_period;   /* Only single periods fit. */

    /* Of one run. */
    hst_period_set taken;
    struct hst_chosen_slice cut; /* A rollup that the window starts in, if none finer is left. */
    const struct hst_stored_run *cut_copy;

    hst_slice_list misfits;
    struct hst_known_bucket *known_buckets;
};

/* The last moment of the minute, hour or day that a rollup is of. */
int64_t hst_slice_last_moment(const struct hst_slice *slice);
/* No period of the slice starts after this. */
int64_t hst_slice_latest_start(const struct hst_slice *slice);

void hst_choice_start_run(struct hst_slice_choice *choice);
/* Replaces `out` with the slices of this copy of the run that are not taken yet, in order. */
void hst_choose_slices(struct hst_store *store, const struct hst_stored_run *copy,
                       struct hst_slice_choice *choice, hst_slice_list *out);
/*
 * After all copies: where the whole window lies inside one rollup, that is all there is to answer
 * with. Puts it in `out`, and gives the copy that has it, or NULL.
 */
const struct hst_stored_run *hst_choose_enclosing(struct hst_slice_choice *choice,
                                                  struct hst_chosen_slice *out);
/* Whether periods in the window are missing from the choice, as their rollup starts before it. */
bool hst_choice_left_rollup_out(const struct hst_slice_choice *choice);
void hst_choice_free(struct hst_slice_choice *choice);
