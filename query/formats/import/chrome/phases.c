/* What each phase of event becomes. */
#include "query/formats/import/chrome/reader.h"

#include "store/base/map.h"
#include "store/base/text.h"

/* One event on its way in. */
struct taking {
    struct hst_chrome_reader *reader;
    const struct hst_chrome_event *source;
    char phase;
    const struct hst_virtual_process *process;
    int64_t time_rest; /* Below a nanosecond. */
    struct hst_trace_event event;
};

static int skip(const struct taking *taking, const char *reason, const char *help)
{
    hst_import_skip(taking->reader->import, reason, help, 1);
    return 0;
}

static inline int add(struct taking *taking)
{
    struct hst_chrome_reader *reader = taking->reader;
    reader->last_ns = HST_MAX(reader->last_ns, hst_event_end_ns(&taking->event));
    return hst_import_event(reader->import, &taking->event);
}

static int name_labelled_span(struct taking *taking, enum hst_op_kind kind)
{
    struct hst_chrome_reader *reader = taking->reader;
    struct hst_series series = {.type = HST_OP,
                                .kind = kind,
                                .name = hst_chrome_text(&reader->name, &taking->source->name)};
    struct hst_labels labels;
    return hst_chrome_labelled_series(reader, series, &taking->source->rare.hst_labels, &labels,
                                      &taking->event.series);
}

/* What hindstat's own export adds, and the ids that other tools put on spans. */
static void read_rare_members(struct taking *taking)
{
    struct hst_chrome_reader *reader = taking->reader;
    const struct hst_chrome_event *source = taking->source;
    const struct hst_json_value *id =
        source->rare.hst_id.type ? &source->rare.hst_id : &source->rare.id;
    hst_chrome_identify(reader, id, source, &taking->event);
    const char *outcome = hst_chrome_text(&reader->other, &source->rare.hst_outcome);
    int known = hst_word_index(hst_outcome_names, outcome);
    taking->event.outcome = (uint8_t)HST_MAX(known, HST_OK);
}

static int describe_span(struct taking *taking)
{
    struct hst_chrome_reader *reader = taking->reader;
    const struct hst_chrome_event *source = taking->source;
    struct hst_trace_event *span = &taking->event;
    enum hst_op_kind kind = hst_chrome_classify(reader, source, taking->process->number, span);
    if (!reader->import->pid && kind == HST_KIND_SPAN)
        hst_json_integer(&source->pid, &reader->import->pid);
    if (source->has_rare)
        read_rare_members(taking);
    span->args = hst_chrome_args(reader, &source->args);
    return source->rare.hst_labels.type ? name_labelled_span(taking, kind)
                                        : hst_chrome_name_event(reader, &source->name, kind, span);
}

/* The newer way to write a flow: on its spans. Their names differ, so all are named alike. */
static int add_bound_flow(const struct taking *span)
{
    const struct hst_chrome_event *source = span->source;
    bool comes_in = source->rare.flow_in.type == HST_JSON_TRUE;
    bool goes_out = source->rare.flow_out.type == HST_JSON_TRUE;
    if (!source->rare.bind_id.type || (!comes_in && !goes_out))
        return 0;
    struct hst_trace_event flow = {
        .type = !comes_in  ? HST_EVENT_FLOW_START
                : goes_out ? HST_EVENT_FLOW_STEP
                           : HST_EVENT_FLOW_END,
        .depth = HST_DEPTH_UNKNOWN,
        .tid = span->event.tid,
        .start_ns = span->event.start_ns,
    };
    struct hst_import *import = span->reader->import;
    hst_chrome_identify(span->reader, &source->rare.bind_id, source, &flow);
    int rc = hst_import_name(import, flow.type, HST_KIND_SPAN, "flow", &flow.series);
    return rc < 0 ? rc : hst_import_event(import, &flow);
}

enum { SCANNER_PADDING = sizeof(uint64_t) };

