/*
 * Traces whose time comes from the caller, in ticks: for simulators, emulators and replays.
 *
 * A tracer is a run of its own, and needs no hst_start. Any thread may call any function, but no
 * signal handler may. Unlike the recorder, a tracer waits for its store rather than lose an event.
 * Texts are UTF-8, and are copied.
 *
 * A call that fails returns NULL or an hst_error_code, and sets hst_last_error. One that is given
 * a NULL handle fails too, and leaves the error that explains the NULL.
 */
#ifndef HINDSTAT_TRACE_H
#define HINDSTAT_TRACE_H

#include <hindstat/hindstat.h>

#ifdef __cplusplus
extern "C" {
#endif

#if defined(HST_DISABLE) && defined(__GNUC__)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
#endif

#define HST_NO_TASK UINT64_MAX

typedef struct hst_tracer hst_tracer;
typedef struct hst_process hst_process;
typedef struct hst_track hst_track;

enum hst_count_event {
    HST_COUNT_PUSH,
    HST_COUNT_POP,
    HST_COUNT_HIT,
    HST_COUNT_MISS,
    HST_COUNT_SIZE
};

/* Set `size`, and leave what you do not need at zero. */
struct hst_tracer_options {
    uint64_t size;      /* sizeof(struct hst_tracer_options) */
    uint64_t period_ns; /* In the trace's own time. 0 means 10 s. */
    uint64_t start_ns;  /* The date of tick 0, since 1970. 0 means now, rounded down. */
    /* As in hst_options. The config file and the environment overrule these. */
    const char *db;
    const char *config;
    const char *node;
    const char *labels;
};

/* clang-format off */

/* ---- The trace. ---- */

/* `name` is the run's program. The frequency is from 1 to 10^12. `options` may be NULL. */
HST_API hst_tracer *hst_tracer_open(const char *name, uint64_t ticks_per_second,
                                    const struct hst_tracer_options *options)
    HST_OR_DISABLED(static uint64_t none; return (hst_tracer *)&none)
/* Returns when all events so far are in the store. Without it they get there within 2 seconds. */
HST_API int hst_tracer_flush(hst_tracer *tracer) HST_OR_DISABLED(return 0)
/*
 * Takes back all that came after `ticks`. A span that had begun by then and ended later is open
 * again. A whole span that ends later goes, and so does each flow of a span that goes.
 */
HST_API int hst_tracer_rollback(hst_tracer *tracer, uint64_t ticks) HST_OR_DISABLED(return 0)
/*
 * Stores the rest, with open spans as unfinished, and frees the tracer with its processes and
 * tracks even if that fails. A normal exit stores the rest too. Accepts NULL.
 */
HST_API int hst_tracer_close(hst_tracer *tracer) HST_OR_DISABLED(return 0)

/* ---- Processes and tracks. They are shown by rising `order`. ---- */

HST_API hst_process *hst_tracer_add_process(hst_tracer *tracer, const char *name, int64_t order)
    HST_OR_DISABLED(static uint64_t none; return (hst_process *)&none)
/* `class_name` is NULL, or what tracks of one sort share: "cube", "dma". */
HST_API hst_track *hst_process_add_track(hst_process *process, const char *name,
                                         const char *class_name, int64_t order)
    HST_OR_DISABLED(static uint64_t none; return (hst_track *)&none)

/*
 * ---- Events. ----
 *
 * `task` is an id of the caller's, or HST_NO_TASK. `attributes` is NULL, or keys and values in turn
 * and then NULL: {"hint", "tile 3, first half", "color", "good", NULL}.
 *
 * The two calls that make a span return its event id, which is never negative.
 */

/* These nest. A track's begins and ends never go back in time, except by a rollback. */
HST_API int64_t hst_track_begin(hst_track *track, const char *name, uint64_t ticks, uint64_t task,
                                const char *const *attributes) HST_OR_DISABLED(return 0)
HST_API int hst_track_end(hst_track *track, uint64_t ticks) HST_OR_DISABLED(return 0)
/* A whole span. These, like the next two, may come in any order. */
HST_API int64_t hst_track_span(hst_track *track, const char *name, uint64_t start_ticks,
                               uint64_t end_ticks, uint64_t task, const char *const *attributes)
    HST_OR_DISABLED(return 0)
HST_API int hst_track_instant(hst_track *track, const char *name, uint64_t ticks,
                              const char *const *attributes) HST_OR_DISABLED(return 0)
/* Items that entered or left the queue `name`, were sought in that cache, or now make its size. */
HST_API int hst_track_count(hst_track *track, const char *name, uint64_t ticks,
                            enum hst_count_event event, uint64_t items) HST_OR_DISABLED(return 0)

/* An arrow from one span to another that begins no earlier. Either may still be open. */
HST_API int hst_tracer_flow(hst_tracer *tracer, const char *name, int64_t from_event,
                            int64_t to_event) HST_OR_DISABLED(return 0)
/* The same, between the spans that were last given these tasks. */
HST_API int hst_tracer_flow_tasks(hst_tracer *tracer, const char *name, uint64_t from_task,
                                  uint64_t to_task) HST_OR_DISABLED(return 0)

/* clang-format on */

#if defined(HST_DISABLE) && defined(__GNUC__)
#pragma GCC diagnostic pop
#endif

#ifdef __cplusplus
}
#endif

#endif
