/*
 * Pairing begins with ends.
 *
 * (1) Marks are sorted by group and then by time, so only one group's begins are open at once.
 * (2) Each open begin is in two lists: that of its group, and that of its name. So an end finds
 *     the innermost of either at once, however many never close.
 */
#include "query/formats/import/chrome/reader.h"

#include "query/formats/import/frame/packed_event.h"
#include "store/base/map.h"

enum {
    OPEN_BYTES_MAX = 128 << 20,
    SAME_PROCESS_TRIES = 64,
};

struct open_span {
    struct open_span *outer, *inner, *outer_of_name;
    struct name_list *name;
    int64_t start_ns;
    uint32_t process, size;
    char packed[];
};

struct name_list {
    uint64_t hash;
    struct open_span *innermost;
};

struct pairing {
    struct hst_chrome_reader *reader;
    struct open_span *innermost;
    size_t open_bytes;
    struct hst_map names;
    struct hst_arena arena;
};

int hst_chrome_add_mark(struct hst_chrome_reader *reader, int64_t group, int64_t rest,
                        struct hst_chrome_mark mark, const struct hst_trace_event *event)
{
    struct hst_sort_key key = {{group, event->start_ns, rest}};
    struct hst_chrome_mark *room = hst_sort_packed_event(&reader->marks, key, sizeof(mark), event);
    if (!room) {
        *reader->import->err = reader->marks.failure;
        return hst_error_code(reader->import->err);
    }
    *room = mark;
    return 0;
}

static struct name_list *list_of_name(struct pairing *pairing, uint64_t hash)
{
    struct name_list *list = hst_map_get(&pairing->names, &hash, sizeof(hash));
    if (list || !(list = hst_arena_alloc(&pairing->arena, sizeof(*list))))
        return list;
    list->hash = hash;
    return hst_map_put(&pairing->names, &list->hash, sizeof(hash), list) ? list : NULL;
}

static int begin(struct pairing *pairing, const struct hst_sorted *record)
{
    struct hst_error *err = pairing->reader->import->err;
    const struct hst_chrome_mark *mark = record->data;
    size_t size = record->size - sizeof(*mark);
    if ((pairing->open_bytes += sizeof(struct open_span) + size) > OPEN_BYTES_MAX)
        return hst_fail(
            err, HST_EINVAL,
            "the spans that are open at once on one thread are over the limit of %d MiB",
            OPEN_BYTES_MAX >> 20);
    struct name_list *name = list_of_name(pairing, mark->name_hash);
    struct open_span *span = name ? malloc(sizeof(*span) + size) : NULL;
    if (!span)
        return hst_fail_memory(err);
    *span = (struct open_span){.outer = pairing->innermost,
                               .outer_of_name = name->innermost,
                               .name = name,
                               .start_ns = record->key.of[1],
                               .process = mark->process,
                               .size = (uint32_t)size};
    memcpy(span->packed, mark + 1, size);
    if (span->outer)
        span->outer->inner = span;
    pairing->innermost = name->innermost = span;
    return 0;
}

/* `link` is the pointer to it in the list of its name. */
static void remove_span(struct pairing *pairing, struct open_span **link)
{
    struct open_span *span = *link;
    *link = span->outer_of_name;
    *(span->inner ? &span->inner->outer : &pairing->innermost) = span->outer;
    if (span->outer)
        span->outer->inner = span->inner;
    pairing->open_bytes -= sizeof(*span) + span->size;
    free(span);
}

/* Async ids are global, but processes often count theirs from 0. So their own begins come first. */
static struct open_span **find_begin(struct pairing *pairing, const struct hst_chrome_mark *end)
{
    if (!end->has_name)
        return pairing->innermost ? &pairing->innermost->name->innermost : NULL;
    struct name_list *name = hst_map_get(&pairing->names, &end->name_hash, sizeof(end->name_hash));
    if (!name || !name->innermost)
        return NULL;
    struct open_span **link = &name->innermost;
    for (int i = 0; *link && i < SAME_PROCESS_TRIES; i++, link = &(*link)->outer_of_name)
        if ((*link)->process == end->process)
            return link;
    return &name->innermost;
}

