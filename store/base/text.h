/* Text as users give it: UTF-8, globs, and near misses. Nothing here depends on the locale. */
#pragma once

#include "store/base/bytes.h"
#include "store/base/error.h"

/* The length of the character at `text`, or 0 if the bytes there are not UTF-8. */
size_t hst_utf8_next(const char *text, uint32_t *code_point);
bool hst_utf8_valid(const char *text);
/* Copies what fits, with `?` for each byte that is not UTF-8. `size` is at least 1. */
void hst_utf8_copy(char *out, size_t size, const char *text);
/* Appends a quoted JSON string. Bytes that are not UTF-8 become U+FFFD. */
void hst_json_add_string(struct hst_buffer *out, const char *text);

/* Only `*` and `?` are special. */
bool hst_glob_matches(const char *pattern, const char *text);
bool hst_starts_with(const char *text, const char *prefix);
bool hst_ends_with(const char *text, const char *suffix);
/* Whether it had that suffix, which is then cut off in place. */
bool hst_cut_suffix(char *text, const char *suffix);
/* Cuts the white space off both ends, in place. */
char *hst_trim(char *text);
/* Overwrites with * what follows the user in scheme://user:password@, and password= in a URL. */
void hst_hide_passwords(char *text);
/* The place of `word` in a list that ends with NULL, or -1. */
int hst_word_index(const char *const *words, const char *word);

/* Finds the right spelling for a mistyped word: set `typed`, then offer each candidate. */
struct hst_nearest {
    const char *typed;
    const char *best; /* NULL while no candidate is near. */
    size_t distance;
};

void hst_nearest_offer(struct hst_nearest *nearest, const char *candidate);
/* Fails with "unknown WHAT 'TYPED'", and the best candidate if there is one. */
int hst_fail_unknown(struct hst_error *err, const char *what, const struct hst_nearest *nearest);
/* As hst_word_index in any letter case, but fails with the nearest word and the choices. */
int hst_choose(const char *const *words, const char *word, const char *what, struct hst_error *err);
