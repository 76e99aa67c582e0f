/* What the files behind pmu.h share. */
#pragma once

#include "recorder/sources/pmu/pmu.h"
#include "recorder/sources/pmu/sampler.h"
#include "recorder/sources/pmu/threads.h"
#include "store/model/labels.h"

struct hst_pmu {
    hst_event_array events;
    struct hst_target target;
    struct hst_opening opening;
    bool per_thread, has_stopped;
    struct hst_followed_threads threads;
    struct hst_sampler sampler;
    uint64_t missed_threads;

    struct hst_labels labels;
    uint32_t (*next_series_number)(void);
    HST_ARRAY(struct hst_count) counts; /* Of the last read. */
};

/* Brings the totals of an event's parts up to date. False if it could not be read. */
bool hst_pmu_refresh(struct hst_pmu *pmu, size_t index);
