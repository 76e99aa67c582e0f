/* The file as a whole: an array of events, or an object that has one as `traceEvents`. */
#include "query/formats/import/chrome/reader.h"

#include "query/formats/import/frame/frame.h"
#include "query/formats/import/json/stream.h"

#include <inttypes.h>

#define SPACES " \t\r\n"
#define GAP SPACES ","

struct document {
    struct hst_chrome_reader reader;
    struct hst_json_stream stream;
    bool has_events, has_all_events; /* Their array has begun, and has ended. */
    int64_t entries;
};

/* Where tools state the time that `ts` counts from. */
static const struct {
    const char *key, *inner_key;
    int64_t unit_ns;
} bases[] = {
    {"baseTimeNanoseconds", NULL, 1},                 /* PyTorch, and hindstat */
    {"beginningOfTime", NULL, HST_US},                /* clang */
    {"otherData", "profile_start_ts", HST_MS},        /* Bazel */
    {"viztracer_metadata", "baseTimeNanoseconds", 1}, /* VizTracer */
};

/* TensorFlow and JAX end their events with one, in order to put a comma after each. */
static bool is_empty_object(const char *value)
{
    return *value == '{' && *hst_json_skip_space(value + 1) == '}';
}

static int read_events(struct document *document)
{
    struct hst_json_stream *stream = &document->stream;
    struct hst_input *input = stream->input;
    struct hst_chrome_event event = {0};
    int rc = 0;
    document->has_events = true;
    for (input->at++; rc == 0;) {
        while (*input->at == ',' || hst_json_is_space(*input->at))
            input->at++;
        if (*input->at == ']') {
            input->at++;
            document->has_all_events = true;
            return 0;
        }
        const char *next = hst_chrome_scan_event(&stream->scanner, input->at, &event);
        document->reader.written = input->at;
        document->reader.written_size = next ? (size_t)(next - input->at) : 0;
        if (!next) {
            rc = hst_json_recover(stream, "an event");
        } else if ((event.ph.type || !is_empty_object(input->at)) &&
                   hst_chrome_take_event(&document->reader, &event) < 0) {
            rc = hst_json_fail_at(stream, input->at);
        } else {
            input->at += next - input->at;
            document->entries++;
        }
    }
    return rc;
}

static int read_base(struct document *document, const char *inner_key, int64_t unit_ns)
{
    struct hst_json_value value;
    int64_t base;
    int rc = hst_json_take_value(&document->stream, &value);
    if (rc == 0 && inner_key)
        value = hst_json_member(&value, inner_key);
    if (rc == 0 && hst_json_integer(&value, &base))
        document->reader.import->base_ns = hst_saturate((hst_int128)base * unit_ns);
    return rc;
}

static int read_rank(struct document *document)
{
    struct hst_json_value value;
    int64_t number;
    int rc = hst_json_take_value(&document->stream, &value);
    if (rc != 0 || (value = hst_json_member(&value, "rank"), !hst_json_integer(&value, &number)))
        return rc;
    char rank[24];
    snprintf(rank, sizeof(rank), "%" PRId64, number);
    return number < 0 ? 0 : hst_import_label(document->reader.import, "rank", rank);
}

static int read_host(struct document *document)
{
    struct hst_import *import = document->reader.import;
    struct hst_json_value value;
    int rc = hst_json_take_value(&document->stream, &value);
    if (rc == 0 && value.type == HST_JSON_STRING && !import->node)
        import->node =
            hst_arena_text(&import->arena, hst_chrome_text(&document->reader.other, &value));
    return rc;
}

static int read_member(struct document *document)
{
    struct hst_json_stream *stream = &document->stream;
    struct hst_json_value written;
    int rc = hst_json_take_key(stream, &written);
    const char *key = rc == 0 ? hst_chrome_text(&document->reader.name, &written) : "";
    if (rc != 0 || (rc = hst_json_pass(stream, SPACES)) != 0)
        return rc;
    if (strcmp(key, "traceEvents") == 0 && !document->has_events) {
        if (*stream->input->at == '[')
            return read_events(document);
        hst_error_set(stream->err, HST_EFORMAT, "traceEvents is not an array");
        return hst_json_fail_at(stream, stream->input->at);
    }
    for (size_t i = 0; i < HST_LENGTH(bases); i++)
        if (strcmp(key, bases[i].key) == 0)
            return read_base(document, bases[i].inner_key, bases[i].unit_ns);
    return strcmp(key, "distributedInfo") == 0 ? read_rank(document)
           : strcmp(key, "host_name") == 0     ? read_host(document)
                                               : hst_json_skip_value(stream);
}

