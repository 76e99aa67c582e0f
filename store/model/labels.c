#include "store/model/labels.h"

#include "store/base/text.h"

#include <stdlib.h>
#include <string.h>

const char *const hst_builtin_keys[] = {"node", "pid",  "run",     "name",   "family",
                                        "type", "kind", "outcome", "period", NULL};

static int fail_too_long(struct hst_error *err)
{
    return hst_fail(err, HST_EINVAL, "labels are over the limit of %d pairs or %d bytes",
                    HST_LABELS_MAX, HST_LABELS_BYTES);
}

static uint16_t keep_text(struct hst_labels *labels, const char *text)
{
    size_t offset = labels->used;
    size_t size = strlen(text) + 1;
    memcpy(labels->text + offset, text, size);
    labels->used += size;
    return (uint16_t)offset;
}

static void drop_text(struct hst_labels *labels, uint16_t offset)
{
    uint16_t size = (uint16_t)(strlen(labels->text + offset) + 1);
    labels->used -= size;
    memmove(labels->text + offset, labels->text + offset + size, labels->used - offset);
    for (size_t i = 0; i < labels->count; i++) {
        if (labels->pairs[i].key > offset)
            labels->pairs[i].key -= size;
        if (labels->pairs[i].value > offset)
            labels->pairs[i].value -= size;
    }
}

int hst_labels_set(struct hst_labels *labels, const char *key, const char *value,
                   struct hst_error *err)
{
    if (!hst_utf8_valid(key) || !hst_utf8_valid(value))
        return hst_fail(err, HST_EINVAL, "a label is not UTF-8");
    size_t at = 0;
    while (at < labels->count && strcmp(hst_labels_key(labels, at), key) < 0)
        at++;
    bool is_new = at == labels->count || strcmp(hst_labels_key(labels, at), key) != 0;
    size_t others = is_new ? labels->used + strlen(key) + 1
                           : labels->used - strlen(hst_labels_value(labels, at)) - 1;
    if (labels->count + is_new > HST_LABELS_MAX || others + strlen(value) + 1 > HST_LABELS_BYTES)
        return fail_too_long(err);
    if (is_new) {
        memmove(&labels->pairs[at + 1], &labels->pairs[at],
                (labels->count++ - at) * sizeof(labels->pairs[0]));
        labels->pairs[at].key = keep_text(labels, key);
    } else {
        drop_text(labels, labels->pairs[at].value);
    }
    labels->pairs[at].value = keep_text(labels, value);
    return 0;
}

const char *hst_labels_get(const struct hst_labels *labels, const char *key)
{
    for (size_t i = 0; i < labels->count; i++)
        if (strcmp(hst_labels_key(labels, i), key) == 0)
            return hst_labels_value(labels, i);
    return NULL;
}

/* Copies up to the first unescaped character of `stops`. False if it does not fit. */
static bool scan_typed(const char **text, const char *stops, char out[HST_LABELS_BYTES])
{
    const char *at = *text;
    size_t length = 0;
    for (; *at && !strchr(stops, *at); at++) {
        if (at[0] == '\\' && at[1] && strchr(",=\\", at[1]))
            at++;
        if (length == HST_LABELS_BYTES - 1)
            return false;
        out[length++] = *at;
    }
    out[length] = '\0';
    *text = at;
    return true;
}

static int parse_pair(const char **at, struct hst_labels *out, struct hst_error *err)
{
    char key_bytes[HST_LABELS_BYTES];
    char value_bytes[HST_LABELS_BYTES];
    if (!scan_typed(at, ",=", key_bytes))
        return fail_too_long(err);
    const char *key = hst_trim(key_bytes);
    if (**at != '=')
        return *key ? hst_fail(err, HST_EINVAL, "'%.64s' has no value; write KEY=VALUE", key) : 0;
    ++*at;
    if (!scan_typed(at, ",", value_bytes))
        return fail_too_long(err);
    if (!*key)
        return hst_fail(err, HST_EINVAL, "'=%.64s' has no key; write KEY=VALUE", value_bytes);
    if (hst_labels_get(out, key))
        return hst_fail(err, HST_EINVAL, "the key '%.64s' is given twice", key);
    return hst_labels_set(out, key, hst_trim(value_bytes), err);
}

