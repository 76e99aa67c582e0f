#include "query/formats/import/profilers/tables.h"

#include <errno.h>
#include <math.h>
#include <sqlite3.h>
#include <strings.h>

enum { LEAST_ROW_BYTES = 4, VALUE_BYTES_MAX = 64 << 20 };

bool hst_tables_check(struct hst_tables *tables, int rc)
{
    if (!tables->rc && rc < 0)
        tables->rc = rc;
    return !tables->rc;
}

static void fail(struct hst_tables *tables, const char *table, const char *why, const char *what)
{
    if (!tables->rc)
        tables->rc =
            hst_fail(tables->import->err, HST_EFORMAT, "table %.100s: %s%s", table, why, what);
}

/* Frees the text, which sqlite3_mprintf made. NULL after a failure. */
static sqlite3_stmt *prepare(struct hst_tables *tables, const char *table, char *sql)
{
    sqlite3 *db = tables->import->database;
    sqlite3_stmt *statement = NULL;
    if (!tables->rc && sqlite3_prepare_v2(db, sql, -1, &statement, NULL) != SQLITE_OK)
        fail(tables, table, sql ? sqlite3_errmsg(db) : "out of memory", "");
    sqlite3_free(sql);
    return statement;
}

static bool step(struct hst_tables *tables, const char *table, sqlite3_stmt *statement)
{
    int rc = statement && !tables->rc ? sqlite3_step(statement) : SQLITE_DONE;
    if (rc != SQLITE_ROW && rc != SQLITE_DONE)
        fail(tables, table, sqlite3_errmsg(tables->import->database), "");
    return rc == SQLITE_ROW;
}

/* Runs it, and gives the first value, or else 0. */
static int64_t ask(struct hst_tables *tables, const char *table, char *sql)
{
    sqlite3_stmt *statement = prepare(tables, table, sql);
    int64_t value = step(tables, table, statement) ? sqlite3_column_int64(statement, 0) : 0;
    sqlite3_finalize(statement);
    return value;
}

bool hst_database_has(const struct hst_import *import, const char *name)
{
    sqlite3_stmt *found = NULL;
    sqlite3_prepare_v2(import->database,
                       "SELECT 1 FROM main.sqlite_schema WHERE name = ? COLLATE NOCASE"
                       " AND type IN ('table', 'view')",
                       -1, &found, NULL);
    sqlite3_bind_text(found, 1, name, -1, SQLITE_STATIC);
    bool has = sqlite3_step(found) == SQLITE_ROW;
    sqlite3_finalize(found);
    return has;
}

/* A damaged file can use one page many times over, so its size bounds the work; see (2). */
static void set_bounds(struct hst_tables *tables)
{
    const char *schema = "sqlite_schema";
    int64_t bytes = ask(tables, schema, sqlite3_mprintf("PRAGMA main.page_count")) *
                    ask(tables, schema, sqlite3_mprintf("PRAGMA main.page_size"));
    tables->most_rows = bytes / LEAST_ROW_BYTES + 1;
    ask(tables, schema, sqlite3_mprintf("PRAGMA temp.max_page_count = %lld", bytes / 256 + 256LL));
    sqlite3_limit(tables->import->database, SQLITE_LIMIT_LENGTH, VALUE_BYTES_MAX);
    sqlite3_drop_modules(tables->import->database, NULL);
}

/* Pragmas, and not their functions, since the file may have tables with those names. */
static bool is_plain(struct hst_tables *tables, const char *name)
{
    enum { HIDDEN_COLUMN = 6, VIRTUAL_GENERATED = 2 };
    if (!ask(tables, name,
             sqlite3_mprintf("SELECT min(type = 'table' AND rootpage > 0) FROM main.sqlite_schema"
                             " WHERE name = %Q COLLATE NOCASE AND type IN ('table', 'view')",
                             name)))
        return false;
    sqlite3_stmt *columns =
        prepare(tables, name, sqlite3_mprintf("PRAGMA main.table_xinfo(%Q)", name));
    bool computes = false;
    while (step(tables, name, columns))
        computes |= sqlite3_column_int(columns, HIDDEN_COLUMN) == VIRTUAL_GENERATED;
    sqlite3_finalize(columns);
    return !computes;
}

static struct hst_table *new_table(struct hst_tables *tables, const char *name)
{
    static struct hst_table none;
    struct hst_table *table = hst_arena_alloc(&tables->import->arena, sizeof(*table));
    if (!table || !hst_array_push(&tables->opened, table)) {
        hst_tables_check(tables, hst_fail_memory(tables->import->err));
        table = &none;
    }
    *table = (struct hst_table){.tables = tables, .name = name};
    return table;
}

static sqlite3_stmt *select_all(struct hst_tables *tables, const char *name)
{
    return prepare(tables, name, sqlite3_mprintf("SELECT * FROM main.\"%w\" NOT INDEXED", name));
}

struct hst_table *hst_table_open(struct hst_tables *tables, const char *name)
{
    if (!tables->most_rows)
        set_bounds(tables);
    struct hst_table *table = new_table(tables, name);
    if (!hst_database_has(tables->import, name))
        return table;
    if (!is_plain(tables, name))
        fail(tables, name, "it is a view, or is computed in some other way; only data is read", "");
    table->rows = select_all(tables, name);
    return table;
}

