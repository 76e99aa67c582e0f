/*
 * The text of the kernel's ftrace, with Android's marks in it, as systrace viewers read it.
 *
 * (1) Lines are in the order of their times. Marks are sorted twice: by lane, to nest them, and
 *     then by time, which keeps their order within a moment.
 * (2) B and E must nest. A span that does not is written as S and F, as an async one is.
 * (3) Each virtual track is a core, which runs while a span is open on it. The core of a real
 *     thread is not known, so it has no switches.
 */
#include "query/formats/export/export.h"
#include "query/formats/export/levels.h"
#include "store/base/calendar.h"

#include <inttypes.h>

enum { CORES_MAX = 4096 }; /* Perfetto takes no more. */
enum { LANE, START, LONGEST_FIRST };
enum line_type { MARK, SWITCH_IN, SWITCH_OUT };

/* In the sorter, the text of its mark follows it. */
struct line {
    struct hst_lane_process *process;
    struct hst_lane *lane; /* NULL for a counter, which belongs to the process. */
    enum line_type type;
};

struct ftrace {
    struct hst_trace_output output;
    struct hst_levels levels;
    struct hst_sorter spans, lines;
    struct hst_buffer mark;
    int64_t cookies;

    struct hst_lane *lane;
    HST_ARRAY(struct hst_optional) ends_ns; /* Of its open spans. An unfinished one has none. */
};

/* A reader splits lines at these characters, and there is no way to escape them. */
static void add_plain(struct hst_buffer *out, const char *text, const char *banned)
{
    size_t from = out->size;
    hst_buffer_add_text(out, text);
    for (; from < out->size; from++)
        if (out->data[from] < ' ' || out->data[from] == 0x7f || strchr(banned, out->data[from]))
            out->data[from] = '_';
}

static void begin_mark(struct ftrace *ftrace, char phase, struct hst_lane_process *process,
                       const char *name)
{
    hst_buffer_clear(&ftrace->mark);
    hst_buffer_add(&ftrace->mark, (char[]){phase, '|'}, 2);
    hst_add_decimal(&ftrace->mark, hst_output_pid(&ftrace->output, process, 1), 0, true);
    if (name) {
        hst_buffer_add_char(&ftrace->mark, '|');
        add_plain(&ftrace->mark, name, "|");
    }
}

static void add_line(struct ftrace *ftrace, int64_t time_ns, const struct line *line)
{
    const char *mark = line->type == MARK ? hst_buffer_text(&ftrace->mark) : "";
    size_t size = strlen(mark) + 1;
    char *room =
        hst_sorter_add(&ftrace->lines, (struct hst_sort_key){{time_ns}}, sizeof(*line) + size);
    ftrace->output.text.failed |= ftrace->mark.failed;
    if (room)
        memcpy(mempcpy(room, line, sizeof(*line)), mark, size);
}

static void add_on_lane(struct ftrace *ftrace, int64_t time_ns, struct hst_lane *lane,
                        enum line_type type)
{
    if (type == MARK || !lane->is_thread)
        add_line(ftrace, time_ns, &(struct line){lane->process, lane, type});
}

static void add_async(struct ftrace *ftrace, struct hst_lane *lane, const char *name,
                      int64_t start_ns, struct hst_optional end_ns)
{
    ftrace->cookies = ftrace->cookies % INT32_MAX + 1;
    for (int i = 0; i <= end_ns.present; i++) {
        begin_mark(ftrace, "SF"[i], lane -> process, name);
        hst_buffer_printf(&ftrace->mark, "|%" PRId64, ftrace->cookies);
        add_on_lane(ftrace, i ? end_ns.value : start_ns, lane, MARK);
    }
}

static int64_t innermost_end(const struct ftrace *ftrace)
{
    struct hst_optional end_ns = ftrace->ends_ns.items[ftrace->ends_ns.count - 1];
    return end_ns.present ? end_ns.value : INT64_MAX;
}

static void close_until(struct ftrace *ftrace, int64_t time_ns)
{
    while (ftrace->ends_ns.count && innermost_end(ftrace) <= time_ns) {
        struct hst_optional end_ns = ftrace->ends_ns.items[--ftrace->ends_ns.count];
        if (!end_ns.present)
            continue;
        begin_mark(ftrace, 'E', ftrace->lane->process, NULL);
        add_on_lane(ftrace, end_ns.value, ftrace->lane, MARK);
        if (!ftrace->ends_ns.count)
            add_on_lane(ftrace, end_ns.value, ftrace->lane, SWITCH_OUT);
    }
}

