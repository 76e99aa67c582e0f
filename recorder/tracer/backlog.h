/*
 * The events that a tracer has accepted and not yet stored. They wait here to be put in order, and
 * so that a short trial run is rolled back without the store.
 *
 * (1) Each event has one tick at which it is complete. That decides its order, its period, and
 *     whether a rollback takes it.
 * (2) A flow is one event here. It is complete once neither of its spans can be rolled back.
 */
#pragma once

#include "store/model/trace_event.h"

enum {
    HST_BATCH_EVENTS = 98304,   /* Stored at a time. */
    HST_REORDER_EVENTS = 32768, /* Held back then, for earlier ones that may yet come. */
    HST_BACKLOG_TEXT_BYTES = 16 << 20,
};

struct hst_timed_event {
    uint64_t ticks; /* See (1). */
    uint64_t start;
    uint64_t id;           /* The task of a span, the id of a flow, or a number of items. */
    uint64_t target_start; /* Of the span that a flow leads to, as is `target_track`. */
    uint64_t horizon;      /* No event up to this one in the backlog has a later tick. */
    char *args;            /* Its own, or NULL. */
    uint32_t series, track, target_track;
    uint8_t type;
    uint8_t depth; /* Known only for a span that was begun and ended. */
};

/* All zeros is empty. */
struct hst_backlog {
    HST_ARRAY(struct hst_timed_event) events;
    size_t text_bytes;
    bool is_unsorted;
};

static inline bool hst_backlog_is_full(const struct hst_backlog *backlog)
{
    return backlog->events.count >= HST_BATCH_EVENTS + HST_REORDER_EVENTS ||
           backlog->text_bytes >= HST_BACKLOG_TEXT_BYTES;
}

/* Takes over the event's args, unless it is out of memory and returns false. */
bool hst_backlog_add(struct hst_backlog *backlog, const struct hst_timed_event *event);
/* By tick. Equals keep their order. False if out of memory. */
bool hst_backlog_sort(struct hst_backlog *backlog);
/* Of a sorted backlog: how many are complete by this tick, and how many make a batch. */
size_t hst_backlog_count_until(const struct hst_backlog *backlog, uint64_t ticks);
size_t hst_backlog_count_batch(const struct hst_backlog *backlog);
void hst_backlog_drop_first(struct hst_backlog *backlog, size_t count);
/* Drops the events that are complete only after `ticks`, and shows each to `visit` first. */
void hst_backlog_drop_after(struct hst_backlog *backlog, uint64_t ticks,
                            void (*visit)(const struct hst_timed_event *event, void *context),
                            void *context);
void hst_backlog_free(struct hst_backlog *backlog);
