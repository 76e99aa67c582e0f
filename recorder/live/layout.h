/*
 * The live segment: a file mapping that holds all that a run has recorded and not yet committed.
 * It outlives a kill of its owner, and any process can read it.
 *
 * (1) It holds offsets from its start, not pointers. 0 is none. What an offset names is complete
 *     before the offset is stored.
 * (2) Counter cells, banks, span stacks and rings have one writer each, and take plain stores.
 * (3) A counter's cells only grow. A delta is their sum less a baseline, of which there are two,
 *     chosen by the parity of the last period. The new one is written before COMMIT.
 * (4) An op has two banks for each thread and outcome. Writers use the active one. A bank's latest
 *     call is in all its figures but the buckets, since on AMD's CPUs a store whose address depends
 *     on one reading of the clock holds up the next. A writer marks the bank, checks that it is
 *     still active, notes the new sum, adds the call before its own to its bucket, updates
 *     extremes, sum and `calls` in that order, and withdraws the mark.
 * (5) The flusher makes the other bank active, waits for marks to go, and stamps each bank that it
 *     reads with the period. It zeroes them only after COMMIT, the stamp last.
 * (6) Ring positions and the count of incidents are kept twice too, by the parity of the last
 *     snapshot's sequence number.
 * (7) Only the store knows which period and sequence were committed last. Given those two numbers,
 *     the segment says exactly what is still missing, at whatever instruction its owner died.
 * (8) Times are of the recorder's clock, unless their name ends in _wall_ns.
 *
 * A change to any of this needs a new HST_SEGMENT_VERSION.
 */
#pragma once

#include "store/file/store.h"
#include "store/model/histogram.h"

#include <limits.h>

#define HST_SEGMENT_MAGIC UINT64_C(0x31746e656d676573)
#define HST_SEGMENT_VERSION 1

/* Shared words are read and written whole, and in program order where that is said. */
#define HST_GET(word) __atomic_load_n(&(word), __ATOMIC_RELAXED)
#define HST_ACQUIRE(word) __atomic_load_n(&(word), __ATOMIC_ACQUIRE)
#define HST_SET(word, value) __atomic_store_n(&(word), value, __ATOMIC_RELAXED)
#define HST_RELEASE(word, value) __atomic_store_n(&(word), value, __ATOMIC_RELEASE)
#define HST_INCREASE(word, n) __atomic_fetch_add(&(word), n, __ATOMIC_RELAXED)
#define HST_SWAP_IF(word, expected, value)                                                         \
    __atomic_compare_exchange_n(&(word), expected, value, false, __ATOMIC_ACQ_REL, __ATOMIC_RELAXED)
/* A killed thread's stores all land, so against a kill only the compiler must keep the order. */
#define HST_IN_ORDER() __atomic_signal_fence(__ATOMIC_SEQ_CST)

enum {
    HST_ALIGNMENT = 64,
    HST_LIVE_TYPES = HST_OP + 1,
    /* A series has an index among those of its type. Tables by index have two levels. */
    HST_PAGE_ENTRIES = 256,
    HST_PAGES = 256,
    HST_INDEXES = HST_PAGES * HST_PAGE_ENTRIES,
    HST_THREAD_SLOTS = 4096,
    HST_STACK_DEPTH = 64,
    HST_ASYNC_SLOTS = 4096,
    HST_INCIDENT_SLOTS = 32,
};

/* What the recorder counts about itself. Each is stored as a counter once it is not zero. */
enum hst_tally {
    HST_LOST_BAD_NAME,
    HST_LOST_SERIES_LIMIT,
    HST_LOST_BAD_VALUE,
    HST_LOST_NO_ROOM,
    HST_LOST_REENTERED,
    HST_LOST_TRACE_EVENTS,
    HST_LOST_SATURATED,
    HST_LOST_PMU_SAMPLES,
    HST_LOST_PMU_THROTTLES,
    HST_LOST_PMU_THREADS,
    HST_LOST_CRASH_SAFETY,
    HST_TALLY_IGNORED_CALLS,
    HST_TALLY_SUPPRESSED_INCIDENTS,
    HST_TALLY_FAILED_COMMITS,
    HST_TALLIES,
    HST_TALLIES_MAX = 16, /* They take the series numbers from 1 to this. */
};

/* See (3). A counter's sum is low + (high << 32). */
struct hst_baseline {
    uint64_t low, high;
    int64_t total;
};

/* Doubles, as their bits. */
struct hst_live_gauge {
    uint64_t value; /* NaN until it is first set. */
    uint64_t min, max;
    /* The extremes that the flusher took for `held_period`, in case that is never committed. */
    uint64_t held_min, held_max;
    int64_t held_period;
    uint64_t mean, mean_ns; /* Of the values that the flusher saw on its ticks. */
};

