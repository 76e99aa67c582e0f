/* An import gives the same run wherever its reads end, however it sorts, and whatever fails. */
#include "tests/fuzz/importing.h"
#include "tests/unit/basics.h"
#include "tests/unit/failing_allocations.h"

#include <errno.h>

static const char trace[] =
    "\xef\xbb\xbf{\"other\": [1, -2.5e3, {\"b\": null}, \"]\\\"\"], \"distributedInfo\": "
    "{\"rank\": 3},\r\n"
    "\"traceEvents\": [\n"
    "{\"ph\":\"M\",\"name\":\"thread_name\",\"pid\":1,\"tid\":1,\"args\":{\"name\":\"main\"}},\n"
    "{\"ph\":\"X\",\"name\":\"gemm\",\"cat\":\"kernel\",\"ts\":3,\"dur\":2e6,\"args\":{\"r\": "
    "inf}},\n"
    "{\"ph\":\"E\",\"pid\":1,\"tid\":1,\"ts\":20.25,\"args\":{\"y\":3}} , ,\n"
    "{\"ph\":\"B\",\"name\":\"a\\u00e9\",\"pid\":1,\"tid\":1,\"\\u0074s\":1,\"args\":{\"x\":true}},"
    "\n"
    "{\"ph\":\"b\",\"name\":\"get\",\"id\":\"0x2\",\"ts\":6},\n"
    "{\"ph\":\"C\",\"name\":\"heap\",\"pid\":1,\"ts\":7,\"args\":{\"used\":1.5,\"free\":2}}\n"
    "], \"baseTimeNanoseconds\": 1700000000000000000}\n";

enum { RECORDS = 5, SKIPPED = 1 }; /* Two spans, an unfinished one, and two points. */

static _Atomic int64_t allocations_left; /* The one that brings this to 0 fails. */
static bool has_no_threads;

static bool allocation_fails(void)
{
    return allocations_left && --allocations_left == 0;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names. */
int __real_pthread_create(pthread_t *thread, const pthread_attr_t *how, void *(*run)(void *),
                          void *context);

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *how, void *(*run)(void *),
                          void *context)
{
    return has_no_threads ? EAGAIN : __real_pthread_create(thread, how, run, context);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static void assert_whole(struct imported got)
{
    if (got.rc < 0)
        fail_now("%s", got.err.message);
    assert_int_equal(got.records, RECORDS);
    assert_int_equal(got.skipped, SKIPPED);
    allocations_left = 0;
    assert_int_equal(got.digest, import_bytes(trace, strlen(trace), 0, 0).digest);
}

static void reads_may_end_anywhere(void **state UNUSED)
{
    for (size_t step = 1; step <= strlen(trace); step++)
        assert_whole(import_bytes(trace, strlen(trace), step, 0));
}

static void sorting_on_disk_changes_nothing_with_threads_or_without(void **state UNUSED)
{
    for (int i = 0; i < 2; i++, has_no_threads = !has_no_threads)
        assert_whole(import_bytes(trace, strlen(trace), 0, 1));
}

/* Each event is on a line, so the events before a cut can be counted. */
static void a_cut_anywhere_gives_the_whole_events_before_it(void **state UNUSED)
{
    static const char text[] = "[{\"ph\":\"i\",\"ts\":1.5e+1,\"name\":\"a\\\"\\u00e9}\"}\n"
                               ",{\"ph\":\"i\",\"ts\":-2,\"args\":{\"a\":[null,false,-Infinity]}}\n"
                               ",{ \"ph\" : \"X\" , \"ts\" : 3 , \"dur\" : 45 }\n]";
    int64_t whole = 0;
    for (size_t size = 1; size < sizeof(text); size++) {
        whole += text[size] == '\n';
        char padded[sizeof(text) + 9] = "";
        memcpy(padded, text, size);
        for (size_t zeros = 0; zeros <= 9; zeros += 9) {
            struct imported got = import_bytes(padded, size + zeros, 0, 0);
            if (got.rc < 0)
                fail_now("after %zu bytes: %s", size, got.err.message);
            assert_int_equal(got.records, whole);
        }
    }
    assert_int_equal(whole, 3);
}

static void each_allocation_may_fail(void **state UNUSED)
{
    has_no_threads = true; /* So that the allocations come in one order. */
    for (size_t sort_bytes = 0; sort_bytes < 2; sort_bytes++) {
        int64_t failures = 0;
        for (bool has_failed = true; has_failed; failures++) {
            allocations_left = failures + 1;
            struct imported got = import_bytes(trace, strlen(trace), 0, sort_bytes);
            has_failed = !allocations_left;
            if (got.rc < 0)
                assert_contains(got.err.message, "out of memory");
            else
                assert_whole(got);
        }
        assert_true(failures > 30);
    }
    has_no_threads = false;
}

static uint64_t fingerprint_of(const char *text, size_t piece)
{
    struct hst_fingerprint print = {0};
    for (size_t at = 0; at < strlen(text); at += piece)
        hst_fingerprint_add_text(&print, text + at, strnlen(text + at, piece));
    return hst_fingerprint_value(&print);
}

static void a_fingerprint_sees_each_byte_but_not_the_style_of_line_ends(void **state UNUSED)
{
    assert_int_equal(fingerprint_of("a\r\n\r\nb\r\n", 1), fingerprint_of("a\n\nb", 9));
    assert_int_not_equal(fingerprint_of("a\nb", 1), fingerprint_of("ab", 1));
    assert_int_not_equal(fingerprint_of("a\nb", 1), fingerprint_of("a\n\nb", 1));
    char text[201] = "";
    memset(text, 'a', sizeof(text) - 1);
    uint64_t usual = fingerprint_of(text, sizeof(text));
    for (size_t i = 0; text[i]; i++) {
        assert_int_equal(fingerprint_of(text, i + 1), usual);
        text[i] = 'b';
        assert_int_not_equal(fingerprint_of(text, i + 1), usual);
        text[i] = 'a';
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_may_end_anywhere),
        cmocka_unit_test(sorting_on_disk_changes_nothing_with_threads_or_without),
        cmocka_unit_test(a_cut_anywhere_gives_the_whole_events_before_it),
        cmocka_unit_test(each_allocation_may_fail),
        cmocka_unit_test(a_fingerprint_sees_each_byte_but_not_the_style_of_line_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
