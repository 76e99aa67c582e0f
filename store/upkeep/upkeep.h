/*
 * Upkeep: making rollups, and dropping what is too old or has no room, by the store's own policy.
 *
 * (1) It goes in steps of bounded work. All that a step leaves undone is noted in the store, so
 *     any writer can take the next one, and a kill loses only the step that it falls in.
 * (2) No step changes an answer, except that detail is gone once it is dropped.
 * (3) Only what a rollup holds is dropped, and a day, which nothing holds, goes last.
 * (4) Runs outside the cap are rolled up once they have ended, and never lose anything.
 */
#pragma once

#include "store/file/store.h"
#include "store/model/policy.h"

struct hst_upkeep_options {
    int64_t now_ns;
    bool only_rollups; /* Nothing is dropped, but for what a kill or `forget` left behind. */
    bool shrinks_file; /* Free pages are given back, and not kept for the next commits. */
};

enum hst_upkeep_state {
    HST_UPKEEP_DONE,
    HST_UPKEEP_DUE,
    HST_UPKEEP_URGENT, /* The cap is near, so the next step should come before more is added. */
};

/* Each is for use inside a transaction, and returns a state or an error code. */
int hst_upkeep_check(struct hst_store *store, int64_t now_ns, struct hst_error *err);
int hst_upkeep_step(struct hst_store *store, const struct hst_upkeep_options *options,
                    struct hst_error *err);

/* Takes all the steps that are due, each in a transaction, and lets other writers in between. */
int hst_upkeep_all(struct hst_store *store, const struct hst_upkeep_options *options,
                   struct hst_error *err);
