/* The threads whose counts are kept apart. */
#pragma once

#include "recorder/sources/pmu/attr.h"
#include "store/base/map.h"

typedef HST_ARRAY(struct hst_event) hst_event_array;

struct hst_followed {
    struct hst_followed *next;
    pid_t pid, tid;
    char name[16];
    bool keeps_name; /* A series has been declared with it. */
    unsigned listings;
    bool is_listed, has_exited;
    size_t meter_count;
    struct hst_meter meters[]; /* One for each event. It has a part if it could be opened. */
};

/* All zeros follows none. */
struct hst_followed_threads {
    struct hst_followed *first, *last;
    struct hst_map by_tid; /* The living. */
    size_t count;
};

#define hst_each_followed(thread, threads)                                                         \
    for (struct hst_followed * (thread) = (threads)->first; (thread); (thread) = (thread)->next)

/* Follows new threads, and notes which have exited. Returns 0 or HST_ENOMEM. */
int hst_follow_threads(struct hst_followed_threads *threads, hst_event_array *events,
                       struct hst_opening *opening);
/* Reads its name again, unless it keeps the one that it has. */
void hst_followed_read_name(struct hst_followed *thread);
/* Refreshes an event and its threads. Its one part is then what no followed thread accounts for. */
bool hst_followed_refresh(struct hst_followed_threads *threads, hst_event_array *events,
                          size_t index);
/* Frees those that have exited. What the program has not read of them passes to that part. */
void hst_followed_drop_exited(struct hst_followed_threads *threads, hst_event_array *events);
/* Frees nothing, so it is safe in a forked child. */
void hst_followed_close(struct hst_followed_threads *threads);
void hst_followed_free(struct hst_followed_threads *threads);
