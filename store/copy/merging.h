/* Between the files of a merge. */
#pragma once

#include "store/copy/merge.h"
#include "store/copy/plan.h"
#include "store/file/samples.h"
#include "store/model/ranges.h"
#include "store/read/rows.h"

/* Before the id of a new run, until it is published. */
#define HST_UNPUBLISHED "+"

struct hst_merge {
    struct hst_store *target;
    struct hst_store_identity identity;
    bool is_in_transaction;
    int64_t rested_ns;
    int64_t bytes, committed_bytes;
    void (*report)(void *context, int64_t bytes);
    void *report_context;
};

/* One run on its way. */
struct hst_merging {
    struct hst_merge *merge;
    struct hst_store *to, *from;
    struct hst_stored_run source; /* Without its texts. */
    const struct hst_merge_window *window;
    struct hst_period_range periods; /* Those that are taken from the source lie within these. */
    struct hst_merge_plan plan;

    int64_t run; /* Its key in the target, or 0 while it has none. */
    bool is_new, is_hidden, is_outside_cap;

    struct hst_optional last_hour; /* For its stacks. */
    struct hst_stack_reader reader;
    struct hst_call_tree tree;
    HST_ARRAY(int64_t) call_keys, function_keys; /* In the target, by their numbers in the tree. */
};

static inline bool hst_merging_is_sound(const struct hst_merging *merging)
{
    return !merging->to->failure.code && !merging->from->failure.code;
}

/* merge.c: starts a new transaction if this one has had its time. True if it did. */
bool hst_merge_pause(struct hst_merging *merging);

/* run_rows.c */
void hst_copy_run_row(struct hst_merging *merging);
/* Its series, and the tables that go with the run as they are. */
void hst_copy_run_tables(struct hst_merging *merging);
/* Gives the copy's key. It has no run yet, unless the run is new. */
int64_t hst_copy_slice(struct hst_merging *merging, const struct hst_stored_slice *stored);
/* Those that the target lacks. True if there were any. */
bool hst_copy_blocks(struct hst_merging *merging);

/* window.c: keeps the source's candidates that are in the window. True if it left any out. */
bool hst_narrow_to_window(struct hst_merging *merging);
/* Notes the totals that counters had as the window opened. */
void hst_copy_past_totals(struct hst_merging *merging);
