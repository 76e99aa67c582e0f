/*
 * MSPTI gives the start and the end of a range as two records with one id. A marker that was given
 * a stream has those again from the device, later, and with no name. They are put together here.
 */
#include "recorder/adapters/drain.h"
#include "recorder/adapters/mspti/records.h"
#include "store/base/map.h"
#include "store/model/series.h"

#include <stdlib.h>
#include <string.h>

enum { HOST, DEVICE, SIDES };
enum { OPEN_BYTES_MAX = 16 << 20 };

struct open_marker {
    uint64_t id;
    uint64_t start_ns[SIDES]; /* 0 until it has come. */
    bool awaits[SIDES];
    uint32_t thread;
    size_t size;
    struct open_marker *next, **link;
    char texts[]; /* The name and the labels, each with a NUL. */
};

static struct hst_map by_id;
static struct open_marker *markers;
static size_t open_bytes;

static void forget(struct open_marker *marker)
{
    hst_map_remove(&by_id, &marker->id, sizeof(marker->id));
    if ((*marker->link = marker->next))
        marker->next->link = marker->link;
    open_bytes -= marker->size;
    free(marker);
}

void hst_mspti_forget_markers(void)
{
    for (struct open_marker *marker = markers, *next; marker; marker = next) {
        next = marker->next;
        forget(marker);
    }
}

static void spell_texts(struct hst_buffer *texts, const struct mspti_marker *record)
{
    const char *name = record->name ? record->name : "";
    hst_buffer_add(texts, name, strnlen(name, HST_NAME_MAX));
    hst_buffer_add_char(texts, '\0');
    if (record->domain && strcmp(record->domain, "default") != 0)
        hst_adapter_spell_domain(texts, record->domain);
    hst_buffer_add_char(texts, '\0');
}

/* NULL if there is no room. */
static struct open_marker *open_marker(const struct mspti_marker *record)
{
    struct hst_buffer texts = {0};
    spell_texts(&texts, record);
    size_t size = sizeof(struct open_marker) + texts.size;
    struct open_marker *marker =
        !texts.failed && open_bytes + size <= OPEN_BYTES_MAX ? malloc(size) : NULL;
    if (marker) {
        *marker = (struct open_marker){
            .id = record->id,
            .awaits = {!record->is_from_device, record->flags & MSPTI_MARKS_STREAM},
            .size = size,
            .next = markers,
            .link = &markers,
        };
        memcpy(marker->texts, texts.data, texts.size);
    }
    hst_buffer_free(&texts);
    if (!marker || !hst_map_put(&by_id, &marker->id, sizeof(marker->id), marker)) {
        free(marker);
        return NULL;
    }
    if (markers)
        markers->link = &marker->next;
    open_bytes += size;
    return markers = marker;
}

/* The device's side has a name of its own, so that its times are never mixed with the host's. */
static void record_side(const struct open_marker *marker, const struct mspti_marker *last)
{
    struct hst_activity activity =
        hst_drained(HST_ACTIVITY_MARKER, marker->texts, marker->start_ns[!!last->is_from_device],
                    last->time_ns);
    activity.flags |= last->flags & MSPTI_MARKS_INSTANT ? HST_ACTIVITY_INSTANT : HST_ACTIVITY_ASYNC;
    activity.labels = marker->texts + strlen(marker->texts) + 1;
    activity.id = marker->id;
    if (!last->is_from_device) {
        activity.tid = marker->thread;
        hst_recorder->record(&activity);
        return;
    }
    struct hst_buffer name = {0};
    hst_buffer_printf(&name, "%s (device)", *marker->texts ? marker->texts : "(unnamed)");
    activity.name = hst_buffer_text(&name);
    hst_record_on_device(&activity, last->process_or_device, last->thread_or_stream, NULL, 0);
    hst_buffer_free(&name);
}

void hst_mspti_decode_marker(const struct mspti_marker *record)
{
    uint64_t id = record->id;
    struct open_marker *marker = hst_map_get(&by_id, &id, sizeof(id));
    int side = record->is_from_device ? DEVICE : HOST;
    if (record->flags & (MSPTI_MARKS_START | MSPTI_MARKS_INSTANT)) {
        if (!marker && !(marker = open_marker(record))) {
            /* A range is counted as lost when its end finds no start. */
            hst_recorder->dropped(!(record->flags & MSPTI_MARKS_START));
            return;
        }
        marker->start_ns[side] = record->time_ns;
        if (side == HOST)
            marker->thread = record->thread_or_stream;
    }
    if (!(record->flags & (MSPTI_MARKS_END | MSPTI_MARKS_INSTANT)))
        return;
    if (!marker) {
        hst_recorder->count_invalid(1);
        return;
    }
    record_side(marker, record);
    marker->awaits[side] = false;
    if (!marker->awaits[HOST] && !marker->awaits[DEVICE])
        forget(marker);
}