/* The file's own indexes may be missing or wrong, so this one is made on a temporary copy. */
struct hst_table *hst_table_index(struct hst_tables *tables, const char *name, const char *key)
{
    struct hst_table *table = hst_table_open(tables, name);
    bool has_key = hst_table_has(table, key);
    sqlite3_finalize(table->rows);
    table->rows = NULL;
    if (!has_key)
        return table;
    int copy = (int)tables->opened.count;
    ask(tables, name,
        sqlite3_mprintf("CREATE TEMP TABLE copy%d AS SELECT * FROM main.\"%w\" NOT INDEXED", copy,
                        name));
    ask(tables, name, sqlite3_mprintf("CREATE INDEX temp.index%d ON copy%d (%s)", copy, copy, key));
    table->rows = prepare(
        tables, name, sqlite3_mprintf("SELECT * FROM temp.copy%d WHERE %s = ? LIMIT 1", copy, key));
    return table;
}

static bool was_opened(const struct hst_tables *tables, const char *name)
{
    hst_array_each (table, &tables->opened)
        if (strcasecmp((*table)->name, name) == 0)
            return true;
    return false;
}

void hst_tables_each_other(struct hst_tables *tables,
                           void (*visit)(struct hst_table *table, void *context), void *context)
{
    enum { TABLES_MAX = 2000 };
    const char *schema = "sqlite_schema";
    sqlite3_stmt *names =
        prepare(tables, schema,
                sqlite3_mprintf("SELECT name FROM main.sqlite_schema WHERE type = 'table'"));
    for (int count = 1; step(tables, schema, names); count++) {
        const char *name =
            hst_arena_text(&tables->import->arena, (const char *)sqlite3_column_text(names, 0));
        if (count > TABLES_MAX)
            fail(tables, schema, "a database may have 2,000 tables", "");
        if (!name || was_opened(tables, name) || !is_plain(tables, name))
            continue;
        struct hst_table table = {tables, name, .rows = select_all(tables, name)};
        visit(&table, context);
        sqlite3_finalize(table.rows);
    }
    sqlite3_finalize(names);
}

int hst_tables_close(struct hst_tables *tables)
{
    hst_array_each (table, &tables->opened)
        sqlite3_finalize((*table)->rows);
    hst_array_free(&tables->opened);
    return tables->rc;
}

bool hst_table_next(struct hst_table *table)
{
    if (!step(table->tables, table->name, table->rows)) {
        sqlite3_reset(table->rows);
        table->row = 0;
        return false;
    }
    if (++table->row > table->tables->most_rows)
        fail(table->tables, table->name, "it is damaged: its rows would not fit in the file", "");
    return !table->tables->rc;
}

bool hst_table_find(struct hst_table *table, struct hst_optional key)
{
    if (!table->rows)
        return false;
    sqlite3_reset(table->rows);
    sqlite3_bind_int64(table->rows, 1, key.value);
    return key.present && step(table->tables, table->name, table->rows);
}

/* -1 if there is no such column. */
static int index_of(struct hst_table *table, const char *column)
{
    size_t first = (uintptr_t)column % HST_COLUMN_PLACES;
    size_t place = first;
    do {
        if (table->places[place].name == column)
            return table->places[place].index;
    } while (table->places[place].name && (place = (place + 1) % HST_COLUMN_PLACES) != first);

    int index = sqlite3_column_count(table->rows) - 1;
    while (index >= 0 && strcasecmp(sqlite3_column_name(table->rows, index) ?: "", column) != 0)
        index--;
    table->places[place].name = column;
    return table->places[place].index = index;
}

bool hst_table_has(struct hst_table *table, const char *column)
{
    return index_of(table, column) >= 0;
}

void hst_table_require(struct hst_table *table, const char *column)
{
    if (table->rows && !hst_table_has(table, column))
        fail(table->tables, table->name, "it has no column ", column);
}

static int type_at(struct hst_table *table, int index)
{
    return index < 0 ? SQLITE_NULL : sqlite3_column_type(table->rows, index);
}

bool hst_table_holds(struct hst_table *table, const char *column)
{
    return type_at(table, index_of(table, column)) != SQLITE_NULL;
}

struct hst_optional hst_table_number(struct hst_table *table, const char *column)
{
    int index = index_of(table, column);
    int type = type_at(table, index);
    if (type == SQLITE_INTEGER ||
        (type == SQLITE_FLOAT && fabs(sqlite3_column_double(table->rows, index)) < 0x1p63))
        return hst_present(sqlite3_column_int64(table->rows, index));
    const char *text = type == SQLITE_TEXT ? hst_table_text(table, column) : NULL;
    if (!text)
        return (struct hst_optional){0};
    char *end;
    errno = 0;
    int64_t number = strtoll(text, &end, 10);
    return end > text && !*end && !errno ? hst_present(number) : (struct hst_optional){0};
}

bool hst_table_real(struct hst_table *table, const char *column, double *out)
{
    return hst_table_holds(table, column) &&
           isfinite(*out = sqlite3_column_double(table->rows, index_of(table, column)));
}

const char *hst_table_text(struct hst_table *table, const char *column)
{
    int index = index_of(table, column);
    return index < 0 ? NULL : (const char *)sqlite3_column_text(table->rows, index);
}
