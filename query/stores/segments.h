/* The live segments on this machine, as far as this user may read them. */
#pragma once

#include "query/task/task.h"
#include "recorder/live/live_dir.h"

/*
 * Visits the segments in the default live folder, the configured one, and those that the catalog's
 * unfinished runs name. Root also sees those of the users who own the stores, and `of_all_users`
 * those of the rest, which may be shown but never stored. Stops at the first visit that fails.
 */
int hst_each_segment(struct hst_task *task, bool of_all_users,
                     int (*visit)(struct hst_found_segment *segment, void *context), void *context);
/* The path of the task's store that the segment records into, or NULL. It opens no store. */
const char *hst_store_of_segment(const struct hst_task *task,
                                 const struct hst_found_segment *segment);
/* Fills a zeroed snapshot with the open period of a live process. Takes no lock. */
int hst_read_live_segment(const struct hst_found_segment *segment, struct hst_snapshot *out,
                          struct hst_error *err);
