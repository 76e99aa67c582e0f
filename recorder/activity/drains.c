#include "recorder/activity/drains.h"

#include "recorder/live/live.h"

enum { DRAINS_MAX = 4 };

static void (*drains[DRAINS_MAX])(void);

void hst_adapters_add_drain(void (*drain)(void))
{
    for (size_t i = 0; i < DRAINS_MAX; i++) {
        void (*none)(void) = NULL;
        if (HST_SWAP_IF(drains[i], &none, drain))
            return;
    }
}

void hst_adapters_drain(void)
{
    /* They wait for the flusher, and may need the lock. */
    for (size_t i = 0; i < DRAINS_MAX && !hst_is_flusher && !hst_live_is_held(); i++) {
        void (*drain)(void) = HST_ACQUIRE(drains[i]);
        if (drain)
            drain();
    }
}
