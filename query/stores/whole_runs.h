/* For the commands that copy or remove whole runs. */
#pragma once

#include "query/task/task.h"
#include "store/copy/merge.h"
#include "store/model/policy.h"

/* Fails if the filter is about series. `doing` is as "forget removes". */
int hst_require_whole_runs(struct hst_task *task, const char *doing);
/* A policy that drops nothing which one of the task's stores would keep. */
int hst_joint_policy(struct hst_task *task, struct hst_policy *out);
/* The mode of a copy of the stores: it lets in nobody whom one of them keeps out. */
mode_t hst_joint_mode(const struct hst_task *task);
/* Says why a copy was left out, if it was. A conflict also sets the exit status. */
void hst_note_left_out(struct hst_task *task, const struct hst_stored_run *copy,
                       enum hst_merge_verdict verdict);
