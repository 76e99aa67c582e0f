/* The sections of single calls: those left open, the last to fail, the slowest, and incidents. */
#include "query/analysis/moments.h"
#include "query/reports/postmortem/inquest.h"

enum { CALLS_KEPT = 4, INCIDENTS_KEPT = 3 };

#define LABELS_COLUMN                                                                              \
    {                                                                                              \
        .name = "labels", .is_optional = true                                                      \
    }

int hst_inquire_open_spans(struct hst_inquest *inquest)
{
    static const struct hst_column columns[] = {
        {.name = "thread"}, {.name = "thread_name"},
        {.name = "depth"},  {.name = "name"},
        LABELS_COLUMN,      {.name = "age_ns", .style = HST_DURATION},
        {.name = "id"},     {0},
    };
    struct hst_result *section = &inquest->sections[HST_SECTION_OPEN_SPANS];
    hst_result_add_columns(section, columns);
    hst_moments moments = {0};
    int rc = hst_add_stored_moment(inquest->task, inquest->stored, INT64_MAX, &moments);
    hst_array_each (moment, &moments) {
        hst_array_each (span, &moment->snapshot.open_spans) {
            const struct hst_series *op = hst_moment_series(moment, span->series);
            hst_put(section, hst_integer(span->tid),
                    hst_text(hst_moment_thread_name(moment, span->tid)), hst_maybe(span->depth),
                    hst_text(op ? op->name : NULL),
                    hst_result_labels(section, op ? op->labels : NULL), hst_integer(span->age_ns),
                    hst_call_id(span->id));
        }
    }
    hst_moments_free(&moments);
    return rc < 0 ? rc
                  : hst_keep_first_of_section(inquest, HST_SECTION_OPEN_SPANS,
                                              "thread,depth,-age_ns", SIZE_MAX);
}

/* The calls of one op that ended in one way, in the periods that are compared. */
struct failure {
    const struct hst_series *op;
    enum hst_outcome outcome;
    hst_int128 count;
    int64_t period;            /* The latest that has one. */
    struct hst_slow_call last; /* Where it is known. Its time is 0 otherwise. */
};

struct failures {
    hst_series_list series;
    struct failure (*by_series)[2];                  /* Fail and timeout, for each of `series`. */
    HST_ARRAY(const struct hst_stored_series *) ops; /* By name and labels. */
};

static struct failure *failure_of(const struct failures *failures,
                                  const struct hst_stored_series *op, int outcome)
{
    bool is_failure = op && (outcome == HST_FAIL || outcome == HST_TIMEOUT);
    return is_failure ? &failures->by_series[op - failures->series.items][outcome - HST_FAIL]
                      : NULL;
}

static void offer_last(struct failure *failure, int64_t period, struct hst_slow_call call)
{
    if (failure && period >= failure->period && call.time_ns > failure->last.time_ns)
        failure->last = call;
}

static void offer_event(const struct hst_trace_event *event, int64_t period, void *context)
{
    const struct failures *failures = context;
    if (event->outcome != HST_FAIL && event->outcome != HST_TIMEOUT)
        return;
    struct hst_slow_call call = {event->duration_ns, hst_add(event->start_ns, event->duration_ns),
                                 event->id};
    offer_last(
        failure_of(failures, hst_series_find(&failures->series, event->series), event->outcome),
        period, call);
}

static int compare_op(const struct hst_stored_series *op, const char *name, const char *labels)
{
    return strcmp(op->series.name, name) ?: strcmp(op->series.labels, labels);
}

static int compare_ops(const void *left, const void *right)
{
    const struct hst_stored_series *a = *(const struct hst_stored_series *const *)left;
    const struct hst_stored_series *b = *(const struct hst_stored_series *const *)right;
    return compare_op(a, b->series.name, b->series.labels) ?: HST_COMPARE(a, b);
}

static bool index_ops(struct failures *failures)
{
    hst_array_each (each, &failures->series)
        if (each->series.type == HST_OP && !hst_array_push(&failures->ops, each))
            return false;
    hst_array_sort(&failures->ops, compare_ops);
    return true;
}

/* Of the lifetimes that have the cell's name and labels, the one that holds its period. */
static const struct hst_stored_series *op_of(const struct failures *failures,
                                             const struct hst_cell *cell)
{
    const struct hst_stored_series **ops = failures->ops.items;
    size_t at = 0;
    for (size_t end = failures->ops.count; at < end;) {
        size_t middle = (at + end) / 2;
        if (compare_op(ops[middle], cell->name, cell->labels) < 0)
            at = middle + 1;
        else
            end = middle;
    }
    for (; at < failures->ops.count && compare_op(ops[at], cell->name, cell->labels) == 0; at++)
        if (cell->period >= ops[at]->first_period && cell->period <= ops[at]->last_period)
            return ops[at];
    return NULL;
}

static void count_failures(struct failures *failures, const struct hst_cell *cell)
{
    const struct hst_stored_series *op = op_of(failures, cell);
    if (!op)
        return;
    for (enum hst_outcome outcome = HST_FAIL; outcome <= HST_TIMEOUT; outcome++) {
        struct failure *failure = failure_of(failures, op, (int)outcome);
        if (cell->op->calls[outcome])
            *failure = (struct failure){
                &op->series, outcome, failure->count + cell->op->calls[outcome], cell->period, {0}};
    }
    /* For an op that is not traced, one of its slowest calls is the best that is known. */
    for (size_t i = 0; i < cell->op->slowest_count; i++)
        offer_last(failure_of(failures, op, (int)cell->op->slowest[i].outcome), cell->period,
                   cell->op->slowest[i].call);
}

