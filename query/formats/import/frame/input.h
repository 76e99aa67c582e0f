/*
 * A window onto a file that is read once, from start to end.
 *
 * (1) HST_INPUT_PADDING NULs follow `end`, so a scanner needs no bounds check, and may load many
 *     bytes at once.
 * (2) The reader moves `at` past what it is done with. All from there on stays when more is read,
 *     though it may move.
 */
#pragma once

#include "query/formats/import/frame/fingerprint.h"
#include "query/formats/import/frame/source.h"
#include "query/output/progress.h"

enum { HST_INPUT_PADDING = 64, HST_INPUT_PIECE_MAX = 64 << 20 };

struct hst_place {
    int64_t line, column; /* From 1. Columns count bytes. */
};

struct hst_input {
    char *at, *end;
    bool has_ended;
    bool is_database;                   /* It starts as SQLite's files do. Anything else is text. */
    struct hst_fingerprint fingerprint; /* Of all that was read. */
    struct hst_meter *meter;            /* May be NULL. */
    size_t step_bytes; /* What hst_input_more reads at least, unless the file ends. */

    struct hst_error failure; /* Of reading. It sticks. */
    char *window;
    size_t capacity;
    struct hst_place window_place;
    struct hst_source source;
};

/* Reads the first `step_bytes`, and drops a BOM. Close the input whether this fails or not. */
int hst_input_open(struct hst_input *input, int fd, struct hst_error *err);
/*
 * Returns 1 if it added bytes, 0 at the end of the file, or an error. It fails, and calls the piece
 * `what`, if HST_INPUT_PIECE_MAX bytes from `at` on were not enough.
 */
int hst_input_more(struct hst_input *input, const char *what, struct hst_error *err);
/* Passes over all that is left. */
int hst_input_finish(struct hst_input *input, struct hst_error *err);
/* Of a byte in the window. */
struct hst_place hst_input_place(const struct hst_input *input, const char *byte);
void hst_input_close(struct hst_input *input);
