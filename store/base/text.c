#include "store/base/text.h"

#include "store/base/numbers.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

enum { SPELLING_MAX = 128 }; /* Words are compared on this many bytes. */

size_t hst_utf8_next(const char *text, uint32_t *code_point)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t *at = (const uint8_t *)text;
    if (at[0] < 0x80) {
        *code_point = at[0];
        return 1;
    }
    if (at[0] < 0xc0 || at[0] > 0xf4)
        return 0;
    size_t length = at[0] < 0xe0 ? 2 : at[0] < 0xf0 ? 3 : 4;
    uint32_t value = at[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (at[i] & 0x3fU);
    }
    if (value < smallest[length] || value > 0x10ffff || (value >= 0xd800 && value < 0xe000))
        return 0;
    *code_point = value;
    return length;
}

bool hst_utf8_valid(const char *text)
{
    for (uint32_t c; *text;) {
        size_t length = hst_utf8_next(text, &c);
        if (!length)
            return false;
        text += length;
    }
    return true;
}

void hst_utf8_copy(char *out, size_t size, const char *text)
{
    for (uint32_t c; *text;) {
        size_t length = hst_utf8_next(text, &c);
        size_t step = HST_MAX(length, 1);
        if (step >= size)
            break;
        out = mempcpy(out, length ? text : "?", step);
        size -= step;
        text += step;
    }
    *out = '\0';
}

void hst_json_add_string(struct hst_buffer *out, const char *text)
{
    hst_buffer_add_char(out, '"');
    for (uint32_t c; *text;) {
        size_t length = hst_utf8_next(text, &c);
        if (!length)
            hst_buffer_add_text(out, "\xef\xbf\xbd");
        else if (c == '"' || c == '\\')
            hst_buffer_printf(out, "\\%c", (char)c);
        else if (c < 0x20 || (c >= 0x7f && c < 0xa0))
            hst_buffer_printf(out, "\\u%04x", c);
        else
            hst_buffer_add(out, text, length);
        text += HST_MAX(length, 1);
    }
    hst_buffer_add_char(out, '"');
}

static const char *after_character(const char *text)
{
    uint32_t c;
    size_t length = hst_utf8_next(text, &c);
    return text + HST_MAX(length, 1);
}

bool hst_glob_matches(const char *pattern, const char *text)
{
    /* Only the latest star is ever tried again, so the time is at most quadratic. */
    const char *after_star = NULL;
    const char *retry = NULL;
    while (*text) {
        if (*pattern == '*') {
            after_star = ++pattern;
            retry = text;
        } else if (*pattern == '?') {
            pattern++;
            text = after_character(text);
        } else if (*pattern == *text) {
            pattern++;
            text++;
        } else if (after_star) {
            pattern = after_star;
            text = retry = after_character(retry);
        } else {
            return false;
        }
    }
    return pattern[strspn(pattern, "*")] == '\0';
}

bool hst_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool hst_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text);
    size_t wanted = strlen(suffix);
    return length >= wanted && strcmp(text + length - wanted, suffix) == 0;
}

bool hst_cut_suffix(char *text, const char *suffix)
{
    bool has_it = hst_ends_with(text, suffix);
    if (has_it)
        text[strlen(text) - strlen(suffix)] = '\0';
    return has_it;
}

char *hst_trim(char *text)
{
    static const char spaces[] = " \t\r\n";
    text += strspn(text, spaces);
    for (size_t length = strlen(text); length && strchr(spaces, text[length - 1]);)
        text[--length] = '\0';
    return text;
}

/* A password may hold any mark, and a space too unless it begins like a port. */
void hst_hide_passwords(char *text)
{
    for (char *url = text; (url = strstr(url, "://"));) {
        url += strlen("://");
        char *end = url + strcspn(url, " \n");
        char *colon = url + strcspn(url, ":/ \n");
        if (*colon == ':') {
            char *password = colon + 1;
            bool may_be_port = *url == '[' || (*password >= '0' && *password <= '9');
            char *at_sign = memrchr(password, '@', strcspn(password, may_be_port ? " \n" : "\n"));
            if (at_sign)
                memset(password, '*', (size_t)(at_sign - password));
        }
        char *key = memmem(url, (size_t)(end - url), "password=", strlen("password="));
        char *value = key ? key + strlen("password=") : end;
        memset(value, '*', (size_t)(end - value));
        url = end;
    }
}

int hst_word_index(const char *const *words, const char *word)
{
    for (int i = 0; words[i]; i++)
        if (strcmp(words[i], word) == 0)
            return i;
    return -1;
}

static bool same_letter(const char *a, const char *b)
{
    return strncasecmp(a, b, 1) == 0;
}

/* Edits from one word to the other. A swap of neighbours is one, and letter case is none. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t length_a = strnlen(a, SPELLING_MAX);
    size_t length_b = strnlen(b, SPELLING_MAX);
    size_t rows[3][SPELLING_MAX + 1] = {{0}};
    for (size_t j = 0; j <= length_b; j++)
        rows[0][j] = j;
    for (size_t i = 1; i <= length_a; i++) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i + 2) % 3];
        const size_t *two_above = rows[(i + 1) % 3];
        row[0] = i;
        for (size_t j = 1; j <= length_b; j++) {
            size_t replaced = above[j - 1] + !same_letter(a + i - 1, b + j - 1);
            row[j] = HST_MIN(replaced, HST_MIN(above[j], row[j - 1]) + 1);
            if (i > 1 && j > 1 && same_letter(a + i - 1, b + j - 2) &&
                same_letter(a + i - 2, b + j - 1))
                row[j] = HST_MIN(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[length_a % 3][length_b];
}

void hst_nearest_offer(struct hst_nearest *nearest, const char *candidate)
{
    size_t length = strnlen(nearest->typed, SPELLING_MAX);
    size_t distance = edit_distance(nearest->typed, candidate);
    bool is_part = length >= 3 && strcasestr(candidate, nearest->typed);
    if (distance > length / 3 + 1 && !is_part)
        return;
    if (!nearest->best || distance < nearest->distance) {
        nearest->best = candidate;
        nearest->distance = distance;
    }
}

int hst_fail_unknown(struct hst_error *err, const char *what, const struct hst_nearest *nearest)
{
    if (!nearest->best)
        return hst_fail(err, HST_EINVAL, "unknown %s '%.200s'", what, nearest->typed);
    return hst_fail(err, HST_EINVAL, "unknown %s '%.200s'; did you mean '%s'?", what,
                    nearest->typed, nearest->best);
}

int hst_choose(const char *const *words, const char *word, const char *what, struct hst_error *err)
{
    for (int i = 0; words[i]; i++)
        if (strcasecmp(words[i], word) == 0)
            return i;
    struct hst_nearest nearest = {.typed = word};
    for (int i = 0; words[i]; i++)
        hst_nearest_offer(&nearest, words[i]);
    hst_fail_unknown(err, what, &nearest);
    for (int i = 0; words[i]; i++) {
        size_t used = strlen(err->message);
        snprintf(err->message + used, sizeof(err->message) - used, "%s%s%s", i ? ", " : " (one of ",
                 words[i], words[i + 1] ? "" : ")");
    }
    return HST_EINVAL;
}
