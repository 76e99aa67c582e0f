#include "store/base/calendar.h"

#include "store/base/dates.h"
#include "store/base/numbers.h"
#include "store/base/text.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <time.h>

enum { TIME_BYTES = 128 };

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

static bool starts_with_digit(const char *text)
{
    return *text >= '0' && *text <= '9';
}

/* Colons, or all but the hour, may be left out only after a date, as in 20260301T0312. */
static bool scan_clock(const char **text, bool after_date, struct tm *date, int64_t *fraction_ns)
{
    if (!hst_scan_digits(text, 1, 2, 23, &date->tm_hour))
        return false;
    bool colons = hst_scan_word(text, ":");
    if (!colons && !(after_date && starts_with_digit(*text)))
        return after_date;
    if (!hst_scan_digits(text, 2, 2, 59, &date->tm_min))
        return false;
    if (colons ? !hst_scan_word(text, ":") : !starts_with_digit(*text))
        return true;
    if (!hst_scan_digits(text, 2, 2, 60, &date->tm_sec))
        return false;
    if (hst_scan_word(text, ".") || hst_scan_word(text, ","))
        for (int64_t place = HST_SECOND / 10; starts_with_digit(*text); place /= 10)
            *fraction_ns += (*(*text)++ - '0') * place;
    return true;
}

static bool scan_zone(const char **text, int *offset_seconds)
{
    bool named =
        hst_scan_word(text, "Z") || hst_scan_word(text, "UTC") || hst_scan_word(text, "GMT");
    const char *at = *text;
    int sign = hst_scan_word(&at, "+") ? 1 : hst_scan_word(&at, "-") ? -1 : 0;
    int hours = 0;
    int minutes = 0;
    if (!sign || !hst_scan_digits(&at, 1, 2, 23, &hours))
        return named;
    if ((hst_scan_word(&at, ":") || *at) && !hst_scan_digits(&at, 2, 2, 59, &minutes))
        return false;
    *offset_seconds = sign * (hours * 3600 + minutes * 60);
    *text = at;
    return true;
}

/* A time of day in words, or on a clock of 12 hours or 24. */
static bool scan_time_of_day(const char **text, bool after_date, struct tm *date,
                             int64_t *fraction_ns)
{
    date->tm_hour = hst_scan_word(text, "noon") ? 12 : 0;
    if (date->tm_hour || hst_scan_word(text, "midnight"))
        return true;
    const char *start = *text;
    bool is_clock = scan_clock(text, after_date, date, fraction_ns);
    const char *at = *text + strspn(*text, " ");
    bool is_late = hst_scan_word(&at, "pm") || hst_scan_word(&at, "p.m.");
    if (!is_late && !hst_scan_word(&at, "am") && !hst_scan_word(&at, "a.m."))
        return is_clock;
    bool is_hour_alone = strspn(start, "0123456789") == (size_t)(*text - start);
    if (!(is_clock || is_hour_alone) || date->tm_hour < 1 || date->tm_hour > 12)
        return false;
    date->tm_hour = date->tm_hour % 12 + (is_late ? 12 : 0);
    *text = at;
    return true;
}

