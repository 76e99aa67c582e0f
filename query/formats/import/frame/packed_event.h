/* An event in few bytes, for a sorter. Its times are left out: they are in the key. */
#pragma once

#include "query/bulk/sorter.h"
#include "store/model/trace_event.h"

/* Gives the record's first `own_bytes`, which are the caller's to fill, or NULL after a failure. */
void *hst_sort_packed_event(struct hst_sorter *sorter, struct hst_sort_key key, size_t own_bytes,
                            const struct hst_trace_event *event);
/* From the bytes after the caller's own. The texts stay where they are. */
void hst_unpack_event(const void *packed, struct hst_trace_event *event);