struct hst_series_record {
    union {
        struct hst_live_gauge gauge;
        struct {
            uint64_t high; /* Shared by all threads; takes the upper half of a very large add. */
            struct hst_baseline baselines[2];
        } counter;
    };
    uint32_t description;
    uint8_t declared;     /* For the owner: 1 once it is in a snapshot, 2 with its description. */
    uint8_t is_retiring;  /* Its last handle was released. */
    int64_t ended_period; /* The period that holds the last of it, once that is known. */

    uint32_t checksum; /* Of all that follows, and of the type. */
    uint32_t size;     /* Of the texts. */
    uint64_t born;
    uint32_t number;
    char texts[]; /* The name, the labels, and the kind unless that is span, each with a NUL. */
};

struct hst_description {
    uint32_t size;
    char texts[]; /* The unit and the help, each with a NUL. */
};

#define HST_MARK_UNTIMED UINT64_MAX
#define HST_BUCKET_FULL UINT16_MAX
enum { HST_LATEST_BITS = 12, HST_LATEST_MASK = (1 << HST_LATEST_BITS) - 1 };

/* See (4). All zeros is an empty bank. */
struct hst_bank {
    _Alignas(HST_ALIGNMENT) uint64_t mark; /* 0, the duration plus 1, or HST_MARK_UNTIMED. */
    uint64_t noted_sum, sum;
    uint64_t calls; /* Their count, above HST_LATEST_BITS that hold the latest one's bucket. */
    uint64_t min;
    uint64_t notable; /* A duration from here up needs a closer look. */
    uint64_t untimed;
    int64_t stamp;
    uint32_t octaves[HST_OCTAVES]; /* Each names HST_OCTAVE_BUCKETS counts of 16 bits. */
    uint32_t carries; /* Names HST_OCTAVES offsets, each of as many counts of 64 bits. */
    struct hst_bank_call {
        uint64_t rank; /* The duration plus 1, or 0 for none. Stored last. */
        uint64_t end;  /* Times 2, plus 1 if it has an id. */
        uint64_t id;
    } slowest[HST_SLOWEST_KEPT]; /* In no order. */
};

/* Each period a bank passes between a writer's cache and the flusher's. So its misses overlap. */
static inline void hst_bank_prefetch(const struct hst_bank *bank)
{
    for (size_t at = 0; at < sizeof(*bank); at += HST_ALIGNMENT)
        __builtin_prefetch((const char *)bank + at);
}

struct hst_op_banks {
    struct hst_bank banks[2];
};

/* An entry of a thread's page of ops. Each offset names a struct hst_op_banks. */
struct hst_op_offsets {
    uint32_t outcomes[HST_OUTCOMES];
};

/* A span that has begun. `start` is stored last, and is 0 while the rest changes. */
struct hst_open_frame {
    uint64_t start, id;
    uint64_t fields; /* Its op and HST_RING_HAS_ID, as in a ring. 0 frees an async slot. */
    int64_t tid;     /* Of an async span. */
};

/*
 * A ring is a power of two of these. A span is one, or two if it has an id or lasts 2^32 ns.
 *
 *     span         first: its start    second: the fields below
 *     thread exit  first: its tid      second: HST_RING_THREAD_EXIT | HST_RING_EXTENDED
 *     extension    first: the id       second: HST_RING_EXTENSION | the whole duration
 *
 * The extension of a thread's exit holds its name. The spans before an exit are that thread's.
 * An activity record is a span with HST_RING_DETAILED, and the size of its details in place of a
 * short duration. They follow in more extensions; see details.h.
 */
struct hst_ring_slot {
    uint64_t first, second;
};

enum { HST_RING_OP_SHIFT = 32, HST_RING_OUTCOME_SHIFT = 48, HST_RING_DEPTH_SHIFT = 51 };
enum { HST_RING_DEPTH_UNKNOWN = 127 };
#define HST_RING_DETAILED (UINT64_C(1) << 58)
#define HST_RING_HAS_ID (UINT64_C(1) << 59)
#define HST_RING_ASYNC (UINT64_C(1) << 60)
#define HST_RING_EXTENDED (UINT64_C(1) << 61)
#define HST_RING_THREAD_EXIT (UINT64_C(1) << 62)
#define HST_RING_EXTENSION (UINT64_C(1) << 63)

static inline uint32_t hst_ring_op(uint64_t fields)
{
    return (uint16_t)(fields >> HST_RING_OP_SHIFT);
}

static inline uint32_t hst_ring_depth(uint64_t fields)
{
    return fields >> HST_RING_DEPTH_SHIFT & HST_RING_DEPTH_UNKNOWN;
}

/* A position in a ring: spans written in the upper half, slots in the lower. Each half wraps. */
struct hst_ring_cursor {
    uint64_t position;
    uint64_t lost; /* Spans before it that were never stored. */
};

