#include "query/formats/import/json/value.h"

enum { REPLACEMENT = 0xfffd, HIGH_SURROGATES = 0xd800, LOW_SURROGATES = 0xdc00, HALF_MASK = 0x3ff };

static void add_utf8(struct hst_buffer *out, uint32_t point)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    unsigned trailing = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
    hst_buffer_add_char(out, (char)(leads[trailing] | point >> 6 * trailing));
    while (trailing--)
        hst_buffer_add_char(out, (char)(0x80 | (point >> 6 * trailing & 0x3f)));
}

/* A broken sequence is as much of a good one as there is, and at least a byte. */
static uint32_t take_utf8(const char **text)
{
    const uint8_t *at = (const uint8_t *)*text;
    uint8_t lead = *at++;
    unsigned trailing = lead < 0xc2 || lead > 0xf4 ? 0 : 1U + (lead >= 0xe0) + (lead >= 0xf0);
    uint8_t least = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
    uint8_t most = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
    uint32_t point = trailing ? lead & 0x3fU >> trailing : REPLACEMENT;
    for (; trailing && *at >= least && *at <= most; trailing--, least = 0x80, most = 0xbf)
        point = point << 6 | (*at++ & 0x3f);
    *text = (const char *)at;
    return trailing ? REPLACEMENT : point;
}

/* Reads \uXXXX, or gives -1. */
static int32_t code_unit_at(const char *at)
{
    int32_t unit = at[0] == '\\' && at[1] == 'u' ? 0 : -1;
    for (int i = 2; i < 6 && unit >= 0; i++) {
        unsigned digit = (unsigned)(at[i] - '0');
        unsigned letter = (unsigned)((at[i] | ' ') - 'a');
        unit = digit < 10 ? unit * 16 + (int)digit : letter < 6 ? unit * 16 + (int)letter + 10 : -1;
    }
    return unit;
}

static uint32_t take_escape(const char **text)
{
    static const char written[] = "\"\\/bfnrt";
    static const char meant[] = "\"\\/\b\f\n\r\t";
    const char *known = memchr(written, (*text)[1], sizeof(written) - 1);
    int32_t unit = code_unit_at(*text);
    *text += known ? 2 : unit >= 0 ? 6 : 1;
    if (unit < 0)
        return known ? (uint32_t)meant[known - written] : '\\';
    int32_t half = unit & ~HALF_MASK;
    int32_t low = half == HIGH_SURROGATES ? code_unit_at(*text) : -1;
    if ((low & ~HALF_MASK) != LOW_SURROGATES)
        return half == HIGH_SURROGATES || half == LOW_SURROGATES ? '?' : (uint32_t)unit;
    *text += 6;
    return (uint32_t)(0x10000 + ((unit & HALF_MASK) << 10 | (low & HALF_MASK)));
}

static void add_escaped(struct hst_buffer *out, uint32_t point)
{
    static const char meant[] = "\"\\\n\r\t";
    const char *known = memchr(meant, (int)point, sizeof(meant) - 1);
    if (known)
        hst_buffer_add(out, (char[]){'\\', "\"\\nrt"[known - meant]}, 2);
    else
        hst_buffer_printf(out, "\\u%04x", point);
}

/* From after the opening quote. Returns the place of the closing one. */
static const char *add_string(struct hst_buffer *out, const char *at, bool as_json)
{
    for (;;) {
        const char *stop = hst_json_skip_plain(at);
        hst_buffer_add(out, at, (size_t)(stop - at));
        if (*(at = stop) == '"')
            return at;
        uint32_t point = *at == '\\'  ? take_escape(&at)
                         : *at & 0x80 ? take_utf8(&at)
                                      : (uint8_t)*at++;
        if (as_json && (point < ' ' || point == '"' || point == '\\'))
            add_escaped(out, point);
        else
            add_utf8(out, point ?: REPLACEMENT);
    }
}

void hst_json_add_decoded(struct hst_buffer *out, const struct hst_json_value *string)
{
    add_string(out, string->text, false);
}

static bool is_not_finite(const char *at)
{
    at += *at == '-';
    return (*at | ' ') == 'i' || ((*at | ' ') == 'n' && at[1] != 'u');
}

/* Copies what needs no change, up to a space or a token that does. Returns where that is. */
static const char *add_clean_tokens(struct hst_buffer *out, const char *at, const char *end)
{
    const char *start = at;
    while (at<end && * at> ' ') {
        const char *stop = *at == '"' ? hst_json_skip_plain(at + 1) : at;
        if (*at == '"' ? *stop != '"' : is_not_finite(at))
            break;
        at = stop + 1;
    }
    hst_buffer_add(out, start, (size_t)(at - start));
    return at;
}

void hst_json_add_tidy(struct hst_buffer *out, const struct hst_json_value *value)
{
    bool is_string = value->type == HST_JSON_STRING;
    const char *at = value->text - is_string;
    const char *end = value->text + value->size + is_string;
    if (!value->is_rough) {
        hst_buffer_add(out, at, (size_t)(end - at));
        return;
    }
    while ((at = add_clean_tokens(out, at, end)) < end) {
        if (*at == '"') {
            hst_buffer_add_char(out, '"');
            at = add_string(out, at + 1, true) + 1;
            hst_buffer_add_char(out, '"');
        } else if (*at > ' ') {
            hst_buffer_add_text(out, "null");
            at += strspn(at, "-aAfFiInNtTyY");
        } else {
            at = hst_json_skip_space(at);
        }
    }
}

bool hst_json_next_member(const struct hst_json_value *object, const char **at,
                          struct hst_json_value *key, struct hst_json_value *value)
{
    if (object->type != HST_JSON_OBJECT)
        return false;
    struct hst_json_scanner scanner = {.end = object->text + object->size};
    const char *next = hst_json_skip_space(*at ?: object->text + 1);
    next = hst_json_scan_key(&scanner, hst_json_skip_space(next + (*next == ',')), key);
    return next && (*at = hst_json_scan_value(&scanner, hst_json_skip_space(next), value));
}

struct hst_json_value hst_json_member(const struct hst_json_value *object, const char *key)
{
    struct hst_json_value found = {0};
    struct hst_json_value name;
    struct hst_json_value value;
    for (const char *at = NULL; hst_json_next_member(object, &at, &name, &value);)
        if (hst_json_is(&name, key))
            found = value;
    return found;
}
