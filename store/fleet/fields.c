#include "store/fleet/fields.h"

#include "store/base/text.h"
#include "store/model/labels.h"

static char unescaped(char letter)
{
    static const char letters[] = "0bfnrt";
    const char *known = strchr(letters, letter);
    if (!known)
        return letter;
    return "\0\b\f\n\r\t"[known - letters];
}

char *hst_field_bytes(struct hst_fields *row, size_t *size)
{
    char *start = row->at;
    char *end = strchr(start, '\t');
    row->failed |= !end;
    row->at = end ? end + 1 : start + strlen(start);
    char *out = start;
    for (const char *in = start; end && in < end; in++, out++) {
        *out = *in;
        if (*in == '\\' && in + 1 < end)
            *out = unescaped(*++in);
    }
    *out = '\0';
    if (size)
        *size = (size_t)(out - start);
    return start;
}

const char *hst_field_text(struct hst_fields *row)
{
    return hst_field_bytes(row, NULL);
}

const char *hst_field_text_or_null(struct hst_fields *row)
{
    const char *text = hst_field_text(row);
    return *text ? text : NULL;
}

const char *hst_field_labels(struct hst_fields *row)
{
    const char *json = hst_field_text(row);
    struct hst_labels labels;
    struct hst_error ignored;
    row->failed |= hst_labels_parse_json(json, &labels, &ignored) < 0;
    return row->failed ? "{}" : json;
}

int hst_field_word(struct hst_fields *row, const char *const *words)
{
    int index = hst_word_index(words, hst_field_text(row));
    row->failed |= index < 0;
    return HST_MAX(index, 0);
}

static bool scan_integer(char **at, int64_t *out)
{
    bool is_negative = **at == '-';
    *at += is_negative;
    const char *digits = *at;
    uint64_t value = 0;
    bool wraps = false;
    for (; **at >= '0' && **at <= '9'; ++*at)
        wraps |= __builtin_mul_overflow(value, 10, &value) ||
                 __builtin_add_overflow(value, **at - '0', &value);
    *out = (int64_t)(is_negative ? -value : value);
    return *at > digits && !wraps;
}

int64_t hst_field_integer(struct hst_fields *row)
{
    char *text = hst_field_bytes(row, NULL);
    int64_t value;
    row->failed |= !scan_integer(&text, &value) || *text;
    return row->failed ? 0 : value;
}

hst_int128 hst_field_sum(struct hst_fields *row)
{
    hst_int128 high = hst_field_integer(row);
    return high * (INT64_C(1) << 32) + (uint64_t)hst_field_integer(row);
}

struct hst_field_list hst_field_list(struct hst_fields *row)
{
    size_t size;
    char *text = hst_field_bytes(row, &size);
    row->failed |= size < 2 || text[0] != '[' || text[size - 1] != ']';
    return (struct hst_field_list){row, text + !row->failed};
}

bool hst_list_next(struct hst_field_list *list, int64_t *out)
{
    if (list->row->failed || *list->at == ']')
        return false;
    list->row->failed = !scan_integer(&list->at, out) || (*list->at != ',' && *list->at != ']');
    list->at += *list->at == ',';
    return !list->row->failed;
}

struct hst_optional hst_field_optional(struct hst_fields *row)
{
    struct hst_field_list list = hst_field_list(row);
    int64_t value;
    return hst_list_next(&list, &value) ? hst_present(value) : (struct hst_optional){0};
}
