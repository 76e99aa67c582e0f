/*
 * A snapshot is all that one run saw in one period, as a plain value. Whatever produces records
 * produces snapshots, and one writer stores them.
 *
 * (1) It owns all that it points to, through its arena.
 * (2) Each series that it refers to is declared in it, or in an earlier snapshot of the run.
 * (3) One that is made while its period is still open has no rows: only declarations, trace
 *     blocks and incidents.
 * (4) Times are nanoseconds since the epoch. Durations come from a monotonic clock.
 */
#pragma once

#include "store/base/arena.h"
#include "store/base/array.h"
#include "store/base/system.h"
#include "store/model/series.h"

enum { HST_SLOWEST_KEPT = 3 };

enum hst_run_state { HST_RUNNING, HST_EXITED, HST_DIED, HST_IMPORTED, HST_UNKNOWN };

/* A run that stores nothing for two periods and this long, for a commit that waits, is silent. */
#define HST_SILENCE_NS (5 * HST_SECOND)

enum hst_tier {
    HST_TIER_FINE,
    HST_TIER_MINUTE,
    HST_TIER_HOUR,
    HST_TIER_SIX_HOURS, /* With these, a day in another time zone is 9 slices, and not 24. */
    HST_TIER_DAY,
    HST_TIERS,
};

enum hst_incident_kind { HST_INCIDENT_STALL, HST_INCIDENT_TRIGGER, HST_INCIDENT_SLOW };

/* The periods of a rollup all start within one of these, counted in UTC. */
extern const int64_t hst_tier_lengths_ns[HST_TIERS];
extern const char *const hst_run_state_names[];
extern const char *const hst_incident_kind_names[];

/* An integer that may be missing. All zeros is missing. */
struct hst_optional {
    int64_t value;
    bool present;
};

static inline struct hst_optional hst_present(int64_t value)
{
    return (struct hst_optional){.value = value, .present = true};
}

/* How a run ended, as far as there is evidence. */
struct hst_ending {
    struct hst_optional exit_status, signal;
    struct hst_optional oom_kills; /* In its cgroup, after it was last seen alive. */
    struct hst_optional rss_bytes, cgroup_bytes, cgroup_limit_bytes; /* When last seen alive. */
    struct hst_optional recovered_ns; /* When its last period was taken from its segment. */
    const char *damage;               /* What that segment could not give, or NULL. */
};

/* One start of one process. */
struct hst_run {
    char id[HST_ID_LENGTH + 1];
    const char *node;
    int64_t pid;
    const char *program;
    const char *labels;   /* A JSON object with sorted keys. */
    const char *live_dir; /* Where its segment lies, or NULL if that is not a file. */
    int64_t start_ns;
    int64_t period_ns; /* As configured. */
    bool from_outside; /* Another process recorded it, by watching. */
    bool caller_timed; /* While it is running, a rollback may still take its periods back. */

    enum hst_run_state state;
    struct hst_ending ending;
};

/* A range of a run's periods: one in the fine tier, more in a rollup. */
struct hst_slice {
    enum hst_tier tier;
    int64_t period, last_period; /* From 1. */
    int64_t generation;          /* The resets before it. */
    int64_t start_ns, end_ns, duration_ns;
};

struct hst_counter_row {
    uint32_t series;
    int64_t delta, total;
};

struct hst_gauge_row {
    uint32_t series;
    double last, min, mean, max;
    int64_t weight_ns; /* The time over which `mean` was taken. */
};

struct hst_slow_call {
    int64_t duration_ns;
    int64_t time_ns;        /* When it ended. */
    struct hst_optional id; /* The bits of an unsigned number. */
};

struct hst_op_row {
    uint32_t series;
    enum hst_outcome outcome;
    int64_t calls;
    int64_t count, total_ns, min_ns, max_ns; /* Of the calls that were timed. */
    const void *histogram;
    size_t histogram_size;
    size_t slowest_count;
    struct hst_slow_call slowest[HST_SLOWEST_KEPT]; /* Slowest first. */
};

/* As the kernel gave it: not scaled for multiplexing. */
struct hst_pmu_row {
    uint32_t series;
    int64_t value, enabled_ns, running_ns;
};

struct hst_frame {
    const char *function; /* As the symbol table has it, or "" if it has no name. */
    const char *module;   /* The file's path, or "". */
    const char *build_id; /* Hexadecimal, or "". */
    uint64_t address;     /* As the module's ELF file counts addresses. */
};

