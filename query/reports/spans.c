/*
 * Each run is read twice. The first reading finds when the chosen spans lie. The second sorts them
 * with whatever else lies there, since self time does not depend on what was chosen.
 */
#include "query/analysis/grouped.h"
#include "query/stores/stores.h"
#include "query/task/spill.h"
#include "query/traces/self_time.h"
#include "query/traces/shortlist.h"
#include "store/base/text.h"

#include <errno.h>

enum { PLACES_MAX = 1 << 16, ROWS_MAX = 4000000 };

static const struct hst_column columns[] = {
    {"time", HST_TIME, .help = "when it began", .is_fine = true},
    {"node", .help = "the machine", .is_minor = true},
    {"pid", .help = "the process; on a virtual track, as its source spells it", .is_minor = true},
    {"thread", .help = "the thread or track, by number; not in tables",
     .audience = HST_FOR_PROGRAMS},
    {"track", .help = "the same, by name where it has one"},
    {"type", .help = "span, unfinished, instant, point, push, pop, hit, miss, size or flow_*"},
    {"kind", .help = "of its op", .is_minor = true},
    {"duration_ns", HST_DURATION, .help = "exact; if it is unfinished, its age when its run ended"},
    {"self_ns", HST_DURATION, .help = "less the spans nested in it; an async span has none"},
    {"outcome", .help = "how it ended, or `unfinished`", .is_minor = true},
    {"id", .help = "the request or task number", .is_optional = true},
    {"device", .help = "of device activity, as are the next two", .is_optional = true,
     .is_minor = true},
    {"stream", .help = "the queue on the device", .is_optional = true, .is_minor = true},
    {"correlation", .help = "shared by a launch and what it started", .is_optional = true,
     .is_minor = true},
    {"value", .help = "of a counter point, or a queue event", .is_optional = true},
    {"labels", .help = "of its series", .is_optional = true, .is_minor = true},
    {"name", .help = "of its series"},
    {"args", .help = "JSON; in tables only with --args", .is_optional = true},
    {"run", .help = "the run's id; not in tables", .audience = HST_FOR_PROGRAMS},
    {0},
};

enum score { BY_TIME, BY_DURATION, BY_SELF, BY_OTHER };

/* Where chosen spans lie. Once they are sorted, each ends no sooner than those before it. */
struct place {
    size_t lane;
    int64_t start_ns, end_ns;
};

struct listing {
    struct hst_task *task;
    struct hst_walk walk;
    struct hst_walk_request request;
    int64_t least_ns;
    const char *id_text;
    struct hst_optional id;

    enum score score;
    bool is_descending;
    struct hst_shortlist shortlist;
    bool may_spill;
    struct hst_spill spill;

    /* Of the run that is being read. */
    HST_ARRAY(struct place) places;
    bool has_too_many_places;
    struct hst_interval extent;
};

static bool is_equal(struct hst_optional a, struct hst_optional b)
{
    return a.present && b.present && a.value == b.value;
}

static bool is_chosen(const struct listing *listing)
{
    const struct hst_trace_event *event = listing->walk.event;
    return listing->walk.source->is_chosen && event->duration_ns >= listing->least_ns &&
           hst_event_reaches(event, &listing->task->filter) &&
           (!listing->id_text || is_equal(event->id, listing->id) ||
            is_equal(event->correlation, listing->id) ||
            (event->id_text && strcmp(event->id_text, listing->id_text) == 0));
}

static bool nests(const struct hst_trace_event *event)
{
    return hst_event_is_span(event) && !event->is_async;
}

/* A missing value is sorted last. */
static int64_t score_of(const struct listing *listing, struct hst_optional value)
{
    return !value.present ? INT64_MAX : listing->is_descending ? ~value.value : value.value;
}

static int64_t early_score(const struct listing *listing)
{
    const struct hst_trace_event *event = listing->walk.event;
    struct hst_optional duration = {event->duration_ns, hst_event_is_span(event)};
    return score_of(listing, listing->score == BY_TIME ? hst_present(event->start_ns) : duration);
}

