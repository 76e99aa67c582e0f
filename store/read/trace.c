#include "store/read/trace.h"

#include "store/read/rows.h"

#include <inttypes.h>
#include <stdio.h>

enum { INDEXED_SERIES_MAX = 1 << 20 };

static int compare_series(const void *left, const void *right)
{
    const struct hst_stored_series *a = left;
    const struct hst_stored_series *b = right;
    return HST_COMPARE(a->series.number, b->series.number);
}

static int compare_tracks(const void *left, const void *right)
{
    const struct hst_stored_track *a = left;
    const struct hst_stored_track *b = right;
    return HST_COMPARE(a->number, b->number);
}

/* Copies of a block have these in common. Its number starts again when a store is replaced. */
static int compare_contents(const struct hst_stored_block *a, const struct hst_stored_block *b)
{
    const int64_t left[] = {a->period, a->first_ns, a->last_ns, a->events};
    const int64_t right[] = {b->period, b->first_ns, b->last_ns, b->events};
    return memcmp(left, right, sizeof(left));
}

/* Among equal blocks, one whose period has closed comes first. */
static int compare_copies(const void *left, const void *right)
{
    const struct hst_stored_block *a = left;
    const struct hst_stored_block *b = right;
    int order = compare_contents(a, b);
    if (!order)
        order = HST_COMPARE(b->period_start_ns.present, a->period_start_ns.present);
    return order ? order : HST_COMPARE(a->store, b->store);
}

static int compare_places(const void *left, const void *right)
{
    const struct hst_stored_block *a = left;
    const struct hst_stored_block *b = right;
    return a->period != b->period ? HST_COMPARE(a->period, b->period)
                                  : HST_COMPARE(a->number, b->number);
}

static void load_series(struct hst_trace_reader *reader, struct hst_store *store,
                        const struct hst_stored_run *copy)
{
    hst_series_list more = {0};
    hst_load_series(store, copy, reader->request.filter, &reader->arena, &more);
    size_t known = reader->series.count;
    hst_array_each (series, &more)
        if (!hst_series_find(&(hst_series_list){reader->series.items, known, known},
                             series->series.number) &&
            !hst_array_push(&reader->series, *series))
            hst_store_fail_memory(store);
    hst_array_free(&more);
    hst_array_sort(&reader->series, compare_series);
}

static const struct hst_stored_track *find_track(const struct hst_trace_reader *reader,
                                                 size_t count, int64_t number)
{
    struct hst_stored_track wanted = {.number = number};
    return count ? bsearch(&wanted, reader->tracks.items, count, sizeof(wanted), compare_tracks)
                 : NULL;
}

static void load_tracks(struct hst_trace_reader *reader, struct hst_store *store,
                        const struct hst_stored_run *copy)
{
    struct hst_arena *arena = &reader->arena;
    size_t known = reader->tracks.count;
    sqlite3_stmt *row = hst_query(
        store,
        "SELECT t.number, t.process, 1, p.pid, t.tid, p.name, t.name, t.class, p.sort_order,"
        " t.sort_order FROM virtual_tracks t"
        " LEFT JOIN virtual_processes p ON p.run = t.run AND p.number = t.process WHERE t.run = ?1"
        " UNION ALL SELECT tid, 0, 0, ?2, tid, ?3, name, NULL, NULL, NULL FROM thread_names"
        " WHERE run = ?1",
        sql_int(copy->key), sql_int(copy->run.pid), sql_text(copy->run.program));
    while (hst_next(store, row)) {
        struct hst_stored_track track = {
            .number = sqlite3_column_int64(row, 0),
            .process = sqlite3_column_int64(row, 1),
            .is_virtual = sqlite3_column_int(row, 2),
            .pid = hst_arena_text(arena, hst_column_text(row, 3)),
            .tid = hst_arena_text(arena, hst_column_text(row, 4)),
            .process_name = hst_arena_text(arena, hst_column_text(row, 5)),
            .name = hst_arena_text(arena, hst_column_text(row, 6)),
            .class_name = hst_arena_text(arena, hst_column_text(row, 7)),
            .process_order = hst_column_optional(row, 8),
            .order = hst_column_optional(row, 9),
        };
        if (arena->failed ||
            (!find_track(reader, known, track.number) && !hst_array_push(&reader->tracks, track)))
            hst_store_fail_memory(store);
    }
    hst_array_sort(&reader->tracks, compare_tracks);
}

