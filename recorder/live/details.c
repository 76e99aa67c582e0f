#include "recorder/live/details.h"

#include "recorder/live/thread.h"
#include "store/base/text.h"

#include <endian.h>
#include <errno.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>

enum {
    IS_INSTANT = 1,
    HAS_TID = 2,
    HAS_DEVICE = 4,
    HAS_STREAM = 8,
    HAS_CORRELATION = 16,
    HAS_CATEGORY = 32,
};

#define ROOM_WAIT_NS (250 * HST_MS)

static uint8_t *put_text(uint8_t *at, const char *text, size_t length)
{
    memcpy(at, text, length);
    at[length] = '\0';
    return at + length + 1;
}

void hst_details_add_field(struct hst_details *details, const struct hst_field *field)
{
    bool is_text = field->type == HST_FIELD_TEXT;
    if (is_text && !field->value.as_text)
        return;
    size_t key_length = field->key ? strnlen(field->key, HST_DETAILS_BYTES) : 0;
    size_t length = is_text ? strnlen(field->value.as_text, HST_DETAILS_BYTES) : HST_VARINT_MAX;
    if (!key_length || field->type > HST_FIELD_TEXT ||
        details->size + key_length + length + 3 > HST_DETAILS_BYTES) {
        details->left_out++;
        return;
    }
    uint8_t *at = details->bytes + details->size;
    *at = (uint8_t)field->type;
    at = put_text(at + 1, field->key, key_length);
    uint64_t number = field->value.as_unsigned;
    at = is_text
             ? put_text(at, field->value.as_text, length)
             : hst_put_varint(at, field->type == HST_FIELD_SIGNED ? hst_zigzag(number) : number);
    details->size = (uint32_t)(at - details->bytes);
}

static unsigned parts_of(const struct hst_activity *activity)
{
    unsigned parts = (activity->flags & HST_ACTIVITY_INSTANT ? IS_INSTANT : 0U) |
                     (activity->correlation ? HAS_CORRELATION : 0U) |
                     (activity->category && *activity->category ? HAS_CATEGORY : 0U);
    if (activity->flags & HST_ACTIVITY_ON_DEVICE)
        return parts | HAS_DEVICE | (activity->stream != HST_NO_STREAM ? HAS_STREAM : 0U);
    return parts | (activity->tid ? HAS_TID : 0U);
}

void hst_details_pack(struct hst_details *details, const struct hst_activity *activity)
{
    unsigned parts = parts_of(activity);
    uint8_t *at = hst_put_varint(details->bytes, parts);
    at = hst_put_varint(at, (uint64_t)activity->start_ns);
    if (parts & HAS_TID)
        at = hst_put_varint(at, (uint64_t)activity->tid);
    if (parts & HAS_DEVICE)
        at = hst_put_varint(at, activity->device);
    if (parts & HAS_STREAM)
        at = hst_put_varint(at, activity->stream);
    if (parts & HAS_CORRELATION)
        at = hst_put_varint(at, activity->correlation);
    if (parts & HAS_CATEGORY)
        at = put_text(
            at, activity->category,
            strnlen(activity->category, sizeof((struct hst_details_texts){0}.category) - 1));
    details->size = (uint32_t)(at - details->bytes);
    details->left_out = 0;
    for (uint32_t i = 0; activity->fields && i < activity->field_count; i++)
        hst_details_add_field(details, &activity->fields[i]);
    memset(details->bytes + details->size, 0, sizeof(struct hst_ring_slot));
}

static uint32_t slots_for(uint32_t bytes)
{
    return (bytes + HST_DETAILS_SLOT_BYTES - 1) / HST_DETAILS_SLOT_BYTES;
}

/* A flusher that made no room in time is not waited for again until it has moved. */
static void wait_for_room(struct hst_thread *thread)
{
    const struct hst_thread_slot *slot = thread->slot;
    uint32_t drained = HST_GET(slot->ring_drained);
    if ((uint32_t)slot->ring_head - drained <= thread->ring_mask / 2 ||
        thread->stalled_at == drained + UINT64_C(1) ||
        !thread->segment->header->facts.keeps_all_spans)
        return;
    int saved_errno = errno;
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    hst_wake_flusher();
    int64_t deadline_ns = hst_monotonic_ns() + ROOM_WAIT_NS;
    while (HST_GET(slot->ring_drained) == drained && hst_monotonic_ns() < deadline_ns)
        hst_sleep_ns(100 * HST_US);
    thread->stalled_at = drained + UINT64_C(1);
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
}

static void put_slot(const struct hst_thread *thread, uint32_t position, struct hst_ring_slot slot)
{
    hst_ring_put(&thread->ring[position & thread->ring_mask], slot);
}

