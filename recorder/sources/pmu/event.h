/* One event that the user asked for: its status, and how and where it is open. */
#pragma once

#include "recorder/sources/pmu/meter.h"
#include "recorder/sources/pmu/names.h"
#include "recorder/sources/pmu/target.h"

enum hst_event_status {
    HST_EVENT_OK,
    HST_EVENT_UNSUPPORTED,
    HST_EVENT_DENIED,
    HST_EVENT_UNKNOWN,
    HST_EVENT_FAILED,
};

extern const char *const hst_event_status_names[];

enum hst_event_role {
    HST_SAMPLED,
    HST_COUNTED,
    HST_OFF_CPU,
    HST_CALL_ENTRY, /* It has no series: the next one speaks for both. */
    HST_CALL_EXIT,
};

/* A sampled event's parts come in runs, with one part for each of these. */
enum { HST_SAMPLES_PART, HST_TAKEN_PART, HST_MISPREDICTED_PART, HST_BRANCH_PARTS };
enum { HST_BLOCKED_PART, HST_PREEMPTED_PART, HST_OFF_CPU_PARTS };

/* One of the places in which an event is opened for each thread. */
struct hst_site {
    uint32_t device, part;
    int cpu;
};

struct hst_event {
    struct hst_event_spec spec;
    enum hst_event_role role;
    char name[HST_EVENT_NAME_SIZE + 16]; /* As it is stored. */
    enum hst_event_status status;
    char detail[1024];
    bool is_stand_in; /* Another event is sampled in its place. */

    struct hst_event_code code;
    struct perf_event_attr attr; /* But for what differs between devices. */
    HST_ARRAY(struct hst_site) sites;
    struct hst_meter meter; /* It has no descriptors unless the status is ok. */
    uint64_t missed_threads;
    /* Held until the event is open: to close a tracepoint's last descriptor takes a long wait. */
    int probe_fd;
    bool has_probe;

    uint32_t first_local;       /* The number that the sampler knows its first part by. */
    struct hst_reading whole;   /* When threads are kept apart: the total over all of them, */
    struct hst_reading retired; /* and that of the ones that were followed and are gone. */
};

/* Adds a remark to the detail. */
__attribute__((format(printf, 2, 3))) void hst_event_note(struct hst_event *event,
                                                          const char *format, ...);
/* Closes it, and replaces its status and detail. */
__attribute__((format(printf, 3, 4))) void
hst_event_refuse(struct hst_event *event, enum hst_event_status status, const char *format, ...);
/* The same, for an errno of perf_event_open. */
void hst_event_refuse_errno(struct hst_event *event, const struct hst_target *target, int number);

bool hst_event_is_clock(const struct hst_event *event);
/* NULL for a number of events. */
const char *hst_event_unit(const struct hst_event *event);
size_t hst_event_parts_in_a_run(const struct hst_event *event);
struct perf_event_attr hst_event_attr_on(const struct hst_event *event, uint32_t device);
void hst_event_close_probe(struct hst_event *event);
void hst_event_free(struct hst_event *event);

static inline bool hst_event_has_rings(const struct hst_event *event)
{
    return event->role != HST_COUNTED;
}

static inline bool hst_event_has_counts(const struct hst_event *event)
{
    return event->role == HST_COUNTED || event->role == HST_CALL_EXIT;
}

/* Whether it is opened on CPUs, and not on threads. */
static inline bool hst_event_is_cpu_wide(const struct hst_event *event,
                                         const struct hst_target *target)
{
    return target->kind == HST_TARGET_CPUS || event->code.is_uncore;
}
