/*
 * What the recording threads of this process share.
 *
 * (1) The live lock guards the registry of series, the list of threads, and which run is on. It is
 *     held only briefly, never around I/O on the store, and across fork.
 * (2) A thread that holds it and comes back in, as from an instrumented malloc, is refused it.
 */
#pragma once

#include "recorder/config/config.h"
#include "recorder/live/segment.h"

#define HST_HIDDEN __attribute__((visibility("hidden")))
#define HST_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define HST_INLINE __attribute__((always_inline)) inline
#define HST_COLD __attribute__((cold, noinline))

struct hst_live {
    /* The byte offset of the active bank in a struct hst_op_banks. Read by every recording call. */
    _Alignas(HST_ALIGNMENT) uint64_t active_bank;

    _Alignas(HST_ALIGNMENT) struct hst_segment *segment; /* NULL while no run is on. */
    const struct hst_config *config;
    uint32_t last_series_number;
    uint32_t run_count; /* Of this process and those that it was forked from. */
    /* Set in a forked child until its own run starts. Called without the lock. */
    void (*start_in_child)(void);

    uint32_t wake_word;
    bool wants_period_end;
    bool reads_rings; /* Where only incidents keep the trace, the flusher mostly does not. */
};

extern struct hst_live hst_live HST_HIDDEN;

/* False for (2). */
bool hst_live_lock(void);
void hst_live_unlock(void);
bool hst_live_is_held(void); /* By this thread. */

/* Under the lock: makes `segment` the one that threads record into, or with NULL stops them. */
void hst_live_switch(struct hst_segment *segment, const struct hst_config *config);
/* In a forked child, under the lock: lets go of all that belongs to the parent. */
void hst_live_reset_in_child(void (*start_in_child)(void));
uint32_t hst_live_next_series_number(void);

/* Keeps errno, and makes a system call only if no wake-up is pending. */
void hst_wake_flusher(void);
void hst_ask_period_end(void);
/* For the flusher: sleeps until it is woken, or for that long. */
void hst_live_sleep(int64_t ns);
/* For the flusher: makes the other bank active, and returns the number of the one that was. */
unsigned hst_live_flip_banks(void);

/* True on the flusher, where a call that waits for the flusher must not be made. */
extern __thread bool hst_is_flusher
    __attribute__((tls_model("initial-exec"), visibility("hidden")));
