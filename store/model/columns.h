/* Columns of bytes in one zstd frame, which is what a trace block is made of. */
#pragma once

#include "store/base/bytes.h"

enum { HST_COLUMNS_MAX = 12 };

struct ZSTD_CCtx_s;

/* A frame that was opened. Free `plain` whether that failed or not. */
struct hst_columns {
    uint64_t total; /* The number that was packed with them. */
    struct hst_reader readers[HST_COLUMNS_MAX];
    size_t count;
    void *plain;
};

static inline void hst_column_put(struct hst_buffer *column, uint64_t value)
{
    if (column->capacity - column->size >= HST_VARINT_MAX)
        column->size = (size_t)(hst_put_varint(column->data + column->size, value) - column->data);
    else
        hst_buffer_add_varint(column, value);
}

/* Appends a frame to `out`. False if memory ran out, now or when a column was filled. */
bool hst_columns_pack(struct ZSTD_CCtx_s *compressor, uint64_t total,
                      const struct hst_buffer *columns, size_t count, struct hst_buffer *out);
/* Opens the frame at `packed`, and moves past it. Returns 0, HST_ENOMEM or HST_EFORMAT. */
int hst_columns_open(struct hst_reader *packed, size_t count, struct hst_columns *out);
/* Whether each column was read to its very end. */
bool hst_columns_used_up(const struct hst_columns *columns);
