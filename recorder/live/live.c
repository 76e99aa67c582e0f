#include "recorder/live/live.h"

#include "recorder/live/clock.h"
#include "recorder/live/registry.h"
#include "recorder/live/thread.h"

#include <errno.h>
#include <linux/futex.h>
#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

__thread bool hst_is_flusher;
struct hst_live hst_live;
int hst_private_recording;

static pthread_mutex_t live_mutex = PTHREAD_MUTEX_INITIALIZER;
static int holder_cancel_state;
static __thread bool holds_lock __attribute__((tls_model("initial-exec")));

bool hst_live_lock(void)
{
    if (holds_lock)
        return false;
    holds_lock = true;
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_mutex_lock(&live_mutex);
    holder_cancel_state = cancel_state;
    return true;
}

void hst_live_unlock(void)
{
    int cancel_state = holder_cancel_state;
    pthread_mutex_unlock(&live_mutex);
    holds_lock = false;
    pthread_setcancelstate(cancel_state, NULL);
}

bool hst_live_is_held(void)
{
    return holds_lock;
}

void hst_live_switch(struct hst_segment *segment, const struct hst_config *config)
{
    hst_threads_suspend();
    hst_live.segment = segment;
    hst_live.config = config;
    if (segment) {
        HST_SET(hst_live.last_series_number, HST_TALLIES_MAX);
        HST_SET(hst_live.wants_period_end, false);
        HST_SET(hst_live.reads_rings, segment->header->facts.keeps_all_spans);
        HST_INCREASE(hst_live.run_count, 1);
    }
    hst_registry_switch();
    HST_SET(hst_private_recording, segment != NULL);
    HST_RELEASE(hst_live.start_in_child, NULL);
}

void hst_live_reset_in_child(void (*start_in_child)(void))
{
    hst_threads_reset_in_child();
    hst_live.segment = NULL;
    hst_live.config = NULL;
    hst_live.start_in_child = start_in_child;
    hst_private_recording = start_in_child != NULL;
}

uint32_t hst_live_next_series_number(void)
{
    return HST_INCREASE(hst_live.last_series_number, 1) + 1;
}

void hst_wake_flusher(void)
{
    if (__atomic_exchange_n(&hst_live.wake_word, 1, __ATOMIC_ACQ_REL))
        return;
    int saved_errno = errno;
    syscall(SYS_futex, &hst_live.wake_word, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
    errno = saved_errno;
}

void hst_ask_period_end(void)
{
    HST_SET(hst_live.wants_period_end, true);
    hst_wake_flusher();
}

void hst_live_sleep(int64_t ns)
{
    struct timespec timeout = hst_timespec(ns);
    if (ns > 0)
        syscall(SYS_futex, &hst_live.wake_word, FUTEX_WAIT_PRIVATE, 0, &timeout, NULL, 0);
    __atomic_exchange_n(&hst_live.wake_word, 0, __ATOMIC_ACQ_REL);
}

static bool barrier_on_all_threads(void)
{
    return syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) == 0;
}

unsigned hst_live_flip_banks(void)
{
    uint64_t was_active = HST_GET(hst_live.active_bank);
    __atomic_store_n(&hst_live.active_bank, sizeof(struct hst_bank) - was_active, __ATOMIC_SEQ_CST);

    /*
     * A writer stores its mark and then loads the active bank, with no fence between. Its CPU may
     * do the load first, and so use the old bank while we see no mark. This is the fence that it
     * lacks. The window is a few cycles, so no test would notice if it were gone.
     */
    if (!barrier_on_all_threads() &&
        (syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) < 0 ||
         !barrier_on_all_threads()))
        hst_sleep_ns(HST_MS); /* Far longer than any CPU holds a store back. */
    return was_active != 0;
}