static void put_row(struct listing *listing, const struct hst_trace_event *event,
                    const struct hst_lane *lane, struct hst_optional self_ns)
{
    struct hst_task *task = listing->task;
    if (listing->score == BY_SELF &&
        !hst_shortlist_offer(&listing->shortlist, task, score_of(listing, self_ns)))
        return;
    struct hst_result *result = &task->result;
    const struct hst_run *run = &lane->process->run->run;
    const struct hst_series *series =
        &hst_trace_series(&listing->walk.reader, event->series)->series;
    bool is_span = hst_event_is_span(event);
    const char *type = hst_event_type_names[event->type];
    const char *outcome = event->type == HST_EVENT_SPAN ? hst_outcome_names[event->outcome] : type;
    hst_put(result, hst_integer(event->start_ns), hst_text(run->node),
            *lane->process->pid ? hst_number_or_text(lane->process->pid) : hst_integer(run->pid),
            hst_number_or_text(lane->tid), hst_text(hst_lane_title(lane)), hst_text(type),
            hst_text(is_span ? hst_kind_names[series->kind] : NULL),
            is_span ? hst_integer(event->duration_ns) : HST_MISSING, hst_maybe(self_ns),
            hst_text(is_span ? outcome : NULL),
            event->id_text ? hst_text(event->id_text) : hst_call_id(event->id),
            hst_maybe(event->device), hst_maybe(event->stream), hst_call_id(event->correlation),
            hst_event_has_value(event) ? hst_real(event->value) : HST_MISSING,
            hst_result_labels(result, series->labels), hst_text(series->name),
            hst_text(event->args), hst_text(run->id));
    if (listing->may_spill)
        hst_spill_rows(task, &listing->spill);
    else
        hst_cut_result(task, false);
}

static void put_nested(const struct hst_trace_event *span, size_t lane, int64_t self_ns,
                       void *context)
{
    struct listing *listing = context;
    put_row(listing, span, listing->walk.lanes.items.items[lane], hst_present(self_ns));
}

static int compare_places(const void *left, const void *right)
{
    const struct place *a = left;
    const struct place *b = right;
    return a->lane != b->lane ? HST_COMPARE(a->lane, b->lane)
                              : HST_COMPARE(a->start_ns, b->start_ns);
}

static struct place place_of(const struct hst_walk *walk)
{
    return (struct place){walk->source->lane->index, walk->event->start_ns,
                          hst_event_end_ns(walk->event)};
}

static int find_places(struct listing *listing, const struct hst_stored_run *run)
{
    struct hst_walk *walk = &listing->walk;
    struct hst_walk_request request = {listing->request.types, .with_texts = listing->id_text};
    struct hst_optional limit = listing->task->limit;
    listing->places.count = 0;
    listing->has_too_many_places = false;
    listing->extent = (struct hst_interval){INT64_MAX, INT64_MIN};
    int rc = hst_walk_open(walk, run, &request);
    while (rc >= 0 && (rc = hst_walk_next(walk)) > 0) {
        if (!is_chosen(listing))
            continue;
        hst_walk_count(walk);
        if (walk->events > ROWS_MAX && !listing->may_spill &&
            (!limit.present || limit.value > ROWS_MAX))
            return hst_fail(&listing->task->err, HST_EINVAL,
                            "this --sort passes its limit of 4 million rows; choose fewer spans, "
                            "give --limit, or sort by time, duration or self");
        if (listing->score < BY_SELF &&
            !hst_shortlist_offer(&listing->shortlist, listing->task, early_score(listing)))
            continue;
        struct place place = place_of(walk);
        listing->extent.start_ns = HST_MIN(listing->extent.start_ns, hst_add(place.start_ns, -1));
        listing->extent.end_ns = HST_MAX(listing->extent.end_ns, hst_add(place.end_ns, 1));
        if (listing->places.count == PLACES_MAX || !hst_array_push(&listing->places, place))
            listing->has_too_many_places = true;
    }
    hst_array_sort(&listing->places, compare_places);
    hst_array_each (place, &listing->places)
        if (place > listing->places.items && place->lane == place[-1].lane)
            place->end_ns = HST_MAX(place->end_ns, place[-1].end_ns);
    return rc;
}

static bool overlaps_a_place(const struct listing *listing)
{
    struct place own = place_of(&listing->walk);
    struct place latest = {.lane = own.lane, .start_ns = own.end_ns};
    const struct place *places = listing->places.items;
    size_t after = 0; /* The first that starts after its end. */
    for (size_t end = listing->places.count; after < end;) {
        size_t middle = (after + end) / 2;
        if (compare_places(&places[middle], &latest) <= 0)
            after = middle + 1;
        else
            end = middle;
    }
    return after && places[after - 1].lane == own.lane && places[after - 1].end_ns >= own.start_ns;
}

static int list_run(struct listing *listing, const struct hst_stored_run *run)
{
    struct hst_walk *walk = &listing->walk;
    int rc = find_places(listing, run);
    if (rc < 0 || listing->extent.start_ns > listing->extent.end_ns)
        return rc;
    struct hst_sorter spans = {0};
    listing->request.window = listing->extent;
    rc = hst_walk_open(walk, run, &listing->request);
    for (int64_t read = 0; rc >= 0 && (rc = hst_walk_next(walk)) > 0; read++) {
        bool is_wanted =
            is_chosen(listing) && (listing->score >= BY_SELF ||
                                   hst_shortlist_admits(&listing->shortlist, early_score(listing)));
        if (!nests(walk->event) && is_wanted)
            put_row(listing, walk->event, walk->source->lane, (struct hst_optional){0});
        else if (nests(walk->event) &&
                 (is_wanted || listing->has_too_many_places || overlaps_a_place(listing)))
            hst_self_time_add(&spans, walk, read, is_wanted);
    }
    if (rc == 0)
        rc = hst_self_time_each(&spans, put_nested, listing, &listing->task->err);
    hst_sorter_free(&spans);
    return rc;
}

