#include "store/model/labels.h"
#include "store/model/series.h"
#include "tests/unit/basics.h"

/* Also checks that each spelling reads back as the same labels. */
static void assert_spellings(const char *given, const char *typed, const char *json)
{
    struct hst_labels labels[3];
    assert_ok(hst_labels_parse(given, &labels[0], &err));
    assert_ok(hst_labels_parse(typed, &labels[1], &err));
    assert_ok(hst_labels_parse_json(json, &labels[2], &err));
    struct hst_buffer out = {0};
    for (size_t i = 0; i < HST_LENGTH(labels); i++) {
        hst_buffer_clear(&out);
        hst_labels_add_text(&out, &labels[i]);
        assert_string_equal(hst_buffer_text(&out), typed);
        hst_buffer_clear(&out);
        hst_labels_add_json(&out, &labels[i]);
        assert_string_equal(hst_buffer_text(&out), json);
    }
    hst_buffer_free(&out);
}

static void order_and_spaces_do_not_matter(void **state UNUSED)
{
    assert_spellings(NULL, "", "{}");
    assert_spellings(" peer = gpu 42 ,,nic=,", "nic=,peer=gpu 42",
                     "{\"nic\":\"\",\"peer\":\"gpu 42\"}");
}

static void a_backslash_escapes_comma_equals_and_itself(void **state UNUSED)
{
    assert_spellings("a\\=b=1\\,2=3\\\\", "a\\=b=1\\,2\\=3\\\\", "{\"a=b\":\"1,2=3\\\\\"}");
    assert_spellings("dir=C:\\tmp\\", "dir=C:\\\\tmp\\\\", "{\"dir\":\"C:\\\\tmp\\\\\"}");
}

static void quotes_and_controls_survive_json(void **state UNUSED)
{
    assert_spellings("k=\"\x01\xc2\x85\xc3\xa9", "k=\"\x01\xc2\x85\xc3\xa9",
                     "{\"k\":\"\\\"\\u0001\\u0085\xc3\xa9\"}");
}

static void bad_labels_are_refused_with_the_reason(void **state UNUSED)
{
    struct hst_labels labels;
    assert_fails(hst_labels_parse("a=1,peer", &labels, &err), HST_EINVAL, "'peer' has no value");
    assert_fails(hst_labels_parse("=1", &labels, &err), HST_EINVAL, "has no key");
    assert_fails(hst_labels_parse("a=1, a=1", &labels, &err), HST_EINVAL, "twice");
    assert_fails(hst_labels_parse("a=\xff", &labels, &err), HST_EINVAL, "UTF-8");
    assert_fails(hst_labels_parse("node=n1", &labels, &err), HST_EINVAL, "built-in");
    assert_ok(hst_pairs_parse("node=n1", &labels, &err));
}

static void the_limits_are_32_pairs_and_4096_bytes(void **state UNUSED)
{
    struct hst_labels labels;
    struct hst_buffer text = {0};
    for (int i = 0; i < 32; i++)
        hst_buffer_printf(&text, "k%d=v,", i);
    assert_ok(hst_labels_parse(hst_buffer_text(&text), &labels, &err));
    assert_ok(hst_labels_set(&labels, "k7", "new", &err));
    assert_string_equal(hst_labels_get(&labels, "k7"), "new");
    assert_fails(hst_labels_set(&labels, "more", "v", &err), HST_EINVAL, "32 pairs");

    hst_buffer_clear(&text);
    hst_buffer_printf(&text, "k=%04093d", 0); /* The key and the value have a NUL each. */
    assert_ok(hst_labels_parse(hst_buffer_text(&text), &labels, &err));
    hst_buffer_add_char(&text, '0');
    assert_fails(hst_labels_parse(hst_buffer_text(&text), &labels, &err), HST_EINVAL, "4096");
    hst_buffer_printf(&text, "%09000d", 0);
    assert_fails(hst_labels_parse(hst_buffer_text(&text), &labels, &err), HST_EINVAL, "4096");
    hst_buffer_free(&text);
}

static void a_value_can_be_replaced_any_number_of_times(void **state UNUSED)
{
    struct hst_labels labels;
    assert_ok(hst_labels_parse("a=first,m=old,z=last", &labels, &err));
    char value[3000];
    for (int i = 0; i < 5; i++) {
        snprintf(value, sizeof(value), "%02900d", i);
        assert_ok(hst_labels_set(&labels, "m", value, &err));
    }
    assert_string_equal(hst_labels_get(&labels, "a"), "first");
    assert_string_equal(hst_labels_get(&labels, "m"), value);
    assert_string_equal(hst_labels_get(&labels, "z"), "last");
}

static void json_that_we_did_not_write_is_damage(void **state UNUSED)
{
    const char *const bad[] = {"",
                               "{",
                               "[]",
                               "{\"a\":1}",
                               "{\"a\":\"1\"",
                               "{\"a\":\"1\",}",
                               "{\"a\":\"1\"}x",
                               "{\"a\":\"\\",
                               "{\"a\":\"\\u0000\"}",
                               "{\"a\":\"\xff\"}"};
    struct hst_labels labels;
    for (size_t i = 0; i < HST_LENGTH(bad); i++)
        assert_fails(hst_labels_parse_json(bad[i], &labels, &err), HST_EFORMAT, "damaged");
}

static void a_name_is_any_utf8_up_to_its_limit(void **state UNUSED)
{
    static char name[HST_NAME_MAX + 2];
    memset(name, 'n', HST_NAME_MAX);
    assert_ok(hst_series_check_name(name, &err));
    name[HST_NAME_MAX] = 'n';
    assert_fails(hst_series_check_name(name, &err), HST_EINVAL, "16384");
    assert_fails(hst_series_check_name(NULL, &err), HST_EINVAL, "needs a name");
    assert_fails(hst_series_check_name("a\xff", &err), HST_EINVAL, "'a?' is not UTF-8");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(order_and_spaces_do_not_matter),
        cmocka_unit_test(a_backslash_escapes_comma_equals_and_itself),
        cmocka_unit_test(quotes_and_controls_survive_json),
        cmocka_unit_test(bad_labels_are_refused_with_the_reason),
        cmocka_unit_test(the_limits_are_32_pairs_and_4096_bytes),
        cmocka_unit_test(a_value_can_be_replaced_any_number_of_times),
        cmocka_unit_test(json_that_we_did_not_write_is_damage),
        cmocka_unit_test(a_name_is_any_utf8_up_to_its_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
