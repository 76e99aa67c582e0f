#include "query/formats/import/json/scan.h"

#include "store/base/numbers.h"

#include <strings.h>

const char *hst_json_scan_rough_string(struct hst_json_scanner *scanner, const char *at)
{
    for (; at < scanner->end; at += *at == '\\' ? 2 : 1)
        if (*(at = hst_json_skip_plain(at)) == '"')
            return at + 1;
    return hst_json_fault(scanner, scanner->end, "the end of the string");
}

static bool is_word_character(char c)
{
    return (unsigned)((c | ' ') - 'a') < 26 || (unsigned)(c - '0') < 10 || c == '+' || c == '-' ||
           c == '.';
}

/* NULL if there is no digit. */
static const char *skip_some_digits(const char *at)
{
    const char *stop = hst_json_skip_digits(at);
    return stop > at ? stop : NULL;
}

static const char *skip_number(const char *at)
{
    at += *at == '-';
    at = *at == '0' ? at + 1 : skip_some_digits(at);
    if (at && *at == '.')
        at = skip_some_digits(at + 1);
    if (at && (*at == 'e' || *at == 'E'))
        at = skip_some_digits(at + 1 + (at[1] == '+' || at[1] == '-'));
    return at;
}

static enum hst_json_type type_of_word(const char *at, size_t size)
{
    static const char *const words[] = {"null", "false", "true", "inf", "infinity", "nan"};
    for (unsigned i = 0; i < HST_LENGTH(words); i++) {
        enum hst_json_type type = HST_MIN(HST_JSON_NULL + i, HST_JSON_NOT_FINITE);
        bool is_loose = type == HST_JSON_NOT_FINITE;
        size_t sign = is_loose && *at == '-';
        if (size - sign == strlen(words[i]) &&
            (is_loose ? strncasecmp : strncmp)(at + sign, words[i], size - sign) == 0)
            return type;
    }
    return HST_JSON_ABSENT;
}

const char *hst_json_scan_word(struct hst_json_scanner *scanner, const char *at,
                               struct hst_json_value *value)
{
    const char *number_end = skip_number(at);
    const char *stop = number_end ?: at;
    while (is_word_character(*stop))
        stop++;
    if (!*stop)
        return hst_json_fault(scanner, stop, "a value");
    value->type =
        (uint8_t)(stop == number_end ? HST_JSON_NUMBER : type_of_word(at, (size_t)(stop - at)));
    value->is_rough = value->type == HST_JSON_NOT_FINITE;
    return value->type ? stop : hst_json_fault(scanner, at, "a value");
}

static inline const char *skip_gap(const char *at, bool *is_rough)
{
    if ((unsigned char)*at > ' ')
        return at;
    *is_rough = true;
    return hst_json_skip_space(at);
}

static inline char closer_of(char opener)
{
    return opener == '{' ? '}' : ']';
}

void hst_json_start_walk(struct hst_json_walk *walk, const char *at)
{
    walk->at = at + 1;
    walk->depth = 1;
    walk->wants_comma = walk->is_rough = false;
    walk->closers[0] = closer_of(*at);
}

/* Passes the comma and the key before a value. */
static inline const char *reach_value(struct hst_json_scanner *scanner, const char *at, char closer,
                                      bool wants_comma, bool *is_rough)
{
    if (wants_comma && *at != ',')
        return hst_json_fault(scanner, at, closer == '}' ? "',' or '}'" : "',' or ']'");
    if (wants_comma)
        at = skip_gap(at + 1, is_rough);
    if (closer == ']')
        return at;
    struct hst_json_value key;
    if (!(at = hst_json_scan_key(scanner, at, &key)))
        return NULL;
    *is_rough |= key.is_rough || at[-2] != '"';
    return skip_gap(at, is_rough);
}

/* A step is a closer, or all up to the end of a scalar or an opener. It counts once it is whole. */
static inline const char *take_step(struct hst_json_scanner *scanner, struct hst_json_walk *walk,
                                    const char *at)
{
    char closer = walk->closers[walk->depth - 1];
    if (*(at = skip_gap(at, &walk->is_rough)) == closer) {
        walk->depth--;
        walk->wants_comma = true;
        return at + 1;
    }
    if (!(at = reach_value(scanner, at, closer, walk->wants_comma, &walk->is_rough)))
        return NULL;
    if (*at == '{' || *at == '[') {
        if (walk->depth == HST_JSON_DEPTH_MAX)
            return hst_json_fault(scanner, at, NULL);
        walk->closers[walk->depth++] = closer_of(*at);
        walk->wants_comma = false;
        return at + 1;
    }
    struct hst_json_value scalar;
    if ((at = hst_json_scan_scalar(scanner, at, &scalar))) {
        walk->is_rough |= scalar.is_rough;
        walk->wants_comma = true;
    }
    return at;
}

const char *hst_json_walk(struct hst_json_scanner *scanner, struct hst_json_walk *walk)
{
    const char *at = walk->at;
    while (at && walk->depth)
        at = take_step(scanner, walk, walk->at = at);
    return at;
}

const char *hst_json_scan_nested(struct hst_json_scanner *scanner, const char *at,
                                 struct hst_json_value *value)
{
    struct hst_json_walk walk;
    hst_json_start_walk(&walk, at);
    const char *stop = hst_json_walk(scanner, &walk);
    if (stop)
        *value =
            (struct hst_json_value){at, (uint32_t)(stop - at),
                                    *at == '{' ? HST_JSON_OBJECT : HST_JSON_ARRAY, walk.is_rough};
    return stop;
}
