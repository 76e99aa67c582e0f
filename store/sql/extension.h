/* What we add to SQL. Each returns a SQLite result code. */
#pragma once

/* In the loadable extension, each call into SQLite goes through the table that its host gave. */
#ifdef HST_LOADABLE
#include <sqlite3ext.h>
SQLITE_EXTENSION_INIT3
#else
#include <sqlite3.h>
#endif

struct hst_catalog;

/* The aggregate hst_percentile(histogram, 99). */
int hst_sql_add_percentile(sqlite3 *db);
/* The table trace_events, which unpacks the trace blocks of the catalog's stores, or with NULL
 * those of the main database. */
int hst_sql_add_trace_events(sqlite3 *db, const struct hst_catalog *catalog);
/* For the loadable extension alone: fails, with a message, unless the main database is a store that
 * this release may read. */
int hst_sql_check_store(sqlite3 *db, char **message);
