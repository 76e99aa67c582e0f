/* Showing to readers that a call is open, for calls that spans.c does not time itself. */
#pragma once

#include "recorder/live/ops.h"

/* Gives its place, which holds the op. An async one may be closed by any thread of the run. */
uint64_t hst_frame_open(struct hst_thread *thread, const struct hst_call *call, uint64_t start,
                        bool is_async);
void hst_frame_close(const struct hst_thread *thread, uint64_t place, uint64_t start,
                     bool is_async);

hst_async hst_async_begin_without_id(hst_op *op);

static inline uint32_t hst_frame_op(uint64_t place)
{
    return hst_ring_op(place);
}

/* The calls that were open around one that is not async. */
static inline uint32_t hst_frame_depth(uint64_t place)
{
    return hst_ring_depth(place);
}