static int put_off(struct hst_chrome_reader *reader)
{
    char *room = hst_sorter_add(&reader->put_off, (struct hst_sort_key){0},
                                reader->written_size + SCANNER_PADDING);
    if (!room) {
        *reader->import->err = reader->put_off.failure;
        return hst_error_code(reader->import->err);
    }
    memset(mempcpy(room, reader->written, reader->written_size), 0, SCANNER_PADDING);
    return 0;
}

static int take_whole_span(struct taking *taking)
{
    struct hst_chrome_reader *reader = taking->reader;
    if (!taking->source->cat.size && reader->written &&
        hst_chrome_awaits_metadata(reader, taking->source, taking->process->number))
        return put_off(reader);
    struct hst_thousandths duration;
    if (!hst_json_thousandths(&taking->source->dur, &duration))
        return skip(taking, "no_duration", "X events with no finite dur");
    if (duration.is_negative)
        return skip(taking, "negative_duration", "X events whose dur is negative");
    if (duration.nearest > INT64_MAX)
        return skip(taking, "out_of_range", "events with a time beyond 292 years");
    taking->event.duration_ns = (int64_t)duration.nearest;
    int rc = describe_span(taking);
    if (rc < 0 || (rc = add(taking)) < 0)
        return rc;
    return taking->source->has_rare ? add_bound_flow(taking) : 0;
}

static uint64_t hash_of(const char *text)
{
    return text ? hst_hash(text, strlen(text)) : 1;
}

/* Negative, so that it is no track's number. */
static int64_t async_group(struct taking *taking)
{
    struct hst_chrome_reader *reader = taking->reader;
    const struct hst_chrome_event *source = taking->source;
    bool is_local = hst_chrome_identify(reader, &source->rare.id, source, &taking->event);
    const struct hst_trace_event *event = &taking->event;
    uint64_t parts[] = {
        event->id.present ? (uint64_t)event->id.value : hash_of(event->id_text),
        hash_of(event->category),
        hash_of(hst_chrome_text(&reader->other, &source->rare.scope)),
        is_local ? (uint64_t)taking->process->number : 0,
        taking->phase == 'S' || taking->phase == 'F',
    };
    return (int64_t)(hst_hash(parts, sizeof(parts)) | UINT64_C(1) << 63);
}

static int take_mark(struct taking *taking)
{
    struct hst_chrome_reader *reader = taking->reader;
    const struct hst_chrome_event *source = taking->source;
    struct hst_trace_event *event = &taking->event;
    const char *name = hst_chrome_text(&reader->name, &source->name);
    struct hst_chrome_mark mark = {
        .name_hash = hash_of(name),
        .process = (uint32_t)taking->process->number,
        .is_end = taking->phase == 'E' || taking->phase == 'e' || taking->phase == 'F',
        .has_name = *name && source->name.type > HST_JSON_FALSE,
    };
    event->is_async = taking->phase != 'B' && taking->phase != 'E';
    int64_t group = event->is_async ? async_group(taking) : event->tid;
    reader->last_ns = HST_MAX(reader->last_ns, event->start_ns);
    int rc = mark.is_end ? 0 : describe_span(taking);
    if (mark.is_end) {
        if (source->rare.hst_outcome.type)
            read_rare_members(taking);
        event->category = event->id_text = NULL;
        event->args = hst_chrome_args(reader, &source->args);
    }
    if (rc < 0 || (rc = hst_chrome_add_mark(reader, group, taking->time_rest, mark, event)) < 0)
        return rc;
    return mark.is_end ? 0 : add_bound_flow(taking);
}

static int take_moment(struct taking *taking, enum hst_event_type type,
                       const struct hst_json_value *name)
{
    taking->event.type = (uint8_t)type;
    taking->event.args = hst_chrome_args(taking->reader, &taking->source->args);
    int rc = hst_chrome_name_event(taking->reader, name, HST_KIND_SPAN, &taking->event);
    return rc < 0 ? rc : add(taking);
}

static int take_instant(struct taking *taking)
{
    const struct hst_chrome_event *source = taking->source;
    hst_chrome_identify(taking->reader, &source->rare.id, source, &taking->event);
    taking->event.scope = hst_json_is(&source->rare.s, "g")   ? HST_SCOPE_GLOBAL
                          : hst_json_is(&source->rare.s, "p") ? HST_SCOPE_PROCESS
                                                              : HST_SCOPE_TRACK;
    return take_moment(taking, HST_EVENT_INSTANT, &source->name);
}

