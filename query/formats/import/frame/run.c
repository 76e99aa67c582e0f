/*
 * The snapshots of an imported run, on their way to the sink.
 *
 * (1) The run's id comes from all of the file, so until the end it goes by a random one.
 * (2) Each snapshot is held back until the next comes. The last then takes the true id, the state
 *     and the counts of what was skipped.
 */
#include "query/formats/import/frame/frame.h"

#include "store/base/text.h"

#include <inttypes.h>

int hst_import_label(struct hst_import *import, const char *key, const char *value)
{
    struct hst_import_frame *frame = import->frame;
    if (hst_labels_get(&frame->plan->labels, key))
        return 0;
    return hst_labels_set(&frame->labels, key, value, import->err);
}

int hst_import_series(struct hst_import *import, const struct hst_series *series, uint32_t *number)
{
    struct hst_import_frame *frame = import->frame;
    int rc = hst_timeline_declare(frame->timeline, series, number, import->err);
    if (rc < 0 || *number <= frame->series_count)
        return rc;
    frame->series_count = *number;
    rc = hst_snapshot_declare(&frame->rows, hst_timeline_series(frame->timeline, *number));
    return rc < 0 ? hst_fail_memory(import->err) : 0;
}

struct hst_run hst_import_run(const struct hst_import *import, int64_t start_ns)
{
    struct hst_run run = {.node = "",
                          .program = "",
                          .labels = "{}",
                          .start_ns = start_ns,
                          .period_ns = import->period_ns};
    memcpy(run.id, import->frame->staged_id, sizeof(run.id));
    return run;
}

static int pass_on_held(struct hst_import_frame *frame, struct hst_error *err)
{
    return frame->plan->sink(frame->plan->context, frame->staged_id, &frame->held, err);
}

int hst_import_take_snapshot(void *context, struct hst_snapshot *snapshot, struct hst_error *err)
{
    struct hst_import_frame *frame = ((struct hst_import *)context)->frame;
    int rc = frame->held.sequence ? pass_on_held(frame, err) : 0;
    hst_snapshot_free(&frame->held);
    frame->held = *snapshot;
    *snapshot = (struct hst_snapshot){0};
    return rc;
}

struct hst_snapshot *hst_import_rows(struct hst_import *import)
{
    return &import->frame->rows;
}

static int64_t count_records(const struct hst_snapshot *rows)
{
    hst_int128 count = rows->counters.count + rows->gauges.count + rows->pmu_counts.count;
    hst_array_each (op, &rows->ops)
        count += op->calls;
    hst_array_each (sample, &rows->samples)
        count += sample->samples;
    return hst_saturate(count);
}

int hst_import_close_period(struct hst_import *import, int64_t start_ns, int64_t end_ns)
{
    struct hst_import_frame *frame = import->frame;
    const struct hst_snapshot *before = &frame->held;
    struct hst_snapshot *rows = &frame->rows;
    if (!before->sequence && frame->plan->start_ns.present)
        frame->moved_ns = (hst_int128)frame->plan->start_ns.value - start_ns;
    start_ns = hst_saturate(start_ns + frame->moved_ns);
    end_ns = hst_saturate(end_ns + frame->moved_ns);
    if (end_ns < start_ns || (before->sequence && start_ns < before->slice.end_ns))
        return hst_fail(import->err, HST_EFORMAT, "its times run backwards");
    rows->run = hst_import_run(import, before->sequence ? before->run.start_ns : start_ns);
    rows->sequence = before->sequence + 1;
    rows->closes_period = true;
    rows->slice = (struct hst_slice){.period = rows->sequence,
                                     .last_period = rows->sequence,
                                     .start_ns = start_ns,
                                     .end_ns = end_ns,
                                     .duration_ns = hst_subtract(end_ns, start_ns)};
    frame->summary->records = hst_add(frame->summary->records, count_records(rows));
    return hst_import_take_snapshot(import, rows, import->err);
}

static bool add_skip_counts(struct hst_import_frame *frame)
{
    struct hst_snapshot *last = &frame->held;
    hst_array_each (skip, &frame->skips) {
        struct hst_series series = {
            .number = ++frame->series_count,
            .type = HST_COUNTER,
            .name = HST_LOST_SERIES,
            .labels = hst_arena_printf(&last->arena, "{\"cause\":\"%s\"}", skip->reason),
            .help = skip->help,
        };
        struct hst_counter_row row = {series.number, skip->count, skip->count};
        if (!series.labels || hst_snapshot_declare(last, &series) < 0 ||
            !hst_array_push(&last->counters, row))
            return false;
    }
    return true;
}

static const char *valid_copy(struct hst_arena *arena, const char *text)
{
    char valid[HST_NODE_BYTES];
    hst_utf8_copy(valid, sizeof(valid), text);
    return hst_arena_text(arena, valid);
}

static bool describe_run(const struct hst_import *import, struct hst_run *run)
{
    struct hst_import_frame *frame = import->frame;
    struct hst_arena *arena = &import->task->arena;
    bool takes_node = !frame->plan->node_is_given && import->node && *import->node;
    hst_buffer_clear(&frame->scratch);
    hst_labels_add_json(&frame->scratch, &frame->labels);
    run->labels = hst_arena_text(arena, hst_buffer_text(&frame->scratch));
    run->node = valid_copy(arena, takes_node ? import->node : frame->plan->node);
    run->program = valid_copy(arena, import->program ?: basename(frame->summary->file));
    run->pid = import->pid;
    run->state = HST_IMPORTED;
    if (arena->failed || frame->scratch.failed)
        return false;

    struct hst_fingerprint print = frame->input.fingerprint;
    hst_fingerprint_add(&print, "", 1);
    hst_fingerprint_add(&print, run->node, strlen(run->node) + 1);
    hst_fingerprint_add(&print, run->labels, strlen(run->labels));
    snprintf(run->id, sizeof(run->id), "%016" PRIx64, hst_fingerprint_value(&print));
    return true;
}

int hst_import_end_run(struct hst_import *import)
{
    struct hst_import_frame *frame = import->frame;
    struct hst_snapshot *last = &frame->held;
    if (!last->sequence)
        return 0;
    if (!add_skip_counts(frame) || !describe_run(import, &last->run))
        return hst_fail_memory(import->err);
    frame->summary->run = last->run;
    frame->summary->end_ns = last->slice.end_ns;
    return pass_on_held(frame, import->err);
}
