/*
 * Reading a segment that may be another's, or damaged: every offset is checked before it is
 * followed, and what cannot be reached is counted.
 */
#pragma once

#include "recorder/live/layout.h"

struct hst_view {
    struct hst_segment_header *header; /* At the start of the mapping. */
    size_t size;
    uint64_t unreachable;
    bool reads_whole_tables; /* Slower, but a damaged highest index then hides no series. */
};

/* NULL for offset 0, and for one that is out of bounds. */
static inline void *hst_view_at(struct hst_view *view, uint32_t offset, size_t size)
{
    if (!offset)
        return NULL;
    if (offset % HST_ALIGNMENT || offset < sizeof(*view->header) || size > view->size ||
        offset > view->size - size) {
        view->unreachable++;
        return NULL;
    }
    return (char *)view->header + offset;
}

/* The entry for an index in a two-level table, or NULL. */
static inline void *hst_view_entry(struct hst_view *view, const uint32_t pages[HST_PAGES],
                                   uint32_t index, size_t entry_size)
{
    char *page = hst_view_at(view, HST_ACQUIRE(pages[index / HST_PAGE_ENTRIES % HST_PAGES]),
                             HST_PAGE_ENTRIES * entry_size);
    return page ? page + index % HST_PAGE_ENTRIES * entry_size : NULL;
}

uint64_t hst_facts_checksum(const struct hst_segment_facts *facts);
uint64_t hst_committed_checksum(const struct hst_segment_header *header);
uint32_t hst_record_checksum(const struct hst_series_record *record, enum hst_series_type type,
                             uint32_t size);
/* Whether the header is whole, and of this version. Nothing else may be read unless it is. */
bool hst_view_is_sound(const struct hst_view *view);

uint32_t hst_view_thread_count(const struct hst_view *view);
struct hst_thread_slot *hst_view_thread(struct hst_view *view, uint32_t number);
/* The record's fixed part is in bounds; its texts are not checked. */
struct hst_series_record *hst_view_record(struct hst_view *view, enum hst_series_type type,
                                          uint32_t index);
/* The first record with an index above `*index`, which it updates. NULL at the end. */
struct hst_series_record *hst_view_next_record(struct hst_view *view, enum hst_series_type type,
                                               uint32_t *index);
/* Appends the record as a series. Returns 0, HST_ENOMEM, or HST_EFORMAT if it is damaged. */
int hst_view_declare(struct hst_view *view, enum hst_series_type type,
                     const struct hst_series_record *record, struct hst_snapshot *snapshot);
/* The sum of a counter's cells over all threads. */
uint64_t hst_view_counter_sum(struct hst_view *view, uint32_t index);