/* A spelling that is not known here is only slower. */
static void choose_score(struct listing *listing)
{
    static const char *const names[] = {"time", "time",    "duration", "duration_ns",
                                        "self", "self_ns", NULL};
    const char *order = hst_option_value(listing->task, "sort") ?: "time";
    listing->is_descending = *order == '-';
    int found = hst_word_index(names, order + listing->is_descending);
    listing->score = found < 0 ? BY_OTHER : (enum score)(found / 2);
    struct hst_optional limit = listing->task->limit;
    listing->may_spill = found >= 0 && (!limit.present || limit.value > HST_PIECE_ROWS);
    listing->spill =
        (struct hst_spill){.order = {{names[found < 0 ? 0 : found | 1], listing->is_descending},
                                     {"time", false},
                                     {"duration_ns", true}}};
}

static bool lists_any_type(const struct hst_task *task)
{
    bool asks_for_type = false;
    hst_array_each (condition, &task->filter.conditions)
        asks_for_type |= !condition->negated && strcmp(condition->key, "type") == 0;
    return asks_for_type || hst_option_value(task, "all");
}

static int read_options(struct listing *listing)
{
    struct hst_task *task = listing->task;
    const char *id = listing->id_text = hst_option_value(task, "id");
    if (id) {
        char *end;
        errno = 0;
        listing->id.value = (int64_t)strtoull(id, &end, hst_starts_with(id, "0x") ? 16 : 10);
        listing->id.present = end > id && !*end && !errno;
    }
    choose_score(listing);
    listing->request =
        (struct hst_walk_request){.types = lists_any_type(task) ? HST_ALL_TYPES : HST_SPAN_TYPES,
                                  .with_texts = true,
                                  .with_others = true};
    return hst_option_duration(task, "min-duration", &listing->least_ns);
}

static void declare(struct hst_task *task)
{
    for (const struct hst_column *own = columns; own->name; own++) {
        struct hst_column column = *own;
        if ((strcmp(own->name, "type") == 0 && !lists_any_type(task)) ||
            (strcmp(own->name, "args") == 0 && !hst_option_value(task, "args")))
            column.audience = HST_FOR_PROGRAMS;
        hst_result_add_column(&task->result, &column);
    }
    hst_order_by(task, "time,-duration_ns");
}

static int run(struct hst_task *task)
{
    struct listing listing = {.task = task};
    declare(task);
    int rc = read_options(&listing);
    if (rc == 0 && (rc = hst_open_stores(task)) == 0)
        rc = hst_walk_start(task, &listing.walk);
    hst_array_each (stored, &task->catalog.runs)
        if (rc == 0 && (rc = list_run(&listing, *stored)) == 0)
            rc = hst_result_status(&task->result, &task->err);
    if (rc == 0 && (rc = hst_walk_finish(&listing.walk,
                                         lists_any_type(task) ? "such events" : "spans")) == 0) {
        if (listing.spill.rows)
            rc = hst_show_spilled(task, &listing.spill);
        else
            hst_cut_result(task, true);
    }
    if (rc == 0 && task->limit.present && task->limit.value < listing.walk.events)
        hst_note(task, "showing %zu of %zu rows", (size_t)task->limit.value,
                 (size_t)listing.walk.events);
    hst_sorter_free(&listing.spill.sorter);
    hst_walk_free(&listing.walk);
    hst_array_free(&listing.places);
    hst_array_free(&listing.shortlist.scores);
    return rc;
}

static const struct hst_option options[] = {
    {"id", "ID", "only with this id or correlation id", 0},
    {"min-duration", "DURATION", "only those that took this long or longer", 0},
    {"all", NULL, "instants, counter points, queue events and flows too", 0},
    {"args", NULL, "show args in a table too", 0},
    HST_UNTIL_OPTION,
    {0},
};

const struct hst_command hst_command_spans = {
    .name = "spans",
    .summary = "Single spans from the trace, with their self time",
    .description =
        "The stored spans that reach into the time from --since to --until, in the order\n"
        "of their starts. --where also takes device, stream, process, track, thread and\n"
        "class, and its type may be that of any event.",
    .examples = "spans --id 48213\n"
                "spans 'kv.*' --since 03:12 --until 03:13 --min-duration 50ms\n"
                "spans --where 'thread=worker*' --sort -self --limit 20\n"
                "spans --where type=instant\n",
    .takes = HST_LISTS,
    .keys = (const char *const[]){HST_EVENT_KEYS, "type", NULL},
    .options = options,
    .columns = columns,
    .run = run,
};
