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

static int64_t ns_of_local(struct tm date, int64_t fraction_ns)
{
    date.tm_isdst = -1;
    return ns_of_seconds(mktime(&date), fraction_ns);
}

static bool scan_word(const char **text, const char *word)
{
    bool found = strncasecmp(*text, word, strlen(word)) == 0;
    if (found)
        *text += strlen(word);
    return found;
}

static bool scan_digits(const char **text, int fewest, int most, int largest, int *out)
{
    int value = 0;
    int count = 0;
    for (; count < most && (*text)[count] >= '0' && (*text)[count] <= '9'; count++)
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

/* Colons may be left out only after a date, as in 20260301T0312. */
static bool scan_clock(const char **text, bool after_date, struct tm *date, int64_t *fraction_ns)
{
    if (!scan_digits(text, 1, 2, 23, &date->tm_hour))
        return false;
    bool colons = scan_word(text, ":");
    if (!(colons || after_date) || !scan_digits(text, 2, 2, 59, &date->tm_min))
        return false;
    if (colons ? !scan_word(text, ":") : !(**text >= '0' && **text <= '9'))
        return true;
    if (!scan_digits(text, 2, 2, 60, &date->tm_sec))
        return false;
    if (scan_word(text, ".") || scan_word(text, ","))
        for (int64_t place = HST_SECOND / 10; **text >= '0' && **text <= '9'; place /= 10)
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
        at += strspn(at, has_day ? " Tt_" : "");
        if (!scan_clock(&at, has_day, &date, &fraction_ns))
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

int hst_parse_time(const char *text, int64_t now_ns, int64_t *ns, struct hst_error *err)
{
    char copy[128];
    hst_utf8_copy(copy, sizeof(copy), text);
    char *typed = hst_trim(copy);
    const char *at = typed;
    if (scan_word(&at, "@")) {
        if (hst_scan_decimal(&at, HST_SECOND, ns) && !*at)
            return 0;
        return hst_fail(err, HST_EINVAL, "'%s' is not a number of seconds since 1970", typed);
    }
    if (parse_calendar_time(typed, now_ns, ns) || parse_relative_time(typed, now_ns, ns))
        return 0;
    return hst_fail(err, HST_EINVAL,
                    "'%.64s' is not a time; write 2026-03-01T03:12 (year first), 03:12, yesterday, "
                    "30m or @EPOCH",
                    text);
}

int64_t hst_time_bucket(int64_t ns, int64_t length_ns)
{
    struct tm date = local_date(ns);
    int64_t offset_ns = date.tm_gmtoff * HST_SECOND;
    int64_t first_monday_ns = length_ns % (7 * HST_DAY) == 0 ? 4 * HST_DAY : 0;
    int64_t local_ns = hst_add(ns, offset_ns - first_monday_ns);
    local_ns = hst_add(hst_floor_to(local_ns, length_ns), first_monday_ns);
    int64_t start_ns = hst_subtract(local_ns, offset_ns);
    if (length_ns <= HST_HOUR)
        return start_ns;

    /* The clocks may have changed between the bucket's start and now. */
    time_t local_seconds = seconds_of(local_ns);
    gmtime_r(&local_seconds, &date);
    return ns_of_local(date, local_ns - ns_of_seconds(local_seconds, 0));
}

static int fraction_of(int64_t ns)
{
    return (int)((ns % HST_SECOND + HST_SECOND) % HST_SECOND);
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
