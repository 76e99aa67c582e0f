/*
 * Rings, open spans and incidents, by rule (6) of layout.h.
 *
 * A writer never waits, so a ring is copied first and its head is then read again. What the writer
 * overtook in between is lost, and so is counted.
 */
#include "recorder/live/harvest.h"

#include "recorder/live/clock.h"
#include "recorder/live/thread.h"
#include "store/base/text.h"

/* A writer may be filling this many slots beyond its head. */
static uint32_t slots_in_flight(const struct hst_thread_slot *thread)
{
    return 2 + (HST_GET(thread->has_details) ? HST_DETAILS_SLOTS : 0);
}

static bool add_thread_name(struct hst_snapshot *snapshot, int64_t tid, uint64_t first,
                            uint64_t second)
{
    char name[17] = "";
    memcpy(name, (uint64_t[]){first, second & ~HST_RING_EXTENSION}, 16);
    struct hst_thread_name thread = {.tid = tid};
    hst_utf8_copy(thread.name, sizeof(thread.name), name);
    return hst_array_push(&snapshot->threads, thread);
}

/* The number of the series that had this index at that time, or 0. */
static uint32_t series_at(struct hst_harvest *harvest, enum hst_series_type type, uint32_t index,
                          uint64_t time)
{
    const struct hst_series_record *record = hst_view_record(&harvest->view, type, index);
    /* Clocks of two cores may differ a little, while an index rests for a whole commit. */
    return record && hst_elapsed(time, record->born) < 10 * HST_US &&
                   hst_harvest_trusts(harvest, type, record)
               ? record->number
               : 0;
}

struct ring_reading {
    const struct hst_ring_slot *at, *end;
    int64_t tid; /* Of the spans after the last thread exit. */
    uint32_t spans;
    uint64_t kept_from, wall_offset_ns;
    struct known_op {
        uint32_t index, series;
    } ops[256]; /* By the low bits of the index. */
};

static bool is_span(const struct hst_ring_slot *slot)
{
    return !(slot->second & (HST_RING_EXTENSION | HST_RING_THREAD_EXIT));
}

/* False if it is not to be kept. Its series is left to the caller, who is given its end. */
static HST_INLINE bool read_span(const struct ring_reading *ring, const struct hst_ring_slot *slot,
                                 struct hst_plain_event *event, uint64_t *end)
{
    uint64_t fields = slot->second;
    bool is_extended = fields & HST_RING_EXTENDED;
    if (is_extended && slot + 1 == ring->end)
        return false;
    uint64_t duration = is_extended ? slot[1].second & ~HST_RING_EXTENSION : (uint32_t)fields;
    *end = slot->first + duration;
    event->start_ns = (int64_t)(slot->first + ring->wall_offset_ns);
    event->duration_ns = (int64_t)duration;
    event->id = is_extended ? (int64_t)slot[1].first : 0;
    event->outcome = fields >> HST_RING_OUTCOME_SHIFT & 7;
    event->depth = (uint8_t)hst_ring_depth(fields);
    event->is_async = fields & HST_RING_ASYNC;
    event->has_id = is_extended && fields & HST_RING_HAS_ID;
    return *end >= ring->kept_from && (fields >> HST_RING_OUTCOME_SHIFT & 7) < HST_OUTCOMES;
}

static HST_INLINE uint32_t op_series_at(struct hst_harvest *harvest, struct ring_reading *ring,
                                        uint32_t index, uint64_t time)
{
    struct known_op *op = &ring->ops[index % HST_LENGTH(ring->ops)];
    if (!HST_LIKELY(op->index == index && op->series))
        *op = (struct known_op){index, series_at(harvest, HST_OP, index, time)};
    return op->series;
}

