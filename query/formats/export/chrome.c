/*
 * Chrome's trace event format, which Perfetto and speedscope read too.
 *
 * (1) Times count from baseTimeNanoseconds, since a double cannot hold the nanoseconds of an epoch
 *     time in microseconds.
 * (2) What `hindstat import` needs and the format lacks is in members whose names start with hst_.
 * (3) A finished span is one X event, so no reader can take the B of an unfinished one for its own.
 */
#include "query/formats/export/export.h"
#include "query/formats/export/levels.h"
#include "store/base/text.h"

#include <inttypes.h>

#define EXACT_IN_A_DOUBLE (UINT64_C(1) << 53)
#define ARGUMENTS ",\"args\":{"

struct chrome {
    struct hst_trace_output output;
    struct hst_levels levels;
    struct hst_buffer *text;
    bool has_events;
    int64_t async_spans;
    const struct hst_stored_run *first_with_flows;
    struct hst_buffer scratch;
};

static void begin_event(struct chrome *chrome, char phase)
{
    hst_buffer_add_text(chrome->text, chrome->has_events ? ",\n{\"ph\":\"" : "\n{\"ph\":\"");
    hst_buffer_add(chrome->text, (char[]){phase, '"'}, 2);
    chrome->has_events = true;
}

static void add_time(struct chrome *chrome, int64_t time_ns)
{
    hst_buffer_add_text(chrome->text, ",\"ts\":");
    hst_add_decimal(chrome->text, hst_output_time(&chrome->output, time_ns), 3, true);
}

/* The members that all events of a source share. */
static const char *shared_members(struct chrome *chrome)
{
    struct hst_walk *walk = &chrome->output.walk;
    struct hst_event_source *source = walk->source;
    if (source->memo)
        return source->memo;
    struct hst_buffer *text = &chrome->scratch;
    hst_buffer_clear(text);
    hst_buffer_add_text(text, ",\"name\":");
    hst_json_add_string(text, source->series->name);
    int64_t pid = hst_output_pid(&chrome->output, source->lane->process, 0);
    hst_buffer_printf(text, ",\"pid\":%" PRId64 ",\"tid\":%" PRId64, pid,
                      hst_output_tid(&chrome->output, source->lane, false));
    source->memo = hst_arena_text(&walk->source_arena, hst_buffer_text(text));
    chrome->text->failed |= text->failed || !source->memo;
    return source->memo ?: "";
}

static void begin_from_walk(struct chrome *chrome, char phase, int64_t time_ns)
{
    const struct hst_walk *walk = &chrome->output.walk;
    begin_event(chrome, phase);
    hst_buffer_add_text(chrome->text, shared_members(chrome));
    hst_buffer_add_text(chrome->text, ",\"cat\":");
    const char *usual = hst_event_is_span(walk->event) ? hst_kind_names[walk->source->series->kind]
                        : phase == 'i'                 ? "instant"
                                                       : "flow";
    hst_json_add_string(chrome->text, walk->event->category ?: usual);
    add_time(chrome, time_ns);
}

/* The first viewer of the format refuses a file with a colour that it does not know. */
static void add_colour(struct hst_buffer *text, const char *args)
{
    static const char *const known[] = {"good",
                                        "bad",
                                        "terrible",
                                        "black",
                                        "grey",
                                        "white",
                                        "yellow",
                                        "olive",
                                        "generic_work",
                                        "startup",
                                        "rail_response",
                                        "rail_animation",
                                        "rail_idle",
                                        "rail_load",
                                        "cq_build_running",
                                        "cq_build_passed",
                                        "cq_build_failed",
                                        "cq_build_abandoned",
                                        "thread_state_running",
                                        "thread_state_runnable",
                                        "thread_state_iowait",
                                        "thread_state_uninterruptible",
                                        "thread_state_unknown",
                                        NULL};
    static const char member[] = "\"color\":\"";
    const char *at = args ? strstr(args, member) : NULL;
    if (!at)
        return;
    char colour[32];
    at += strlen(member);
    snprintf(colour, sizeof(colour), "%.*s", (int)strcspn(at, "\""), at);
    if (hst_word_index(known, colour) >= 0)
        hst_buffer_printf(text, ",\"cname\":\"%s\"", colour);
}