static void put_failure(struct hst_result *section, const struct failure *failure)
{
    bool is_known = failure->last.time_ns != 0;
    hst_put(section, hst_text(failure->op->name), hst_result_labels(section, failure->op->labels),
            hst_text(hst_outcome_names[failure->outcome]), hst_integer(failure->count),
            is_known ? hst_integer(failure->last.time_ns) : HST_MISSING,
            is_known ? hst_integer(failure->last.duration_ns) : HST_MISSING,
            hst_call_id(failure->last.id), hst_integer(failure->period));
}

static int inquire_failures(struct hst_inquest *inquest)
{
    static const struct hst_column columns[] = {
        {.name = "name"},
        LABELS_COLUMN,
        {.name = "outcome"},
        {.name = "value", .style = HST_AMOUNT},
        {.name = "time", .style = HST_TIME},
        {.name = "duration_ns", .style = HST_DURATION},
        {.name = "id"},
        {.name = "period", .audience = HST_FOR_NOBODY},
        {0},
    };
    struct hst_task *task = inquest->task;
    struct hst_result *section = &inquest->sections[HST_SECTION_FAILURES];
    hst_result_add_columns(section, columns);
    struct failures failures = {0};
    int rc = hst_catalog_series(&task->catalog, inquest->stored, &HST_FILTER_ALL, &task->arena,
                                &failures.series, &task->err);
    failures.by_series =
        hst_arena_alloc(&task->arena, (failures.series.count + 1) * sizeof(*failures.by_series));
    if (rc == 0 && !(failures.by_series && index_ops(&failures)))
        rc = hst_fail_memory(&task->err);

    int64_t latest_period = 0;
    hst_array_each (cell, &inquest->scans[HST_OP].cells) {
        if (rc == 0 && hst_op_cell_failures((*cell)->op)) {
            count_failures(&failures, *cell);
            latest_period = HST_MAX(latest_period, (*cell)->period);
        }
    }
    /* Only the blocks near the end are unpacked, since a busy run has millions of spans in each. */
    if (rc == 0 && latest_period)
        rc = hst_catalog_each_event(&task->catalog, inquest->stored,
                                    inquest->periods.items[0].period - (int64_t)inquest->recent,
                                    offer_event, &failures, &task->err);
    for (size_t i = 0; rc == 0 && i < 2 * failures.series.count; i++)
        if (failures.by_series[i / 2][i % 2].count)
            put_failure(section, &failures.by_series[i / 2][i % 2]);
    hst_array_free(&failures.series);
    hst_array_free(&failures.ops);
    return rc < 0 ? rc
                  : hst_keep_first_of_section(inquest, HST_SECTION_FAILURES, "-period,-time",
                                              CALLS_KEPT);
}

int hst_inquire_calls(struct hst_inquest *inquest)
{
    static const struct hst_column columns[] = {
        {.name = "name"},
        LABELS_COLUMN,
        {.name = "outcome"},
        {.name = "time", .style = HST_TIME},
        {.name = "duration_ns", .style = HST_DURATION},
        {.name = "id"},
        {0},
    };
    struct hst_result *section = &inquest->sections[HST_SECTION_SLOWEST];
    hst_result_add_columns(section, columns);
    hst_array_each (cell, &inquest->scans[HST_OP].cells) {
        const struct hst_op_cell *op = (*cell)->op;
        for (size_t i = 0;
             i < op->slowest_count && hst_periods_back(inquest, *cell) < inquest->recent; i++)
            hst_put(section, hst_text((*cell)->name), hst_result_labels(section, (*cell)->labels),
                    hst_text(hst_outcome_names[op->slowest[i].outcome]),
                    hst_integer(op->slowest[i].call.time_ns),
                    hst_integer(op->slowest[i].call.duration_ns),
                    hst_call_id(op->slowest[i].call.id));
    }
    int rc = hst_keep_first_of_section(inquest, HST_SECTION_SLOWEST, "-duration_ns", CALLS_KEPT);
    return rc < 0 ? rc : inquire_failures(inquest);
}

int hst_inquire_incidents(struct hst_inquest *inquest)
{
    static const struct hst_column columns[] = {
        {.name = "name"},
        {.name = "detail"},
        {.name = "time", .style = HST_TIME},
        {.name = "duration_ns", .style = HST_DURATION, .is_optional = true},
        {.name = "id", .is_optional = true},
        {0},
    };
    struct hst_task *task = inquest->task;
    struct hst_result *section = &inquest->sections[HST_SECTION_INCIDENTS];
    hst_result_add_columns(section, columns);
    hst_incident_list list = {0};
    int rc = hst_catalog_incidents(&task->catalog, inquest->stored, &list, &task->err);
    hst_array_each (stored, &list) {
        const struct hst_incident *incident = &stored->incident;
        hst_put(section, hst_text(incident->name),
                hst_text(hst_incident_kind_names[incident->kind]), hst_integer(incident->time_ns),
                hst_maybe(incident->duration_ns), hst_call_id(incident->id));
    }
    hst_array_free(&list);
    return rc < 0
               ? rc
               : hst_keep_first_of_section(inquest, HST_SECTION_INCIDENTS, "-time", INCIDENTS_KEPT);
}