static void nest(struct ftrace *ftrace, const struct hst_sorted *span)
{
    struct hst_lane *lane = ftrace->output.walk.lanes.items.items[span->key.of[LANE]];
    const char *name = *(const char **)span->data;
    int64_t start_ns = span->key.of[START];
    bool is_finished = span->key.of[LONGEST_FIRST] != INT64_MIN;
    struct hst_optional end_ns = {
        is_finished ? hst_subtract(start_ns, span->key.of[LONGEST_FIRST]) : INT64_MAX, is_finished};
    close_until(ftrace, lane == ftrace->lane ? start_ns : INT64_MAX);
    ftrace->lane = lane;
    if (ftrace->ends_ns.count && innermost_end(ftrace) < end_ns.value) {
        add_async(ftrace, lane, name, start_ns, end_ns);
        return;
    }
    if (!ftrace->ends_ns.count)
        add_on_lane(ftrace, start_ns, lane, SWITCH_IN);
    begin_mark(ftrace, 'B', lane->process, name);
    add_on_lane(ftrace, start_ns, lane, MARK);
    ftrace->output.text.failed |= !hst_array_push(&ftrace->ends_ns, end_ns);
}

static int add_level(const struct hst_level *level, void *context)
{
    struct ftrace *ftrace = context;
    begin_mark(ftrace, 'C', level->process, level->name);
    if (level->id) {
        hst_buffer_add_char(&ftrace->mark, ' ');
        add_plain(&ftrace->mark, level->id, "|");
    }
    hst_buffer_add_char(&ftrace->mark, '|');
    hst_add_real(&ftrace->mark, level->value);
    add_line(ftrace, level->time_ns, &(struct line){level->process, NULL, MARK});
    return 0;
}

static int add_event(struct ftrace *ftrace, int64_t place)
{
    const struct hst_trace_event *event = ftrace->output.walk.event;
    struct hst_lane *lane = ftrace->output.walk.source->lane;
    const char *name = ftrace->output.walk.source->series->name;
    bool is_finished = event->type == HST_EVENT_SPAN;
    hst_walk_count(&ftrace->output.walk);
    if (event->type == HST_EVENT_POINT)
        return hst_levels_of_point(&ftrace->levels);
    if (event->type == HST_EVENT_INSTANT) {
        begin_mark(ftrace, 'I', lane->process, name);
        add_on_lane(ftrace, event->start_ns, lane, MARK);
    } else if (event->is_async) {
        add_async(ftrace, lane, name, event->start_ns,
                  (struct hst_optional){hst_event_end_ns(event), is_finished});
    } else {
        struct hst_sort_key key = {{(int64_t)lane->index, event->start_ns,
                                    is_finished ? -event->duration_ns : INT64_MIN, -place}};
        hst_sorter_put(&ftrace->spans, key, name);
    }
    return 0;
}

static int add_run(struct ftrace *ftrace, const struct hst_stored_run *run)
{
    struct hst_walk *walk = &ftrace->output.walk;
    struct hst_walk_request request = {
        HST_SPAN_TYPES | 1U << HST_EVENT_INSTANT | 1U << HST_EVENT_POINT, .with_texts = true};
    int rc = hst_walk_open(walk, run, &request);
    for (int64_t place = 0; rc == 0 && (rc = hst_walk_next(walk)) > 0; place++)
        rc = add_event(ftrace, place);
    struct hst_sorted span;
    while (rc >= 0 && (rc = hst_sorter_next(&ftrace->spans, &span, &walk->task->err)) > 0)
        nest(ftrace, &span);
    close_until(ftrace, INT64_MAX);
    hst_sorter_free(&ftrace->spans);
    return rc < 0 ? rc : hst_levels_of_run(&ftrace->levels, run);
}

/* A counter is written by its process's main thread. Only a caller's process has no real one. */
static void add_task_name(struct hst_buffer *out, const struct line *line)
{
    const struct hst_lane_process *process = line->process;
    const char *title = line->lane                       ? hst_lane_title(line->lane)
                        : process->run->run.caller_timed ? hst_lane_process_title(process)
                                                         : "";
    add_plain(out, *title ? title : "<...>", " =:#()[]");
}

