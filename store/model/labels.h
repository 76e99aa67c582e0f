/*
 * A set of labels, and its two spellings: "k=v,k=v" as users type it, and the JSON object that
 * is stored. Pairs are sorted by key, so equal sets have equal spellings.
 */
#pragma once

#include "store/base/bytes.h"
#include "store/base/error.h"

enum { HST_LABELS_MAX = 32, HST_LABELS_BYTES = 4096 };

/* A plain value that may be copied. `count = 0, used = 0` is the empty set. */
struct hst_labels {
    size_t count, used;
    struct {
        uint16_t key, value; /* Offsets in `text`. */
    } pairs[HST_LABELS_MAX];
    char text[HST_LABELS_BYTES];
};

/* The keys that every series or run has, and which no label may take. Ends with NULL. */
extern const char *const hst_builtin_keys[];

enum hst_builtin_key {
    HST_KEY_LABEL = -1, /* Not built in. */
    HST_KEY_NODE,
    HST_KEY_PID,
    HST_KEY_RUN,
    HST_KEY_NAME,
    HST_KEY_FAMILY,
    HST_KEY_TYPE,
    HST_KEY_KIND,
    HST_KEY_OUTCOME,
    HST_KEY_PERIOD,
};

/* Reads "k=v,k=v" with any keys. NULL is the empty set. Spaces around keys and values are cut. */
int hst_pairs_parse(const char *text, struct hst_labels *out, struct hst_error *err);
/* The same, but refuses the built-in keys. */
int hst_labels_parse(const char *text, struct hst_labels *out, struct hst_error *err);
int hst_labels_parse_json(const char *json, struct hst_labels *out, struct hst_error *err);
/* Adds a pair, or replaces the key's value. Neither text may lie in `labels`. */
int hst_labels_set(struct hst_labels *labels, const char *key, const char *value,
                   struct hst_error *err);
/* NULL if the key is absent. */
const char *hst_labels_get(const struct hst_labels *labels, const char *key);

void hst_labels_add_text(struct hst_buffer *out, const struct hst_labels *labels);
void hst_labels_add_json(struct hst_buffer *out, const struct hst_labels *labels);
/* Appends a key or a value with the backslashes that the typed spelling needs. */
void hst_labels_add_escaped(struct hst_buffer *out, const char *text);

static inline const char *hst_labels_key(const struct hst_labels *labels, size_t i)
{
    return labels->text + labels->pairs[i].key;
}

static inline const char *hst_labels_value(const struct hst_labels *labels, size_t i)
{
    return labels->text + labels->pairs[i].value;
}
