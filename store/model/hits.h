/*
 * Where in its innermost function the samples of one stack fell.
 *
 * The blob has two varints for each address, in ascending order: its distance from the one before,
 * and its share. The shares have no common factor, and divide the row's weight among them. Samples
 * of equal weight, as a clock gives them, so take one byte to count.
 */
#pragma once

#include "store/base/array.h"
#include "store/base/bytes.h"

struct hst_hit {
    uint64_t address;
    int64_t weight; /* Not negative. */
};

typedef HST_ARRAY(struct hst_hit) hst_hit_list;

/* Sorts and merges `hits`, and replaces `blob`. Returns their weight, which saturates. */
int64_t hst_hits_encode(hst_hit_list *hits, struct hst_buffer *blob);
/* Appends to `hits`. Returns 0, HST_ENOMEM or HST_EFORMAT. */
int hst_hits_decode(const void *blob, size_t size, int64_t weight, hst_hit_list *hits);
