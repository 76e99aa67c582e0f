/*
 * What the exports of a trace share: a buffer before the stream, the time that others count from,
 * and the numbers that stand for processes and threads.
 */
#pragma once

#include "query/traces/walk.h"

struct hst_trace_output {
    struct hst_task *task;
    struct hst_walk walk;
    struct hst_buffer text;
    int64_t base_ns; /* The whole second in which the earliest run started. */

    FILE *stream;
    bool may_stall;
    struct hst_map taken_numbers;
    int64_t fresh_numbers;
};

/* Close it whether this fails or not. */
int hst_output_open(struct hst_task *task, FILE *stream, struct hst_trace_output *out);
/* Writes the text once there is much of it. Call it between events. */
int hst_output_drain(struct hst_trace_output *output);
/* Writes the rest, unless nothing was counted, and notes what it covers. Gives the first error. */
int hst_output_close(struct hst_trace_output *output, int rc);

/* Each keeps its source's number where that is a free one, from `least` to 2^31-1. */
int64_t hst_output_pid(struct hst_trace_output *output, struct hst_lane_process *process,
                       int64_t least);
int64_t hst_output_tid(struct hst_trace_output *output, struct hst_lane *lane, bool is_global);

/* Appends value / 10^decimals. With `trims`, the fraction has no trailing zeros. */
void hst_add_decimal(struct hst_buffer *out, hst_int128 value, int decimals, bool trims);
/* Appends a number that reads back exactly. */
void hst_add_real(struct hst_buffer *out, double value);
/* Appends the span's id as a JSON string. It must have one. */
void hst_add_id(struct hst_buffer *out, const struct hst_trace_event *event);

static inline bool hst_has_id(const struct hst_trace_event *event)
{
    return event->id.present || event->id_text;
}

static inline hst_int128 hst_output_time(const struct hst_trace_output *output, int64_t time_ns)
{
    return (hst_int128)time_ns - output->base_ns;
}
