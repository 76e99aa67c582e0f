/* The descriptors that one event is open on, and the parts that their counts are added up in. */
#pragma once

#include "recorder/sources/pmu/host.h"

#include <linux/perf_event.h>

/* As read() gives it. */
struct hst_reading {
    uint64_t value, enabled_ns, running_ns;
    uint64_t lost; /* Records that its ring had no room for, if the kernel tells. */
};

/* The event on one thread and all that inherit from it, or on one CPU. */
struct hst_descriptor {
    int fd;
    pid_t tid; /* -1 for any, as with the CPU. */
    int cpu;
    uint32_t device, part;
    uint64_t id; /* The kernel's. */
    struct hst_reading latest;
    bool was_evicted;
};

/* What is stored as one series: the whole, or the share of a CPU, a socket or a thread. */
struct hst_part {
    struct hst_topology where;
    uint32_t number; /* Of its series in this run. 0 until it is declared. */
    struct hst_reading total;
    struct hst_reading stored, read; /* How much of the total the store, and the program, have. */
    uint64_t newly_running_ns;
};

struct hst_meter {
    HST_ARRAY(struct hst_descriptor) descriptors; /* Those of one thread lie together. */
    HST_ARRAY(struct hst_part) parts;
    /* A thread has several descriptors, each of which runs only while it is on certain CPUs. */
    bool is_split;
    bool can_wait; /* It needs a counter of the hardware's. */
    uint64_t waited_ns;
    uint64_t evictions; /* Descriptors of a pinned event that lost their counter. */
};

/* Opens an event, and keeps the descriptor, for which there must be room. Returns 0 or an errno. */
int hst_meter_add(struct hst_meter *meter, struct hst_descriptor descriptor,
                  const struct perf_event_attr *attr, int cgroup_fd, int leader_fd);
/* The descriptor that a member of its group would join, or -1. */
int hst_meter_leader_fd(const struct hst_meter *leader, const struct hst_descriptor *member,
                        size_t likely_index);
/* `request` is PERF_EVENT_IOC_ENABLE or another. Returns 0 or the last errno. */
int hst_meter_control(const struct hst_meter *meter, unsigned long request, const void *argument);
/* Brings the parts' totals up to date. False if no descriptor could be read. */
bool hst_meter_refresh(struct hst_meter *meter);
/* Frees nothing, so it is safe in a forked child. */
void hst_meter_close(struct hst_meter *meter);
void hst_meter_free(struct hst_meter *meter);

/* Returns a descriptor that closes on exec, or minus errno. `cgroup_fd` may be -1. */
int hst_perf_open(const struct perf_event_attr *attr, pid_t tid, int cpu, int cgroup_fd,
                  int leader_fd);
