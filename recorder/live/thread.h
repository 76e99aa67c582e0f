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

/*
 * In sixteenths of a ring. The flusher leaves less than LEAST there, which would make a small
 * block, and plans to come back when PLANNED are full. So a writer makes the system call that wakes
 * it only in a burst, past URGENT. Blocks are committed once they hold UNSAVED, before the ring
 * overwrites what a recovery would need.
 */
enum { HST_RING_PARTS = 16 };
enum { HST_RING_LEAST = 1, HST_RING_PLANNED = 4, HST_RING_URGENT = 6, HST_RING_UNSAVED = 7 };

static inline uint32_t hst_ring_parts(uint32_t ring_slots, uint32_t parts)
{
    return ring_slots / HST_RING_PARTS * parts;
}

struct hst_op_way {
    struct hst_op_banks *outcomes[HST_OUTCOMES]; /* NULL while each call needs a closer look. */
    struct hst_op_offsets *offsets;              /* NULL until the thread first uses the op. */
    void *padding[2];                            /* One instruction then finds an outcome. */
};

struct hst_thread {
    struct hst_private_thread known; /* Its limits, and its table of counters. */
    uint32_t ring_mask, part_mask;   /* The slots of its ring, and of a part of that, less 1. */
    struct hst_live_gauge **gauges;
    struct hst_op_way *ops;
    char *base; /* Of the segment. */
    struct hst_thread_slot *slot;
    struct hst_ring_slot *ring; /* NULL if it has none. */
    uint64_t run_start;
    bool has_traced;           /* It has a ring, or will do without. */
    uint64_t clock_multiplier; /* 0 until it has traced. */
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

/* For the flusher. A thread is often named just after its first call, so new ones are reread. */
void hst_threads_refresh_names(void);

static inline bool hst_thread_knows(const struct hst_thread *thread, enum hst_series_type type,
                                    uint32_t index)
{
    return index < HST_GET(thread->known.limits[type]);
}

static inline void hst_ring_put(struct hst_ring_slot *place, struct hst_ring_slot slot)
{
    /* Released, so that a reader who sees a slot overwritten also sees the head that says so. */
    HST_RELEASE(place->first, slot.first);
    HST_RELEASE(place->second, slot.second);
}

/* Appends one slot, and an extension if `second` says so. `spans` is 1 for a span, else 0. */
void hst_ring_append(const struct hst_thread *thread, struct hst_ring_slot slot,
                     struct hst_ring_slot extension, uint64_t spans);
/* Moves the head up to `end`, and wakes the flusher if that is urgent. */
void hst_ring_advance(const struct hst_thread *thread, uint32_t end, uint64_t spans);
