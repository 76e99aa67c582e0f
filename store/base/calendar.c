#include "store/base/calendar.h"

#include "store/base/numbers.h"
#include "store/base/text.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <time.h>

static time_t seconds_of(int64_t ns)
{
    return ns / HST_SECOND - (ns % HST_SECOND < 0);
}

static struct tm local_date(int64_t ns)
{
    time_t seconds = seconds_of(ns);
    struct tm date = {0};
    localtime_r(&seconds, &date);
    return date;
}

static int64_t ns_of_seconds(int64_t seconds, int64_t fraction_ns)
{
    return hst_saturate((hst_int128)seconds * HST_SECOND + fraction_ns);
}

static time_t offset_at(time_t seconds)
{
    struct tm date = {0};
    localtime_r(&seconds, &date);
    return date.tm_gmtoff;
}

/*
 * The first moment at which the local clock has reached a reading. mktime will not do: for a
 * reading that comes twice, or never, its answer depends on the calls before.
 */
static int64_t ns_of_reading(time_t reading, int64_t fraction_ns)
{
    const time_t day = HST_DAY / HST_SECOND;
    time_t before = offset_at(reading - day);
    time_t after = offset_at(reading + day);
    time_t early = reading - HST_MAX(before, after);
    for (time_t late = reading - HST_MIN(before, after), tried = early; early < late;) {
        if (tried + offset_at(tried) >= reading)
            late = tried;
        else
            early = tried + 1;
        tried = early + (late - early) / 2;
    }
    bool was_skipped = early + offset_at(early) != reading;
    return ns_of_seconds(early, was_skipped ? 0 : fraction_ns);
}

static int64_t ns_of_local(struct tm date, int64_t fraction_ns)
{
    return ns_of_reading(timegm(&date), fraction_ns);
}

static bool scan_word(const char **text, const char *word)
{
    bool found = strncasecmp(*text, word, strlen(word)) == 0;
    if (found)
        *text += strlen(word);
    return found;
}

static bool starts_with_digit(const char *text)
{
    return *text >= '0' && *text <= '9';
}

static bool scan_digits(const char **text, int fewest, int most, int largest, int *out)
{
    int value = 0;
    int count = 0;
    for (; count < most && starts_with_digit(*text + count); count++)
        value = value * 10 + ((*text)[count] - '0');
    if (count < fewest || value > largest)
        return false;
    *text += count;
    *out = value;
    return true;
}

/* Year first, since 01/02/2026 means different days to different people. */
static bool scan_date(const char **text, struct tm *date)
{
    const char *at = *text;
    struct tm read = {0};
    if (!scan_digits(&at, 4, 4, 9999, &read.tm_year))
        return false;
    const char separator[] = {(char)(*at && strchr("-/.", *at) ? *at : '\0'), '\0'};
    int fewest = separator[0] ? 1 : 2;
    if (!scan_word(&at, separator) || !scan_digits(&at, fewest, 2, 12, &read.tm_mon) ||
        !scan_word(&at, separator) || !scan_digits(&at, fewest, 2, 31, &read.tm_mday))
        return false;
    read.tm_year -= 1900;
    read.tm_mon--;
    struct tm normal = read;
    timegm(&normal);
    if (normal.tm_mon != read.tm_mon)
        return false;
    *date = read;
    *text = at;
    return true;
}

/* Colons, or all but the hour, may be left out only after a date, as in 20260301T0312. */
static bool scan_clock(const char **text, bool after_date, struct tm *date, int64_t *fraction_ns)
{
    if (!scan_digits(text, 1, 2, 23, &date->tm_hour))
        return false;
    bool colons = scan_word(text, ":");
    if (!colons && !(after_date && starts_with_digit(*text)))
        return after_date;
    if (!scan_digits(text, 2, 2, 59, &date->tm_min))
        return false;
    if (colons ? !scan_word(text, ":") : !starts_with_digit(*text))
        return true;
    if (!scan_digits(text, 2, 2, 60, &date->tm_sec))
        return false;
    if (scan_word(text, ".") || scan_word(text, ","))
        for (int64_t place = HST_SECOND / 10; starts_with_digit(*text); place /= 10)
            *fraction_ns += (*(*text)++ - '0') * place;
    return true;
}

static bool scan_zone(const char **text, int *offset_seconds)
{
    bool named = scan_word(text, "Z") || scan_word(text, "UTC") || scan_word(text, "GMT");
    const char *at = *text;
    int sign = scan_word(&at, "+") ? 1 : scan_word(&at, "-") ? -1 : 0;
    int hours = 0;
    int minutes = 0;
    if (!sign || !scan_digits(&at, 1, 2, 23, &hours))
        return named;
    if ((scan_word(&at, ":") || *at) && !scan_digits(&at, 2, 2, 59, &minutes))
        return false;
    *offset_seconds = sign * (hours * 3600 + minutes * 60);
    *text = at;
    return true;
}

