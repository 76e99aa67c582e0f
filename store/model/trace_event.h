/*
 * The one model of a trace event, whether it was recorded, timed by a caller, or imported.
 *
 * (1) Every event feeds a series, which also names it: a span feeds an op, a point or a size sets a
 *     gauge, and the others add to a counter. An unfinished span names its op, but is no call.
 * (2) An event lies on a track. `tid` is the number of one of the run's virtual tracks if it has
 *     any, and otherwise a thread of its process.
 * (3) Device activity is a span whose op has such a kind, with a device, stream or correlation id.
 * (4) A flow ties together the spans that are open around its events. Those have one series,
 *     category and id. An id may be used again after its flow has ended.
 * (5) Beyond series, track and times, all zeros is a plain span.
 */
#pragma once

#include "store/base/numbers.h"
#include "store/model/snapshot.h"

enum {
    HST_DEPTH_UNKNOWN = UINT8_MAX, /* The times tell how it nests. */
    HST_EVENT_TEXT_MAX = 1 << 20,
    HST_EVENT_TICK_BITS = 10,
};

enum hst_event_type {
    HST_EVENT_SPAN,
    HST_EVENT_UNFINISHED, /* Its duration is its age when its run ended. */
    HST_EVENT_INSTANT,
    HST_EVENT_POINT, /* Of a counter track. */
    HST_EVENT_PUSH,
    HST_EVENT_POP,
    HST_EVENT_HIT,
    HST_EVENT_MISS,
    HST_EVENT_SIZE,
    HST_EVENT_FLOW_START,
    HST_EVENT_FLOW_STEP,
    HST_EVENT_FLOW_END,
    HST_EVENT_TYPES,
};

enum hst_event_scope {
    HST_SCOPE_TRACK,
    HST_SCOPE_PROCESS,   /* Of an instant. */
    HST_SCOPE_GLOBAL,    /* Of an instant. */
    HST_SCOPE_NEXT_SPAN, /* Of a flow that ends in the next span to begin on the track. */
};

/* In the order of the enum, and ends with NULL. */
extern const char *const hst_event_type_names[];

struct hst_trace_event {
    uint32_t series;
    uint8_t type, scope, outcome;
    uint8_t depth; /* The spans that were open around it on its track. */
    bool is_async; /* It need not nest within the other spans of its track. */
    /* Which tick of that nanosecond it is, by a caller's clock that is faster than 1 GHz. */
    uint16_t start_tick, end_tick;
    int64_t tid; /* Of the thread that ended it; see (2). */
    int64_t start_ns, duration_ns;
    struct hst_optional id; /* The bits of an unsigned number. */
    struct hst_optional device, stream, correlation;
    double value; /* The level of a point or a size; the items pushed, popped, hit or missed. */

    /* Each is NULL, or has at most HST_EVENT_TEXT_MAX bytes. */
    const char *category;
    const char *id_text; /* An id that is not a decimal number below 2^64. */
    const char *args;    /* JSON of any shape. */
};

typedef HST_ARRAY(struct hst_trace_event) hst_trace_events;

/* What percentiles need of a finished span. */
struct hst_span_duration {
    uint32_t series;
    uint8_t outcome;
    int64_t duration_ns;
};

typedef HST_ARRAY(struct hst_span_duration) hst_span_durations;

static inline int64_t hst_event_end_ns(const struct hst_trace_event *event)
{
    return hst_add(event->start_ns, event->duration_ns);
}

static inline bool hst_event_is_span(const struct hst_trace_event *event)
{
    return event->type <= HST_EVENT_UNFINISHED;
}

static inline bool hst_event_has_value(const struct hst_trace_event *event)
{
    return event->type >= HST_EVENT_POINT && event->type <= HST_EVENT_SIZE;
}

/* The type of the series that such an event feeds; see (1). */
enum hst_series_type hst_event_series_type(enum hst_event_type type);
