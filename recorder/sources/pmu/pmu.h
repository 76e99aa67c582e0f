/*
 * PMU counts and samples of every thread of a process, through perf_event_open.
 *
 * (1) One thread makes all the calls on a collector.
 * (2) An event that cannot be opened is declared with its status and has no rows. The rest go on.
 * (3) A call that fails loses nothing: what it would have given comes with the next one.
 */
#pragma once

#include "store/model/snapshot.h"

#include <sys/types.h>

struct hst_pmu;

struct hst_pmu_options {
    const char *events; /* To count: "task-clock,cycles:u". NULL or "" for none. */
    const char *sample; /* To sample: "cpu-clock@99". NULL or "" for none. */
    /* 0 for this process alone. Else a child that has not yet called exec, with its descendants. */
    pid_t child;
    uint32_t (*next_series_number)(void);
};

/* What was lost since the last time that this was filled. */
struct hst_pmu_losses {
    uint64_t samples;   /* A ring was full, or a period had too many different stacks. */
    uint64_t throttles; /* Times that the kernel paused sampling. */
    uint64_t
        threads; /* Threads on which an event could not be opened, though it could on others. */
};

/* Check the syntax alone. Names differ between machines, so an unknown one is only a status. */
int hst_pmu_check_events(const char *events, struct hst_error *err);
int hst_pmu_check_sample(const char *sample, struct hst_error *err);

/* Starts counting. Fails only for bad syntax or lack of memory. */
int hst_pmu_open(const struct hst_pmu_options *options, struct hst_pmu **out,
                 struct hst_error *err);
/* Empties the sample rings. Call it about ten times a second. */
void hst_pmu_poll(struct hst_pmu *pmu);
void hst_pmu_take_losses(struct hst_pmu *pmu, struct hst_pmu_losses *out);

/* These return 0 or HST_ENOMEM. */
/* Declares a series for each event, with its status. */
int hst_pmu_declare(const struct hst_pmu *pmu, struct hst_snapshot *snapshot);
/* Adds the counts and samples since the last call that succeeded, or adds nothing. */
int hst_pmu_collect(struct hst_pmu *pmu, struct hst_snapshot *snapshot);

/* In a forked child: closes the descriptors, and touches nothing that a call may have been
 * changing. */
void hst_pmu_close_in_child(struct hst_pmu *pmu);
void hst_pmu_close(struct hst_pmu *pmu);