void hst_details_append(struct hst_thread *thread, const struct hst_ring_slot span[2],
                        const struct hst_details *details, bool may_wait)
{
    if (may_wait)
        wait_for_room(thread);
    HST_SET(thread->slot->has_details, 1);
    uint32_t end = (uint32_t)thread->slot->ring_head;
    put_slot(thread, end++,
             (struct hst_ring_slot){span[0].first, span[0].second | HST_RING_DETAILED |
                                                       HST_RING_EXTENDED | details->size});
    put_slot(thread, end++, span[1]);
    for (uint32_t at = 0; at < details->size; at += HST_DETAILS_SLOT_BYTES) {
        struct hst_ring_slot slot;
        memcpy(&slot, details->bytes + at, sizeof(slot));
        slot.second = le64toh(slot.second) | HST_RING_EXTENSION;
        put_slot(thread, end++, slot);
    }
    hst_ring_advance(thread, end, 1);
}

static const char *read_text(struct hst_reader *reader)
{
    const uint8_t *text = reader->at;
    const uint8_t *nul = memchr(text, '\0', (size_t)(reader->end - text));
    reader->failed |= !nul;
    reader->at = nul ? nul + 1 : reader->end;
    return nul ? (const char *)text : "";
}

static struct hst_optional read_if(struct hst_reader *reader, bool is_there)
{
    return is_there ? hst_present((int64_t)hst_read_varint(reader)) : (struct hst_optional){0};
}

static void add_digits(struct hst_buffer *out, uint64_t number)
{
    char digits[20];
    size_t first = sizeof(digits);
    do
        digits[--first] = (char)('0' + number % 10);
    while (number /= 10);
    hst_buffer_add(out, digits + first, sizeof(digits) - first);
}

/* The shortest of two spellings that reads back, with a point whatever the host's locale is. */
static void add_real(struct hst_buffer *out, double value)
{
    locale_t plain = isfinite(value) ? newlocale(LC_ALL_MASK, "C", (locale_t)0) : (locale_t)0;
    char text[32] = "null";
    if (plain) {
        locale_t before = uselocale(plain);
        snprintf(text, sizeof(text), "%.15g", value);
        if (strtod(text, NULL) != value)
            snprintf(text, sizeof(text), "%.17g", value);
        uselocale(before);
        freelocale(plain);
    }
    hst_buffer_add_text(out, text);
}

static void read_field(struct hst_reader *reader, struct hst_buffer *out)
{
    uint64_t type = hst_read_varint(reader);
    hst_json_add_string(out, read_text(reader));
    hst_buffer_add_char(out, ':');
    if (type == HST_FIELD_TEXT) {
        hst_json_add_string(out, read_text(reader));
        return;
    }
    uint64_t number = hst_read_varint(reader);
    if (type == HST_FIELD_REAL) {
        add_real(out, hst_double_of(number));
    } else if (type == HST_FIELD_SIGNED) {
        hst_buffer_add(out, "-", number & 1);
        add_digits(out, (number >> 1) + (number & 1));
    } else {
        add_digits(out, number);
    }
}

static bool read_bytes(struct hst_reader *reader, struct hst_details_texts *texts,
                       struct hst_trace_event *event)
{
    uint64_t parts = hst_read_varint(reader);
    event->type = parts & IS_INSTANT ? HST_EVENT_INSTANT : HST_EVENT_SPAN;
    event->start_ns = (int64_t)hst_read_varint(reader);
    if (parts & (HAS_TID | HAS_DEVICE))
        event->tid = read_if(reader, parts & HAS_TID).value;
    event->device = read_if(reader, parts & HAS_DEVICE);
    event->stream = read_if(reader, parts & HAS_STREAM);
    event->correlation = read_if(reader, parts & HAS_CORRELATION);
    if (parts & HAS_CATEGORY) {
        hst_utf8_copy(texts->category, sizeof(texts->category), read_text(reader));
        event->category = texts->category;
    }
    hst_buffer_clear(&texts->args);
    while (reader->at < reader->end && !reader->failed) {
        hst_buffer_add_char(&texts->args, texts->args.size ? ',' : '{');
        read_field(reader, &texts->args);
    }
    if (texts->args.size) {
        hst_buffer_add_char(&texts->args, '}');
        event->args = hst_buffer_text(&texts->args);
    }
    return !reader->failed && !texts->args.failed;
}

bool hst_details_read(const struct hst_ring_slot *first, const struct hst_ring_slot *end,
                      struct hst_details_texts *texts, struct hst_trace_event *event)
{
    struct hst_details details;
    uint32_t size = (uint32_t)first->second;
    if (!size || size > HST_DETAILS_BYTES || end - first < 2 + slots_for(size))
        return false;
    const struct hst_ring_slot *next = first + 2;
    for (size_t at = 0; at < size; at += HST_DETAILS_SLOT_BYTES) {
        struct hst_ring_slot slot = *next++;
        slot.second = htole64(slot.second);
        memcpy(details.bytes + at, &slot, sizeof(slot));
    }
    struct hst_reader reader = hst_reader_of(details.bytes, size);
    return read_bytes(&reader, texts, event);
}
