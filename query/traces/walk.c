#include "query/traces/walk.h"

#include "query/analysis/grouped.h"
#include "query/output/spelling.h"
#include "query/stores/hints.h"
#include "query/stores/stores.h"
#include "store/base/calendar.h"
#include "store/base/text.h"

#include <inttypes.h>

enum { SOURCES_MAX = 1 << 17 };
enum { DEVICE, STREAM, PROCESS, TRACK, THREAD, CLASS, OUTCOME, TYPE };

const char *const hst_event_keys[] = {HST_EVENT_KEYS, NULL};

struct source_key {
    int64_t tid, device, stream;
    uint32_t series;
    uint8_t type, outcome;
    bool has_device, has_stream;
};

/* The outcome is judged event by event too, since no call of an op has that of an open span. */
static int own_key(const struct hst_walk *walk, const char *key)
{
    if (strcmp(key, "type") == 0) /* Only a command that declares it means the event's type. */
        return hst_has_own_key(walk->task, key) ? TYPE : -1;
    return strcmp(key, "outcome") == 0 ? OUTCOME : hst_word_index(hst_event_keys, key);
}

int hst_walk_start(struct hst_task *task, struct hst_walk *out)
{
    *out = (struct hst_walk){.task = task, .filter = task->filter};
    memset(&out->filter.conditions, 0, sizeof(out->filter.conditions));
    hst_array_each (condition, &task->filter.conditions) {
        bool is_own = own_key(out, condition->key) >= 0;
        if (!hst_array_push(&(is_own ? &out->event_filter : &out->filter)->conditions, *condition))
            return hst_fail_memory(&task->err);
    }
    return hst_note_unmatched_patterns(task, 1U << HST_COUNTER | 1U << HST_GAUGE | 1U << HST_OP);
}

static void forget_sources(struct hst_walk *walk)
{
    hst_map_free(&walk->sources);
    hst_arena_free(&walk->source_arena);
}

void hst_walk_free(struct hst_walk *walk)
{
    forget_sources(walk);
    hst_trace_close(&walk->reader);
    hst_lanes_free(&walk->lanes);
    hst_array_free(&walk->filter.conditions);
    hst_array_free(&walk->event_filter.conditions);
    hst_array_free(&walk->runs);
}

static bool may_have_events(const struct hst_series *series, const struct hst_walk_request *request)
{
    if (series->type == HST_OP)
        return request->types & HST_SPAN_TYPES &&
               (!request->kinds || request->kinds >> series->kind & 1);
    for (int type = HST_EVENT_PUSH; type <= HST_EVENT_SIZE; type++)
        if (request->types >> type & 1 && strstr(series->labels, hst_event_type_names[type]))
            return true;
    if (series->type == HST_COUNTER) /* Flows are read only along with instants. */
        return request->types >> HST_EVENT_INSTANT & 1 && strstr(series->labels, "\"event\":");
    return series->type == HST_GAUGE && request->types >> HST_EVENT_POINT & 1;
}

static bool is_worth_reading(const struct hst_walk *walk, const struct hst_walk_request *request)
{
    hst_array_each (stored, &walk->reader.series)
        if (may_have_events(&stored->series, request) &&
            hst_filter_outcomes(&walk->filter, &walk->reader.run->run, &stored->series))
            return true;
    return false;
}

/* The oldest blocks go first, so what lacks is what lies before the first that is left. */
static void find_lifetime(struct hst_walk *walk)
{
    const struct hst_stored_run *run = walk->reader.run;
    walk->lifetime = (struct hst_interval){run->run.start_ns, run->end_ns};
    if (!run->evicted_events || !hst_run_in_reach(run, &walk->filter))
        return;
    walk->lifetime.start_ns = run->end_ns;
    hst_array_each (block, &walk->reader.blocks)
        walk->lifetime.start_ns = HST_MIN(walk->lifetime.start_ns, block->first_ns);
    int64_t since_ns = walk->reading.since_ns == INT64_MIN ? INT64_MIN : walk->filter.since_ns;
    walk->reaches_evicted |=
        walk->reading.since_ns <= since_ns && since_ns < walk->lifetime.start_ns;
}

