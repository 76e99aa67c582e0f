#include "store/base/units.h"

#include "store/base/numbers.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

struct unit {
    int64_t scale;
    const char *spellings; /* Separated by spaces. The first is the one we write. */
};

static const struct unit time_units[] = {
    {7 * HST_DAY, "w wk wks week weeks"},
    {HST_DAY, "d day days"},
    {HST_HOUR, "h hr hrs hour hours"},
    {HST_MINUTE, "m min mins minute minutes"},
    {HST_SECOND, "s sec secs second seconds"},
    {HST_MS, "ms msec msecs millis millisecond milliseconds"},
    {HST_US, "us usec \xc2\xb5s \xce\xbcs microsecond microseconds"},
    {1, "ns nsec nanosecond nanoseconds"},
    {0, NULL},
};

static const struct unit size_units[] = {
    {1024 * HST_GIB, "TiB Ti T"},
    {HST_GIB, "GiB Gi G"},
    {HST_MIB, "MiB Mi M"},
    {HST_KIB, "KiB Ki K"},
    {INT64_C(1000000000000), "TB"},
    {1000000000, "GB"},
    {1000000, "MB"},
    {1000, "kB"},
    {1, "B byte bytes"},
    {0, NULL},
};

static const char digits[] = "0123456789";

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, " \t\r\n");
}

bool hst_scan_decimal(const char **text, int64_t scale, int64_t *out)
{
    const char *at = *text;
    if (!strspn(at + (*at == '.'), digits))
        return false;
    hst_int128 whole = 0;
    for (; *at >= '0' && *at <= '9'; at++) {
        whole = whole * 10 + (*at - '0');
        if (whole > INT64_MAX)
            return false;
    }
    hst_int128 fraction = 0;
    hst_int128 denominator = 1;
    if (*at == '.') {
        for (at++; *at >= '0' && *at <= '9'; at++) {
            if (denominator < INT64_MAX / 10) {
                fraction = fraction * 10 + (*at - '0');
                denominator *= 10;
            }
        }
    }
    hst_int128 value = whole * scale + (fraction * scale + denominator / 2) / denominator;
    if (value > INT64_MAX)
        return false;
    *out = (int64_t)value;
    *text = at;
    return true;
}

static int64_t scale_of(const struct unit *units, const char *word, size_t length)
{
    for (; units->scale; units++) {
        for (const char *spelling = units->spellings; *spelling;) {
            size_t size = strcspn(spelling, " ");
            if (size == length && strncasecmp(spelling, word, length) == 0)
                return units->scale;
            spelling = skip_spaces(spelling + size);
        }
    }
    return 0;
}

/* Reads one number with its unit. A number with no unit has `bare_scale`, where 0 refuses it. */
static bool scan_quantity(const char **text, const struct unit *units, int64_t bare_scale,
                          int64_t *out)
{
    const char *number = skip_spaces(*text);
    const char *number_end = number + strspn(number, "0123456789.");
    const char *word = skip_spaces(number_end);
    size_t length = strcspn(word, "0123456789. \t\r\n");
    int64_t scale = length ? scale_of(units, word, length) : bare_scale;
    if (!scale || !hst_scan_decimal(&number, scale, out) || number != number_end)
        return false;
    *text = skip_spaces(word + length);
    return true;
}

static const char *comma_advice(const char *text)
{
    return strchr(text, ',') ? "; write a decimal point, and no comma" : "";
}

bool hst_is_calendar_duration(const char *text)
{
    static const struct unit units[] = {{1, "mo mon month months y yr yrs year years"}, {0, NULL}};
    const char *number = skip_spaces(text);
    if (*number == 'P')
        return strchr("YM", number[strcspn(number, "YMT")] ?: 'T');
    const char *word = skip_spaces(number + strspn(number, "0123456789."));
    size_t length = strcspn(word, "0123456789. \t\r\n");
    /* To some tools 1M is a month. */
    return word > number && (scale_of(units, word, length) || strcmp(word, "M") == 0);
}

static bool parse_parts(const char *at, bool is_bare, int64_t *total)
{
    bool is_iso = *at == 'P';
    char parts[64];
    size_t date = strcspn(at, "T");
    if (is_iso && snprintf(parts, sizeof(parts), "%.*s%s", (int)date - 1, at + 1,
                           at + date + (at[date] == 'T')) >= (int)sizeof(parts))
        return false;
    at = is_iso ? parts : at;
    do {
        int64_t part;
        if (!scan_quantity(&at, time_units, is_bare, &part) || part > INT64_MAX - *total)
            return false;
        *total += part;
        at += strncasecmp(at, "and ", 4) == 0 && at[4] ? 4 : 0;
    } while (*at);
    return true;
}

/* Hours, minutes and seconds, as Slurm and spreadsheets write them. */
static bool parse_clock(const char *at, int64_t *total)
{
    for (int64_t scale = HST_HOUR; scale >= HST_SECOND; scale /= 60) {
        int64_t part;
        if ((scale < HST_HOUR && *at++ != ':') || !hst_scan_decimal(&at, scale, &part) ||
            (scale < HST_HOUR && part >= 60 * scale) || part > INT64_MAX - *total)
            return false;
        *total += part;
    }
    return !*skip_spaces(at);
}

