/*
 * The table trace_events. Conditions on `run` and `ts_ns` skip whole blocks; SQLite still tests
 * each row, so they need only be generous.
 */
#include "store/base/numbers.h"
#include "store/model/trace_block.h"
#include "store/sql/extension.h"

#include <inttypes.h>
#include <stdio.h>

enum column {
    BLOCK_COLUMNS = 8, /* Those that every view starts with. They come from the block's row. */
    PID = 1,
    RUN = 2,
    TID = BLOCK_COLUMNS,
    NAME,
    KIND,
    TS_NS,
    DURATION_NS,
    OUTCOME,
    ID,
    ARGS,
    LABELS,
    DEPTH,
    TYPE,
    CATEGORY,
    VALUE,
    DEVICE,
    STREAM,
    CORRELATION,
    PROCESS,
    THREAD,
    CLASS,
};

enum { BLOCK_RUN_KEY = BLOCK_COLUMNS, BLOCK_DATA, BLOCK_KEY };
enum { TRACK_IS_VIRTUAL, TRACK_PID, TRACK_TID, TRACK_PROCESS, TRACK_THREAD, TRACK_CLASS };
enum { PLAN_WANTS_TEXTS = 1 << 8 }; /* Beside a bit for each bound. */
enum bound { BY_RUN, NOT_BEFORE, NOT_AFTER, BOUNDS };

struct table {
    sqlite3_vtab base;
    sqlite3 *db;
};

/* A query by run and number, which stays on its row until another is asked for. */
struct lookup {
    sqlite3_stmt *row;
    int64_t run, number;
    bool was_run, is_found;
};

struct cursor {
    sqlite3_vtab_cursor base;
    sqlite3_stmt *block;
    struct lookup series, track;
    bool wants_texts;
    hst_trace_events events;
    size_t at;
};

static int connect(sqlite3 *db, void *context, int count, const char *const *arguments,
                   sqlite3_vtab **out, char **error)
{
    (void)context, (void)count, (void)arguments, (void)error;
    int rc = sqlite3_declare_vtab(
        db, "CREATE TABLE x(node TEXT, pid INTEGER, run TEXT, period INTEGER, last_period INTEGER,"
            " generation INTEGER, start_ns INTEGER, end_ns INTEGER, tid INTEGER, name TEXT,"
            " kind TEXT, ts_ns INTEGER, duration_ns INTEGER, outcome TEXT, id NUMERIC, args TEXT,"
            " labels TEXT, depth INTEGER, type TEXT, category TEXT, value REAL, device INTEGER,"
            " stream INTEGER, correlation INTEGER, process TEXT, thread TEXT, class TEXT)");
    struct table *table = rc == SQLITE_OK ? calloc(1, sizeof(*table)) : NULL;
    if (!table)
        return rc == SQLITE_OK ? SQLITE_NOMEM : rc;
    table->db = db;
    *out = &table->base;
    return SQLITE_OK;
}

static int disconnect(sqlite3_vtab *table)
{
    free(table);
    return SQLITE_OK;
}

static enum bound bound_of(sqlite3_index_info *plan, int i)
{
    int column = plan->aConstraint[i].iColumn;
    int op = plan->aConstraint[i].op;
    if (column == RUN && op == SQLITE_INDEX_CONSTRAINT_EQ &&
        sqlite3_stricmp(sqlite3_vtab_collation(plan, i), "BINARY") == 0)
        return BY_RUN;
    if (column == TS_NS && (op == SQLITE_INDEX_CONSTRAINT_GE || op == SQLITE_INDEX_CONSTRAINT_GT))
        return NOT_BEFORE;
    if (column == TS_NS && (op == SQLITE_INDEX_CONSTRAINT_LE || op == SQLITE_INDEX_CONSTRAINT_LT))
        return NOT_AFTER;
    return BOUNDS;
}

static int best_index(sqlite3_vtab *table, sqlite3_index_info *plan)
{
    (void)table;
    int used = 0;
    plan->estimatedCost = 1e9;
    if (plan->colUsed & (1U << ID | 1U << ARGS | 1U << CATEGORY))
        plan->idxNum = PLAN_WANTS_TEXTS;
    for (enum bound bound = 0; bound < BOUNDS; bound++) {
        for (int i = 0; i < plan->nConstraint && !(plan->idxNum >> bound & 1); i++) {
            if (plan->aConstraint[i].usable && bound_of(plan, i) == bound) {
                plan->aConstraintUsage[i].argvIndex = ++used;
                plan->idxNum |= 1 << bound;
                plan->estimatedCost /= 10;
            }
        }
    }
    return SQLITE_OK;
}

static int close_cursor(sqlite3_vtab_cursor *base)
{
    struct cursor *cursor = (struct cursor *)base;
    sqlite3_finalize(cursor->block);
    sqlite3_finalize(cursor->series.row);
    sqlite3_finalize(cursor->track.row);
    hst_array_free(&cursor->events);
    free(cursor);
    return SQLITE_OK;
}

