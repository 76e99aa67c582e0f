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
    uint64_t period;
    uint64_t chain_length;
    uint64_t chain[]; /* Innermost first, with PERF_CONTEXT_* marks between the parts. */
};

/* Fills `event->attr` with a form that opens, or refuses the event. `child` is 0 for ourselves. */
void hst_attr_choose(struct hst_event *event, pid_t child);
/* Returns a descriptor that closes on exec, or minus errno. */
int hst_attr_open(const struct perf_event_attr *attr, pid_t tid, int cpu);