/* Starts a member of args, unless the event's own args have it. */
static bool begin_argument(struct hst_buffer *text, const char *own, const char *member)
{
    if (own && strstr(own, member))
        return false;
    if (text->size && text->data[text->size - 1] != '{')
        hst_buffer_add_char(text, ',');
    hst_buffer_add_text(text, member);
    return true;
}

static void add_own_arguments(struct hst_buffer *text, const char *own)
{
    const char *close = own && *own == '{' ? strrchr(own, '}') : NULL;
    if (close && own[1 + strspn(own + 1, " \t\r\n")] != '}') {
        hst_buffer_add(text, own + 1, (size_t)(close - own - 1));
    } else if (own && *own && !close) {
        hst_buffer_add_text(text, "\"value\":");
        hst_buffer_add_text(text, own);
    }
}

/* Some viewers show empty args as part of the name. `from` is the size before ARGUMENTS. */
static void end_arguments(struct hst_buffer *text, size_t from)
{
    if (text->size == from + strlen(ARGUMENTS))
        text->size = from;
    else
        hst_buffer_add_char(text, '}');
    hst_buffer_add_char(text, '}');
}

static void add_correlation(struct hst_buffer *text, const struct hst_trace_event *event)
{
    if (event->correlation.present && begin_argument(text, event->args, "\"correlation\":"))
        hst_add_decimal(text, (uint64_t)event->correlation.value, 0, true);
}

/* Viewers show args alone, so the id, the outcome and the labels are there too. */
static void end_with_arguments(struct chrome *chrome, const char *labels)
{
    const struct hst_trace_event *event = chrome->output.walk.event;
    struct hst_buffer *text = chrome->text;
    const char *own = event->args;
    size_t from = text->size;
    hst_buffer_add_text(text, ARGUMENTS);
    add_own_arguments(text, own);
    if (event->device.present && begin_argument(text, own, "\"device\":"))
        hst_add_decimal(text, event->device.value, 0, true);
    if (event->stream.present && begin_argument(text, own, "\"stream\":"))
        hst_add_decimal(text, event->stream.value, 0, true);
    add_correlation(text, event);
    if (hst_has_id(event) && begin_argument(text, own, "\"id\":"))
        hst_add_id(text, event);
    if (event->outcome != HST_OK && begin_argument(text, own, "\"outcome\":"))
        hst_json_add_string(text, hst_outcome_names[event->outcome]);
    if (labels && begin_argument(text, own, "\"labels\":"))
        hst_buffer_add_text(text, labels);
    end_arguments(text, from);
}

static void add_own_members(struct chrome *chrome, const char *labels)
{
    const struct hst_trace_event *span = chrome->output.walk.event;
    enum hst_op_kind kind = chrome->output.walk.source->series->kind;
    struct hst_buffer *text = chrome->text;
    if (span->category || kind != (span->is_async ? HST_KIND_ASYNC : HST_KIND_SPAN)) {
        hst_buffer_add_text(text, ",\"hst_kind\":");
        hst_json_add_string(text, hst_kind_names[kind]);
    }
    if (span->outcome != HST_OK)
        hst_buffer_printf(text, ",\"hst_outcome\":\"%s\"", hst_outcome_names[span->outcome]);
    if (hst_has_id(span)) {
        hst_buffer_add_text(text, ",\"hst_id\":");
        hst_add_id(text, span);
    }
    if (labels)
        hst_buffer_printf(text, ",\"hst_labels\":%s", labels);
}

