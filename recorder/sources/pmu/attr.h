/* Finds the form in which this kernel lets this user open an event. */
#pragma once

#include "recorder/sources/pmu/event.h"

enum { HST_STACK_MAX = 127 };

/* A sample's layout follows from `sample_type`. Every other record ends with its time. */
struct hst_sample_record {
    struct perf_event_header header;
    uint64_t ip;
    uint32_t pid, tid;
    uint64_t time;
    uint64_t period; /* If that is fixed, the kernel puts something else here. */
    uint64_t chain_length;
    uint64_t chain[]; /* Innermost first, with PERF_CONTEXT_* marks between the parts. */
};

/* What the events of one collector are opened with. */
struct hst_opening {
    struct hst_target *target;
    int cgroup_fd; /* Or -1. */
    bool is_paused, per_cpu;
    size_t descriptors_left;
};

/* Names the event, and gives it a form that opens or else refuses it. Returns 0 or HST_ENOMEM. */
int hst_attr_choose(struct hst_event *event, const struct hst_opening *opening);
