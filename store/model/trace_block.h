/* Trace events, packed column by column and compressed. docs/trace-format.md has the layout. */
#pragma once

#include "store/model/trace_texts.h"

enum { HST_BLOCK_EVENTS_MAX = 32768, HST_PLAIN_EVENTS_MAX = 256, HST_BLOCK_COLUMNS = 11 };

/* What every event has. A span of a recorded thread has no more. */
struct hst_plain_event {
    int64_t start_ns, duration_ns, id;
    uint32_t series;
    uint8_t outcome, depth;
    bool is_async, has_id;
};

/* All zeros is an empty builder. */
struct hst_block_builder {
    struct hst_buffer columns[HST_BLOCK_COLUMNS];
    struct hst_trace_event previous;
    int64_t events, first_ns, last_ns;
    int64_t events_with_extras; /* Up to the last that is not a plain span. */
    struct hst_text_packer texts;
    struct hst_buffer packed;
    struct ZSTD_CCtx_s *compressor;
};

/* It must then be finished before it takes another event. */
static inline bool hst_block_is_full(const struct hst_block_builder *builder)
{
    return builder->events == HST_BLOCK_EVENTS_MAX || builder->texts.bytes >= HST_TEXTS_FULL;
}

/* Copies the texts. Running out of memory shows when the block is finished. */
void hst_block_add(struct hst_block_builder *builder, const struct hst_trace_event *event);
/* Faster, for up to HST_PLAIN_EVENTS_MAX spans of one track. The block must have room for them. */
void hst_block_add_plain(struct hst_block_builder *builder, int64_t tid,
                         const struct hst_plain_event *events, size_t count);
/* Appends the block, if it has events, and empties the builder even if that fails. */
int hst_block_finish(struct hst_block_builder *builder, struct hst_snapshot *snapshot);
void hst_block_builder_free(struct hst_block_builder *builder);

/*
 * Each replaces the content of its array, and returns 0, HST_ENOMEM or HST_EFORMAT.
 * The texts lie in the array's own memory, after the events, so the array must not grow.
 */
int hst_block_decode(const void *data, size_t size, hst_trace_events *events);
/* Faster: it leaves `category`, `id_text` and `args` NULL. */
int hst_block_decode_without_texts(const void *data, size_t size, hst_trace_events *events);
/* Fastest: of the finished spans alone. */
int hst_block_decode_durations(const void *data, size_t size, hst_span_durations *durations);