int hst_parse_duration(const char *text, int64_t *ns, struct hst_error *err)
{
    const char *at = skip_spaces(text);
    bool is_bare = *at && !*skip_spaces(at + strspn(at, "0123456789."));
    if (is_bare && strpbrk(at, "123456789"))
        return hst_fail(err, HST_EINVAL, "'%.64s' needs a unit, such as %.20ss or %.20sms", text,
                        at, at);
    if (hst_is_calendar_duration(at))
        return hst_fail(err, HST_EINVAL,
                        "'%.64s' reads as months or years, whose lengths differ; write days, as in "
                        "30d, or minutes, as in 30m",
                        text);
    const char *colon = strchr(at, ':');
    if (colon && !strchr(colon + 1, ':'))
        return hst_fail(err, HST_EINVAL,
                        "'%.64s' could be hours and minutes, or minutes and seconds; write 1h30m "
                        "or 1m30s",
                        text);
    int64_t total = 0;
    if (!(colon ? parse_clock(at, &total) : parse_parts(at, is_bare, &total)))
        return hst_fail(err, HST_EINVAL,
                        "'%.64s' is not a duration, such as 500ms, 10s, 5m, 2h or 7d%s", text,
                        comma_advice(text));
    *ns = total;
    return 0;
}

int hst_parse_size(const char *text, int64_t *bytes, struct hst_error *err)
{
    const char *at = text;
    int64_t value;
    if (!scan_quantity(&at, size_units, 1, &value) || *at)
        return hst_fail(err, HST_EINVAL, "'%.64s' is not a size, such as 512MiB or 4GB%s", text,
                        comma_advice(text));
    *bytes = value;
    return 0;
}

int hst_parse_count(const char *text, int64_t *count, struct hst_error *err)
{
    const char *at = skip_spaces(text);
    int64_t value;
    if (strchr(at, '.') || !hst_scan_decimal(&at, 1, &value) || *skip_spaces(at))
        return hst_fail(err, HST_EINVAL, "'%.64s' is not a whole number from 0 up%s", text,
                        strchr(text, ',') ? "; write it with no comma" : "");
    *count = value;
    return 0;
}

int hst_parse_switch(const char *text, bool *on, struct hst_error *err)
{
    static const struct unit words[] = {{2, "true yes y on 1"}, {1, "false no n off 0"}, {0, NULL}};
    const char *word = skip_spaces(text);
    size_t length = strcspn(word, " \t\r\n");
    int64_t found = *skip_spaces(word + length) ? 0 : scale_of(words, word, length);
    if (!found)
        return hst_fail(err, HST_EINVAL, "'%.64s' is neither true nor false", text);
    *on = found == 2;
    return 0;
}

char *hst_put_digits(char *at, uint64_t value, int count)
{
    for (int i = count; i-- > 0; value /= 10)
        at[i] = (char)('0' + value % 10);
    return at + count;
}

struct hst_short_text hst_format_fixed(double value, int decimals, const char *suffix)
{
    struct hst_short_text out;
    uint64_t scale = decimals == 2 ? 100 : decimals == 1 ? 10 : 1;
    double scaled = value * (double)scale;
    bool is_plain = !__builtin_signbit(scaled) && scaled < 1e9;
    uint64_t below = is_plain ? (uint64_t)scaled : 0;
    double past_half = scaled - (double)below - 0.5;
    if (!is_plain || __builtin_fabs(past_half) < 1e-6) { /* Only printf rounds a near tie right. */
        snprintf(out.text, sizeof(out.text), "%.*f%s", decimals, value, suffix);
        return out;
    }
    uint64_t rounded = below + (past_half > 0);
    int whole_digits = 1;
    for (uint64_t rest = rounded / scale; rest >= 10; rest /= 10)
        whole_digits++;
    char *at = hst_put_digits(out.text, rounded / scale, whole_digits);
    *at = '.';
    at = hst_put_digits(at + (decimals > 0), rounded % scale, decimals);
    memcpy(at, suffix, strlen(suffix) + 1);
    return out;
}

struct step {
    const char *name; /* After a space. */
    double to_next;   /* 0 for the largest unit. */
    double limit;     /* From here on, the next unit is used. */
};

static struct hst_short_text format_scaled(double value, const struct step *steps)
{
    const struct step *step = steps;
    for (; step->to_next > 0 && __builtin_fabs(value) >= step->limit; step++)
        value /= step->to_next;
    double size = __builtin_fabs(value);
    int decimals = step == steps || size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2;
    if (size < 1e15)
        return hst_format_fixed(value, decimals, step->name);
    struct hst_short_text out;
    snprintf(out.text, sizeof(out.text), "%.*e%s", decimals, value, step->name);
    return out;
}

struct hst_short_text hst_format_duration(double ns)
{
    static const struct step steps[] = {
        {" ns", 1000, 999.5}, {" us", 1000, 999.5}, {" ms", 1000, 999.5}, {" s", 60, 120},
        {" min", 60, 120},    {" h", 24, 48},       {" d", 0, 0},
    };
    return format_scaled(ns, steps);
}

struct hst_short_text hst_format_size(double bytes)
{
    static const struct step steps[] = {
        {" B", 1024, 1024},   {" KiB", 1024, 1024}, {" MiB", 1024, 1024},
        {" GiB", 1024, 1024}, {" TiB", 1024, 1024}, {" PiB", 0, 0},
    };
    return format_scaled(bytes, steps);
}

static struct hst_short_text spell(int64_t value, const struct unit *unit)
{
    struct hst_short_text out = {"0"};
    while (value % unit->scale)
        unit++;
    if (value)
        snprintf(out.text, sizeof(out.text), "%" PRId64 "%.*s", value / unit->scale,
                 (int)strcspn(unit->spellings, " "), unit->spellings);
    return out;
}

struct hst_short_text hst_spell_duration(int64_t ns)
{
    return spell(ns, time_units);
}

struct hst_short_text hst_spell_size(int64_t bytes)
{
    return spell(bytes, size_units);
}
