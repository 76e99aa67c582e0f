/* What a value that was scanned means. Its text must still be followed by what scan.h asks for. */
#pragma once

#include "query/formats/import/json/scan.h"
#include "store/base/bytes.h"
#include "store/base/numbers.h"

/* A number, in thousandths of its unit. No double is involved, so no digit is lost. */
struct hst_thousandths {
    hst_int128 nearest; /* Ties round away from zero. It stops at about 10^36. */
    int64_t
        rest; /* What rounding took off, in 10^-18 of a thousandth: it orders equal `nearest`. */
    bool is_negative;
};

/*
 * Appends a string's text as UTF-8, with no NUL in it or after it. Each broken sequence and each
 * NUL becomes U+FFFD, half a surrogate pair becomes '?', and an unknown escape keeps its backslash.
 */
void hst_json_add_decoded(struct hst_buffer *out, const struct hst_json_value *string);
/* Appends any value as strict JSON with no spaces. What is not finite becomes null. */
void hst_json_add_tidy(struct hst_buffer *out, const struct hst_json_value *value);

/* These take a number, or a string that holds one. They are false for anything else. */
bool hst_json_thousandths(const struct hst_json_value *value, struct hst_thousandths *out);
bool hst_json_integer(const struct hst_json_value *value, int64_t *out);
bool hst_json_real(const struct hst_json_value *value, double *out);

/* Whether it is a string that is written just so. */
static inline bool hst_json_is(const struct hst_json_value *value, const char *text)
{
    return value->type == HST_JSON_STRING && value->size == strlen(text) &&
           memcmp(value->text, text, value->size) == 0;
}

/* Each member of an object in turn; other values have none. `*at` starts as NULL. */
bool hst_json_next_member(const struct hst_json_value *object, const char **at,
                          struct hst_json_value *key, struct hst_json_value *value);
/* The last with that key, or an absent value. */
struct hst_json_value hst_json_member(const struct hst_json_value *object, const char *key);
