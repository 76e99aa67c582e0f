/* The calls that make events. One that fails has changed nothing, and is counted as refused. */
#include "recorder/tracer/tracer.h"

#include "store/base/text.h"

#include <inttypes.h>

#define ITEMS_MAX (UINT64_C(1) << 53) /* They are stored as doubles. */

/* What a caller gave. */
struct call {
    struct hst_track *track;
    const char *name;
    const char *const *attributes;
    struct hst_timed_event event;
    bool begins;
    int64_t event_id; /* Filled in for a span. */
};

static int leave(struct hst_tracer *tracer, int rc, const struct hst_error *err)
{
    if (rc < 0)
        tracer->refused++;
    else
        hst_saver_notify(tracer);
    return hst_tracer_leave(tracer, rc, err);
}

static int make_args(struct hst_buffer *json, const char *const *attributes, char **out,
                     struct hst_error *err)
{
    if (!attributes || !*attributes)
        return 0;
    hst_buffer_clear(json);
    for (const char *const *pair = attributes; *pair; pair += 2) {
        if (!pair[1])
            return hst_fail(err, HST_EINVAL, "the attribute '%.80s' has no value", pair[0]);
        hst_buffer_add_char(json, pair == attributes ? '{' : ',');
        hst_json_add_string(json, pair[0]);
        hst_buffer_add_char(json, ':');
        hst_json_add_string(json, pair[1]);
        if (json->size >= HST_EVENT_TEXT_MAX) {
            hst_buffer_free(json);
            return hst_fail(err, HST_EINVAL, "an event's attributes are over the limit of 1 MiB");
        }
    }
    hst_buffer_add_char(json, '}');
    const char *text = hst_buffer_text(json);
    return !json->failed && (*out = strdup(text)) ? 0 : hst_fail_memory(err);
}

static int check_ticks(const struct hst_tracer *tracer, uint64_t ticks, struct hst_error *err)
{
    if (ticks <= tracer->last_tick)
        return 0;
    return hst_fail(err, HST_EINVAL, "tick %" PRIu64 " is past the last of this clock, %" PRIu64,
                    ticks, tracer->last_tick);
}

static int name_event(struct hst_tracer *tracer, const char *name, struct hst_timed_event *event,
                      struct hst_error *err)
{
    if (!name || !*name)
        return hst_fail(err, HST_EINVAL, "an event needs a name");
    return hst_timeline_name(tracer->timeline, event->type, HST_KIND_SPAN, name, &event->series,
                             err);
}

static int check_order(const struct hst_track *track, uint64_t ticks, struct hst_error *err)
{
    if (ticks >= track->latest)
        return 0;
    return hst_fail(err, HST_EINVAL,
                    "tick %" PRIu64 " is before the track's last begin or end, at %" PRIu64, ticks,
                    track->latest);
}

static int check_call(const struct call *call, struct hst_error *err)
{
    const struct hst_timed_event *event = &call->event;
    if (event->type == HST_EVENT_TYPES)
        return hst_fail(err, HST_EINVAL, "a count needs one of the events of enum hst_count_event");
    if (event->type != HST_EVENT_SPAN && event->id > ITEMS_MAX)
        return hst_fail(err, HST_EINVAL, "one event may count up to 2^53 items");
    if (event->ticks < event->start)
        return hst_fail(err, HST_EINVAL, "a span ends at tick %" PRIu64 ", before its start",
                        event->ticks);
    if (call->begins && call->track->open.count == HST_DEPTH_UNKNOWN)
        return hst_fail(err, HST_EINVAL, "spans may nest %d deep", HST_DEPTH_UNKNOWN);
    if (call->begins && check_order(call->track, event->start, err) < 0)
        return hst_error_code(err);
    return check_ticks(call->track->tracer, event->ticks, err);
}

static bool prepare_anchors(struct hst_tracer *tracer, const struct hst_timed_event *span)
{
    return hst_anchors_prepare(&tracer->by_event) &&
           (span->id == HST_NO_TASK || hst_anchors_prepare(&tracer->by_task));
}

static void add_anchors(struct hst_tracer *tracer, struct call *call)
{
    const struct hst_timed_event *span = &call->event;
    struct hst_anchor anchor = {
        .id = span->id, .start = span->start, .ticks = span->ticks, .track = span->track};
    if (span->id != HST_NO_TASK)
        hst_anchors_add(&tracer->by_task, anchor);
    anchor.id = tracer->by_event.count + 1;
    hst_anchors_add(&tracer->by_event, anchor);
    call->event_id = (int64_t)anchor.id;
}

/* Takes over the event's args, unless it fails. */
static int place(struct hst_tracer *tracer, struct call *call, struct hst_error *err)
{
    struct hst_track *track = call->track;
    struct hst_timed_event *event = &call->event;
    bool is_span = event->type == HST_EVENT_SPAN;
    event->track = track->number;
    event->depth = call->begins ? (uint8_t)track->open.count : HST_DEPTH_UNKNOWN;
    if ((is_span && !prepare_anchors(tracer, event)) ||
        !(call->begins ? hst_array_push(&track->open, *event)
                       : hst_backlog_add(&tracer->backlog, event)))
        return hst_fail_memory(err);
    if (is_span)
        add_anchors(tracer, call);
    if (call->begins)
        track->latest = event->start;
    tracer->present = HST_MAX(tracer->present, event->start);
    return 0;
}