/* A text that is the plain spelling of an integer is given as one. */
#define AS_NUMBER(text) "iif(CAST(" text " AS INT) || '' = " text ", 0 + " text ", " text ")"

static int open_cursor(sqlite3_vtab *table, sqlite3_vtab_cursor **out)
{
    sqlite3 *db = ((struct table *)table)->db;
    struct cursor *cursor = calloc(1, sizeof(*cursor));
    if (!cursor)
        return SQLITE_NOMEM;
    int rc = sqlite3_prepare_v2(
        db,
        "SELECT r.node, r.pid, r.id, b.period, b.period, s.generation, s.start_ns, s.end_ns,"
        " r.key, b.data, b.key FROM main.run_rows r CROSS JOIN main.trace_blocks b ON b.run = r.key"
        " LEFT JOIN main.slices s ON s.run = r.key AND s.tier = 0 AND s.period = b.period"
        " WHERE (?1 IS NULL OR r.id = ?1) AND b.last_ns >= coalesce(?2, -1e19)"
        " AND b.first_ns <= coalesce(?3, 1e19)",
        -1, &cursor->block, NULL);
    if (rc == SQLITE_OK)
        rc = sqlite3_prepare_v2(db,
                                "SELECT n.name, nullif(n.kind, ''), n.labels FROM main.run_series r"
                                " JOIN main.series_names n ON n.key = r.name"
                                " WHERE run = ? AND series = ?",
                                -1, &cursor->series.row, NULL);
    if (rc == SQLITE_OK)
        rc = sqlite3_prepare_v2(
            db,
            "SELECT t.number NOT NULL, " AS_NUMBER("p.pid") ", " AS_NUMBER(
                "t.tid") ","
                         " iif(t.number ISNULL, r.program, p.name), coalesce(t.name, n.name), "
                         "t.class"
                         " FROM main.run_rows r LEFT JOIN main.thread_names n ON n.run = ?1 AND "
                         "n.tid = ?2"
                         " LEFT JOIN main.virtual_tracks t ON t.run = ?1 AND t.number = ?2"
                         " LEFT JOIN main.virtual_processes p ON p.run = ?1 AND p.number = "
                         "t.process"
                         " WHERE r.key = ?1",
            -1, &cursor->track.row, NULL);
    if (rc == SQLITE_OK)
        *out = &cursor->base;
    else
        close_cursor(&cursor->base);
    return rc;
}

static int next_event(sqlite3_vtab_cursor *base)
{
    struct cursor *cursor = (struct cursor *)base;
    cursor->at++;
    while (cursor->at >= cursor->events.count) {
        cursor->at = cursor->events.count = 0;
        int rc = sqlite3_step(cursor->block);
        if (rc != SQLITE_ROW)
            return rc == SQLITE_DONE ? SQLITE_OK : rc;
        const void *data = sqlite3_column_blob(cursor->block, BLOCK_DATA);
        size_t size = (size_t)sqlite3_column_bytes(cursor->block, BLOCK_DATA);
        rc = cursor->wants_texts ? hst_block_decode(data, size, &cursor->events)
                                 : hst_block_decode_without_texts(data, size, &cursor->events);
        if (rc < 0) {
            base->pVtab->zErrMsg = sqlite3_mprintf("a trace block cannot be read");
            return rc == HST_ENOMEM ? SQLITE_NOMEM : SQLITE_CORRUPT_VTAB;
        }
    }
    return SQLITE_OK;
}

static int filter(sqlite3_vtab_cursor *base, int bounds, const char *plan, int count,
                  sqlite3_value **values)
{
    (void)plan, (void)count;
    struct cursor *cursor = (struct cursor *)base;
    sqlite3_reset(cursor->block);
    sqlite3_clear_bindings(cursor->block);
    for (int bound = 0; bound < BOUNDS; bound++)
        if (bounds >> bound & 1)
            sqlite3_bind_value(cursor->block, bound + 1, *values++);
    cursor->wants_texts = bounds & PLAN_WANTS_TEXTS;
    cursor->events.count = 0;
    return next_event(base);
}

static int is_at_end(sqlite3_vtab_cursor *base)
{
    const struct cursor *cursor = (struct cursor *)base;
    return cursor->at >= cursor->events.count;
}

static int look_up(struct cursor *cursor, struct lookup *lookup, int64_t number)
{
    int64_t run = sqlite3_column_int64(cursor->block, BLOCK_RUN_KEY);
    if (lookup->was_run && lookup->run == run && lookup->number == number)
        return SQLITE_OK;
    sqlite3_reset(lookup->row);
    sqlite3_bind_int64(lookup->row, 1, run);
    sqlite3_bind_int64(lookup->row, 2, number);
    int rc = sqlite3_step(lookup->row);
    bool worked = rc == SQLITE_ROW || rc == SQLITE_DONE;
    *lookup = (struct lookup){lookup->row, run, number, worked, rc == SQLITE_ROW};
    return worked ? SQLITE_OK : rc;
}

