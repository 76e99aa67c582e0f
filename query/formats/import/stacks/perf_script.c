/*
 * The text of `perf script`; see perf_lines.h.
 *
 * (1) A sample ends at a blank line, at the next heading or at the end of the file.
 * (2) perf's clock usually starts at boot. Its times are kept as they are, unless the header
 *     relates them to the time of day.
 */
#include "query/formats/import/stacks/gathering.h"
#include "query/formats/import/stacks/perf_lines.h"
#include "store/base/text.h"

/* A frame that waits for the end of its sample. Its texts are offsets. */
struct held_frame {
    uint64_t address;
    size_t function, module;
};

struct reader {
    struct hst_import *import;
    struct hst_gathering gathering;
    int64_t offset_ns;
    bool has_samples, has_modules, has_warned;
    struct hst_buffer event; /* That of `series`. */
    uint32_t series;

    /* The sample that is open. */
    bool is_open, has_frame_from_heading;
    struct hst_perf_heading heading;
    size_t comm, event_name;
    HST_ARRAY(struct held_frame) frames;
    struct hst_buffer texts;
};

/* A heading with no call chain after it is indented too, and its thread may be named `dd`. */
static bool is_frame(const char *line, bool follows_heading)
{
    return hst_perf_line_starts_with_address(line) &&
           (line[0] == '\t' ||
            (line[0] == ' ' && follows_heading && !hst_perf_line_has_time(line)));
}

struct votes {
    size_t headings, frames, others;
};

static bool vote(void *context, char *line)
{
    struct votes *votes = context;
    if (line[0] == '#' || !line[strspn(line, " \t")])
        return true;
    bool is_folded = strchr(line, ';') && strchr("0123456789", line[strlen(line) - 1]);
    if (is_frame(line, votes->headings))
        votes->frames++;
    else if (!is_folded && hst_parse_perf_heading(line).is_certain)
        votes->headings++;
    else
        votes->others++;
    return true;
}

static bool recognises(const struct hst_import *import)
{
    struct votes votes = {0};
    hst_each_head_line(import, vote, &votes);
    if (hst_starts_with(import->head, "# tracer:")) /* ftrace's lines look much the same. */
        return false;
    return hst_starts_with(import->head, "# ========") ||
           ((votes.headings || votes.frames) &&
            2 * (votes.headings + votes.frames) >= votes.others);
}

static size_t hold(struct reader *reader, const char *text)
{
    size_t offset = reader->texts.size;
    hst_buffer_add(&reader->texts, text, strlen(text) + 1);
    return offset;
}

static const char *held(const struct reader *reader, size_t offset)
{
    return (const char *)reader->texts.data + offset;
}

static int choose_series(struct reader *reader)
{
    const char *event = held(reader, reader->event_name);
    bool has_period = reader->heading.period.present;
    if (reader->series && strcmp(event, hst_buffer_text(&reader->event)) == 0)
        return 0;
    hst_buffer_clear(&reader->event);
    hst_buffer_add_text(&reader->event, event);
    bool is_clock = hst_starts_with(event, "cpu-clock") || hst_starts_with(event, "task-clock");
    if (is_clock && !has_period && !reader->has_warned) {
        hst_import_warn(reader->import, "its samples have no period, so each weighs 1 and not its "
                                        "nanoseconds; `perf script -F +period` prints them");
        reader->has_warned = true;
    }
    return hst_declare_sampled(reader->import, event[0] ? event : "samples",
                               is_clock && has_period ? "ns" : NULL, &reader->series);
}

/* A file of one process gives the run its pid. */
static void note_process(struct reader *reader)
{
    struct hst_import *import = reader->import;
    int64_t pid = reader->heading.pid.present ? reader->heading.pid.value : 0;
    import->pid = !reader->has_samples || import->pid == pid ? HST_MAX(pid, 0) : 0;
    reader->has_samples = true;
}

static int gather_frames(struct reader *reader)
{
    struct held_frame *frames = reader->frames.items;
    int rc = 0;
    for (size_t i = reader->frames.count; rc == 0 && i-- > 0;) {
        /* An inlined function has the address of the one that holds it, and no file. */
        if (!held(reader, frames[i].module)[0] && i + 1 < reader->frames.count &&
            frames[i].address == frames[i + 1].address)
            frames[i].module = frames[i + 1].module;
        rc = hst_gather_frame(&reader->gathering, held(reader, frames[i].function),
                              held(reader, frames[i].module));
    }
    return rc;
}

static int store_sample(struct reader *reader)
{
    const struct hst_perf_heading *heading = &reader->heading;
    struct hst_gathering *gathering = &reader->gathering;
    if (reader->texts.failed)
        return hst_fail_memory(reader->import->err);
    int64_t time_ns = heading->time_ns.present ? hst_add(heading->time_ns.value, reader->offset_ns)
                      : gathering->is_open     ? gathering->latest_ns
                                               : reader->import->modified_ns;
    note_process(reader);
    int rc = choose_series(reader);
    if (rc == 0)
        rc = hst_gather_start(gathering, time_ns, reader->series, (int32_t)heading->tid.value);
    if (rc == 0 && heading->tid.present && held(reader, reader->comm)[0])
        rc = hst_gather_thread_name(gathering, held(reader, reader->comm));
    if (rc < 0 || (rc = gather_frames(reader)) < 0)
        return rc;
    return hst_gather_weight(gathering, 1, heading->period.present ? heading->period.value : 1);
}

