#include "store/model/timeline.h"

#include "store/model/tally.h"

#include <math.h>

enum { PERIOD_BYTES = 32 << 20 }; /* Of histograms; see (4). */

struct hst_timeline {
    hst_snapshot_sink *sink;
    void *context;
    struct hst_run run;
    struct hst_slice period; /* `end_ns` is the latest end of an event in it. */
    int64_t due_ns;          /* The next multiple of the periods' length. */
    size_t period_bytes;

    HST_ARRAY(struct hst_tally *) tallies; /* By number, less 1. */
    HST_ARRAY(struct hst_tally *) active;
    size_t declared; /* The series that earlier snapshots have declared. */
    size_t name_bytes;
    struct hst_map by_identity;

    struct hst_snapshot snapshot;
    int64_t sequence;
    struct hst_block_builder block;
    struct hst_buffer scratch;
    struct hst_arena arena;
};

int hst_timeline_new(hst_snapshot_sink *sink, void *context, struct hst_timeline **out,
                     struct hst_error *err)
{
    struct hst_timeline *timeline = calloc(1, sizeof(*timeline));
    if (!timeline)
        return hst_fail_memory(err);
    timeline->sink = sink;
    timeline->context = context;
    *out = timeline;
    return 0;
}

void hst_timeline_free(struct hst_timeline *timeline)
{
    if (!timeline)
        return;
    hst_array_each (tally, &timeline->tallies)
        hst_tally_reset(*tally);
    hst_array_free(&timeline->tallies);
    hst_array_free(&timeline->active);
    hst_map_free(&timeline->by_identity);
    hst_snapshot_free(&timeline->snapshot);
    hst_block_builder_free(&timeline->block);
    hst_buffer_free(&timeline->scratch);
    hst_arena_free(&timeline->arena);
    free(timeline);
}

/* `identity` is the type, the kind, then the name and the labels, each with its NUL. */
static struct hst_tally *add_tally(struct hst_timeline *timeline, const struct hst_series *series,
                                   const struct hst_buffer *identity)
{
    struct hst_arena *arena = &timeline->arena;
    struct hst_tally *tally = hst_arena_alloc(arena, sizeof(*tally));
    const char *key = hst_arena_copy(arena, identity->data, identity->size);
    struct hst_series rest = *series;
    rest.name = rest.labels = NULL;
    if (!tally || !key || hst_series_copy(&tally->series, &rest, arena) < 0 ||
        !hst_array_push(&timeline->tallies, tally))
        return NULL;
    tally->series.number = (uint32_t)timeline->tallies.count;
    tally->series.name = key + 2;
    tally->series.labels = key + 2 + strlen(series->name) + 1;
    timeline->name_bytes += identity->size;
    return hst_map_put(&timeline->by_identity, key, identity->size, tally) ? tally : NULL;
}

static int check_room(const struct hst_timeline *timeline, const char *name, struct hst_error *err)
{
    if (timeline->tallies.count >= HST_TIMELINE_SERIES_MAX ||
        timeline->name_bytes >= HST_TIMELINE_NAME_BYTES)
        return hst_fail(err, HST_EINVAL, "a trace may have %d different names, of %d MiB in all",
                        HST_TIMELINE_SERIES_MAX, HST_TIMELINE_NAME_BYTES >> 20);
    /* Traces have events with no name. */
    return *name ? hst_series_check_name(name, err) : 0;
}

int hst_timeline_declare(struct hst_timeline *timeline, const struct hst_series *series,
                         uint32_t *number, struct hst_error *err)
{
    const char *labels = series->labels ? series->labels : "{}";
    struct hst_buffer *identity = &timeline->scratch;
    hst_buffer_clear(identity);
    hst_buffer_add_char(identity, (char)series->type);
    hst_buffer_add_char(identity, (char)(series->type == HST_OP ? series->kind : 0));
    hst_buffer_add(identity, series->name, strnlen(series->name, HST_NAME_MAX) + 1);
    hst_buffer_add(identity, labels, strlen(labels) + 1);
    if (identity->failed)
        return hst_fail_memory(err);

    struct hst_tally *tally = hst_map_get(&timeline->by_identity, identity->data, identity->size);
    int rc = tally ? 0 : check_room(timeline, series->name, err);
    if (rc < 0)
        return rc;
    if (!tally && !(tally = add_tally(timeline, series, identity)))
        return hst_fail_memory(err);
    *number = tally->series.number;
    return 0;
}

