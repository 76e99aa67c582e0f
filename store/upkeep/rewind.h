/*
 * Taking back the latest periods of a caller-timed run that has not ended. This is the one
 * exception to the rule that rows never change. It all happens in one transaction:
 *
 * (1) hst_store_rewind deletes the periods, and sets aside those of their blocks that may hold
 *     events to keep.
 * (2) The caller takes each such block, and stores what it keeps as new periods. The numbers of
 *     periods and blocks are used again, so they have no gaps.
 */
#pragma once

#include "store/file/store.h"
#include "store/model/timeline.h"

/*
 * Deletes the first period that ends at `from_ns` or later, and all after it. No event that starts
 * after `from_ns` is to be kept. Puts the timeline back to where that period started.
 */
int hst_store_rewind(struct hst_store *store, const char *run_id, int64_t from_ns,
                     struct hst_timeline *timeline, struct hst_error *err);
/* Decodes and deletes the earliest block set aside. Returns 1, 0 at the end, or an error. */
int hst_store_take_block(struct hst_store *store, const char *run_id, hst_trace_events *events,
                         struct hst_error *err);