/* It passes from a thread that exits to the next one, with its cells intact. */
struct hst_thread_slot {
    _Alignas(HST_ALIGNMENT) uint64_t ring_head; /* Stored after the slots that it covers. */
    uint32_t depth;
    uint32_t ring;
    int64_t tid;
    uint64_t name[2];
    uint32_t has_details; /* Set before the ring takes its first record of more than two slots. */
    _Alignas(HST_ALIGNMENT) struct hst_ring_cursor cursors[2]; /* See (6). */
    /* The flusher's: how far it has read and when, and when it expects to read again. */
    uint32_t ring_drained;
    uint64_t ring_drained_at, ring_due;
    _Alignas(HST_ALIGNMENT) struct hst_open_frame stack[HST_STACK_DEPTH];
    uint32_t counter_pages[HST_PAGES]; /* Of 64-bit cells. */
    uint32_t op_pages[HST_PAGES];      /* Of struct hst_op_offsets. */
};

struct hst_incident_slot {
    uint64_t ticket; /* Its number in the run, from 1. Stored last. */
    uint32_t kind;
    uint16_t has_duration, has_id;
    int64_t tid;
    uint64_t time, duration, id;
    char name[208];
};

/* Where the period after a given one starts. Chosen by that one's parity. */
struct hst_period_start {
    int64_t generation;
    uint64_t time;
    int64_t time_wall_ns;
    struct hst_baseline tallies[HST_TALLIES_MAX];
};

/* Tells a process from any other that has had its pid. */
struct hst_process_identity {
    int64_t pid;
    uint64_t pid_namespace, start_ticks;
    char boot_id[40];
};

/* Never changes. */
struct hst_segment_facts {
    char run_id[24];
    int64_t pid; /* That of the owner, or of the program that it watches. */
    struct hst_process_identity owner;
    int64_t start_wall_ns, period_ns;
    int64_t incident_before_ns, incident_after_ns, incident_gap_ns;
    uint64_t clock_multiplier;
    uint32_t ring_slots; /* 0 if tracing is off. */
    uint16_t keeps_all_spans, from_outside;
    struct hst_file_identity store_folder;
    char node[256], program[256];
    char labels[8192];
    char store_path[PATH_MAX];
    char oom_file[1024]; /* Where the cgroup counts its OOM kills, or "". */
};

/* Figures that were read about once a second, each plus 1 so that 0 is unknown. */
struct hst_last_seen {
    uint64_t time;
    uint64_t rss_bytes, cgroup_bytes, cgroup_limit_bytes, oom_kills;
};

/* See recorder/activity/switches.h. */
struct hst_activity_choice {
    uint64_t kinds;
    char filter[1024];
    uint64_t checksum;
};

struct hst_activity_switches {
    struct hst_activity_choice asked; /* By the operator. */
    uint64_t answered;                /* The checksum of the choice that is in force. */
    uint64_t program_kinds;
};

struct hst_segment_header {
    uint64_t magic; /* Stored last. */
    uint64_t version;
    uint64_t checksum; /* Of the facts. */
    struct hst_segment_facts facts;

    struct hst_store_identity store; /* Its id is "" until the store has been opened. */
    /* Stored after COMMIT, so they may be one behind; see (7). */
    int64_t committed_period, committed_sequence;
    uint64_t committed_checksum; /* Of those two. It tells a restored store from damage here. */
    int64_t closed_period;       /* The last that has its baselines, committed or not. */
    struct hst_period_start period_starts[2];
    uint64_t incidents_taken[2];
    int64_t wall_offset_ns; /* From the recorder's clock to the wall clock. */
    struct hst_last_seen last_seen;
    uint32_t was_stopped;
    uint32_t wait_status; /* Plus 1. From the owner as it exits, or from its parent. */
    struct hst_activity_switches activity;

    uint64_t tallies[HST_TALLIES_MAX];
    uint64_t incident_count, incidents_committed;
    struct hst_incident_slot incidents[HST_INCIDENT_SLOTS];

    uint32_t async_frames; /* Names HST_ASYNC_SLOTS frames. */
    uint32_t thread_count;
    uint32_t highest_indexes[HST_LIVE_TYPES];
    uint32_t series_pages[HST_LIVE_TYPES][HST_PAGES]; /* Of offsets of records. */
    uint32_t threads[HST_THREAD_SLOTS];
};

_Static_assert(HST_BUCKETS <= 1 << HST_LATEST_BITS, "a bucket's number must fit below the count");
_Static_assert(HST_TALLIES <= HST_TALLIES_MAX, "the tallies must fit the segment");

static inline uint64_t hst_bits_of(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof(bits));
    return bits;
}

static inline double hst_double_of(uint64_t bits)
{
    double value;
    memcpy(&value, &bits, sizeof(value));
    return value;
}
