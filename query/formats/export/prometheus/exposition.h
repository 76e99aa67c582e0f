/*
 * Prometheus' text format. Samples are collected in any order, and written family by family.
 *
 * (1) No two samples have the same name and labels: what would be two is one.
 * (2) There are no timestamps, which the textfile collector refuses.
 */
#pragma once

#include "store/base/array.h"
#include "store/base/map.h"
#include "store/model/histogram.h"

enum { HST_METRIC_BOUNDS = 25 };

enum hst_metric_type { HST_METRIC_COUNTER, HST_METRIC_GAUGE, HST_METRIC_HISTOGRAM };

struct hst_metric {
    const char *name, *help;
    enum hst_metric_type type;
    bool is_in_ns; /* Its values are written in seconds. */
};

struct hst_metric_sample {
    struct hst_metric metric;
    const char *labels;
    hst_int128 total;                        /* Of a counter, or a histogram's sum. */
    double level;                            /* Of a gauge. Added to a counter's total. */
    int64_t level_ns;                        /* When a gauge had it. */
    hst_int128 below[HST_METRIC_BOUNDS + 1]; /* Of a histogram. The last counts all. */
};

/* All zeros is an empty one. */
struct hst_exposition {
    HST_ARRAY(struct hst_metric_sample *) samples;
    struct hst_map by_key;
    struct hst_buffer labels;
    struct hst_arena arena;
};

/* Adds a label for the next sample. An empty value, or NULL, is no label. */
void hst_exposition_label(struct hst_exposition *exposition, const char *name, const char *value);
/* The sample with those labels, which starts at 0. The metric's texts are borrowed. NULL if out of
 * memory. */
struct hst_metric_sample *hst_exposition_sample(struct hst_exposition *exposition,
                                                const struct hst_metric *metric);
void hst_metric_add_durations(struct hst_metric_sample *sample, const struct hst_histogram *timed);
void hst_exposition_write(struct hst_exposition *exposition, struct hst_buffer *out);
void hst_exposition_free(struct hst_exposition *exposition);