/* Ascend's profiler names a flow by its category and its id, which would make each a series. */
static const struct hst_json_value *flow_name(const struct hst_chrome_event *source)
{
    const struct hst_json_value *name = &source->name;
    const struct hst_json_value *category = &source->cat;
    const struct hst_json_value *id = &source->rare.id;
    bool is_unique = category->size && id->size && name->size == category->size + id->size &&
                     memcmp(name->text, category->text, category->size) == 0 &&
                     memcmp(name->text + category->size, id->text, id->size) == 0;
    return is_unique ? category : name;
}

/*
 * Ascend's profiler may leave a launching call out, and keep only the flow that starts with it.
 * The connection id is the high half of that flow's id, and is in the args once we have exported
 * it.
 */
static struct hst_optional launched_by_flow(const struct taking *taking)
{
    const struct hst_chrome_event *source = taking->source;
    int64_t connection = taking->event.id.value >> 32;
    if (flow_name(source) == &source->name) {
        struct hst_json_value stated = hst_json_member(&source->args, "correlation");
        if (!hst_json_integer(&stated, &connection))
            connection = 0;
    }
    return connection > 0 ? hst_present(connection) : (struct hst_optional){0};
}

static int take_flow(struct taking *taking)
{
    const struct hst_chrome_event *source = taking->source;
    hst_chrome_identify(taking->reader, &source->rare.id, source, &taking->event);
    if (taking->phase == 's' && hst_json_is(&source->cat, "HostToDevice"))
        taking->event.correlation = launched_by_flow(taking);
    if (taking->phase == 'f' && !hst_json_is(&source->rare.bp, "e"))
        taking->event.scope = HST_SCOPE_NEXT_SPAN;
    enum hst_event_type type = taking->phase == 's'   ? HST_EVENT_FLOW_START
                               : taking->phase == 't' ? HST_EVENT_FLOW_STEP
                                                      : HST_EVENT_FLOW_END;
    return take_moment(taking, type, flow_name(source));
}

/* A counter belongs to its process, and may have an id besides its name. */
static int name_point(struct taking *taking, const struct hst_json_value *key)
{
    struct hst_chrome_reader *reader = taking->reader;
    const struct hst_chrome_event *source = taking->source;
    struct hst_error *err = reader->import->err;
    const char *name = hst_chrome_text(&reader->name, &source->name);
    const char *part = hst_chrome_text(&reader->other, key);
    if (strcmp(part, "value") != 0 && strcmp(part, name) != 0)
        hst_buffer_printf(&reader->name, "%s%s", *name && *part ? "." : "", part);

    struct hst_labels labels;
    labels.count = labels.used = 0;
    const char *pid = taking->process->pid;
    const char *id = hst_chrome_text(&reader->id, &source->rare.id);
    if ((pid && *pid && hst_labels_set(&labels, "process", pid, err) < 0) ||
        (*id && hst_labels_set(&labels, "id", id, err) < 0))
        return hst_error_code(err);
    struct hst_series series = {.type = HST_GAUGE, .name = hst_buffer_text(&reader->name)};
    return hst_chrome_labelled_series(reader, series, &source->rare.hst_labels, &labels,
                                      &taking->event.series);
}

static int take_counter(struct taking *taking)
{
    struct hst_json_value key = {0};
    struct hst_json_value value;
    const char *at = NULL;
    int rc = 0;
    taking->event.type = HST_EVENT_POINT;
    while (rc == 0 && hst_json_next_member(&taking->source->args, &at, &key, &value)) {
        if (!hst_json_real(&value, &taking->event.value))
            skip(taking, "no_value", "values of counters that are no finite number");
        else if ((rc = name_point(taking, &key)) == 0)
            rc = add(taking);
    }
    return at ? rc : skip(taking, "no_value", "values of counters that are no finite number");
}

