/* One period's samples, summed by event, thread and stack. */
#pragma once

#include "recorder/sources/pmu/attr.h"
#include "recorder/sources/pmu/spaces.h"

/* All zeros is an empty period. */
struct hst_stacks {
    HST_ARRAY(struct hst_frame) frames;
    HST_ARRAY(struct hst_stack_sum *) sums;
    HST_ARRAY(struct hst_sampled_thread *) threads;
    struct hst_map frames_by_place, sums_by_stack, threads_by_tid;
    struct hst_arena arena;
    size_t bytes;
};

enum { HST_STACKS_FULL = 1 };

/* Returns 0, or with the sample not added HST_ENOMEM or HST_STACKS_FULL. */
int hst_stacks_add(struct hst_stacks *stacks, struct hst_spaces *spaces, uint32_t series,
                   const struct hst_sample_record *sample);
/* Appends frames, samples and threads. On HST_ENOMEM some may have been appended. */
int hst_stacks_add_rows(const struct hst_stacks *stacks, struct hst_snapshot *snapshot);
/* Leaves it empty, and ready for the next period. */
void hst_stacks_free(struct hst_stacks *stacks);
