/* What each process is, or last was, in the middle of: from its live segment, or from a store. */
#pragma once

#include "query/task/task.h"

struct hst_moment {
    struct hst_snapshot snapshot; /* Its series are in order of number. */
    enum hst_run_state state;
};

typedef HST_ARRAY(struct hst_moment) hst_moments;

/* As hst_open_stores, but nothing that is wrong with a store keeps the segments from being read. */
int hst_open_stores_if_possible(struct hst_task *task);
/* Appends the live processes that record into the task's stores, or if none was named, all. */
int hst_add_live_moments(struct hst_task *task, hst_moments *moments);
/* Appends the end of the run's last period that starts before `until_ns`, if it has one. */
int hst_add_stored_moment(struct hst_task *task, const struct hst_stored_run *run, int64_t until_ns,
                          hst_moments *moments);
/* hst_note_unmatched_patterns, with the names in these moments too. */
int hst_note_unmatched_in_moments(struct hst_task *task, unsigned types,
                                  const hst_moments *moments);
void hst_moments_free(hst_moments *moments);

/* NULL if it is not declared. */
const struct hst_series *hst_moment_series(const struct hst_moment *moment, uint32_t number);
/* The series, if it also passes the task's filter. */
const struct hst_series *hst_moment_chosen_series(const struct hst_task *task,
                                                  const struct hst_moment *moment, uint32_t number);
/* NULL if it is not known. */
const char *hst_moment_thread_name(const struct hst_moment *moment, int64_t tid);
