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
};

enum { BLOCK_RUN_KEY = BLOCK_COLUMNS, BLOCK_DATA, BLOCK_KEY };
enum bound { BY_RUN, NOT_BEFORE, NOT_AFTER, BOUNDS };

struct table {
    sqlite3_vtab base;
    sqlite3 *db;
};

struct cursor {
    sqlite3_vtab_cursor base;
    sqlite3_stmt *block, *series;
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
            " labels TEXT, depth INTEGER)");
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
    sqlite3_finalize(cursor->series);
    hst_array_free(&cursor->events);
    free(cursor);
    return SQLITE_OK;
}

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
                                "SELECT n.name, n.kind, n.labels FROM main.run_series r"
                                " JOIN main.series_names n ON n.key = r.name"
                                " WHERE run = ? AND series = ?",
                                -1, &cursor->series, NULL);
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
        if ((rc = hst_block_decode(data, size, &cursor->events)) < 0) {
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
    cursor->events.count = 0;
    return next_event(base);
}

static int is_at_end(sqlite3_vtab_cursor *base)
{
    const struct cursor *cursor = (struct cursor *)base;
    return cursor->at >= cursor->events.count;
}

static int give_series_text(struct cursor *cursor, sqlite3_context *call, int column)
{
    sqlite3_bind_int64(cursor->series, 1, sqlite3_column_int64(cursor->block, BLOCK_RUN_KEY));
    sqlite3_bind_int64(cursor->series, 2, cursor->events.items[cursor->at].series);
    if (sqlite3_step(cursor->series) == SQLITE_ROW)
        sqlite3_result_value(call, sqlite3_column_value(cursor->series, column));
    return sqlite3_reset(cursor->series);
}

/* SQLite has no unsigned integers, so the upper half of the ids is given as text. */
static void give_id(sqlite3_context *call, struct hst_optional id)
{
    char text[24];
    if (id.present && id.value >= 0)
        sqlite3_result_int64(call, id.value);
    else if (id.present)
        sqlite3_result_text(call, text,
                            snprintf(text, sizeof(text), "%" PRIu64, (uint64_t)id.value),
                            SQLITE_TRANSIENT);
}

static int give_column(sqlite3_vtab_cursor *base, sqlite3_context *call, int column)
{
    struct cursor *cursor = (struct cursor *)base;
    const struct hst_trace_event *event = &cursor->events.items[cursor->at];
    switch (column) {
    case NAME:
        return give_series_text(cursor, call, 0);
    case KIND:
        return give_series_text(cursor, call, 1);
    case LABELS:
        return give_series_text(cursor, call, 2);
    case TID:
        sqlite3_result_int64(call, event->tid);
        break;
    case TS_NS:
        sqlite3_result_int64(call, event->start_ns);
        break;
    case DURATION_NS:
        sqlite3_result_int64(call, event->duration_ns);
        break;
    case OUTCOME:
        sqlite3_result_text(call, hst_outcome_names[event->outcome], -1, SQLITE_STATIC);
        break;
    case ID:
        give_id(call, event->id);
        break;
    case DEPTH:
        if (!event->is_async)
            sqlite3_result_int(call, event->depth);
        break;
    case ARGS: /* Spans of the C API have none. */
        break;
    default:
        sqlite3_result_value(call, sqlite3_column_value(cursor->block, column));
    }
    return SQLITE_OK;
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
