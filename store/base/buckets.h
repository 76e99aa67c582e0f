/* Choosing and counting time buckets, which follow the local clock. */
#pragma once

#include <stdint.h>

/* The shortest length that people would choose (5s, 15m, 6h, a week) which is at least `ns`. */
int64_t hst_round_length(int64_t ns);
/* The start of the bucket after the one that starts at `start_ns`. INT64_MAX at the end of time. */
int64_t hst_next_bucket(int64_t start_ns, int64_t length_ns);
/* The end of the bucket that holds this time. */
int64_t hst_bucket_end(int64_t time_ns, int64_t length_ns);
