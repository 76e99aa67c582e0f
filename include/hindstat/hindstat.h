/*
 * hindstat: record counters, gauges, latencies and spans into a SQLite store.
 *
 * Any thread may call any function, but no signal handler may. The library never prints, exits
 * or installs a signal handler. After a thread's first use of a handle, recording takes no lock,
 * allocates nothing and keeps errno. While the recorder is off, recording does nothing.
 *
 * Define HST_DISABLE to compile every call away; the library is then not needed to link.
 */
#ifndef HINDSTAT_HINDSTAT_H
#define HINDSTAT_HINDSTAT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define HST_VERSION "1.0.0"

/* These two macros are private. Each function is declared with the body that it has under
 * HST_DISABLE. */
#if defined(HST_DISABLE)
#define HST_API static inline
#define HST_OR_DISABLED(body)                                                                      \
    {                                                                                              \
        body;                                                                                      \
    }
#elif defined(__GNUC__) && !defined(__clang__)
#define HST_API __attribute__((visibility("default"), noplt))
#define HST_OR_DISABLED(body) ;
#elif defined(__GNUC__)
#define HST_API __attribute__((visibility("default")))
#define HST_OR_DISABLED(body) ;
#else
#define HST_API
#define HST_OR_DISABLED(body) ;
#endif

#if defined(HST_DISABLE) && defined(__GNUC__)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
#endif

enum hst_error_code {
    HST_EINVAL = -1,  /* A bad argument or setting. */
    HST_ENOMEM = -2,  /* Out of memory. */
    HST_EIO = -3,     /* The disk is full or failing. */
    HST_EACCESS = -4, /* The path is missing, forbidden, or on a network filesystem. */
    HST_EFORMAT = -5, /* The file is not a store, is damaged, or is too new. */
    HST_EBUSY = -6,   /* A bounded wait ran out. The data is kept and tried again. */
    HST_ESTATE = -7   /* The call does not fit the recorder's state. */
};

/* Only HST_FAIL and HST_TIMEOUT are failures. Any other number is taken as HST_FAIL. */
enum hst_outcome { HST_OK, HST_FAIL, HST_TIMEOUT, HST_FULL, HST_EMPTY };

typedef struct hst_counter hst_counter;
typedef struct hst_gauge hst_gauge;
typedef struct hst_op hst_op;
typedef struct hst_hook hst_hook;
typedef struct hst_watchdog hst_watchdog;

/* Opaque values. All zeros is a span that records nothing. */
typedef struct hst_span {
    uint64_t opaque[2];
} hst_span;

typedef struct hst_async {
    uint64_t opaque[3];
} hst_async;

/*
 * Set `size`, and leave what you do not need at zero. Text has the syntax of the environment
 * variable of the same name, and is copied. The config file and the environment overrule these.
 */
struct hst_options {
    uint64_t size; /* sizeof(struct hst_options) */
    uint64_t period_ms;
    uint64_t ring_bytes;   /* The trace ring of each thread. */
    uint64_t ignore_first; /* hst_op_ignore_first, for every op. */
    uint64_t period_calls; /* hst_op_end_period_after, for every op. */
    const char *db;
    const char *config;
    const char *node;
    const char *labels;
    const char *live_dir;
    const char *trace;
    const char *families;
    const char *pmu_events;
    const char *pmu_sample;
};

/* clang-format off */

/* ---- The run. These return 0, or an hst_error_code and set hst_last_error. ---- */

/* NULL means defaults, then the config file, then the environment. */
HST_API int hst_start(const struct hst_options *options) HST_OR_DISABLED(return 0)
/* Ends the period now. Returns when it is committed, or with an error after 5 seconds. */
HST_API int hst_flush(void) HST_OR_DISABLED(return 0)
/* Flushes, then totals restart at 0 in a new generation. Gauges stay. */
HST_API int hst_reset(void) HST_OR_DISABLED(return 0)
/* Flushes and ends the run. A normal exit does it too. */
HST_API int hst_stop(void) HST_OR_DISABLED(return 0)
/* This thread's latest error, or "". Good until the thread's next call that fails. */
HST_API const char *hst_last_error(void) HST_OR_DISABLED(return "")

/*
 * ---- Series. ----
 *
 * `labels` is NULL or "peer=gpu42,nic=0", in any order; a backslash escapes , = and itself. The
 * same name and labels give the same series. A handle is never NULL, may be got before hst_start,
 * and stays good across stop, start and fork until it is released as often as it was got. A bad
 * name or the series limit gives a handle to `hindstat.overflow`, and sets hst_last_error.
 *
 * The describe calls attach a unit ("bytes", "ns") and help text; either may be NULL. A series
 * keeps its first description.
 */

