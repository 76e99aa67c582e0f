/*
 * A schema can make SQLite compute without end: in a view, a virtual table, a generated column, a
 * check, a default, or an index on an expression. Our tables only hold data, so a store in which
 * one of them computes is refused.
 *
 * All those expressions need parentheses. So a table or an index is plain if it has none but its
 * own and those of its keys, and a migration must keep to that, even in its comments.
 */
#pragma once

#include <stdbool.h>

/* Gives the table, and the name, of each thing that is not plain. `types` is a list in SQL. */
#define HST_SELECT_COMPUTED(types)                                                                 \
    "SELECT tbl_name, name FROM main.sqlite_schema WHERE lower(type) IN (" types ")"               \
    " AND (lower(type) = 'view' OR (sql NOT LIKE 'CREATE TABLE %' AND sql NOT LIKE 'CREATE INDEX " \
    "%'"                                                                                           \
    " AND sql NOT LIKE 'CREATE UNIQUE INDEX %')"                                                   \
    " OR replace(replace(sql, 'PRIMARY KEY (', ''), ' UNIQUE (', '') GLOB '*(*(*')"

#define HST_COMPUTED_MESSAGE "%.100s is computed, where a store has plain tables and indexes"

/* Whether our own SQL may read a table of this name. Others are the user's affair. */
bool hst_is_own_table(const char *name);
