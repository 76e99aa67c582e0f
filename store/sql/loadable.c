/*
 * The entry point of the loadable extension, for stock `sqlite3` and any other host of SQLite.
 *
 * (1) It uses its host's SQLite and brings none: two copies in a process drop each other's locks.
 * (2) It holds no recorder, and exports nothing else.
 */
#include "store/file/computed.h"
#include "store/file/schema.h"
#include "store/sql/extension.h"

#include <sqlite3ext.h>

enum { OLDEST_SQLITE = 3037000 }; /* The first with STRICT tables. */

SQLITE_EXTENSION_INIT1

/* The first column of the first row, or `otherwise` if there is none or it is NULL. */
static int read_number(sqlite3 *db, const char *sql, int64_t otherwise, int64_t *number)
{
    sqlite3_stmt *row;
    int rc = sqlite3_prepare_v2(db, sql, -1, &row, NULL);
    bool has_one = sqlite3_step(row) == SQLITE_ROW && sqlite3_column_type(row, 0) != SQLITE_NULL;
    *number = has_one ? sqlite3_column_int64(row, 0) : otherwise;
    return rc == SQLITE_OK ? sqlite3_finalize(row) : rc;
}

/* The host's connection runs views, unlike ours. */
static int refuse_computed(sqlite3 *db, char **message)
{
    sqlite3_stmt *row;
    int rc =
        sqlite3_prepare_v2(db, HST_SELECT_COMPUTED("'table', 'index', 'view'"), -1, &row, NULL);
    while (rc == SQLITE_OK && sqlite3_step(row) == SQLITE_ROW) {
        if (hst_is_own_table((const char *)sqlite3_column_text(row, 0) ?: "")) {
            *message =
                sqlite3_mprintf("trace_events: " HST_COMPUTED_MESSAGE, sqlite3_column_text(row, 1));
            rc = SQLITE_ERROR;
        }
    }
    return sqlite3_finalize(row) ?: rc;
}

int hst_sql_check_store(sqlite3 *db, char **message)
{
    int64_t latest = 0;
    while (hst_migrations[latest])
        latest++;
    int64_t application;
    int rc = read_number(db, "PRAGMA main.application_id", 0, &application);
    if (rc != SQLITE_OK)
        return rc;
    if (application != HST_APPLICATION_ID) {
        *message = sqlite3_mprintf("trace_events: the main database is not a hindstat store");
        return SQLITE_ERROR;
    }
    if ((rc = refuse_computed(db, message)) != SQLITE_OK)
        return rc;
    int64_t oldest_reader;
    rc = read_number(db, HST_SELECT_OLDEST("reader"), INT64_MAX, &oldest_reader);
    if (oldest_reader <= latest || (rc != SQLITE_OK && rc != SQLITE_ERROR))
        return rc;
    *message = sqlite3_mprintf("trace_events: the store is too new; upgrade hindstat");
    return SQLITE_ERROR;
}

/* SQLite looks for this name whatever the file is called. */
__attribute__((visibility("default"))) int sqlite3_extension_init(sqlite3 *db, char **message,
                                                                  const sqlite3_api_routines *api)
{
    SQLITE_EXTENSION_INIT2(api)
    if (sqlite3_libversion_number() < OLDEST_SQLITE) {
        *message = sqlite3_mprintf("hindstat needs SQLite 3.37 or later, and this is %s",
                                   sqlite3_libversion());
        return SQLITE_ERROR;
    }
    int rc = hst_sql_add_percentile(db);
    return rc == SQLITE_OK ? hst_sql_add_trace_events(db, NULL) : rc;
}