HST_API hst_counter *hst_counter_get(const char *name, const char *labels)
    HST_OR_DISABLED(static uint64_t none; return (hst_counter *)&none)
HST_API void hst_counter_describe(hst_counter *counter, const char *unit, const char *help)
    HST_OR_DISABLED()
HST_API void hst_counter_release(hst_counter *counter) HST_OR_DISABLED()
HST_API void hst_counter_add(hst_counter *counter, uint64_t n) HST_OR_DISABLED()
/* For a total that is kept elsewhere. A drop is a restart from 0. */
HST_API void hst_counter_observe(hst_counter *counter, uint64_t total) HST_OR_DISABLED()
/* The total since the start or the last reset; 0 while off. Takes a lock. */
HST_API uint64_t hst_counter_value(hst_counter *counter) HST_OR_DISABLED(return 0)

HST_API hst_gauge *hst_gauge_get(const char *name, const char *labels)
    HST_OR_DISABLED(static uint64_t none; return (hst_gauge *)&none)
HST_API void hst_gauge_describe(hst_gauge *gauge, const char *unit, const char *help)
    HST_OR_DISABLED()
HST_API void hst_gauge_release(hst_gauge *gauge) HST_OR_DISABLED()
/* A value that is not finite is counted as lost, and leaves the gauge as it was. */
HST_API void hst_gauge_set(hst_gauge *gauge, double value) HST_OR_DISABLED()
HST_API void hst_gauge_add(hst_gauge *gauge, double change) HST_OR_DISABLED()

HST_API hst_op *hst_op_get(const char *name, const char *labels)
    HST_OR_DISABLED(static uint64_t none; return (hst_op *)&none)
HST_API void hst_op_describe(hst_op *op, const char *help) HST_OR_DISABLED()
HST_API void hst_op_release(hst_op *op) HST_OR_DISABLED()
/* A call that the caller timed. The id is kept if it is among the period's three slowest. */
HST_API void hst_op_record(hst_op *op, uint64_t duration_ns, enum hst_outcome outcome)
    HST_OR_DISABLED()
HST_API void hst_op_record_id(hst_op *op, uint64_t duration_ns, enum hst_outcome outcome,
                              uint64_t id) HST_OR_DISABLED()
/* A call that was not timed. */
HST_API void hst_op_count(hst_op *op, enum hst_outcome outcome) HST_OR_DISABLED()
/* Leaves the op's first `calls` calls of each run out, and counts them as ignored. */
HST_API void hst_op_ignore_first(hst_op *op, uint64_t calls) HST_OR_DISABLED()
/* Asks for the period to end each time the op has had `calls` calls in it. 0 turns that off. */
HST_API void hst_op_end_period_after(hst_op *op, uint64_t calls) HST_OR_DISABLED()

/* ---- Spans: timed by the library, counted in their op, and traced. ---- */

/* These nest, and end on the thread that began them. The id is a request or sequence number. */
HST_API hst_span hst_begin(hst_op *op) HST_OR_DISABLED(hst_span none = {{0}}; return none)
HST_API hst_span hst_begin_id(hst_op *op, uint64_t id)
    HST_OR_DISABLED(hst_span none = {{0}}; return none)
HST_API void hst_end(hst_span span, enum hst_outcome outcome) HST_OR_DISABLED()

/* These overlap freely, and end on any thread. */
HST_API hst_async hst_async_begin(hst_op *op, uint64_t id)
    HST_OR_DISABLED(hst_async none = {{0}}; return none)
HST_API void hst_async_end(hst_async span, enum hst_outcome outcome) HST_OR_DISABLED()

/*
 * ---- Hooks. ----
 *
 * A hook runs on the flusher thread every `interval_ms`, or just before each snapshot. It may
 * record, and should be quick. It lasts across stop, start and fork, and runs for the snapshot at
 * exit too, so remove it before `context` goes away.
 */

#define HST_BEFORE_SNAPSHOT 0

/* Returns NULL, and sets hst_last_error, if it fails. */
HST_API hst_hook *hst_hook_add(uint64_t interval_ms, void (*call)(void *context), void *context)
    HST_OR_DISABLED(static uint64_t none; return (hst_hook *)&none)
/* On return the hook is not running, unless it is the caller, and will not run again. */
HST_API void hst_hook_remove(hst_hook *hook) HST_OR_DISABLED()

