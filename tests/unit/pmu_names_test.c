#include "recorder/sources/pmu/list.h"
#include "recorder/sources/pmu/names.h"
#include "tests/unit/pmu_support.h"

static void an_unknown_name_is_a_status_with_the_nearest_spelling(void **state UNUSED)
{
    static const char *const cases[][2] = {
        {"cylces:u", "did you mean 'cycles'"},
        {"task_clock", "did you mean 'task-clock'"},
        {"LLC-load-mises", "did you mean 'LLC-load-misses'"},
        {"LLC-loads-", "did you mean 'LLC-loads'"},
        {"cycles:x", "write 'cycles', 'cycles:u'"},
        {"cycles:", "unknown modifier"},
        {"cycles:pppp", "at most three"},
        {"cycles:S", "not offered"},
        {"cs/perod=1/", "unknown term 'perod'"},
        {"nodevice/event=0x3c,umask=0/", "unknown device or event"},
        {"off-cpu", "cannot be counted"},
        {"mem:0x10/9", "mem:ADDRESS"},
        {"mem:x", "mem:ADDRESS"},
    };
    for (size_t i = 0; i < HST_LENGTH(cases); i++) {
        struct recording recording = record(cases[i][0], NULL, 0);
        collect(&recording);
        assert_int_equal(recording.declared.series.count, 1);
        assert_string_equal(series_of(&recording, cases[i][0])->status, "unknown");
        assert_contains(series_of(&recording, cases[i][0])->detail, cases[i][1]);
        assert_int_equal(recording.rows.pmu_counts.count, 0);
        finish(&recording);
    }
}

static void assert_parses_as(const char *text, bool sampled, const char *expected)
{
    hst_event_list list = {0};
    struct hst_error err;
    struct hst_buffer spelled = {0};
    assert_int_equal(hst_event_list_parse(text, sampled, &list, &err), 0);
    hst_array_each (spec, &list)
        hst_buffer_printf(&spelled, "[%s %d]", spec->name, (int)spec->hz);
    assert_string_equal(hst_buffer_text(&spelled), expected);
    hst_buffer_free(&spelled);
    hst_array_free(&list);
}

static void lists_are_read_as_people_type_them(void **state UNUSED)
{
    assert_parses_as(NULL, false, "");
    assert_parses_as(" , ", false, "");
    assert_parses_as(" cs , cycles:u,,cs,\n", false, "[cs 0][cycles:u 0]");
    assert_parses_as("cs faults", false, "[cs 0][faults 0]");
    assert_parses_as("a/b,cs", false, "[a/b 0][cs 0]");
    assert_parses_as("a/b=1,c/u,mem:0x1/8:w,mem:0x2/4", false,
                     "[a/b=1,c/u 0][mem:0x1/8:w 0][mem:0x2/4 0]");
    assert_parses_as("{ a, b:k,c/d,e/,a }:u,{a:u,f},f", false,
                     "[a:u 0][b:ku 0][c/d,e/u 0][a:u 0][f 0]");
    assert_parses_as("{a,b@5}@7", true, "[a 7][b 5]");
    assert_parses_as("cpu-clock", true, "[cpu-clock 99]");
    assert_parses_as("cycles:u@999, cs @ 10 Hz,cs@10,", true, "[cycles:u 999][cs 10]");
}

static void bad_syntax_is_an_error_that_says_what_is_wrong(void **state UNUSED)
{
    static const char *const cases[][2] = {
        {"cs@", "whole number"},    {"cs@0", "from 1 up"},
        {"cs@-5", "whole number"},  {"cs@1.5", "whole number"},
        {"cs@9x", "whole number"},  {"cs@99999999999999999999", "whole number"},
        {"@99", "name is missing"}, {":u", "name is missing"},
        {"{a,b", "lacks its"},      {"{a,{b}}", "lacks its"},
        {"{}", "no events"},        {"{a}b", "only modifiers"},
        {"a}", "name is missing"},  {"cs@1,cs@2", "two different"},
        {"c\xffs", "not UTF-8"},
    };
    struct hst_error err;
    for (size_t i = 0; i < HST_LENGTH(cases); i++) {
        assert_int_equal(hst_pmu_check_sample(cases[i][0], &err), HST_EINVAL);
        assert_contains(err.message, cases[i][1]);
    }
    assert_int_equal(hst_pmu_check_events("cs@99", &err), HST_EINVAL);
    assert_contains(err.message, "only a sampled event");
    assert_int_equal(hst_pmu_check_events("no-such-event", &err), 0);
}

static void names_and_lists_have_limits(void **state UNUSED)
{
    struct hst_error err;
    char name[257] = "";
    memset(name, 'a', 255);
    assert_int_equal(hst_pmu_check_events(name, &err), 0);
    name[255] = 'a';
    assert_int_equal(hst_pmu_check_events(name, &err), HST_EINVAL);

    struct hst_buffer list = {0};
    for (int i = 1; i <= 65; i++) {
        hst_buffer_printf(&list, "e%d,", i);
        assert_int_equal(hst_pmu_check_events(hst_buffer_text(&list), &err),
                         i <= 64 ? 0 : HST_EINVAL);
        assert_int_equal(hst_pmu_check_sample(hst_buffer_text(&list), &err),
                         i <= 64 ? 0 : HST_EINVAL);
    }
    hst_buffer_free(&list);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_unknown_name_is_a_status_with_the_nearest_spelling),
        cmocka_unit_test(lists_are_read_as_people_type_them),
        cmocka_unit_test(bad_syntax_is_an_error_that_says_what_is_wrong),
        cmocka_unit_test(names_and_lists_have_limits),
    };
    cap_resources(512, 60);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
