/*
 * What an activity record has beyond a span, as it lies in a ring after the span's two slots.
 *
 * (1) They are varints for which parts follow and for its start by the wall clock; then tid,
 *     device, stream and correlation id as varints, and the category, if it has them; then fields.
 * (2) A field is a byte for its type, its key, and its value: a varint, or a text. Texts end in
 * NUL. (3) JSON is made only by the harvest, so it costs the host nothing and is whole whatever a
 *     damaged ring holds.
 */
#pragma once

#include "recorder/live/layout.h"
#include "store/base/bytes.h"
#include "store/model/trace_event.h"

#include <hindstat/activity.h>

enum {
    HST_DETAILS_BYTES = 1020,
    HST_DETAILS_SLOT_BYTES = 15,
    HST_DETAILS_SLOTS = HST_DETAILS_BYTES / HST_DETAILS_SLOT_BYTES,
};

struct hst_details {
    uint32_t size;
    uint32_t left_out; /* Fields that were faulty, or found no room. */
    uint8_t bytes[HST_DETAILS_BYTES + 2 * HST_DETAILS_SLOT_BYTES]; /* The rest is slack. */
};

/* Where the texts of an event are made. All zeros is empty. */
struct hst_details_texts {
    struct hst_buffer args;
    char category[256];
};

struct hst_thread;

void hst_details_pack(struct hst_details *details, const struct hst_activity *activity);
void hst_details_add_field(struct hst_details *details, const struct hst_field *field);
/*
 * Appends a span's slots and the details to the thread's ring. With `may_wait`, it first gives the
 * flusher a bounded time to make room.
 */
void hst_details_append(struct hst_thread *thread, const struct hst_ring_slot span[2],
                        const struct hst_details *details, bool may_wait);
/*
 * Adds to an event the details of the record whose first slot is `first`. False if they are cut or
 * damaged, or memory ran out. Its texts are good until the next call.
 */
bool hst_details_read(const struct hst_ring_slot *first, const struct hst_ring_slot *end,
                      struct hst_details_texts *texts, struct hst_trace_event *event);
