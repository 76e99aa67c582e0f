/* What any unit test may use: cmocka, a few more assertions, seeded numbers and a scratch folder.
 */
#pragma once

#include "store/base/error.h"
#include "store/base/numbers.h"

#include <ftw.h>
#include <limits.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

#define UNUSED __attribute__((unused))

/* As fail_msg, but analysers can see that it does not return. */
#define fail_now(...)                                                                              \
    do {                                                                                           \
        fail_msg(__VA_ARGS__);                                                                     \
        abort();                                                                                   \
    } while (0)

#define assert_contains(text, part)                                                                \
    do {                                                                                           \
        const char *text_ = (text);                                                                \
        if (!text_ || !strstr(text_, part))                                                        \
            fail_msg("'%s' lacks '%s'", text_ ? text_ : "NULL", part);                             \
    } while (0)

/* For a call whose last argument is `&err`. These declare that variable. */
#define assert_ok(call)                                                                            \
    do {                                                                                           \
        struct hst_error err = {0};                                                                \
        if ((call) < 0)                                                                            \
            fail_now("%s: %s", #call, err.message);                                                \
    } while (0)

#define assert_fails(call, code, part)                                                             \
    do {                                                                                           \
        struct hst_error err = {0};                                                                \
        assert_int_equal(call, code);                                                              \
        assert_contains(err.message, part);                                                        \
    } while (0)

#define skip_because(...) (print_message("skipped: " __VA_ARGS__), print_message("\n"), skip())

static inline int64_t number_from_environment(const char *name, int64_t otherwise)
{
    const char *text = getenv(name);
    return text && *text ? strtoll(text, NULL, 10) : otherwise;
}

/* How many rounds a random test makes: fewer under a sanitizer, and more in `./dev soak`. */
static inline int64_t rounds(int64_t usual)
{
    int64_t scaled = usual * number_from_environment("TEST_SOAK", 1);
    return getenv("TEST_SANITIZER") ? scaled / 3 + 1 : scaled;
}

/* For programs that test limits: a blow-up of memory or time ends them. As Case.cap. */
static inline void cap_resources(rlim_t mib, rlim_t seconds)
{
    bool is_sanitized = getenv("TEST_SANITIZER");
    seconds *= is_sanitized ? 20 : (rlim_t)number_from_environment("TEST_SOAK", 1);
    setrlimit(RLIMIT_CPU, &(struct rlimit){seconds, seconds});
    if (!is_sanitized)
        setrlimit(RLIMIT_DATA, &(struct rlimit){mib << 20, mib << 20});
}

/* The same numbers on every run, unless TEST_SEED says otherwise. */
static inline uint64_t random_bits(void)
{
    static unsigned short state[3];
    static bool is_seeded;
    if (!is_seeded) {
        int64_t seed = number_from_environment("TEST_SEED", 1);
        memcpy(state, &seed, sizeof(state));
        is_seeded = true;
    }
    uint64_t high = (uint32_t)jrand48(state);
    return high << 32 | (uint32_t)jrand48(state);
}

static inline int64_t random_below(int64_t limit)
{
    return (int64_t)(((hst_uint128)random_bits() * (uint64_t)limit) >> 64);
}

static inline int remove_entry(const char *path, const struct stat *status UNUSED, int type UNUSED,
                               struct FTW *walk UNUSED)
{
    return remove(path);
}

static inline int enter_scratch_folder(void **state)
{
    const char *parent = getenv("TMPDIR");
    char *path;
    if (asprintf(&path, "%s/hindstat-test-XXXXXX", parent && *parent == '/' ? parent : "/tmp") < 0)
        return -1;
    *state = path;
    return mkdtemp(path) ? chdir(path) : -1;
}

static inline int leave_scratch_folder(void **state)
{
    int rc = chdir("/") | chmod(*state, 0700) | nftw(*state, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    free(*state);
    return rc;
}

/* A test that runs in a new, empty folder of its own. */
#define scratch_test(test)                                                                         \
    cmocka_unit_test_setup_teardown(test, enter_scratch_folder, leave_scratch_folder)
