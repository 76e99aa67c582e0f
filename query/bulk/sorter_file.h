/*
 * What a sorter has no room for. For use by sorter.c alone.
 *
 * Lots are sorted and written on another thread while the next is filled. In the end, another
 * thread merges them while the caller takes the records.
 */
#pragma once

#include "query/bulk/sorter.h"

struct hst_sort_entry {
    struct hst_sort_key key;
    uint32_t offset, size;
};

static inline size_t hst_sort_padded(size_t size)
{
    return (size + 7) & ~(size_t)7;
}

static inline int hst_sort_compare(const struct hst_sort_key *a, const struct hst_sort_key *b)
{
    for (int i = 0; i < HST_SORT_KEYS; i++)
        if (a->of[i] != b->of[i])
            return a->of[i] < b->of[i] ? -1 : 1;
    return 0;
}

int hst_sort_lot_in_place(struct hst_sort_lot *lot, struct hst_error *err);
void hst_sort_lot_free(struct hst_sort_lot *lot);

/* Each sets the sorter's `failure` if it fails. */

/* Takes the sorter's lot, and leaves it an empty one. */
int hst_sort_file_write(struct hst_sorter *sorter);
int hst_sort_file_start_reading(struct hst_sorter *sorter, size_t memory_bytes);
int hst_sort_file_next(struct hst_sorter *sorter, struct hst_sorted *out);
void hst_sort_file_free(struct hst_sort_file *file);
