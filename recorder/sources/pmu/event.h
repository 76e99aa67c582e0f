/* One event that the user asked for: its status, and the descriptors that it is open on. */
#pragma once

#include "recorder/sources/pmu/list.h"
#include "store/model/snapshot.h"

#include <linux/perf_event.h>
#include <sys/types.h>

enum hst_event_status {
    HST_EVENT_OK,
    HST_EVENT_UNSUPPORTED,
    HST_EVENT_DENIED,
    HST_EVENT_UNKNOWN,
    HST_EVENT_FAILED,
};

/* As read() gives it. */
struct hst_reading {
    uint64_t value, enabled_ns, running_ns;
};

/* The event on one thread and on all that inherit from it. */
struct hst_descriptor {
    int fd;
    int cpu;     /* -1 for any. */
    uint64_t id; /* The kernel's. */
    struct hst_reading stored, latest;
};

struct hst_event {
    struct hst_event_spec spec;
    uint32_t series;
    enum hst_event_status status;
    char detail[1024];
    struct perf_event_attr attr;
    HST_ARRAY(struct hst_descriptor) descriptors; /* Empty unless the status is ok. */
    uint64_t missed_threads;
};

/* Adds a remark to the detail. */
__attribute__((format(printf, 2, 3))) void hst_event_note(struct hst_event *event,
                                                          const char *format, ...);
/* Closes it, and replaces its status and detail. */
__attribute__((format(printf, 3, 4))) void
hst_event_refuse(struct hst_event *event, enum hst_event_status status, const char *format, ...);
/* The same, for an errno of perf_event_open. */
void hst_event_refuse_errno(struct hst_event *event, int number);

bool hst_event_is_clock(const struct hst_event *event);
int hst_event_declare(const struct hst_event *event, struct hst_snapshot *snapshot);

/* False if the host has closed it, in which case its number may now be one of the host's files. */
bool hst_descriptor_is_ours(const struct hst_descriptor *descriptor);
/* Frees nothing, so it is safe in a forked child. */
void hst_event_close_descriptors(struct hst_event *event);
