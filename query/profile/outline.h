/* The stacks of one event as an outline: each frame, then those that it called, by name. */
#pragma once

#include "query/profile/samples.h"

struct hst_outline_frame {
    const char *name;   /* Frames of one name under one caller are one, whatever their modules. */
    const char *module; /* Of one of them. NULL if it is no function, but a thread or a key. */
    size_t depth;
    hst_int128 self[HST_SIDES], total[HST_SIDES];
};

/* All zeros is an empty one. Its texts need the samples that it was made from. */
struct hst_outline {
    const char *event, *unit;
    bool compares;
    HST_ARRAY(struct hst_outline_frame) frames; /* The first is all, at depth 0. */
    struct hst_call_tree tree;
};

/*
 * Outlines the event that a reader would expect, and notes if it left others out. The values of the
 * task's keys, and then the thread's name if the samples have threads, are the outermost frames.
 */
int hst_outline_samples(struct hst_task *task, const struct hst_samples *samples,
                        struct hst_outline *out);
void hst_outline_free(struct hst_outline *outline);

/* The whole of an export format, given what writes an outline. */
int hst_export_outline(struct hst_task *task, FILE *stream,
                       bool (*write)(struct hst_task *task, const struct hst_samples *samples,
                                     const struct hst_outline *outline, FILE *stream));