/* An async pair gets an id that no other has, so that it cannot be paired in another way. */
static void add_span(struct chrome *chrome)
{
    const struct hst_trace_event *span = chrome->output.walk.event;
    const char *labels = chrome->output.walk.source->series->labels;
    bool is_finished = span->type == HST_EVENT_SPAN;
    labels = strcmp(labels, "{}") != 0 ? labels : NULL;
    if (span->is_async) {
        begin_from_walk(chrome, 'b', span->start_ns);
        hst_buffer_printf(chrome->text, ",\"id\":%" PRId64, ++chrome->async_spans);
    } else if (is_finished) {
        begin_from_walk(chrome, 'X', span->start_ns);
        hst_buffer_add_text(chrome->text, ",\"dur\":");
        hst_add_decimal(chrome->text, span->duration_ns, 3, true);
    } else {
        begin_from_walk(chrome, 'B', span->start_ns);
    }
    add_own_members(chrome, labels);
    add_colour(chrome->text, span->args);
    end_with_arguments(chrome, labels);
    if (span->is_async && is_finished) {
        begin_from_walk(chrome, 'e', hst_event_end_ns(span));
        hst_buffer_printf(chrome->text, ",\"id\":%" PRId64 "}", chrome->async_spans);
    }
}

static void add_instant(struct chrome *chrome)
{
    const struct hst_trace_event *event = chrome->output.walk.event;
    begin_from_walk(chrome, 'i', event->start_ns);
    hst_buffer_printf(chrome->text, ",\"s\":\"%c\"", "tpgt"[event->scope]);
    end_with_arguments(chrome, NULL);
}

/* Ids are a run's own, and a reader holds them in a double. Others are replaced by a hash. */
static uint64_t flow_id(struct chrome *chrome)
{
    const struct hst_trace_event *event = chrome->output.walk.event;
    const struct hst_stored_run *run = chrome->output.walk.reader.run;
    chrome->first_with_flows = chrome->first_with_flows ?: run;
    uint64_t id = event->id_text ? hst_hash(event->id_text, strlen(event->id_text))
                                 : (uint64_t)event->id.value;
    if (run == chrome->first_with_flows && id < EXACT_IN_A_DOUBLE)
        return id;
    const uint64_t parts[] = {hst_hash(run->run.id, HST_ID_LENGTH), id};
    return hst_hash(parts, sizeof(parts)) % EXACT_IN_A_DOUBLE;
}

static void add_flow(struct chrome *chrome)
{
    const struct hst_trace_event *event = chrome->output.walk.event;
    begin_from_walk(chrome, "stf"[event->type - HST_EVENT_FLOW_START], event -> start_ns);
    hst_buffer_add_text(chrome->text, ",\"id\":");
    hst_add_decimal(chrome->text, flow_id(chrome), 0, true);
    if (event->type == HST_EVENT_FLOW_END && event->scope != HST_SCOPE_NEXT_SPAN)
        hst_buffer_add_text(chrome->text, ",\"bp\":\"e\"");
    size_t from = chrome->text->size;
    hst_buffer_add_text(chrome->text, ARGUMENTS);
    add_own_arguments(chrome->text, event->args);
    add_correlation(chrome->text, event);
    end_arguments(chrome->text, from);
}

static int add_level(const struct hst_level *level, void *context)
{
    struct chrome *chrome = context;
    int64_t pid = hst_output_pid(&chrome->output, level->process, 0);
    begin_event(chrome, 'C');
    hst_buffer_add_text(chrome->text, ",\"name\":");
    hst_json_add_string(chrome->text, level->name);
    hst_buffer_printf(chrome->text, ",\"pid\":%" PRId64 ",\"tid\":%" PRId64 ",\"cat\":\"counter\"",
                      pid, pid);
    add_time(chrome, level->time_ns);
    if (level->id) {
        hst_buffer_add_text(chrome->text, ",\"id\":");
        hst_json_add_string(chrome->text, level->id);
    }
    hst_buffer_add_text(chrome->text, ",\"args\":{\"value\":");
    hst_add_real(chrome->text, level->value);
    hst_buffer_add_text(chrome->text, "}}");
    return hst_output_drain(&chrome->output);
}