int hst_walk_open(struct hst_walk *walk, const struct hst_stored_run *run,
                  const struct hst_walk_request *request)
{
    struct hst_task *task = walk->task;
    forget_sources(walk);
    hst_trace_close(&walk->reader);
    walk->at = 0;
    walk->with_others = request->with_others && hst_filter_may_match_run(&walk->filter, &run->run);
    walk->reading = walk->with_others ? HST_FILTER_ALL : walk->filter;
    bool has_window = request->window.start_ns || request->window.end_ns;
    walk->reading.since_ns = has_window ? request->window.start_ns : task->filter.since_ns;
    walk->reading.until_ns = has_window ? request->window.end_ns : task->filter.until_ns;

    struct hst_trace_request reading = {
        .filter = &walk->reading,
        .detail = request->with_texts ? HST_TRACE_EVERYTHING : HST_TRACE_WITHOUT_TEXTS,
        .types = request->types,
        .has_ended = hst_state_now(task, run) != HST_RUNNING,
    };
    int rc = hst_trace_open(&task->catalog, run, &reading, &walk->reader, &task->err);
    if (rc < 0)
        return rc;
    if (is_worth_reading(walk, request)) {
        find_lifetime(walk);
        return hst_lanes_load(&walk->lanes, &walk->reader) ? 0 : hst_fail_memory(&task->err);
    }
    walk->reader.blocks.count = 0;
    walk->reader.has_read_open_spans = true;
    return 0;
}

static const char *value_of(const struct hst_walk *walk, const char *key,
                            struct hst_key_scratch *scratch)
{
    const struct hst_event_source *source = walk->source;
    int own = own_key(walk, key);
    if (own == OUTCOME)
        return source->outcome;
    if (own == TYPE)
        return hst_event_type_names[source->type];
    const char *text = own == PROCESS  ? hst_lane_process_title(source->lane->process)
                       : own == TRACK  ? hst_lane_title(source->lane)
                       : own == THREAD ? source->lane->tid
                       : own == CLASS  ? source->lane->class_name
                                       : "";
    if (*text)
        return text;
    struct hst_optional number = own == DEVICE ? source->device : source->stream;
    if ((own == DEVICE || own == STREAM) && number.present) {
        snprintf(scratch->text, sizeof(scratch->text), "%" PRId64, number.value);
        return scratch->text;
    }
    struct hst_subject subject = {&walk->reader.run->run, source->series, -1};
    return hst_subject_value(&subject, key, scratch);
}

void hst_walk_add_keys(const struct hst_walk *walk, struct hst_groups *groups)
{
    struct hst_key_scratch scratch;
    hst_array_each (key, &walk->task->grouping.keys)
        hst_groups_add_key(groups, value_of(walk, *key, &scratch));
}

/* A track or a process answers to its name and its number, and an event to its series' type. */
static bool is_named_by(const struct hst_walk *walk, const struct hst_condition *condition)
{
    struct hst_key_scratch scratch;
    const struct hst_lane *lane = walk->source->lane;
    const char *value = value_of(walk, condition->key, &scratch);
    int own = own_key(walk, condition->key);
    const char *alias = own == TRACK     ? lane->tid
                        : own == THREAD  ? lane->name
                        : own == PROCESS ? lane->process->pid
                        : own == TYPE    ? hst_type_names[walk->source->series->type]
                                         : "";
    return (value && hst_glob_matches(condition->value, value)) ||
           (*alias && hst_glob_matches(condition->value, alias));
}

static bool passes_event_filter(const struct hst_walk *walk)
{
    unsigned asked = 0;
    unsigned met = 0;
    hst_array_each (condition, &walk->event_filter.conditions) {
        unsigned bit = 1U << (unsigned)(own_key(walk, condition->key) + 1);
        bool is_named = is_named_by(walk, condition);
        if (condition->negated && is_named)
            return false;
        asked |= condition->negated ? 0 : bit;
        met |= is_named ? bit : 0;
    }
    return met == asked;
}

