/* Raising an incident. It goes into the segment first, so that it outlives a crash just after. */
#pragma once

#include "recorder/live/thread.h"

/*
 * Takes no lock. The time is now, and a tid of 0 is this thread. `last` is the source's own word
 * for the rate limit, and starts as 0.
 */
void hst_raise_incident(const struct hst_thread *thread, uint64_t *last,
                        const struct hst_incident *incident);
