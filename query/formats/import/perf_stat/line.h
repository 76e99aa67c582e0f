/*
 * One line of `perf stat -I -x`:
 *
 *     TIME [SCOPE [CPUS]] VALUE UNIT EVENT [CGROUP] [VARIANCE%] RUNNING PERCENT [METRIC UNIT]
 */
#pragma once

#include "store/base/numbers.h"

#include <stdbool.h>
#include <stddef.h>

enum { HST_LINE_BYTES_MAX = 8192 };

struct hst_line_text {
    const char *at;
    int length;
};

enum hst_line_sort {
    HST_LINE_OTHER,
    HST_LINE_COUNT,
    HST_LINE_UNTIMED, /* A count with no time: a summary, or the output without -I. */
    HST_LINE_METRIC,  /* It has a time, and no count. */
};

enum hst_line_scope { HST_SCOPE_ALL, HST_SCOPE_CPU, HST_SCOPE_TOPOLOGY, HST_SCOPE_THREAD };
enum hst_line_state { HST_LINE_COUNTED, HST_LINE_NOT_COUNTED, HST_LINE_NOT_SUPPORTED };

/* Its texts point into the line. */
struct hst_interval_line {
    int64_t time_ns; /* Since perf started. */
    enum hst_line_scope scope;
    struct hst_line_text scope_name, unit, event, cgroup;
    enum hst_line_state state;
    hst_int128 digits; /* Of the value, without its point. */
    int decimals;
    int64_t running_ns;
    int running_share; /* Of the enabled time, in ten-thousandths. */
};

/* `separator` is "" until a line has shown it, and is then filled in. */
enum hst_line_sort hst_interval_line_parse(const char *text, char separator[8],
                                           struct hst_interval_line *out);
