/*
 * The table trace_events. Conditions on `run` and `ts_ns` skip whole blocks; SQLite still tests
 * each row, so they need only be generous. The spans that were open when a recorded run ended or
 * fell silent are read as one more block, which has no data. A block that came after the last
 * period may hold their ends, so then there are none.
 */
#include "store/file/query.h"
#include "store/read/catalog.h"
#include "store/sql/extension.h"
#include "store/sql/trace_cursor.h"

enum { PLAN_WANTS_TEXTS = 1 << 8 }; /* Beside a bit for each bound. */

struct table {
    sqlite3_vtab base;
    sqlite3 *db;
    const struct hst_catalog *catalog; /* NULL if the blocks are in `db`. */
};

static int connect(sqlite3 *db, void *context, int count, const char *const *arguments,
                   sqlite3_vtab **out, char **error)
{
    (void)count, (void)arguments, (void)error;
    int rc = sqlite3_declare_vtab(
        db, "CREATE TABLE x(node TEXT, pid INTEGER, run TEXT, period INTEGER, last_period INTEGER,"
            " generation INTEGER, start_ns INTEGER, end_ns INTEGER, tid INTEGER, name TEXT,"
            " kind TEXT, ts_ns INTEGER, duration_ns INTEGER, outcome TEXT, id NUMERIC, args TEXT,"
            " labels TEXT, depth INTEGER, type TEXT, category TEXT, value REAL, device INTEGER,"
            " stream INTEGER, correlation INTEGER, process TEXT, track TEXT, class TEXT)");
    struct table *table = rc == SQLITE_OK ? calloc(1, sizeof(*table)) : NULL;
    if (!table)
        return rc == SQLITE_OK ? SQLITE_NOMEM : rc;
    table->db = db;
    table->catalog = context;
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
    return column == TS_NS && op == SQLITE_INDEX_CONSTRAINT_EQ ? AT : BOUNDS;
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

static void leave_store(struct cursor *cursor)
{
    sqlite3_finalize(cursor->block);
    sqlite3_finalize(cursor->open_spans);
    sqlite3_finalize(cursor->series.row);
    sqlite3_finalize(cursor->track.row);
#ifndef HST_LOADABLE
    hst_store_close(cursor->store);
#endif
    cursor->block = cursor->open_spans = NULL;
    cursor->series = cursor->track = (struct lookup){0};
    cursor->store = NULL;
}

static void forget_bounds(struct cursor *cursor)
{
    for (int bound = 0; bound < BOUNDS; bound++) {
        sqlite3_value_free(cursor->bounds[bound]);
        cursor->bounds[bound] = NULL;
    }
}

static int close_cursor(sqlite3_vtab_cursor *base)
{
    struct cursor *cursor = (struct cursor *)base;
    leave_store(cursor);
    forget_bounds(cursor);
    hst_array_free(&cursor->events);
    free(cursor);
    return SQLITE_OK;
}

/* A text that is the plain spelling of an integer is given as one. */
#define AS_NUMBER(text) "iif(CAST(" text " AS INT) || '' = " text ", 0 + " text ", " text ")"

static int prepare(struct cursor *cursor, sqlite3 *db)
{
    int rc = sqlite3_prepare_v2(
        db,
        "SELECT r.node, r.pid, r.id, b.period, b.period, s.generation, s.start_ns, s.end_ns,"
        " r.key, b.data, b.key FROM main.run_rows r CROSS JOIN main.trace_blocks b ON b.run = r.key"
        " LEFT JOIN main.slices s ON s.run = r.key AND s.tier = 0 AND s.period = b.period"
        " WHERE NOT r.is_hidden AND (?1 IS NULL OR r.id = ?1) AND b.last_ns >= coalesce(?4, ?2, "
        "-1e19)"
        " AND b.first_ns <= coalesce(?4, ?3, 1e19)"
        " UNION ALL SELECT r.node, r.pid, r.id, s.period, s.period, s.generation, s.start_ns,"
        " s.end_ns, r.key, NULL, -s.key FROM main.run_rows r CROSS JOIN main.slices s"
        " ON s.run = r.key AND s.tier = 0 AND s.period = r.last_period"
        " WHERE NOT r.is_hidden AND (?1 IS NULL OR r.id = ?1) AND (r.state != 'running'"
        " OR r.end_ns + 2 * r.period_ns <= ?5) AND NOT EXISTS"
        " (SELECT 1 FROM main.trace_blocks WHERE run = r.key AND period > r.last_period)",
        -1, &cursor->block, NULL);
    if (rc == SQLITE_OK)
        rc = sqlite3_prepare_v2(db,
                                "SELECT series, tid, depth, age_ns, id FROM main.open_span_rows"
                                " WHERE slice = -? ORDER BY number",
                                -1, &cursor->open_spans, NULL);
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
    return rc;
}

static int open_cursor(sqlite3_vtab *base, sqlite3_vtab_cursor **out)
{
    const struct table *table = (struct table *)base;
    struct cursor *cursor = calloc(1, sizeof(*cursor));
    if (!cursor)
        return SQLITE_NOMEM;
    int rc = SQLITE_OK;
#ifdef HST_LOADABLE
    rc = hst_sql_check_store(table->db, &base->zErrMsg);
#endif
    if (rc == SQLITE_OK && !table->catalog)
        rc = prepare(cursor, table->db);
    if (rc == SQLITE_OK)
        *out = &cursor->base;
    else
        close_cursor(&cursor->base);
    return rc;
}

static int read_open_spans(struct cursor *cursor)
{
    sqlite3_stmt *row = cursor->open_spans;
    int64_t end_ns = sqlite3_column_int64(cursor->block, END_NS);
    sqlite3_reset(row);
    sqlite3_bind_int64(row, 1, sqlite3_column_int64(cursor->block, BLOCK_KEY));
    int rc;
    while ((rc = sqlite3_step(row)) == SQLITE_ROW) {
        struct hst_trace_event event = {
            .series = (uint32_t)sqlite3_column_int64(row, 0),
            .type = HST_EVENT_UNFINISHED,
            .tid = sqlite3_column_int64(row, 1),
            .depth = (uint8_t)sqlite3_column_int(row, 2),
            .is_async = sqlite3_column_type(row, 2) == SQLITE_NULL,
            .start_ns = hst_subtract(end_ns, sqlite3_column_int64(row, 3)),
            .id = {sqlite3_column_int64(row, 4), sqlite3_column_type(row, 4) != SQLITE_NULL},
        };
        if (!hst_array_push(&cursor->events, event))
            return SQLITE_NOMEM;
    }
    return rc == SQLITE_DONE ? SQLITE_OK : rc;
}

static int read_block(struct cursor *cursor)
{
    const void *data = sqlite3_column_blob(cursor->block, BLOCK_DATA);
    size_t size = (size_t)sqlite3_column_bytes(cursor->block, BLOCK_DATA);
    int rc = cursor->wants_texts ? hst_block_decode(data, size, &cursor->events)
                                 : hst_block_decode_without_texts(data, size, &cursor->events);
    if (rc == 0)
        return SQLITE_OK;
    cursor->base.pVtab->zErrMsg = sqlite3_mprintf("a trace block cannot be read");
    return rc == HST_ENOMEM ? SQLITE_NOMEM : SQLITE_CORRUPT_VTAB;
}

static int bind_bounds(struct cursor *cursor)
{
    sqlite3_reset(cursor->block);
    sqlite3_clear_bindings(cursor->block);
    int rc = sqlite3_bind_int64(cursor->block, BOUNDS + 1, hst_wall_ns() - HST_SILENCE_NS);
    for (int bound = 0; rc == SQLITE_OK && bound < BOUNDS; bound++)
        if (cursor->bounds[bound])
            rc = sqlite3_bind_value(cursor->block, bound + 1, cursor->bounds[bound]);
    return rc;
}

#ifdef HST_LOADABLE
/* It has no catalog, and no SQLite of its own to open stores with. */
static int next_run(struct cursor *cursor)
{
    (void)cursor;
    return SQLITE_DONE;
}
#else
static int enter_store(struct cursor *cursor, const struct hst_catalog *catalog, size_t index)
{
    if (cursor->store && cursor->store_index == index)
        return SQLITE_OK;
    struct hst_error err;
    leave_store(cursor);
    cursor->store_index = index;
    if (hst_store_open_reader(catalog->paths.items[index], &cursor->store, &err) == 0)
        return prepare(cursor, cursor->store->db);
    cursor->base.pVtab->zErrMsg = sqlite3_mprintf("%s", err.message);
    return err.code == HST_ENOMEM ? SQLITE_NOMEM : SQLITE_ERROR;
}

/* Steps to the first block of the next run that has one. */
static int next_run(struct cursor *cursor)
{
    const struct hst_catalog *catalog = ((struct table *)cursor->base.pVtab)->catalog;
    const char *wanted =
        cursor->bounds[BY_RUN] ? (const char *)sqlite3_value_text(cursor->bounds[BY_RUN]) : NULL;
    int rc = SQLITE_DONE;
    while (rc == SQLITE_DONE && catalog && cursor->next_run < catalog->runs.count) {
        const struct hst_stored_run *run = catalog->runs.items[cursor->next_run++];
        if (wanted && strcmp(wanted, run->run.id) != 0)
            continue;
        if ((rc = enter_store(cursor, catalog, run->store)) == SQLITE_OK &&
            (rc = bind_bounds(cursor)) == SQLITE_OK &&
            (rc = sqlite3_bind_text(cursor->block, BY_RUN + 1, run->run.id, -1, SQLITE_STATIC)) ==
                SQLITE_OK)
            rc = sqlite3_step(cursor->block);
    }
    return rc;
}
#endif

static int next_event(sqlite3_vtab_cursor *base)
{
    struct cursor *cursor = (struct cursor *)base;
    cursor->at++;
    while (cursor->at >= cursor->events.count) {
        cursor->at = cursor->events.count = 0;
        bool is_in_run = cursor->next_run || !((struct table *)base->pVtab)->catalog;
        int rc = is_in_run && cursor->block ? sqlite3_step(cursor->block) : SQLITE_DONE;
        if (rc == SQLITE_DONE)
            rc = next_run(cursor);
        if (rc != SQLITE_ROW)
            return rc == SQLITE_DONE ? SQLITE_OK : rc;
        bool has_data = sqlite3_column_type(cursor->block, BLOCK_DATA) != SQLITE_NULL;
        if ((rc = has_data ? read_block(cursor) : read_open_spans(cursor)) != SQLITE_OK)
            return rc;
    }
    return SQLITE_OK;
}

static int filter(sqlite3_vtab_cursor *base, int bounds, const char *plan, int count,
                  sqlite3_value **values)
{
    (void)plan, (void)count;
    struct cursor *cursor = (struct cursor *)base;
    forget_bounds(cursor);
    for (int bound = 0; bound < BOUNDS; bound++)
        if (bounds >> bound & 1 && !(cursor->bounds[bound] = sqlite3_value_dup(*values++)))
            return SQLITE_NOMEM;
    cursor->wants_texts = bounds & PLAN_WANTS_TEXTS;
    cursor->events.count = cursor->next_run = 0;
    int rc = cursor->block ? bind_bounds(cursor) : SQLITE_OK;
    return rc == SQLITE_OK ? next_event(base) : rc;
}

static int is_at_end(sqlite3_vtab_cursor *base)
{
    const struct cursor *cursor = (struct cursor *)base;
    return cursor->at >= cursor->events.count;
}

static int give_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *rowid)
{
    const struct cursor *cursor = (struct cursor *)base;
    uint64_t block = (uint64_t)sqlite3_column_int64(cursor->block, BLOCK_KEY);
    *rowid = (int64_t)(((uint64_t)cursor->store_index << 48) + block * HST_BLOCK_EVENTS_MAX +
                       cursor->at);
    return SQLITE_OK;
}

int hst_sql_add_trace_events(sqlite3 *db, const struct hst_catalog *catalog)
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
        .xColumn = hst_trace_give_column,
        .xRowid = give_rowid,
    };
    return sqlite3_create_module(db, "trace_events", &module, (void *)catalog);
}
