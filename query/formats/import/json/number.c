/* Decimal numbers, read with integer arithmetic alone. */
#include "query/formats/import/json/value.h"

#include <math.h>
#include <stdlib.h>

enum { WHOLE_DIGITS_MAX = 36, REST_DIGITS = 18, EXPONENT_MAX = 1 << 28 };

#define REST_UNIT INT64_C(1000000000000000000)

/* A number's parts, as they are written. */
struct decimal {
    const char *whole, *fraction;
    int64_t whole_digits, fraction_digits, exponent;
    bool is_negative;
};

static const char *read_exponent(const char *at, int64_t *exponent)
{
    bool is_negative = *at == '-';
    const char *digits = at + (*at == '-' || *at == '+');
    const char *end = hst_json_skip_digits(digits);
    for (at = digits; at < end; at++)
        *exponent = HST_MIN(*exponent * 10 + (*at - '0'), EXPONENT_MAX);
    *exponent *= is_negative ? -1 : 1;
    return end > digits ? end : NULL;
}

/* A string may spell it more freely than JSON does: " +.5 ". */
static bool split(const struct hst_json_value *value, struct decimal *out)
{
    if (value->type != HST_JSON_NUMBER && value->type != HST_JSON_STRING)
        return false;
    const char *at = hst_json_skip_space(value->text);
    *out = (struct decimal){.is_negative = *at == '-', .whole = at + (*at == '-' || *at == '+')};
    at = hst_json_skip_digits(out->whole);
    out->whole_digits = at - out->whole;
    out->fraction = at + (*at == '.');
    at = hst_json_skip_digits(out->fraction);
    out->fraction_digits = at - out->fraction;
    if (*at == 'e' || *at == 'E')
        at = read_exponent(at + 1, &out->exponent);
    return at && out->whole_digits + out->fraction_digits &&
           hst_json_skip_space(at) >= value->text + value->size;
}

/* Places count from its first digit. Zeros lie on both sides. */
static int digit_at(const struct decimal *number, int64_t place)
{
    if (place < 0 || place >= number->whole_digits + number->fraction_digits)
        return 0;
    return place < number->whole_digits ? number->whole[place] - '0'
                                        : number->fraction[place - number->whole_digits] - '0';
}

static void scale(const struct decimal *number, struct hst_thousandths *out)
{
    int64_t digits = number->whole_digits + number->fraction_digits;
    int64_t point = number->whole_digits + number->exponent + 3;
    int64_t first = 0;
    while (first < digits && !digit_at(number, first))
        first++;
    *out = (struct hst_thousandths){.is_negative = number->is_negative && first < digits};
    bool is_huge = first < digits && point - first > WHOLE_DIGITS_MAX;
    for (int64_t place = point - WHOLE_DIGITS_MAX; place < point; place++)
        out->nearest = out->nearest * 10 + (is_huge ? 9 : digit_at(number, place));
    for (int64_t place = point; place < point + REST_DIGITS; place++)
        out->rest = out->rest * 10 + digit_at(number, place);
    if (out->rest >= REST_UNIT / 2) {
        out->nearest++;
        out->rest -= REST_UNIT;
    }
    if (out->is_negative) {
        out->nearest = -out->nearest;
        out->rest = -out->rest;
    }
}

/* The first `count` bytes of the word, which are digits. `count` is from 1 to 8. */
static inline uint64_t value_of_digits(uint64_t word, unsigned count)
{
    word = (word & HST_EACH_BYTE(0x0f)) << 8 * (8 - count);
    word = (word * 10 + (word >> 8)) & UINT64_C(0x00ff00ff00ff00ff);
    word = (word * 100 + (word >> 16)) & UINT64_C(0x0000ffff0000ffff);
    return (word * 10000 + (word >> 32)) & UINT32_MAX;
}

/* Nearly every time in a trace: up to 16 digits, and up to three decimals. */
static inline bool read_usual(const struct hst_json_value *value, struct hst_thousandths *out)
{
    static const uint32_t powers[] = {1,      10,      100,      1000,     10000,
                                      100000, 1000000, 10000000, 100000000};
    const char *at = value->text;
    const char *end = at + value->size;
    uint64_t whole = 0;
    unsigned count = 8;
    for (int words = 0; words < 2 && count == 8; words++, at += count) {
        uint64_t word = hst_json_load(at);
        if ((count = hst_json_leading_digits(word)))
            whole = whole * powers[count] + value_of_digits(word, count);
    }
    uint64_t fraction = 0;
    if (at == value->text)
        return false;
    if (at < end) {
        uint64_t word = hst_json_load(at + 1);
        count = hst_json_leading_digits(word);
        if (*at != '.' || !count || count > 3 || at + 1 + count != end)
            return false;
        fraction = value_of_digits(word, count) * powers[3 - count];
    }
    *out = (struct hst_thousandths){.nearest = whole * 1000 + fraction};
    return true;
}

bool hst_json_thousandths(const struct hst_json_value *value, struct hst_thousandths *out)
{
    if ((value->type == HST_JSON_NUMBER || value->type == HST_JSON_STRING) &&
        read_usual(value, out))
        return true;
    struct decimal number;
    bool is_number = split(value, &number);
    if (is_number)
        scale(&number, out);
    return is_number;
}

bool hst_json_integer(const struct hst_json_value *value, int64_t *out)
{
    struct hst_thousandths number;
    if (!hst_json_thousandths(value, &number) || number.rest || number.nearest % 1000)
        return false;
    hst_int128 whole = number.nearest / 1000;
    if (whole == hst_saturate(whole))
        *out = (int64_t)whole;
    return whole == hst_saturate(whole);
}

/* The program never sets LC_NUMERIC, so strtod takes a point. */
bool hst_json_real(const struct hst_json_value *value, double *out)
{
    struct decimal number;
    return split(value, &number) && isfinite(*out = strtod(value->text, NULL));
}
