/* Events wait in a sorter until the file has ended, and then go to the timeline as they end. */
#include "query/formats/import/frame/frame.h"
#include "query/formats/import/frame/packed_event.h"

enum { EVENTS_A_STEP = 1 << 14 };

int hst_import_name(struct hst_import *import, enum hst_event_type type, enum hst_op_kind kind,
                    const char *name, uint32_t *number)
{
    struct hst_import_frame *frame = import->frame;
    int rc = hst_timeline_name(frame->timeline, type, kind, name, number, import->err);
    if (rc == 0)
        frame->series_count = HST_MAX(frame->series_count, *number);
    return rc;
}

int hst_import_event(struct hst_import *import, const struct hst_trace_event *event)
{
    struct hst_import_frame *frame = import->frame;
    /* Of spans that end together, the inner one is the shorter. */
    struct hst_sort_key key = {{hst_event_end_ns(event), event->duration_ns}};
    if (!hst_sort_packed_event(&frame->sorter, key, 0, event)) {
        *import->err = frame->sorter.failure;
        return hst_error_code(import->err);
    }
    if (!frame->events++ || event->start_ns < frame->first_ns)
        frame->first_ns = event->start_ns;
    if (frame->input.has_ended && frame->events % EVENTS_A_STEP == 0)
        hst_meter_step(&frame->plan->meter, "gathering events", frame->events, HST_METER_COUNT);
    return 0;
}

int hst_import_replay_events(struct hst_import *import)
{
    struct hst_import_frame *frame = import->frame;
    if (!frame->events)
        return 0;
    hst_snapshot_free(&frame->rows); /* The timeline declares the series. */
    frame->summary->records = frame->events;
    struct hst_optional start_ns = frame->plan->start_ns;
    hst_int128 base_ns =
        start_ns.present ? (hst_int128)start_ns.value - frame->first_ns : import->base_ns;
    struct hst_run run = hst_import_run(import, hst_saturate(frame->first_ns + base_ns));
    int rc = hst_import_declare_tracks(import, hst_timeline_snapshot(frame->timeline));
    if (rc < 0 || (rc = hst_timeline_start(frame->timeline, &run, import->err)) < 0)
        return rc;

    struct hst_sorted record;
    struct hst_trace_event event;
    for (int64_t done = 0; (rc = hst_sorter_next(&frame->sorter, &record, import->err)) > 0;) {
        hst_unpack_event(record.data, &event);
        event.duration_ns = record.key.of[1];
        event.start_ns = hst_saturate(hst_subtract(record.key.of[0], event.duration_ns) + base_ns);
        if ((rc = hst_timeline_add(frame->timeline, &event, import->err)) < 0)
            return rc;
        if (++done % EVENTS_A_STEP == 0)
            hst_meter_step(&frame->plan->meter, "packing", done, frame->events);
    }
    return rc < 0 ? rc : hst_timeline_finish(frame->timeline, INT64_MIN, HST_RUNNING, import->err);
}
