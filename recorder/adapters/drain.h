/*
 * The loop that CUPTI and MSPTI share: lend buffers, take them back full, and decode their records.
 *
 * (1) The vendor's callbacks only move a buffer between lists. All else is done by one thread of
 *     ours, which is therefore free to wait for the vendor and for room in the trace.
 * (2) Ten times a second it asks for the buffers that are not full, and switches the vendor's kinds
 *     to those that the recorder keeps.
 * (3) The buffers have a limit. Past it the vendor is refused one, and drops records. Those are
 *     counted.
 * (4) Counts come before the trace. With half of the buffers taken, or a host that has waited long,
 *     it no longer waits for room in the trace.
 * (5) The host waits for that thread only at exit and in the calls that flush or switch, and for a
 *     bounded time. In a forked child there is no such thread, and nothing is done.
 */
#pragma once

#include "recorder/adapters/adapter.h"

/* One of the vendor's kinds of record, and the hst_activity_kind that it gives. */
struct hst_vendor_kind {
    int theirs;
    uint32_t ours; /* 0 ends a list. */
};

/* The functions that return int give 0, or the vendor's error code. */
struct hst_vendor {
    const char *name;
    size_t buffer_bytes;
    const struct hst_vendor_kind *kinds;
    int (*switch_kind)(int theirs, bool on);
    int (*flush)(bool is_last);
    int (*next_record)(uint8_t *buffer, size_t valid_bytes, const void **record);
    int end_of_buffer; /* The code with which next_record says so. */
    void (*decode)(const void *record);
    /* The records dropped since the last call, given how many buffers were refused since then. */
    uint64_t (*dropped)(uint64_t refusals);
    void (*leave)(void); /* Lets another tool have the library. */
};

/*
 * Call it once, when the vendor has the two callbacks below. It switches the kinds on before it
 * returns. If the vendor takes none of them, that is stored as a loss, and it leaves.
 */
void hst_drain_start(const struct hst_vendor *given);
/* Takes the last records and leaves. Exit does it too. */
void hst_drain_finish(void);
/* The signature is that of both vendors. */
void hst_drain_lend(uint8_t **buffer, size_t *size, size_t *most_records);
void hst_drain_take(uint8_t *buffer, size_t valid_bytes);

/* HST_ACTIVITY_MAY_WAIT, or 0 for (4). */
uint32_t hst_drain_patience(void);

/* A record of the vendor's, with its times. */
static inline struct hst_activity hst_drained(uint32_t kind, const char *name, uint64_t start_ns,
                                              uint64_t end_ns)
{
    return (struct hst_activity){
        .size = sizeof(struct hst_activity),
        .kind = kind,
        .flags = hst_drain_patience(),
        .name = name,
        .start_ns = (int64_t)start_ns,
        .end_ns = (int64_t)end_ns,
    };
}

/* Records it as work on a device. Both vendors give a stream of all ones for none. */
static inline void hst_record_on_device(struct hst_activity *activity, uint32_t device,
                                        uint32_t stream, const struct hst_field *fields,
                                        uint32_t field_count)
{
    activity->flags |= HST_ACTIVITY_ON_DEVICE;
    activity->device = device;
    activity->stream = stream == UINT32_MAX ? HST_NO_STREAM : stream;
    activity->fields = fields;
    activity->field_count = field_count;
    hst_recorder->record(activity);
}

/* The word for a vendor's code, from an array that has gaps; or `otherwise`. */
#define HST_WORD_FOR(words, code, otherwise)                                                       \
    ((size_t)(code) < sizeof(words) / sizeof(*(words)) && (words)[code] ? (words)[code]            \
                                                                        : (otherwise))
