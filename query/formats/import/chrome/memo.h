/*
 * Remembers what short JSON values turned out to mean, by their raw bytes, so that the names and
 * ids that a trace repeats are not decoded and looked up each time. It may forget at any time.
 */
#pragma once

#include "query/formats/import/json/value.h"

enum { HST_MEMO_WORDS = 6, HST_MEMO_BITS = 12 };

struct hst_memo_entry {
    uint64_t tag;
    uintptr_t meaning;
    uint64_t words[HST_MEMO_WORDS];
};

/* All zeros is empty. */
struct hst_memo {
    struct hst_memo_entry entries[1 << HST_MEMO_BITS];
    uintptr_t unremembered;
};

enum hst_memo_topic {
    HST_MEMO_PROCESS = 1,
    HST_MEMO_TRACK,
    HST_MEMO_CATEGORY,
    HST_MEMO_NAME,
};

/* Where the meaning is kept, until the next call. It is 0 if unknown, and for the caller to set. */
static inline uintptr_t *hst_recall(struct hst_memo *memo, enum hst_memo_topic topic,
                                    uint64_t context, const struct hst_json_value *value)
{
    uint64_t words[HST_MEMO_WORDS];
    size_t count = (value->size + 7) / 8;
    if (count > HST_MEMO_WORDS) {
        memo->unremembered = 0;
        return &memo->unremembered;
    }
    uint64_t tag = context << 24 | (uint64_t)topic << 16 | (uint64_t)value->type << 8 | value->size;
    uint64_t hash = tag * UINT64_C(0x9e3779b97f4a7c15);
    for (size_t i = 0; i < count; i++) {
        unsigned beyond = i + 1 < count ? 0 : -value->size % 8;
        words[i] = hst_json_load(value->text + 8 * i) << 8 * beyond >> 8 * beyond;
        hash = (hash ^ hash >> 32 ^ words[i]) * UINT64_C(0xd6e8feb86659fd93);
    }
    struct hst_memo_entry *entry = &memo->entries[hash >> (64 - HST_MEMO_BITS)];
    uint64_t difference = entry->tag ^ tag;
    for (size_t i = 0; i < count; i++)
        difference |= entry->words[i] ^ words[i];
    if (difference) {
        entry->tag = tag;
        entry->meaning = 0;
        memcpy(entry->words, words, count * sizeof(*words));
    }
    return &entry->meaning;
}