/* Packs a batch of spans, up to `until` or one that has details. */
static void pack_plain(struct hst_harvest *harvest, struct ring_reading *ring,
                       const struct hst_ring_slot *until, int64_t tid)
{
    struct hst_plain_event events[HST_PLAIN_EVENTS_MAX];
    struct hst_plain_event *next = events;
    const struct hst_ring_slot *slot = ring->at;
    int64_t room = HST_MIN(HST_BLOCK_EVENTS_MAX - harvest->blocks.events, HST_PLAIN_EVENTS_MAX);
    for (until = slot + HST_MIN(until - slot, room); slot < until; slot++) {
        uint64_t end;
        if (!is_span(slot))
            continue;
        if (slot->second & HST_RING_DETAILED)
            break;
        if (read_span(ring, slot, next, &end) &&
            (next->series = op_series_at(harvest, ring, hst_ring_op(slot->second), end)))
            next++;
    }
    hst_block_add_plain(&harvest->blocks, tid, events, (size_t)(next - events));
    ring->spans += (uint32_t)(next - events);
    ring->at = slot;
}

static void pack_detailed(struct hst_harvest *harvest, struct ring_reading *ring, int64_t tid)
{
    const struct hst_ring_slot *slot = ring->at++;
    struct hst_plain_event plain;
    uint64_t end;
    if (!read_span(ring, slot, &plain, &end))
        return;
    struct hst_trace_event event = {
        .outcome = plain.outcome,
        .depth = plain.depth == HST_RING_DEPTH_UNKNOWN ? HST_DEPTH_UNKNOWN : plain.depth,
        .is_async = plain.is_async,
        .tid = tid,
        .duration_ns = plain.duration_ns,
        .id = {plain.id, plain.has_id},
    };
    if (!hst_details_read(slot, ring->end, &harvest->details, &event))
        return;
    uint32_t index = hst_ring_op(slot->second);
    event.series = event.type == HST_EVENT_SPAN ? op_series_at(harvest, ring, index, end)
                                                : series_at(harvest, HST_COUNTER, index, end);
    if (!event.series)
        return;
    hst_block_add(&harvest->blocks, &event);
    ring->spans++;
}

/* Packs the spans up to the next thread exit, which says whose they are, or to the end. */
static int pack_one_thread(struct hst_harvest *harvest, struct ring_reading *ring,
                           struct hst_snapshot *snapshot)
{
    const struct hst_ring_slot *exit = ring->at;
    while (exit < ring->end &&
           (exit->second & (HST_RING_EXTENSION | HST_RING_THREAD_EXIT)) != HST_RING_THREAD_EXIT)
        exit++;
    int64_t tid = exit < ring->end ? (int64_t)exit->first : ring->tid;
    if (ring->end - exit > 1 && !add_thread_name(snapshot, tid, exit[1].first, exit[1].second))
        return HST_ENOMEM;
    while (ring->at < exit) {
        if (!is_span(ring->at))
            ring->at++;
        else if (ring->at->second & HST_RING_DETAILED)
            pack_detailed(harvest, ring, tid);
        else
            pack_plain(harvest, ring, exit, tid);
        if (hst_block_is_full(&harvest->blocks) && hst_block_finish(&harvest->blocks, snapshot) < 0)
            return HST_ENOMEM;
    }
    ring->at += exit < ring->end;
    return 0;
}

/* Copies the slots from `from` to `to`, and leaves out those that were overwritten meanwhile. */
static int copy_ring(struct hst_harvest *harvest, const struct hst_thread_slot *thread,
                     uint32_t from, uint32_t to, struct ring_reading *out)
{
    enum { PREFETCHED_SLOTS = 128 }; /* They lie in another core's cache. */
    uint32_t capacity = harvest->view.header->facts.ring_slots;
    const struct hst_ring_slot *slots =
        hst_view_at(&harvest->view, HST_ACQUIRE(thread->ring), (size_t)capacity * sizeof(*slots));
    uint32_t count = slots ? HST_MIN(to - from, capacity) : 0;
    if (!hst_array_reserve(&harvest->ring_copy, count))
        return HST_ENOMEM;
    struct hst_ring_slot *copy = harvest->ring_copy.items;
    for (uint32_t i = 0; i < count; i++) {
        const struct hst_ring_slot *slot = &slots[(to - count + i) & (capacity - 1)];
        __builtin_prefetch(&slots[(to - count + i + PREFETCHED_SLOTS) & (capacity - 1)]);
        copy[i] = (struct hst_ring_slot){HST_ACQUIRE(slot->first), HST_ACQUIRE(slot->second)};
    }
    uint64_t reach = (uint32_t)HST_ACQUIRE(thread->ring_head) - to;
    reach += slots_in_flight(thread) + count;
    out->at = copy + (reach > capacity ? HST_MIN(reach - capacity, count) : 0);
    out->end = copy + count;
    return 0;
}

