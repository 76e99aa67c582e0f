#include "store/file/query.h"

#include "store/base/numbers.h"
#include "store/base/text.h"

#include <errno.h>

enum { STEPS_PER_BYTE = 64, STEPS_PER_LOOK = 1 << 18 };

static int code_of(int sqlite_code)
{
    switch (sqlite_code & 0xff) {
    case SQLITE_NOMEM:
        return HST_ENOMEM;
    case SQLITE_BUSY:
    case SQLITE_LOCKED:
    case SQLITE_PROTOCOL:
        return HST_EBUSY;
    case SQLITE_PERM:
    case SQLITE_READONLY:
    case SQLITE_CANTOPEN:
        return HST_EACCESS;
    case SQLITE_FULL:
    case SQLITE_IOERR:
        return sqlite_code == SQLITE_IOERR_NOMEM ? HST_ENOMEM : HST_EIO;
    default:
        return HST_EFORMAT;
    }
}

void hst_store_fail_sqlite(struct hst_store *store, int sqlite_code)
{
    if (store->failure.code)
        return;
    bool is_current = store->db && sqlite3_errcode(store->db) == sqlite_code;
    const char *text = is_current ? sqlite3_errmsg(store->db) : sqlite3_errstr(sqlite_code);
    int primary = sqlite_code & 0xff;
    errno = is_current ? sqlite3_system_errno(store->db) : 0;
    if (errno && (primary == SQLITE_IOERR || primary == SQLITE_CANTOPEN))
        hst_error_set_errno(&store->failure, "%s", text);
    else
        hst_error_set(&store->failure, code_of(sqlite_code), "%s", text);
}

void hst_store_fail_damaged(struct hst_store *store, const char *what)
{
    if (!store->failure.code)
        hst_error_set(&store->failure, HST_EFORMAT, "%s is %s", what,
                      store->is_of_later_release ? "too new, or damaged; upgrade hindstat"
                                                 : "damaged; `hindstat check` says more");
}

void hst_store_fail_memory(struct hst_store *store)
{
    hst_store_fail_sqlite(store, SQLITE_NOMEM);
}

void hst_store_check_changed(struct hst_store *store, const char *what)
{
    if (!store->failure.code && !sqlite3_changes(store->db))
        hst_store_fail_damaged(store, what);
}

void hst_store_check_decoded(struct hst_store *store, int rc, const char *what)
{
    if (rc == HST_ENOMEM)
        hst_store_fail_memory(store);
    else if (rc < 0)
        hst_store_fail_damaged(store, what);
}

int hst_store_status(struct hst_store *store, struct hst_error *err)
{
    hst_array_each (statement, &store->statements)
        sqlite3_reset(statement->prepared);
    if (!store->failure.code)
        return 0;
    *err = store->failure;
    store->failure.code = 0;
    return hst_starts_with(err->message, store->path) ? hst_error_code(err)
                                                      : hst_fail_in(err, "%s", store->path);
}

void hst_store_drop_statements(struct hst_store *store)
{
    hst_array_each (statement, &store->statements)
        sqlite3_finalize(statement->prepared);
    hst_array_free(&store->statements);
}

/* `address` is that of a constant text, or NULL. */
static sqlite3_stmt *prepare_new(struct hst_store *store, const char *sql, const char *address)
{
    struct hst_statement statement = {.sql = address};
    int rc = sqlite3_prepare_v2(store->db, sql, -1, &statement.prepared, NULL);
    if (rc == SQLITE_OK && hst_array_push(&store->statements, statement))
        return statement.prepared;
    hst_store_fail_sqlite(store, rc == SQLITE_OK ? SQLITE_NOMEM : rc);
    sqlite3_finalize(statement.prepared);
    return NULL;
}

static sqlite3_stmt *prepare(struct hst_store *store, const char *sql)
{
    hst_array_each (statement, &store->statements) {
        if (statement->sql == sql) {
            sqlite3_reset(statement->prepared);
            statement->steps = 0;
            return statement->prepared;
        }
    }
    return prepare_new(store, sql, sql);
}

sqlite3_stmt *hst_query_of_text(struct hst_store *store, const char *sql)
{
    if (store->failure.code)
        return NULL;
    hst_array_each (statement, &store->statements) {
        if (!statement->sql && strcmp(sqlite3_sql(statement->prepared) ?: "", sql) == 0) {
            statement->steps = 0;
            return statement->prepared;
        }
    }
    return prepare_new(store, sql, NULL);
}

int hst_bind(sqlite3_stmt *statement, int place, const struct hst_parameter *value)
{
    switch (value->type) {
    case SQLITE_INTEGER:
        return sqlite3_bind_int64(statement, place, value->integer);
    case SQLITE_FLOAT:
        return sqlite3_bind_double(statement, place, value->real);
    case SQLITE_TEXT:
        return sqlite3_bind_text(statement, place, value->bytes, -1, SQLITE_STATIC);
    case SQLITE_BLOB:
        return sqlite3_bind_blob64(statement, place, value->bytes, value->size, SQLITE_STATIC);
    default:
        return sqlite3_bind_null(statement, place);
    }
}

