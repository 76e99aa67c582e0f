/* Quantities as people type and read them. Decimals are parsed as integers, so they are exact. */
#pragma once

#include "store/base/error.h"

#include <stdbool.h>

/* A short text that can be returned by value, and used within the caller's expression. */
struct hst_short_text {
    char text[48];
};

/* Reads "12" or "1.5" at `*text`, times `scale`, and moves on. False if absent or too large. */
bool hst_scan_decimal(const char **text, int64_t scale, int64_t *out);

/* "10s", "1.5 h", "1h30m", "2 days", "PT10S", "1:30:00". Only 0 needs no unit. */
int hst_parse_duration(const char *text, int64_t *ns, struct hst_error *err);
/* Whether it is, or may be, in months or years. Those are refused, since their lengths differ. */
bool hst_is_calendar_duration(const char *text);
/* "4GiB", "512 MB", "64k", "1000". kB, MB and GB are decimal; k, M, G and KiB are binary. */
int hst_parse_size(const char *text, int64_t *bytes, struct hst_error *err);
int hst_parse_count(const char *text, int64_t *count, struct hst_error *err);
/* true, yes, on, 1 and their opposites, in any letter case. */
int hst_parse_switch(const char *text, bool *on, struct hst_error *err);

/* These two do what printf does, several times as fast, for tables of many rows. */
char *hst_put_digits(char *at, uint64_t value, int count); /* "%0*d", with no NUL. Gives the end. */
/* "%.*f%s", for up to 2 decimals and a suffix of a few bytes. */
struct hst_short_text hst_format_fixed(double value, int decimals, const char *suffix);

/* Three digits and a unit: "1.25 ms", "3.50 GiB". */
struct hst_short_text hst_format_duration(double ns);
struct hst_short_text hst_format_size(double bytes);
/* The exact value in the largest unit that divides it, as the parsers read it: "10s", "4GiB". */
struct hst_short_text hst_spell_duration(int64_t ns);
struct hst_short_text hst_spell_size(int64_t bytes);