/*
 * ---- Incidents. ----
 *
 * An incident is stored at once, with the trace events before and after it. Those from one source
 * are rate-limited.
 */

HST_API void hst_trigger(const char *reason) HST_OR_DISABLED()

/*
 * Going `timeout_ms` without a beat is an incident, once for each stall. `on_stall` may be NULL;
 * it runs as a hook does. Returns NULL, and sets hst_last_error, if it fails. The other two
 * accept NULL. In a forked child a watchdog waits for its first beat.
 */
HST_API hst_watchdog *hst_watchdog_start(const char *name, uint64_t timeout_ms,
                                         void (*on_stall)(void *context), void *context)
    HST_OR_DISABLED(static uint64_t none; return (hst_watchdog *)&none)
HST_API void hst_watchdog_beat(hst_watchdog *watchdog) HST_OR_DISABLED()
HST_API void hst_watchdog_stop(hst_watchdog *watchdog) HST_OR_DISABLED()

/*
 * For a parent, which need not be recording: notes the status that `wait` gave for a child, as
 * evidence for its post-mortem. Returns 0 also if the child left nothing to recover.
 */
HST_API int hst_child_ended(int pid, int wait_status) HST_OR_DISABLED(return 0)

#if defined(HST_DISABLE) && defined(__GNUC__)
#pragma GCC diagnostic pop
#endif

#if defined(__GNUC__) && !defined(HST_DISABLE)
/*
 * Private. With these, a span makes no call while the recorder is off, and an add to a counter
 * makes none while it is on. They bind no later library: a limit of 0 sends every add to it.
 */
struct hst_private_thread {
    uint32_t limits[4];
    uint64_t **counters;
};

/* clang-format on */

extern int hst_private_recording __attribute__((visibility("default")));
extern __thread struct hst_private_thread *hst_private_self
    __attribute__((visibility("default"), tls_model("initial-exec")));

static inline void hst_private_add(hst_counter *counter, uint64_t n)
{
    const struct hst_private_thread *self = hst_private_self;
    uintptr_t place = (uintptr_t)counter;
    uint32_t limit = __atomic_load_n(self->limits, __ATOMIC_RELAXED);
    if (__builtin_expect(place < limit && !(n >> 32), 1)) {
        uint64_t *cell = __atomic_load_n(&self->counters[place], __ATOMIC_RELAXED);
        if (__builtin_expect(!!cell, 1)) {
            __atomic_store_n(cell, __atomic_load_n(cell, __ATOMIC_RELAXED) + n, __ATOMIC_RELAXED);
            return;
        }
    }
    hst_counter_add(counter, n);
}

static inline hst_span hst_private_begin(hst_op *op)
{
    hst_span none = {{0, 0}};
    return __atomic_load_n(&hst_private_recording, __ATOMIC_RELAXED) ? hst_begin(op) : none;
}

static inline hst_span hst_private_begin_id(hst_op *op, uint64_t id)
{
    hst_span none = {{0, 0}};
    return __atomic_load_n(&hst_private_recording, __ATOMIC_RELAXED) ? hst_begin_id(op, id) : none;
}

static inline void hst_private_end(hst_span span, enum hst_outcome outcome)
{
    if (span.opaque[0])
        hst_end(span, outcome);
}

#define hst_counter_add(counter, n) hst_private_add(counter, n)
#define hst_begin(op) hst_private_begin(op)
#define hst_begin_id(op, id) hst_private_begin_id(op, id)
#define hst_end(span, outcome) hst_private_end(span, outcome)
#endif

#ifdef __GNUC__
/*
 * A span that ends with the enclosing block (GCC and Clang):
 *
 *     HST_SCOPE(scope, op);
 *     if (failed)
 *         scope.outcome = HST_FAIL;
 */
#define HST_SCOPE(name, op) HST_PRIVATE_SCOPE(name, hst_begin(op))
#define HST_SCOPE_ID(name, op, id) HST_PRIVATE_SCOPE(name, hst_begin_id(op, id))
#define HST_PRIVATE_SCOPE(name, span)                                                              \
    struct hst_scope name __attribute__((cleanup(hst_private_end_scope), unused)) = {span, HST_OK}

struct hst_scope {
    hst_span span;
    enum hst_outcome outcome;
};

static inline void hst_private_end_scope(const struct hst_scope *scope)
{
    hst_end(scope->span, scope->outcome);
}
#endif

#ifdef __cplusplus
}
#endif

#endif
