/*
 * (1) A block is one zstd frame with a checksum: varints for the version, the number of events and
 *     each column's size, then the columns.
 * (2) Times, threads and ids are differences from the event before, so they stay short.
 * (3) Spans arrive as they end. A parent ends soon after its last child, and any other span starts
 *     soon after the one before it ended, so that is the difference that is kept.
 */
#include "store/model/trace_block.h"

#include "store/base/numbers.h"

#include <zstd.h>

enum { VERSION = 1, COMPRESSION_LEVEL = 1 };
enum { THREAD, SERIES, SHAPE, TIME, DURATION, ID };
enum { SHAPE_OUTCOME = 7, SHAPE_HAS_ID = 8, SHAPE_ASYNC = 16, SHAPE_DEPTH_SHIFT = 5 };
enum { PLAIN_MAX = (HST_BLOCK_EVENTS_MAX + 2) * HST_BLOCK_COLUMNS * HST_VARINT_MAX };

/* The time from which the event's start is counted; see (3). */
static uint64_t time_base(const struct hst_trace_event *previous,
                          const struct hst_trace_event *event)
{
    uint64_t previous_end = (uint64_t)previous->start_ns + (uint64_t)previous->duration_ns;
    bool ends_nearby = event->depth < previous->depth || event->is_async;
    return ends_nearby ? previous_end - (uint64_t)event->duration_ns : previous_end;
}

static inline void put(struct hst_buffer *column, uint64_t value)
{
    if (column->capacity - column->size >= HST_VARINT_MAX)
        column->size = (size_t)(hst_put_varint(column->data + column->size, value) - column->data);
    else
        hst_buffer_add_varint(column, value);
}

void hst_block_add(struct hst_block_builder *builder, const struct hst_trace_event *event)
{
    struct hst_buffer *columns = builder->columns;
    struct hst_trace_event *previous = &builder->previous;
    put(&columns[THREAD], hst_zigzag((uint64_t)event->tid - (uint64_t)previous->tid));
    put(&columns[SERIES], event->series);
    put(&columns[SHAPE], (uint64_t)event->depth << SHAPE_DEPTH_SHIFT | event->outcome |
                             (event->is_async ? SHAPE_ASYNC : 0U) |
                             (event->id.present ? SHAPE_HAS_ID : 0U));
    put(&columns[TIME], hst_zigzag((uint64_t)event->start_ns - time_base(previous, event)));
    put(&columns[DURATION], (uint64_t)event->duration_ns);
    if (event->id.present) {
        put(&columns[ID], hst_zigzag((uint64_t)event->id.value - (uint64_t)previous->id.value));
        previous->id.value = event->id.value;
    }
    previous->tid = event->tid;
    previous->depth = event->depth;
    previous->start_ns = event->start_ns;
    previous->duration_ns = event->duration_ns;

    int64_t end_ns = hst_add(event->start_ns, event->duration_ns);
    if (!builder->events || event->start_ns < builder->first_ns)
        builder->first_ns = event->start_ns;
    if (!builder->events || end_ns > builder->last_ns)
        builder->last_ns = end_ns;
    builder->events++;
}

static bool compress_part(ZSTD_CCtx *compressor, ZSTD_outBuffer *out, const void *data, size_t size,
                          ZSTD_EndDirective end)
{
    ZSTD_inBuffer in = {.src = data, .size = size};
    size_t left = ZSTD_compressStream2(compressor, out, &in, end);
    return !ZSTD_isError(left) && in.pos == size && (end == ZSTD_e_continue || left == 0);
}

static bool compress(struct hst_block_builder *builder)
{
    uint8_t header[(HST_BLOCK_COLUMNS + 2) * HST_VARINT_MAX];
    uint8_t *end = hst_put_varint(hst_put_varint(header, VERSION), (uint64_t)builder->events);
    size_t plain_size = 0;
    for (int i = 0; i < HST_BLOCK_COLUMNS; i++) {
        if (builder->columns[i].failed)
            return false;
        end = hst_put_varint(end, builder->columns[i].size);
        plain_size += builder->columns[i].size;
    }
    plain_size += (size_t)(end - header);

    if (!builder->compressor)
        builder->compressor = ZSTD_createCCtx();
    ZSTD_CCtx *compressor = builder->compressor;
    ZSTD_outBuffer out = {.size = ZSTD_compressBound(plain_size) + sizeof(header)};
    out.dst = hst_buffer_room(&builder->packed, out.size);
    if (!compressor || !out.dst)
        return false;
    ZSTD_CCtx_reset(compressor, ZSTD_reset_session_only);
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_checksumFlag, 1);
    ZSTD_CCtx_setPledgedSrcSize(compressor, plain_size);

    bool ok = compress_part(compressor, &out, header, (size_t)(end - header), ZSTD_e_continue);
    for (int i = 0; ok && i < HST_BLOCK_COLUMNS; i++) {
        /* A flush gives a long column entropy tables of its own. */
        const struct hst_buffer *column = &builder->columns[i];
        ok = compress_part(compressor, &out, column->data, column->size,
                           column->size > 512 ? ZSTD_e_flush : ZSTD_e_continue);
    }
    ok = ok && compress_part(compressor, &out, NULL, 0, ZSTD_e_end);
    builder->packed.size = out.pos;
    return ok;
}

