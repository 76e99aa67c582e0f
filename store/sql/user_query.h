/*
 * A user's own SQL, on the public views of a catalog's stores.
 *
 * (1) It can only read: an authorizer refuses all else, ATTACH and VACUUM INTO among it.
 * (2) The views are our own, in the temporary schema. Those stored in the file are never run.
 * (3) With several stores, the views that the query names are first copied into one temporary
 *     database, each run from the store that has most of it. Trace events are read in place.
 */
#pragma once

#include "store/read/catalog.h"

#include <sqlite3.h>

struct hst_user_query {
    sqlite3_stmt *statement;
    sqlite3 *combined; /* See (3). */
    sqlite3 *guarded;  /* The connection that has the authorizer. */
    bool is_pragma;
};

/* Those that a query is meant to name, then NULL. */
extern const char *const hst_public_tables[];
/* Of one of those, then NULL. NULL if out of memory. */
const char *const *hst_public_columns(const char *table, struct hst_arena *arena);

/* `out` starts zeroed. Close it whether this fails or not, and before the catalog is used again. */
int hst_user_query_start(struct hst_catalog *catalog, const char *sql, struct hst_user_query *out,
                         struct hst_error *err);
/* 1 for a row, 0 after the last, or an error code. */
int hst_user_query_next(struct hst_user_query *query, struct hst_error *err);
void hst_user_query_close(struct hst_user_query *query);