static void add_switch(struct hst_buffer *out, const struct line *line, int64_t tid, int core)
{
    for (int side = 0; side < 2; side++) {
        const char *which = side ? "next" : "prev";
        bool is_idle = side == (line->type == SWITCH_OUT);
        hst_buffer_printf(out, "%s_comm=", which);
        if (is_idle)
            hst_buffer_printf(out, "swapper/%d", core);
        else
            add_task_name(out, line);
        hst_buffer_printf(out, " %s_pid=%" PRId64 " %s_prio=120", which, is_idle ? 0 : tid, which);
        if (!side)
            hst_buffer_printf(out, " prev_state=%c ==> ", is_idle ? 'R' : 'S');
    }
}

static void write_line(struct hst_trace_output *output, int64_t time_ns, const struct line *line,
                       int core)
{
    struct hst_buffer *text = &output->text;
    int64_t pid = hst_output_pid(output, line->process, 1);
    int64_t tid = line->lane ? hst_output_tid(output, line->lane, true) : pid;
    if (line->type == SWITCH_IN) {
        hst_buffer_printf(text, "<idle>-0 (-----) [%03d] .... ", core);
    } else {
        add_task_name(text, line);
        hst_buffer_printf(text, "-%" PRId64 " (%5" PRId64 ") [%03d] .... ", tid, pid, core);
    }
    hst_add_decimal(text, hst_output_time(output, time_ns), 9, false);
    hst_buffer_add_text(text, line->type == MARK ? ": tracing_mark_write: " : ": sched_switch: ");
    if (line->type == MARK)
        hst_buffer_add_text(text, (const char *)(line + 1));
    else
        add_switch(text, line, tid, core);
    hst_buffer_add_char(text, '\n');
}

/* Gives each lane's core by its index, and -1 where it has none. NULL if out of memory. */
static int *number_cores(struct hst_trace_output *output)
{
    const struct hst_lanes *lanes = &output->walk.lanes;
    int *cores = hst_arena_alloc(&output->task->arena, lanes->items.count * sizeof(*cores));
    int count = 0;
    for (size_t i = 0; cores && i < lanes->items.count; i++) {
        const struct hst_lane *lane = lanes->items.items[i];
        bool is_core = !lane->is_thread && hst_walk_shows(&output->walk, lane);
        cores[i] = is_core && count++ < CORES_MAX ? count - 1 : -1;
    }
    if (count > CORES_MAX)
        hst_note(output->task, "warning: only the first %d tracks are shown as cores", CORES_MAX);
    return cores;
}

static int write_lines(struct ftrace *ftrace)
{
    struct hst_trace_output *output = &ftrace->output;
    const int *cores = number_cores(output);
    int rc = cores ? 0 : hst_fail_memory(&output->task->err);
    struct hst_sorted record;
    for (bool is_first = true;
         rc == 0 && (rc = hst_sorter_next(&ftrace->lines, &record, &output->task->err)) > 0;
         is_first = false) {
        if (is_first) { /* The format has no negative times. */
            output->base_ns = hst_floor_to(record.key.of[0], HST_SECOND);
            hst_buffer_printf(&output->text,
                              "# tracer: nop\n#\n# Times are seconds since %s.\n#\n"
                              "#           TASK-PID    TGID   CPU#  ||||    TIMESTAMP  FUNCTION\n",
                              hst_format_utc(output->base_ns).text);
        }
        const struct line *line = record.data;
        int core = line->lane ? cores[line->lane->index] : -1;
        if (core >= 0 || line->type == MARK)
            write_line(output, record.key.of[0], line, HST_MAX(core, 0));
        rc = hst_output_drain(output);
    }
    return rc;
}

static int write_ftrace(struct hst_task *task, FILE *stream)
{
    struct ftrace ftrace = {.levels = {&ftrace.output, add_level, &ftrace}};
    int rc = hst_output_open(task, stream, &ftrace.output);
    hst_array_each (run, &task->catalog.runs)
        rc = rc < 0 ? rc : add_run(&ftrace, *run);
    if (rc == 0)
        rc = write_lines(&ftrace);
    hst_sorter_free(&ftrace.lines);
    hst_buffer_free(&ftrace.mark);
    hst_buffer_free(&ftrace.levels.name);
    hst_array_free(&ftrace.ends_ns);
    return hst_output_close(&ftrace.output, rc);
}

const struct hst_exporter hst_exporter_ftrace = {
    .name = "ftrace", .endings = ".ftrace .systrace", .write = write_ftrace};