int hst_pairs_parse(const char *text, struct hst_labels *out, struct hst_error *err)
{
    out->count = out->used = 0;
    for (const char *at = text; at && *at; at += *at == ',') {
        int rc = parse_pair(&at, out, err);
        if (rc < 0)
            return rc;
    }
    return 0;
}

int hst_labels_parse(const char *text, struct hst_labels *out, struct hst_error *err)
{
    int rc = hst_pairs_parse(text, out, err);
    for (size_t i = 0; rc == 0 && i < out->count; i++)
        if (hst_word_index(hst_builtin_keys, hst_labels_key(out, i)) >= 0)
            rc = hst_fail(err, HST_EINVAL, "'%s' is a built-in key, and cannot be a label",
                          hst_labels_key(out, i));
    return rc;
}

/* Reads a string with the escapes that hst_json_add_string writes. */
static bool scan_json_string(const char **text, char out[HST_LABELS_BYTES])
{
    const char *at = *text;
    size_t length = 0;
    if (*at++ != '"')
        return false;
    for (; *at != '"'; at++) {
        if (!*at || length >= HST_LABELS_BYTES - 2)
            return false;
        if (hst_starts_with(at, "\\u00") && strspn(at + 4, "0123456789abcdef") >= 2) {
            long code = strtol((char[]){at[4], at[5], '\0'}, NULL, 16);
            if (!code)
                return false;
            if (code >= 0x80)
                out[length++] = '\xc2';
            out[length++] = (char)code;
            at += 5;
        } else if (at[0] != '\\') {
            out[length++] = *at;
        } else if (at[1] == '"' || at[1] == '\\') {
            out[length++] = *++at;
        } else {
            return false;
        }
    }
    out[length] = '\0';
    *text = at + 1;
    return true;
}

int hst_labels_parse_json(const char *json, struct hst_labels *out, struct hst_error *err)
{
    out->count = out->used = 0;
    if (strcmp(json, "{}") == 0)
        return 0;
    const char *at = json;
    for (char before = '{'; *at++ == before; before = ',') {
        char key[HST_LABELS_BYTES];
        char value[HST_LABELS_BYTES];
        if (!scan_json_string(&at, key) || *at++ != ':' || !scan_json_string(&at, value) ||
            hst_labels_set(out, key, value, err) < 0)
            break;
        if (strcmp(at, "}") == 0)
            return 0;
    }
    return hst_fail(err, HST_EFORMAT, "stored labels are damaged");
}

void hst_labels_add_escaped(struct hst_buffer *out, const char *text)
{
    for (; *text; text++) {
        if (strchr(",=\\", *text))
            hst_buffer_add_char(out, '\\');
        hst_buffer_add_char(out, *text);
    }
}

void hst_labels_add_text(struct hst_buffer *out, const struct hst_labels *labels)
{
    for (size_t i = 0; i < labels->count; i++) {
        hst_buffer_add_text(out, i ? "," : "");
        hst_labels_add_escaped(out, hst_labels_key(labels, i));
        hst_buffer_add_char(out, '=');
        hst_labels_add_escaped(out, hst_labels_value(labels, i));
    }
}

void hst_labels_add_json(struct hst_buffer *out, const struct hst_labels *labels)
{
    hst_buffer_add_char(out, '{');
    for (size_t i = 0; i < labels->count; i++) {
        hst_buffer_add_text(out, i ? "," : "");
        hst_json_add_string(out, hst_labels_key(labels, i));
        hst_buffer_add_char(out, ':');
        hst_json_add_string(out, hst_labels_value(labels, i));
    }
    hst_buffer_add_char(out, '}');
}
