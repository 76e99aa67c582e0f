/*
 * Reading a JSON file a piece at a time. A piece, such as one event, is scanned where it lies in
 * the input's window; if it runs past the end, more is read and it is scanned again.
 *
 * Each function returns 0, an error with its place, or HST_JSON_CUT if the file ends first.
 */
#pragma once

#include "query/formats/import/frame/input.h"
#include "query/formats/import/json/value.h"

enum { HST_JSON_CUT = 1 };

struct hst_json_stream {
    struct hst_input *input;
    struct hst_error *err;
    struct hst_json_scanner scanner;
};

struct hst_json_stream hst_json_stream_of(struct hst_input *input, struct hst_error *err);
/* Moves the input to the next byte that is not in `gap`, such as " \t\r\n". */
int hst_json_pass(struct hst_json_stream *stream, const char *gap);
/* After a scanner's fault: 0 means that more was read, so the piece is to be scanned again. */
int hst_json_recover(struct hst_json_stream *stream, const char *what);

/* These pass spaces and then take a piece, whose text is good until more is read. */
int hst_json_take_key(struct hst_json_stream *stream, struct hst_json_value *key);
int hst_json_take_value(struct hst_json_stream *stream, struct hst_json_value *value);
/* Checks a value and passes it. An array or an object may be of any size. */
int hst_json_skip_value(struct hst_json_stream *stream);

/* Puts the place of a byte in the window before the error's message, and gives its code. */
int hst_json_fail_at(struct hst_json_stream *stream, const char *byte);
