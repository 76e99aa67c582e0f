/*
 * Filing an activity record in its series, and tracing it.
 *
 * (1) It counts in the period in which it is handed over, which may be after it ended.
 * (2) Its event keeps the wall clock's time as it was given. The recorder's clock follows that only
 *     to a millisecond, which would pull a marker apart from the kernels inside it. So what is
 * timed here is timed by the wall clock too, unless that has stepped.
 */
#include "recorder/activity/names.h"
#include "recorder/live/clock.h"
#include "recorder/live/details.h"
#include "recorder/live/frames.h"

enum { PLACE, START }; /* The opaque words. */
enum { OVERFLOW_NAME_BYTES = 256 };
/* Of the struct in the first release. A program's `size` says whether it has any later field. */
enum { FIRST_SIZE = offsetof(struct hst_activity, opaque) + 2 * sizeof(uint64_t) };

struct filing {
    const struct hst_activity *activity;
    struct hst_named_series series;
    uint64_t duration, now;
    uint32_t depth;
};

/* Whether it is of a kind that is on. */
static bool is_wanted(const struct hst_activity *activity)
{
    if (!HST_GET(hst_private_recording))
        return false;
    uint32_t kind = activity && activity->size >= FIRST_SIZE ? activity->kind : 0;
    if (HST_LIKELY(kind && kind <= HST_ACTIVITY_MARKER && !(kind & (kind - 1))))
        return HST_GET(hst_switches.kinds) & kind;
    hst_activity_lose(HST_LOST_ACTIVITY_INVALID, 1);
    return false;
}

static bool has_sensible_device(const struct hst_activity *activity)
{
    return !(activity->flags & HST_ACTIVITY_ON_DEVICE) || activity->device < HST_ACTIVITY_DEVICES;
}

static void add_own_name(struct hst_details *details, const char *name)
{
    char cut[OVERFLOW_NAME_BYTES] = "";
    if (name)
        memcpy(cut, name, strnlen(name, sizeof(cut) - 1));
    struct hst_field field = hst_field_text("name", cut);
    hst_details_add_field(details, &field);
}

static void trace(struct hst_thread *thread, const struct filing *filing)
{
    if (!thread->has_traced)
        hst_thread_start_tracing(thread);
    if (!thread->ring) {
        hst_tally(thread->segment, HST_LOST_TRACE_EVENTS, thread->ring_mask != 0);
        return;
    }
    const struct hst_activity *activity = filing->activity;
    struct hst_details details;
    hst_details_pack(&details, activity);
    if (filing->series.is_overflow)
        add_own_name(&details, activity->name);
    bool is_instant = activity->flags & HST_ACTIVITY_INSTANT;
    uint64_t outcome = is_instant ? HST_OK : hst_known_outcome(activity->outcome);
    uint64_t fields =
        (uint64_t)filing->series.index << HST_RING_OP_SHIFT | outcome << HST_RING_OUTCOME_SHIFT |
        (uint64_t)filing->depth << HST_RING_DEPTH_SHIFT | (activity->id ? HST_RING_HAS_ID : 0) |
        (activity->flags & HST_ACTIVITY_ASYNC && !is_instant ? HST_RING_ASYNC : 0);
    const struct hst_ring_slot span[2] = {{filing->now - filing->duration, fields},
                                          {activity->id, HST_RING_EXTENSION | filing->duration}};
    hst_details_append(thread, span, &details,
                       activity->flags & HST_ACTIVITY_MAY_WAIT && !hst_is_flusher);
    if (details.left_out)
        hst_activity_lose(HST_LOST_ACTIVITY_FIELDS, details.left_out);
}

static struct hst_thread *open_counter(uint32_t index)
{
    struct hst_thread *thread = hst_self;
    if (hst_thread_knows(thread, HST_COUNTER, index) && HST_GET(thread->known.counters[index]))
        return thread;
    return hst_thread_open(HST_COUNTER, index);
}

static void file_instant(struct hst_thread *thread, const struct filing *filing)
{
    const struct hst_segment *segment = thread->segment;
    hst_counter_add((hst_counter *)(uintptr_t)filing->series.index, 1);
    if (thread->segment == segment)
        trace(thread, filing);
}

/* Among the slowest calls, a kernel with no id of its own is known by its launch. */
static struct hst_call call_of(const struct hst_activity *activity, uint32_t op)
{
    uint64_t id = activity->id ? activity->id : activity->correlation;
    return (struct hst_call){
        .op = op, .outcome = hst_known_outcome(activity->outcome), .id = id, .has_id = id != 0};
}

