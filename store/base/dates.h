/* Days as people and logs spell them, in English. A scan moves past what it read, or not at all. */
#pragma once

#include "store/base/error.h"

#include <stdbool.h>
#include <time.h>

/* In any letter case. */
bool hst_scan_word(const char **text, const char *word);
bool hst_scan_digits(const char **text, int fewest, int most, int largest, int *out);

/*
 * Moves `date` from today to the day that is named. Without a year, that is the latest that has
 * come. Returns 1, or 0 if no day is named, or an error if it could be either of two.
 */
int hst_scan_day(const char **text, struct tm *date, struct hst_error *err);
/* Rewrites "Sun Mar 1 03:12:00 UTC 2026", as date(1) prints it, with the year before the time. */
void hst_move_year_forward(char *text);
