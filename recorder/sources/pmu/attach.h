/* Opens events on every thread that exists, or on CPUs. Later threads inherit them. */
#pragma once

#include "recorder/sources/pmu/attr.h"

/* Opens one event, or a group. Only lack of memory is a failure: the rest is a status. */
int hst_events_attach(struct hst_event *events, size_t count, struct hst_opening *opening);
/*
 * Opens an event at each of its sites for one thread, into a meter that has room. `leader` may be
 * NULL. Returns 0, or the last errno other than that of a thread that has exited.
 */
int hst_event_open_thread(const struct hst_event *event, const struct perf_event_attr *form,
                          pid_t tid, int cgroup_fd, const struct hst_meter *leader,
                          struct hst_meter *meter);
