/* The figures of processes. Without `all`, only the cheap levels are read. */
#pragma once

#include "recorder/sources/figures.h"

void hst_read_own_figures(struct hst_figures *figures, bool all);
/*
 * The sum over all descendants of this process, living and reaped. It must be a subreaper, or the
 * orphans among them are missed.
 */
void hst_read_descendant_figures(struct hst_figures *figures, bool all);
/*
 * The sum over the processes in a list such as "812,813", and their descendants. It has no totals,
 * as those leave with a process that we do not reap.
 */
void hst_read_family_levels(const char *pids, struct hst_figures *figures, bool all);
/* Whether every other thread has ended, so that the caller alone keeps the process alive. */
bool hst_is_last_thread(void);
