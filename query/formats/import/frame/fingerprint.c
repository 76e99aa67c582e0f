#include "query/formats/import/frame/fingerprint.h"

#include "store/base/numbers.h"

#include <endian.h>
#include <string.h>

static inline uint64_t mix(uint64_t state, uint64_t word)
{
    state = (state ^ word) * UINT64_C(0xd6e8feb86659fd93);
    return (state ^ state >> 32) + UINT64_C(0x9e3779b97f4a7c15);
}

/* The lanes do not wait for each other's multiplications. */
static void add_strides(uint64_t *restrict lanes, const uint8_t *restrict at, size_t count)
{
    for (; count; count--) {
#pragma GCC unroll 8
        for (int i = 0; i < HST_FINGERPRINT_LANES; i++, at += sizeof(uint64_t)) {
            uint64_t word;
            memcpy(&word, at, sizeof(word));
            lanes[i] = mix(lanes[i], le64toh(word));
        }
    }
}

void hst_fingerprint_add(struct hst_fingerprint *print, const void *data, size_t size)
{
    const uint8_t *at = data;
    size_t held = print->size % HST_FINGERPRINT_STRIDE;
    size_t taken = HST_MIN(size, HST_FINGERPRINT_STRIDE - held);
    print->size += size;
    memcpy(print->rest + held, at, taken);
    if (held + taken < HST_FINGERPRINT_STRIDE)
        return;
    add_strides(print->lanes, print->rest, 1);
    size_t left = (size - taken) % HST_FINGERPRINT_STRIDE;
    add_strides(print->lanes, at + taken, (size - taken) / HST_FINGERPRINT_STRIDE);
    memcpy(print->rest, at + size - left, left);
}

static void add_lines(struct hst_fingerprint *print, const char *text, size_t size)
{
    size_t kept = size;
    while (kept && text[kept - 1] == '\n')
        kept--;
    for (; kept && print->line_ends; print->line_ends--)
        hst_fingerprint_add(print, "\n", 1);
    hst_fingerprint_add(print, text, kept);
    print->line_ends += size - kept;
}

void hst_fingerprint_add_text(struct hst_fingerprint *print, const char *text, size_t size)
{
    const char *end = text + size;
    for (const char *stop; (stop = memchr(text, '\r', (size_t)(end - text))); text = stop + 1)
        add_lines(print, text, (size_t)(stop - text));
    add_lines(print, text, (size_t)(end - text));
}

uint64_t hst_fingerprint_value(const struct hst_fingerprint *print)
{
    struct hst_fingerprint last = *print;
    size_t held = last.size % HST_FINGERPRINT_STRIDE;
    memset(last.rest + held, 0, sizeof(last.rest) - held);
    add_strides(last.lanes, last.rest, 1);
    uint64_t value = mix(0, last.size);
    for (int i = 0; i < HST_FINGERPRINT_LANES; i++)
        value = mix(value, last.lanes[i]);
    return mix(value, 0);
}