static int read_members(struct document *document)
{
    struct hst_input *input = document->stream.input;
    int rc = 0;
    input->at++;
    while (rc == 0 && (rc = hst_json_pass(&document->stream, GAP)) == 0 && *input->at != '}')
        rc = read_member(document);
    input->at += rc == 0;
    return rc;
}

static int expect_end(struct hst_json_stream *stream)
{
    int rc = hst_json_pass(stream, GAP);
    if (rc == 0) {
        hst_json_fault(&stream->scanner, stream->input->at, "the end of the file");
        rc = hst_json_recover(stream, "nothing");
    }
    return rc == HST_JSON_CUT ? 0 : rc;
}

static bool has_more_events(struct hst_input *input)
{
    static const char key[] = "\"ph\"";
    struct hst_error ignored; /* The frame meets it again. */
    do {
        size_t size = (size_t)(input->end - input->at);
        if (memmem(input->at, size, key, strlen(key)))
            return true;
        input->at = input->end - HST_MIN(size, strlen(key));
    } while (hst_input_more(input, "nothing", &ignored) > 0);
    return false;
}

static int fail_no_trace(struct document *document, bool is_cut)
{
    hst_error_set(document->stream.err, HST_EFORMAT, "%s",
                  document->has_events ? "this JSON is not a trace: nothing in it has a ph"
                  : is_cut             ? "the JSON is cut short before any traceEvents"
                                       : "this JSON is not a trace: it has no traceEvents");
    return hst_json_fail_at(&document->stream, document->stream.input->at);
}

static int read_document(struct document *document)
{
    struct hst_import *import = document->reader.import;
    struct hst_json_stream *stream = &document->stream;
    int rc = hst_json_pass(stream, GAP);
    if (rc == 0)
        rc = *stream->input->at == '[' ? read_events(document) : read_members(document);
    if (rc >= 0 && (!document->has_events || (document->entries && !document->reader.has_phase)))
        return fail_no_trace(document, rc == HST_JSON_CUT);
    if (rc == HST_JSON_CUT) {
        hst_import_cut_short(import);
        return 0;
    }
    rc = rc ?: expect_end(stream);
    /* A broken tail costs nothing, unless it is a second trace or a bracket came too soon. */
    if (rc != HST_EFORMAT || !document->has_all_events || has_more_events(stream->input))
        return rc;
    hst_import_warn(import, "what follows its events was not read: %s", stream->err->message);
    return 0;
}

static int close_reader(struct hst_chrome_reader *reader, int rc)
{
    struct hst_buffer *texts[] = {&reader->name, &reader->category, &reader->id, &reader->args,
                                  &reader->other};
    for (size_t i = 0; i < HST_LENGTH(texts); i++) {
        if (texts[i]->failed)
            rc = hst_fail_memory(reader->import->err);
        hst_buffer_free(texts[i]);
    }
    free(reader->memo);
    hst_array_free(&reader->processes);
    hst_sorter_free(&reader->marks);
    hst_sorter_free(&reader->put_off);
    return rc;
}

static int read_chrome(struct hst_import *import)
{
    const struct hst_import_plan *plan = import->frame->plan;
    struct document document = {
        .reader = {.import = import,
                   .memo = calloc(1, sizeof(struct hst_memo)),
                   .marks = {.folder = plan->folder, .memory_bytes = plan->sort_bytes},
                   .put_off = {.folder = plan->folder, .memory_bytes = plan->sort_bytes},
                   .blank.depth = HST_DEPTH_UNKNOWN,
                   .last_ns = INT64_MIN},
        .stream = hst_json_stream_of(&import->frame->input, import->err),
    };
    int rc = document.reader.memo ? read_document(&document) : hst_fail_memory(import->err);
    if (rc == 0)
        rc = hst_chrome_take_put_off(&document.reader);
    if (rc == 0)
        rc = hst_chrome_pair_marks(&document.reader);
    if (import->frame->first_ns >= HST_DATE_NS) /* Whatever base the file names. */
        import->base_ns = 0;
    return close_reader(&document.reader, rc);
}

/* Folded stacks may start with a bracket too, as in "[unknown];main 3". */
static bool recognises(const struct hst_import *import)
{
    const char *first = import->head + strspn(import->head, SPACES);
    if (*first != '[' && *first != '{')
        return false;
    const char *second = first + 1 + strspn(first + 1, GAP);
    return !*second || strchr(*first == '[' ? "{]\"" : "}\"", *second);
}

const struct hst_importer hst_importer_chrome = {
    .name = "chrome",
    .description = "Chrome trace JSON",
    .recognises = recognises,
    .read = read_chrome,
};
