/*
 * Scanning JSON as profilers write it: with bare inf and nan, and in strings raw control
 * characters, unknown escapes and broken UTF-8.
 *
 * (1) A scanner takes the place of a value, and returns the place after it. Or it returns NULL, and
 *     notes a fault. A fault at `end` means only that the text is not all there yet.
 * (2) The text is followed by eight NULs or more.
 * (3) Nothing is copied or allocated, and nothing recurses.
 */
#pragma once

#include <endian.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum { HST_JSON_DEPTH_MAX = 1000 }; /* As in SQLite, whose functions read the args. */

enum hst_json_type {
    HST_JSON_ABSENT,
    HST_JSON_NULL,
    HST_JSON_FALSE,
    HST_JSON_TRUE,
    HST_JSON_NOT_FINITE,
    HST_JSON_NUMBER,
    HST_JSON_STRING,
    HST_JSON_ARRAY,
    HST_JSON_OBJECT,
};

/* All zeros is absent. */
struct hst_json_value {
    const char *text; /* As it is written; of a string, what is between the quotes. */
    uint32_t size;
    uint8_t type;
    bool
        is_rough; /* It has escapes, bytes beyond ASCII, controls, spaces between tokens, or inf. */
};

struct hst_json_scanner {
    const char *end;
    const char *fault_at;
    const char *expected; /* What should have been there, or NULL if it nests too deeply. */
};

/* Where the scan of an array or an object has got to. */
struct hst_json_walk {
    const char *at;
    unsigned depth;
    bool wants_comma, is_rough;
    char closers[HST_JSON_DEPTH_MAX];
};

static inline uint64_t hst_json_load(const char *at)
{
    uint64_t word;
    memcpy(&word, at, sizeof(word));
    return le64toh(word);
}

#define HST_EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

static inline bool hst_json_is_space(char c)
{
    return c == ' ' || c == '\n' || c == '\t' || c == '\r';
}

static inline const char *hst_json_skip_space(const char *at)
{
    while ((unsigned char)*at <= ' ' && hst_json_is_space(*at))
        at++;
    return at;
}

/* The first quote, backslash, control character or byte beyond ASCII. */
static inline const char *hst_json_skip_plain(const char *at)
{
    for (;; at += sizeof(uint64_t)) {
        uint64_t word = hst_json_load(at);
        /* A borrow can mark a wrong byte, but only after a right one. */
        uint64_t marks = word | ((word ^ HST_EACH_BYTE('"')) - HST_EACH_BYTE(1)) |
                         ((word ^ HST_EACH_BYTE('\\')) - HST_EACH_BYTE(1)) |
                         (word - HST_EACH_BYTE(' '));
        if ((marks &= HST_EACH_BYTE(0x80)))
            return at + __builtin_ctzll(marks) / 8;
    }
}

/* How many of a word's bytes are digits, from its first on. */
static inline unsigned hst_json_leading_digits(uint64_t word)
{
    word ^= HST_EACH_BYTE('0');
    uint64_t marks = (word | (word + HST_EACH_BYTE(0x76))) & HST_EACH_BYTE(0x80);
    return marks ? (unsigned)__builtin_ctzll(marks) / 8 : 8;
}

static inline const char *hst_json_skip_digits(const char *at)
{
    for (unsigned count = 8; count == 8; at += count)
        count = hst_json_leading_digits(hst_json_load(at));
    return at;
}

static inline const char *hst_json_fault(struct hst_json_scanner *scanner, const char *at,
                                         const char *expected)
{
    scanner->fault_at = at;
    scanner->expected = expected;
    return NULL;
}

/* The rest of a string, from any place in it that is not inside an escape. */
const char *hst_json_scan_rough_string(struct hst_json_scanner *scanner, const char *at);
/* Any value but a string, an array or an object. It sets `type` and `is_rough`. */
const char *hst_json_scan_word(struct hst_json_scanner *scanner, const char *at,
                               struct hst_json_value *value);
const char *hst_json_scan_nested(struct hst_json_scanner *scanner, const char *at,
                                 struct hst_json_value *value);
void hst_json_start_walk(struct hst_json_walk *walk, const char *at);
/* After a fault at the end it can go on, from the byte that `walk->at` then points to. */
const char *hst_json_walk(struct hst_json_scanner *scanner, struct hst_json_walk *walk);

static inline const char *hst_json_scan_string(struct hst_json_scanner *scanner, const char *at,
                                               struct hst_json_value *value)
{
    const char *stop = hst_json_skip_plain(at + 1);
    bool is_rough = *stop != '"';
    stop = is_rough ? hst_json_scan_rough_string(scanner, stop) : stop + 1;
    if (stop)
        *value =
            (struct hst_json_value){at + 1, (uint32_t)(stop - at - 2), HST_JSON_STRING, is_rough};
    return stop;
}

static inline const char *hst_json_scan_scalar(struct hst_json_scanner *scanner, const char *at,
                                               struct hst_json_value *value)
{
    if (*at == '"')
        return hst_json_scan_string(scanner, at, value);
    const char *stop = hst_json_skip_digits(at);
    bool is_number = stop > at && (*at != '0' || stop == at + 1);
    if (is_number && *stop == '.' && (unsigned)(stop[1] - '0') < 10)
        stop = hst_json_skip_digits(stop + 1);
    *value = (struct hst_json_value){.text = at, .type = HST_JSON_NUMBER};
    if (!is_number || (*stop != ',' && *stop != '}' && *stop != ']'))
        stop = hst_json_scan_word(scanner, at, value);
    value->size = stop ? (uint32_t)(stop - at) : 0;
    return stop;
}

static inline const char *hst_json_scan_value(struct hst_json_scanner *scanner, const char *at,
                                              struct hst_json_value *value)
{
    return *at == '{' || *at == '[' ? hst_json_scan_nested(scanner, at, value)
                                    : hst_json_scan_scalar(scanner, at, value);
}

/* A member's key and its colon. */
static inline const char *hst_json_scan_key(struct hst_json_scanner *scanner, const char *at,
                                            struct hst_json_value *key)
{
    if (*at != '"')
        return hst_json_fault(scanner, at, "a key in quotes");
    if (!(at = hst_json_scan_string(scanner, at, key)))
        return NULL;
    if (*at != ':' && *(at = hst_json_skip_space(at)) != ':')
        return hst_json_fault(scanner, at, "':'");
    return at + 1;
}
