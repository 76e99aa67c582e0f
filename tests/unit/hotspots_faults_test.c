/* Each allocation fails in turn. A command then says so, or else gives its whole, right answer. */
#include "query/task/task.h"
#include "tests/unit/stores.h"

#include <fcntl.h>

static int64_t allocations_left; /* The one that brings this to 0 fails. */

static bool allocation_fails(void)
{
    return allocations_left && --allocations_left == 0;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names. */
void *__real_calloc(size_t count, size_t size);
void *__real_reallocarray(void *block, size_t count, size_t size);
void *__real_hst_arena_alloc(struct hst_arena *arena, size_t size);

void *__wrap_calloc(size_t count, size_t size)
{
    return allocation_fails() ? NULL : __real_calloc(count, size);
}

void *__wrap_reallocarray(void *block, size_t count, size_t size)
{
    return allocation_fails() ? NULL : __real_reallocarray(block, count, size);
}

void *__wrap_hst_arena_alloc(struct hst_arena *arena, size_t size)
{
    return __real_hst_arena_alloc(arena, allocation_fails() ? SIZE_MAX : size);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static void store_release(const char *labels, int64_t weight)
{
    static const uint32_t stack[] = {0, 1, 2};
    static const char *const functions[] = {"main", "_Z4workv", ""};
    struct test_run run =
        start_run("a.db", (struct hst_run){.labels = labels, .start_ns = T0 + weight * HST_SECOND});
    uint32_t clock = declare(&run, HST_PMU_SAMPLE, "cpu-clock", NULL);
    for (size_t i = 0; i < HST_LENGTH(stack); i++)
        assert_true(hst_array_push(&run.snapshot.frames,
                                   (struct hst_frame){functions[i], "/no/app", "ab01", 16}) &&
                    hst_array_push(&run.snapshot.samples,
                                   (struct hst_sample_row){clock, 7, stack, i + 1, 1, weight++}));
    close_period(&run, HST_SECOND);
    end_run(&run);
}

static int run_line(const char *line, char *answer, size_t size)
{
    char words[200];
    char *argv[20];
    int argc = 0;
    snprintf(words, sizeof(words), "%s -d a.db -o answer", line);
    for (char *rest = words; (argv[argc] = strsep(&rest, " "));)
        argc++;
    int errors = dup(STDERR_FILENO);
    int said = open("said", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    dup2(said, STDERR_FILENO);
    int status = hst_run_command_line(argc, argv);
    dup2(errors, STDERR_FILENO);
    close(errors);
    close(said);
    assert_true(hst_read_small_file(status ? "said" : "answer", answer, size));
    return status;
}

#define SIDES "--base ..@1772323203 --new @1772323203.."

static void no_answer_is_partial(void **state UNUSED)
{
    static const char *const lines[] = {
        "hotspots --by thread,line " SIDES " --format csv",
        "hotspots --callers work --format csv",
        "export --format folded --by v,thread",
        "export --format flamegraph " SIDES,
    };
    static char whole[32768];
    static char answer[sizeof(whole)];
    setenv("HINDSTAT_LIVE_DIR", "live", 1);
    store_release("{\"v\":\"1\"}", 1);
    store_release("{\"v\":\"2\"}", 5);
    for (size_t i = 0; i < HST_LENGTH(lines); i++) {
        assert_int_equal(run_line(lines[i], whole, sizeof(whole)), 0);
        int64_t failures = 0;
        for (int64_t nth = 1; !allocations_left; nth++) {
            allocations_left = nth;
            if (run_line(lines[i], answer, sizeof(answer)) == 0) {
                assert_string_equal(answer, whole);
            } else {
                assert_contains(answer, "out of memory");
                failures++;
            }
        }
        allocations_left = 0;
        assert_true(failures > 20);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {scratch_test(no_answer_is_partial)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
