/*
 * Copying runs into a store that may have other copies of them, and may be in use.
 *
 * (1) A run ends up with all that either copy had, once. So a merge can be repeated, in any order.
 * (2) It takes many short transactions, and no reader sees a run between two states. New runs
 *     appear together, when they are published. What a kill leaves is deleted by the next upkeep.
 * (3) It makes the rollups that come due, and drops nothing for its age or for the cap.
 * (4) After a failure, it is fit only to be finished.
 */
#pragma once

#include "store/file/store.h"

struct hst_merge;

/* The periods that start in it, as a scan would answer for them, and the trace around those. */
struct hst_merge_window {
    int64_t since_ns, until_ns;
};

enum hst_merge_verdict {
    HST_MERGE_UNCHANGED,
    HST_MERGE_NEW,
    HST_MERGE_UPDATED,
    HST_MERGE_OPEN,     /* Left out: its caller may still roll it back. */
    HST_MERGE_CONFLICT, /* Left out: its copies have rollups or periods that overlap. */
};

struct hst_merge_outcome {
    enum hst_merge_verdict verdict;
    int64_t bytes; /* That were added, about. */
};

/* `target` is a writer outside a transaction. This waits for any other merge into it. */
int hst_merge_start(struct hst_store *target, struct hst_merge **out, struct hst_error *err);
/* Calls `report` after each transaction, with about the bytes that were added so far. */
void hst_merge_watch(struct hst_merge *merge, void (*report)(void *context, int64_t bytes),
                     void *context);
/* `window` is NULL for the whole run. A run that `source` lacks is unchanged. */
int hst_merge_run(struct hst_merge *merge, struct hst_store *source, const char *run_id,
                  const struct hst_merge_window *window, struct hst_merge_outcome *out,
                  struct hst_error *err);
/* Makes the runs that are new so far appear. */
int hst_merge_publish(struct hst_merge *merge, struct hst_error *err);
/* Publishes if `rc` is 0. Frees the merge, which may be NULL, and returns the first error. */
int hst_merge_finish(struct hst_merge *merge, int rc, struct hst_error *err);