static int give_of_series(struct cursor *cursor, sqlite3_context *call, int column)
{
    int rc = look_up(cursor, &cursor->series, cursor->events.items[cursor->at].series);
    if (cursor->series.is_found)
        sqlite3_result_value(call, sqlite3_column_value(cursor->series.row, column));
    return rc;
}

static int give_of_track(struct cursor *cursor, sqlite3_context *call, int column)
{
    int64_t tid = cursor->events.items[cursor->at].tid;
    int rc = look_up(cursor, &cursor->track, tid);
    if (!cursor->track.is_found)
        return rc;
    bool is_virtual = sqlite3_column_int(cursor->track.row, TRACK_IS_VIRTUAL);
    if (column == TRACK_TID && !is_virtual)
        sqlite3_result_int64(call, tid);
    else if (column == TRACK_PID && !is_virtual)
        sqlite3_result_value(call, sqlite3_column_value(cursor->block, PID));
    else
        sqlite3_result_value(call, sqlite3_column_value(cursor->track.row, column));
    return SQLITE_OK;
}

static void give_text(sqlite3_context *call, const char *text)
{
    sqlite3_result_text(call, text, -1, SQLITE_TRANSIENT);
}

static void give_optional(sqlite3_context *call, struct hst_optional number)
{
    if (number.present)
        sqlite3_result_int64(call, number.value);
}

/* SQLite has no unsigned integers, so the upper half of them is given as text. */
static void give_unsigned(sqlite3_context *call, struct hst_optional number)
{
    char text[24];
    if (number.present && number.value < 0) {
        snprintf(text, sizeof(text), "%" PRIu64, (uint64_t)number.value);
        give_text(call, text);
    } else {
        give_optional(call, number);
    }
}

static void give_of_event(const struct hst_trace_event *event, sqlite3_context *call, int column)
{
    bool is_span = hst_event_is_span(event);
    bool has_depth = is_span && !event->is_async && event->depth != HST_DEPTH_UNKNOWN;
    bool is_finished = event->type == HST_EVENT_SPAN;
    if (column == TS_NS)
        sqlite3_result_int64(call, event->start_ns);
    else if (column == DURATION_NS && is_finished)
        sqlite3_result_int64(call, event->duration_ns);
    else if (column == OUTCOME && is_finished)
        sqlite3_result_text(call, hst_outcome_names[event->outcome], -1, SQLITE_STATIC);
    else if (column == TYPE)
        sqlite3_result_text(call, hst_event_type_names[event->type], -1, SQLITE_STATIC);
    else if (column == ID && event->id_text)
        give_text(call, event->id_text);
    else if (column == ID || column == CORRELATION)
        give_unsigned(call, column == ID ? event->id : event->correlation);
    else if (column == DEVICE || column == STREAM)
        give_optional(call, column == DEVICE ? event->device : event->stream);
    else if (column == ARGS || column == CATEGORY)
        give_text(call, column == ARGS ? event->args : event->category);
    else if (column == DEPTH && has_depth)
        sqlite3_result_int(call, event->depth);
    else if (column == VALUE && hst_event_has_value(event))
        sqlite3_result_double(call, event->value);
}

static int give_column(sqlite3_vtab_cursor *base, sqlite3_context *call, int column)
{
    struct cursor *cursor = (struct cursor *)base;
    switch (column) {
    case NAME:
        return give_of_series(cursor, call, 0);
    case KIND:
        return give_of_series(cursor, call, 1);
    case LABELS:
        return give_of_series(cursor, call, 2);
    case PID:
        return give_of_track(cursor, call, TRACK_PID);
    case TID:
        return give_of_track(cursor, call, TRACK_TID);
    case PROCESS:
    case THREAD:
    case CLASS:
        return give_of_track(cursor, call, TRACK_PROCESS + column - PROCESS);
    default:
        if (column < BLOCK_COLUMNS)
            sqlite3_result_value(call, sqlite3_column_value(cursor->block, column));
        else
            give_of_event(&cursor->events.items[cursor->at], call, column);
        return SQLITE_OK;
    }
}

static int give_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *rowid)
{
    const struct cursor *cursor = (struct cursor *)base;
    *rowid =
        (int64_t)((uint64_t)sqlite3_column_int64(cursor->block, BLOCK_KEY) * HST_BLOCK_EVENTS_MAX +
                  cursor->at);
    return SQLITE_OK;
}

int hst_sql_add_trace_events(sqlite3 *db)
{
    static const sqlite3_module module = {
        .xConnect = connect,
        .xBestIndex = best_index,
        .xDisconnect = disconnect,
        .xOpen = open_cursor,
        .xClose = close_cursor,
        .xFilter = filter,
        .xNext = next_event,
        .xEof = is_at_end,
        .xColumn = give_column,
        .xRowid = give_rowid,
    };
    return sqlite3_create_module(db, "trace_events", &module, NULL);
}
