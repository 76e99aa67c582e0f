/* Expected moments are written in UTC, and turned into numbers by the C library. */
#include "store/base/calendar.h"
#include "tests/unit/basics.h"

#include <time.h>

/* As rules, so that no zone database is needed. Berlin changes on 2026-03-29 and 2026-10-25. */
#define BERLIN "CET-1CEST,M3.5.0,M10.5.0/3"
#define KOLKATA "IST-5:30"
#define HAVANA "CST5CDT,M3.2.0/0,M11.1.0/1" /* It skips midnight on 2026-03-08. */
#define LORD_HOWE "LHST-10:30LHDT-11,M10.1.0,M4.1.0"

static void use_zone(const char *zone)
{
    setenv("TZ", zone, 1);
    tzset();
}

static int64_t utc(const char *text)
{
    struct tm date = {0};
    assert_non_null(strptime(text, "%Y-%m-%d %H:%M", &date));
    return timegm(&date) * HST_SECOND;
}

static int64_t parsed(const char *text, const char *now)
{
    int64_t ns;
    assert_ok(hst_parse_time(text, utc(now), &ns, &err));
    return ns;
}

#define NOW "2026-07-01 10:00"

static void iso_times_are_local_unless_they_have_a_zone(void **state UNUSED)
{
    use_zone(BERLIN);
    const char *const same[] = {
        "2026-03-01T03:12",       "2026-03-01 03:12:00",   " 2026/3/1 3:12 ",
        "20260301T0312",          "20260301031200",        "2026-03-01T02:12Z",
        "2026-03-01 02:12 UTC",   "2026-03-01T07:42+0530", "2026-02-28T18:12:00-08:00",
        "2026-03-01 04:12 GMT+2", "@1772331120",
    };
    for (size_t i = 0; i < HST_LENGTH(same); i++)
        assert_int_equal(parsed(same[i], NOW), utc("2026-03-01 02:12"));
    assert_int_equal(parsed("2026-08-01", NOW), utc("2026-07-31 22:00"));
    assert_int_equal(parsed("2024-02-29T03", NOW), utc("2024-02-29 02:00"));
}

static void dates_are_read_as_people_and_logs_spell_them(void **state UNUSED)
{
    use_zone(BERLIN);
    const char *const same[] = {"25 March 2026 15:12",
                                "March 25th, 2026 at 3:12 PM",
                                "25-Mar-2026 3:12pm",
                                "Mar 25 15:12:00",
                                "25.03.2026 15:12",
                                "3/25/2026, 3:12:00 p.m.",
                                "25/Mar/2026:14:12:00 +0000",
                                "Wed, 25 Mar 2026 14:12:00 GMT",
                                "Wed Mar 25 15:12:00 CET 2026",
                                "Wed Mar 25 02:12:00 PM UTC 2026",
                                "Wed 2026-03-25 15:12:00 CET",
                                "Wed Mar 25 15:12:00 2026 +0100",
                                "2026年3月25日 15:12"};
    for (size_t i = 0; i < HST_LENGTH(same); i++)
        assert_int_equal(parsed(same[i], NOW), utc("2026-03-25 14:12"));
    assert_int_equal(parsed("03/03/2026 12am", NOW), utc("2026-03-02 23:00"));
    assert_int_equal(parsed("2026-03-01 UTC", NOW), utc("2026-03-01 00:00"));
}

static void a_day_without_its_year_or_week_is_the_latest_that_has_come(void **state UNUSED)
{
    use_zone("UTC"); /* It is Wednesday. */
    assert_int_equal(parsed("Jul 1", NOW), utc("2026-07-01 00:00"));
    assert_int_equal(parsed("2 july noon", NOW), utc("2025-07-02 12:00"));
    assert_int_equal(parsed("wednesday", NOW), utc("2026-07-01 00:00"));
    assert_int_equal(parsed("last Wednesday", NOW), utc("2026-06-24 00:00"));
    assert_int_equal(parsed("thu 9am", NOW), utc("2026-06-25 09:00"));
    assert_int_equal(parsed("last monday", NOW), utc("2026-06-29 00:00"));
    assert_int_equal(parsed("3pm", NOW), utc("2026-06-30 15:00"));
}

