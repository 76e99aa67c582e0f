/*
 * Taking the last period of a dead run from its segment.
 *
 * (1) A segment goes only into the very file that it names, never into a copy.
 * (2) What is missing is worked out from the store, under its lock. The segment is not changed, the
 *     run is closed in the same transaction, and the segment is removed only after COMMIT. So
 *     recovery may be killed, or run twice, or run by two processes at once.
 * (3) A damaged segment gives what is whole, and the run's ending says what was not.
 */
#pragma once

#include "recorder/live/live_dir.h"

/* Whether its owner is dead, and it is, or may be, this store's. `path` is the resolved one. */
bool hst_segment_awaits(const struct hst_found_segment *segment, const char *path,
                        const struct hst_store_identity *store);
/*
 * `recovered` is NULL, or a zeroed snapshot that the caller frees. It gets what was stored: its
 * `sequence` stays 0 if there was nothing to store.
 */
int hst_recover_segment(struct hst_found_segment *segment, struct hst_store *store, int64_t wait_ns,
                        struct hst_snapshot *recovered, struct hst_error *err);

/* Removes old segments that no store will ever take, such as those of one that was deleted. */
void hst_recovery_prune(const struct hst_live_dir *dir, const char *store_path);
/* Whether so many of this store's segments wait that one more must not be added to them. */
bool hst_recovery_is_backed_up(const char *live_dir, const char *store_path);

/* Sets the run's state and ending from the evidence in its segment, and on this machine. */
void hst_describe_ending(const struct hst_segment_header *header, struct hst_run *run);
/* Whether the process that made the segment still has it mapped, though it has lost its lock. */
bool hst_owner_still_maps(const struct hst_found_segment *segment);
/* Writes a child's wait status into its segment, if it left one. */
int hst_note_child_ended(const char *live_dir, pid_t child, int wait_status, struct hst_error *err);
