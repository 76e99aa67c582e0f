/*
 * A thread's private way into the segment.
 *
 * (1) Its tables take a handle straight to a cell. An index at or above `limits`, or a NULL entry,
 *     takes the slow path. Setting the limits to 0 is how a run's end reaches every thread.
 * (2) Only the thread itself changes where its tables and pointers point, and it does so under the
 *     live lock. Others, under the lock, only lower limits and clear entries.
 * (3) It keeps its segment mapped until it next takes the slow path, so a call that overlaps the
 *     end of a run writes to memory that is still there.
 */
#pragma once

#include "recorder/live/live.h"

struct hst_op_way {
    struct hst_op_banks *outcomes[HST_OUTCOMES]; /* NULL while each call needs a closer look. */
    struct hst_op_offsets *offsets;              /* NULL until the thread first uses the op. */
};

struct hst_thread {
    struct hst_private_thread known; /* Its limits, and its table of counters. */
    uint32_t ring_mask;
    struct hst_live_gauge **gauges;
    struct hst_op_way *ops;
    char *base; /* Of the segment. */
    struct hst_thread_slot *slot;
    struct hst_ring_slot *ring; /* NULL if it has none. */
    uint64_t run_start;
    bool has_traced; /* It has a ring, or will do without. */
    uint32_t async_cursor;
    uint64_t stalled_at; /* Plus 1: where the flusher was when this thread last waited for it. */

    struct hst_segment *segment;
    uint32_t capacities[HST_LIVE_TYPES];
    bool has_final_name;
    struct hst_thread *next, *previous;
};

_Static_assert(HST_COUNTER == 0 && HST_LIVE_TYPES == 3, "programs have these compiled in");

/* Never NULL: before its first use it is an idle thread whose limits are 0. */
#define hst_self ((struct hst_thread *)hst_private_self)

/*
 * Fills this thread's entry for a series, joining the run that is on if need be. Returns hst_self,
 * or NULL if nothing is to be recorded; a loss has then been counted. Keeps errno.
 */
struct hst_thread *hst_thread_open(enum hst_series_type type, uint32_t index);
/* Joins the run that is on, in the same way, with no series. */
struct hst_thread *hst_thread_join(void);
/* Gives a thread that has joined a ring, if the run has rings. Takes no lock. */
void hst_thread_start_tracing(struct hst_thread *thread);
/* Allocates on a recording path: counts a failure as a loss, and wakes the flusher to refill. */
uint32_t hst_thread_allocate(const struct hst_thread *thread, size_t size);

/* Under the lock. */
void hst_threads_suspend(void);
void hst_threads_reset_in_child(void);
void hst_threads_forget(enum hst_series_type type, uint32_t index);
void hst_threads_slow_down(uint32_t op_index);

/* For the flusher: a thread is often named just after its first call, so new ones are read again.
 */
void hst_threads_refresh_names(void);

static inline bool hst_thread_knows(const struct hst_thread *thread, enum hst_series_type type,
                                    uint32_t index)
{
    return index < HST_GET(thread->known.limits[type]);
}

/* Appends one slot, and an extension if `second` says so. `spans` is 1 for a span, else 0. */
static HST_INLINE void hst_ring_append(const struct hst_thread *thread, struct hst_ring_slot slot,
                                       struct hst_ring_slot extension, uint64_t spans)
{
    uint64_t head = thread->slot->ring_head;
    uint32_t mask = thread->ring_mask;
    uint32_t at = (uint32_t)head;
    uint32_t end = at + 1;
    /* Released, so that a reader who sees a slot overwritten also sees the head that says so. */
    HST_RELEASE(thread->ring[at & mask].first, slot.first);
    HST_RELEASE(thread->ring[at & mask].second, slot.second);
    if (slot.second & HST_RING_EXTENDED) {
        HST_RELEASE(thread->ring[end & mask].first, extension.first);
        HST_RELEASE(thread->ring[end & mask].second, extension.second);
        end++;
    }
    HST_RELEASE(thread->slot->ring_head, ((head >> 32) + spans) << 32 | end);
    if (!HST_LIKELY((at ^ end) <= mask / 8))
        hst_wake_flusher(); /* Another eighth of the ring is full. */
}
