/* The rings of all sampled events, read as one stream in order of time. */
#pragma once

#include "recorder/sources/pmu/event.h"
#include "recorder/sources/pmu/ring.h"

struct hst_event_ring {
    struct hst_ring ring;
    uint32_t series; /* The first of its parts, as the collector numbers them. */
    enum hst_event_role role;
    uint64_t fixed_period; /* 0 if each sample has its own. */
    bool has_branches;
    int cpu, fd;
    uint64_t due;       /* A drain reads at least up to this position. */
    uint64_t next_time; /* Of the oldest record. */
};

/* All zeros is an empty set. */
struct hst_rings {
    HST_ARRAY(struct hst_event_ring) all;
    HST_ARRAY(struct hst_event_ring *) heap;
    bool was_full; /* A drain found a ring so full that it may have dropped records. */
};

/* The record is an aligned copy with a NUL after it. If this fails, it stays in its ring. */
typedef int hst_record_handler(void *context, const struct hst_event_ring *source,
                               struct perf_event_header *record);

/* Gives an open event a ring on each CPU, or refuses it. Returns 0 or HST_ENOMEM. */
int hst_rings_add(struct hst_rings *rings, struct hst_event *event, size_t bytes_max);
/* Hands over each record that was written before the call. Stops at a failure, and returns it. */
int hst_rings_drain(struct hst_rings *rings, hst_record_handler *handle, void *context);
void hst_rings_free(struct hst_rings *rings);
