/*
 * Reading one run's trace events, a block at a time.
 *
 * (1) A block that is in several stores comes once. One that lies outside the window is not read.
 * (2) Events come in the order in which they were stored. On each track that is the order of their
 *     ends, children before parents, unless a caller gave its times out of order.
 * (3) The spans that were open when a recorded run ended come last, as unfinished ones.
 * (4) The catalog may be released, or used for other things, between two calls.
 */
#pragma once

#include "store/model/trace_block.h"
#include "store/read/catalog.h"

enum hst_trace_detail {
    HST_TRACE_EVERYTHING,
    HST_TRACE_WITHOUT_TEXTS, /* `category`, `id_text` and `args` are NULL. */
    HST_TRACE_DURATIONS,     /* Fills `durations` in place of `events`. Implies `by_period`. */
};

struct hst_trace_request {
    const struct hst_filter *filter;
    enum hst_trace_detail detail;
    unsigned types; /* A bit for each enum hst_event_type that is wanted. 0 means all. */
    /* Takes the closed periods that start in the window, as a scan does, and not the events that
     * reach into it. */
    bool by_period;
    bool has_ended; /* The run is known or taken to have ended, though its store lacks its end. */
};

/* A thread of a recorded run, or a virtual track. No text is NULL: what is missing is "". */
struct hst_stored_track {
    int64_t number;  /* The `tid` of its events. */
    int64_t process; /* Equal for the tracks of one process of the run. */
    bool is_virtual;
    const char *pid, *tid; /* As the source spells them. */
    const char *process_name, *name, *class_name;
    struct hst_optional process_order, order;
};

struct hst_stored_block {
    int64_t period, first_ns, last_ns, events;
    struct hst_optional period_start_ns; /* Missing while the period is open. */
    int64_t number, key;
    size_t store;
};

struct hst_trace_reader {
    const struct hst_stored_run *run;
    hst_series_list series;                    /* Those that pass the filter, by number. */
    HST_ARRAY(struct hst_stored_track) tracks; /* By number. A thread with no name is not here. */
    HST_ARRAY(struct hst_stored_block) blocks; /* Those to read. The caller may sort them first. */

    /* What hst_trace_next found. It may be empty, and is good until the next call. */
    struct hst_stored_block block;
    hst_trace_events events;
    hst_span_durations durations;

    struct hst_catalog *catalog;
    struct hst_trace_request request;
    size_t blocks_read;
    bool has_read_open_spans;
    HST_ARRAY(struct hst_stored_series *) by_number;
    struct hst_stored_track nameless;
    char nameless_tid[24];
    struct hst_arena arena;
};

/* A run that the filter rules out has nothing. Close the reader whether this fails or not. */
int hst_trace_open(struct hst_catalog *catalog, const struct hst_stored_run *run,
                   const struct hst_trace_request *request, struct hst_trace_reader *out,
                   struct hst_error *err);
/* Reads the next block's events that pass the request. Returns 1, 0 at the end, or an error. */
int hst_trace_next(struct hst_trace_reader *reader, struct hst_error *err);
void hst_trace_close(struct hst_trace_reader *reader);

/* A span that ends just as the window opens is outside it, but an instant there is inside. */
static inline bool hst_event_reaches(const struct hst_trace_event *event,
                                     const struct hst_filter *window)
{
    return event->start_ns < window->until_ns &&
           (event->start_ns >= window->since_ns ||
            (hst_event_is_span(event) && hst_event_end_ns(event) > window->since_ns));
}

/* Never NULL for an event that was read. It points into `series.items`, which gives an index. */
static inline struct hst_stored_series *hst_trace_series(const struct hst_trace_reader *reader,
                                                         uint32_t number)
{
    return number < reader->by_number.count ? reader->by_number.items[number]
                                            : hst_series_find(&reader->series, number);
}

/* Never NULL. That of a thread with no name is good only until the next call. */
const struct hst_stored_track *hst_trace_track(struct hst_trace_reader *reader, int64_t tid);
