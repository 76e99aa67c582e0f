/* Sampling by period, and time off the CPU, on the real kernel. */
#include "tests/unit/pmu_support.h"

#include <sys/syscall.h>

static int64_t weight_of(const struct recording *recording, const char *labels, pid_t tid,
                         const char *function)
{
    int64_t weight = 0;
    hst_array_each (series, &recording->declared.series) {
        hst_array_each (row, &recording->rows.samples) {
            bool has_function = !function;
            for (size_t i = 0; function && i < row->depth; i++)
                has_function |=
                    !strcmp(recording->rows.frames.items[row->stack[i]].function, function);
            if (row->series == series->number && strstr(series->labels, labels) &&
                row->tid == tid && has_function)
                weight += row->weight;
        }
    }
    return weight;
}

static void a_fixed_period_takes_every_nth_event(void **state UNUSED)
{
    need_event("page-faults");
    struct recording recording = record("faults", "faults/period=50,name=some/u", 0);
    touch_pages();
    collect(&recording);
    /* Each CPU counts towards its own next sample. */
    assert_in_range(samples_in(&recording.rows, "touch_pages"),
                    HST_MAX(PAGES / 50 - sysconf(_SC_NPROCESSORS_ONLN), 1), PAGES / 50 + 1);
    hst_array_each (row, &recording.rows.samples) {
        assert_int_equal(row->series, series_of(&recording, "some")->number);
        assert_int_equal(row->weight, 50 * row->samples);
    }
    finish(&recording);
}

/* The C library's function may have no frame, and so hide its caller. */
WORKLOAD static void nap(void)
{
    syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = 60 * HST_MS}, NULL);
    __asm__ volatile("");
}

WORKLOAD static void takes_a_nap(void)
{
    nap();
    __asm__ volatile("");
}

static void time_a_nap(const char *function)
{
    struct recording recording = record(NULL, "off-cpu", 0);
    int64_t before_ns = hst_monotonic_ns();
    takes_a_nap();
    spin(20 * HST_MS);
    int64_t elapsed_ns = hst_monotonic_ns() - before_ns;
    collect(&recording);
    assert_string_equal(series_of(&recording, "off-cpu")->unit, "ns");
    assert_in_range(weight_of(&recording, "blocked", gettid(), function), 55 * HST_MS,
                    elapsed_ns - 19 * HST_MS);
    if (!function)
        assert_contains(series_of(&recording, "off-cpu")->detail, "durations only");
    finish(&recording);
}

static void a_wait_has_its_duration_and_its_stack(void **state UNUSED)
{
    need_event("cs");
    time_a_nap("takes_a_nap");
}

static void nap_as_ordinary_user(void)
{
    become_ordinary_user();
    time_a_nap(NULL);
}

static void an_ordinary_user_gets_durations_and_is_told_why_no_stacks(void **state UNUSED)
{
    need_event("page-faults");
    need_ordinary_user();
    in_own_process(nap_as_ordinary_user);
}

static void do_nothing(void)
{
}

static void a_wait_that_goes_on_counts_in_each_period_but_not_in_a_pause(void **state UNUSED)
{
    need_event("page-faults");
    struct recording recording = record(NULL, "off-cpu", 0);
    struct worker waiter;
    start_worker(&waiter, do_nothing);
    do {
        hst_sleep_ns(5 * HST_MS);
        collect(&recording);
    } while (weight_of(&recording, "blocked", waiter.tid, NULL) < 5 * HST_MS);
    int64_t before_ns = hst_monotonic_ns();
    collect(&recording);
    hst_sleep_ns(30 * HST_MS);
    hst_pmu_switch(recording.pmu, false);
    int64_t elapsed_ns = hst_monotonic_ns() - before_ns;
    hst_sleep_ns(30 * HST_MS);
    collect(&recording);
    assert_in_range(weight_of(&recording, "", waiter.tid, NULL), 30 * HST_MS, elapsed_ns);
    run_worker(&waiter);
    finish(&recording);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_fixed_period_takes_every_nth_event),
        cmocka_unit_test(a_wait_has_its_duration_and_its_stack),
        cmocka_unit_test(an_ordinary_user_gets_durations_and_is_told_why_no_stacks),
        cmocka_unit_test(a_wait_that_goes_on_counts_in_each_period_but_not_in_a_pause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