sqlite3_stmt *hst_query_with(struct hst_store *store, const char *sql,
                             const struct hst_parameter *parameters)
{
    sqlite3_stmt *statement = store->failure.code ? NULL : prepare(store, sql);
    for (int i = 0; statement && parameters[i].type; i++) {
        int rc = hst_bind(statement, i + 1, &parameters[i]);
        if (rc != SQLITE_OK) {
            hst_store_fail_sqlite(store, rc);
            return NULL;
        }
    }
    return statement;
}

/* Of the file that the connection has open, whatever has become of its path. */
static int64_t size_of_open_file(sqlite3 *db, int which)
{
    sqlite3_file *file = NULL;
    sqlite3_int64 bytes = 0;
    sqlite3_file_control(db, "main", which, &file);
    if (file && file->pMethods)
        file->pMethods->xFileSize(file, &bytes);
    return bytes;
}

static int has_done_too_much(void *context)
{
    struct hst_store *store = context;
    hst_array_each (statement, &store->statements) {
        if (statement->prepared != store->stepping || !statement->prepared)
            continue;
        int64_t bytes = size_of_open_file(store->db, SQLITE_FCNTL_FILE_POINTER) +
                        size_of_open_file(store->db, SQLITE_FCNTL_JOURNAL_POINTER);
        if ((statement->steps += STEPS_PER_LOOK) / STEPS_PER_BYTE > bytes) {
            hst_store_fail_damaged(store, "a table that has more rows than fit in the file");
            return true;
        }
    }
    return false;
}

void hst_store_bound_work(struct hst_store *store)
{
    sqlite3_progress_handler(store->db, STEPS_PER_LOOK, has_done_too_much, store);
}

bool hst_next(struct hst_store *store, sqlite3_stmt *rows)
{
    store->stepping = rows;
    int rc = rows && !store->failure.code ? sqlite3_step(rows) : SQLITE_DONE;
    store->stepping = NULL;
    if (rc == SQLITE_ROW)
        return true;
    if (rc != SQLITE_DONE)
        hst_store_fail_sqlite(store, rc);
    sqlite3_reset(rows);
    return false;
}

struct hst_optional hst_first(struct hst_store *store, sqlite3_stmt *rows)
{
    struct hst_optional first = {0};
    if (hst_next(store, rows)) {
        first = hst_column_optional(rows, 0);
        int rc = sqlite3_reset(rows);
        if (rc != SQLITE_OK)
            hst_store_fail_sqlite(store, rc);
    }
    return first;
}

int64_t hst_intern(struct hst_store *store, const char *find, const char *insert,
                   const struct hst_parameter *values)
{
    struct hst_optional key = hst_first(store, hst_query_with(store, find, values));
    if (key.present)
        return key.value;
    hst_first(store, hst_query_with(store, insert, values));
    return sqlite3_last_insert_rowid(store->db);
}

/* As SQLite's record format has it, with the byte that gives its type. */
static int64_t stored_size(const struct hst_parameter *value)
{
    if (value->type == SQLITE_INTEGER && value->integer != 0 && value->integer != 1)
        return 1 + (64 - __builtin_clrsbll(value->integer) + 7) / 8;
    if (value->type == SQLITE_BLOB && value->bytes)
        return 2 + (int64_t)value->size;
    return value->type == SQLITE_FLOAT ? 9 : 1;
}

void hst_insert_with(struct hst_store *store, const char *sql,
                     const struct hst_parameter *parameters)
{
    enum { ROW_OVERHEAD = 4 };
    hst_first(store, hst_query_with(store, sql, parameters));
    store->inserted_bytes += ROW_OVERHEAD;
    for (; parameters->type; parameters++)
        store->inserted_bytes += stored_size(parameters);
}

void hst_script(struct hst_store *store, const char *sql)
{
    int rc = store->failure.code ? SQLITE_OK : sqlite3_exec(store->db, sql, NULL, NULL, NULL);
    if (rc != SQLITE_OK)
        hst_store_fail_sqlite(store, rc);
}

void hst_store_want_cache(struct hst_store *store, int64_t pages)
{
    enum { USUAL = 128, MOST = 5120 };
    pages = HST_MIN(pages, MOST);
    if (pages <= HST_MAX(store->cache_pages, USUAL))
        return;
    char sql[48];
    store->cache_pages = pages;
    sqlite3_snprintf(sizeof(sql), sql, "PRAGMA cache_size = %d", (int)pages);
    hst_script(store, sql);
}

struct hst_optional hst_column_optional(sqlite3_stmt *row, int column)
{
    if (sqlite3_column_type(row, column) == SQLITE_NULL)
        return (struct hst_optional){0};
    return hst_present(sqlite3_column_int64(row, column));
}

const char *hst_column_text_or_null(sqlite3_stmt *row, int column)
{
    return (const char *)sqlite3_column_text(row, column);
}

const char *hst_column_text(sqlite3_stmt *row, int column)
{
    const char *text = hst_column_text_or_null(row, column);
    return text ? text : "";
}

int hst_column_word(struct hst_store *store, sqlite3_stmt *row, int column,
                    const char *const *words)
{
    int index = hst_word_index(words, hst_column_text(row, column));
    if (index >= 0)
        return index;
    hst_store_fail_damaged(store, "a row");
    return 0;
}