static struct hst_json_value scan_args(struct hst_buffer *copy, const char *args)
{
    struct hst_json_value value = {0};
    copy->size = 0;
    hst_buffer_add_text(copy, args);
    hst_buffer_add(copy, &(uint64_t[2]){0}, 2 * sizeof(uint64_t));
    const char *text = (const char *)copy->data;
    if (!copy->failed && *args == '{')
        hst_json_scan_value(&(struct hst_json_scanner){.end = text + strlen(args)}, text, &value);
    return value;
}

/* The members of both. Where both have a key, or one is no object, the end's stands. */
static const char *merged_args(struct hst_chrome_reader *reader, const char *first,
                               const char *last)
{
    if (!first || !last)
        return last ?: first;
    struct hst_json_value before = scan_args(&reader->name, first);
    struct hst_json_value after = scan_args(&reader->other, last);
    if (!before.type || !after.type)
        return last;
    struct hst_map replaced = {0};
    struct hst_json_value key;
    struct hst_json_value value;
    for (const char *at = NULL; hst_json_next_member(&after, &at, &key, &value);)
        if (!hst_map_get(&replaced, key.text, key.size))
            reader->args.failed |= !hst_map_put(&replaced, key.text, key.size, &replaced);

    reader->args.size = 0;
    hst_buffer_add_char(&reader->args, '{');
    for (const char *at = NULL; hst_json_next_member(&before, &at, &key, &value);) {
        if (!hst_map_get(&replaced, key.text, key.size)) {
            hst_buffer_add(&reader->args, key.text - 1, (size_t)(at - key.text) + 1);
            hst_buffer_add_char(&reader->args, ',');
        }
    }
    hst_map_free(&replaced);
    hst_buffer_add_text(&reader->args, last + 1);
    return hst_chrome_args_if_fit(reader);
}

static int end(struct pairing *pairing, const struct hst_sorted *record)
{
    struct hst_import *import = pairing->reader->import;
    const struct hst_chrome_mark *mark = record->data;
    struct open_span **link = find_begin(pairing, mark);
    if (!link) {
        hst_import_skip(import, "unmatched_end", "ends with no begin open", 1);
        return 0;
    }
    struct hst_trace_event span;
    struct hst_trace_event ending;
    hst_unpack_event((*link)->packed, &span);
    hst_unpack_event(mark + 1, &ending);
    span.start_ns = (*link)->start_ns;
    span.duration_ns = hst_subtract(record->key.of[1], span.start_ns);
    span.tid = ending.tid;
    span.outcome = ending.outcome ?: span.outcome;
    span.args = merged_args(pairing->reader, span.args, ending.args);
    int rc = hst_import_event(import, &span);
    remove_span(pairing, link);
    return rc;
}

/* After a failure, which it passes on, it only frees them. */
static int leave_unfinished(struct pairing *pairing, int rc)
{
    struct hst_import *import = pairing->reader->import;
    while (pairing->innermost) {
        struct hst_trace_event span;
        hst_unpack_event(pairing->innermost->packed, &span);
        span.type = HST_EVENT_UNFINISHED;
        span.start_ns = pairing->innermost->start_ns;
        span.duration_ns = hst_subtract(pairing->reader->last_ns, span.start_ns);
        rc = rc < 0 ? rc : hst_import_event(import, &span);
        hst_import_skip(import, "unclosed_begin",
                        "begins with no end; they are kept as unfinished, but are no calls", 1);
        remove_span(pairing, &pairing->innermost->name->innermost);
    }
    return rc;
}

int hst_chrome_pair_marks(struct hst_chrome_reader *reader)
{
    struct pairing pairing = {.reader = reader};
    struct hst_sorted record;
    int64_t group = 0;
    int rc = 0;
    while (rc == 0 && (rc = hst_sorter_next(&reader->marks, &record, reader->import->err)) > 0) {
        rc = record.key.of[0] == group ? 0 : leave_unfinished(&pairing, 0);
        group = record.key.of[0];
        const struct hst_chrome_mark *mark = record.data;
        if (rc == 0)
            rc = mark->is_end ? end(&pairing, &record) : begin(&pairing, &record);
    }
    rc = leave_unfinished(&pairing, rc);
    hst_map_free(&pairing.names);
    hst_arena_free(&pairing.arena);
    return rc;
}
