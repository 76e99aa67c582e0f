/*
 * Reading the tables of another program's database, whose schema varies by version.
 *
 * (1) Columns are found by name. One that the file lacks reads as missing, like a NULL.
 * (2) The file is trusted in nothing. No view, virtual table or computed column is run, there are
 *     no joins, and no table may give more rows than the file has room for.
 * (3) The first failure sticks: later tables have no rows, and `rc` keeps its code.
 */
#pragma once

#include "query/formats/import/import.h"

enum { HST_COLUMN_PLACES = 64 };

struct hst_table {
    struct hst_tables *tables;
    const char *name;
    struct sqlite3_stmt *rows; /* NULL if the file has no such table. */
    int64_t row;

    struct {
        const char *name;
        int index;
    } places[HST_COLUMN_PLACES]; /* Of columns, by the address of their name. */
};

/* All zeros but `import` is ready. */
struct hst_tables {
    struct hst_import *import;
    int rc;
    int64_t most_rows;
    HST_ARRAY(struct hst_table *) opened;
};

/* Whether anything has this name, even a view. */
bool hst_database_has(const struct hst_import *import, const char *name);
/* Keeps the first failure. False once there has been one. */
bool hst_tables_check(struct hst_tables *tables, int rc);
/* Closes every table, and returns `rc`. */
int hst_tables_close(struct hst_tables *tables);
/* Visits each plain table that no call has opened yet. */
void hst_tables_each_other(struct hst_tables *tables,
                           void (*visit)(struct hst_table *table, void *context), void *context);

/* Neither returns NULL. The second is for hst_table_find, by that column. */
struct hst_table *hst_table_open(struct hst_tables *tables, const char *name);
struct hst_table *hst_table_index(struct hst_tables *tables, const char *name, const char *key);
/* After the last row, it starts again from the first. */
bool hst_table_next(struct hst_table *table);
/* Moves to the first row with this key. */
bool hst_table_find(struct hst_table *table, struct hst_optional key);

/* A column's name must be a constant. */
bool hst_table_has(struct hst_table *table, const char *column);
/* Fails if the table is there and lacks the column. */
void hst_table_require(struct hst_table *table, const char *column);
/* A whole number, even one that was stored as text. */
struct hst_optional hst_table_number(struct hst_table *table, const char *column);
/* False if it is not a finite number. */
bool hst_table_real(struct hst_table *table, const char *column, double *out);
/* NULL if it is missing. Good until the table moves. It need not be UTF-8. */
const char *hst_table_text(struct hst_table *table, const char *column);
/* Whether its value is not missing. */
bool hst_table_holds(struct hst_table *table, const char *column);