int hst_timeline_name(struct hst_timeline *timeline, enum hst_event_type type,
                      enum hst_op_kind kind, const char *name, uint32_t *number,
                      struct hst_error *err)
{
#define EVENT(word) "{\"event\":\"" word "\"}"
    static const char *const labels[HST_EVENT_TYPES] = {
        [HST_EVENT_INSTANT] = EVENT("instant"), [HST_EVENT_PUSH] = EVENT("push"),
        [HST_EVENT_POP] = EVENT("pop"),         [HST_EVENT_HIT] = EVENT("hit"),
        [HST_EVENT_MISS] = EVENT("miss"),       [HST_EVENT_SIZE] = EVENT("size"),
        [HST_EVENT_FLOW_START] = EVENT("flow"), [HST_EVENT_FLOW_STEP] = EVENT("flow"),
        [HST_EVENT_FLOW_END] = EVENT("flow"),
    };
    struct hst_series series = {
        .type = hst_event_series_type(type), .kind = kind, .name = name, .labels = labels[type]};
    return hst_timeline_declare(timeline, &series, number, err);
}

static struct hst_tally *tally_of(const struct hst_timeline *timeline, uint32_t number,
                                  enum hst_series_type type)
{
    struct hst_tally *tally =
        number && number <= timeline->tallies.count ? timeline->tallies.items[number - 1] : NULL;
    return tally && tally->series.type == type ? tally : NULL;
}

const struct hst_series *hst_timeline_series(const struct hst_timeline *timeline, uint32_t number)
{
    return &timeline->tallies.items[number - 1]->series;
}

struct hst_snapshot *hst_timeline_snapshot(struct hst_timeline *timeline)
{
    return &timeline->snapshot;
}

struct hst_slice hst_timeline_period(const struct hst_timeline *timeline)
{
    return timeline->period;
}

static void open_period(struct hst_timeline *timeline, int64_t number, int64_t start_ns)
{
    int64_t length_ns = timeline->run.period_ns;
    timeline->period = (struct hst_slice){
        .period = number, .last_period = number, .start_ns = start_ns, .end_ns = start_ns};
    timeline->due_ns = hst_add(hst_floor_to(start_ns, length_ns), length_ns);
    timeline->period_bytes = 0;
}

int hst_timeline_start(struct hst_timeline *timeline, const struct hst_run *run,
                       struct hst_error *err)
{
    if (run->period_ns <= 0)
        return hst_fail(err, HST_EINVAL, "a period must be longer than 0");
    if (hst_run_copy(&timeline->run, run, &timeline->arena) < 0)
        return hst_fail_memory(err);
    timeline->run.state = HST_RUNNING;
    open_period(timeline, 1, run->start_ns);
    return 0;
}

static int hand_over(struct hst_timeline *timeline, struct hst_error *err)
{
    struct hst_snapshot *snapshot = &timeline->snapshot;
    bool kept = hst_block_finish(&timeline->block, snapshot) == 0 &&
                hst_run_copy(&snapshot->run, &timeline->run, &snapshot->arena) == 0;
    for (; kept && timeline->declared < timeline->tallies.count; timeline->declared++)
        kept =
            !hst_snapshot_declare(snapshot, &timeline->tallies.items[timeline->declared]->series);
    snapshot->sequence = ++timeline->sequence;
    snapshot->slice = timeline->period;
    int rc = kept ? timeline->sink(timeline->context, snapshot, err) : hst_fail_memory(err);
    hst_snapshot_free(snapshot);
    return rc;
}

int hst_timeline_flush(struct hst_timeline *timeline, struct hst_error *err)
{
    return hand_over(timeline, err);
}

static int compare_numbers(const void *left, const void *right)
{
    const struct hst_tally *a = *(struct hst_tally *const *)left;
    const struct hst_tally *b = *(struct hst_tally *const *)right;
    return HST_COMPARE(a->series.number, b->series.number);
}

static int close_period(struct hst_timeline *timeline, int64_t end_ns, struct hst_error *err)
{
    struct hst_snapshot *snapshot = &timeline->snapshot;
    timeline->period.end_ns = end_ns;
    timeline->period.duration_ns = hst_subtract(end_ns, timeline->period.start_ns);
    snapshot->slice = timeline->period;
    snapshot->closes_period = true;

    /* Rows that are inserted in the order of their keys fill their pages. */
    hst_array_sort(&timeline->active, compare_numbers);
    size_t still_active = 0;
    hst_array_each (tally, &timeline->active) {
        if (!hst_tally_close(*tally, snapshot, &timeline->scratch))
            return hst_fail_memory(err);
        if ((*tally)->is_active)
            timeline->active.items[still_active++] = *tally;
    }
    timeline->active.count = still_active;
    int rc = hand_over(timeline, err);
    open_period(timeline, timeline->period.period + 1, end_ns);
    return rc;
}

/* Closes periods until the open one holds this time. */
static int advance(struct hst_timeline *timeline, int64_t time_ns, struct hst_error *err)
{
    int64_t start_ns = hst_floor_to(time_ns, timeline->run.period_ns);
    int rc = 0;
    if (timeline->due_ns <= start_ns)
        rc = close_period(timeline, timeline->due_ns, err);
    if (rc == 0 && timeline->period.start_ns < start_ns)
        rc = close_period(timeline, start_ns, err);
    return rc;
}

