/* Arithmetic that cannot wrap, and the units of time. */
#pragma once

#include <stdint.h>

typedef __int128 hst_int128;
typedef unsigned __int128 hst_uint128;

#define HST_US INT64_C(1000)
#define HST_MS INT64_C(1000000)
#define HST_SECOND INT64_C(1000000000)
#define HST_MINUTE INT64_C(60000000000)
#define HST_HOUR INT64_C(3600000000000)
#define HST_DAY INT64_C(86400000000000)

#define HST_KIB INT64_C(1024)
#define HST_MIB (1024 * HST_KIB)
#define HST_GIB (1024 * HST_MIB)

#define HST_LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define HST_MIN(a, b) ((a) < (b) ? (a) : (b))
#define HST_MAX(a, b) ((a) > (b) ? (a) : (b))
#define HST_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static inline int64_t hst_saturate(hst_int128 value)
{
    return value > INT64_MAX ? INT64_MAX : value < INT64_MIN ? INT64_MIN : (int64_t)value;
}

static inline int64_t hst_add(int64_t a, int64_t b)
{
    int64_t sum;
    return !__builtin_add_overflow(a, b, &sum) ? sum : b > 0 ? INT64_MAX : INT64_MIN;
}

static inline int64_t hst_subtract(int64_t a, int64_t b)
{
    return hst_saturate((hst_int128)a - b);
}

static inline uint64_t hst_add_unsigned(uint64_t a, uint64_t b)
{
    uint64_t sum = a + b;
    return sum < a ? UINT64_MAX : sum;
}

/* The largest multiple of `step` that is not above `value`. */
static inline int64_t hst_floor_to(int64_t value, int64_t step)
{
    int64_t rest = value % step;
    return hst_subtract(value, rest < 0 ? rest + step : rest);
}