static void an_unclear_time_is_refused_with_its_cause(void **state UNUSED)
{
    use_zone(BERLIN);
    const char *const cases[][2] = {
        {"01/02/2026", "could be 1 February or January 2"},
        {"1.2.2026 03:12", "year first"},
        {"2026-02-30", "no day of the calendar"},
        {"Mon 2026-03-01", "is a Sunday"},
        {"2026-03-01 03:12 CST", "write an offset"},
        {"2026-07-01 03:12 CET", "write an offset"},
        {"1772331120", "write @1772331120"},
        {"last month", "lengths differ"},
        {"now-1M", "months"},
    };
    int64_t ns;
    for (size_t i = 0; i < HST_LENGTH(cases); i++)
        assert_fails(hst_parse_time(cases[i][0], 0, &ns, &err), HST_EINVAL, cases[i][1]);
}

static void fractions_keep_every_nanosecond(void **state UNUSED)
{
    assert_int_equal(parsed("@1772331120.123456789", NOW), 1772331120123456789);
    assert_int_equal(parsed("2026-03-01T02:12:00,1234567891Z", NOW), 1772331120123456789);
}

static void a_clock_time_is_the_latest_that_has_passed(void **state UNUSED)
{
    use_zone(BERLIN);
    assert_int_equal(parsed("12:00", NOW), utc("2026-07-01 10:00"));
    assert_int_equal(parsed("12:01", NOW), utc("2026-06-30 10:01"));
    assert_int_equal(parsed("10:01Z", NOW), utc("2026-06-30 10:01"));
    assert_int_equal(parsed("01:00+14", "2026-07-01 12:00"), utc("2026-07-01 11:00"));
}

static void only_a_clock_time_can_be_taken_as_today(void **state UNUSED)
{
    use_zone(BERLIN);
    assert_int_equal(hst_time_today("12:01", utc(NOW), 7), utc("2026-07-01 10:01"));
    assert_int_equal(hst_time_today("3pm", utc(NOW), 7), utc("2026-07-01 13:00"));
    const char *const others[] = {"2h",         "30m", "1:30 ago", "yesterday 03:12",
                                  "2026-03-01", "@5",  "20260301", "now"};
    for (size_t i = 0; i < HST_LENGTH(others); i++)
        assert_int_equal(hst_time_today(others[i], utc(NOW), 7), 7);
}

static void words_and_durations_count_back_from_now(void **state UNUSED)
{
    use_zone(BERLIN);
    assert_int_equal(parsed("now", NOW), utc(NOW));
    assert_int_equal(parsed("Today", NOW), utc("2026-06-30 22:00"));
    assert_int_equal(parsed("yesterday 03:12", NOW), utc("2026-06-30 01:12"));
    const char *const same[] = {"90m",
                                "1h30m ago",
                                "now-1.5h",
                                "-90 minutes",
                                "now - 90m",
                                "last 90 min",
                                "An hour and 30 minutes AGO"};
    for (size_t i = 0; i < HST_LENGTH(same); i++)
        assert_int_equal(parsed(same[i], NOW), utc("2026-07-01 08:30"));
    /* That day had 23 hours. */
    assert_int_equal(parsed("yesterday", "2026-03-30 10:00"), utc("2026-03-28 23:00"));
}

static void a_time_that_is_skipped_or_repeated_is_the_first_that_reaches_it(void **state UNUSED)
{
    use_zone(BERLIN);
    const char *const asked_before[] = {"2026-01-01", "2026-07-01"};
    for (size_t i = 0; i < HST_LENGTH(asked_before); i++) {
        parsed(asked_before[i], NOW);
        assert_int_equal(parsed("2026-10-25 02:30", NOW), utc("2026-10-25 00:30"));
        assert_int_equal(parsed("2026-10-25 03:00", NOW), utc("2026-10-25 02:00"));
        assert_int_equal(parsed("2026-03-29 02:30:00.5", NOW), utc("2026-03-29 01:00"));
        assert_int_equal(parsed("2026-03-29 01:59", NOW), utc("2026-03-29 00:59"));
    }
}

static void what_is_no_time_is_refused(void **state UNUSED)
{
    const char *const texts[] = {
        "",       "soon", "01/02/2026", "2026-02-29",  "2026-13-01",     "2026-03-00", "24:00",
        "03:60",  "3",    "2026030112", "03:12 later", "2026-03-01T03:", "@",          "@12x",
        "now+5m", "13pm", "pm",         "1 Mar 12",    "March 2026",     "25:00:00",   "1/2/26"};
    int64_t ns = -1;
    for (size_t i = 0; i < HST_LENGTH(texts); i++)
        assert_fails(hst_parse_time(texts[i], 0, &ns, &err), HST_EINVAL, texts[i]);
    char overlong[256];
    snprintf(overlong, sizeof(overlong), "%-200s and more", "30m");
    assert_fails(hst_parse_time(overlong, 0, &ns, &err), HST_EINVAL, "is not a time");
    assert_int_equal(ns, -1);
}

