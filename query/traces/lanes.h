/*
 * Where events are shown: the threads and virtual tracks of any number of runs, and the streams of
 * devices whose activity lies on no virtual track.
 */
#pragma once

#include "store/base/map.h"
#include "store/read/trace.h"

/* In both, no text is NULL, and `index` is the place in its array of struct hst_lanes. */
struct hst_lane_process {
    size_t index;
    const struct hst_stored_run *run;
    const char *pid, *name;
    struct hst_optional order;
    bool is_used;               /* Something of the answer lies in it. */
    struct hst_optional number; /* What an export calls it. */
};

struct hst_lane {
    size_t index;
    struct hst_lane_process *process;
    const char *tid, *name, *class_name;
    struct hst_optional order;
    bool is_thread; /* Of a recorded run. */
    bool is_used;
    struct hst_optional number;
};

/* All zeros is empty. */
struct hst_lanes {
    HST_ARRAY(struct hst_lane_process *) processes;
    HST_ARRAY(struct hst_lane *) items;
    struct hst_map by_key;
    struct hst_arena arena;
};

/* Adds the tracks that the reader's run names, in their order. False if out of memory. */
bool hst_lanes_load(struct hst_lanes *lanes, struct hst_trace_reader *reader);
/* NULL if out of memory. */
struct hst_lane *hst_lane_of(struct hst_lanes *lanes, struct hst_trace_reader *reader,
                             const struct hst_trace_event *event);
/* The process that stands for the run as a whole. NULL if out of memory. */
struct hst_lane_process *hst_lanes_run_process(struct hst_lanes *lanes,
                                               struct hst_trace_reader *reader);
void hst_lanes_free(struct hst_lanes *lanes);

/* A recorder timed it as it ran. */
static inline bool hst_is_recorded(const struct hst_run *run)
{
    return run->state != HST_IMPORTED && !run->caller_timed;
}

static inline const char *hst_lane_title(const struct hst_lane *lane)
{
    return *lane->name ? lane->name : lane->tid;
}

static inline const char *hst_lane_process_title(const struct hst_lane_process *process)
{
    return *process->name ? process->name : process->pid;
}
