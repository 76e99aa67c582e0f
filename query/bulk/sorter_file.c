/*
 * The file is a row of sorted parts, and one heap merges them all. A record in it is a head, its
 * key up to the last number that is not 0, and its data.
 */
#include "query/bulk/sorter_file.h"

#include "query/bulk/ahead.h"
#include "store/base/numbers.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

enum { WRITE_BYTES = 256 << 10, READ_BYTES_MIN = 4096, READ_BYTES_MAX = 64 << 10 };

struct head {
    uint32_t size, keys;
};

enum { HEAD_AND_KEY_MAX = sizeof(struct head) + sizeof(struct hst_sort_key) };

struct part {
    struct hst_sort_key first; /* Of the record at `at`, which takes `first_bytes`. */
    size_t at, first_bytes;
    off_t next, end; /* What is still in the file. */
    struct hst_buffer read;
};

struct hst_sort_file {
    int fd;
    const char *folder, *hint;

    /* These belong to the thread that writes, while there is one. */
    struct hst_sort_lot lot;
    struct hst_buffer unwritten;
    off_t size;
    HST_ARRAY(struct part) parts;
    struct hst_error failure;
    bool has_writer;
    pthread_t writer;

    HST_ARRAY(struct part *) heap;
    size_t read_bytes;
    struct hst_ahead merging;
    struct hst_reader merged; /* The caller's. `merging` keeps it from the others' cache lines. */
};

static int fail_file(const struct hst_sort_file *file, struct hst_error *err)
{
    return hst_fail_errno(err, "cannot sort in %s%s", file->folder, file->hint);
}

static int open_file(struct hst_sorter *sorter)
{
    struct hst_sort_file *file = sorter->file = calloc(1, sizeof(*file));
    if (!file)
        return hst_fail_memory(&sorter->failure);
    /* /tmp is often in memory. */
    const char *given = sorter->folder ?: getenv("TMPDIR");
    file->folder = given && *given ? given : access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
    file->hint = sorter->folder ? "" : " (TMPDIR chooses the folder)";
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%s/hindstat-sort-XXXXXX", file->folder);
    if ((file->fd = mkostemp(path, O_CLOEXEC)) < 0)
        return fail_file(file, &sorter->failure);
    unlink(path);
    return 0;
}

static int flush(struct hst_sort_file *file)
{
    struct hst_buffer *bytes = &file->unwritten;
    for (size_t done = 0; done < bytes->size;) {
        ssize_t written = write(file->fd, bytes->data + done, bytes->size - done);
        if (written < 0)
            return fail_file(file, &file->failure);
        done += (size_t)written;
    }
    file->size += (off_t)bytes->size;
    bytes->size = 0;
    return 0;
}

static int write_record(struct hst_sort_file *file, const struct hst_sort_entry *entry)
{
    size_t data_bytes = hst_sort_padded(entry->size);
    uint8_t *at = hst_buffer_room(&file->unwritten, HEAD_AND_KEY_MAX + data_bytes);
    if (!at)
        return hst_fail_memory(&file->failure);
    struct head head = {entry->size, HST_SORT_KEYS};
    while (head.keys && !entry->key.of[head.keys - 1])
        head.keys--;
    size_t data_at = sizeof(head) + head.keys * sizeof(int64_t);
    memcpy(mempcpy(at, &head, sizeof(head)), &entry->key, sizeof(entry->key));
    memcpy(at + data_at, file->lot.data.data + entry->offset, data_bytes);
    file->unwritten.size += data_at + data_bytes;
    return file->unwritten.size < WRITE_BYTES ? 0 : flush(file);
}

static void *write_lot(void *context)
{
    struct hst_sort_file *file = context;
    struct hst_sort_lot *lot = &file->lot;
    struct part part = {.next = file->size};
    int rc = hst_sort_lot_in_place(lot, &file->failure);
    for (size_t i = 0; rc == 0 && i < lot->entries.count; i++)
        rc = write_record(file, &lot->entries.items[i]);
    if (rc == 0 && flush(file) == 0 && (part.end = file->size) > part.next &&
        !hst_array_push(&file->parts, part))
        (void)hst_fail_memory(&file->failure);
    lot->entries.count = lot->data.size = 0;
    return NULL;
}

static void wait_for_writer(struct hst_sort_file *file)
{
    if (file->has_writer)
        pthread_join(file->writer, NULL);
    file->has_writer = false;
}

static int finish_writing(struct hst_sorter *sorter)
{
    wait_for_writer(sorter->file);
    sorter->failure = sorter->file->failure;
    return sorter->failure.code;
}

int hst_sort_file_write(struct hst_sorter *sorter)
{
    int rc = sorter->file ? finish_writing(sorter) : open_file(sorter);
    if (rc < 0)
        return rc;
    struct hst_sort_file *file = sorter->file;
    struct hst_sort_lot emptied = {.entries = file->lot.entries, .data = file->lot.data};
    file->lot.entries = sorter->lot.entries;
    file->lot.data = sorter->lot.data; /* The spare entries stay with the thread that sorts. */
    sorter->lot = emptied;
    if (!(file->has_writer = pthread_create(&file->writer, NULL, write_lot, file) == 0))
        write_lot(file);
    return 0;
}

