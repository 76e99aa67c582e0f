#include "query/formats/export/export.h"
#include "query/profile/flame.h"

static bool write_picture(struct hst_task *task, const struct hst_samples *samples,
                          const struct hst_outline *outline, FILE *stream)
{
    struct hst_flame_captions captions = {outline->event,
                                          hst_flame_subtitle(task, samples, outline) ?: ""};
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
