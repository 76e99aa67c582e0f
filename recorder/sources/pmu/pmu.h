/*
 * One collector of PMU counts and samples, through perf_event_open.
 *
 * (1) One thread at a time makes the calls on it.
 * (2) An event that cannot be opened is declared with its status and has no rows. The rest go on.
 * (3) A call that fails loses nothing: what it would have given comes with the next one.
 */
#pragma once

#include "recorder/sources/pmu/target.h"
#include "store/model/snapshot.h"

#include <hindstat/pmu.h>

/* In the detail of an event that is ok, but is not what was asked for. */
#define HST_STAND_IN_DETAIL                                                                        \
    "this machine cannot sample cycles, so cpu-clock is sampled instead and weights are "          \
    "nanoseconds"

struct hst_pmu;

/* The texts are as in struct hst_collector_options. */
struct hst_pmu_options {
    const char *events, *sample, *syscalls, *per, *labels;
    struct hst_target_names target;
    pid_t child; /* In place of a target: one that has not yet called exec. */
    bool from_exec, is_paused;
    const char *sysfs; /* NULL for /sys. It must outlive the collector. */
    uint32_t (*next_series_number)(void);
};

/* What was lost since the last time that this was filled. */
struct hst_pmu_losses {
    uint64_t samples;   /* A ring was full, or a period had too many different stacks. */
    uint64_t throttles; /* Times that the kernel paused sampling. */
    uint64_t threads;   /* On which an event could not be opened, though it could on others. */
};

/* Check the syntax alone. Names differ between machines, so an unknown one is only a status. */
int hst_pmu_check_events(const char *events, struct hst_error *err);
int hst_pmu_check_sample(const char *sample, struct hst_error *err);
int hst_pmu_check_per(const char *per, struct hst_error *err);

/* Fails only for bad syntax, a target that does not exist, or lack of memory. */
int hst_pmu_open(const struct hst_pmu_options *options, struct hst_pmu **out,
                 struct hst_error *err);
void hst_pmu_switch(struct hst_pmu *pmu, bool on);
bool hst_pmu_has_ended(struct hst_pmu *pmu);
/* Calls `tell` for each event that is not recorded as it was asked for. Returns how many are ok. */
size_t hst_pmu_each_trouble(const struct hst_pmu *pmu,
                            void (*tell)(const char *name, const char *status, const char *detail));

/* Empties the rings, and finds new threads. Call it about ten times a second. */
void hst_pmu_poll(struct hst_pmu *pmu);
/* Whether it has rings that fill at no known rate. Call hst_pmu_drain more often then. */
bool hst_pmu_is_hasty(const struct hst_pmu *pmu);
void hst_pmu_drain(struct hst_pmu *pmu);
/* Leaves a thread's waits and system calls out. */
void hst_pmu_ignore_thread(struct hst_pmu *pmu, pid_t tid);
void hst_pmu_take_losses(struct hst_pmu *pmu, struct hst_pmu_losses *out);

/* These return 0 or HST_ENOMEM. */
/* Declares the series of each event, with its status. */
int hst_pmu_declare(struct hst_pmu *pmu, struct hst_snapshot *snapshot);
/* Adds the counts and samples since the last call that succeeded, or adds nothing. */
int hst_pmu_collect(struct hst_pmu *pmu, struct hst_snapshot *snapshot);
/* Takes the counts since the last read. `is_collected`: hst_pmu_collect is being called too. */
int hst_pmu_read(struct hst_pmu *pmu, bool is_collected);
const struct hst_count *hst_pmu_count(const struct hst_pmu *pmu, uint64_t index);

/* For a new run: drops what was not collected, and the numbers of its series. */
void hst_pmu_restart(struct hst_pmu *pmu);
/* Gives its descriptors and rings back. One more collect adds the rest, and ends its series. */
void hst_pmu_stop(struct hst_pmu *pmu);
/* In a forked child: closes the descriptors, and touches nothing that may have been changing. */
void hst_pmu_close_in_child(struct hst_pmu *pmu);
void hst_pmu_close(struct hst_pmu *pmu);