static bool add_source(struct hst_walk *walk, const struct source_key *key)
{
    if (walk->sources.count == SOURCES_MAX)
        forget_sources(walk);
    const struct hst_trace_event *event = walk->event;
    struct hst_event_source source = {
        .series = &hst_trace_series(&walk->reader, event->series)->series,
        .lane = hst_lane_of(&walk->lanes, &walk->reader, event),
        .type = event->type,
        .outcome = event->type == HST_EVENT_SPAN         ? hst_outcome_names[event->outcome]
                   : event->type == HST_EVENT_UNFINISHED ? hst_event_type_names[event->type]
                                                         : NULL,
        .device = event->device,
        .stream = event->stream,
    };
    const void *own_key = hst_arena_copy(&walk->source_arena, key, sizeof(*key));
    walk->source = hst_arena_copy(&walk->source_arena, &source, sizeof(source));
    if (!source.lane || !own_key || !walk->source)
        return false;
    struct hst_subject subject = {&walk->reader.run->run, source.series, -1};
    walk->source->is_chosen =
        hst_filter_matches(&walk->filter, &subject) && passes_event_filter(walk);
    return hst_map_put(&walk->sources, own_key, sizeof(*key), walk->source);
}

static bool find_source(struct hst_walk *walk)
{
    const struct hst_trace_event *event = walk->event;
    struct source_key key = {
        event->tid,  event->device.value, event->stream.value,   event->series,
        event->type, event->outcome,      event->device.present, event->stream.present};
    walk->source = hst_map_get(&walk->sources, &key, sizeof(key));
    return walk->source || add_source(walk, &key);
}

int hst_walk_next(struct hst_walk *walk)
{
    for (;;) {
        while (walk->at >= walk->reader.events.count) {
            walk->at = 0;
            int rc = hst_trace_next(&walk->reader, &walk->task->err);
            if (rc <= 0)
                return rc;
        }
        struct hst_trace_event *event = &walk->reader.events.items[walk->at++];
        walk->event = event;
        if (!hst_event_is_span(event))
            event->duration_ns = 0;
        if (!find_source(walk))
            return hst_fail_memory(&walk->task->err);
        if (walk->source->is_chosen || walk->with_others)
            return 1;
    }
}

void hst_walk_count_time(struct hst_walk *walk, struct hst_interval when)
{
    if (!walk->events++)
        walk->extent = when;
    walk->extent.start_ns = HST_MIN(walk->extent.start_ns, when.start_ns);
    walk->extent.end_ns = HST_MAX(walk->extent.end_ns, when.end_ns);
    if ((!walk->runs.count || walk->runs.items[walk->runs.count - 1] != walk->reader.run) &&
        !hst_array_push(&walk->runs, walk->reader.run))
        walk->task->arena.failed = true;
}

void hst_walk_count(struct hst_walk *walk)
{
    struct hst_lane *lane = walk->source->lane;
    lane->is_used = lane->process->is_used = true;
    hst_walk_count_time(
        walk, (struct hst_interval){walk->event->start_ns, hst_event_end_ns(walk->event)});
}

int hst_walk_scan(struct hst_walk *walk, const struct hst_stored_run **runs, size_t count,
                  const struct hst_scan_request *request, struct hst_scan *out)
{
    struct hst_catalog *catalog = &walk->task->catalog;
    __auto_type all = catalog->runs;
    catalog->runs.items = (struct hst_stored_run **)runs;
    catalog->runs.count = count;
    int rc = hst_scan(catalog, request, out, &walk->task->err);
    catalog->runs = all;
    return rc;
}

static int note_losses(struct hst_walk *walk)
{
    static const struct hst_grouping together;
    struct hst_pattern lost = {HST_LOST_SERIES, .is_exact = true};
    struct hst_filter filter = {.patterns = {&lost, 1, 1},
                                .since_ns = walk->filter.since_ns,
                                .until_ns = walk->filter.until_ns};
    hst_array_each (run, &walk->runs) /* The period that the window opens in counts too. */
        filter.since_ns = HST_MIN(filter.since_ns,
                                  hst_floor_to(filter.since_ns, HST_MAX((*run)->run.period_ns, 1)));
    struct hst_scan_request request = {
        .type = HST_COUNTER, .filter = &filter, .grouping = &together};
    struct hst_scan scan = {0};
    int rc = hst_walk_scan(walk, walk->runs.items, walk->runs.count, &request, &scan);
    hst_note_losses(walk->task, &scan.coverage);
    hst_scan_free(&scan);
    return rc;
}

