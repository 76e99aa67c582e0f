#include "store/base/units.h"
#include "tests/unit/basics.h"

typedef int (*parser)(const char *text, int64_t *out, struct hst_error *err);

static int64_t parsed(parser parse, const char *text)
{
    int64_t value;
    assert_ok(parse(text, &value, &err));
    return value;
}

static void assert_all_refused(parser parse, const char *const *texts)
{
    for (; *texts; texts++) {
        int64_t value = -1;
        assert_fails(parse(*texts, &value, &err), HST_EINVAL, *texts);
        assert_int_equal(value, -1);
    }
}

static void durations_are_read_exactly_in_any_spelling(void **state UNUSED)
{
    assert_int_equal(parsed(hst_parse_duration, "0"), 0);
    assert_int_equal(parsed(hst_parse_duration, " 10 S "), 10000000000);
    assert_int_equal(parsed(hst_parse_duration, ".5ms"), 500000);
    assert_int_equal(parsed(hst_parse_duration, "7\xc2\xb5s"), 7000);
    assert_int_equal(parsed(hst_parse_duration, "1.5h"), 5400000000000);
    assert_int_equal(parsed(hst_parse_duration, "1h30m"), 5400000000000);
    assert_int_equal(parsed(hst_parse_duration, "PT1H30M"), 5400000000000);
    assert_int_equal(parsed(hst_parse_duration, "P1DT1M"), 86460000000000);
    assert_int_equal(parsed(hst_parse_duration, "1:30:00.5"), 5400500000000);
    assert_int_equal(parsed(hst_parse_duration, "1 hour and 30 minutes"), 5400000000000);
    assert_int_equal(parsed(hst_parse_duration, "1 week 2 days"), 777600000000000);
    assert_int_equal(parsed(hst_parse_duration, "9223372036.854775807s"), INT64_MAX);
}

static void bad_durations_are_refused(void **state UNUSED)
{
    assert_all_refused(hst_parse_duration,
                       (const char *[]){"", "s", ".", "-5s", "1h30", "1.2.3s", "1e3s", "5 parsecs",
                                        "9223372036854775808ns", "106751d 1d", "P", "PT", "1:60:00",
                                        "1:2:", "1h and", NULL});
    int64_t ns;
    assert_fails(hst_parse_duration("10", &ns, &err), HST_EINVAL, "10s or 10ms");
    assert_fails(hst_parse_duration("1:30", &ns, &err), HST_EINVAL, "or minutes and seconds");
    assert_fails(hst_parse_duration("1,5h", &ns, &err), HST_EINVAL, "decimal point");
    const char *const months[] = {"1M", "P1M", "P1Y", "2 months", "1y"};
    for (size_t i = 0; i < HST_LENGTH(months); i++)
        assert_fails(hst_parse_duration(months[i], &ns, &err), HST_EINVAL, "months or years");
}

static void sizes_are_binary_or_decimal_by_their_unit(void **state UNUSED)
{
    assert_int_equal(parsed(hst_parse_size, "1000"), 1000);
    assert_int_equal(parsed(hst_parse_size, "64k"), 65536);
    assert_int_equal(parsed(hst_parse_size, "64kB"), 64000);
    assert_int_equal(parsed(hst_parse_size, "512 mb"), 512000000);
    assert_int_equal(parsed(hst_parse_size, "4.5GiB"), 4831838208);
    assert_all_refused(hst_parse_size,
                       (const char *[]){"", "GB", "-1", "1G 1M", "4 gigs", "8388608TiB", NULL});
}

static void counts_are_whole_and_fit_63_bits(void **state UNUSED)
{
    assert_int_equal(parsed(hst_parse_count, " 007 "), 7);
    assert_int_equal(parsed(hst_parse_count, "9223372036854775807"), INT64_MAX);
    assert_all_refused(hst_parse_count,
                       (const char *[]){"", "-1", "1.0", "1k", "9223372036854775808", NULL});
}

static void switches_take_the_usual_words(void **state UNUSED)
{
    const char *const words[] = {"false", "TRUE", " no ", "yes", "Off", "on", "0", "1"};
    bool on;
    for (size_t i = 0; i < HST_LENGTH(words); i++) {
        assert_ok(hst_parse_switch(words[i], &on, &err));
        assert_int_equal(on, i % 2);
    }
    assert_fails(hst_parse_switch("", &on, &err), HST_EINVAL, "neither true nor false");
    assert_fails(hst_parse_switch("on off", &on, &err), HST_EINVAL, "on off");
}

static void people_see_three_digits_also_where_rounding_carries(void **state UNUSED)
{
    assert_string_equal(hst_format_duration(0).text, "0 ns");
    assert_string_equal(hst_format_duration(999).text, "999 ns");
    assert_string_equal(hst_format_duration(1250000).text, "1.25 ms");
    assert_string_equal(hst_format_duration(-1250000).text, "-1.25 ms");
    assert_string_equal(hst_format_duration(9999).text, "10.0 us");
    assert_string_equal(hst_format_duration(999999).text, "1.00 ms");
    assert_string_equal(hst_format_duration(150e9).text, "2.50 min");
    assert_string_equal(hst_format_duration(72 * 3600e9).text, "3.00 d");
    assert_string_equal(hst_format_size(1023).text, "1023 B");
    assert_string_equal(hst_format_size(3.5 * 0x1p30).text, "3.50 GiB");
}

static void fixed_decimals_round_as_printf_does(void **state UNUSED)
{
    for (int i = -1000; i < 30000; i++) {
        double value = i < 20000 ? i / 1000.0 : (double)random_below(INT64_C(1) << (i % 50)) / 200;
        for (int decimals = 0; decimals <= 2; decimals++) {
            char expected[48];
            snprintf(expected, sizeof(expected), "%.*f us", decimals, value);
            assert_string_equal(hst_format_fixed(value, decimals, " us").text, expected);
        }
    }
}

static void spelt_values_are_short_and_read_back_exactly(void **state UNUSED)
{
    assert_string_equal(hst_spell_duration(90 * HST_SECOND).text, "90s");
    assert_string_equal(hst_spell_size(4 * HST_GIB).text, "4GiB");
    for (int i = 0; i < 1000; i++) {
        int64_t value = random_below(1000) * (i % 2 ? HST_MS : 1) << random_below(32);
        assert_int_equal(parsed(hst_parse_duration, hst_spell_duration(value).text), value);
        assert_int_equal(parsed(hst_parse_size, hst_spell_size(value).text), value);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(durations_are_read_exactly_in_any_spelling),
        cmocka_unit_test(bad_durations_are_refused),
        cmocka_unit_test(sizes_are_binary_or_decimal_by_their_unit),
        cmocka_unit_test(counts_are_whole_and_fit_63_bits),
        cmocka_unit_test(switches_take_the_usual_words),
        cmocka_unit_test(people_see_three_digits_also_where_rounding_carries),
        cmocka_unit_test(fixed_decimals_round_as_printf_does),
        cmocka_unit_test(spelt_values_are_short_and_read_back_exactly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
