/*
 * Running SQL on a store. For use inside store/ alone.
 *
 * (1) The first failure sticks, and later queries do nothing, until hst_store_status takes it.
 *     So no statement runs after SQLite has rolled a transaction back by itself.
 * (2) Statements are cached by the address of their text, which must be a constant. One may not be
 *     started again while its rows are being read.
 * (3) A damaged file can lead to one page again and again, and so have rows without end. Once its
 *     work is bounded, a statement fails if it does more than the size of the file can explain. So
 *     none may take a time that grows faster than the store.
 */
#pragma once

#include "store/file/store.h"

#include <sqlite3.h>

struct hst_statement {
    const char *sql;
    sqlite3_stmt *prepared;
    int64_t steps; /* Of SQLite's machine, roughly, since it was started. */
};

struct hst_store {
    sqlite3 *db;
    char *path;
    struct hst_store_identity identity;
    HST_ARRAY(struct hst_statement) statements;
    struct hst_error failure;
    int64_t format_version; /* The file's, also where a reader has migrated a copy. */
    bool is_of_later_release, is_guarded;
    sqlite3_stmt *stepping;
    int64_t cache_pages; /* If it was raised. */

    /* For a writer. */
    struct hst_writer_options options;
    int lock_fd;
    struct hst_file_identity wal, wal_index; /* Those that the connection has open. */
    bool was_sealed, is_set_up, wants_checkpoint;
    int wal_pages;
    int64_t max_bytes;      /* The cap, as of the start of the transaction. */
    int64_t inserted_bytes; /* See hst_insert. */
    int claim_fd;
};

struct hst_parameter {
    int type; /* SQLITE_INTEGER and so on. 0 ends a list. */
    union {
        int64_t integer;
        double real;
        const void *bytes;
    };
    size_t size;
};

static inline struct hst_parameter sql_int(int64_t value)
{
    return (struct hst_parameter){.type = SQLITE_INTEGER, .integer = value};
}

static inline struct hst_parameter sql_int_if(bool present, int64_t value)
{
    return (struct hst_parameter){.type = present ? SQLITE_INTEGER : SQLITE_NULL, .integer = value};
}

static inline struct hst_parameter sql_optional(struct hst_optional optional)
{
    return sql_int_if(optional.present, optional.value);
}

static inline struct hst_parameter sql_real(double value)
{
    return (struct hst_parameter){.type = SQLITE_FLOAT, .real = value};
}

/* Texts and blobs are borrowed until the rows have been read. A null pointer is NULL. */
static inline struct hst_parameter sql_text(const char *text)
{
    return (struct hst_parameter){.type = SQLITE_TEXT, .bytes = text};
}

static inline struct hst_parameter sql_blob(const void *bytes, size_t size)
{
    return (struct hst_parameter){.type = SQLITE_BLOB, .bytes = bytes, .size = size};
}

/* NULL after a failure, which hst_next takes as no rows. */
sqlite3_stmt *hst_query_with(struct hst_store *store, const char *sql,
                             const struct hst_parameter *parameters);
/* For a text that is not a constant, and so is cached by its content. Nothing is bound. */
sqlite3_stmt *hst_query_of_text(struct hst_store *store, const char *sql);
/* Returns SQLite's code. */
int hst_bind(sqlite3_stmt *statement, int place, const struct hst_parameter *value);
/* False, with the statement reset, after the last row or a failure. */
bool hst_next(struct hst_store *store, sqlite3_stmt *rows);
/* Runs the statement, and gives the first column of its first row. */
struct hst_optional hst_first(struct hst_store *store, sqlite3_stmt *rows);
/* The key of the row with these values, which is inserted if it is new. */
int64_t hst_intern(struct hst_store *store, const char *find, const char *insert,
                   const struct hst_parameter *values);
/* See (3). */
void hst_store_bound_work(struct hst_store *store);
/* Lets the page cache grow to this, within reason. */
void hst_store_want_cache(struct hst_store *store, int64_t pages);
/* Runs statements that have no parameters, and does not cache them. */
void hst_script(struct hst_store *store, const char *sql);

#define hst_query(store, sql, ...)                                                                 \
    hst_query_with(store, sql, (const struct hst_parameter[]){{0}, ##__VA_ARGS__, {0}} + 1)
#define hst_run_sql(store, ...) hst_first(store, hst_query(store, __VA_ARGS__))

/* Runs an INSERT, and adds about what a row of its parameters takes to `inserted_bytes`. */
void hst_insert_with(struct hst_store *store, const char *sql,
                     const struct hst_parameter *parameters);
#define hst_insert(store, sql, ...)                                                                \
    hst_insert_with(store, sql, (const struct hst_parameter[]){__VA_ARGS__, {0}})

struct hst_optional hst_column_optional(sqlite3_stmt *row, int column);
/* "" for NULL. */
const char *hst_column_text(sqlite3_stmt *row, int column);
const char *hst_column_text_or_null(sqlite3_stmt *row, int column);
/* The place of the column's text among `words`. Any other text is damage, and gives 0. */
int hst_column_word(struct hst_store *store, sqlite3_stmt *row, int column,
                    const char *const *words);

/* Each makes a failure stick. */
void hst_store_fail_sqlite(struct hst_store *store, int sqlite_code);
void hst_store_fail_damaged(struct hst_store *store, const char *what);
void hst_store_fail_memory(struct hst_store *store);
/* After a statement that must change a row, or be run again for ever. */
void hst_store_check_changed(struct hst_store *store, const char *what);
/* For the result of a decoder: 0, HST_ENOMEM or HST_EFORMAT. */
void hst_store_check_decoded(struct hst_store *store, int rc, const char *what);

/* Resets all statements. Returns the failure, with the path before it, and forgets it. */
int hst_store_status(struct hst_store *store, struct hst_error *err);
void hst_store_drop_statements(struct hst_store *store);
