#include "query/formats/import/hlog/decode.h"

#include "store/base/text.h"

#include <math.h>
#include <string.h>
#include <zlib.h>

/* Bits 4 to 7 of a cookie hold the size of a count, and are left out here. */
enum {
    PLAIN_V0 = 0x1c849308,
    PACKED_V0 = 0x1c849309,
    PLAIN_V1 = 0x1c849301,
    PACKED_V1 = 0x1c849302,
    PLAIN_V2 = 0x1c849303,
    PACKED_V2 = 0x1c849304,
    PACKED_DOUBLES = 0x0c72124f, /* Wraps one of the others, and has no size. */
    SIZE_BITS = 0xf0,
};

/* Five digits over all of 63 bits take 50 MB. */
#define PLAIN_BYTES_MAX (64 * (size_t)HST_MIB)

struct layout {
    unsigned count_size; /* 0 for varints. */
    unsigned half_bits;  /* Each power of two has 2^half_bits buckets. */
    unsigned unit_bits;  /* The narrowest buckets are 2^unit_bits wide. */
    double ratio;        /* From integers to values. 0 if they are the same. */
};

static int fail_damaged(struct hst_error *err, const char *why)
{
    return hst_fail(err, HST_EFORMAT, "the histogram is damaged: %s", why);
}

bool hst_hlog_is_histogram(const char *text)
{
    return hst_starts_with(text, "HIST") || hst_starts_with(text, "DHISTw");
}

static int from_base64(const char *text, struct hst_buffer *out, struct hst_error *err)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    size_t length = strspn(text, digits);
    if (text[length + strspn(text + length, "=")])
        return fail_damaged(err, "it is not base64");
    hst_buffer_clear(out);
    if (!hst_buffer_room(out, length + 1))
        return hst_fail_memory(err);
    unsigned bits = 0;
    unsigned held = 0;
    for (size_t i = 0; i < length; i++) {
        bits = (bits & 0xff) << 6 | (unsigned)(strchr(digits, text[i]) - digits);
        if ((held += 6) >= 8)
            out->data[out->size++] = (uint8_t)(bits >> (held -= 8));
    }
    return 0;
}

static uint64_t read_big_endian(struct hst_reader *reader, unsigned size)
{
    uint64_t value = 0;
    reader->failed |= (size_t)(reader->end - reader->at) < size;
    for (unsigned i = 0; i < size && !reader->failed; i++)
        value = value << 8 | *reader->at++;
    return value;
}

/* Zigzag LEB128, but for a ninth byte, all of whose bits count. */
static int64_t read_varint(struct hst_reader *reader)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift <= 56; shift += 7) {
        uint64_t byte = read_big_endian(reader, 1);
        value |= (shift < 56 ? byte & 0x7f : byte) << shift;
        if (byte < 0x80)
            break;
    }
    return (int64_t)hst_unzigzag(value);
}

static int inflate_all(struct hst_reader packed, struct hst_buffer *out, struct hst_error *err)
{
    z_stream stream = {.next_in = (Bytef *)packed.at, .avail_in = (uInt)(packed.end - packed.at)};
    int status = inflateInit(&stream);
    hst_buffer_clear(out);
    while (status == Z_OK && out->size <= PLAIN_BYTES_MAX) {
        uInt room = (uInt)HST_MIN(out->size + 4096, 1 << 20);
        stream.next_out = hst_buffer_room(out, room);
        stream.avail_out = room;
        status = stream.next_out ? inflate(&stream, Z_NO_FLUSH) : Z_MEM_ERROR;
        out->size += room - stream.avail_out;
    }
    inflateEnd(&stream);
    if (status == Z_MEM_ERROR)
        return hst_fail_memory(err);
    return status == Z_STREAM_END
               ? 0
               : fail_damaged(err, status == Z_OK ? "it unpacks to more than 64 MiB"
                                                  : "it does not unpack");
}

static int unpack(struct hst_hlog_decoder *decoder, bool *has_doubles, struct hst_error *err)
{
    struct hst_reader reader = hst_reader_of(decoder->packed.data, decoder->packed.size);
    uint64_t cookie = read_big_endian(&reader, 4);
    if ((*has_doubles = cookie == PACKED_DOUBLES)) {
        read_big_endian(&reader, 4); /* Digits and range, which the inner one has too. */
        read_big_endian(&reader, 8);
        cookie = read_big_endian(&reader, 4);
    }
    cookie &= ~(uint64_t)SIZE_BITS;
    uint64_t size = read_big_endian(&reader, 4);
    if (!reader.failed && cookie != PACKED_V0 && cookie != PACKED_V1 && cookie != PACKED_V2)
        return hst_fail(err, HST_EFORMAT, "the histogram is in none of the encodings V0 to V2");
    if (reader.failed || size > (size_t)(reader.end - reader.at))
        return fail_damaged(err, "it is cut short");
    return inflate_all(hst_reader_of(reader.at, size), &decoder->plain, err);
}

