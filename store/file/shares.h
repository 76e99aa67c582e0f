/*
 * What each share of the cap takes, and the policy. For use inside store/ alone.
 *
 * (1) Each slice and block notes an estimate of its bytes, and a share's bytes are the sum of
 *     those. They change in the transaction that adds or deletes the rows.
 * (2) The estimates only decide who gives way. Whether the cap is reached is told by the pages in
 *     use, less what imports are known to take.
 */
#pragma once

#include "store/file/query.h"
#include "store/model/policy.h"

enum {
    HST_PAGE_BYTES = 16384,
    HST_EMPTY_BYTES =
        48 * HST_PAGE_BYTES, /* The tables and indexes of a store with little in it. */
    /* About what a row takes, with its indexes and apart from its data. */
    HST_RUN_BYTES = 256,
    HST_RUN_SERIES_BYTES = 28,
    HST_SLICE_BYTES = 112,
    HST_BLOCK_BYTES = 112,
    HST_STACK_BYTES = 36,
    HST_FUNCTION_BYTES = 128,
};

/* SQL, on a row of series_names and of run_rows. */
#define HST_NAME_BYTES "40 + 2 * (length(name) + length(labels))"
#define HST_IS_OUTSIDE_CAP "(caller_timed OR state = 'imported')"

void hst_share_add(struct hst_store *store, enum hst_share share, int64_t bytes);
void hst_read_usage(struct hst_store *store, struct hst_usage *out);
/* The bytes of the file that an estimated byte stands for, as pages are only part full. */
double hst_usage_scale(const struct hst_usage *usage);
void hst_write_policy(struct hst_store *store, const struct hst_policy *policy);
/* For a run that turns out to be an import only as it ends. */
void hst_move_outside_cap(struct hst_store *store, int64_t run_key);
/* Works out the bytes of all shares afresh, from the tables. */
void hst_recount_shares(struct hst_store *store);
