/* What we add to SQL. Each returns a SQLite result code. */
#pragma once

#include <sqlite3.h>

struct hst_catalog;

/* The aggregate hst_percentile(histogram, 99). */
int hst_sql_add_percentile(sqlite3 *db);
/* The table trace_events, which unpacks the trace blocks of the catalog's stores, or with NULL
 * those of the main database. */
int hst_sql_add_trace_events(sqlite3 *db, const struct hst_catalog *catalog);
