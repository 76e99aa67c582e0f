/*
 * What an accelerator and its runtime did, from any vendor's callback. Each record feeds an op of
 * its kind in the process's own run, and is traced. See docs/activity.md.
 *
 * Any thread may call any function, but no signal handler may. After a thread's first use of a
 * name, recording takes no lock, allocates nothing and keeps errno.
 */
#ifndef HINDSTAT_ACTIVITY_H
#define HINDSTAT_ACTIVITY_H

#include <hindstat/hindstat.h>

#ifdef __cplusplus
extern "C" {
#endif

#if defined(HST_DISABLE) && defined(__GNUC__)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
#endif

/* A set of kinds is their bitwise or. */
enum hst_activity_kind {
    HST_ACTIVITY_API = 1,
    HST_ACTIVITY_KERNEL = 2,
    HST_ACTIVITY_MEMCPY = 4,
    HST_ACTIVITY_COMM = 8,
    HST_ACTIVITY_MARKER = 16
};

#define HST_ACTIVITY_ALL 31U /* Those above. It grows with them. */

enum hst_activity_flag {
    HST_ACTIVITY_ON_DEVICE = 1, /* It ran on `device` and `stream`, and not on a thread. */
    HST_ACTIVITY_ASYNC = 2,     /* It need not nest, and may end on another thread. */
    HST_ACTIVITY_INSTANT = 4,   /* A moment, at `start_ns`. It feeds a counter. */
    /* For records that come in bursts: the call waits, up to 250 ms, for room in the trace. */
    HST_ACTIVITY_MAY_WAIT = 8
};

#define HST_NO_STREAM UINT64_MAX

enum hst_field_type { HST_FIELD_SIGNED, HST_FIELD_UNSIGNED, HST_FIELD_REAL, HST_FIELD_TEXT };

/* One of a record's other fields, which become its `args`. Make it with hst_field_TYPE. */
struct hst_field {
    const char *key;
    uint64_t type; /* An hst_field_type. */
    union {
        int64_t as_signed;
        uint64_t as_unsigned;
        double as_real;
        const char *as_text;
    } value;
};

/* Set `size`, and leave what you do not have at zero. Nothing is kept after the call. */
struct hst_activity {
    uint64_t size;  /* sizeof(struct hst_activity) */
    uint32_t kind;  /* One hst_activity_kind. */
    uint32_t flags; /* Any hst_activity_flag. */
    const char *name;
    const char *labels;       /* Of its op, as for hst_op_get: "domain=loader". */
    const char *category;     /* Such as the level of an API call. */
    int64_t start_ns, end_ns; /* By CLOCK_REALTIME, the default of CUPTI and MSPTI. */
    int64_t tid;              /* 0 for the calling thread. */
    uint64_t device;          /* Below 1024. */
    uint64_t stream;          /* Or HST_NO_STREAM. */
    uint64_t correlation;     /* What a launch and its kernel share. 0 for none. */
    uint64_t id;              /* Of a marker or a request. 0 for none. */
    const struct hst_field *fields;
    uint32_t field_count;
    uint32_t outcome; /* An hst_outcome. */
    uint64_t opaque[2];
};

/* clang-format off */

/* A record that makes no sense, such as one that ends before it starts, is counted as lost. */
HST_API void hst_activity_record(const struct hst_activity *activity) HST_OR_DISABLED()
/* Counts records that the vendor's library says it has dropped. */
HST_API void hst_activity_dropped(uint64_t records) HST_OR_DISABLED()

/*
 * For what the library is to time. While it is open, `stuck` and `postmortem` show it. The end
 * takes the same struct or a copy, and does not read `name` and `labels` again. The outcome and the
 * fields may be set in between.
 */
HST_API void hst_activity_begin(struct hst_activity *activity) HST_OR_DISABLED()
HST_API void hst_activity_end(struct hst_activity *activity) HST_OR_DISABLED()

/*
 * ---- Switches. ----
 *
 * A record is kept if both these and the operator's settings let it through. At first all pass.
 * These may be set before hst_start, and last across stop, start and fork.
 */

/* From here on, these kinds and no others. Unknown ones give HST_EINVAL; the rest still start. */
HST_API int hst_activity_start(uint32_t kinds) HST_OR_DISABLED(return 0)
HST_API void hst_activity_stop(void) HST_OR_DISABLED()
/* The kinds that are kept now: what to ask of the vendor's library. 0 while the recorder is off. */
HST_API uint32_t hst_activity_kinds(void) HST_OR_DISABLED(return 0)
/*
 * Replaces the filter on names; NULL takes it away. It is a list of [KIND=][-]GLOB, such as
 * "kernel=gemm*,api=-cudaGet*". A name must match none of its kind's globs that have a minus, and
 * one of the others if there are any. After HST_EINVAL the filter is as it was.
 */
HST_API int hst_activity_filter(const char *filter) HST_OR_DISABLED(return 0)

static inline struct hst_field hst_field_signed(const char *key, int64_t value)
{
    struct hst_field field = {key, HST_FIELD_SIGNED, {value}};
    return field;
}

static inline struct hst_field hst_field_unsigned(const char *key, uint64_t value)
{
    struct hst_field field = {key, HST_FIELD_UNSIGNED, {0}};
    field.value.as_unsigned = value;
    return field;
}

static inline struct hst_field hst_field_real(const char *key, double value)
{
    struct hst_field field = {key, HST_FIELD_REAL, {0}};
    field.value.as_real = value;
    return field;
}

/* With a NULL text, the field is left out. */
static inline struct hst_field hst_field_text(const char *key, const char *text)
{
    struct hst_field field = {key, HST_FIELD_TEXT, {0}};
    field.value.as_text = text;
    return field;
}

/* clang-format on */

#if defined(HST_DISABLE) && defined(__GNUC__)
#pragma GCC diagnostic pop
#endif

#ifdef __cplusplus
}
#endif

#endif