/* Leaves the reader with the counts alone. They are in order, whatever the offset says. */
static int read_header(struct hst_reader *reader, bool has_doubles, struct layout *out,
                       struct hst_error *err)
{
    uint64_t cookie = read_big_endian(reader, 4);
    uint64_t version = cookie & ~(uint64_t)SIZE_BITS;
    uint64_t size = version == PLAIN_V0 ? 0 : read_big_endian(reader, 8) >> 32;
    uint64_t digits = read_big_endian(reader, 4);
    uint64_t lowest = read_big_endian(reader, 8);
    read_big_endian(reader, 8);                 /* The highest value that it could take. */
    uint64_t last = read_big_endian(reader, 8); /* In V0 the count, and later the ratio. */
    if (reader->failed || size > (size_t)(reader->end - reader->at))
        return fail_damaged(err, "it is cut short");
    if (version != PLAIN_V0)
        reader->end = reader->at + size;

    static const unsigned half_bits[] = {0, 4, 7, 10, 14, 17}; /* 2^bits >= 10^digits */
    unsigned count_size = version == PLAIN_V2 ? 0 : (unsigned)(cookie >> 4 & 0xe);
    double ratio = 0;
    if (has_doubles)
        memcpy(&ratio, &last, sizeof(ratio));
    bool is_known =
        version == PLAIN_V2 || ((version == PLAIN_V0 || version == PLAIN_V1) &&
                                (count_size == 2 || count_size == 4 || count_size == 8));
    if (!is_known || digits >= HST_LENGTH(half_bits) ||
        (has_doubles && (version == PLAIN_V0 || !(ratio > 0 && isfinite(ratio)))))
        return fail_damaged(err, "its header makes no sense");
    *out = (struct layout){count_size, half_bits[digits],
                           (unsigned)(63 - __builtin_clzll(lowest | 1)), ratio};
    return 0;
}

static hst_int128 in_ns(const struct hst_hlog_decoder *decoder, const struct layout *layout,
                        hst_int128 value)
{
    if (layout->ratio > 0)
        return (hst_int128)fmin(round((double)value * layout->ratio * (double)decoder->unit_ns),
                                1e30);
    return value * decoder->unit_ns;
}

static int add_bucket(struct hst_hlog_decoder *decoder, const struct layout *layout, uint64_t index,
                      int64_t count, struct hst_error *err)
{
    uint64_t octave = index >> layout->half_bits;
    uint64_t place = index - (octave > 1 ? (octave - 1) << layout->half_bits : 0);
    uint64_t shift = (octave > 1 ? octave - 1 : 0) + layout->unit_bits;
    hst_int128 width = (hst_int128)1 << HST_MIN(shift, 64);
    hst_int128 top = (place + 1) * width - 1;
    if (top > INT64_MAX || (top = in_ns(decoder, layout, top)) > INT64_MAX)
        return hst_fail(err, HST_EFORMAT, "a value is longer than 292 years; is --unit right?");
    if (decoder->histogram.count + count > INT64_MAX)
        return fail_damaged(err, "it counts more than 2^63 values");
    hst_int128 middle = in_ns(decoder, layout, place * width + width / 2);
    decoder->total_ns = hst_saturate(decoder->total_ns + middle * count);
    return hst_histogram_add(&decoder->histogram, (int64_t)top, (uint64_t)count) < 0
               ? hst_fail_memory(err)
               : 0;
}

/* Among varints, a negative number stands for that many empty buckets. */
static int read_counts(struct hst_hlog_decoder *decoder, struct hst_reader *reader,
                       const struct layout *layout, struct hst_error *err)
{
    int rc = 0;
    for (uint64_t index = 0; rc == 0 && reader->at < reader->end;) {
        int64_t count = layout->count_size ? (int64_t)read_big_endian(reader, layout->count_size)
                                           : read_varint(reader);
        if (reader->failed || (count < 0 && layout->count_size))
            return fail_damaged(err, "a count is cut short, or negative");
        if (count > 0)
            rc = add_bucket(decoder, layout, index, count, err);
        index = hst_add_unsigned(index, count < 0 ? -(uint64_t)count : 1);
        index = HST_MIN(index, UINT32_MAX);
    }
    return rc;
}

int hst_hlog_decode(struct hst_hlog_decoder *decoder, const char *text, struct hst_error *err)
{
    bool has_doubles;
    int rc;
    hst_histogram_clear(&decoder->histogram);
    decoder->total_ns = 0;
    if ((rc = from_base64(text, &decoder->packed, err)) < 0 ||
        (rc = unpack(decoder, &has_doubles, err)) < 0)
        return rc;
    struct hst_reader reader = hst_reader_of(decoder->plain.data, decoder->plain.size);
    struct layout layout;
    if ((rc = read_header(&reader, has_doubles, &layout, err)) < 0 ||
        (rc = read_counts(decoder, &reader, &layout, err)) < 0)
        return rc;
    /* Tops and middles must not give a mean below the min. */
    int64_t least_ns = hst_saturate(decoder->histogram.count * decoder->histogram.min);
    decoder->total_ns = HST_MAX(decoder->total_ns, least_ns);
    return 0;
}

void hst_hlog_decoder_free(struct hst_hlog_decoder *decoder)
{
    hst_histogram_free(&decoder->histogram);
    hst_buffer_free(&decoder->packed);
    hst_buffer_free(&decoder->plain);
}
