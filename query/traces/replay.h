/*
 * Replaying the events of queues and caches in the order of their times.
 *
 * (1) A queue is a name on one lane. A push adds to its depth, a pop takes away, a size sets it.
 * (2) A depth rests on all that came before, so a run is read from its start whatever the window.
 */
#pragma once

#include "query/traces/walk.h"

/* Steps that are no events: the time for which a queue is recorded begins or ends. */
enum { HST_QUEUE_OPENS = HST_EVENT_TYPES, HST_QUEUE_CLOSES };

struct hst_queue {
    struct hst_group group; /* Its keys are those of the task's grouping, and then its name. */
    struct hst_lane *lane;
    const char *name;
    unsigned types; /* A bit for each type of event that it has. */
    double depth, hits, misses;
    struct hst_interval recorded;
    void *own; /* For the caller. */
};

struct hst_queue_step {
    struct hst_queue *queue;
    int64_t time_ns;
    int type;
    double items, change; /* The event's value, and what it did to the depth. */
};

/* All zeros is empty. */
struct hst_replay {
    struct hst_groups queues;
    struct hst_sorter steps;
};

int hst_replay_add_run(struct hst_replay *replay, struct hst_walk *walk,
                       const struct hst_stored_run *run);
/* Applies the next step to its queue. Returns 1, 0 at the end, or an error. */
int hst_replay_next(struct hst_replay *replay, struct hst_queue_step *out, struct hst_error *err);
void hst_replay_free(struct hst_replay *replay);

static inline bool hst_has_depth(unsigned types)
{
    return types & (1U << HST_EVENT_PUSH | 1U << HST_EVENT_POP | 1U << HST_EVENT_SIZE);
}

static inline bool hst_has_lookups(unsigned types)
{
    return types & (1U << HST_EVENT_HIT | 1U << HST_EVENT_MISS);
}
