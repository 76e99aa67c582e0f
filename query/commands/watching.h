/* What `run` and `attach` share. */
#pragma once

#include "query/task/task.h"

/* clang-format off */
#define HST_WATCHING_OPTIONS                                                                       \
    {"db", "PATH", "the store (default: HINDSTAT_DB)", 'd'},                                       \
    {"period", "DURATION", "the time between snapshots", 0},                                       \
    {"node", "NAME", "in place of the host name", 0},                                              \
    {"label", "K=V", "a label of the run; repeatable", 0},                                         \
    {"events", "EVENT,...", "PMU events to count: task-clock,cycles; repeatable", 'e'},            \
    {"sample", "EVENT@HZ", "what to sample, with stacks: cpu-clock@99, off-cpu; repeatable", 0},   \
    {"syscalls", "CALL,...", "system calls to time as ops: all, or read,futex", 0},                \
    {"per", "thread|cpu", "keep the counts of each thread, or of each CPU, apart", 0}
/* clang-format on */

/* Options become variables, so that a recorder in the program follows them too. */
int hst_export_options(struct hst_task *task);
/* For this process alone, so call it after any fork. Events take descriptors by the thousand. */
void hst_raise_own_descriptor_limit(void);
/* Says at once which events are not recorded as was asked. Returns how many are recorded. */
size_t hst_say_troubles(void);
