/* The processes and tracks of an imported file, numbered as they first appear. */
#include "query/formats/import/frame/frame.h"

enum { TRACKS_MAX = 250000, ID_BYTES_MAX = 32 << 20 };

/* A missing id differs from every text, the empty one too. */
static void add_id(struct hst_buffer *key, const char *id)
{
    hst_buffer_add_char(key, id ? '+' : '-');
    hst_buffer_add(key, id ?: "", strlen(id ?: "") + 1);
}

/* Files a new record of `size` bytes under the key in `scratch`. NULL after an error. */
static void *add_record(struct hst_import *import, struct hst_map *map, size_t size)
{
    struct hst_import_frame *frame = import->frame;
    struct hst_buffer *key = &frame->scratch;
    if (map->count >= TRACKS_MAX || (frame->id_bytes += key->size) > ID_BYTES_MAX) {
        hst_error_set(import->err, HST_EINVAL,
                      "a trace may have %d tracks, with ids of %d MiB in all", TRACKS_MAX,
                      ID_BYTES_MAX >> 20);
        return NULL;
    }
    void *record = hst_arena_alloc(&import->arena, size);
    const void *kept = key->failed ? NULL : hst_arena_copy(&import->arena, key->data, key->size);
    if (record && kept && hst_map_put(map, kept, key->size, record))
        return record;
    hst_error_set(import->err, HST_ENOMEM, "out of memory");
    return NULL;
}

static void *find_record(const struct hst_map *map, const struct hst_buffer *key)
{
    return key->failed ? NULL : hst_map_get(map, key->data, key->size);
}

int hst_import_process(struct hst_import *import, const char *pid, struct hst_virtual_process **out)
{
    struct hst_import_frame *frame = import->frame;
    hst_buffer_clear(&frame->scratch);
    add_id(&frame->scratch, pid);
    if ((*out = find_record(&frame->processes_by_id, &frame->scratch)))
        return 0;
    if (!(*out = add_record(import, &frame->processes_by_id, sizeof(**out))))
        return hst_error_code(import->err);
    (*out)->number = (int64_t)frame->processes.count + 1;
    (*out)->pid = hst_arena_text(&import->arena, pid);
    return hst_array_push(&frame->processes, *out) ? 0 : hst_fail_memory(import->err);
}

int hst_import_track(struct hst_import *import, const char *pid, const char *tid,
                     struct hst_import_track **out)
{
    struct hst_import_frame *frame = import->frame;
    struct hst_virtual_process *process;
    int rc = hst_import_process(import, pid, &process);
    if (rc < 0)
        return rc;
    add_id(&frame->scratch, tid);
    if ((*out = find_record(&frame->tracks_by_id, &frame->scratch)))
        return 0;
    if (!(*out = add_record(import, &frame->tracks_by_id, sizeof(**out))))
        return hst_error_code(import->err);
    (*out)->process = process;
    (*out)->track = (struct hst_virtual_track){.number = (int64_t)frame->tracks.count + 1,
                                               .process = process->number,
                                               .tid = hst_arena_text(&import->arena, tid)};
    return hst_array_push(&frame->tracks, *out) ? 0 : hst_fail_memory(import->err);
}

int hst_import_declare_tracks(struct hst_import *import, struct hst_snapshot *snapshot)
{
    hst_array_each (process, &import->frame->processes)
        if (hst_snapshot_add_process(snapshot, *process) < 0)
            return hst_fail_memory(import->err);
    hst_array_each (track, &import->frame->tracks)
        if (hst_snapshot_add_track(snapshot, &(*track)->track) < 0)
            return hst_fail_memory(import->err);
    return 0;
}