/* Tells the writer how far its ring was read, and expects it to go on at the same pace. */
static void note_drained(struct hst_harvest *harvest, struct hst_thread_slot *thread, uint32_t head)
{
    const struct hst_segment_facts *facts = &harvest->view.header->facts;
    uint64_t now = hst_now();
    uint64_t elapsed = HST_MIN(hst_elapsed(thread->ring_drained_at, now), (uint64_t)HST_MINUTE);
    thread->ring_due = now + elapsed * hst_ring_parts(facts->ring_slots, HST_RING_PLANNED) /
                                 HST_MAX(head - thread->ring_drained, 1);
    thread->ring_drained_at = now;
    HST_RELEASE(thread->ring_drained, head);
    uint32_t unsaved = head - (uint32_t)thread->cursors[harvest->sequence & 1].position;
    harvest->has_unsaved_ring |= unsaved >= hst_ring_parts(facts->ring_slots, HST_RING_UNSAVED);
}

static int drain_ring(struct hst_harvest *harvest, struct hst_thread_slot *thread,
                      uint32_t least_slots, struct hst_ring_cursor *cursor,
                      struct hst_snapshot *snapshot)
{
    int64_t tid;
    uint64_t head;
    do { /* A thread sets its tid before it writes, and after the exit of the one before it. */
        tid = HST_ACQUIRE(thread->tid);
        head = HST_ACQUIRE(thread->ring_head);
    } while (tid != HST_ACQUIRE(thread->tid));
    if ((uint32_t)head - (uint32_t)cursor->position < least_slots)
        return 0;

    struct ring_reading ring = {
        .tid = tid,
        .kept_from = harvest->view.header->facts.keeps_all_spans ? 0 : harvest->pinned_from,
        .wall_offset_ns = (uint64_t)HST_GET(harvest->view.header->wall_offset_ns),
    };
    int rc = 0;
    if (snapshot) {
        rc = copy_ring(harvest, thread, (uint32_t)cursor->position, (uint32_t)head, &ring);
        if (rc == 0 && !add_thread_name(snapshot, ring.tid, HST_GET(thread->name[0]),
                                        HST_GET(thread->name[1])))
            rc = HST_ENOMEM;
    }
    size_t blocks_before = snapshot ? snapshot->blocks.count : 0;
    while (rc == 0 && ring.at < ring.end)
        rc = pack_one_thread(harvest, &ring, snapshot);
    if (snapshot && (hst_block_finish(&harvest->blocks, snapshot) < 0 || rc < 0)) {
        snapshot->blocks.count = blocks_before;
        return HST_ENOMEM;
    }
    uint32_t written = (uint32_t)(head >> 32) - (uint32_t)(cursor->position >> 32);
    if (harvest->view.header->facts.keeps_all_spans && written > ring.spans)
        cursor->lost += written - ring.spans;
    cursor->position = head;
    if (harvest->owner == HST_OWNER_SELF)
        note_drained(harvest, thread, (uint32_t)head);
    return 0;
}