static int end_sample(struct reader *reader)
{
    bool was_open = reader->is_open;
    reader->is_open = false;
    if (was_open && (reader->heading.is_certain || reader->frames.count))
        return store_sample(reader);
    hst_import_skip(reader->import, "unknown_line", "lines that are no sample or frame", was_open);
    return 0;
}

static void open_sample(struct reader *reader, struct hst_perf_heading heading)
{
    reader->is_open = true;
    reader->has_frame_from_heading = false;
    reader->heading = heading;
    reader->frames.count = reader->texts.size = 0;
    reader->comm = hold(reader, heading.comm);
    reader->event_name = hold(reader, heading.event);
}

static int take_frame(struct reader *reader, char *line)
{
    if (!reader->is_open)
        open_sample(reader, (struct hst_perf_heading){.comm = "", .event = ""});
    if (reader->has_frame_from_heading) /* Then that was the address of data, from -F addr. */
        reader->frames.count = 0;
    reader->has_frame_from_heading = false;
    struct hst_perf_frame frame = hst_parse_perf_frame(line);
    reader->has_modules |= frame.module[0];
    struct held_frame kept = {frame.address, .function = hold(reader, frame.function)};
    kept.module = hold(reader, frame.module);
    if (reader->frames.count > HST_IMPORTED_DEPTH_MAX)
        return end_sample(reader); /* Which refuses it. */
    return hst_array_push(&reader->frames, kept) ? 0 : hst_fail_memory(reader->import->err);
}

/* Of the records that are no samples, only "PERF_RECORD_LOST lost 42" matters. */
static void take_record(struct reader *reader, const char *record)
{
    const char *lost =
        hst_starts_with(record, "PERF_RECORD_LOST") ? strstr(record, " lost ") : NULL;
    if (lost)
        hst_import_skip(reader->import, "pmu_samples", "samples that perf had lost",
                        strtoll(lost + strlen(" lost "), NULL, 10));
}

static int take_heading(struct reader *reader, char *line)
{
    bool is_indented = line[0] == ' ' || line[0] == '\t';
    const char *record = strstr(line, "PERF_RECORD_");
    struct hst_perf_heading heading = hst_parse_perf_heading(line);
    if (is_indented && reader->is_open && !heading.is_certain)
        return 0; /* A source line, or registers. */
    int rc = end_sample(reader);
    if (rc == 0 && record && record <= heading.rest)
        take_record(reader, record);
    if (rc < 0 || (record && record <= heading.rest))
        return rc;
    open_sample(reader, heading);
    if (heading.is_certain && hst_perf_line_starts_with_address(heading.rest)) {
        rc = take_frame(reader, heading.rest);
        reader->has_frame_from_heading = true;
    }
    return rc;
}

/* "# reference time: 2026-03-01 03:12:00.5 = 1772334720.5 (TOD) = 2514.6 (monotonic)" */
static void take_reference_time(struct reader *reader, const char *text)
{
    int64_t times_ns[2];
    for (size_t i = 0; i < HST_LENGTH(times_ns); i++) {
        if (!(text = strstr(text, " = ")))
            return;
        text += strlen(" = ");
        if (!hst_scan_decimal(&text, HST_SECOND, &times_ns[i]))
            return;
    }
    reader->offset_ns = times_ns[0] - times_ns[1];
}

static void take_comment(struct reader *reader, char *line)
{
    static const char hostname[] = "# hostname :";
    if (hst_starts_with(line, hostname) && !reader->import->node)
        reader->import->node =
            hst_arena_text(&reader->import->arena, hst_trim(line + strlen(hostname)));
    else if (hst_starts_with(line, "# reference time:"))
        take_reference_time(reader, line);
}

/* Each frame ends with its file, if any has one. What is whole of a stack lacks its callers. */
static bool is_cut(const struct reader *reader, const char *line)
{
    const char *last = strrchr(line, ')');
    return hst_import_line_is_unended(reader->import) && reader->has_modules &&
           !(last && !last[1 + strspn(last + 1, " ")]);
}

static int take_line(struct reader *reader, char *line)
{
    if (!line[strspn(line, " \t")])
        return end_sample(reader);
    if (line[0] == '#' && !hst_perf_line_has_time(line)) {
        take_comment(reader, line);
        return 0;
    }
    bool has_call_chain = reader->is_open && !reader->has_frame_from_heading;
    if (is_cut(reader, line)) {
        hst_import_cut_short(reader->import);
        reader->is_open &= !has_call_chain;
        return 0;
    }
    return is_frame(line, has_call_chain) ? take_frame(reader, line) : take_heading(reader, line);
}

static int read_script(struct hst_import *import)
{
    struct reader reader = {import, .gathering.import = import};
    int rc = 0;
    for (char *line; rc == 0 && (rc = hst_stack_line(import, &line)) > 0;)
        rc = take_line(&reader, line);
    if (rc == 0)
        rc = end_sample(&reader);
    hst_buffer_free(&reader.event);
    hst_buffer_free(&reader.texts);
    hst_array_free(&reader.frames);
    return hst_gather_end(&reader.gathering, rc);
}

const struct hst_importer hst_importer_perf_script = {
    .name = "perf-script",
    .description = "perf script text",
    .recognises = recognises,
    .read = read_script,
};
