/* Records and descriptions come in sizes that are powers of two, and are reused by size. */
#include "recorder/live/records.h"

#include "recorder/live/clock.h"

#include <math.h>

enum { SIZE_CLASSES = 16 };

/* Each free block starts with the offset of the next. */
static uint32_t free_blocks[SIZE_CLASSES];

static unsigned class_of(size_t size)
{
    unsigned size_class = 0;
    while ((size_t)HST_ALIGNMENT << size_class < size)
        size_class++;
    return size_class;
}

static uint32_t take_block(size_t size)
{
    unsigned size_class = class_of(size);
    uint32_t offset = free_blocks[size_class];
    if (!offset)
        return hst_segment_allocate(hst_live.segment, (size_t)HST_ALIGNMENT << size_class);
    void *block = hst_segment_at(hst_live.segment, offset);
    memcpy(&free_blocks[size_class], block, sizeof(offset));
    memset(block, 0, size);
    return offset;
}

static void give_block(uint32_t offset, size_t size)
{
    uint32_t *first = &free_blocks[class_of(size)];
    memcpy(hst_segment_at(hst_live.segment, offset), first, sizeof(*first));
    *first = offset;
}

void hst_records_reset(void)
{
    memset(free_blocks, 0, sizeof(free_blocks));
}

static uint32_t *listing_of(enum hst_series_type type, uint32_t index)
{
    return hst_segment_entry(hst_live.segment, hst_live.segment->header->series_pages[type], index,
                             sizeof(uint32_t));
}

void hst_record_publish(enum hst_series_type type, struct hst_entry *entry)
{
    uint32_t *listing = listing_of(type, entry->index);
    uint32_t offset = listing ? take_block(sizeof(*entry->record) + entry->size) : 0;
    if (!offset)
        return;
    struct hst_series_record *record = hst_segment_at(hst_live.segment, offset);
    if (type == HST_GAUGE) {
        record->gauge.value = hst_bits_of(NAN);
        record->gauge.min = hst_bits_of(INFINITY);
        record->gauge.max = hst_bits_of(-INFINITY);
    }
    record->size = entry->size;
    record->born = hst_now();
    record->number = hst_live_next_series_number();
    memcpy(record->texts, entry->texts, entry->size);
    record->checksum = hst_record_checksum(record, type, entry->size);
    HST_RELEASE(entry->record, record);
    hst_record_describe(entry);
    uint32_t *highest = &hst_live.segment->header->highest_indexes[type];
    HST_SET(*highest, HST_MAX(*highest, entry->index));
    HST_RELEASE(*listing, offset);
}

void hst_record_describe(const struct hst_entry *entry)
{
    if (!entry->description)
        return;
    uint32_t offset = take_block(sizeof(struct hst_description) + entry->description_size);
    if (!offset)
        return;
    struct hst_description *description = hst_segment_at(hst_live.segment, offset);
    description->size = entry->description_size;
    memcpy(description->texts, entry->description, description->size);
    HST_RELEASE(entry->record->description, offset);
}

void hst_record_withdraw(enum hst_series_type type, struct hst_entry *entry)
{
    uint32_t *listing = listing_of(type, entry->index);
    uint32_t offset = *listing;
    HST_RELEASE(*listing, 0);
    HST_IN_ORDER();

    /* An op's banks are empty by now, and a gauge lives in its record. */
    struct hst_view view = hst_segment_view(hst_live.segment);
    for (uint32_t i = 0; type == HST_COUNTER && i < hst_view_thread_count(&view); i++) {
        uint64_t *cell = hst_view_entry(&view, hst_view_thread(&view, i)->counter_pages,
                                        entry->index, sizeof(*cell));
        if (cell)
            HST_SET(*cell, 0);
    }
    if (entry->record->description)
        give_block(entry->record->description,
                   sizeof(struct hst_description) + entry->description_size);
    give_block(offset, sizeof(*entry->record) + entry->size);
    HST_SET(entry->record, NULL);
}