int hst_harvest_rings(struct hst_harvest *harvest, uint32_t least_slots,
                      struct hst_snapshot *snapshot)
{
    harvest->rings_due = UINT64_MAX;
    /* Without an incident, spans stay in the rings, where the next ones overwrite them. */
    if (!harvest->view.header->facts.keeps_all_spans && !harvest->pinned_to)
        return 0;
    uint64_t now = hst_now();
    bool ends_pin = harvest->pinned_to && snapshot && now > harvest->pinned_to;
    if (ends_pin)
        least_slots = 1;
    int rc = 0;
    for (uint32_t i = 0, count = hst_view_thread_count(&harvest->view); rc == 0 && i < count; i++) {
        struct hst_thread_slot *thread = hst_view_thread(&harvest->view, i);
        if (i == harvest->cursors.count &&
            !hst_array_push(&harvest->cursors, thread ? thread->cursors[harvest->sequence & 1]
                                                      : (struct hst_ring_cursor){0}))
            return HST_ENOMEM;
        if (!thread)
            continue;
        rc = drain_ring(harvest, thread, least_slots, &harvest->cursors.items[i], snapshot);
        if (thread->ring_due > now) /* Else it has slowed down, and the next tick will do. */
            harvest->rings_due = HST_MIN(harvest->rings_due, thread->ring_due);
    }
    if (ends_pin && rc == 0)
        harvest->pinned_to = 0;
    return rc;
}

/* Returns the span's start, or 0 if the frame is empty or was changing. */
static uint64_t read_frame(struct hst_harvest *harvest, const struct hst_open_frame *frame,
                           uint64_t now, struct hst_open_span *span)
{
    uint64_t start = HST_ACQUIRE(frame->start);
    if (!start)
        return 0;
    uint64_t fields = HST_ACQUIRE(frame->fields);
    span->series = series_at(harvest, HST_OP, hst_ring_op(fields), start);
    span->id = (struct hst_optional){(int64_t)HST_ACQUIRE(frame->id), fields & HST_RING_HAS_ID};
    span->age_ns = (int64_t)hst_elapsed(start, now);
    return span->series && start == HST_ACQUIRE(frame->start) ? start : 0;
}

static uint32_t depth_of(const struct hst_thread_slot *thread)
{
    uint32_t depth = thread ? HST_ACQUIRE(thread->depth) : 0;
    return HST_MIN(depth, HST_STACK_DEPTH);
}

static const struct hst_open_frame *async_frames(struct hst_view *view)
{
    return hst_view_at(view, HST_ACQUIRE(view->header->async_frames),
                       HST_ASYNC_SLOTS * sizeof(struct hst_open_frame));
}

int hst_harvest_open_spans(struct hst_harvest *harvest, uint64_t now, struct hst_snapshot *snapshot)
{
    bool kept = true;
    const struct hst_open_frame *frames = async_frames(&harvest->view);
    bool has_async = false;
    for (uint32_t i = 0; frames && i < HST_ASYNC_SLOTS; i++) {
        struct hst_open_span span = {.tid = HST_GET(frames[i].tid)};
        if (read_frame(harvest, &frames[i], now, &span)) {
            kept = kept && hst_array_push(&snapshot->open_spans, span);
            has_async = true;
        }
    }
    for (uint32_t i = 0, count = hst_view_thread_count(&harvest->view); i < count; i++) {
        const struct hst_thread_slot *thread = hst_view_thread(&harvest->view, i);
        uint32_t depth = depth_of(thread);
        if (!thread || (!depth && !has_async))
            continue;
        int64_t tid = HST_GET(thread->tid);
        kept = kept &&
               add_thread_name(snapshot, tid, HST_GET(thread->name[0]), HST_GET(thread->name[1]));
        for (uint32_t level = 0; level < depth; level++) {
            struct hst_open_span span = {.tid = tid, .depth = hst_present(level)};
            if (read_frame(harvest, &thread->stack[level], now, &span))
                kept = kept && hst_array_push(&snapshot->open_spans, span);
        }
    }
    return kept ? 0 : HST_ENOMEM;
}