static int add_run(struct chrome *chrome, const struct hst_stored_run *run)
{
    struct hst_walk *walk = &chrome->output.walk;
    struct hst_walk_request request = {HST_ALL_TYPES & ~HST_QUEUE_TYPES, .with_texts = true};
    int rc = hst_walk_open(walk, run, &request);
    while (rc == 0 && (rc = hst_walk_next(walk)) > 0) {
        hst_walk_count(walk);
        if (hst_event_is_span(walk->event))
            add_span(chrome);
        else if (walk->event->type == HST_EVENT_INSTANT)
            add_instant(chrome);
        else if (walk->event->type >= HST_EVENT_FLOW_START)
            add_flow(chrome);
        rc = walk->event->type == HST_EVENT_POINT ? hst_levels_of_point(&chrome->levels)
                                                  : hst_output_drain(&chrome->output);
    }
    return rc < 0 ? rc : hst_levels_of_run(&chrome->levels, run);
}

/* Its value is `text` if that is not NULL, and else `number`. */
static void add_metadata(struct chrome *chrome, const char *name, const int64_t ids[2],
                         const char *text, int64_t number)
{
    begin_event(chrome, 'M');
    hst_buffer_printf(chrome->text,
                      ",\"name\":\"%s\",\"pid\":%" PRId64 ",\"tid\":%" PRId64
                      ",\"cat\":\"__metadata\",\"ts\":0,\"args\":{\"%s\":",
                      name, ids[0], ids[1], strchr(name, '_') + 1);
    if (text)
        hst_json_add_string(chrome->text, text);
    else
        hst_add_decimal(chrome->text, number, 0, true);
    hst_buffer_add_text(chrome->text, "}}");
}

static void describe_process(struct chrome *chrome, struct hst_lane_process *process)
{
    const int64_t ids[] = {hst_output_pid(&chrome->output, process, 0), 0};
    const struct hst_run *run = &process->run->run;
    const char *labels = hst_result_labels(&chrome->output.task->result, run->labels).text;
    struct hst_buffer *text = &chrome->scratch;
    hst_buffer_clear(text);
    hst_buffer_printf(text, "%s%s%s", run->node, labels ? "," : "", labels ?: "");
    if (*process->pid && strtoll(process->pid, NULL, 10) != ids[0])
        hst_buffer_printf(text, ",pid=%s", process->pid);
    add_metadata(chrome, "process_labels", ids, hst_buffer_text(text), 0);
    add_metadata(chrome, "process_name", ids, hst_lane_process_title(process), 0);
    if (process->order.present)
        add_metadata(chrome, "process_sort_index", ids, NULL, process->order.value);
}

static int describe_lanes(struct chrome *chrome)
{
    const struct hst_lanes *lanes = &chrome->output.walk.lanes;
    int rc = 0;
    hst_array_each (item, &lanes->items) {
        struct hst_lane *lane = *item;
        if (rc < 0 || !hst_walk_shows(&chrome->output.walk, lane))
            continue;
        const int64_t ids[] = {hst_output_pid(&chrome->output, lane->process, 0),
                               hst_output_tid(&chrome->output, lane, false)};
        add_metadata(chrome, "thread_name", ids, hst_lane_title(lane), 0);
        if (lane->order.present)
            add_metadata(chrome, "thread_sort_index", ids, NULL, lane->order.value);
        rc = hst_output_drain(&chrome->output);
    }
    hst_array_each (process, &lanes->processes)
        if ((*process)->is_used)
            describe_process(chrome, *process);
    return rc;
}

static int write_chrome(struct hst_task *task, FILE *stream)
{
    struct chrome chrome = {.levels = {&chrome.output, add_level, &chrome},
                            .text = &chrome.output.text};
    int rc = hst_output_open(task, stream, &chrome.output);
    hst_buffer_printf(chrome.text,
                      "{\"displayTimeUnit\":\"ns\",\"baseTimeNanoseconds\":%" PRId64
                      ",\"traceEvents\":[",
                      chrome.output.base_ns);
    hst_array_each (run, &task->catalog.runs)
        rc = rc < 0 ? rc : add_run(&chrome, *run);
    if (rc == 0)
        rc = describe_lanes(&chrome);
    hst_buffer_add_text(chrome.text, "\n]}\n");
    hst_buffer_free(&chrome.scratch);
    hst_buffer_free(&chrome.levels.name);
    return hst_output_close(&chrome.output, rc);
}

const struct hst_exporter hst_exporter_chrome = {
    .name = "chrome", .endings = ".json", .write = write_chrome};
