/*
 * Writing and reading bytes. Failure sticks, so a caller checks once at the end.
 * A varint is LEB128: seven bits a byte, lowest first.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { HST_VARINT_MAX = 10 };

/* All zeros is an empty buffer. */
struct hst_buffer {
    uint8_t *data;
    size_t size, capacity;
    bool failed;
};

struct hst_reader {
    const uint8_t *at, *end;
    bool failed;
};

/* Room for `more` bytes after the content, or NULL. The caller adds what it used to `size`. */
uint8_t *hst_buffer_room(struct hst_buffer *buffer, size_t more);
void hst_buffer_add(struct hst_buffer *buffer, const void *data, size_t size);
void hst_buffer_add_text(struct hst_buffer *buffer, const char *text);
void hst_buffer_add_char(struct hst_buffer *buffer, char c);
void hst_buffer_add_varint(struct hst_buffer *buffer, uint64_t value);
__attribute__((format(printf, 2, 3))) void hst_buffer_printf(struct hst_buffer *buffer,
                                                             const char *format, ...);
/* The content with a NUL after it, or "" if the buffer has failed. */
const char *hst_buffer_text(struct hst_buffer *buffer);
/* Empties it and forgets a failure, but keeps the memory. */
void hst_buffer_clear(struct hst_buffer *buffer);
void hst_buffer_free(struct hst_buffer *buffer);

static inline uint8_t *hst_put_varint(uint8_t *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    return at;
}

static inline struct hst_reader hst_reader_of(const void *data, size_t size)
{
    const uint8_t *start = data ? data : (const void *)"";
    return (struct hst_reader){.at = start, .end = start + (data ? size : 0)};
}

static inline uint64_t hst_read_varint(struct hst_reader *reader)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && reader->at < reader->end; shift += 7) {
        uint8_t byte = *reader->at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80 && (shift < 63 || byte < 2))
            return value;
    }
    reader->failed = true;
    return 0;
}

/* Zigzag keeps small differences of either sign short. Differences wrap. */
static inline uint64_t hst_zigzag(uint64_t difference)
{
    return difference << 1 ^ -(difference >> 63);
}

static inline uint64_t hst_unzigzag(uint64_t value)
{
    return value >> 1 ^ -(value & 1);
}
