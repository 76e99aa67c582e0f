/*
 * (1) An event goes if it is complete only after the tick. A span that was begun by then, and
 *     whose end goes, is open again at the depth that it had.
 * (2) A track's begins and ends never go back in time, so the spans that were open at one tick
 *     have the depths from 0 up, once each.
 * (3) Every step may be repeated, with the same tick or an earlier one. So a rollback that the
 *     store could not take is simply done again.
 */
#include "recorder/tracer/tracer.h"

#include "store/upkeep/rewind.h"

/* A depth whose span has not been found yet. Any rollback takes it away. */
static const struct hst_timed_event vacancy = {.start = UINT64_MAX};

static void reopen_if_begun(const struct hst_timed_event *span, void *context)
{
    struct hst_tracer *tracer = context;
    if (span->depth == HST_DEPTH_UNKNOWN || span->start > tracer->rollback.ticks)
        return;
    struct hst_track *track = tracer->tracks.items[span->track - 1];
    char *args = span->args ? strdup(span->args) : NULL;
    if ((span->args && !args) || !hst_array_reserve(&track->open, span->depth + 1U)) {
        free(args);
        (void)hst_fail_memory(&tracer->end);
        return;
    }
    while (track->open.count <= span->depth)
        track->open.items[track->open.count++] = vacancy;
    struct hst_timed_event *place = &track->open.items[span->depth];
    free(place->args);
    *place = *span;
    place->args = args;
}

static void roll_back_memory(struct hst_tracer *tracer, uint64_t ticks)
{
    hst_array_each (each, &tracer->tracks) {
        struct hst_track *track = *each;
        while (track->open.count && track->open.items[track->open.count - 1].start > ticks)
            free(track->open.items[--track->open.count].args);
        track->latest = HST_MIN(track->latest, ticks);
    }
    hst_backlog_drop_after(&tracer->backlog, ticks, reopen_if_begun, tracer);
    hst_anchors_drop_after(&tracer->by_event, ticks);
    hst_anchors_drop_after(&tracer->by_task, ticks);
    tracer->present = HST_MIN(tracer->present, ticks);
    tracer->saver.settled = HST_MIN(tracer->saver.settled, ticks);
}

static int replay(struct hst_tracer *tracer, const struct hst_trace_event *event,
                  struct hst_error *err)
{
    const struct hst_tick_clock *clock = &tracer->clock;
    if (event->tid < 1 || (size_t)event->tid > tracer->tracks.count)
        return hst_fail(err, HST_EFORMAT, "%s: a trace block is damaged", tracer->store_path);
    if (hst_tick_of_time(clock, hst_event_end_ns(event), event->end_tick) <= tracer->rollback.ticks)
        return hst_timeline_add(tracer->timeline, event, err);
    struct hst_timed_event span = {
        .start = hst_tick_of_time(clock, event->start_ns, event->start_tick),
        .id = event->id.present ? (uint64_t)event->id.value : HST_NO_TASK,
        .args = (char *)event->args,
        .series = event->series,
        .track = (uint32_t)event->tid,
        .depth = event->depth,
    };
    reopen_if_begun(&span, tracer);
    return 0;
}

static int drain_outbox(struct hst_tracer *tracer, struct hst_error *err)
{
    int rc = hst_tracer_add_outbox(tracer, err);
    hst_tracer_clear_outbox(tracer);
    return rc;
}

static int replay_block(struct hst_tracer *tracer, const hst_trace_events *events,
                        struct hst_error *err)
{
    hst_array_each (event, events) {
        if (replay(tracer, event, err) < 0)
            return hst_tracer_break(tracer, err);
        if (tracer->outbox.count >= HST_OUTBOX_SNAPSHOTS && drain_outbox(tracer, err) < 0)
            return hst_error_code(err);
    }
    return drain_outbox(tracer, err);
}

/* The new periods are kept as small as the old, or each later rollback would cost more. */
static int replay_blocks(struct hst_tracer *tracer, struct hst_error *err)
{
    hst_trace_events events = {0};
    size_t in_period = 0;
    int rc;
    while ((rc = hst_store_take_block(tracer->store, tracer->run.id, &events, err)) > 0) {
        if (in_period > HST_BATCH_EVENTS) {
            in_period = 0;
            rc = hst_tracer_close_period(tracer, 0, err);
        }
        in_period += events.count;
        if (rc < 0 || (rc = replay_block(tracer, &events, err)) < 0)
            break;
    }
    hst_array_free(&events);
    return rc;
}

static int rebuild_periods(struct hst_tracer *tracer, struct hst_error *err)
{
    uint64_t ticks = tracer->rollback.ticks;
    int64_t from_ns = HST_MIN(hst_time_of_tick(&tracer->clock, ticks + 1).ns,
                              hst_time_of_tick(&tracer->clock, ticks).ns + 1);
    /* Throws away what an earlier try left in the timeline. */
    if (hst_timeline_flush(tracer->timeline, err) < 0)
        return hst_tracer_break(tracer, err);
    hst_tracer_clear_outbox(tracer);

    if (hst_store_rewind(tracer->store, tracer->run.id, from_ns, tracer->timeline, err) < 0 ||
        replay_blocks(tracer, err) < 0 || hst_tracer_close_period(tracer, ticks, err) < 0)
        return hst_error_code(err);
    if (!hst_backlog_sort(&tracer->backlog))
        return hst_fail_memory(err);
    int rc = hst_tracer_status(tracer, err);
    if (rc == 0)
        rc = hst_tracer_note_open_spans(tracer, 0, err);
    return rc < 0 ? rc : drain_outbox(tracer, err);
}

/* All that the timeline holds, names and tracks too, must be in the store before it is rewound. */
static int empty_timeline(struct hst_tracer *tracer, bool waits, struct hst_error *err)
{
    int rc = hst_tracer_deliver(tracer, waits, err);
    if (rc == 0)
        rc = hst_tracer_close_period(tracer, 0, err);
    return rc < 0 ? rc : hst_tracer_deliver(tracer, waits, err);
}

int hst_tracer_pay_rollback(struct hst_tracer *tracer, bool waits, struct hst_error *err)
{
    if (!tracer->rollback.is_owed)
        return 0;
    roll_back_memory(tracer, tracer->rollback.ticks);
    if (hst_tracer_status(tracer, err) < 0)
        return hst_error_code(err);
    if (tracer->rollback.ticks < tracer->timeline_ticks) {
        if (!tracer->rollback.has_begun && empty_timeline(tracer, waits, err) < 0)
            return hst_error_code(err);
        tracer->rollback.has_begun = true;
        if (hst_tracer_transact(tracer, rebuild_periods, waits, err) < 0)
            return hst_error_code(err);
        tracer->timeline_ticks = tracer->rollback.ticks;
    }
    tracer->rollback.is_owed = tracer->rollback.has_begun = false;
    return 0;
}

int hst_tracer_rollback(hst_tracer *tracer, uint64_t ticks)
{
    int rc = hst_tracer_enter(tracer);
    if (rc <= 0)
        return rc;
    struct hst_error err;
    if (!tracer->rollback.is_owed || ticks < tracer->rollback.ticks)
        tracer->rollback.ticks = ticks;
    tracer->rollback.is_owed = true;
    rc = hst_tracer_pay_rollback(tracer, true, &err);
    if (rc < 0)
        hst_error_prefix(&err, "not rolled back yet, but that comes before any later event");
    hst_saver_notify(tracer);
    return hst_tracer_leave(tracer, rc, &err);
}
