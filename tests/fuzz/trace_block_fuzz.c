/*
 * Random bytes would never pass a frame's checksum. So the input is also cut into columns, at each
 * 0xfe, and packed as a block's frames are. What decodes must survive being packed again.
 */
#include "store/model/trace_block.h"

#include <zstd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void add_frame(struct hst_reader *input, size_t count, struct hst_buffer *block)
{
    static ZSTD_CCtx *compressor;
    if (!compressor)
        compressor = ZSTD_createCCtx();
    uint64_t total = hst_read_varint(input);
    struct hst_buffer columns[HST_COLUMNS_MAX] = {0};
    for (size_t i = 0; i < count; i++) {
        const uint8_t *cut = memchr(input->at, 0xfe, (size_t)(input->end - input->at));
        columns[i].data = (uint8_t *)input->at;
        columns[i].size = (size_t)((cut ? cut : input->end) - input->at);
        input->at = cut ? cut + 1 : input->end;
    }
    hst_columns_pack(compressor, total, columns, count, block);
}

static bool same_text(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static void check_round_trip(const hst_trace_events *events)
{
    struct hst_block_builder builder = {0};
    struct hst_snapshot snapshot = {0};
    hst_trace_events again = {0};
    hst_array_each (event, events)
        hst_block_add(&builder, event);
    if (hst_block_finish(&builder, &snapshot) < 0 ||
        hst_block_decode(snapshot.blocks.items[0].data, snapshot.blocks.items[0].size, &again) < 0)
        abort();
    for (size_t i = 0; i < events->count; i++) {
        const struct hst_trace_event *a = &events->items[i];
        const struct hst_trace_event *b = &again.items[i];
        if (a->start_ns != b->start_ns || a->duration_ns != b->duration_ns || a->tid != b->tid ||
            a->type != b->type || !same_text(a->args, b->args))
            abort();
    }
    hst_array_free(&again);
    hst_snapshot_free(&snapshot);
    hst_block_builder_free(&builder);
}

static void decode(const void *data, size_t size)
{
    hst_trace_events events = {0};
    hst_span_durations durations = {0};
    hst_block_decode_durations(data, size, &durations);
    hst_block_decode_without_texts(data, size, &events);
    if (hst_block_decode(data, size, &events) == 0 && events.count)
        check_round_trip(&events);
    hst_array_free(&events);
    hst_array_free(&durations);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    decode(data, size);
    struct hst_reader input = hst_reader_of(data, size);
    struct hst_buffer block = {0};
    add_frame(&input, HST_BLOCK_COLUMNS, &block);
    if (input.at < input.end)
        add_frame(&input, HST_TEXT_COLUMNS, &block);
    decode(block.data, block.size);
    hst_buffer_free(&block);
    return 0;
}