static int skip_phase(const struct taking *taking)
{
    switch (taking->phase) {
    case 'N':
    case 'O':
    case 'D':
        return skip(taking, "object", "events of objects (N, O, D)");
    case 'P':
        return skip(taking, "sample", "samples of a profiler (P)");
    case 'v':
    case 'V':
        return skip(taking, "memory_dump", "memory dumps (v, V)");
    default:
        return skip(taking, "unknown_phase", "entries with no ph, or one that is not read");
    }
}

static int (*const takers[128])(struct taking *) = {
    ['X'] = take_whole_span, ['B'] = take_mark,    ['E'] = take_mark,    ['b'] = take_mark,
    ['e'] = take_mark,       ['S'] = take_mark,    ['F'] = take_mark,    ['i'] = take_instant,
    ['I'] = take_instant,    ['R'] = take_instant, ['n'] = take_instant, ['T'] = take_instant,
    ['p'] = take_instant,    ['s'] = take_flow,    ['t'] = take_flow,    ['f'] = take_flow,
    ['C'] = take_counter,
};

/* Some tools write nanoseconds since 1970 where microseconds belong. Their spans still count. */
static bool place_in_time(struct taking *taking, hst_int128 time_ns)
{
    struct hst_chrome_reader *reader = taking->reader;
    if (time_ns != hst_saturate(time_ns)) {
        if (!reader->far_ns)
            hst_import_warn(reader->import,
                            "it has times past the year 2262, which are counted from "
                            "the first of them; ts should be in microseconds");
        reader->far_ns = reader->far_ns ?: time_ns;
        time_ns -= reader->far_ns;
    }
    taking->event.start_ns = hst_saturate(time_ns);
    return taking->event.start_ns == time_ns;
}

static char phase_of(struct hst_chrome_reader *reader, const struct hst_json_value *ph)
{
    if (ph->type != HST_JSON_STRING)
        return '\0';
    reader->has_phase = true;
    const char *text = ph->is_rough ? hst_chrome_text(&reader->other, ph) : ph->text;
    if ((ph->is_rough ? reader->other.size : ph->size) != 1)
        return '\0';
    return *text;
}

int hst_chrome_take_event(struct hst_chrome_reader *reader, const struct hst_chrome_event *source)
{
    struct taking taking;
    taking.reader = reader;
    taking.source = source;
    taking.phase = phase_of(reader, &source->ph);
    taking.event = reader->blank;
    if (taking.phase == 'M')
        return hst_chrome_take_metadata(reader, source);
    if (!takers[(int)taking.phase])
        return skip_phase(&taking);
    struct hst_thousandths time;
    if (!hst_json_thousandths(&source->ts, &time))
        return skip(&taking, "no_time", "events with no finite ts");
    if (!place_in_time(&taking, time.nearest))
        return skip(&taking, "out_of_range", "events with a time beyond 292 years");
    taking.time_rest = time.rest;

    if (HST_MAX(source->cat.size, source->rare.id.size) > HST_EVENT_TEXT_MAX)
        return hst_fail(reader->import->err, HST_EINVAL,
                        "a category or an id is over the limit of 1 MiB");
    if (source->cat.type > HST_JSON_NULL && source->cat.size)
        taking.event.category = hst_chrome_text(&reader->category, &source->cat);
    struct hst_import_track *track;
    int rc = hst_chrome_find_track(reader, source, &track);
    if (rc < 0)
        return rc;
    taking.process = track->process;
    taking.event.tid = track->track.number;
    return takers[(int)taking.phase](&taking);
}

int hst_chrome_take_put_off(struct hst_chrome_reader *reader)
{
    struct hst_chrome_event event = {0};
    struct hst_json_scanner scanner = {0};
    struct hst_sorted record;
    int rc = 0;
    reader->written = NULL;
    while (rc == 0 && (rc = hst_sorter_next(&reader->put_off, &record, reader->import->err)) > 0) {
        scanner.end = (const char *)record.data + record.size - SCANNER_PADDING;
        hst_chrome_scan_event(&scanner, record.data, &event);
        rc = hst_chrome_take_event(reader, &event);
    }
    return rc;
}
