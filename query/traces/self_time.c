#include "query/traces/self_time.h"

enum { LANE, START, LONGEST_FIRST, LATEST_FIRST };

struct open_span {
    int64_t end_ns, self_ns;
    int64_t covered_until_ns;
    size_t lane;
    size_t at; /* Where its event lies among the copies. It has one if any bytes follow. */
};

struct sweep {
    HST_ARRAY(struct open_span) stack;
    struct hst_buffer copies;
    hst_self_time_visitor *visit;
    void *context;
};

void hst_self_time_add(struct hst_sorter *spans, const struct hst_walk *walk, int64_t place,
                       bool is_wanted)
{
    const struct hst_trace_event *span = walk->event;
    struct hst_sort_key key = {
        {(int64_t)walk->source->lane->index, span->start_ns, -span->duration_ns, -place}};
    if (is_wanted)
        hst_sort_event(spans, key, span);
    else
        hst_sorter_add(spans, key, 0);
}

static struct open_span *innermost(const struct sweep *sweep)
{
    return sweep->stack.count ? &sweep->stack.items[sweep->stack.count - 1] : NULL;
}

static void close_innermost(struct sweep *sweep)
{
    const struct open_span *span = &sweep->stack.items[--sweep->stack.count];
    if (sweep->copies.size > span->at)
        sweep->visit(hst_sorted_event(sweep->copies.data + span->at), span->lane, span->self_ns,
                     sweep->context);
    sweep->copies.size = span->at;
}

static bool open_span(struct sweep *sweep, const struct hst_sorted *record)
{
    int64_t start_ns = record->key.of[START];
    struct open_span span = {.self_ns = -record->key.of[LONGEST_FIRST],
                             .covered_until_ns = start_ns,
                             .lane = (size_t)record->key.of[LANE]};
    span.end_ns = hst_add(start_ns, span.self_ns);
    struct open_span *parent;
    while ((parent = innermost(sweep)) &&
           (parent->lane != span.lane || parent->end_ns < span.end_ns))
        close_innermost(sweep);
    if (parent && span.end_ns > parent->covered_until_ns) {
        parent->self_ns -= span.end_ns - HST_MAX(start_ns, parent->covered_until_ns);
        parent->covered_until_ns = span.end_ns;
    }
    span.at = sweep->copies.size;
    hst_buffer_add(&sweep->copies, record->data, record->size);
    hst_buffer_add(&sweep->copies, &(int64_t){0}, -record->size % sizeof(int64_t));
    return !sweep->copies.failed && hst_array_push(&sweep->stack, span);
}

int hst_self_time_each(struct hst_sorter *spans, hst_self_time_visitor *visit, void *context,
                       struct hst_error *err)
{
    struct sweep sweep = {.visit = visit, .context = context};
    struct hst_sorted record;
    int rc;
    while ((rc = hst_sorter_next(spans, &record, err)) > 0 && open_span(&sweep, &record))
        continue;
    while (rc == 0 && sweep.stack.count)
        close_innermost(&sweep);
    hst_array_free(&sweep.stack);
    hst_buffer_free(&sweep.copies);
    return rc > 0 ? hst_fail_memory(err) : rc;
}
