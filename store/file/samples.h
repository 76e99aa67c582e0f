/*
 * The tables of samples. For use inside store/ alone. Failures stick to the store; see query.h.
 *
 * (1) A stack is a row that names its innermost function and the stack that called it, so stacks
 *     share their outer frames. Its key is above its caller's.
 * (2) Addresses in the innermost function are not part of a stack, as nearly every sample has its
 *     own. They lie in the row of samples; see store/model/hits.h.
 * (3) An address is kept only with a build id. Without one, no file can say what it means.
 * (4) A stack or function notes the last hour in which it was sampled, so it is known to be unused
 *     once no slice starts that early. No caller's hour is earlier than that of its callee.
 */
#pragma once

#include "store/base/numbers.h"
#include "store/file/tables.h"
#include "store/model/call_tree.h"
#include "store/model/hits.h"

#define HST_SELECT_SAMPLES "SELECT series, tid, stack, samples, weight, hits FROM sample_rows"

/* The key of a row of samples, within its slice. */
struct hst_sample_place {
    int64_t series, tid, stack;
};

/* See (4). It is missing for what is kept for good. */
static inline struct hst_optional hst_hour_of_use(enum hst_share share, int64_t ns)
{
    return (struct hst_optional){hst_floor_to(ns, HST_HOUR) / HST_HOUR, share != HST_SHARE_IMPORTS};
}

/* Each finds or adds one, and notes that it is used in that hour. */
int64_t hst_function_key(struct hst_store *store, const char *name, const char *module,
                         const char *build_id, struct hst_optional hour);
int64_t hst_stack_key(struct hst_store *store, int64_t caller, int64_t address, int64_t function,
                      struct hst_optional hour);

/* Stores one row, whose weight is that of its hits. */
void hst_insert_samples(struct hst_store *store, const struct hst_stored_slice *into,
                        const struct hst_sample_place *place, int64_t samples, hst_hit_list *hits,
                        struct hst_buffer *scratch);
/* Stores the snapshot's samples under a slice that has none yet. */
void hst_add_samples(struct hst_store *store, const struct hst_snapshot *snapshot,
                     const struct hst_stored_slice *into);
/* Deletes the stacks, functions and modules that no sample has. It reads every row of samples. */
void hst_drop_unused_stacks(struct hst_store *store);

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