/* Returns the bytes that the record takes. Only its head and key need be there. */
static inline size_t read_record(const uint8_t *at, struct hst_sorted *out)
{
    const struct head *head = (const void *)at;
    const int64_t *keys = (const void *)(head + 1);
    for (uint32_t i = 0; i < HST_SORT_KEYS; i++)
        out->key.of[i] = i < head->keys ? keys[i] : 0;
    out->data = (void *)(keys + head->keys);
    out->size = head->size;
    return sizeof(*head) + head->keys * sizeof(*keys) + hst_sort_padded(head->size);
}

/* Makes sure that `size` bytes lie at `part->at`, or all that the part has left. */
static int fill(struct hst_sort_file *file, struct part *part, size_t size, struct hst_error *err)
{
    struct hst_buffer *read = &part->read;
    size_t left = read->size - part->at;
    if (left >= size)
        return 0;
    if (left)
        memmove(read->data, read->data + part->at, left);
    read->size = left;
    part->at = 0;
    size_t wanted =
        HST_MIN(HST_MAX(file->read_bytes, size) - left, (size_t)(part->end - part->next));
    uint8_t *room = hst_buffer_room(read, wanted);
    if (!room)
        return hst_fail_memory(err);
    errno = EIO; /* For a file that ends too soon. */
    if (pread(file->fd, room, wanted, part->next) != (ssize_t)wanted)
        return fail_file(file, err);
    read->size += wanted;
    part->next += (off_t)wanted;
    return 0;
}

static int load_first(struct hst_sort_file *file, struct part *part, struct hst_error *err)
{
    int rc = fill(file, part, HEAD_AND_KEY_MAX, err);
    if (rc < 0)
        return rc;
    struct hst_sorted record;
    part->first_bytes = read_record(part->read.data + part->at, &record);
    part->first = record.key;
    return 0;
}

static inline bool precedes(const struct part *a, const struct part *b)
{
    int order = hst_sort_compare(&a->first, &b->first);
    return order ? order < 0 : a < b;
}

static void sift_down(struct hst_sort_file *file, size_t at)
{
    struct part **heap = file->heap.items;
    for (size_t child; (child = 2 * at + 1) < file->heap.count; at = child) {
        child += child + 1 < file->heap.count && precedes(heap[child + 1], heap[child]);
        if (precedes(heap[at], heap[child]))
            return;
        struct part *later = heap[at];
        heap[at] = heap[child];
        heap[child] = later;
    }
}

static int merge_some(void *context, struct hst_buffer *batch, struct hst_error *err)
{
    struct hst_sort_file *file = context;
    int rc = 0;
    while (rc == 0 && file->heap.count && batch->size < HST_AHEAD_BYTES && !batch->failed) {
        struct part *part = file->heap.items[0];
        if ((rc = fill(file, part, part->first_bytes, err)) < 0)
            return rc;
        hst_buffer_add(batch, part->read.data + part->at, part->first_bytes);
        part->at += part->first_bytes;
        if (part->at < part->read.size || part->next < part->end) {
            rc = load_first(file, part, err);
        } else {
            hst_buffer_free(&part->read);
            file->heap.items[0] = file->heap.items[--file->heap.count];
        }
        sift_down(file, 0);
    }
    return rc;
}

int hst_sort_file_start_reading(struct hst_sorter *sorter, size_t memory_bytes)
{
    struct hst_sort_file *file = sorter->file;
    int rc = hst_sort_file_write(sorter);
    hst_sort_lot_free(&sorter->lot);
    if (rc < 0 || (rc = finish_writing(sorter)) < 0)
        return rc;
    hst_sort_lot_free(&file->lot);
    hst_buffer_free(&file->unwritten);

    /* Most parts of a long trace wait long for their turn, so each starts with a small read. */
    file->read_bytes = 0;
    hst_array_each (part, &file->parts) {
        if ((rc = load_first(file, part, &sorter->failure)) < 0)
            return rc;
        if (!hst_array_push(&file->heap, part))
            return hst_fail_memory(&sorter->failure);
    }
    for (size_t i = file->heap.count; i-- > 0;)
        sift_down(file, i);
    size_t share = memory_bytes / HST_MAX(file->parts.count, 1);
    file->read_bytes = HST_MAX(HST_MIN(share, READ_BYTES_MAX), READ_BYTES_MIN);
    file->merging = (struct hst_ahead){.make = merge_some, .context = file};
    return 0;
}

int hst_sort_file_next(struct hst_sorter *sorter, struct hst_sorted *out)
{
    struct hst_reader *merged = &sorter->file->merged;
    int rc = merged->at < merged->end
                 ? 1
                 : hst_ahead_next(&sorter->file->merging, merged, &sorter->failure);
    if (rc > 0)
        merged->at += read_record(merged->at, out);
    return rc;
}

void hst_sort_file_free(struct hst_sort_file *file)
{
    if (!file)
        return;
    wait_for_writer(file);
    hst_ahead_stop(&file->merging);
    hst_sort_lot_free(&file->lot);
    hst_buffer_free(&file->unwritten);
    hst_array_each (part, &file->parts)
        hst_buffer_free(&part->read);
    hst_array_free(&file->parts);
    hst_array_free(&file->heap);
    if (file->fd >= 0)
        close(file->fd);
    free(file);
}
