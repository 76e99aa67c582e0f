/*
 * A caller's clock.
 *
 * (1) Tick t lies at floor(t * 10^9 / frequency) nanoseconds, in integers, so nothing drifts.
 * (2) Above 1 GHz several ticks share a nanosecond. Their place among those is kept too, so a
 *     stored time gives back its very tick, and a rollback can cut between any two.
 */
#pragma once

#include "store/base/numbers.h"

#define HST_TICK_RATE_MAX UINT64_C(1000000000000)
#define HST_TICK_NS_MAX                                                                            \
    (INT64_MAX / 2 - HST_DAY) /* Both for the date of tick 0, and from there.                      \
                               */

struct hst_tick_clock {
    uint64_t per_second;
    int64_t zero_ns;
};

struct hst_tick_time {
    int64_t ns;
    uint16_t tick; /* See (2). */
};

static inline uint64_t hst_last_tick(const struct hst_tick_clock *clock)
{
    hst_uint128 ticks = (hst_uint128)HST_TICK_NS_MAX * clock->per_second / HST_SECOND;
    return (uint64_t)HST_MIN(ticks, UINT64_MAX - 1);
}

static inline struct hst_tick_time hst_time_of_tick(const struct hst_tick_clock *clock,
                                                    uint64_t ticks)
{
    hst_uint128 scaled = (hst_uint128)ticks * HST_SECOND;
    uint64_t ns = (uint64_t)(scaled / clock->per_second);
    uint64_t rest = (uint64_t)scaled - ns * clock->per_second;
    return (struct hst_tick_time){clock->zero_ns + (int64_t)ns, (uint16_t)(rest / HST_SECOND)};
}

static inline uint64_t hst_tick_of_time(const struct hst_tick_clock *clock, int64_t ns,
                                        uint16_t tick)
{
    hst_uint128 scaled = (hst_uint128)((uint64_t)ns - (uint64_t)clock->zero_ns) * clock->per_second;
    return (uint64_t)((scaled + HST_SECOND - 1) / HST_SECOND) + tick;
}
