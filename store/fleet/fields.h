/*
 * The fields of one row of an answer, in ClickHouse's TabSeparated format, read from left to right.
 * Failure sticks: a field that is missing or malformed gives 0 or "", and sets `failed`.
 */
#pragma once

#include "store/base/numbers.h"
#include "store/model/snapshot.h"

struct hst_fields {
    char *at; /* Each field ends with a tab. Texts are unescaped in place. */
    bool failed;
};

/* An array of integers, within a row. */
struct hst_field_list {
    struct hst_fields *row;
    char *at;
};

/* An unsigned number gives its bits. */
int64_t hst_field_integer(struct hst_fields *row);
/* Two fields: the sum of the high halves of some integers, and the sum of their low halves. */
hst_int128 hst_field_sum(struct hst_fields *row);
/* Good until the next row. It may hold NULs; `size` may be NULL. */
char *hst_field_bytes(struct hst_fields *row, size_t *size);
const char *hst_field_text(struct hst_fields *row);
const char *hst_field_text_or_null(struct hst_fields *row);
/* A JSON object of labels. */
const char *hst_field_labels(struct hst_fields *row);
/* The place of the text among `words`. */
int hst_field_word(struct hst_fields *row, const char *const *words);

struct hst_field_list hst_field_list(struct hst_fields *row);
bool hst_list_next(struct hst_field_list *list, int64_t *out);
/* An array of at most one. */
struct hst_optional hst_field_optional(struct hst_fields *row);
