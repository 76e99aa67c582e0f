/*
 * The tables of samples. For use inside store/ alone. Failures stick to the store; see query.h.
 *
 * (1) A stack is a row that names its innermost function and the stack that called it, so stacks
 *     share their outer frames. Its key is above its caller's.
 * (2) Addresses in the innermost function are not part of a stack, as nearly every sample has its
 *     own. They lie in the row of samples; see store/model/hits.h.
 * (3) An address is kept only with a build id. Without one, no file can say what it means.
 */
#pragma once

#include "store/file/query.h"
#include "store/model/call_tree.h"
#include "store/model/hits.h"

#define HST_SELECT_SAMPLES "SELECT series, tid, stack, samples, weight, hits FROM sample_rows"

/* Stores the snapshot's samples under a slice that has none yet. */
void hst_add_samples(struct hst_store *store, const struct hst_snapshot *snapshot, int64_t slice);
/* For a rollup: adds the samples of one slice to those of a slice in another tier. */
void hst_fold_samples(struct hst_store *store, enum hst_tier from_tier, int64_t from_slice,
                      enum hst_tier to_tier, int64_t to_slice);
/* Deletes the stacks, functions and modules that no sample has. It reads every row of samples. */
void hst_drop_unused_stacks(struct hst_store *store);

/* Appends the frames and samples of a slice to a snapshot. */
void hst_load_samples(struct hst_store *store, enum hst_tier tier, int64_t slice,
                      struct hst_snapshot *snapshot);
/* Appends the hits of a row of HST_SELECT_SAMPLES. */
void hst_read_hits(struct hst_store *store, sqlite3_stmt *row, hst_hit_list *hits);

/* What has been read of one store's stacks. All zeros has read none. */
struct hst_stack_reader {
    struct hst_map calls, functions; /* By their keys in the store. */
    HST_ARRAY(struct hst_stored_call) path;
    struct hst_arena keys;
};

/* Finds or adds a stored stack in `tree`, which must be the same each time. NULL on failure. */
const struct hst_call *hst_read_stack(struct hst_store *store, struct hst_stack_reader *reader,
                                      struct hst_call_tree *tree, int64_t key);
/* Leaves it ready for another store. */
void hst_stack_reader_free(struct hst_stack_reader *reader);
