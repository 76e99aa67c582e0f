/* Swim lanes: for each track, the list of its spans in the order of their starts, as JSON. */
#include "query/formats/export/export.h"
#include "query/formats/export/trace_output.h"
#include "store/base/text.h"

#include <inttypes.h>

struct swim_lanes {
    struct hst_trace_output output;
    struct hst_sorter spans;
    struct hst_sorted next;
    int has_next; /* As hst_sorter_next returned it. */
    bool has_lanes;
    HST_ARRAY(int64_t) ends_ns; /* Of the spans around the next. */
};

static void add_member(struct hst_buffer *text, const char *start, const char *value)
{
    hst_buffer_add_text(text, start);
    if (value && *value)
        hst_json_add_string(text, value);
    else
        hst_buffer_add_text(text, "null");
}

static void add_depth(struct swim_lanes *lanes, const struct hst_trace_event *span)
{
    int64_t end_ns = hst_event_end_ns(span);
    while (lanes->ends_ns.count && lanes->ends_ns.items[lanes->ends_ns.count - 1] < end_ns)
        lanes->ends_ns.count--;
    hst_add_decimal(&lanes->output.text, lanes->ends_ns.count, 0, true);
    lanes->output.text.failed |= !hst_array_push(&lanes->ends_ns, end_ns);
}

static void add_task(struct swim_lanes *lanes, const struct hst_trace_event *span)
{
    struct hst_trace_output *output = &lanes->output;
    struct hst_buffer *text = &output->text;
    const struct hst_series *series = &hst_trace_series(&output->walk.reader, span->series)->series;
    bool is_finished = span->type == HST_EVENT_SPAN;
    hst_buffer_add_text(text, "{\"name\":");
    hst_json_add_string(text, series->name);
    add_member(text, ",\"kind\":", hst_kind_names[series->kind]);
    hst_buffer_add_text(text, ",\"start_ns\":");
    hst_add_decimal(text, hst_output_time(output, span->start_ns), 0, true);
    hst_buffer_add_text(text, is_finished ? ",\"end_ns\":" : ",\"end_ns\":null");
    if (is_finished)
        hst_add_decimal(text, hst_output_time(output, hst_event_end_ns(span)), 0, true);
    hst_buffer_add_text(text, span->is_async ? ",\"depth\":null" : ",\"depth\":");
    if (!span->is_async)
        add_depth(lanes, span);
    add_member(text, ",\"outcome\":", is_finished ? hst_outcome_names[span->outcome] : NULL);
    hst_buffer_add_text(text, hst_has_id(span) ? ",\"id\":" : ",\"id\":null");
    if (hst_has_id(span))
        hst_add_id(text, span);
    hst_buffer_add_text(text, ",\"args\":");
    hst_buffer_add_text(text, span->args && *span->args ? span->args : "{}");
    hst_buffer_add_char(text, '}');
}

static int add_lane(struct swim_lanes *lanes, const struct hst_lane *lane)
{
    struct hst_buffer *text = &lanes->output.text;
    const struct hst_run *run = &lane->process->run->run;
    hst_buffer_add_text(text, lanes->has_lanes ? ",\n" : "\n");
    add_member(text, "{\"node\":", run->node);
    add_member(text, ",\"run\":", run->id);
    add_member(text, ",\"pid\":", lane->process->pid);
    add_member(text, ",\"process\":", hst_lane_process_title(lane->process));
    add_member(text, ",\"tid\":", lane->tid);
    add_member(text, ",\"track\":", hst_lane_title(lane));
    add_member(text, ",\"class\":", lane->class_name);
    hst_buffer_add_text(text, ",\"tasks\":[");
    lanes->has_lanes = true;
    lanes->ends_ns.count = 0;
    int rc = 0;
    for (const char *gap = "\n  ";
         rc == 0 && lanes->has_next > 0 && lanes->next.key.of[0] == (int64_t)lane->index;
         gap = ",\n  ") {
        hst_buffer_add_text(text, gap);
        add_task(lanes, hst_sorted_event(lanes->next.data));
        lanes->has_next = hst_sorter_next(&lanes->spans, &lanes->next, &lanes->output.task->err);
        rc = lanes->has_next < 0 ? lanes->has_next : hst_output_drain(&lanes->output);
    }
    hst_buffer_add_text(text, "]}");
    return rc;
}

static int add_run(struct swim_lanes *lanes, const struct hst_stored_run *run)
{
    struct hst_walk *walk = &lanes->output.walk;
    size_t first = walk->lanes.items.count;
    int rc =
        hst_walk_open(walk, run, &(struct hst_walk_request){HST_SPAN_TYPES, .with_texts = true});
    for (int64_t place = 0; rc >= 0 && (rc = hst_walk_next(walk)) > 0; place++) {
        const struct hst_trace_event *span = walk->event;
        struct hst_sort_key key = {
            {(int64_t)walk->source->lane->index, span->start_ns, -span->duration_ns, -place}};
        hst_walk_count(walk);
        hst_sort_event(&lanes->spans, key, span);
    }
    if (rc == 0 &&
        (lanes->has_next = hst_sorter_next(&lanes->spans, &lanes->next, &walk->task->err)) < 0)
        rc = lanes->has_next;
    for (size_t i = first; rc == 0 && i < walk->lanes.items.count; i++)
        if (hst_walk_shows(walk, walk->lanes.items.items[i]))
            rc = add_lane(lanes, walk->lanes.items.items[i]);
    hst_sorter_free(&lanes->spans);
    return rc;
}

static int write_lanes(struct hst_task *task, FILE *stream)
{
    struct swim_lanes lanes = {0};
    int rc = hst_output_open(task, stream, &lanes.output);
    hst_buffer_printf(&lanes.output.text, "{\"base_time_ns\":%" PRId64 ",\"lanes\":[",
                      lanes.output.base_ns);
    hst_array_each (run, &task->catalog.runs)
        rc = rc < 0 ? rc : add_run(&lanes, *run);
    hst_buffer_add_text(&lanes.output.text, "\n]}\n");
    hst_array_free(&lanes.ends_ns);
    return hst_output_close(&lanes.output, rc);
}

const struct hst_exporter hst_exporter_lanes = {.name = "lanes", .write = write_lanes};
