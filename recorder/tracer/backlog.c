#include "recorder/tracer/backlog.h"

enum { DIGIT_BITS = 11, DIGITS = 1 << DIGIT_BITS };

static size_t text_bytes(const struct hst_timed_event *event)
{
    return event->args ? strlen(event->args) : 0;
}

static void append(struct hst_backlog *backlog, const struct hst_timed_event *event)
{
    struct hst_timed_event *place = &backlog->events.items[backlog->events.count];
    uint64_t horizon = backlog->events.count++ ? place[-1].horizon : 0;
    *place = *event;
    place->horizon = HST_MAX(horizon, place->ticks);
    backlog->is_unsorted |= place->ticks < horizon;
}

static void release(struct hst_backlog *backlog, struct hst_timed_event *event)
{
    backlog->text_bytes -= text_bytes(event);
    free(event->args);
}

bool hst_backlog_add(struct hst_backlog *backlog, const struct hst_timed_event *event)
{
    if (!hst_array_reserve(&backlog->events, backlog->events.count + 1))
        return false;
    append(backlog, event);
    backlog->text_bytes += text_bytes(event);
    return true;
}

struct sort_key {
    uint64_t ticks;
    size_t place;
};

static void sort_by_digit(const struct sort_key *from, struct sort_key *to, size_t count,
                          unsigned shift)
{
    uint32_t starts[DIGITS + 1] = {0};
    for (size_t i = 0; i < count; i++)
        starts[(from[i].ticks >> shift) % DIGITS + 1]++;
    for (size_t digit = 1; digit < DIGITS; digit++)
        starts[digit] += starts[digit - 1];
    for (size_t i = 0; i < count; i++)
        to[starts[(from[i].ticks >> shift) % DIGITS]++] = from[i];
}

/* Moves the events in place, one cycle of the permutation at a time. */
static void arrange(struct hst_timed_event *events, struct sort_key *order, size_t count)
{
    for (size_t first = 0; first < count; first++) {
        struct hst_timed_event displaced = events[first];
        for (size_t to = first; order[to].place != to;) {
            size_t from = order[to].place;
            events[to] = from == first ? displaced : events[from];
            order[to].place = to;
            to = from;
        }
        events[first].horizon = events[first].ticks;
    }
}

/* A radix sort: it is stable, and a backlog's ticks differ in few digits. */
bool hst_backlog_sort(struct hst_backlog *backlog)
{
    struct hst_timed_event *events = backlog->events.items;
    size_t count = backlog->events.count;
    if (!backlog->is_unsorted || !count)
        return true;
    struct sort_key *room = calloc(2 * count, sizeof(*room));
    if (!room)
        return false;
    struct sort_key *keys = room;
    uint64_t differing = 0;
    for (size_t i = 0; i < count; i++) {
        keys[i] = (struct sort_key){events[i].ticks, i};
        differing |= events[i].ticks ^ events[0].ticks;
    }
    for (unsigned shift = 0; shift < 64 && differing >> shift; shift += DIGIT_BITS) {
        struct sort_key *sorted = keys == room ? room + count : room;
        sort_by_digit(keys, sorted, count, shift);
        keys = sorted;
    }
    arrange(events, keys, count);
    free(room);
    backlog->is_unsorted = false;
    return true;
}

size_t hst_backlog_count_until(const struct hst_backlog *backlog, uint64_t ticks)
{
    size_t count = backlog->events.count;
    while (count && backlog->events.items[count - 1].horizon > ticks)
        count--;
    return count;
}

size_t hst_backlog_count_batch(const struct hst_backlog *backlog)
{
    size_t count = backlog->events.count;
    for (size_t held_bytes = 0; count && backlog->events.count - count < HST_REORDER_EVENTS;) {
        held_bytes += text_bytes(&backlog->events.items[count - 1]);
        if (held_bytes > HST_BACKLOG_TEXT_BYTES / 2)
            break;
        count--;
    }
    return count;
}

void hst_backlog_drop_first(struct hst_backlog *backlog, size_t count)
{
    struct hst_timed_event *events = backlog->events.items;
    for (size_t i = 0; i < count; i++)
        release(backlog, &events[i]);
    backlog->events.count -= count;
    if (count)
        memmove(events, events + count, backlog->events.count * sizeof(*events));
}

void hst_backlog_drop_after(struct hst_backlog *backlog, uint64_t ticks,
                            void (*visit)(const struct hst_timed_event *event, void *context),
                            void *context)
{
    size_t count = backlog->events.count;
    backlog->events.count = hst_backlog_count_until(backlog, ticks);
    for (size_t i = backlog->events.count; i < count; i++) {
        struct hst_timed_event event = backlog->events.items[i];
        if (event.ticks <= ticks) {
            append(backlog, &event);
        } else {
            visit(&event, context);
            release(backlog, &event);
        }
    }
}

void hst_backlog_free(struct hst_backlog *backlog)
{
    hst_backlog_drop_first(backlog, backlog->events.count);
    hst_array_free(&backlog->events);
}
