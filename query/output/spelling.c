#include "query/output/spelling.h"

#include "store/base/calendar.h"
#include "store/base/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

static void spell_integer(struct hst_buffer *out, hst_int128 value, bool in_thousands)
{
    char text[56];
    char *at = text + sizeof(text);
    hst_uint128 rest = value < 0 ? -(hst_uint128)value : (hst_uint128)value;
    for (int digits = 0; rest || !digits; digits++, rest /= 10) {
        if (in_thousands && digits && digits % 3 == 0)
            *--at = ',';
        *--at = (char)('0' + rest % 10);
    }
    if (value < 0)
        *--at = '-';
    hst_buffer_add(out, at, (size_t)(text + sizeof(text) - at));
}

static void spell_exact_real(struct hst_buffer *out, double value)
{
    if (isinf(value)) { /* JSON has no word for it, but readers overflow to it. */
        hst_buffer_add_text(out, value < 0 ? "-9e999" : "9e999");
        return;
    }
    char text[32];
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(text, sizeof(text), "%.*g", digits, value);
        if (strtod(text, NULL) == value)
            break;
    }
    hst_buffer_add_text(out, text);
}

void hst_spell_for_programs(struct hst_buffer *out, const struct hst_value *value)
{
    if (value->kind == HST_VALUE_TEXT)
        hst_buffer_add_text(out, value->text);
    else if (value->kind == HST_VALUE_REAL)
        spell_exact_real(out, value->real);
    else if (value->kind == HST_VALUE_INTEGER && value->style == HST_TIME)
        hst_buffer_add_text(out, hst_format_utc(hst_saturate(value->integer)).text);
    else if (value->kind == HST_VALUE_INTEGER)
        spell_integer(out, value->integer, false);
}

static bool takes_unit(const struct hst_column *column, struct hst_time_unit unit)
{
    return unit.digits && hst_ends_with(column->name, "_ns");
}

const char *hst_spell_field_name(struct hst_buffer *room, const struct hst_column *column,
                                 struct hst_time_unit unit)
{
    if (!takes_unit(column, unit))
        return column->name;
    room->size = 0;
    hst_buffer_printf(room, "%.*s%s", (int)(strlen(column->name) - 2), column->name, unit.name);
    return hst_buffer_text(room);
}

/* By moving the point, so that no digit is lost. */
static void spell_scaled(struct hst_buffer *out, hst_int128 value, int digits)
{
    int64_t scale = llround(pow(10, digits));
    int64_t fraction = llabs((int64_t)(value % scale));
    hst_buffer_add_text(out, value < 0 && value > -scale ? "-" : "");
    spell_integer(out, value / scale, false);
    for (; fraction && fraction % 10 == 0; digits--)
        fraction /= 10;
    if (fraction)
        hst_buffer_printf(out, ".%0*" PRId64, digits, fraction);
}

void hst_spell_field(struct hst_buffer *out, const struct hst_column *column,
                     const struct hst_value *value, struct hst_time_unit unit)
{
    if (takes_unit(column, unit) && value->kind == HST_VALUE_INTEGER && value->style != HST_TIME)
        spell_scaled(out, value->integer, unit.digits);
    else if (takes_unit(column, unit) && value->kind == HST_VALUE_REAL)
        spell_exact_real(out, value->real / pow(10, unit.digits));
    else
        hst_spell_for_programs(out, value);
}

/* At least three digits. */
static void spell_amount(struct hst_buffer *out, double value)
{
    double size = fabs(value);
    if (size < 1e18 && (size >= 99.95 || value == round(value)))
        spell_integer(out, llround(value), true);
    else
        hst_buffer_printf(out, "%#.3g", value);
}

/* A ratio that is not 0 or 1 never looks as if it were. */
static void spell_ratio(struct hst_buffer *out, double ratio)
{
    if (ratio > 0 && ratio < 0.0001)
        hst_buffer_add_text(out, "<0.01%");
    else if (ratio > 0.9999 && ratio < 1)
        hst_buffer_add_text(out, ">99.99%");
    else if (fabs(ratio) < 1e12)
        hst_buffer_add_text(out, hst_format_fixed(ratio * 100, 2, "%").text);
    else
        hst_buffer_printf(out, "%.2f%%", ratio * 100);
}