int hst_walk_finish(struct hst_walk *walk, const char *what)
{
    struct hst_task *task = walk->task;
    if (walk->reaches_evicted)
        hst_note(task, "warning: earlier trace events were evicted; see `hindstat info`");
    if (!walk->events)
        return hst_explain_no_data(task, what);
    hst_note(
        task, "covers %s event%s of %s run%s, over %s from %s",
        hst_spelt_count(&task->arena, walk->events), hst_plural(walk->events),
        hst_spelt_count(&task->arena, walk->runs.count), hst_plural(walk->runs.count),
        hst_format_duration((double)hst_subtract(walk->extent.end_ns, walk->extent.start_ns)).text,
        hst_format_local(walk->extent.start_ns).text);
    return note_losses(walk);
}

void hst_sort_event(struct hst_sorter *sorter, struct hst_sort_key key,
                    const struct hst_trace_event *event)
{
    const char *texts[] = {event->category ?: "", event->id_text ?: "", event->args ?: ""};
    size_t size = sizeof(*event);
    for (size_t i = 0; i < HST_LENGTH(texts); i++)
        size += strlen(texts[i]) + 1;
    char *at = hst_sorter_add(sorter, key, size);
    if (!at)
        return;
    at = mempcpy(at, event, sizeof(*event));
    for (size_t i = 0; i < HST_LENGTH(texts); i++)
        at = stpcpy(at, texts[i]) + 1;
}

const struct hst_trace_event *hst_sorted_event(void *data)
{
    struct hst_trace_event *event = data;
    const char **texts[] = {&event->category, &event->id_text, &event->args};
    const char *at = (const char *)(event + 1);
    for (size_t i = 0; i < HST_LENGTH(texts); i++, at += strlen(at) + 1)
        *texts[i] = *texts[i] ? at : NULL;
    return event;
}

int hst_check_bucket_rows(size_t rows, int64_t ahead_ns, int64_t every_ns, struct hst_error *err)
{
    enum { ROWS_MAX = 1000000 };
    if (rows + (size_t)(every_ns && ahead_ns > every_ns ? ahead_ns / every_ns : 0) <= ROWS_MAX)
        return 0;
    return hst_fail(err, HST_EINVAL,
                    "the answer passes the limit of a million rows; ask for a longer --every");
}

struct hst_value hst_number_or_text(const char *text)
{
    if (!text || !*text)
        return HST_MISSING;
    int64_t number;
    const char *at = text + (*text == '-');
    bool is_plain = (*at != '0' || !text[1]) && !strchr(at, '.');
    if (is_plain && hst_scan_decimal(&at, 1, &number) && !*at)
        return hst_integer(*text == '-' ? -number : number);
    return hst_text(text);
}

int hst_walk_declare(struct hst_walk *walk, const char *usual_keys, const struct hst_column *own)
{
    struct hst_task *task = walk->task;
    bool is_usual = !task->grouping.keys.count;
    hst_array_each (key, &task->grouping.keys)
        if (strcmp(*key, "period") == 0)
            return hst_fail(&task->err, HST_EINVAL, "%s cuts time with --every, not by period",
                            task->command->name);
    char *rest = is_usual ? hst_arena_text(&task->arena, usual_keys) : NULL;
    for (const char *key; (key = strsep(&rest, ","));)
        if (!hst_array_push(&task->grouping.keys, key))
            return hst_fail_memory(&task->err);
    hst_declare_columns(task, own);
    hst_array_each (column, &task->result.columns) {
        column->is_optional |= is_usual && !column->help;
        if (is_usual && strcmp(column->name, "run") == 0 && task->catalog.runs.count == 1)
            column->audience = HST_FOR_PROGRAMS;
    }
    return 0;
}

void hst_walk_put_group(struct hst_task *task, const char *const *keys, int64_t bucket_ns)
{
    static const char *const numbers[] = {"device", "stream", "pid", "thread", NULL};
    for (size_t i = 0; i < task->grouping.keys.count; i++) {
        const char *key = task->grouping.keys.items[i];
        bool is_number = hst_word_index(numbers, key) >= 0;
        hst_put(&task->result, is_number ? hst_number_or_text(keys[i]) : hst_text(keys[i]));
    }
    if (task->grouping.every_ns)
        hst_put(&task->result, hst_integer(bucket_ns));
}
