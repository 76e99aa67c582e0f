/* clock.h: monotonic time in nanoseconds, for deadlines and pacing. */
#ifndef EXAMPLE_CLOCK_H
#define EXAMPLE_CLOCK_H

#include <stdint.h>
#include <time.h>

#define MICROSECOND INT64_C(1000)
#define MILLISECOND INT64_C(1000000)
#define SECOND INT64_C(1000000000)

static inline int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

/* Zero once the deadline has passed. */
static inline struct timespec time_until(int64_t deadline_ns)
{
    int64_t left = deadline_ns - now_ns();
    return left > 0 ? (struct timespec){left / SECOND, left % SECOND} : (struct timespec){0};
}

static inline void sleep_until(int64_t deadline_ns)
{
    struct timespec left = time_until(deadline_ns);
    nanosleep(&left, NULL);
}

#endif