static bool activate(struct hst_timeline *timeline, struct hst_tally *tally)
{
    if (!tally->is_active)
        tally->is_active = hst_array_push(&timeline->active, tally);
    return tally->is_active;
}

/* A flow counts once, where it starts. */
static int64_t amount_of(const struct hst_trace_event *event)
{
    if (hst_event_has_value(event))
        return event->value < 0x1p63 ? (int64_t)HST_MAX(event->value, 0) : INT64_MAX;
    return event->type == HST_EVENT_INSTANT || event->type == HST_EVENT_FLOW_START;
}

static bool feed(struct hst_timeline *timeline, struct hst_tally *tally,
                 const struct hst_trace_event *event)
{
    if (tally->series.type == HST_GAUGE)
        hst_tally_set(tally, event->value, HST_MAX(event->start_ns, timeline->period.start_ns));
    else if (tally->series.type == HST_COUNTER)
        hst_tally_count(tally, amount_of(event));
    else if (event->type == HST_EVENT_SPAN &&
             !hst_tally_span(tally, event, &timeline->period_bytes))
        return false;
    return activate(timeline, tally);
}

static bool fits(const char *text)
{
    return !text || strnlen(text, HST_EVENT_TEXT_MAX + 1) <= HST_EVENT_TEXT_MAX;
}

static const char *fault_of(const struct hst_trace_event *event, const struct hst_tally *tally)
{
    if (!tally || event->type >= HST_EVENT_TYPES || event->scope > HST_SCOPE_NEXT_SPAN)
        return "has no series of its type";
    if (event->outcome >= HST_OUTCOMES)
        return "has an unknown outcome";
    if (event->duration_ns < 0)
        return "ends before it starts";
    if (hst_event_has_value(event) && !isfinite(event->value))
        return "has a value that is not finite";
    if (!fits(event->args) || !fits(event->category) || !fits(event->id_text))
        return "has a text that is over the limit of 1 MiB";
    return NULL;
}

int hst_timeline_add(struct hst_timeline *timeline, const struct hst_trace_event *event,
                     struct hst_error *err)
{
    struct hst_tally *tally = tally_of(timeline, event->series, hst_event_series_type(event->type));
    const char *fault = fault_of(event, tally);
    if (fault)
        return hst_fail(err, HST_EINVAL, "an event %s", fault);

    int64_t end_ns = hst_event_end_ns(event);
    int rc = end_ns >= timeline->due_ns ? advance(timeline, end_ns, err) : 0;
    if (rc < 0)
        return rc;
    timeline->period.end_ns = HST_MAX(timeline->period.end_ns, end_ns);
    if (!feed(timeline, tally, event))
        return hst_fail_memory(err);
    hst_block_add(&timeline->block, event);
    if (timeline->period_bytes > PERIOD_BYTES)
        return close_period(timeline, timeline->period.end_ns, err);
    return hst_block_is_full(&timeline->block) ? hand_over(timeline, err) : 0;
}

int hst_timeline_count(struct hst_timeline *timeline, uint32_t series, int64_t amount,
                       struct hst_error *err)
{
    struct hst_tally *tally = tally_of(timeline, series, HST_COUNTER);
    if (!tally || amount < 0)
        return hst_fail(err, HST_EINVAL, "only a counter counts, and only upwards");
    hst_tally_count(tally, amount);
    return activate(timeline, tally) ? 0 : hst_fail_memory(err);
}

int hst_timeline_finish(struct hst_timeline *timeline, int64_t end_ns, enum hst_run_state state,
                        struct hst_error *err)
{
    int rc = end_ns > timeline->due_ns ? advance(timeline, end_ns - 1, err) : 0;
    timeline->run.state = state;
    return rc < 0 ? rc : close_period(timeline, HST_MAX(end_ns, timeline->period.end_ns), err);
}

void hst_timeline_rewind(struct hst_timeline *timeline, int64_t period, int64_t start_ns)
{
    hst_array_each (tally, &timeline->active) {
        int64_t total = (*tally)->counter.total;
        hst_tally_reset(*tally);
        hst_timeline_restore_total(timeline, (*tally)->series.number, total);
    }
    timeline->active.count = 0;
    open_period(timeline, period, start_ns);
}

void hst_timeline_restore_total(struct hst_timeline *timeline, uint32_t series, int64_t total)
{
    struct hst_tally *tally = tally_of(timeline, series, HST_COUNTER);
    if (tally)
        tally->counter.total = total;
}

int hst_timeline_restore_gauge(struct hst_timeline *timeline, uint32_t series, double value,
                               struct hst_error *err)
{
    struct hst_tally *tally = tally_of(timeline, series, HST_GAUGE);
    if (!tally)
        return hst_fail(err, HST_EINVAL, "only a gauge can be set");
    hst_tally_set(tally, value, timeline->period.start_ns);
    return activate(timeline, tally) ? 0 : hst_fail_memory(err);
}
