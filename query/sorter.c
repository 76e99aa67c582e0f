/* The file is a row of sorted parts, each a row of entries with their data. One heap merges all. */
#include "query/sorter.h"

#include "store/base/numbers.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

enum { DEFAULT_BYTES = 16 << 20, READ_BYTES_MIN = 4096, READ_BYTES_MAX = 256 << 10 };

struct hst_sort_entry {
    struct hst_sort_key key;
    uint32_t offset, size;
};

struct hst_sorted_part {
    struct hst_sort_entry first; /* Of those not yet taken. Its data lies at `at`. */
    off_t next, end;             /* What is still in the file. */
    struct hst_buffer read;
    size_t at;
};

static size_t padded(size_t size)
{
    return (size + 7) & ~(size_t)7;
}

static size_t budget(const struct hst_sorter *sorter)
{
    return sorter->memory_bytes ?: DEFAULT_BYTES;
}

static inline int compare(const struct hst_sort_entry *a, const struct hst_sort_entry *b)
{
    for (int i = 0; i < HST_SORT_KEYS; i++)
        if (a->key.of[i] != b->key.of[i])
            return a->key.of[i] < b->key.of[i] ? -1 : 1;
    return 0;
}

/* Events come nearly in order, so most merges move only the few entries where the halves meet. */
static void merge(const struct hst_sort_entry *left, struct hst_sort_entry *right,
                  const struct hst_sort_entry *end, struct hst_sort_entry *spare)
{
    struct hst_sort_entry *to = right;
    while (to > left && compare(to - 1, right) > 0)
        to--;
    const struct hst_sort_entry *spare_end = spare + (right - to);
    for (ptrdiff_t i = 0; i < right - to; i++)
        spare[i] = to[i];
    while (spare < spare_end)
        *to++ = right < end && compare(right, spare) < 0 ? *right++ : *spare++;
}

static int sort_entries(struct hst_sorter *sorter)
{
    struct hst_sort_entry *entries = sorter->entries.items;
    size_t count = sorter->entries.count;
    if (!hst_array_reserve(&sorter->spare, count))
        return hst_fail_memory(&sorter->failure);
    for (size_t width = 1; width < count; width *= 2)
        for (size_t at = 0; at + width < count; at += 2 * width)
            merge(entries + at, entries + at + width, entries + HST_MIN(at + 2 * width, count),
                  sorter->spare.items);
    return 0;
}

/* /tmp is often in memory. */
static const char *folder(const struct hst_sorter *sorter)
{
    const char *given = sorter->folder ?: getenv("TMPDIR");
    return given && *given ? given : access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
}

static int fail_file(struct hst_sorter *sorter)
{
    return hst_fail_errno(&sorter->failure, "cannot sort in %s%s", folder(sorter),
                          sorter->folder ? "" : " (TMPDIR chooses the folder)");
}

static int open_file(struct hst_sorter *sorter)
{
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%s/hindstat-sort-XXXXXX", folder(sorter));
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0)
        return fail_file(sorter);
    unlink(path);
    if ((sorter->file = fdopen(fd, "w+")))
        return 0;
    close(fd);
    return hst_fail_memory(&sorter->failure);
}

static int spill(struct hst_sorter *sorter)
{
    int rc = sorter->file ? 0 : open_file(sorter);
    if (rc < 0 || (rc = sort_entries(sorter)) < 0)
        return rc;
    struct hst_sorted_part part = {.next = ftello(sorter->file)};
    hst_array_each (entry, &sorter->entries) {
        fwrite_unlocked(entry, sizeof(*entry), 1, sorter->file);
        fwrite_unlocked(sorter->data.data + entry->offset, 1, padded(entry->size), sorter->file);
    }
    if (fflush(sorter->file) != 0 || ferror(sorter->file))
        return fail_file(sorter);
    part.end = ftello(sorter->file);
    sorter->entries.count = sorter->data.size = 0;
    return hst_array_push(&sorter->parts, part) ? 0 : hst_fail_memory(&sorter->failure);
}

void *hst_sorter_add(struct hst_sorter *sorter, struct hst_sort_key key, size_t size)
{
    size_t used = sorter->entries.count * sizeof(struct hst_sort_entry) + sorter->data.size;
    if (sorter->failure.code || (used >= budget(sorter) && spill(sorter) < 0))
        return NULL;
    struct hst_sort_entry entry = {key, (uint32_t)sorter->data.size, (uint32_t)size};
    uint8_t *room = size <= INT32_MAX ? hst_buffer_room(&sorter->data, padded(size)) : NULL;
    if (!room || !hst_array_push(&sorter->entries, entry)) {
        (void)hst_fail_memory(&sorter->failure);
        return NULL;
    }
    memset(room + size, 0, padded(size) - size);
    sorter->data.size += padded(size);
    return room;
}

