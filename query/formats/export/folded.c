/* A line for each stack: "main;run;work 42". A comparison has two weights, the base's first. */
#include "query/formats/export/export.h"
#include "query/output/spelling.h"
#include "query/profile/outline.h"

/* The format has no escapes, so a semicolon in a name, as Java's have, becomes a colon. */
static void add_name(struct hst_buffer *line, const char *name)
{
    size_t start = line->size;
    hst_spell_safely(line, name);
    for (size_t i = start; i < line->size; i++)
        if (line->data[i] == ';')
            line->data[i] = ':';
}

static void add_weight(struct hst_buffer *line, hst_int128 weight)
{
    struct hst_value value = hst_integer(weight);
    hst_buffer_add_char(line, ' ');
    hst_spell_for_programs(line, &value);
}

static bool write_lines(struct hst_task *task, const struct hst_samples *samples,
                        const struct hst_outline *outline, FILE *stream)
{
    (void)task;
    struct hst_buffer line = {0};
    size_t *ends = calloc(outline->frames.count, sizeof(*ends)); /* Of the line, at each depth. */
    for (size_t i = 1; ends && i < outline->frames.count && !line.failed && !ferror(stream); i++) {
        const struct hst_outline_frame *frame = &outline->frames.items[i];
        line.size = ends[frame->depth - 1];
        if (frame->depth > 1)
            hst_buffer_add_char(&line, ';');
        add_name(&line, frame->name);
        ends[frame->depth] = line.size;
        if (!frame->self[HST_BASE] && !frame->self[HST_NEW])
            continue;
        if (samples->compares)
            add_weight(&line, frame->self[HST_BASE]);
        add_weight(&line, frame->self[HST_NEW]);
        hst_buffer_add_char(&line, '\n');
        fwrite(line.data, 1, line.size, stream);
    }
    bool had_room = ends && !line.failed;
    free(ends);
    hst_buffer_free(&line);
    return had_room;
}

static int write_folded(struct hst_task *task, FILE *stream)
{
    return hst_export_outline(task, stream, write_lines);
}

const struct hst_exporter hst_exporter_folded = {
    .name = "folded",
    .endings = ".folded .collapsed",
    .options = "base new by symbols",
    .keys = hst_sample_keys,
    .write = write_folded,
};
