/*
 * The texts of a block's events: categories, ids and args. For use by trace_block alone.
 *
 * (1) A text is a pattern and numbers. Each number in it is cut out, and a '0' marks its place. So
 *     args of one shape share a pattern, and no JSON is parsed.
 * (2) The numbers of one place in one pattern lie together, as they are or as differences.
 */
#pragma once

#include "store/base/arena.h"
#include "store/base/array.h"
#include "store/base/map.h"
#include "store/model/columns.h"
#include "store/model/trace_event.h"

enum hst_text_field { HST_TEXT_CATEGORY, HST_TEXT_ID, HST_TEXT_ARGS, HST_TEXT_FIELDS };

enum {
    HST_TEXT_COLUMNS = HST_TEXT_FIELDS + 2,
    HST_TEXTS_FULL = 4 << 20, /* A block takes no more events once its texts have this size. */
    HST_TEXTS_MAX = HST_TEXTS_FULL + HST_TEXT_FIELDS * (HST_EVENT_TEXT_MAX + 1),
};

struct hst_text_pattern {
    const char *text;
    size_t index, length, places;
    size_t uses;
    HST_ARRAY(uint64_t) numbers; /* Those of its first use, then of its second... */
};

/* All zeros is empty. */
struct hst_text_packer {
    size_t bytes; /* Of the texts as they were given, with their NULs. */
    bool failed;
    HST_ARRAY(struct hst_text_pattern *) patterns;
    struct hst_text_pattern *latest[HST_TEXT_FIELDS];
    struct hst_map by_text;
    struct hst_arena arena;
    struct hst_buffer columns[HST_TEXT_COLUMNS];
    struct hst_buffer cut_text;
    HST_ARRAY(uint64_t) cut_numbers;
};

struct hst_text_unpacker {
    struct hst_columns columns;
    HST_ARRAY(struct hst_text_pattern) patterns;
    char *at, *end; /* The caller's room for the texts: `columns.total` bytes. */
};

void hst_texts_add(struct hst_text_packer *packer, enum hst_text_field field, const char *text);
/* Appends a frame, if there are texts. False if memory ran out at any time. */
bool hst_texts_pack(struct hst_text_packer *packer, struct ZSTD_CCtx_s *compressor,
                    struct hst_buffer *out);
void hst_texts_clear(struct hst_text_packer *packer);
void hst_texts_free(struct hst_text_packer *packer);

/* Returns 0, HST_ENOMEM or HST_EFORMAT. `unpacker` starts zeroed, and is closed in any case. */
int hst_texts_open(struct hst_text_unpacker *unpacker, struct hst_reader *packed);
/* The texts come in the order in which they were added. NULL if the frame is damaged. */
const char *hst_texts_next(struct hst_text_unpacker *unpacker, enum hst_text_field field);
void hst_texts_close(struct hst_text_unpacker *unpacker);
