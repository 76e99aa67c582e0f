/*
 * Opening the stores of a task.
 *
 * (1) A dead run's segment is recovered first, where the store may be written. Where it may not,
 *     a note says what is waiting.
 * (2) Recovery waits only briefly for the store's lock, and only once, so a stopped writer holds
 *     up no report.
 */
#pragma once

#include "query/task/task.h"

struct hst_recovery_plan {
    int64_t wait_ns;
    /* Told of each run that was stored, in place of a note. May be NULL. */
    void (*recovered)(struct hst_task *task, const struct hst_snapshot *last_period);
    int64_t left_waiting; /* Filled in, as is the next. */
    int64_t hidden;       /* Unfinished runs whose segments this user may not look at. */
};

/* For a report: finds the stores, recovers, loads the catalog, and settles the patterns. */
int hst_open_stores(struct hst_task *task);
/* Loads the catalog from its paths, and recovers what waits for those stores. */
int hst_load_and_recover(struct hst_task *task, struct hst_recovery_plan *plan);
/* As hst_store_open_writer, for a command that changes a store. It warns of unsealing one. */
int hst_open_to_change(struct hst_task *task, const char *path,
                       const struct hst_writer_options *options, struct hst_store **out);
/* A store says `running` of any run whose end it lacks. This says what is known now. */
enum hst_run_state hst_state_now(const struct hst_task *task, const struct hst_stored_run *run);
/* The keys that a command has if it lists runs. */
extern const char *const hst_run_keys[];
/* Whether the run was alive in the window, and passes the conditions that are not about series. */
bool hst_run_passes(const struct hst_task *task, const struct hst_stored_run *run);
/* For a command that has no use for the other conditions: says so. */
void hst_note_conditions_on_series(struct hst_task *task);