int hst_block_finish(struct hst_block_builder *builder, struct hst_snapshot *snapshot)
{
    if (!builder->events)
        return 0;
    struct hst_block_row row = {
        .first_ns = builder->first_ns, .last_ns = builder->last_ns, .events = builder->events};
    if (compress(builder)) {
        row.size = builder->packed.size;
        row.data = hst_arena_copy(&snapshot->arena, builder->packed.data, row.size);
    }
    for (int i = 0; i < HST_BLOCK_COLUMNS; i++)
        hst_buffer_clear(&builder->columns[i]);
    hst_buffer_clear(&builder->packed);
    builder->previous = (struct hst_trace_event){0};
    builder->events = 0;
    return row.data && hst_array_push(&snapshot->blocks, row) ? 0 : HST_ENOMEM;
}

void hst_block_builder_free(struct hst_block_builder *builder)
{
    for (int i = 0; i < HST_BLOCK_COLUMNS; i++)
        hst_buffer_free(&builder->columns[i]);
    hst_buffer_free(&builder->packed);
    ZSTD_freeCCtx(builder->compressor);
    *builder = (struct hst_block_builder){0};
}

/* `event` holds the event before, and becomes the next one. */
static bool read_event(struct hst_reader *columns, struct hst_trace_event *event)
{
    const struct hst_trace_event previous = *event;
    uint64_t series = hst_read_varint(&columns[SERIES]);
    uint64_t shape = hst_read_varint(&columns[SHAPE]);
    uint64_t duration = hst_read_varint(&columns[DURATION]);
    event->tid =
        (int64_t)((uint64_t)previous.tid + hst_unzigzag(hst_read_varint(&columns[THREAD])));
    event->series = (uint32_t)series;
    event->outcome = shape & SHAPE_OUTCOME;
    event->depth = (uint8_t)(shape >> SHAPE_DEPTH_SHIFT);
    event->is_async = shape & SHAPE_ASYNC;
    event->duration_ns = (int64_t)duration;
    event->start_ns =
        (int64_t)(time_base(&previous, event) + hst_unzigzag(hst_read_varint(&columns[TIME])));
    event->id.present = shape & SHAPE_HAS_ID;
    if (event->id.present)
        event->id.value =
            (int64_t)((uint64_t)previous.id.value + hst_unzigzag(hst_read_varint(&columns[ID])));
    return series <= UINT32_MAX && shape >> SHAPE_DEPTH_SHIFT <= UINT8_MAX &&
           event->outcome < HST_OUTCOMES && duration <= INT64_MAX;
}

static int read_events(struct hst_reader plain, hst_trace_events *events)
{
    uint64_t version = hst_read_varint(&plain);
    uint64_t count = hst_read_varint(&plain);
    uint64_t sizes[HST_BLOCK_COLUMNS];
    for (int i = 0; i < HST_BLOCK_COLUMNS; i++)
        sizes[i] = hst_read_varint(&plain);
    if (plain.failed || version != VERSION || count > HST_BLOCK_EVENTS_MAX)
        return HST_EFORMAT;
    struct hst_reader columns[HST_BLOCK_COLUMNS];
    for (int i = 0; i < HST_BLOCK_COLUMNS; i++) {
        if (sizes[i] > (uint64_t)(plain.end - plain.at))
            return HST_EFORMAT;
        columns[i] = hst_reader_of(plain.at, sizes[i]);
        plain.at += sizes[i];
    }
    if (!hst_array_reserve(events, count))
        return HST_ENOMEM;

    struct hst_trace_event event = {0};
    for (uint64_t i = 0; i < count; i++) {
        if (!read_event(columns, &event))
            return HST_EFORMAT;
        events->items[i] = event;
    }
    for (int i = 0; i < HST_BLOCK_COLUMNS; i++)
        if (columns[i].failed || columns[i].at != columns[i].end)
            return HST_EFORMAT;
    events->count = count;
    return 0;
}

int hst_block_decode(const void *data, size_t size, hst_trace_events *events)
{
    events->count = 0;
    unsigned long long plain_size = data ? ZSTD_getFrameContentSize(data, size) : 0;
    if (plain_size == 0 || plain_size > PLAIN_MAX)
        return HST_EFORMAT;
    void *plain = malloc(plain_size);
    if (!plain)
        return HST_ENOMEM;
    int rc = HST_EFORMAT;
    if (ZSTD_decompress(plain, plain_size, data, size) == plain_size)
        rc = read_events(hst_reader_of(plain, plain_size), events);
    free(plain);
    return rc;
}