/* The end of the last span in a thread's ring, or 0. */
static uint64_t last_span_end(struct hst_view *view, const struct hst_thread_slot *thread)
{
    uint32_t capacity = view->header->facts.ring_slots;
    const struct hst_ring_slot *slots =
        hst_view_at(view, thread->ring, (size_t)capacity * sizeof(*slots));
    if (!slots || !capacity)
        return 0;
    uint32_t head = (uint32_t)thread->ring_head;
    const struct hst_ring_slot *last = &slots[(head - 1) & (capacity - 1)];
    const struct hst_ring_slot *before = &slots[(head - 2) & (capacity - 1)];
    if (is_span(last))
        return last->first + (uint32_t)last->second;
    return is_span(before) ? before->first + (last->second & ~HST_RING_EXTENSION) : 0;
}

uint64_t hst_harvest_last_alive(struct hst_harvest *harvest)
{
    struct hst_view view = harvest->view;
    /* The flusher's tick gives the time to 100 ms. Spans refine it, unless they are absurd. */
    uint64_t seen =
        HST_MAX(view.header->last_seen.time, view.header->period_starts[harvest->period & 1].time);
    uint64_t latest = seen;
    for (uint32_t i = 0; i < hst_view_thread_count(&view); i++) {
        const struct hst_thread_slot *thread = hst_view_thread(&view, i);
        uint32_t depth = depth_of(thread);
        uint64_t times[] = {thread ? last_span_end(&view, thread) : 0,
                            depth ? thread->stack[depth - 1].start : 0};
        for (size_t j = 0; j < HST_LENGTH(times); j++)
            if (times[j] > latest && times[j] - seen < (uint64_t)HST_DAY)
                latest = times[j];
    }
    return latest;
}

static int add_incident(struct hst_harvest *harvest, const struct hst_incident_slot *slot,
                        struct hst_snapshot *snapshot)
{
    const struct hst_segment_facts *facts = &harvest->view.header->facts;
    char raw[sizeof(slot->name) + 1] = "";
    char name[sizeof(slot->name)];
    memcpy(raw, slot->name, sizeof(slot->name));
    hst_utf8_copy(name, sizeof(name), raw);

    /* What led up to a stall or a slow call lies before its start. */
    uint64_t before = hst_add_unsigned((uint64_t)facts->incident_before_ns, slot->duration);
    uint64_t from = slot->time - HST_MIN(before, slot->time);
    uint64_t to = slot->time + (uint64_t)facts->incident_after_ns;
    struct hst_incident incident = {
        .kind = slot->kind <= HST_INCIDENT_SLOW ? slot->kind : HST_INCIDENT_TRIGGER,
        .name = hst_arena_text(&snapshot->arena, name),
        .time_ns = hst_harvest_wall_ns(harvest, slot->time),
        .tid = slot->tid,
        .duration_ns = {(int64_t)slot->duration, slot->has_duration},
        .id = {(int64_t)slot->id, slot->has_id},
        .pin_from_ns = hst_harvest_wall_ns(harvest, from),
        .pin_to_ns = hst_harvest_wall_ns(harvest, to),
    };
    if (!incident.name || !hst_array_push(&snapshot->incidents, incident))
        return HST_ENOMEM;
    harvest->pinned_from = harvest->pinned_to ? HST_MIN(harvest->pinned_from, from) : from;
    harvest->pinned_to = HST_MAX(harvest->pinned_to, to);
    return 0;
}

int hst_harvest_incidents(struct hst_harvest *harvest, struct hst_snapshot *snapshot)
{
    const struct hst_incident_slot *slots = harvest->view.header->incidents;
    for (int i = 0; i < HST_INCIDENT_SLOTS; i++, harvest->incidents_taken++) {
        uint64_t ticket = harvest->incidents_taken + 1;
        const struct hst_incident_slot *slot = &slots[ticket % HST_INCIDENT_SLOTS];
        /* A thread that died while it filled its slot must not hide those after it. */
        bool is_filled = HST_ACQUIRE(slot->ticket) == ticket;
        if (!is_filled && harvest->owner == HST_OWNER_SELF)
            break;
        if (is_filled && add_incident(harvest, slot, snapshot) < 0)
            return HST_ENOMEM;
    }
    return 0;
}
