/*
 * Collectors: PMU counts and samples that a program opens, starts, pauses and reads by itself.
 *
 * Several may be open at once. Their counts can be read with or without the recorder. While the
 * recorder is on, their counts, samples and system calls are also stored, period by period.
 *
 * Any thread may use a collector, but only one at a time. In a forked child it can only be closed.
 * The calls return 0, or an hst_error_code and set hst_last_error.
 */
#ifndef HINDSTAT_PMU_H
#define HINDSTAT_PMU_H

#include <hindstat/hindstat.h>

#ifdef __cplusplus
extern "C" {
#endif

#if defined(HST_DISABLE) && defined(__GNUC__)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
#endif

typedef struct hst_collector hst_collector;

/* Set `size`, and leave what you do not need at zero. Text is copied. */
struct hst_collector_options {
    uint64_t size;        /* sizeof(struct hst_collector_options) */
    const char *events;   /* To count: "{cycles,instructions}:u,page-faults". */
    const char *sample;   /* To sample: "cycles@99,page-faults/period=100/,off-cpu". */
    const char *syscalls; /* To time as ops: "all", or "read,futex". */
    const char *per;      /* "thread" or "cpu", to keep those apart. */
    const char *labels;   /* For its stored counts and samples: "phase=decode". */

    /* What it watches. With none of these, it is every thread of this process. */
    const char *pids;   /* "812,813": those processes, with their descendants. */
    const char *cpus;   /* "0-3,8" or "all": whatever runs there. */
    const char *cgroup; /* A cgroup's folder, or its path below /sys/fs/cgroup. May have `cpus`. */
    uint64_t from_exec; /* If not 0, it starts by itself when `pids` call exec. */
};

#define HST_NOT_COUNTED (-1)

/* One event's change since the last read. */
struct hst_count {
    uint64_t size; /* sizeof(struct hst_count) in the library, which may know more fields. */
    const char *name;
    const char *status; /* "ok", "unsupported", "denied", "unknown" or "failed". */
    const char *detail; /* The reason and the remedy, or what was given up. May be "". */
    /* Scaled up for the time that it waited for a counter, or HST_NOT_COUNTED. */
    int64_t value;
    int64_t raw, enabled_ns, running_ns;
    const char *unit; /* Of value * scale. "" for a number of events. */
    double scale;
    /* Where it was counted. Each is -1 where that is not kept apart. */
    int64_t thread, cpu, core, socket, numa;
};

/* clang-format off */

/*
 * Opens it, paused. An event that cannot be opened gets a status, and the others go on, so this
 * fails only for bad syntax, a target that does not exist, or lack of memory.
 */
HST_API int hst_collector_open(const struct hst_collector_options *options, hst_collector **out)
    HST_OR_DISABLED(static uint64_t none; *out = (hst_collector *)&none; return 0)
HST_API int hst_collector_start(hst_collector *collector) HST_OR_DISABLED(return 0)
HST_API int hst_collector_pause(hst_collector *collector) HST_OR_DISABLED(return 0)

/* Takes the changes since the last read. It takes nothing away from what is stored. */
HST_API int hst_collector_read(hst_collector *collector) HST_OR_DISABLED(return 0)
/*
 * What the last read took, from 0 up, and NULL after the last. The events come in the order
 * given, counted ones first. Each has one count, or one for each thread, CPU or socket that is kept
 * apart. A sampled event has one, for its status. They are good until the next read or the close.
 */
HST_API const struct hst_count *hst_collector_count(const hst_collector *collector, uint64_t index)
    HST_OR_DISABLED(return (const struct hst_count *)0)

/* 1 once all of `pids` have exited, or the cgroup has emptied. Else 0. */
HST_API int hst_collector_ended(hst_collector *collector) HST_OR_DISABLED(return 0)
/* What it has collected is still stored with the period. Accepts NULL. */
HST_API void hst_collector_close(hst_collector *collector) HST_OR_DISABLED()

/* clang-format on */

#if defined(HST_DISABLE) && defined(__GNUC__)
#pragma GCC diagnostic pop
#endif

#ifdef __cplusplus
}
#endif

#endif
