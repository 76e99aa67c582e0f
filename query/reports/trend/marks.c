#include "query/reports/trend/marks.h"

/* What is known of one key, or of one KEY=VALUE, from the runs so far. */
struct trace {
    const struct trace *latest; /* Of a key: the value that the last run started with. */
    int64_t end_ns;             /* Of a value: how far its runs reach. */
};

struct marking {
    struct hst_task *task;
    const struct hst_chart *chart;
    hst_mark_list *marks;
    struct hst_map traces;
    struct hst_arena arena;
    struct hst_buffer text;
};

size_t hst_chart_bucket(const struct hst_chart *chart, int64_t ns)
{
    size_t low = 0;
    for (size_t high = chart->starts_ns.count; low + 1 < high;) {
        size_t middle = (low + high) / 2;
        *(chart->starts_ns.items[middle] <= ns ? &low : &high) = middle;
    }
    return low;
}

static bool is_watched(const struct hst_task *task, const char *key)
{
    size_t at = 0;
    size_t length = strlen(key);
    for (const char *list; (list = hst_option_next(task, "mark", &at));)
        for (; *list; list += strcspn(list, ",")) {
            list += strspn(list, ", ");
            if (strncmp(list, key, length) == 0 && strchr(", ", list[length]))
                return true;
        }
    return !hst_option_value(task, "mark") && strcmp(key, "rank") != 0 && strcmp(key, "role") != 0;
}

/* The trace of what `text` holds. NULL if out of memory. */
static struct trace *trace_of_text(struct marking *marking)
{
    const struct hst_buffer *text = &marking->text;
    struct trace *trace =
        text->failed ? NULL : hst_map_get(&marking->traces, text->data, text->size);
    if (trace || text->failed)
        return trace;
    const char *key = hst_arena_copy(&marking->arena, text->data, text->size);
    if (!key || !(trace = hst_arena_alloc(&marking->arena, sizeof(*trace))))
        return NULL;
    trace->end_ns = INT64_MIN;
    return hst_map_put(&marking->traces, key, text->size, trace) ? trace : NULL;
}

static bool add_mark(struct marking *marking, size_t bucket)
{
    hst_mark_list *marks = marking->marks;
    const char *before = "";
    if (marks->count && marks->items[marks->count - 1].bucket == bucket)
        before = marks->items[--marks->count].text;
    const char *text = hst_arena_printf(&marking->task->arena, "%s%s%s", before, *before ? "," : "",
                                        hst_buffer_text(&marking->text));
    return text && hst_array_push(marks, (struct hst_chart_mark){bucket, text});
}

static bool follow_label(struct marking *marking, const struct hst_stored_run *run, bool is_first,
                         const char *key, const char *value)
{
    hst_buffer_clear(&marking->text);
    hst_labels_add_escaped(&marking->text, key);
    struct trace *of_key = trace_of_text(marking);
    hst_buffer_add_char(&marking->text, '=');
    hst_labels_add_escaped(&marking->text, value);
    struct trace *of_value = trace_of_text(marking);
    if (!of_key || !of_value)
        return false;
    size_t bucket = hst_chart_bucket(marking->chart, run->run.start_ns);
    bool is_change = !is_first && bucket > 0 && of_key->latest != of_value &&
                     hst_add(of_value->end_ns, marking->chart->every_ns) < run->run.start_ns;
    of_key->latest = of_value;
    of_value->end_ns = HST_MAX(of_value->end_ns, run->end_ns);
    return !is_change || add_mark(marking, bucket);
}

bool hst_find_marks(struct hst_task *task, const struct hst_survey *survey, struct hst_cells cells,
                    const struct hst_chart *chart, hst_mark_list *out)
{
    struct marking marking = {.task = task, .chart = chart, .marks = out};
    HST_ARRAY(const struct hst_stored_run *) runs = {0};
    bool kept = true;
    out->count = 0;
    hst_array_each (cell, &cells)
        kept = kept && hst_array_push(&runs, hst_surveyed_run(survey, *cell));
    hst_array_sort(&runs, hst_compare_run_starts);
    hst_array_each (run, &runs) {
        struct hst_labels labels;
        struct hst_error ignored;
        if (hst_labels_parse_json((*run)->run.labels, &labels, &ignored) < 0)
            continue;
        for (size_t i = 0; kept && i < labels.count; i++)
            kept = !is_watched(task, hst_labels_key(&labels, i)) ||
                   follow_label(&marking, *run, run == runs.items, hst_labels_key(&labels, i),
                                hst_labels_value(&labels, i));
    }
    hst_array_free(&runs);
    hst_map_free(&marking.traces);
    hst_arena_free(&marking.arena);
    hst_buffer_free(&marking.text);
    return kept;
}