static void spell_number(struct hst_buffer *out, const struct hst_value *value)
{
    bool is_real = value->kind == HST_VALUE_REAL;
    double number = is_real ? value->real : (double)value->integer;
    if (value->style == HST_DURATION)
        hst_buffer_add_text(out, hst_format_duration(number).text);
    else if (value->style == HST_BYTES)
        hst_buffer_add_text(out, hst_format_size(number).text);
    else if (value->style == HST_RATIO)
        spell_ratio(out, number);
    else if (value->style == HST_CHANGE)
        hst_buffer_printf(out, fabs(number) < 0.9995 ? "%+.1f%%" : "%+.0f%%", number * 100);
    else if (is_real)
        (value->style == HST_AMOUNT ? spell_amount : spell_exact_real)(out, number);
    else if (value->style == HST_TIME)
        hst_buffer_add_text(out, hst_format_local(hst_saturate(value->integer)).text);
    else
        spell_integer(out, value->integer, value->style == HST_AMOUNT);
}

void hst_spell_for_people(struct hst_buffer *out, const struct hst_value *value)
{
    if (value->kind == HST_VALUE_MISSING)
        hst_buffer_add_char(out, '-');
    else if (value->kind == HST_VALUE_TEXT)
        hst_spell_safely(out, value->text);
    else
        spell_number(out, value);
}

void hst_spell_in_unit(struct hst_buffer *out, const struct hst_value *value,
                       struct hst_time_unit unit)
{
    bool is_real = value->kind == HST_VALUE_REAL;
    if (!unit.name || value->style != HST_DURATION ||
        (!is_real && value->kind != HST_VALUE_INTEGER)) {
        hst_spell_for_people(out, value);
        return;
    }
    double amount = (is_real ? value->real : (double)value->integer) / pow(10, unit.digits);
    if (amount != 0 && fabs(amount) < 0.001)
        hst_buffer_printf(out, "%.*f", 2 - (int)floor(log10(fabs(amount))), amount);
    else
        spell_amount(out, amount);
    hst_buffer_printf(out, " %s", unit.name);
}

const char *hst_spelt(struct hst_arena *arena, struct hst_value value, enum hst_style style)
{
    struct hst_buffer out = {0};
    value.style = style;
    hst_spell_for_people(&out, &value);
    const char *text = hst_arena_text(arena, hst_buffer_text(&out));
    arena->failed |= out.failed;
    hst_buffer_free(&out);
    return text ? text : "";
}

static bool steers_terminal(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

void hst_spell_safely(struct hst_buffer *out, const char *text)
{
    while (*text) {
        size_t plain = 0;
        while (text[plain] >= ' ' && text[plain] <= '~')
            plain++;
        hst_buffer_add(out, text, plain);
        if (!*(text += plain))
            break;
        uint32_t code;
        size_t length = hst_utf8_next(text, &code);
        if (length && !steers_terminal(code))
            hst_buffer_add(out, text, length);
        else if (length > 1)
            hst_buffer_printf(out, "\\u%04x", code);
        else
            hst_buffer_printf(out, "\\x%02x", (unsigned char)*text);
        text += HST_MAX(length, 1);
    }
}

void hst_spell_sparkline(struct hst_buffer *out, const double *values, size_t count)
{
    static const char *const bars[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    double low = 0;
    double high = 0;
    for (size_t i = 0; i < count; i++) {
        low = fmin(low, values[i]);
        high = fmax(high, values[i]);
    }
    for (size_t i = 0; i < count; i++) {
        double share = (values[i] - low) / (high - low);
        long bar = share >= 0 && share <= 1 ? lround(share * 7) : 0;
        hst_buffer_add_text(out, isnan(values[i]) ? " " : bars[bar]);
    }
}
