/*
 * Statements for a server, put together from named pieces.
 *
 * (1) {name} stands for the piece of that name, and {name:argument} for the same with each $
 *     replaced by the argument. Pieces may use other pieces.
 * (2) Users' text enters only through hst_sql_add_text, as hexadecimal digits. So it is never SQL,
 *     and never the name of a piece.
 * (3) The SQL is what ClickHouse 18.16 and the current releases both understand.
 */
#pragma once

#include "store/base/arena.h"
#include "store/base/array.h"
#include "store/base/bytes.h"

struct hst_sql_piece {
    const char *name, *text;
};

/* All zeros has no pieces. Running out of memory shows when a statement is expanded. */
struct hst_sql {
    const struct hst_sql *outer; /* Has the pieces that are not here. May be NULL. */
    HST_ARRAY(struct hst_sql_piece) pieces;
    struct hst_arena arena;
};

/* Hides any earlier piece of the name. Both texts are borrowed. */
void hst_sql_define(struct hst_sql *sql, const char *name, const char *text);
void hst_sql_define_integer(struct hst_sql *sql, const char *name, int64_t value);
/* Copies the buffer's content, and frees the buffer. */
void hst_sql_define_from(struct hst_sql *sql, const char *name, struct hst_buffer *text);
void hst_sql_expand(const struct hst_sql *sql, const char *statement, struct hst_buffer *out);
void hst_sql_free(struct hst_sql *sql);

void hst_sql_add_text(struct hst_buffer *out, const char *text);
/* Typed, since the server takes a bare literal as unsigned. */
void hst_sql_add_integer(struct hst_buffer *out, int64_t value);
