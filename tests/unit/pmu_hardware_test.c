/* Cycles and instructions, where there is a PMU. `./dev aarch64` runs this in an emulated one. */
#include "tests/unit/pmu_support.h"

enum { ROUNDS = 100000000, INSTRUCTIONS = 2 * ROUNDS, COPIES = 16 };

WORKLOAD static void run_instructions(void)
{
    long rounds = ROUNDS;
#ifdef __aarch64__
    __asm__ volatile("1: subs %0, %0, #1\n b.ne 1b" : "+r"(rounds) : : "cc");
#else
    __asm__ volatile("1: dec %0\n jnz 1b" : "+r"(rounds) : : "cc");
#endif
}

static struct recording count_instructions(const char *events, const char *per)
{
    need_event("instructions:u");
    struct recording recording =
        record_with((struct hst_pmu_options){.events = events, .per = per, .is_paused = true});
    hst_pmu_switch(recording.pmu, true);
    run_instructions();
    hst_pmu_switch(recording.pmu, false);
    assert_int_equal(hst_pmu_read(recording.pmu, false), 0);
    return recording;
}

static void assert_near(int64_t value, int64_t percent)
{
    assert_in_range(value, INSTRUCTIONS / 100 * (100 - percent),
                    INSTRUCTIONS / 100 * (100 + percent));
}

static void a_group_counts_the_instructions_of_a_loop_and_its_cycles(void **state UNUSED)
{
    struct recording recording = count_instructions("{cycles,instructions}:u", NULL);
    const struct hst_count *cycles = hst_pmu_count(recording.pmu, 0);
    const struct hst_count *instructions = hst_pmu_count(recording.pmu, 1);
    print_message("%lld instructions and %lld cycles, for a loop of %d\n",
                  (long long)instructions->value, (long long)cycles->value, INSTRUCTIONS);
    assert_near(instructions->value, instructions->raw == instructions->value ? 1 : 30);
    assert_in_range(cycles->value, INSTRUCTIONS / 10, INT64_C(10) * INSTRUCTIONS);
    assert_int_equal(cycles->running_ns, instructions->running_ns);
    finish(&recording);
}

static void the_shares_of_cpus_or_threads_add_up_to_the_loop(void **state UNUSED)
{
    static const char *const splits[] = {"cpu", "thread"};
    for (size_t i = 0; i < HST_LENGTH(splits); i++) {
        struct recording recording = count_instructions("instructions:u", splits[i]);
        int64_t sum = 0;
        const struct hst_count *count;
        for (uint64_t j = 0; (count = hst_pmu_count(recording.pmu, j)); j++)
            sum += HST_MAX(count->value, 0);
        assert_near(sum, 5);
        finish(&recording);
    }
}

static void more_events_than_counters_take_turns_and_are_scaled(void **state UNUSED)
{
    char events[COPIES * 32] = "";
    for (int i = 0; i < COPIES; i++)
        sprintf(events + strlen(events), "instructions/name=copy%d/u,", i);
    struct recording recording = count_instructions(events, NULL);
    int64_t sum = 0;
    int counted = 0;
    int shared = 0;
    for (uint64_t i = 0; i < COPIES; i++) {
        const struct hst_count *count = hst_pmu_count(recording.pmu, i);
        sum += HST_MAX(count->value, 0);
        counted += count->value != HST_NOT_COUNTED;
        shared += count->running_ns < count->enabled_ns;
    }
    finish(&recording);
    if (!shared)
        skip_because("this PMU has %d counters or more", COPIES);
    assert_near(sum / HST_MAX(counted, 1), 30);
}

static void sampled_cycles_lie_in_the_loop(void **state UNUSED)
{
    need_event("cycles:u");
    struct recording recording = record(NULL, "cycles/period=1000000/u", 0);
    if (series_of(&recording, "cycles/period=1000000/u")->unit) {
        finish(&recording);
        skip_because("this PMU cannot sample");
    }
    run_instructions();
    collect(&recording);
    int64_t samples = samples_in(&recording.rows, "run_instructions");
    assert_true(samples >= 10 && samples >= samples_in(&recording.rows, NULL) * 8 / 10);
    finish(&recording);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_group_counts_the_instructions_of_a_loop_and_its_cycles),
        cmocka_unit_test(the_shares_of_cpus_or_threads_add_up_to_the_loop),
        cmocka_unit_test(more_events_than_counters_take_turns_and_are_scaled),
        cmocka_unit_test(sampled_cycles_lie_in_the_loop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