static void load_blocks(struct hst_trace_reader *reader, struct hst_store *store,
                        const struct hst_stored_run *copy)
{
    const struct hst_filter *filter = reader->request.filter;
    bool by_period = reader->request.by_period;
    /* Where the fine period is gone, the finest rollup that holds it gives the start. */
#define START_IN(tier)                                                                             \
    "(SELECT iif(last_period >= b.period, start_ns, NULL) FROM slices s WHERE s.run = b.run"       \
    " AND tier = " #tier " AND s.period <= b.period ORDER BY s.period DESC LIMIT 1)"
#define IN_EACH_TIER START_IN(0) "," START_IN(1) "," START_IN(2) "," START_IN(3) "," START_IN(4)
    sqlite3_stmt *row =
        hst_query(store,
                  "SELECT period, first_ns, last_ns, events, number, key,"
                  " coalesce(" IN_EACH_TIER ")"
                  " FROM trace_blocks b WHERE run = ? AND last_ns >= ? AND first_ns <= ?",
                  sql_int(copy->key), sql_int(by_period ? INT64_MIN : filter->since_ns),
                  sql_int(by_period ? INT64_MAX : filter->until_ns));
    while (hst_next(store, row)) {
        struct hst_stored_block block = {
            .period = sqlite3_column_int64(row, 0),
            .first_ns = sqlite3_column_int64(row, 1),
            .last_ns = sqlite3_column_int64(row, 2),
            .events = sqlite3_column_int64(row, 3),
            .number = sqlite3_column_int64(row, 4),
            .key = sqlite3_column_int64(row, 5),
            .period_start_ns = hst_column_optional(row, 6),
            .store = copy->store,
        };
        if (!hst_array_push(&reader->blocks, block))
            hst_store_fail_memory(store);
    }
}

static bool period_is_wanted(const struct hst_trace_reader *reader, struct hst_optional start_ns)
{
    return !reader->request.by_period ||
           (start_ns.present && hst_filter_holds_time(reader->request.filter, start_ns.value));
}

/* Equal blocks within one store are different blocks, so one store gives all of them. */
static void choose_blocks(struct hst_trace_reader *reader)
{
    hst_array_sort(&reader->blocks, compare_copies);
    struct hst_stored_block first = {0};
    size_t kept = 0;
    hst_array_each (block, &reader->blocks) {
        if (block == reader->blocks.items || compare_contents(&first, block) != 0)
            first = *block;
        if (block->store == first.store && period_is_wanted(reader, block->period_start_ns))
            reader->blocks.items[kept++] = *block;
    }
    reader->blocks.count = kept;
    hst_array_sort(&reader->blocks, compare_places);
}

static bool index_series(struct hst_trace_reader *reader)
{
    const hst_series_list *series = &reader->series;
    size_t highest = series->count ? series->items[series->count - 1].series.number : 0;
    size_t count = HST_MIN(highest + 1, INDEXED_SERIES_MAX);
    if (!hst_array_reserve(&reader->by_number, count))
        return false;
    memset(reader->by_number.items, 0, count * sizeof(reader->by_number.items[0]));
    reader->by_number.count = count;
    hst_array_each (one, series)
        if (one->series.number < count)
            reader->by_number.items[one->series.number] = one;
    return true;
}

int hst_trace_open(struct hst_catalog *catalog, const struct hst_stored_run *run,
                   const struct hst_trace_request *request, struct hst_trace_reader *out,
                   struct hst_error *err)
{
    *out = (struct hst_trace_reader){.run = run, .catalog = catalog, .request = *request};
    out->request.by_period |= request->detail == HST_TRACE_DURATIONS;
    out->nameless = (struct hst_stored_track){
        .pid = hst_arena_printf(&out->arena, "%" PRId64, run->run.pid),
        .process_name = run->run.program,
        .name = "",
        .class_name = "",
    };
    bool may_match = hst_filter_may_match_run(request->filter, &run->run);
    for (const struct hst_stored_run *copy = run; may_match && copy; copy = copy->next_copy) {
        struct hst_store *store;
        int rc = hst_catalog_store(catalog, copy->store, &store, err);
        if (rc < 0)
            return rc;
        load_series(out, store, copy);
        if (out->series.count) {
            load_tracks(out, store, copy);
            load_blocks(out, store, copy);
        }
        if ((rc = hst_store_status(store, err)) < 0)
            return rc;
    }
    choose_blocks(out);
    return out->nameless.pid && index_series(out) ? 0 : hst_fail_memory(err);
}

static inline bool series_passes(const struct hst_trace_reader *reader, uint32_t number,
                                 uint8_t outcome)
{
    const struct hst_stored_series *series = hst_trace_series(reader, number);
    return series && series->outcomes >> outcome & 1;
}

static void keep_what_passes(struct hst_trace_reader *reader)
{
    const struct hst_trace_request *request = &reader->request;
    size_t kept = 0;
    hst_array_each (event, &reader->events)
        if ((!request->types || request->types >> event->type & 1) &&
            (request->by_period || hst_event_reaches(event, request->filter)) &&
            series_passes(reader, event->series, event->outcome))
            reader->events.items[kept++] = *event;
    reader->events.count = kept;
    kept = 0;
    hst_array_each (span, &reader->durations)
        if (series_passes(reader, span->series, span->outcome))
            reader->durations.items[kept++] = *span;
    reader->durations.count = kept;
}

