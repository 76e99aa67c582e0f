/* Turns the kernel's records into summed stacks. */
#pragma once

#include "recorder/sources/pmu/rings.h"
#include "recorder/sources/pmu/stacks.h"

/* All zeros is a sampler with no events, which accepts every process. */
struct hst_sampler {
    pid_t only_pid;
    struct hst_rings rings;
    struct hst_spaces spaces;
    struct hst_stacks stacks;
    uint64_t lost, throttles;
};

/* These return 0 or HST_ENOMEM. */
/* Takes the samples of an open event from now on, or refuses the event. */
int hst_sampler_add(struct hst_sampler *sampler, struct hst_event *event);
int hst_sampler_poll(struct hst_sampler *sampler);

/* Starts the next period, once `stacks` is in a snapshot. */
void hst_sampler_commit(struct hst_sampler *sampler);
void hst_sampler_free(struct hst_sampler *sampler);