static int add(struct call *call)
{
    struct hst_tracer *tracer = call->track ? call->track->tracer : NULL;
    int rc = hst_tracer_enter(tracer);
    if (rc <= 0 || !tracer)
        return rc;
    struct hst_error err;
    struct hst_timed_event *event = &call->event;
    if (hst_tracer_make_room(tracer, &err) == 0 && check_call(call, &err) == 0 &&
        make_args(&tracer->scratch, call->attributes, &event->args, &err) == 0 &&
        name_event(tracer, call->name, event, &err) == 0 && place(tracer, call, &err) == 0)
        return leave(tracer, 0, &err);
    free(event->args);
    return leave(tracer, hst_error_code(&err), &err);
}

int64_t hst_track_begin(hst_track *track, const char *name, uint64_t ticks, uint64_t task,
                        const char *const *attributes)
{
    struct call call = {track, name, attributes,
                        .event = {.ticks = ticks, .start = ticks, .id = task}};
    call.begins = true;
    int rc = add(&call);
    return rc < 0 ? rc : call.event_id;
}

int64_t hst_track_span(hst_track *track, const char *name, uint64_t start_ticks, uint64_t end_ticks,
                       uint64_t task, const char *const *attributes)
{
    struct call call = {track, name, attributes,
                        .event = {.ticks = end_ticks, .start = start_ticks, .id = task}};
    int rc = add(&call);
    return rc < 0 ? rc : call.event_id;
}

int hst_track_instant(hst_track *track, const char *name, uint64_t ticks,
                      const char *const *attributes)
{
    struct call call = {track, name, attributes,
                        .event = {.ticks = ticks, .start = ticks, .type = HST_EVENT_INSTANT}};
    return add(&call);
}

int hst_track_count(hst_track *track, const char *name, uint64_t ticks, enum hst_count_event event,
                    uint64_t items)
{
    static const uint8_t types[] = {
        [HST_COUNT_PUSH] = HST_EVENT_PUSH, [HST_COUNT_POP] = HST_EVENT_POP,
        [HST_COUNT_HIT] = HST_EVENT_HIT,   [HST_COUNT_MISS] = HST_EVENT_MISS,
        [HST_COUNT_SIZE] = HST_EVENT_SIZE,
    };
    struct call call = {track, name, .event = {.ticks = ticks, .start = ticks, .id = items}};
    call.event.type = (size_t)event < HST_LENGTH(types) ? types[event] : HST_EVENT_TYPES;
    return add(&call);
}

static int end_span(struct hst_track *track, uint64_t ticks, struct hst_error *err)
{
    struct hst_tracer *tracer = track->tracer;
    if (check_ticks(tracer, ticks, err) < 0 || hst_tracer_make_room(tracer, err) < 0)
        return hst_error_code(err);
    if (!track->open.count)
        return hst_fail(err, HST_ESTATE, "an end at tick %" PRIu64 " has no begin", ticks);
    if (check_order(track, ticks, err) < 0)
        return hst_error_code(err);
    struct hst_timed_event span = track->open.items[track->open.count - 1];
    span.ticks = ticks;
    if (!hst_backlog_add(&tracer->backlog, &span))
        return hst_fail_memory(err);
    track->open.count--;
    track->latest = ticks;
    tracer->present = HST_MAX(tracer->present, ticks);
    return 0;
}

int hst_track_end(hst_track *track, uint64_t ticks)
{
    if (!track)
        return HST_EINVAL;
    struct hst_error err;
    int rc = hst_tracer_enter(track->tracer);
    return rc <= 0 ? rc : leave(track->tracer, end_span(track, ticks, &err), &err);
}

static int add_flow(struct hst_tracer *tracer, const char *name, const struct hst_anchors *anchors,
                    uint64_t from_id, uint64_t to_id, struct hst_error *err)
{
    if (hst_tracer_make_room(tracer, err) < 0)
        return hst_error_code(err);
    const struct hst_anchor *from = hst_anchors_find(anchors, from_id);
    const struct hst_anchor *to = hst_anchors_find(anchors, to_id);
    if (!from || !to)
        return hst_fail(err, HST_EINVAL,
                        "a flow names the %s %" PRIu64 ", which none of the latest %d spans has, "
                        "or which was rolled back",
                        anchors == &tracer->by_task ? "task" : "event", from ? to_id : from_id,
                        HST_ANCHORS);
    if (to->start < from->start)
        return hst_fail(err, HST_EINVAL,
                        "a flow leads back in time, from tick %" PRIu64 " to tick %" PRIu64,
                        from->start, to->start);
    struct hst_timed_event flow = {
        .type = HST_EVENT_FLOW_START,
        .depth = HST_DEPTH_UNKNOWN,
        .id = tracer->flows + 1,
        .ticks = HST_MAX(from->ticks, to->ticks),
        .start = from->start,
        .track = from->track,
        .target_start = to->start,
        .target_track = to->track,
    };
    if (name_event(tracer, name, &flow, err) < 0)
        return hst_error_code(err);
    tracer->flows++;
    return hst_backlog_add(&tracer->backlog, &flow) ? 0 : hst_fail_memory(err);
}

int hst_tracer_flow(hst_tracer *tracer, const char *name, int64_t from_event, int64_t to_event)
{
    struct hst_error err;
    int rc = hst_tracer_enter(tracer);
    if (rc <= 0)
        return rc;
    rc = add_flow(tracer, name, &tracer->by_event, (uint64_t)from_event, (uint64_t)to_event, &err);
    return leave(tracer, rc, &err);
}

int hst_tracer_flow_tasks(hst_tracer *tracer, const char *name, uint64_t from_task,
                          uint64_t to_task)
{
    struct hst_error err;
    int rc = hst_tracer_enter(tracer);
    if (rc <= 0)
        return rc;
    return leave(tracer, add_flow(tracer, name, &tracer->by_task, from_task, to_task, &err), &err);
}
