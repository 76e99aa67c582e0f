/*
 * A stage is a private store, in which runs are made whole before they go into a shared one.
 *
 * (1) Its file has no name, so it goes with its process, however that ends.
 * (2) It has no lock and no journal. After a failure it is fit only to be closed, with
 *     hst_store_close.
 */
#pragma once

#include "store/copy/merge.h"

/* One run that is to go from a stage into a store. */
struct hst_staged_run {
    const char *id;   /* "" for none. */
    bool was_present; /* Filled in. Then the store's copy was left as it is. */
};

int hst_stage_open(const char *folder, struct hst_store **out, struct hst_error *err);
/*
 * Adds a snapshot of the run that goes by `staged_id` for now. The one that ends the run gives it
 * its true id, node, pid, program and labels.
 */
int hst_stage_add(struct hst_store *stage, const char *staged_id,
                  const struct hst_snapshot *snapshot, struct hst_error *err);
/* Copies the runs into a writer, where they appear together. `report` is told how far it is. */
int hst_stage_publish(struct hst_store *stage, struct hst_staged_run *runs, size_t count,
                      struct hst_store *target, void (*report)(void *context, int64_t bytes),
                      void *context, struct hst_error *err);
