/*
 * Copying rows from one store to another, with whatever columns they have. For use inside store/
 * alone. Failures stick to the store that has them; see query.h.
 *
 *     struct hst_copier copier = {to, from, "INSERT INTO t", hst_query(from, "SELECT * FROM t")};
 *     while (hst_copier_next(&copier)) {
 *         hst_copier_set(&copier, "run", sql_int(key));
 *         hst_copier_write(&copier);
 *     }
 */
#pragma once

#include "store/file/query.h"

struct hst_copier {
    struct hst_store *to, *from;
    const char *insert; /* The statement, up to its list of columns. */
    sqlite3_stmt *row;
    sqlite3_stmt *write; /* Set it to NULL if a transaction of `to` ends between two rows. */
};

bool hst_copier_next(struct hst_copier *copier);
int64_t hst_copier_get(struct hst_copier *copier, const char *column);
/* Gives the copy of this row another integer, NULL or text. */
void hst_copier_set(struct hst_copier *copier, const char *column, struct hst_parameter value);
/* Whether a row was written. */
bool hst_copier_write(struct hst_copier *copier);
