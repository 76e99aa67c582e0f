/*
 * All that a viewer draws as a counter track: counter points, the depths of queues, the hits and
 * misses of caches, and a recorded run's counters and gauges, period by period.
 */
#pragma once

#include "query/formats/export/trace_output.h"

struct hst_level {
    struct hst_lane_process *process;
    const char *name;
    const char *id; /* Tells apart the tracks of one name in a process. May be NULL. */
    int64_t time_ns;
    double value;
};

struct hst_levels {
    struct hst_trace_output *output;
    int (*visit)(const struct hst_level *level, void *context);
    void *context;
    struct hst_buffer name;
};

/* The counter point that the walk is at. */
int hst_levels_of_point(struct hst_levels *levels);
/* All but the points. It leaves the walk elsewhere. */
int hst_levels_of_run(struct hst_levels *levels, const struct hst_stored_run *run);
