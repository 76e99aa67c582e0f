/* A tracer's processes and tracks. A rollback leaves them as they are. */
#include "recorder/tracer/tracer.h"

#include "store/base/units.h"

#include <inttypes.h>
#include <stdio.h>

enum { TRACKS_MAX = 100000 }; /* And as many processes. */

int hst_tracer_check_name(const char *name, const char *what, struct hst_error *err)
{
    return name && *name ? hst_series_check_name(name, err)
                         : hst_fail(err, HST_EINVAL, "a %s needs a name", what);
}

static struct hst_short_text spell(int64_t number)
{
    struct hst_short_text spelt;
    snprintf(spelt.text, sizeof(spelt.text), "%" PRId64, number);
    return spelt;
}

static int add_process(struct hst_tracer *tracer, const char *name, int64_t order,
                       struct hst_process **out, struct hst_error *err)
{
    if (tracer->processes == TRACKS_MAX)
        return hst_fail(err, HST_EINVAL, "a trace may have %d processes", TRACKS_MAX);
    if (hst_tracer_check_name(name, "process", err) < 0 || hst_tracer_make_room(tracer, err) < 0)
        return hst_error_code(err);
    int64_t number = tracer->processes + 1;
    struct hst_short_text pid = spell(number);
    struct hst_virtual_process described = {number, pid.text, name, hst_present(order)};
    struct hst_process *process = hst_arena_alloc(&tracer->arena, sizeof(*process));
    if (!process ||
        hst_snapshot_add_process(hst_timeline_snapshot(tracer->timeline), &described) < 0)
        return hst_fail_memory(err);
    *process = (struct hst_process){tracer, ++tracer->processes};
    *out = process;
    return 0;
}

hst_process *hst_tracer_add_process(hst_tracer *tracer, const char *name, int64_t order)
{
    static struct hst_process disabled = {.tracer = &hst_disabled_tracer};
    int rc = hst_tracer_enter(tracer);
    if (rc <= 0)
        return rc < 0 ? NULL : &disabled;
    struct hst_error err;
    struct hst_process *process = NULL;
    hst_tracer_leave(tracer, add_process(tracer, name, order, &process, &err), &err);
    return process;
}

static int add_track(struct hst_tracer *tracer, struct hst_virtual_track described,
                     struct hst_track **out, struct hst_error *err)
{
    if (tracer->tracks.count == TRACKS_MAX)
        return hst_fail(err, HST_EINVAL, "a trace may have %d tracks", TRACKS_MAX);
    if (hst_tracer_check_name(described.name, "track", err) < 0 ||
        (described.class_name && hst_tracer_check_name(described.class_name, "class", err) < 0) ||
        hst_tracer_make_room(tracer, err) < 0)
        return hst_error_code(err);
    described.number = (int64_t)tracer->tracks.count + 1;
    struct hst_short_text tid = spell(described.number);
    described.tid = tid.text;
    struct hst_track *track = hst_arena_alloc(&tracer->arena, sizeof(*track));
    if (!track || !hst_array_reserve(&tracer->tracks, tracer->tracks.count + 1) ||
        hst_snapshot_add_track(hst_timeline_snapshot(tracer->timeline), &described) < 0)
        return hst_fail_memory(err);
    *track = (struct hst_track){.tracer = tracer, .number = (uint32_t)described.number};
    *out = tracer->tracks.items[tracer->tracks.count++] = track;
    return 0;
}

hst_track *hst_process_add_track(hst_process *process, const char *name, const char *class_name,
                                 int64_t order)
{
    static struct hst_track disabled = {.tracer = &hst_disabled_tracer};
    if (!process)
        return NULL;
    int rc = hst_tracer_enter(process->tracer);
    if (rc <= 0)
        return rc < 0 ? NULL : &disabled;
    struct hst_virtual_track described = {.process = process->number,
                                          .name = name,
                                          .class_name = class_name,
                                          .order = hst_present(order)};
    struct hst_error err;
    struct hst_track *track = NULL;
    hst_tracer_leave(process->tracer, add_track(process->tracer, described, &track, &err), &err);
    return track;
}
