/* The host's hooks. The flusher calls them one at a time, with no lock held. */
#pragma once

#include <stdint.h>

/* Runs the periodic hooks that are due. Returns the monotonic time at which the next one is. */
int64_t hst_hooks_run_due(int64_t now_ns);
void hst_hooks_run_before_snapshot(void);
void hst_hooks_reset_in_child(void);