/* Makes sure that `size` bytes lie at `part->at`. */
static int fill(struct hst_sorter *sorter, struct hst_sorted_part *part, size_t size)
{
    struct hst_buffer *read = &part->read;
    size_t left = read->size - part->at;
    if (left >= size)
        return 0;
    if (left)
        memmove(read->data, read->data + part->at, left);
    read->size = left;
    part->at = 0;
    size_t share = HST_MIN(budget(sorter) / sorter->parts.count, READ_BYTES_MAX);
    size_t wanted = HST_MAX(HST_MAX(share, READ_BYTES_MIN), size) - left;
    wanted = HST_MIN(wanted, (size_t)(part->end - part->next));
    uint8_t *room = hst_buffer_room(read, wanted);
    if (!room)
        return hst_fail_memory(&sorter->failure);
    errno = EIO; /* For a file that ends too soon. */
    if (pread(fileno(sorter->file), room, wanted, part->next) != (ssize_t)wanted)
        return fail_file(sorter);
    read->size += wanted;
    part->next += (off_t)wanted;
    return 0;
}

static int load_first(struct hst_sorter *sorter, struct hst_sorted_part *part)
{
    int rc = fill(sorter, part, sizeof(part->first));
    if (rc < 0)
        return rc;
    memcpy(&part->first, part->read.data + part->at, sizeof(part->first));
    part->at += sizeof(part->first);
    return fill(sorter, part, padded(part->first.size));
}

static bool precedes(const struct hst_sorted_part *a, const struct hst_sorted_part *b)
{
    int order = compare(&a->first, &b->first);
    return order ? order < 0 : a->end < b->end;
}

static void sift_down(struct hst_sorter *sorter, size_t at)
{
    struct hst_sorted_part *heap = sorter->parts.items;
    for (size_t child; (child = 2 * at + 1) < sorter->parts.count; at = child) {
        child += child + 1 < sorter->parts.count && precedes(&heap[child + 1], &heap[child]);
        if (precedes(&heap[at], &heap[child]))
            return;
        struct hst_sorted_part later = heap[at];
        heap[at] = heap[child];
        heap[child] = later;
    }
}

static int start_merging(struct hst_sorter *sorter)
{
    int rc = spill(sorter);
    hst_array_free(&sorter->entries);
    hst_array_free(&sorter->spare);
    hst_buffer_free(&sorter->data);
    for (size_t i = sorter->parts.count; rc == 0 && i-- > 0;)
        if ((rc = load_first(sorter, &sorter->parts.items[i])) == 0)
            sift_down(sorter, i);
    return rc;
}

static int drop_first(struct hst_sorter *sorter)
{
    struct hst_sorted_part *part = sorter->parts.items;
    part->at += padded(part->first.size);
    int rc = 0;
    if (part->at < part->read.size || part->next < part->end) {
        rc = load_first(sorter, part);
    } else {
        hst_buffer_free(&part->read);
        *part = sorter->parts.items[--sorter->parts.count];
    }
    sift_down(sorter, 0);
    return rc;
}

int hst_sorter_next(struct hst_sorter *sorter, struct hst_sorted *out, struct hst_error *err)
{
    if (!sorter->failure.code && !sorter->is_reading)
        (sorter->file ? start_merging : sort_entries)(sorter);
    else if (!sorter->failure.code && sorter->parts.count)
        drop_first(sorter);
    sorter->is_reading = true;
    if (sorter->failure.code) {
        *err = sorter->failure;
        return hst_error_code(err);
    }
    if (sorter->parts.count) {
        const struct hst_sorted_part *part = sorter->parts.items;
        *out = (struct hst_sorted){part->first.key, part->read.data + part->at, part->first.size};
        return 1;
    }
    if (sorter->taken == sorter->entries.count)
        return 0;
    const struct hst_sort_entry *entry = &sorter->entries.items[sorter->taken++];
    *out = (struct hst_sorted){entry->key, sorter->data.data + entry->offset, entry->size};
    return 1;
}

void hst_sorter_free(struct hst_sorter *sorter)
{
    hst_array_each (part, &sorter->parts)
        hst_buffer_free(&part->read);
    hst_array_free(&sorter->parts);
    hst_array_free(&sorter->entries);
    hst_array_free(&sorter->spare);
    hst_buffer_free(&sorter->data);
    if (sorter->file)
        fclose(sorter->file);
    *sorter = (struct hst_sorter){.memory_bytes = sorter->memory_bytes, .folder = sorter->folder};
}