/* Letters such as CST stand for several zones, so only those of the local one are taken. */
static int check_zone_letters(const char *letters, int64_t ns, struct hst_error *err)
{
    size_t length = strspn(letters, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    if (letters[length] || length < 3 || letters[length - 1] != 'T')
        return !*letters;
    if (strcmp(letters, local_date(ns).tm_zone ?: "") == 0)
        return 1;
    return hst_fail(err, HST_EINVAL,
                    "'%.8s' is not the local zone then, and letters do not name one zone; write an "
                    "offset, as in +08:00",
                    letters);
}

/* These give 1, or 0 for text of another form, or an error for what is of theirs but unclear. */
static int parse_calendar_time(const char *at, int64_t now_ns, int64_t *ns, struct hst_error *err)
{
    struct tm date = local_date(now_ns);
    date.tm_hour = date.tm_min = date.tm_sec = 0;
    int has_day = hst_scan_day(&at, &date, err);
    if (has_day < 0)
        return has_day;
    int64_t fraction_ns = 0;
    if (*at || !has_day) {
        size_t gap = has_day ? strspn(at, " Tt_,:") : 0;
        at += gap;
        hst_scan_word(&at, "at ");
        /* Ten digits in a row are more likely seconds since 1970 than a date and an hour. */
        bool after_date = has_day && (gap || strspn(at, "0123456789") >= 4);
        bool is_zone_next = gap && (strcmp(at, "UTC") == 0 || strcmp(at, "GMT") == 0);
        if (!is_zone_next && !scan_time_of_day(&at, after_date, &date, &fraction_ns))
            return 0;
    }
    at += strspn(at, " ");
    int offset = 0;
    if (scan_zone(&at, &offset)) {
        *ns = ns_of_seconds(timegm(&date) - offset, fraction_ns);
        if (!has_day)
            *ns += hst_floor_to(now_ns - *ns, HST_DAY);
        return !*at;
    }
    if (!has_day && ns_of_local(date, fraction_ns) > now_ns)
        date.tm_mday--;
    *ns = ns_of_local(date, fraction_ns);
    return check_zone_letters(at, *ns, err);
}

static int parse_relative_time(char *text, int64_t now_ns, int64_t *ns, struct hst_error *err)
{
    size_t length = strlen(text);
    if (length > 4 && strcasecmp(text + length - 4, " ago") == 0)
        text[length - 4] = '\0';
    const char *at = text;
    bool is_now = hst_scan_word(&at, "now") && !*at;
    at += strspn(at, " ");
    hst_scan_word(&at, "-");
    bool has_article =
        hst_scan_word(&at, "last ") || hst_scan_word(&at, "an ") || hst_scan_word(&at, "a ");
    char duration[TIME_BYTES + 2];
    snprintf(duration, sizeof(duration), "%s%s", has_article && !starts_with_digit(at) ? "1 " : "",
             at);
    int64_t ago = 0;
    if (!is_now && (strchr(at, ':') || hst_parse_duration(duration, &ago, err) < 0))
        return !strchr(at, ':') && hst_is_calendar_duration(duration) ? HST_EINVAL : 0;
    *ns = hst_subtract(now_ns, ago);
    return 1;
}

static bool parse_epoch_time(const char *at, int64_t *ns)
{
    return hst_scan_word(&at, "@") && hst_scan_decimal(&at, HST_SECOND, ns) && !*at;
}

int hst_parse_time(const char *text, int64_t now_ns, int64_t *ns, struct hst_error *err)
{
    char copy[TIME_BYTES];
    hst_utf8_copy(copy, sizeof(copy), text);
    char *typed = hst_trim(copy);
    hst_move_year_forward(typed);
    int64_t value = 0;
    int rc = 0;
    size_t digits = strspn(typed, "0123456789");
    if (digits == 10 && (!typed[digits] || typed[digits] == '.'))
        return hst_fail(err, HST_EINVAL, "if '%.64s' is seconds since 1970, write @%.64s", text,
                        typed);
    if (strlen(text) < sizeof(copy))
        rc = parse_epoch_time(typed, &value) ? 1
                 : parse_calendar_time(typed, now_ns, &value, err)
                 ?: parse_relative_time(typed, now_ns, &value, err);
    if (rc > 0)
        *ns = value;
    if (rc)
        return HST_MIN(rc, 0);
    if (*typed == '@')
        return hst_fail(err, HST_EINVAL, "'%.64s' is not a number of seconds since 1970", text);
    return hst_fail(err, HST_EINVAL,
                    "'%.64s' is not a time; write 2026-03-01T03:12 (year first), 03:12, yesterday, "
                    "30m or @EPOCH",
                    text);
}

int64_t hst_time_today(const char *text, int64_t now_ns, int64_t otherwise_ns)
{
    char dated[TIME_BYTES + sizeof("today ")];
    snprintf(dated, sizeof(dated), "today %s", text);
    struct hst_error ignored;
    int64_t ns;
    return hst_parse_time(dated, now_ns, &ns, &ignored) == 0 ? ns : otherwise_ns;
}

static int fraction_of(int64_t ns)
{
    return (int)((ns % HST_SECOND + HST_SECOND) % HST_SECOND);
}

int64_t hst_local_offset(int64_t ns)
{
    return offset_at(seconds_of(ns)) * HST_SECOND;
}

int64_t hst_time_of_reading(int64_t reading_ns)
{
    return ns_of_reading(seconds_of(reading_ns), fraction_of(reading_ns));
}

int64_t hst_time_bucket(int64_t ns, int64_t length_ns)
{
    int64_t offset_ns = hst_local_offset(ns);
    int64_t first_monday_ns = length_ns % (7 * HST_DAY) == 0 ? 4 * HST_DAY : 0;
    hst_int128 passed_ns = ((hst_int128)ns + offset_ns - first_monday_ns) % length_ns;
    int64_t start_ns = hst_saturate(ns - (passed_ns < 0 ? passed_ns + length_ns : passed_ns));
    if (length_ns <= HST_HOUR)
        return start_ns;

    /* The clocks may have changed between the bucket's start and now. */
    return ns_of_reading(seconds_of(start_ns) + offset_ns / HST_SECOND, fraction_of(start_ns));
}

/* Years have four digits, since 64 bits of nanoseconds reach from 1677 to 2262. */
static char *put_date(char *at, const struct tm *date, char before_hour)
{
    const int fields[] = {date->tm_year + 1900, date->tm_mon + 1, date->tm_mday,
                          date->tm_hour,        date->tm_min,     date->tm_sec};
    const char after[] = {'-', '-', before_hour, ':', ':', '.'};
    for (size_t i = 0; i < HST_LENGTH(fields); i++) {
        at = hst_put_digits(at, (uint64_t)fields[i], i ? 2 : 4);
        *at++ = after[i];
    }
    return at;
}

struct hst_short_text hst_format_utc(int64_t ns)
{
    time_t seconds = seconds_of(ns);
    struct tm date = {0};
    gmtime_r(&seconds, &date);
    struct hst_short_text out = {""};
    *hst_put_digits(put_date(out.text, &date, 'T'), (uint64_t)fraction_of(ns), 9) = 'Z';
    return out;
}

struct hst_short_text hst_format_local(int64_t ns)
{
    struct tm date = local_date(ns);
    struct hst_short_text out = {""};
    hst_put_digits(put_date(out.text, &date, ' '), (uint64_t)(fraction_of(ns) / HST_MS), 3);
    return out;
}
