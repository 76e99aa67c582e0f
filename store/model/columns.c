/* A frame has a checksum. It holds varints (version, total, each column's size), then columns. */
#include "store/model/columns.h"

#include <hindstat/hindstat.h>

#include <stdlib.h>
#include <zstd.h>

enum { VERSION = 1, COMPRESSION_LEVEL = 1, PLAIN_MAX = 32 << 20 };

static bool compress_part(ZSTD_CCtx *compressor, ZSTD_outBuffer *out, const void *data, size_t size,
                          ZSTD_EndDirective end)
{
    ZSTD_inBuffer in = {.src = data, .size = size};
    size_t left = ZSTD_compressStream2(compressor, out, &in, end);
    return !ZSTD_isError(left) && in.pos == size && (end == ZSTD_e_continue || left == 0);
}

bool hst_columns_pack(ZSTD_CCtx *compressor, uint64_t total, const struct hst_buffer *columns,
                      size_t count, struct hst_buffer *out)
{
    uint8_t header[(HST_COLUMNS_MAX + 2) * HST_VARINT_MAX];
    uint8_t *end = hst_put_varint(hst_put_varint(header, VERSION), total);
    size_t plain_size = 0;
    for (size_t i = 0; i < count; i++) {
        if (columns[i].failed)
            return false;
        end = hst_put_varint(end, columns[i].size);
        plain_size += columns[i].size;
    }
    plain_size += (size_t)(end - header);

    ZSTD_outBuffer frame = {.size = ZSTD_compressBound(plain_size) + sizeof(header)};
    frame.dst = hst_buffer_room(out, frame.size);
    if (!compressor || !frame.dst)
        return false;
    ZSTD_CCtx_reset(compressor, ZSTD_reset_session_only);
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_checksumFlag, 1);
    ZSTD_CCtx_setPledgedSrcSize(compressor, plain_size);

    bool ok = compress_part(compressor, &frame, header, (size_t)(end - header), ZSTD_e_continue);
    /* A flush gives a long column entropy tables of its own. */
    for (size_t i = 0; ok && i < count; i++)
        ok = compress_part(compressor, &frame, columns[i].data, columns[i].size,
                           columns[i].size > 512 ? ZSTD_e_flush : ZSTD_e_continue);
    ok = ok && compress_part(compressor, &frame, NULL, 0, ZSTD_e_end);
    out->size += frame.pos;
    return ok;
}

static bool split(struct hst_reader plain, struct hst_columns *out)
{
    uint64_t version = hst_read_varint(&plain);
    out->total = hst_read_varint(&plain);
    uint64_t sizes[HST_COLUMNS_MAX] = {0};
    for (size_t i = 0; i < out->count; i++)
        sizes[i] = hst_read_varint(&plain);
    for (size_t i = 0; i < out->count; i++) {
        if (sizes[i] > (uint64_t)(plain.end - plain.at))
            return false;
        out->readers[i] = hst_reader_of(plain.at, sizes[i]);
        plain.at += sizes[i];
    }
    return version == VERSION && !plain.failed && plain.at == plain.end;
}

/* Making one asks the CPU what it can do, which is slow in a virtual machine. So one is kept. */
static ZSTD_DCtx *swap_spare(ZSTD_DCtx *decompressor)
{
    static ZSTD_DCtx *spare;
    return __atomic_exchange_n(&spare, decompressor, __ATOMIC_ACQ_REL);
}

__attribute__((destructor)) static void free_spare(void)
{
    ZSTD_freeDCtx(swap_spare(NULL));
}

int hst_columns_open(struct hst_reader *packed, size_t count, struct hst_columns *out)
{
    *out = (struct hst_columns){.count = count};
    size_t size = ZSTD_findFrameCompressedSize(packed->at, (size_t)(packed->end - packed->at));
    unsigned long long plain_size =
        ZSTD_isError(size) ? 0 : ZSTD_getFrameContentSize(packed->at, size);
    if (plain_size == 0 || plain_size > PLAIN_MAX)
        return HST_EFORMAT;
    out->plain = malloc(plain_size);
    ZSTD_DCtx *decompressor = out->plain ? swap_spare(NULL) ?: ZSTD_createDCtx() : NULL;
    if (!decompressor)
        return HST_ENOMEM;
    size_t got = ZSTD_decompressDCtx(decompressor, out->plain, plain_size, packed->at, size);
    ZSTD_freeDCtx(swap_spare(decompressor));
    packed->at += size;
    return got == plain_size && split(hst_reader_of(out->plain, got), out) ? 0 : HST_EFORMAT;
}

bool hst_columns_used_up(const struct hst_columns *columns)
{
    for (size_t i = 0; i < columns->count; i++)
        if (columns->readers[i].failed || columns->readers[i].at != columns->readers[i].end)
            return false;
    return true;
}