static void far_dates_saturate(void **state UNUSED)
{
    assert_int_equal(parsed("9999-12-31", NOW), INT64_MAX);
    assert_int_equal(parsed("0001-01-01", NOW), INT64_MIN);
}

#define assert_bucket(time, length_ns, start)                                                      \
    assert_int_equal(hst_time_bucket(utc(time), length_ns), utc(start))

static void buckets_follow_the_local_clock(void **state UNUSED)
{
    use_zone(KOLKATA);
    assert_bucket("2026-03-01 02:12", HST_HOUR, "2026-03-01 01:30");
    assert_bucket("2026-03-01 02:12", HST_DAY, "2026-02-28 18:30");
    assert_bucket("2026-03-01 02:12", 7 * HST_DAY, "2026-02-22 18:30"); /* Monday the 23rd. */
    assert_bucket("1969-12-31 02:12", 10 * HST_MINUTE, "1969-12-31 02:10");
}

static void days_keep_their_midnight_when_the_clocks_change(void **state UNUSED)
{
    use_zone(BERLIN);
    assert_bucket("2026-03-29 21:59", HST_DAY, "2026-03-28 23:00");
    assert_bucket("2026-03-29 22:00", HST_DAY, "2026-03-29 22:00");
    assert_bucket("2026-10-25 22:59", HST_DAY, "2026-10-24 22:00");
    assert_bucket("2026-10-25 00:30", HST_HOUR, "2026-10-25 00:00"); /* 02:30, twice. */
    assert_bucket("2026-10-25 01:30", HST_HOUR, "2026-10-25 01:00");
    assert_bucket("2026-10-25 01:30", 2 * HST_HOUR, "2026-10-25 00:00");
    use_zone(HAVANA);
    assert_bucket("2026-03-08 15:00", HST_DAY, "2026-03-08 05:00");
}

static void a_bucket_never_starts_after_a_time_in_it(void **state UNUSED)
{
    const char *const changes[][2] = {
        {BERLIN, "2026-03-29 01:00"},    {BERLIN, "2026-10-25 01:00"},
        {HAVANA, "2026-03-08 05:00"},    {HAVANA, "2026-11-01 05:00"},
        {LORD_HOWE, "2026-04-04 15:00"}, {LORD_HOWE, "2026-10-03 15:30"}};
    for (size_t i = 0; i < HST_LENGTH(changes); i++) {
        use_zone(changes[i][0]);
        for (int round = 0; round < 2000; round++) {
            int64_t ns = utc(changes[i][1]) + random_below(6 * HST_HOUR) - 3 * HST_HOUR;
            int64_t length_ns = (1 + random_below(16)) * 15 * HST_MINUTE;
            assert_in_range(ns - hst_time_bucket(ns, length_ns), 0, length_ns + HST_HOUR);
        }
    }
}

static void times_are_written_in_utc_or_locally(void **state UNUSED)
{
    use_zone(BERLIN);
    assert_string_equal(hst_format_utc(1772331120000000042).text, "2026-03-01T02:12:00.000000042Z");
    assert_string_equal(hst_format_utc(-1).text, "1969-12-31T23:59:59.999999999Z");
    assert_string_equal(hst_format_local(1772331120999999999).text, "2026-03-01 03:12:00.999");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(iso_times_are_local_unless_they_have_a_zone),
        cmocka_unit_test(dates_are_read_as_people_and_logs_spell_them),
        cmocka_unit_test(a_day_without_its_year_or_week_is_the_latest_that_has_come),
        cmocka_unit_test(an_unclear_time_is_refused_with_its_cause),
        cmocka_unit_test(fractions_keep_every_nanosecond),
        cmocka_unit_test(a_clock_time_is_the_latest_that_has_passed),
        cmocka_unit_test(only_a_clock_time_can_be_taken_as_today),
        cmocka_unit_test(words_and_durations_count_back_from_now),
        cmocka_unit_test(a_time_that_is_skipped_or_repeated_is_the_first_that_reaches_it),
        cmocka_unit_test(what_is_no_time_is_refused),
        cmocka_unit_test(far_dates_saturate),
        cmocka_unit_test(buckets_follow_the_local_clock),
        cmocka_unit_test(days_keep_their_midnight_when_the_clocks_change),
        cmocka_unit_test(a_bucket_never_starts_after_a_time_in_it),
        cmocka_unit_test(times_are_written_in_utc_or_locally),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
