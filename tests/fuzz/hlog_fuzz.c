/*
 * An input is tried as the lines of a log. Since no mutation survives zlib's checksum, it is also
 * packed, as a histogram of integers and as one of doubles.
 */
#include "query/formats/import/hlog/decode.h"
#include "tests/fuzz/importing.h"

#include <zlib.h>

static void add_base64(struct hst_buffer *out, const struct hst_buffer *bytes)
{
    for (size_t bit = 0; bit < bytes->size * 8; bit += 6) {
        size_t at = bit / 8;
        unsigned pair = bytes->data[at] << 8 | (at + 1 < bytes->size ? bytes->data[at + 1] : 0);
        unsigned digit = pair >> (10 - bit % 8) & 63;
        hst_buffer_add_char(out, (char)(digit < 26   ? 'A' + digit
                                        : digit < 52 ? 'a' + digit - 26
                                        : digit < 62 ? '0' + digit - 52
                                                     : (unsigned)"+/"[digit - 62]));
    }
}

static void try_packed(const uint8_t *data, size_t size, const char *cookies, size_t cookies_size)
{
    struct hst_buffer bytes = {0};
    struct hst_buffer text = {0};
    uLongf packed_size = compressBound(size);
    hst_buffer_add(&bytes, cookies, cookies_size);
    uint8_t *room = hst_buffer_room(&bytes, 4 + packed_size);
    REQUIRE(room && compress2(room + 4, &packed_size, data, size, Z_NO_COMPRESSION) == Z_OK);
    for (int i = 0; i < 4; i++)
        room[i] = (uint8_t)(packed_size >> (24 - 8 * i));
    bytes.size += 4 + packed_size;
    add_base64(&text, &bytes);
    REQUIRE(hst_hlog_is_histogram(hst_buffer_text(&text)));

    struct hst_hlog_decoder decoder = {.unit_ns = size % 2 ? 1 : HST_MS};
    const struct hst_histogram *histogram = &decoder.histogram;
    struct hst_error err = {0};
    if (hst_hlog_decode(&decoder, hst_buffer_text(&text), &err) < 0)
        REQUIRE(!strstr(err.message, "unpack"));
    else
        REQUIRE(decoder.total_ns >= hst_saturate(histogram->count * histogram->min) &&
                decoder.total_ns <= histogram->count * histogram->max);
    hst_hlog_decoder_free(&decoder);
    hst_buffer_free(&bytes);
    hst_buffer_free(&text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    try_packed(data, size, "\x1c\x84\x93\x14", 4);
    try_packed(data, size, "\x0c\x72\x12\x4f\0\0\0\3\0\0\0\0\0\0\1\0\x1c\x84\x93\x14", 20);
    struct hst_buffer log = {0};
    hst_buffer_add_text(&log, "#[Histogram log format version 1.3]\n");
    hst_buffer_add(&log, data, size);
    REQUIRE(!log.failed);
    import_bytes(log.data, log.size, 0, 0);
    hst_buffer_free(&log);
    return 0;
}
