/* What the benchmarks' programs share. */
#pragma once

#include <hindstat/hindstat.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static inline void must(int rc)
{
    if (rc != 0) {
        fprintf(stderr, "failed with %d: %s\n", rc, hst_last_error());
        exit(1);
    }
}

static inline int64_t read_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

/* With sigma 1. `state` is that of erand48. */
static inline uint64_t lognormal(unsigned short state[3], double median)
{
    double radius = sqrt(-2 * log(1 - erand48(state)));
    return (uint64_t)(median * exp(radius * cos(2 * M_PI * erand48(state))));
}

static inline void get_numbered_handles(hst_counter **counters, int counter_count, hst_op **ops,
                                        int op_count)
{
    for (int i = 0; i < counter_count || i < op_count; i++) {
        char labels[32];
        snprintf(labels, sizeof(labels), "number=%d", i);
        if (i < counter_count)
            counters[i] = hst_counter_get("bench.counter", labels);
        if (i < op_count)
            ops[i] = hst_op_get("bench.op", labels);
    }
}
