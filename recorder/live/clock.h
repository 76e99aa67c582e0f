/*
 * The recorder's clock: monotonic nanoseconds from the CPU's counter, where the kernel trusts it.
 *
 * (1) Its rate is measured once in a process and never changed, so spans nest exactly.
 * (2) Any process of the same boot reads the same clock, given the multiplier.
 */
#pragma once

#include "store/base/numbers.h"
#include "store/base/system.h"

#include <time.h>

/* Nanoseconds a tick, times 2^32. 0 means that CLOCK_MONOTONIC is used. */
extern uint64_t hst_clock_multiplier __attribute__((visibility("hidden")));

/* The first call takes a few milliseconds. Calls must not overlap. */
void hst_clock_calibrate(void);

static inline uint64_t hst_ticks(void)
{
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
    uint64_t ticks;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
#else
    return 0;
#endif
}

/* For a multiplier that is not 0. */
static inline uint64_t hst_clock_scale(uint64_t multiplier)
{
    return (uint64_t)((hst_uint128)hst_ticks() * multiplier >> 32);
}

static inline uint64_t hst_clock_read(uint64_t multiplier)
{
    return __builtin_expect(multiplier != 0, 1) ? hst_clock_scale(multiplier)
                                                : (uint64_t)hst_monotonic_ns();
}

static inline uint64_t hst_now(void)
{
    return hst_clock_read(hst_clock_multiplier);
}

/* Counters of different cores may disagree by a few ticks, which must not wrap. */
static inline uint64_t hst_elapsed(uint64_t from, uint64_t to)
{
    return (int64_t)(to - from) > 0 ? to - from : 0;
}
