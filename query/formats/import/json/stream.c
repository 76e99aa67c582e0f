#include "query/formats/import/json/stream.h"

#include "store/base/text.h"

#include <inttypes.h>

#define SPACES " \t\r\n"

struct hst_json_stream hst_json_stream_of(struct hst_input *input, struct hst_error *err)
{
    return (struct hst_json_stream){.input = input, .err = err, .scanner.end = input->end};
}

int hst_json_fail_at(struct hst_json_stream *stream, const char *byte)
{
    struct hst_place place = hst_input_place(stream->input, byte);
    return hst_fail_in(stream->err, "line %" PRId64 ", column %" PRId64, place.line, place.column);
}

static int read_more(struct hst_json_stream *stream, const char *what)
{
    int rc = hst_input_more(stream->input, what, stream->err);
    stream->scanner.end = stream->input->end;
    return rc < 0 ? hst_json_fail_at(stream, stream->input->at) : rc ? 0 : HST_JSON_CUT;
}

int hst_json_pass(struct hst_json_stream *stream, const char *gap)
{
    struct hst_input *input = stream->input;
    int rc = 0;
    while (rc == 0 && (input->at += strspn(input->at, gap)) == input->end)
        rc = read_more(stream, "nothing");
    return rc;
}

/* A crash can leave NULs where the rest of the file should be. */
static bool is_blank_to_the_end(struct hst_input *input)
{
    struct hst_error ignored;
    int rc;
    do {
        for (; input->at < input->end; input->at++)
            if (*input->at && !hst_json_is_space(*input->at))
                return false;
    } while ((rc = hst_input_more(input, "nothing", &ignored)) > 0);
    return rc == 0;
}

static void describe_fault(struct hst_json_stream *stream)
{
    const struct hst_json_scanner *scanner = &stream->scanner;
    char found[24];
    hst_utf8_copy(found, sizeof(found), scanner->fault_at);
    found[strcspn(found, "\r\n")] = '\0';
    if (!scanner->expected)
        hst_error_set(stream->err, HST_EINVAL, "it nests more deeply than the limit of %d",
                      HST_JSON_DEPTH_MAX);
    else if (*found)
        hst_error_set(stream->err, HST_EFORMAT, "expected %s before `%s`", scanner->expected,
                      found);
    else
        hst_error_set(stream->err, HST_EFORMAT, "expected %s, but found a NUL", scanner->expected);
}

int hst_json_recover(struct hst_json_stream *stream, const char *what)
{
    struct hst_input *input = stream->input;
    if (stream->scanner.fault_at >= input->end)
        return read_more(stream, what);
    describe_fault(stream);
    int rc = hst_json_fail_at(stream, stream->scanner.fault_at);
    input->at += stream->scanner.fault_at - input->at;
    return is_blank_to_the_end(input) ? HST_JSON_CUT : rc;
}

typedef const char *scanning(struct hst_json_scanner *, const char *, struct hst_json_value *);

static int take(struct hst_json_stream *stream, scanning *scan, struct hst_json_value *out)
{
    struct hst_input *input = stream->input;
    const char *next = NULL;
    int rc = hst_json_pass(stream, SPACES);
    while (rc == 0 && !(next = scan(&stream->scanner, input->at, out)))
        rc = hst_json_recover(stream, "a value");
    if (next)
        input->at += next - input->at;
    return rc;
}

int hst_json_take_key(struct hst_json_stream *stream, struct hst_json_value *key)
{
    return take(stream, hst_json_scan_key, key);
}

int hst_json_take_value(struct hst_json_stream *stream, struct hst_json_value *value)
{
    return take(stream, hst_json_scan_value, value);
}

int hst_json_skip_value(struct hst_json_stream *stream)
{
    struct hst_input *input = stream->input;
    int rc = hst_json_pass(stream, SPACES);
    if (rc != 0 || (*input->at != '{' && *input->at != '['))
        return rc ?: hst_json_take_value(stream, &(struct hst_json_value){0});
    struct hst_json_walk walk;
    hst_json_start_walk(&walk, input->at);
    const char *next;
    while (!(next = hst_json_walk(&stream->scanner, &walk))) {
        input->at += walk.at - input->at;
        if ((rc = hst_json_recover(stream, "a value")) != 0)
            return rc;
        walk.at = input->at;
    }
    input->at += next - input->at;
    return 0;
}
