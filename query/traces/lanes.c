#include "query/traces/lanes.h"

#include <inttypes.h>
#include <stdio.h>

enum sort { RUN_PROCESS, VIRTUAL_PROCESS, DEVICE, TRACK, STREAM, NO_STREAM };

struct key {
    const struct hst_stored_run *run;
    int64_t sort, number, stream;
};

/* Copies an item into the arena, and files it under its key. */
static void *keep(struct hst_lanes *lanes, const struct key *key, const void *item, size_t size)
{
    const struct key *own_key = hst_arena_copy(&lanes->arena, key, sizeof(*key));
    void *own = hst_arena_copy(&lanes->arena, item, size);
    return !lanes->arena.failed && hst_map_put(&lanes->by_key, own_key, sizeof(*key), own) ? own
                                                                                           : NULL;
}

static struct hst_lane_process *get_process(struct hst_lanes *lanes, struct key key,
                                            const struct hst_stored_track *track)
{
    struct hst_lane_process *process = hst_map_get(&lanes->by_key, &key, sizeof(key));
    if (process)
        return process;
    struct hst_lane_process made = {
        .index = lanes->processes.count,
        .run = key.run,
        .pid = hst_arena_text(&lanes->arena, track->pid),
        .name = hst_arena_text(&lanes->arena, track->process_name),
        .order = track->process_order,
    };
    process = keep(lanes, &key, &made, sizeof(made));
    return process && hst_array_push(&lanes->processes, process) ? process : NULL;
}

static struct hst_lane *get_lane(struct hst_lanes *lanes, struct key key, struct key process_key,
                                 const struct hst_stored_track *track)
{
    struct hst_lane *lane = hst_map_get(&lanes->by_key, &key, sizeof(key));
    if (lane)
        return lane;
    struct hst_lane made = {
        .index = lanes->items.count,
        .process = get_process(lanes, process_key, track),
        .tid = hst_arena_text(&lanes->arena, track->tid),
        .name = hst_arena_text(&lanes->arena, track->name),
        .class_name = hst_arena_text(&lanes->arena, track->class_name),
        .order = track->order,
        .is_thread = !track->is_virtual,
    };
    lane = made.process ? keep(lanes, &key, &made, sizeof(made)) : NULL;
    return lane && hst_array_push(&lanes->items, lane) ? lane : NULL;
}

static struct hst_lane *lane_of_track(struct hst_lanes *lanes, const struct hst_stored_run *run,
                                      const struct hst_stored_track *track)
{
    struct key process = {run, track->is_virtual ? VIRTUAL_PROCESS : RUN_PROCESS, track->process,
                          0};
    return get_lane(lanes, (struct key){run, TRACK, track->number, 0}, process, track);
}

static struct hst_lane *lane_of_stream(struct hst_lanes *lanes, const struct hst_stored_run *run,
                                       const struct hst_trace_event *event)
{
    char device[32];
    char stream[32] = "stream ";
    char *number = stream + strlen(stream);
    snprintf(device, sizeof(device), "device %" PRId64, event->device.value);
    if (event->stream.present)
        snprintf(number, sizeof(stream) - strlen(stream), "%" PRId64, event->stream.value);
    struct hst_stored_track track = {.is_virtual = true,
                                     .pid = "",
                                     .tid = number,
                                     .process_name = device,
                                     .name = *number ? stream : device,
                                     .class_name = "",
                                     .order = event->stream};
    struct key key = {run, *number ? STREAM : NO_STREAM, event->device.value, event->stream.value};
    return get_lane(lanes, key, (struct key){run, DEVICE, event->device.value, 0}, &track);
}

struct hst_lane *hst_lane_of(struct hst_lanes *lanes, struct hst_trace_reader *reader,
                             const struct hst_trace_event *event)
{
    const struct hst_stored_track *track = hst_trace_track(reader, event->tid);
    bool is_call = hst_trace_series(reader, event->series)->series.kind == HST_KIND_API;
    return event->device.present && !track->is_virtual && !is_call
               ? lane_of_stream(lanes, reader->run, event)
               : lane_of_track(lanes, reader->run, track);
}

struct hst_lane_process *hst_lanes_run_process(struct hst_lanes *lanes,
                                               struct hst_trace_reader *reader)
{
    return get_process(lanes, (struct key){reader->run, RUN_PROCESS, 0, 0}, &reader->nameless);
}

static int compare_tracks(const void *left, const void *right)
{
    const struct hst_stored_track *a = *(const struct hst_stored_track *const *)left;
    const struct hst_stored_track *b = *(const struct hst_stored_track *const *)right;
    const int64_t keys[][2] = {{a->is_virtual, b->is_virtual},
                               {a->process_order.value, b->process_order.value},
                               {a->process, b->process},
                               {a->order.value, b->order.value}};
    for (size_t i = 0; i < HST_LENGTH(keys); i++)
        if (keys[i][0] != keys[i][1])
            return HST_COMPARE(keys[i][0], keys[i][1]);
    return HST_COMPARE(a->number, b->number);
}

bool hst_lanes_load(struct hst_lanes *lanes, struct hst_trace_reader *reader)
{
    HST_ARRAY(const struct hst_stored_track *) tracks = {0};
    bool kept = true;
    hst_array_each (track, &reader->tracks)
        kept = kept && hst_array_push(&tracks, track);
    hst_array_sort(&tracks, compare_tracks);
    hst_array_each (track, &tracks)
        kept = kept && lane_of_track(lanes, reader->run, *track);
    hst_array_free(&tracks);
    return kept;
}

void hst_lanes_free(struct hst_lanes *lanes)
{
    hst_array_free(&lanes->processes);
    hst_array_free(&lanes->items);
    hst_map_free(&lanes->by_key);
    hst_arena_free(&lanes->arena);
}
