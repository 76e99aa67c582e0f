/* Trace events, packed column by column and compressed. docs/store.md has the layout. */
#pragma once

#include "store/base/bytes.h"
#include "store/model/snapshot.h"

enum { HST_BLOCK_EVENTS_MAX = 32768, HST_BLOCK_COLUMNS = 6 };

struct hst_trace_event {
    uint32_t series;
    uint8_t outcome;
    uint8_t depth; /* The spans that were open around it on its thread. */
    bool is_async;
    int64_t tid; /* Of the thread that ended it. */
    int64_t start_ns, duration_ns;
    struct hst_optional id;
};

typedef HST_ARRAY(struct hst_trace_event) hst_trace_events;

/* All zeros is an empty builder. */
struct hst_block_builder {
    struct hst_buffer columns[HST_BLOCK_COLUMNS];
    struct hst_trace_event previous;
    int64_t events, first_ns, last_ns;
    struct hst_buffer packed;
    struct ZSTD_CCtx_s *compressor;
};

/* Running out of memory shows when the block is finished. */
void hst_block_add(struct hst_block_builder *builder, const struct hst_trace_event *event);
/* Appends the block, if it has events, and empties the builder even if that fails. */
int hst_block_finish(struct hst_block_builder *builder, struct hst_snapshot *snapshot);
void hst_block_builder_free(struct hst_block_builder *builder);

/* Replaces the content of `events`. Returns 0, HST_ENOMEM or HST_EFORMAT. */
int hst_block_decode(const void *data, size_t size, hst_trace_events *events);
