#include "query/formats/export.h"
#include "query/output/spelling.h"
#include "query/profile/flame.h"
#include "query/reports/sides.h"

static const char *weight_of(struct hst_task *task, const struct hst_outline *outline,
                             enum hst_side_name side)
{
    return hst_spelt(&task->arena, hst_integer(outline->frames.items[0].total[side]),
                     hst_style_of_unit(outline->unit));
}

static const char *subtitle(struct hst_task *task, const struct hst_samples *samples,
                            const struct hst_outline *outline)
{
    struct hst_arena *arena = &task->arena;
    const struct hst_coverage *coverage = &samples->scans[HST_NEW].coverage;
    if (outline->compares)
        return hst_arena_printf(arena, "base: %s (%s); new: %s (%s)", hst_side_text(task, "base"),
                                weight_of(task, outline, HST_BASE), hst_side_text(task, "new"),
                                weight_of(task, outline, HST_NEW));
    return hst_arena_printf(
        arena, "A total of %s in %s run%s, from %.19s to %.19s", weight_of(task, outline, HST_NEW),
        hst_spelt(arena, hst_integer(coverage->runs), HST_AMOUNT), hst_plural(coverage->runs),
        hst_spelt(arena, hst_integer(coverage->start_ns), HST_TIME),
        hst_spelt(arena, hst_integer(coverage->end_ns), HST_TIME));
}

static bool write_picture(struct hst_task *task, const struct hst_samples *samples,
                          const struct hst_outline *outline, FILE *stream)
{
    struct hst_flame_captions captions = {outline->event, subtitle(task, samples, outline) ?: ""};
    struct hst_buffer picture = {0};
    hst_draw_flame(&picture, outline, &captions);
    bool had_room = !picture.failed && !task->arena.failed;
    if (had_room)
        fwrite(picture.data, 1, picture.size, stream);
    hst_buffer_free(&picture);
    return had_room;
}

static int write_flamegraph(struct hst_task *task, FILE *stream)
{
    return hst_export_outline(task, stream, write_picture);
}

const struct hst_exporter hst_exporter_flamegraph = {
    .name = "flamegraph",
    .endings = ".svg",
    .options = "base new by symbols",
    .keys = hst_sample_keys,
    .write = write_flamegraph,
};
