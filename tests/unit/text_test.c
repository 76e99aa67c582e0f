#include "store/base/text.h"
#include "tests/unit/basics.h"

#include <fnmatch.h>

static void only_well_formed_utf8_is_valid(void **state UNUSED)
{
    assert_true(hst_utf8_valid("a \xc3\xa9 \xe2\x82\xac \xf4\x8f\xbf\xbf"));
    const char *const bad[] = {
        "\x80",
        "\xc3",
        "\xe2\x82",
        "\xff",
        "\xc0\xaf" /* overlong */,
        "\xe0\x80\xaf",
        "\xed\xa0\x80" /* a surrogate */,
        "\xf4\x90\x80\x80" /* above U+10FFFF */,
    };
    for (size_t i = 0; i < HST_LENGTH(bad); i++)
        assert_false(hst_utf8_valid(bad[i]));
}

static void a_copy_never_cuts_a_character(void **state UNUSED)
{
    char out[5];
    hst_utf8_copy(out, sizeof(out), "a\xff\xe2\x82\xac");
    assert_string_equal(out, "a?");
    hst_utf8_copy(out, sizeof(out), "a\xe2\x82\xacz");
    assert_string_equal(out, "a\xe2\x82\xac");
}

static void json_strings_escape_quotes_controls_and_bad_bytes(void **state UNUSED)
{
    struct hst_buffer out = {0};
    hst_json_add_string(&out, "\"\\\n\x1b\xc2\x9b\xc3\xa9\xff");
    assert_string_equal(hst_buffer_text(&out),
                        "\"\\\"\\\\\\u000a\\u001b\\u009b\xc3\xa9\xef\xbf\xbd\"");
    hst_buffer_free(&out);
}

static void fill_randomly(char *text, int64_t size, const char *letters)
{
    int64_t length = random_below(size);
    for (int64_t i = 0; i < length; i++)
        text[i] = letters[random_below((int64_t)strlen(letters))];
    text[length] = '\0';
}

static void globs_agree_with_fnmatch(void **state UNUSED)
{
    for (int round = 0; round < 50000; round++) {
        char pattern[7];
        char text[9];
        fill_randomly(pattern, sizeof(pattern), "ab*?");
        fill_randomly(text, sizeof(text), "aabb*");
        if (hst_glob_matches(pattern, text) != (fnmatch(pattern, text, 0) == 0))
            fail_msg("'%s' against '%s'", pattern, text);
    }
}

static void only_star_and_question_mark_are_special(void **state UNUSED)
{
    assert_true(hst_glob_matches("f[0]\\*", "f[0]\\ kernel"));
    assert_false(hst_glob_matches("f[0]", "f0"));
    assert_true(hst_glob_matches("caf?", "caf\xc3\xa9"));
    assert_false(hst_glob_matches("*??", "\xe2\x82\xac"));
}

/* Trying every place for every star would never end. */
static void many_stars_still_give_an_answer(void **state UNUSED)
{
    char text[5001] = "";
    memset(text, 'a', sizeof(text) - 1);
    assert_false(hst_glob_matches("*a*a*a*a*a*a*a*a*a*a*a*a*a*a*a*a*b", text));
}

static const char *const commands[] = {"latency", "failures", "deltas", "gauges", "runs", NULL};

static const char *nearest_to(const char *typed)
{
    struct hst_nearest nearest = {.typed = typed};
    for (const char *const *word = commands; *word; word++)
        hst_nearest_offer(&nearest, *word);
    return nearest.best ? nearest.best : "";
}

static void a_slip_finds_the_word_that_was_meant(void **state UNUSED)
{
    assert_string_equal(nearest_to("latncy"), "latency");
    assert_string_equal(nearest_to("guages"), "gauges");
    assert_string_equal(nearest_to("DELTA"), "deltas");
    assert_string_equal(nearest_to("fail"), "failures");
    assert_string_equal(nearest_to("xylophone"), "");
    assert_string_equal(nearest_to(""), "");
    char overlong[1000] = "";
    memset(overlong, 'x', sizeof(overlong) - 1);
    assert_string_equal(nearest_to(overlong), "");
}

static void a_wrong_choice_lists_the_right_ones(void **state UNUSED)
{
    struct hst_error err;
    assert_int_equal(hst_choose(commands, "Deltas", "command", &err), 2);
    assert_int_equal(hst_choose(commands, "rnus", "command", &err), HST_EINVAL);
    assert_string_equal(err.message, "unknown command 'rnus'; did you mean 'runs'? "
                                     "(one of latency, failures, deltas, gauges, runs)");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_well_formed_utf8_is_valid),
        cmocka_unit_test(a_copy_never_cuts_a_character),
        cmocka_unit_test(json_strings_escape_quotes_controls_and_bad_bytes),
        cmocka_unit_test(globs_agree_with_fnmatch),
        cmocka_unit_test(only_star_and_question_mark_are_special),
        cmocka_unit_test(many_stars_still_give_an_answer),
        cmocka_unit_test(a_slip_finds_the_word_that_was_meant),
        cmocka_unit_test(a_wrong_choice_lists_the_right_ones),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