static bool parse_calendar_time(const char *at, int64_t now_ns, int64_t *ns)
{
    struct tm date = local_date(now_ns);
    date.tm_hour = date.tm_min = date.tm_sec = 0;
    bool has_day = scan_date(&at, &date) || scan_word(&at, "today");
    if (!has_day && (has_day = scan_word(&at, "yesterday")))
        date.tm_mday--;
    int64_t fraction_ns = 0;
    if (*at || !has_day) {
        size_t gap = has_day ? strspn(at, " Tt_") : 0;
        at += gap;
        /* Ten digits in a row are more likely seconds since 1970 than a date and an hour. */
        bool after_date = has_day && (gap || strspn(at, "0123456789") >= 4);
        if (!scan_clock(&at, after_date, &date, &fraction_ns))
            return false;
    }
    at += strspn(at, " ");
    int offset = 0;
    if (scan_zone(&at, &offset)) {
        *ns = ns_of_seconds(timegm(&date) - offset, fraction_ns);
        if (!has_day)
            *ns += hst_floor_to(now_ns - *ns, HST_DAY);
    } else {
        if (!has_day && ns_of_local(date, fraction_ns) > now_ns)
            date.tm_mday--;
        *ns = ns_of_local(date, fraction_ns);
    }
    return !*at;
}

static bool parse_relative_time(char *text, int64_t now_ns, int64_t *ns)
{
    const char *at = text;
    int64_t ago = 0;
    struct hst_error ignored;
    if (hst_ends_with(text, " ago"))
        text[strlen(text) - strlen(" ago")] = '\0';
    bool is_now = scan_word(&at, "now") && !*at;
    scan_word(&at, "-");
    if (!is_now && hst_parse_duration(at, &ago, &ignored) < 0)
        return false;
    *ns = hst_subtract(now_ns, ago);
    return true;
}

static bool parse_epoch_time(const char *at, int64_t *ns)
{
    return scan_word(&at, "@") && hst_scan_decimal(&at, HST_SECOND, ns) && !*at;
}

int hst_parse_time(const char *text, int64_t now_ns, int64_t *ns, struct hst_error *err)
{
    char copy[128];
    hst_utf8_copy(copy, sizeof(copy), text);
    char *typed = hst_trim(copy);
    int64_t value;
    if (strlen(text) < sizeof(copy) &&
        (parse_epoch_time(typed, &value) || parse_calendar_time(typed, now_ns, &value) ||
         parse_relative_time(typed, now_ns, &value))) {
        *ns = value;
        return 0;
    }
    if (*typed == '@')
        return hst_fail(err, HST_EINVAL, "'%.64s' is not a number of seconds since 1970", text);
    return hst_fail(err, HST_EINVAL,
                    "'%.64s' is not a time; write 2026-03-01T03:12 (year first), 03:12, yesterday, "
                    "30m or @EPOCH",
                    text);
}

static int fraction_of(int64_t ns)
{
    return (int)((ns % HST_SECOND + HST_SECOND) % HST_SECOND);
}

int64_t hst_time_bucket(int64_t ns, int64_t length_ns)
{
    int64_t offset_ns = offset_at(seconds_of(ns)) * HST_SECOND;
    int64_t first_monday_ns = length_ns % (7 * HST_DAY) == 0 ? 4 * HST_DAY : 0;
    hst_int128 passed_ns = ((hst_int128)ns + offset_ns - first_monday_ns) % length_ns;
    int64_t start_ns = hst_saturate(ns - (passed_ns < 0 ? passed_ns + length_ns : passed_ns));
    if (length_ns <= HST_HOUR)
        return start_ns;

    /* The clocks may have changed between the bucket's start and now. */
    return ns_of_reading(seconds_of(start_ns) + offset_ns / HST_SECOND, fraction_of(start_ns));
}

struct hst_short_text hst_format_utc(int64_t ns)
{
    time_t seconds = seconds_of(ns);
    struct tm date = {0};
    gmtime_r(&seconds, &date);
    struct hst_short_text out;
    size_t used = strftime(out.text, sizeof(out.text), "%Y-%m-%dT%H:%M:%S", &date);
    snprintf(out.text + used, sizeof(out.text) - used, ".%09dZ", fraction_of(ns));
    return out;
}

struct hst_short_text hst_format_local(int64_t ns)
{
    struct tm date = local_date(ns);
    struct hst_short_text out;
    size_t used = strftime(out.text, sizeof(out.text), "%Y-%m-%d %H:%M:%S", &date);
    snprintf(out.text + used, sizeof(out.text) - used, ".%03d", fraction_of(ns) / (int)HST_MS);
    return out;
}
