/*
 * Going through the trace events that a task asks for, a run at a time.
 *
 * (1) An event is in a window if it reaches into it. Only spans have a duration.
 * (2) What the events of one series, type, outcome, track, device and stream share is worked out
 *     once, as their source.
 * (3) Beyond the lanes, its memory does not grow with the trace.
 */
#pragma once

#include "query/analysis/groups.h"
#include "query/bulk/sorter.h"
#include "query/task/task.h"
#include "query/traces/lanes.h"

enum {
    HST_SPAN_TYPES = 1 << HST_EVENT_SPAN | 1 << HST_EVENT_UNFINISHED,
    HST_QUEUE_TYPES = 1 << HST_EVENT_PUSH | 1 << HST_EVENT_POP | 1 << HST_EVENT_HIT |
                      1 << HST_EVENT_MISS | 1 << HST_EVENT_SIZE,
    HST_ALL_TYPES = (1 << HST_EVENT_TYPES) - 1,
};

/* The keys of --where and --by that events have. Where one is absent, a label may stand in. */
#define HST_EVENT_KEYS "device", "stream", "process", "track", "thread", "class"
extern const char *const hst_event_keys[];

/* Stands in for the common option, whose help speaks of periods. */
#define HST_UNTIL_OPTION                                                                           \
    {                                                                                              \
        "until", "TIME", "the end of the window; both are exact to the nanosecond", 0              \
    }

struct hst_event_source {
    const struct hst_series *series; /* Good until another run is opened. */
    struct hst_lane *lane;
    enum hst_event_type type;
    const char *outcome; /* As `spans` shows it. NULL if it is no span. */
    struct hst_optional device, stream;
    bool is_chosen; /* It passes the patterns and the conditions. */
    void *memo;     /* For the caller. It may be NULL again at any later event. */
};

struct hst_walk_request {
    unsigned types;
    unsigned kinds; /* A run is passed over unless an op of these kinds is chosen. 0 means any. */
    bool with_texts;
    bool with_others;           /* Also gives the events that are not chosen. */
    struct hst_interval window; /* All zeros means the task's. */
};

struct hst_walk {
    struct hst_task *task;
    struct hst_lanes lanes;
    struct hst_trace_reader reader;

    struct hst_interval lifetime; /* Of the open run, less the part whose trace was evicted. */

    /* What hst_walk_next found. */
    const struct hst_trace_event *event;
    struct hst_event_source *source;

    struct hst_filter filter;       /* The task's, less what is judged event by event. */
    struct hst_filter event_filter; /* Those conditions. */
    struct hst_filter reading;
    bool with_others;
    size_t at;
    struct hst_map sources;
    struct hst_arena source_arena; /* Lasts as long as the memos do. */

    /* What was counted. */
    HST_ARRAY(const struct hst_stored_run *) runs;
    int64_t events;
    struct hst_interval extent;
    bool reaches_evicted;
};

/* On open stores. Free it whether this fails or not. */
int hst_walk_start(struct hst_task *task, struct hst_walk *out);
int hst_walk_open(struct hst_walk *walk, const struct hst_stored_run *run,
                  const struct hst_walk_request *request);
/* Returns 1, 0 at the end of the run, or an error. */
int hst_walk_next(struct hst_walk *walk);
/* Says that the event is part of the answer, or that something else of the open run is. */
void hst_walk_count(struct hst_walk *walk);
void hst_walk_count_time(struct hst_walk *walk, struct hst_interval when);
/* Notes what was counted and what is missing, or else explains that there were no `what`. */
int hst_walk_finish(struct hst_walk *walk, const char *what);
void hst_walk_free(struct hst_walk *walk);

/* Declares the columns of --by, or else of `usual_keys`, those of --every, and then `own`. */
int hst_walk_declare(struct hst_walk *walk, const char *usual_keys, const struct hst_column *own);
/* As hst_put_group, but devices and streams are numbers. */
void hst_walk_put_group(struct hst_task *task, const char *const *keys, int64_t bucket_ns);
/* Adds a key to the name of a group for each key of the task's grouping. */
void hst_walk_add_keys(const struct hst_walk *walk, struct hst_groups *groups);
/* A scan of these runs alone. */
int hst_walk_scan(struct hst_walk *walk, const struct hst_stored_run **runs, size_t count,
                  const struct hst_scan_request *request, struct hst_scan *out);

/* Adds the event with its texts. hst_sorted_event gives it back, in the record's memory. */
void hst_sort_event(struct hst_sorter *sorter, struct hst_sort_key key,
                    const struct hst_trace_event *event);
const struct hst_trace_event *hst_sorted_event(void *data);

/* Fails if `rows`, and one for each bucket that is still ahead, are more than an answer may have.
 */
int hst_check_bucket_rows(size_t rows, int64_t ahead_ns, int64_t every_ns, struct hst_error *err);
/* A number if the text is the plain spelling of one. NULL and "" are missing. */
struct hst_value hst_number_or_text(const char *text);

/* A track that a caller declared is shown even if it stayed idle. */
static inline bool hst_walk_shows(const struct hst_walk *walk, const struct hst_lane *lane)
{
    return lane->is_used || (lane->process->is_used && lane->process->run->run.caller_timed &&
                             !walk->event_filter.conditions.count);
}
