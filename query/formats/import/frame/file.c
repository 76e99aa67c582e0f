/* One file, from its first bytes to the end of its run. */
#include "query/formats/import/frame/frame.h"

#include "query/output/spelling.h"

#include <inttypes.h>
#include <sqlite3.h>
#include <stdarg.h>
#include <sys/stat.h>

int hst_import_line(struct hst_import *import, char **line)
{
    struct hst_import_frame *frame = import->frame;
    struct hst_input *input = &frame->input;
    char *end;
    int rc = 1;
    frame->line++;
    while (!(end = memchr(input->at, '\n', (size_t)(input->end - input->at))) && rc > 0)
        if ((rc = hst_input_more(input, "the line", import->err)) < 0)
            return rc;
    if (input->at == input->end) {
        frame->line = 0;
        return 0;
    }
    *line = input->at;
    frame->line_is_unended = !end;
    input->at = end ? end + 1 : (end = input->end);
    while (end > *line && end[-1] == '\r')
        end--;
    *end = '\0';
    return 1;
}

bool hst_import_line_is_unended(const struct hst_import *import)
{
    return import->frame->line_is_unended;
}

void hst_import_skip(struct hst_import *import, const char *reason, const char *help, int64_t count)
{
    struct hst_import_frame *frame = import->frame;
    if (count <= 0)
        return;
    frame->summary->skipped = hst_add(frame->summary->skipped, count);
    hst_array_each (skip, &frame->skips) {
        if (skip->reason == reason || strcmp(skip->reason, reason) == 0) {
            skip->count = hst_add(skip->count, count);
            return;
        }
    }
    if (!hst_array_push(&frame->skips, (struct hst_skip_count){reason, help, count}))
        import->arena.failed = true;
}

void hst_import_cut_short(struct hst_import *import)
{
    import->frame->is_cut = true;
}

void hst_import_warn(struct hst_import *import, const char *format, ...)
{
    char text[sizeof(import->err->message)];
    va_list values;
    va_start(values, format);
    vsnprintf(text, sizeof(text), format, values);
    va_end(values);
    hst_note(import->task, "warning: %s: %s", import->frame->summary->file, text);
}

static void note_what_is_missing(struct hst_import *import)
{
    struct hst_import_frame *frame = import->frame;
    if (frame->is_cut || frame->input.source.is_cut)
        hst_import_warn(import, "it was cut short; all that is whole in it was read");
    const struct hst_run *run = &frame->summary->run;
    if (run->id[0] && run->start_ns < HST_DATE_NS && !frame->plan->start_ns.present)
        hst_note(import->task, "%s gives no date, so its times count from 1970; --start gives one",
                 frame->summary->file);
    hst_array_each (skip, &frame->skips)
        hst_note(import->task, "%s: skipped %s (%s): %s", frame->summary->file,
                 hst_spelt(&import->arena, hst_integer(skip->count), HST_AMOUNT), skip->reason,
                 skip->help);
}

static int read_file(struct hst_import *import, int fd)
{
    struct hst_import_frame *frame = import->frame;
    struct hst_input *input = &frame->input;
    int rc = hst_input_open(input, fd, import->err);
    if (rc == 0 && input->is_database)
        rc = hst_import_open_database(import, frame->summary->file);
    if (rc < 0)
        return rc;
    import->head = input->at;
    import->head_size = (size_t)(input->end - input->at);
    const struct hst_importer *importer = hst_importer_for(import);
    if (!importer)
        return hst_error_code(import->err);
    frame->summary->format = importer->name;
    if ((rc = importer->read(import)) < 0 && frame->line)
        return hst_fail_in(import->err, "line %" PRId64, frame->line);
    if (rc < 0 || (rc = hst_input_finish(input, import->err)) < 0)
        return rc;
    return import->arena.failed ? hst_fail_memory(import->err) : 0;
}

static void free_frame(struct hst_import_frame *frame)
{
    hst_array_free(&frame->skips);
    hst_map_free(&frame->processes_by_id);
    hst_map_free(&frame->tracks_by_id);
    hst_array_free(&frame->processes);
    hst_array_free(&frame->tracks);
    hst_buffer_free(&frame->scratch);
    hst_sorter_free(&frame->sorter);
    hst_timeline_free(frame->timeline);
    hst_snapshot_free(&frame->rows);
    hst_snapshot_free(&frame->held);
}

static int64_t modified_ns(int fd, int64_t now_ns)
{
    struct stat status;
    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        return now_ns;
    return hst_saturate((hst_int128)status.st_mtim.tv_sec * HST_SECOND + status.st_mtim.tv_nsec);
}

int hst_import_file(struct hst_import_plan *plan, int fd, const char *name,
                    struct hst_import_summary *summary)
{
    struct hst_import_frame frame = {
        .plan = plan,
        .summary = summary,
        .input = {.meter = &plan->meter, .step_bytes = plan->step_bytes},
        .labels = plan->labels,
        .sorter = {.folder = plan->folder, .memory_bytes = plan->sort_bytes}};
    struct hst_import import = {.task = plan->task,
                                .err = &plan->task->err,
                                .period_ns = plan->period_ns,
                                .modified_ns = modified_ns(fd, plan->task->now_ns),
                                .frame = &frame};
    *summary = (struct hst_import_summary){.file = name};
    plan->meter.subject = name;
    hst_random_id(frame.staged_id);

    int rc = hst_timeline_new(hst_import_take_snapshot, &import, &frame.timeline, import.err);
    if (rc == 0)
        rc = read_file(&import, fd);
    sqlite3_close_v2(import.database);
    hst_input_close(&frame.input);
    if (rc == 0)
        rc = hst_import_replay_events(&import);
    if (rc == 0)
        rc = hst_import_end_run(&import);
    if (rc == 0)
        note_what_is_missing(&import);
    free_frame(&frame);
    hst_arena_free(&import.arena);
    return rc < 0 ? hst_fail_in(import.err, "%s", name) : 0;
}
