/*
 * One step of upkeep. For use inside store/ alone. Failures stick to the store; see query.h.
 * A function that returns a bool does one small piece of its job, or says that there was none.
 */
#pragma once

#include "store/file/tables.h"
#include "store/upkeep/upkeep.h"

/* How long commands wait for the lock. */
#define HST_PATIENCE_NS (30 * HST_SECOND)

/* Work is counted in bytes written, so a step is the same on every machine. */
enum { HST_WORK_PER_LOOKUP = 512, HST_WORK_PER_ROW = 32 };

struct hst_step {
    struct hst_store *store;
    struct hst_upkeep_options options;
    /* Above 0 in a copy that has no rows of data: the bytes that an estimated byte stands for. */
    double preview_scale;
    struct hst_usage usage;
    int64_t work_left;
};

/* upkeep.c */
int hst_take_step(struct hst_step *step, struct hst_error *err);
/* Other writers poll for the lock, and so need a moment in which it is free. */
void hst_let_others_write(void);

/* rollup.c */
bool hst_roll_up_some(struct hst_step *step);
/* Rolls up from this slice on, although its minute, hour or day may not be over. */
bool hst_roll_up_early(struct hst_step *step, const struct hst_stored_slice *first, bool for_room);
/* Gives up the rollup that is partly written, if it is of this run. */
void hst_abandon_rollup(struct hst_store *store, int64_t run_key);

/* eviction.c */
bool hst_make_room(struct hst_step *step);
bool hst_expire_some(struct hst_step *step);
bool hst_evict_trace_block(struct hst_step *step);
bool hst_has_expired(struct hst_step *step);

/* removal.c */
bool hst_remove_some(struct hst_step *step);

/* sweep.c: for stacks and functions. Start one when the oldest slice may have gone. */
void hst_start_sweep(struct hst_store *store);
bool hst_sweep_some(struct hst_step *step);