static void file_span(struct hst_thread *thread, const struct filing *filing)
{
    const struct hst_activity *activity = filing->activity;
    const struct hst_segment *segment = thread->segment;
    struct hst_call call = call_of(activity, filing->series.index);
    call.duration = filing->duration;
    int64_t end = hst_subtract(activity->end_ns, HST_GET(segment->header->wall_offset_ns));
    call.end = end > 0 ? (uint64_t)end : filing->now;
    if ((!hst_op_file_quickly(thread, call.op, call.outcome, call.duration) &&
         !hst_op_file(&call)) ||
        thread->segment != segment)
        return;
    trace(thread, filing);
    if (activity->flags & HST_ACTIVITY_ON_DEVICE)
        hst_counter_add(hst_activity_busy_counter(activity->kind, (uint32_t)activity->device),
                        call.duration);
}

void hst_activity_record(const struct hst_activity *activity)
{
    if (!is_wanted(activity))
        return;
    bool is_instant = activity->flags & HST_ACTIVITY_INSTANT;
    /* Vendors give a time of 0 for what they could not time. */
    if (activity->start_ns <= 0 || (!is_instant && activity->end_ns < activity->start_ns) ||
        !has_sensible_device(activity)) {
        hst_activity_lose(HST_LOST_ACTIVITY_INVALID, 1);
        return;
    }
    struct filing filing = {
        .activity = activity,
        .series = hst_activity_series(activity),
        .duration = is_instant ? 0 : (uint64_t)(activity->end_ns - activity->start_ns),
        .depth = HST_RING_DEPTH_UNKNOWN,
    };
    struct hst_thread *thread = (is_instant ? open_counter : hst_op_open)(filing.series.index);
    if (!thread)
        return;
    filing.now = hst_now();
    (is_instant ? file_instant : file_span)(thread, &filing);
}

void hst_activity_dropped(uint64_t records)
{
    hst_activity_lose(HST_LOST_ACTIVITY_DROPPED, records);
}

void hst_activity_begin(struct hst_activity *activity)
{
    if (activity && activity->size >= FIRST_SIZE)
        activity->opaque[PLACE] = 0;
    if (!is_wanted(activity))
        return;
    if (activity->flags & HST_ACTIVITY_INSTANT || !has_sensible_device(activity)) {
        hst_activity_lose(HST_LOST_ACTIVITY_INVALID, 1);
        return;
    }
    struct hst_call call = call_of(activity, hst_activity_series(activity).index);
    struct hst_thread *thread = hst_op_open(call.op);
    if (!thread)
        return;
    if (!thread->has_traced)
        hst_thread_start_tracing(thread);
    activity->opaque[START] = hst_now();
    activity->opaque[PLACE] = hst_frame_open(thread, &call, activity->opaque[START],
                                             activity->flags & HST_ACTIVITY_ASYNC);
    activity->start_ns = hst_wall_ns();
}

/* See (2). The kernel slews the wall clock by far less than is allowed here. */
static uint64_t duration_of(const struct hst_activity *activity, uint64_t now, int64_t wall_ns)
{
    uint64_t steady = hst_elapsed(activity->opaque[START], now);
    int64_t by_wall = hst_subtract(wall_ns, activity->start_ns);
    uint64_t allowed = HST_MS + steady / 1000;
    bool agree = by_wall >= 0 && (uint64_t)by_wall <= steady + allowed &&
                 (uint64_t)by_wall + allowed >= steady;
    return agree ? (uint64_t)by_wall : steady;
}

void hst_activity_end(struct hst_activity *activity)
{
    /* In a forked child, ending what the parent began is no reason to start a run. */
    if (!activity || activity->size < FIRST_SIZE || !activity->opaque[PLACE] ||
        HST_GET(hst_live.start_in_child))
        return;
    int64_t wall_ns = hst_wall_ns();
    uint64_t place = activity->opaque[PLACE];
    bool is_async = activity->flags & HST_ACTIVITY_ASYNC;
    struct filing filing = {
        .activity = activity,
        .series.index = hst_frame_op(place),
        .now = hst_now(),
        .depth = is_async ? HST_RING_DEPTH_UNKNOWN : hst_frame_depth(place),
    };
    filing.duration = duration_of(activity, filing.now, wall_ns);
    activity->end_ns = hst_add(activity->start_ns, (int64_t)filing.duration);
    activity->opaque[PLACE] = 0;
    struct hst_thread *thread = hst_op_open(filing.series.index);
    if (!thread || activity->opaque[START] < thread->run_start)
        return;
    hst_frame_close(thread, place, activity->opaque[START], is_async);
    if (has_sensible_device(activity))
        file_span(thread, &filing);
    else
        hst_activity_lose(HST_LOST_ACTIVITY_INVALID, 1);
}
