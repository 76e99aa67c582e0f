/* Moving events from the backlog, through the timeline, into the store. */
#include "recorder/tracer/tracer.h"

#define RETRY_NS (100 * HST_MS)

static struct hst_optional id_of(const struct hst_timed_event *timed)
{
    bool has_id = timed->type <= HST_EVENT_UNFINISHED ? timed->id != HST_NO_TASK
                                                      : timed->type == HST_EVENT_FLOW_START;
    return has_id ? hst_present((int64_t)timed->id) : (struct hst_optional){0};
}

static int add_to_timeline(struct hst_tracer *tracer, const struct hst_timed_event *timed,
                           struct hst_error *err)
{
    struct hst_tick_time start = hst_time_of_tick(&tracer->clock, timed->start);
    struct hst_tick_time end = hst_time_of_tick(&tracer->clock, timed->ticks);
    struct hst_trace_event event = {
        .series = timed->series,
        .type = timed->type,
        .depth = timed->depth,
        .tid = timed->track,
        .start_ns = start.ns,
        .duration_ns = end.ns - start.ns,
        .start_tick = timed->depth == HST_DEPTH_UNKNOWN ? 0 : start.tick, /* Only to reopen it. */
        .end_tick = end.tick,
        .id = id_of(timed),
        .args = timed->args,
    };
    if (hst_event_has_value(&event))
        event.value = (double)timed->id;
    tracer->timeline_ticks = HST_MAX(tracer->timeline_ticks, timed->ticks);
    int rc = hst_timeline_add(tracer->timeline, &event, err);
    if (rc == 0 && timed->type == HST_EVENT_FLOW_START) {
        event.type = HST_EVENT_FLOW_END;
        event.tid = timed->target_track;
        event.start_ns = hst_time_of_tick(&tracer->clock, timed->target_start).ns;
        event.duration_ns = end.ns - event.start_ns;
        rc = hst_timeline_add(tracer->timeline, &event, err);
    }
    return rc < 0 ? hst_tracer_break(tracer, err) : 0;
}

static bool note_if_open(struct hst_tracer *tracer, struct hst_snapshot *snapshot,
                         const struct hst_timed_event *span)
{
    if (span->depth == HST_DEPTH_UNKNOWN)
        return true;
    struct hst_open_span open = {
        .series = span->series,
        .tid = span->track,
        .depth = hst_present(span->depth),
        .age_ns = snapshot->slice.end_ns - hst_time_of_tick(&tracer->clock, span->start).ns,
        .id = id_of(span),
    };
    return open.age_ns < 0 || hst_array_push(&snapshot->open_spans, open);
}

int hst_tracer_note_open_spans(struct hst_tracer *tracer, size_t first, struct hst_error *err)
{
    struct hst_snapshot *last = &tracer->outbox.items[tracer->outbox.count - 1];
    bool kept = true;
    hst_array_each (track, &tracer->tracks)
        hst_array_each (span, &(*track)->open)
            kept &= note_if_open(tracer, last, span);
    for (size_t i = tracer->backlog.events.count; i > first; i--)
        kept &= note_if_open(tracer, last, &tracer->backlog.events.items[i - 1]);
    return kept ? 0 : hst_fail_memory(err);
}

static bool outbox_is_full(const struct hst_tracer *tracer)
{
    size_t count = tracer->outbox.count;
    return count >= HST_OUTBOX_SNAPSHOTS && tracer->outbox.items[count - 1].closes_period;
}

/* Even if it fails, the events that the timeline took have left the backlog. */
static int pass_on(struct hst_tracer *tracer, size_t count, bool waits, struct hst_error *err)
{
    int64_t open_since_ns = hst_timeline_period(tracer->timeline).start_ns;
    size_t done = 0;
    int rc = 0;
    for (bool may_be_late = true; rc == 0 && done < count; done++) {
        const struct hst_timed_event *event = &tracer->backlog.events.items[done];
        may_be_late =
            may_be_late && hst_time_of_tick(&tracer->clock, event->ticks).ns < open_since_ns;
        tracer->late += may_be_late;
        rc = add_to_timeline(tracer, event, err);
        if (rc == 0 && outbox_is_full(tracer) &&
            (rc = hst_tracer_note_open_spans(tracer, done, err)) == 0)
            rc = hst_tracer_deliver(tracer, waits, err);
    }
    hst_backlog_drop_first(&tracer->backlog, done);
    return rc;
}

