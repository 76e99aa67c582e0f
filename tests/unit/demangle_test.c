#include "query/profile/demangle.h"
#include "tests/unit/basics.h"

static void assert_gives(void (*spell)(struct hst_buffer *out, const char *name), const char *name,
                         const char *expected)
{
    struct hst_buffer out = {0};
    spell(&out, name);
    assert_string_equal(hst_buffer_text(&out), expected);
    hst_buffer_free(&out);
}

static void only_mangled_names_change(void **state UNUSED)
{
    assert_gives(hst_demangle, "f", "f");
    assert_gives(hst_demangle, "_Zebra@plt", "_Zebra@plt");
    assert_gives(hst_demangle, "_ZNK2ns4Pool3getEi", "ns::Pool::get(int) const");
    assert_gives(hst_demangle, "_Znwm@plt", "operator new(unsigned long)@plt");
}

static void rust_names_lose_their_hash_and_their_escapes(void **state UNUSED)
{
    assert_gives(hst_demangle, "_ZN3app4main17h0123456789abcdefE.llvm.42", "app::main");
    assert_gives(hst_demangle,
                 "_ZN40_$LT$$RF$T$u20$as$u20$core..fmt..Dbg$GT$3fmt17h0123456789abcdefE",
                 "<&T as core::fmt::Dbg>::fmt");
}

#define LONG "std::map<std::string, std::vector<std::pair<int, long>>>, std::allocator<char>"

static void a_long_name_keeps_what_tells_it_apart(void **state UNUSED)
{
    assert_gives(hst_abbreviate, "ns::get<int>(char)", "ns::get<int>(char)");
    assert_gives(hst_abbreviate, "Box<int> ns::get<" LONG ">() const", "ns::get<…>() const");
    assert_gives(hst_abbreviate, "Log::operator<<(" LONG ")", "Log::operator<<(…)");
    assert_gives(hst_abbreviate, "Ptr<" LONG ">::operator->()", "Ptr<…>::operator->()");
#define TEN "é23456789"
#define SEVENTY TEN TEN TEN TEN TEN TEN TEN
    assert_gives(hst_abbreviate, TEN TEN SEVENTY, "…23456789" SEVENTY);
}

static void a_name_of_over_1024_bytes_stays_mangled(void **state UNUSED)
{
    char name[1100];
    snprintf(name, sizeof(name), "_Z1017f%01016dv", 0);
    char plain[1100];
    snprintf(plain, sizeof(plain), "f%01016d()", 0);
    assert_gives(hst_demangle, name, plain);
    snprintf(name, sizeof(name), "_Z1018f%01017dv", 0);
    assert_gives(hst_demangle, name, name);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_mangled_names_change),
        cmocka_unit_test(rust_names_lose_their_hash_and_their_escapes),
        cmocka_unit_test(a_long_name_keeps_what_tells_it_apart),
        cmocka_unit_test(a_name_of_over_1024_bytes_stays_mangled),
    };
    cap_resources(512, 60);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