/* The samples of one thread with one stack. Rows that turn out equal are added up when stored. */
struct hst_sample_row {
    uint32_t series;
    int64_t tid;
    const uint32_t *stack; /* Indexes in the snapshot's `frames`, outermost first. */
    size_t depth;
    int64_t samples;
    int64_t weight; /* In the event's own unit. */
};

/* Trace events, packed by store/model/trace_block.h. */
struct hst_block_row {
    int64_t first_ns, last_ns; /* The earliest start and the latest end. */
    int64_t events;
    const void *data;
    size_t size;
};

struct hst_thread_name {
    int64_t tid;
    char name[16];
};

/* A process that a caller made up, or that an imported file names. */
struct hst_virtual_process {
    int64_t number;
    const char *pid;  /* As its source spells it: "7", "GPU 0". NULL if it has none. */
    const char *name; /* NULL if it has none. */
    struct hst_optional order;
};

struct hst_virtual_track {
    int64_t number;  /* The `tid` of its events. */
    int64_t process; /* The number of a virtual process. */
    const char *tid; /* As its source spells it. NULL if it has none, as with the next two. */
    const char *name;
    const char *class_name; /* What tracks of one sort share: "cube", "dma". */
    struct hst_optional order;
};

struct hst_open_span {
    uint32_t series;
    int64_t tid;
    struct hst_optional depth; /* Missing for a span that may end on another thread. */
    int64_t age_ns;            /* At the end of the period. */
    struct hst_optional id;
};

struct hst_incident {
    enum hst_incident_kind kind;
    const char *name; /* The watchdog, the trigger's reason, or the op. */
    int64_t time_ns;
    int64_t tid;
    struct hst_optional duration_ns, id;
    int64_t pin_from_ns, pin_to_ns; /* The trace events in this range are kept for it. */
};

struct hst_snapshot {
    struct hst_run run;
    int64_t sequence;    /* The run's snapshots count from 1, so that a retry is recognised. */
    bool self_contained; /* It declares all its series, so it needs no earlier snapshot. */
    bool closes_period;
    struct hst_slice slice;

    HST_ARRAY(struct hst_series) series; /* New, or with a new description or status. */
    HST_ARRAY(uint32_t) ended_series;    /* This period is their last. */
    HST_ARRAY(struct hst_thread_name) threads;
    HST_ARRAY(struct hst_virtual_process) processes; /* New or changed, as are the tracks. */
    HST_ARRAY(struct hst_virtual_track) tracks;

    HST_ARRAY(struct hst_counter_row) counters;
    HST_ARRAY(struct hst_gauge_row) gauges;
    HST_ARRAY(struct hst_op_row) ops;
    HST_ARRAY(struct hst_pmu_row) pmu_counts;
    HST_ARRAY(struct hst_frame) frames;
    HST_ARRAY(struct hst_sample_row) samples;
    HST_ARRAY(struct hst_open_span) open_spans;
    HST_ARRAY(struct hst_block_row) blocks;
    HST_ARRAY(struct hst_incident) incidents;

    struct hst_arena arena;
};

/* These copy the texts. They return 0 or HST_ENOMEM. */
int hst_run_copy(struct hst_run *out, const struct hst_run *run, struct hst_arena *arena);
int hst_series_copy(struct hst_series *out, const struct hst_series *series,
                    struct hst_arena *arena);
int hst_snapshot_declare(struct hst_snapshot *snapshot, const struct hst_series *series);
int hst_snapshot_add_process(struct hst_snapshot *snapshot,
                             const struct hst_virtual_process *process);
int hst_snapshot_add_track(struct hst_snapshot *snapshot, const struct hst_virtual_track *track);

/* Takes the exit status or the signal from a status as `wait` gives it. */
void hst_ending_set_wait_status(struct hst_ending *ending, int wait_status);
/* Slowest first. Ties go to the earlier call, so that the order of merging does not matter. */
int hst_compare_calls(const struct hst_slow_call *a, const struct hst_slow_call *b);
/* Keeps the call if it is among the row's slowest. */
void hst_op_row_offer(struct hst_op_row *row, const struct hst_slow_call *call);
/* Leaves it empty, and ready to be filled again. */
void hst_snapshot_free(struct hst_snapshot *snapshot);
