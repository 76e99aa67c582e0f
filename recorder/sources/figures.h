/*
 * Figures of the process, its cgroup and the recorder. They are recorded through handles like any
 * other series, so that switches, resets and recovery apply to them too.
 */
#pragma once

#include "store/model/snapshot.h"

#include <sys/resource.h>

enum hst_figure {
    /* Running totals, which are stored as counters. */
    HST_USER_NS,
    HST_SYSTEM_NS,
    HST_MINOR_FAULTS,
    HST_MAJOR_FAULTS,
    HST_VOLUNTARY_SWITCHES,
    HST_PREEMPTIONS,
    HST_READ_BYTES,
    HST_WRITTEN_BYTES,
    HST_DISK_READ_BYTES,
    HST_DISK_WRITTEN_BYTES,
    HST_CGROUP_OOM_KILLS,
    HST_CGROUP_THROTTLES,
    HST_CGROUP_THROTTLED_NS,
    HST_FLUSHER_CPU_NS,
    HST_COMMITS,
    HST_COMMIT_NS,
    /* Levels, which are stored as gauges. */
    HST_RSS_BYTES,
    HST_PEAK_RSS_BYTES,
    HST_THREADS,
    HST_DESCRIPTORS,
    HST_CGROUP_BYTES,
    HST_CGROUP_LIMIT_BYTES,
    HST_SEGMENT_BYTES,
    HST_FIGURES,
};

/* One that could not be read is missing, and is then not stored. */
struct hst_figures {
    struct hst_optional of[HST_FIGURES];
};

/* All zeros is one that has recorded nothing. */
struct hst_figure_series {
    void *handles[HST_FIGURES];
    struct hst_figures previous;
};

/* The first reading of a total is its zero. */
void hst_figures_record(struct hst_figure_series *series, const struct hst_figures *figures);
void hst_figures_release(struct hst_figure_series *series);

/* Each adds to what is there. */
void hst_figures_add(struct hst_figures *figures, enum hst_figure figure, struct hst_optional value,
                     int64_t scale);
void hst_figures_add_usage(struct hst_figures *figures, const struct rusage *usage);
/* From the text of /proc/PID/io. `sign` is 1 or -1. */
void hst_figures_add_io(struct hst_figures *figures, const char *text, int sign);
