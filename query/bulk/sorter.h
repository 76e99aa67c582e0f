/*
 * Sorting any number of records in bounded memory.
 *
 * (1) Records come back in the order of their keys, and equal ones in the order they were added.
 * (2) What does not fit goes to a file with no name.
 * (3) A failure to add sticks, and is what hst_sorter_next returns.
 */
#pragma once

#include "store/base/array.h"
#include "store/base/bytes.h"
#include "store/base/error.h"

#include <stdio.h>

enum { HST_SORT_KEYS = 4 };

struct hst_sort_key {
    int64_t of[HST_SORT_KEYS]; /* The first decides most. */
};

struct hst_sorted {
    struct hst_sort_key key;
    void *data; /* Aligned to 8 bytes, and good until the next call. */
    size_t size;
};

/* The records that are in memory. */
struct hst_sort_lot {
    HST_ARRAY(struct hst_sort_entry) entries, spare;
    struct hst_buffer data;
};

/* All zeros is an empty sorter. */
struct hst_sorter {
    size_t memory_bytes; /* 0 means 16 MiB. */
    const char *folder;  /* For the file. NULL means TMPDIR, or else /var/tmp. */

    struct hst_sort_lot lot;
    struct hst_sort_file *file;
    bool is_reading;
    size_t taken;
    struct hst_error failure;
};

/* Gives room for the record's data, to be filled at once. NULL after a failure. */
void *hst_sorter_add(struct hst_sorter *sorter, struct hst_sort_key key, size_t size);
/* Returns 1, 0 at the end, or an error. Nothing may be added after the first call. */
int hst_sorter_next(struct hst_sorter *sorter, struct hst_sorted *out, struct hst_error *err);
/* Leaves it empty, and ready to be filled again. */
void hst_sorter_free(struct hst_sorter *sorter);

/* Adds a record whose data is a copy of a value. */
#define hst_sorter_put(sorter, key, value)                                                         \
    ({                                                                                             \
        void *room_ = hst_sorter_add(sorter, key, sizeof(value));                                  \
        if (room_)                                                                                 \
            memcpy(room_, &(value), sizeof(value));                                                \
        (void)0;                                                                                   \
    })