static int decode(struct hst_trace_reader *reader, const void *data, size_t size)
{
    if (reader->request.detail == HST_TRACE_DURATIONS)
        return hst_block_decode_durations(data, size, &reader->durations);
    if (reader->request.detail == HST_TRACE_WITHOUT_TEXTS)
        return hst_block_decode_without_texts(data, size, &reader->events);
    return hst_block_decode(data, size, &reader->events);
}

/* If the store was released meanwhile, the block may be gone and its key another's. */
static void read_block(struct hst_trace_reader *reader, struct hst_store *store)
{
    sqlite3_stmt *row = hst_query(store,
                                  "SELECT data FROM trace_blocks b JOIN run_rows r ON r.key = run"
                                  " WHERE b.key = ? AND number = ? AND r.id = ?",
                                  sql_int(reader->block.key), sql_int(reader->block.number),
                                  sql_text(reader->run->run.id));
    while (hst_next(store, row)) {
        const void *data = sqlite3_column_blob(row, 0);
        hst_store_check_decoded(store, decode(reader, data, (size_t)sqlite3_column_bytes(row, 0)),
                                "a trace block");
    }
}

/* A block that came after the last period may hold their ends, so then there are none. */
static void read_open_spans(struct hst_trace_reader *reader, struct hst_store *store)
{
    struct hst_stored_block *block = &reader->block;
    sqlite3_stmt *row = hst_query(
        store,
        "SELECT series, tid, depth, age_ns, id, start_ns, end_ns FROM slices s JOIN open_span_rows"
        " ON slice = s.key WHERE run = ?1 AND tier = 0 AND period = ?2 AND NOT EXISTS"
        " (SELECT 1 FROM trace_blocks WHERE run = ?1 AND period > ?2) ORDER BY number DESC",
        sql_int(reader->run->key), sql_int(block->period));
    while (hst_next(store, row)) {
        struct hst_optional depth = hst_column_optional(row, 2);
        struct hst_trace_event event = {
            .series = (uint32_t)sqlite3_column_int64(row, 0),
            .type = HST_EVENT_UNFINISHED,
            .depth = (uint8_t)depth.value,
            .is_async = !depth.present,
            .tid = sqlite3_column_int64(row, 1),
            .duration_ns = HST_MAX(sqlite3_column_int64(row, 3), 0),
            .id = hst_column_optional(row, 4),
        };
        block->period_start_ns = hst_column_optional(row, 5);
        block->last_ns = sqlite3_column_int64(row, 6);
        event.start_ns = hst_subtract(block->last_ns, event.duration_ns);
        block->first_ns =
            block->events++ ? HST_MIN(block->first_ns, event.start_ns) : event.start_ns;
        if (period_is_wanted(reader, block->period_start_ns) &&
            !hst_array_push(&reader->events, event))
            hst_store_fail_memory(store);
    }
}

int hst_trace_next(struct hst_trace_reader *reader, struct hst_error *err)
{
    const struct hst_stored_run *run = reader->run;
    reader->events.count = reader->durations.count = 0;
    bool has_block = reader->blocks_read < reader->blocks.count;
    if (has_block) {
        reader->block = reader->blocks.items[reader->blocks_read++];
    } else if (reader->has_read_open_spans || !reader->series.count ||
               (run->run.state == HST_RUNNING && !reader->request.has_ended) ||
               reader->request.detail == HST_TRACE_DURATIONS) {
        return 0;
    } else {
        reader->has_read_open_spans = true;
        reader->block = (struct hst_stored_block){.period = run->last_period, .store = run->store};
    }
    struct hst_store *store;
    int rc = hst_catalog_store(reader->catalog, reader->block.store, &store, err);
    if (rc < 0)
        return rc;
    (has_block ? read_block : read_open_spans)(reader, store);
    keep_what_passes(reader);
    rc = hst_store_status(store, err);
    return rc < 0 ? rc : 1;
}

void hst_trace_close(struct hst_trace_reader *reader)
{
    hst_array_free(&reader->series);
    hst_array_free(&reader->tracks);
    hst_array_free(&reader->blocks);
    hst_array_free(&reader->events);
    hst_array_free(&reader->durations);
    hst_array_free(&reader->by_number);
    hst_arena_free(&reader->arena);
}

const struct hst_stored_track *hst_trace_track(struct hst_trace_reader *reader, int64_t tid)
{
    const struct hst_stored_track *track = find_track(reader, reader->tracks.count, tid);
    if (track)
        return track;
    snprintf(reader->nameless_tid, sizeof(reader->nameless_tid), "%" PRId64, tid);
    reader->nameless.number = tid;
    reader->nameless.tid = reader->nameless_tid;
    return &reader->nameless;
}
