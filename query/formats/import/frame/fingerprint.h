/*
 * A 64-bit hash of a stream. It does not depend on how the stream is cut into pieces, nor on the
 * machine. Imported runs are named by it, so it must never change.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { HST_FINGERPRINT_LANES = 8, HST_FINGERPRINT_STRIDE = 8 * HST_FINGERPRINT_LANES };

/* All zeros is that of nothing. */
struct hst_fingerprint {
    uint64_t lanes[HST_FINGERPRINT_LANES];
    uint64_t size;
    uint8_t rest[HST_FINGERPRINT_STRIDE];
    uint64_t line_ends; /* Held back from a text until more follows. */
};

void hst_fingerprint_add(struct hst_fingerprint *print, const void *data, size_t size);
/* Leaves out what editors change unasked: carriage returns, and the line ends at the very end. */
void hst_fingerprint_add_text(struct hst_fingerprint *print, const char *text, size_t size);
uint64_t hst_fingerprint_value(const struct hst_fingerprint *print);
