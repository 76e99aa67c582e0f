#include "query/formats/import/frame/input.h"

#include "store/base/numbers.h"

#include <stdlib.h>
#include <string.h>

enum { STEP_BYTES = 128 << 10, SIGNATURE_BYTES = 16 };

static int64_t count_line_ends(const char *at, const char *end)
{
    enum {
        BATCH = 240
    }; /* Whole vectors, and a count that fits a byte: the compiler sums those. */
    int64_t count = 0;
    for (; end - at >= BATCH; at += BATCH) {
        uint8_t in_batch = 0;
        for (int i = 0; i < BATCH; i++)
            in_batch = (uint8_t)(in_batch + (at[i] == '\n'));
        count += in_batch;
    }
    for (; at < end; at++)
        count += *at == '\n';
    return count;
}

struct hst_place hst_input_place(const struct hst_input *input, const char *byte)
{
    struct hst_place place = input->window_place;
    const char *line_end = memrchr(input->window, '\n', (size_t)(byte - input->window));
    if (!line_end)
        return (struct hst_place){place.line, place.column + (byte - input->window)};
    return (struct hst_place){place.line + count_line_ends(input->window, byte), byte - line_end};
}

/* Moves what is kept to the start of a window with room for `more`. */
static bool slide(struct hst_input *input, size_t more)
{
    size_t kept = (size_t)(input->end - input->at);
    if (input->window) {
        input->window_place = hst_input_place(input, input->at);
        memmove(input->window, input->at, kept);
    }
    size_t wanted = kept + more + HST_INPUT_PADDING;
    char *grown = wanted > input->capacity ? realloc(input->window, wanted) : NULL;
    if (grown) {
        input->window = grown;
        input->capacity = wanted;
    }
    if (input->window) {
        input->at = input->window;
        input->end = input->window + kept;
    }
    return input->window && wanted <= input->capacity;
}

static int append(struct hst_input *input, size_t size, struct hst_error *err)
{
    if (!slide(input, size))
        return hst_fail_memory(err);
    ssize_t got = 0;
    for (const char *stop = input->end + size; input->end < stop; input->end += got) {
        got = hst_source_read(&input->source, input->end, (size_t)(stop - input->end), err);
        if ((input->has_ended = got <= 0))
            break;
        if (input->meter)
            hst_meter_step(input->meter, "reading", input->source.read, input->source.size);
    }
    memset(input->end, 0, HST_INPUT_PADDING);
    if (got < 0)
        input->failure = *err;
    return (int)HST_MIN(got, 0);
}

static void note_content(struct hst_input *input, const char *from)
{
    if (input->is_database)
        hst_fingerprint_add(&input->fingerprint, from, (size_t)(input->end - from));
    else
        hst_fingerprint_add_text(&input->fingerprint, from, (size_t)(input->end - from));
}

int hst_input_open(struct hst_input *input, int fd, struct hst_error *err)
{
    input->step_bytes = input->step_bytes ?: STEP_BYTES;
    input->window_place = (struct hst_place){1, 1};
    int rc = hst_source_open(&input->source, fd, err);
    if (rc < 0 || (rc = append(input, HST_MAX(input->step_bytes, SIGNATURE_BYTES), err)) < 0)
        return rc;
    input->is_database = memcmp(input->at, "SQLite format 3", SIGNATURE_BYTES) == 0;
    if (memcmp(input->at, "\xef\xbb\xbf", 3) == 0) {
        input->at += 3;
        input->window_place.column -= 3;
    }
    note_content(input, input->at);
    return 0;
}

int hst_input_more(struct hst_input *input, const char *what, struct hst_error *err)
{
    size_t kept = (size_t)(input->end - input->at);
    if (input->failure.code)
        *err = input->failure;
    if (input->has_ended)
        return input->failure.code;
    if (kept > HST_INPUT_PIECE_MAX)
        return hst_fail(err, HST_EINVAL, "%s is longer than the limit of %d MiB", what,
                        HST_INPUT_PIECE_MAX >> 20);
    /* A piece is scanned again from its start, so a long one must double. */
    size_t more = HST_MIN(HST_MAX(input->step_bytes, kept), HST_INPUT_PIECE_MAX + 1 - kept);
    int rc = append(input, more, err);
    if (rc < 0)
        return rc;
    note_content(input, input->at + kept);
    return input->at + kept < input->end;
}

int hst_input_finish(struct hst_input *input, struct hst_error *err)
{
    int rc;
    do
        input->at = input->end;
    while ((rc = hst_input_more(input, "nothing", err)) > 0);
    return rc;
}

void hst_input_close(struct hst_input *input)
{
    hst_source_close(&input->source);
    free(input->window);
    input->window = input->at = input->end = NULL;
}
