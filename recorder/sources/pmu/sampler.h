/* Turns the kernel's records into summed stacks, and into timed system calls. */
#pragma once

#include "recorder/sources/pmu/calls.h"
#include "recorder/sources/pmu/rings.h"
#include "recorder/sources/pmu/stacks.h"

/* All zeros is a sampler with no events, which accepts every process. */
struct hst_sampler {
    pid_t only_pid, ignored_tid;
    bool is_cpu_wide, is_discarding;
    struct hst_rings rings;
    struct hst_spaces spaces;
    struct hst_stacks stacks;
    uint64_t lost, throttles;
    uint64_t dropped,
        dropped_in_records; /* By the kernel, ever; and as far as records have told. */

    HST_ARRAY(struct hst_timed_thread *) timed;
    struct hst_map timed_by_tid;
    struct hst_calls calls;
};

/* These return 0 or HST_ENOMEM. */
/* Takes the records of an open event from now on, or refuses the event. */
int hst_sampler_add(struct hst_sampler *sampler, struct hst_event *event,
                    const struct hst_target *target, size_t ring_bytes_max);
int hst_sampler_drain(struct hst_sampler *sampler);
/* Drains, and forgets the processes and threads that have ended. */
int hst_sampler_poll(struct hst_sampler *sampler);
/* Polls, and adds the waits that go on. */
int hst_sampler_end_period(struct hst_sampler *sampler);
/* Sums a sample, or counts it as lost. */
int hst_sampler_add_sample(struct hst_sampler *sampler, uint32_t series,
                           const struct hst_sample_record *sample);

/* Takes a total of the records that the kernel has ever dropped. */
void hst_sampler_note_dropped(struct hst_sampler *sampler, uint64_t total);
/* Forgets the waits and calls that are under way. */
void hst_sampler_forget_threads(struct hst_sampler *sampler);
/* Starts the next period, once `stacks` is in a snapshot. */
void hst_sampler_commit(struct hst_sampler *sampler);
void hst_sampler_free(struct hst_sampler *sampler);
