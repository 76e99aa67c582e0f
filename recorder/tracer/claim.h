/*
 * Telling an open trace from one whose process has died.
 *
 * (1) A tracer holds a lock on a small file beside its store, from before its run is there until
 *     after its run has ended. The file outlives a reboot, and every user of the store can see it.
 * (2) The file names the very store that it belongs to. In a copy of the folder the trace stays
 *     open, since its owner may yet roll back what the copy holds.
 */
#pragma once

#include "store/file/store.h"

enum hst_claim { HST_CLAIM_MISSING, HST_CLAIM_HELD, HST_CLAIM_ABANDONED };

/* `*fd` holds the lock. It must be closed in a forked child. */
int hst_claim_take(const char *store_path, const char *run_id, int *fd, struct hst_error *err);
void hst_claim_remove(const char *store_path, const char *run_id);
enum hst_claim hst_claim_look(const char *store_path, const char *run_id);
/* Ends the run of an abandoned claim as `died`, with what it had stored. */
int hst_claim_settle(const char *store_path, const char *run_id, int64_t wait_ns,
                     struct hst_error *err);
