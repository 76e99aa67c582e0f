/* The host's hooks. The flusher calls them one at a time, with no lock held. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* True on the flusher, where a call that waits for the flusher must not be made. */
extern __thread bool hst_is_flusher
    __attribute__((tls_model("initial-exec"), visibility("hidden")));

/* Runs the periodic hooks that are due. Returns the monotonic time at which the next one is. */
int64_t hst_hooks_run_due(int64_t now_ns);
void hst_hooks_run_before_snapshot(void);
void hst_hooks_reset_in_child(void);
