#include "query/bulk/sorter_file.h"

#include "store/base/numbers.h"

enum { DEFAULT_BYTES = 16 << 20 };

static size_t budget(const struct hst_sorter *sorter)
{
    return sorter->memory_bytes ?: DEFAULT_BYTES;
}

/* Events come nearly in order, so most merges move only the few entries where the halves meet. */
static void merge(const struct hst_sort_entry *left, struct hst_sort_entry *right,
                  const struct hst_sort_entry *end, struct hst_sort_entry *spare)
{
    struct hst_sort_entry *to = right;
    while (to > left && hst_sort_compare(&to[-1].key, &right->key) > 0)
        to--;
    const struct hst_sort_entry *spare_end = spare + (right - to);
    for (ptrdiff_t i = 0; i < right - to; i++)
        spare[i] = to[i];
    while (spare < spare_end)
        *to++ = right < end && hst_sort_compare(&right->key, &spare->key) < 0 ? *right++ : *spare++;
}

/* Halves are finished one at a time, so small merges stay in the cache. */
static void sort(struct hst_sort_entry *entries, size_t count, /* NOLINT(misc-no-recursion) */
                 struct hst_sort_entry *spare)
{
    enum { FEW = 12 };
    if (count > FEW) {
        sort(entries, count / 2, spare);
        sort(entries + count / 2, count - count / 2, spare);
        merge(entries, entries + count / 2, entries + count, spare);
        return;
    }
    for (size_t i = 1; i < count; i++) {
        struct hst_sort_entry moved = entries[i];
        size_t at = i;
        for (; at && hst_sort_compare(&entries[at - 1].key, &moved.key) > 0; at--)
            entries[at] = entries[at - 1];
        entries[at] = moved;
    }
}

int hst_sort_lot_in_place(struct hst_sort_lot *lot, struct hst_error *err)
{
    if (!hst_array_reserve(&lot->spare, lot->entries.count / 2))
        return hst_fail_memory(err);
    sort(lot->entries.items, lot->entries.count, lot->spare.items);
    return 0;
}

void hst_sort_lot_free(struct hst_sort_lot *lot)
{
    hst_array_free(&lot->entries);
    hst_array_free(&lot->spare);
    hst_buffer_free(&lot->data);
}

void *hst_sorter_add(struct hst_sorter *sorter, struct hst_sort_key key, size_t size)
{
    struct hst_sort_lot *lot = &sorter->lot;
    size_t used = lot->entries.count * sizeof(struct hst_sort_entry) + lot->data.size;
    /* One lot is filled while another is written. */
    if (sorter->failure.code || (used * 2 >= budget(sorter) && hst_sort_file_write(sorter) < 0))
        return NULL;
    size_t padded = hst_sort_padded(size);
    uint8_t *room = size <= INT32_MAX ? hst_buffer_room(&lot->data, padded) : NULL;
    if (!room || !hst_array_reserve(&lot->entries, lot->entries.count + 1)) {
        (void)hst_fail_memory(&sorter->failure);
        return NULL;
    }
    lot->entries.items[lot->entries.count++] =
        (struct hst_sort_entry){key, (uint32_t)lot->data.size, (uint32_t)size};
    if (padded)
        memset(room + padded - sizeof(uint64_t), 0, sizeof(uint64_t));
    lot->data.size += padded;
    return room;
}

static int next_in_memory(struct hst_sorter *sorter, struct hst_sorted *out)
{
    if (sorter->taken == sorter->lot.entries.count)
        return 0;
    const struct hst_sort_entry *entry = &sorter->lot.entries.items[sorter->taken++];
    *out = (struct hst_sorted){entry->key, sorter->lot.data.data + entry->offset, entry->size};
    return 1;
}

int hst_sorter_next(struct hst_sorter *sorter, struct hst_sorted *out, struct hst_error *err)
{
    int rc = sorter->failure.code;
    if (rc == 0 && !sorter->is_reading)
        rc = sorter->file ? hst_sort_file_start_reading(sorter, budget(sorter))
                          : hst_sort_lot_in_place(&sorter->lot, &sorter->failure);
    sorter->is_reading = true;
    if (rc == 0)
        rc = sorter->file ? hst_sort_file_next(sorter, out) : next_in_memory(sorter, out);
    if (rc < 0)
        *err = sorter->failure;
    return rc;
}

void hst_sorter_free(struct hst_sorter *sorter)
{
    hst_sort_file_free(sorter->file);
    hst_sort_lot_free(&sorter->lot);
    *sorter = (struct hst_sorter){.memory_bytes = sorter->memory_bytes, .folder = sorter->folder};
}
