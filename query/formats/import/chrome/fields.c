/* From the members of a Chrome event to our track, series, id and args. */
#include "query/formats/import/chrome/reader.h"

#include "store/base/text.h"

#include <errno.h>

/* The tools that write a null or a boolean for a name are in Python, so it is spelt their way. */
const char *hst_chrome_text(struct hst_buffer *buffer, const struct hst_json_value *value)
{
    static const char *const words[] = {"", "None", "False", "True", "NaN"};
    buffer->size = 0;
    char *room = value->type < HST_JSON_NUMBER || value->is_rough
                     ? NULL
                     : (char *)hst_buffer_room(buffer, value->size + 1);
    if (room) {
        buffer->size = value->size;
        room[value->size] = '\0';
        return memcpy(room, value->text, value->size);
    }
    if (value->type < HST_JSON_NUMBER)
        hst_buffer_add_text(buffer, words[value->type]);
    else if (value->type == HST_JSON_STRING)
        hst_json_add_decoded(buffer, value);
    else
        hst_json_add_tidy(buffer, value);
    return hst_buffer_text(buffer);
}

static const char *id_text(struct hst_buffer *buffer, const struct hst_json_value *id)
{
    return id->type > HST_JSON_NULL ? hst_chrome_text(buffer, id) : NULL;
}

int hst_chrome_find_track(struct hst_chrome_reader *reader, const struct hst_chrome_event *source,
                          struct hst_import_track **out)
{
    uintptr_t process = *hst_recall(reader->memo, HST_MEMO_PROCESS, 0, &source->pid);
    if (process &&
        (*out = (void *)*hst_recall(reader->memo, HST_MEMO_TRACK, process, &source->tid)))
        return 0;
    int rc = hst_import_track(reader->import, id_text(&reader->name, &source->pid),
                              id_text(&reader->other, &source->tid), out);
    if (rc < 0)
        return rc;
    process = (uintptr_t)(*out)->process->number;
    *hst_recall(reader->memo, HST_MEMO_PROCESS, 0, &source->pid) = process;
    *hst_recall(reader->memo, HST_MEMO_TRACK, process, &source->tid) = (uintptr_t)*out;
    return 0;
}

int hst_chrome_name_event(struct hst_chrome_reader *reader, const struct hst_json_value *name,
                          enum hst_op_kind kind, struct hst_trace_event *event)
{
    uintptr_t *known =
        hst_recall(reader->memo, HST_MEMO_NAME, (uint64_t)event->type << 8 | kind, name);
    if ((event->series = (uint32_t)*known))
        return 0;
    int rc = hst_import_name(reader->import, event->type, kind,
                             hst_chrome_text(&reader->name, name), &event->series);
    *known = event->series;
    return rc;
}

bool hst_chrome_identify(struct hst_chrome_reader *reader, const struct hst_json_value *id,
                         const struct hst_chrome_event *source, struct hst_trace_event *event)
{
    struct hst_json_value local = {0};
    struct hst_json_value chosen = *id;
    if (!chosen.type && source->rare.id2.type) {
        local = hst_json_member(&source->rare.id2, "local");
        chosen = local.type ? local : hst_json_member(&source->rare.id2, "global");
    }
    const char *text = id_text(&reader->id, &chosen);
    bool is_decimal =
        text && *text && !text[strspn(text, "0123456789")] && (*text != '0' || !text[1]);
    errno = 0;
    uint64_t number = is_decimal ? strtoull(text, NULL, 10) : 0;
    event->id = (struct hst_optional){.value = (int64_t)number, .present = is_decimal && !errno};
    event->id_text = event->id.present ? NULL : text;
    return local.type;
}

const char *hst_chrome_args_if_fit(struct hst_chrome_reader *reader)
{
    if (reader->args.size <= HST_EVENT_TEXT_MAX)
        return hst_buffer_text(&reader->args);
    hst_import_skip(reader->import, "long_args", "args over 1 MiB; their events are kept", 1);
    return NULL;
}

const char *hst_chrome_args(struct hst_chrome_reader *reader, const struct hst_json_value *args)
{
    if (args->type <= HST_JSON_NULL)
        return NULL;
    reader->args.size = 0;
    hst_json_add_tidy(&reader->args, args);
    bool is_empty = args->type == HST_JSON_OBJECT && reader->args.size == strlen("{}");
    return is_empty ? NULL : hst_chrome_args_if_fit(reader);
}

int hst_chrome_labelled_series(struct hst_chrome_reader *reader, struct hst_series series,
                               const struct hst_json_value *given, struct hst_labels *labels,
                               uint32_t *number)
{
    struct hst_error *err = reader->import->err;
    if (given->type &&
        hst_labels_parse_json(hst_chrome_text(&reader->other, given), labels, err) < 0)
        return hst_fail_in(err, "hst_labels");
    reader->other.size = 0;
    hst_labels_add_json(&reader->other, labels);
    series.labels = hst_buffer_text(&reader->other);
    return hst_import_series(reader->import, &series, number);
}
