/* The rings of all sampled events, read as one stream in order of time. */
#pragma once

#include "recorder/sources/pmu/event.h"
#include "recorder/sources/pmu/ring.h"

struct hst_event_ring {
    struct hst_ring ring;
    uint32_t series;
    int cpu, fd;
    uint64_t due;       /* A drain reads at least up to this position. */
    uint64_t next_time; /* Of the oldest record. */
};

/* All zeros is an empty set. */
struct hst_rings {
    HST_ARRAY(struct hst_event_ring) all;
    HST_ARRAY(struct hst_event_ring *) heap;
};

/* The record is aligned, and has a NUL after it. If this fails, the record stays in its ring. */
typedef int hst_record_handler(void *context, uint32_t series,
                               const struct perf_event_header *record);

/* Gives an open event a ring on each CPU, or refuses it. Returns 0 or HST_ENOMEM. */
int hst_rings_add(struct hst_rings *rings, struct hst_event *event);
/* Hands over each record that was written before the call. Stops at a failure, and returns it. */
int hst_rings_drain(struct hst_rings *rings, hst_record_handler *handle, void *context);
void hst_rings_free(struct hst_rings *rings);