static int catch_up(struct hst_tracer *tracer, bool waits, struct hst_error *err)
{
    int rc = hst_tracer_pay_rollback(tracer, waits, err);
    if (rc == 0)
        rc = hst_tracer_deliver(tracer, waits, err);
    return rc == 0 && !hst_backlog_sort(&tracer->backlog) ? hst_fail_memory(err) : rc;
}

static int store(struct hst_tracer *tracer, size_t count, uint64_t end_ticks, bool waits,
                 struct hst_error *err)
{
    int rc = pass_on(tracer, count, waits, err);
    if (rc == 0)
        rc = hst_tracer_close_period(tracer, end_ticks, err);
    if (rc == 0)
        rc = hst_tracer_note_open_spans(tracer, 0, err);
    return rc < 0 ? rc : hst_tracer_deliver(tracer, waits, err);
}

int hst_tracer_store_until(struct hst_tracer *tracer, uint64_t ticks, bool waits,
                           struct hst_error *err)
{
    int rc = catch_up(tracer, waits, err);
    return rc < 0
               ? rc
               : store(tracer, hst_backlog_count_until(&tracer->backlog, ticks), ticks, waits, err);
}

int hst_tracer_store_all(struct hst_tracer *tracer, struct hst_error *err)
{
    int rc = catch_up(tracer, true, err);
    return rc < 0 ? rc : store(tracer, tracer->backlog.events.count, tracer->present, true, err);
}

int hst_tracer_make_room(struct hst_tracer *tracer, struct hst_error *err)
{
    if (!hst_backlog_is_full(&tracer->backlog) && !tracer->rollback.is_owed)
        return 0;
    /* A caller that ignores errors must not crawl, with a failing write for each event. */
    if (tracer->failure.code && hst_monotonic_ns() < tracer->retry_ns) {
        *err = tracer->failure;
        return hst_error_code(err);
    }
    int rc = catch_up(tracer, true, err);
    if (rc == 0 && hst_backlog_is_full(&tracer->backlog))
        rc = store(tracer, hst_backlog_count_batch(&tracer->backlog), 0, true, err);
    tracer->failure = rc < 0 ? *err : (struct hst_error){0};
    tracer->retry_ns = hst_monotonic_ns() + RETRY_NS;
    return rc;
}

static int add_unfinished(struct hst_tracer *tracer, struct hst_error *err)
{
    uint64_t end_ticks = HST_MAX(tracer->present, tracer->timeline_ticks);
    hst_array_each (track, &tracer->tracks) {
        for (size_t depth = (*track)->open.count; depth > 0; depth--) {
            struct hst_timed_event span = (*track)->open.items[depth - 1];
            span.type = HST_EVENT_UNFINISHED;
            span.ticks = end_ticks;
            if (add_to_timeline(tracer, &span, err) < 0)
                return hst_error_code(err);
        }
    }
    return 0;
}

static int add_count(struct hst_tracer *tracer, const struct hst_series *series, int64_t amount,
                     struct hst_error *err)
{
    uint32_t number;
    int rc = amount ? hst_timeline_declare(tracer->timeline, series, &number, err) : 0;
    if (rc == HST_EINVAL) /* The trace has used up its names, and must still be closed. */
        return 0;
    return rc < 0 || !amount ? rc : hst_timeline_count(tracer->timeline, number, amount, err);
}

int hst_tracer_store_end(struct hst_tracer *tracer, struct hst_optional exit_status,
                         struct hst_error *err)
{
    static const struct hst_series refused = {
        .name = HST_LOST_SERIES,
        .labels = "{\"cause\":\"refused_events\"}",
        .help = "events that a tracer refused with an error",
    };
    static const struct hst_series late = {
        .name = "hindstat.late_events",
        .help = "events that came after their period was stored, and count in a later one",
    };
    int64_t end_ns = hst_time_of_tick(&tracer->clock, tracer->present).ns;
    if (catch_up(tracer, true, err) < 0 ||
        pass_on(tracer, tracer->backlog.events.count, true, err) < 0 ||
        add_unfinished(tracer, err) < 0 || add_count(tracer, &refused, tracer->refused, err) < 0 ||
        add_count(tracer, &late, tracer->late, err) < 0 ||
        hst_timeline_finish(tracer->timeline, end_ns, HST_EXITED, err) < 0)
        return hst_error_code(err);
    tracer->outbox.items[tracer->outbox.count - 1].run.ending.exit_status = exit_status;
    return hst_tracer_deliver(tracer, true, err);
}
