#include "store/base/dates.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#define DIGITS "0123456789"
#define GAP " ,./-"

static const char *const months[] = {"January",  "February", "March",  "April",     "May",
                                     "June",     "July",     "August", "September", "October",
                                     "November", "December", NULL};
static const char *const weekdays[] = {"Sunday",   "Monday", "Tuesday",  "Wednesday",
                                       "Thursday", "Friday", "Saturday", NULL};

struct day {
    int year, month, day; /* Each from 1 up. */
};

bool hst_scan_word(const char **text, const char *word)
{
    bool found = strncasecmp(*text, word, strlen(word)) == 0;
    if (found)
        *text += strlen(word);
    return found;
}

bool hst_scan_digits(const char **text, int fewest, int most, int largest, int *out)
{
    int value = 0;
    int count = 0;
    for (; count < most && isdigit((unsigned char)(*text)[count]); count++)
        value = value * 10 + ((*text)[count] - '0');
    if (count < fewest || value > largest)
        return false;
    *text += count;
    *out = value;
    return true;
}

/* A name, or its first three letters or more. Gives its place, or -1. */
static int scan_name(const char **text, const char *const *names)
{
    size_t length = 0;
    while (isalpha((unsigned char)(*text)[length]))
        length++;
    for (int i = 0; length >= 3 && names[i]; i++) {
        if (strncasecmp(*text, names[i], length) == 0) {
            *text += length;
            return i;
        }
    }
    return -1;
}

static bool set_day(struct day day, struct tm *date)
{
    struct tm read = {.tm_year = day.year - 1900, .tm_mon = day.month - 1, .tm_mday = day.day};
    timegm(&read);
    if (read.tm_mon != day.month - 1)
        return false;
    *date = read;
    return true;
}

static bool scan_year_first(const char **at, struct day *day)
{
    if (!hst_scan_digits(at, 4, 4, 9999, &day->year))
        return false;
    bool is_chinese = hst_scan_word(at, "年");
    const char mark[] = {(char)(**at && strchr("-/.", **at) ? **at : '\0'), '\0'};
    int fewest = mark[0] || is_chinese ? 1 : 2;
    return hst_scan_word(at, mark) && hst_scan_digits(at, fewest, 2, 12, &day->month) &&
           hst_scan_word(at, is_chinese ? "月" : mark) &&
           hst_scan_digits(at, fewest, 2, 31, &day->day) &&
           (!is_chinese || hst_scan_word(at, "日"));
}

/* It puts the day first where both orders are possible. */
static bool scan_year_last(const char **at, struct day *day)
{
    if (!hst_scan_digits(at, 1, 2, 31, &day->day) || !**at || !strchr("-/.", **at))
        return false;
    const char mark[] = {*(*at)++, '\0'};
    if (!hst_scan_digits(at, 1, 2, 31, &day->month) || !hst_scan_word(at, mark) ||
        !hst_scan_digits(at, 4, 4, 9999, &day->year))
        return false;
    if (day->month > 12)
        *day = (struct day){day->year, day->day, day->month};
    return true;
}

static bool scan_day_of_month(const char **at, struct day *day)
{
    if (strspn(*at, DIGITS) > 2 || !hst_scan_digits(at, 1, 2, 31, &day->day))
        return false;
    (void)(hst_scan_word(at, "st") || hst_scan_word(at, "nd") || hst_scan_word(at, "rd") ||
           hst_scan_word(at, "th"));
    return **at != ':';
}

static bool scan_named_month(const char **at, const struct tm *today, struct day *day)
{
    bool is_day_first = scan_day_of_month(at, day);
    *at += is_day_first ? strspn(*at, GAP) : 0;
    if (!(day->month = scan_name(at, months) + 1))
        return false;
    *at += is_day_first ? 0 : strspn(*at, GAP);
    if (!is_day_first && !scan_day_of_month(at, day))
        return false;
    const char *year = *at + strspn(*at, GAP);
    if (hst_scan_digits(&year, 4, 4, 9999, &day->year)) {
        *at = year;
        return true;
    }
    bool has_come = day->month * 32 + day->day <= (today->tm_mon + 1) * 32 + today->tm_mday;
    day->year = today->tm_year + 1900 - !has_come;
    /* In "1 Mar 26" the last is no hour. */
    size_t digits = strspn(year, DIGITS);
    return !digits || year[digits] == ':' || strcasestr(year, "m");
}

static int scan_date(const char **text, struct tm *date, struct hst_error *err)
{
    const char *at = *text;
    struct day day = {0};
    bool is_found = scan_year_first(&at, &day);
    if (!is_found && (at = *text, is_found = scan_year_last(&at, &day)) && day.day != day.month &&
        day.day && day.day <= 12 && day.month)
        return hst_fail(err, HST_EINVAL,
                        "'%.*s' could be %d %s or %s %d; write the year first, as in %d-%02d-%02d",
                        (int)(at - *text), *text, day.day, months[day.month - 1],
                        months[day.day - 1], day.month, day.year, day.month, day.day);
    if (!is_found)
        is_found = (at = *text, scan_named_month(&at, date, &day));
    if (!is_found)
        return 0;
    if (!set_day(day, date))
        return hst_fail(err, HST_EINVAL, "'%.*s' is no day of the calendar", (int)(at - *text),
                        *text);
    *text = at;
    return 1;
}

int hst_scan_day(const char **text, struct tm *date, struct hst_error *err)
{
    if (hst_scan_word(text, "today"))
        return 1;
    if (hst_scan_word(text, "yesterday")) {
        date->tm_mday--;
        return 1;
    }
    const char *after_weekday = *text;
    bool is_last = hst_scan_word(&after_weekday, "last ");
    int weekday = scan_name(&after_weekday, weekdays);
    if (weekday < 0)
        return scan_date(text, date, err);
    const char *at = after_weekday + strspn(after_weekday, " ,");
    int rc = scan_date(&at, date, err);
    if (rc > 0 && date->tm_wday != weekday)
        return hst_fail(err, HST_EINVAL, "'%.*s' is a %s", (int)(at - *text), *text,
                        weekdays[date->tm_wday]);
    if (rc == 0)
        date->tm_mday -= (date->tm_wday - weekday + 7 - is_last) % 7 + is_last;
    *text = rc ? at : after_weekday;
    return rc ?: 1;
}

void hst_move_year_forward(char *text)
{
    char *colon = strchr(text, ':');
    char *year = colon ? strchr(colon, ' ') : NULL;
    while (year && (strspn(year + 1, DIGITS) != 4 || (year[5] && year[5] != ' ')))
        year = strchr(year + 1, ' ');
    char *clock = year ? memrchr(text, ' ', (size_t)(colon - text)) : NULL;
    if (!clock)
        return;
    char moved[5];
    memcpy(moved, year, sizeof(moved));
    memmove(clock + sizeof(moved), clock, (size_t)(year - clock));
    memcpy(clock, moved, sizeof(moved));
}
