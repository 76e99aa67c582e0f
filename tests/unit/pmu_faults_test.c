/* What this machine will not do on demand: an old kernel, a race, a refusal, no memory. */
#include "tests/unit/failing_allocations.h"
#include "tests/unit/pmu_support.h"

#include <linux/perf_event.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

static _Thread_local struct faults {
    int allocations_left; /* The allocation that brings this to 0 fails. */
    size_t largest_ring;  /* 0 for any. */
    /* Runs before each perf_event_open, and returns 0 or the errno to fail it with. */
    int (*on_open)(const struct perf_event_attr *attr, pid_t tid);
    bool binds_to_cpu_0; /* So an event runs for less time than it is enabled. */
    bool multiplexes;    /* Cycles are page faults, and have a counter for a quarter of the time. */
    bool evicts;         /* As a pinned event that finds no counter. */
    bool has_full_groups; /* No member fits. */
} faults;

static bool allocation_fails(void)
{
    if (!faults.allocations_left || --faults.allocations_left)
        return false;
    errno = ENOMEM;
    return true;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names. */
void *__real_mmap(void *at, size_t size, int protection, int flags, int fd, off_t offset);
ssize_t __real_read(int fd, void *data, size_t size);
long __real_syscall(long number, ...);

void *__wrap_mmap(void *at, size_t size, int protection, int flags, int fd, off_t offset)
{
    if (fd < 0 || !faults.largest_ring || size <= faults.largest_ring)
        return __real_mmap(at, size, protection, flags, fd, offset);
    errno = EPERM;
    return MAP_FAILED;
}

ssize_t __wrap_read(int fd, void *data, size_t size)
{
    ssize_t got = __real_read(fd, data, size);
    uint64_t id;
    if (faults.evicts && ioctl(fd, PERF_EVENT_IOC_ID, &id) == 0)
        return 0;
    if (faults.multiplexes && got > 0 && ioctl(fd, PERF_EVENT_IOC_ID, &id) == 0) {
        ((uint64_t *)data)[0] /= 4;
        ((uint64_t *)data)[2] /= 4;
    }
    return got;
}

long __wrap_syscall(long number, const struct perf_event_attr *attr, long tid, long cpu, long group,
                    long flags)
{
    int failure =
        number == SYS_perf_event_open && faults.on_open ? faults.on_open(attr, (pid_t)tid) : 0;
    struct perf_event_attr changed;
    if (number == SYS_perf_event_open && faults.multiplexes) {
        changed = *attr;
        changed.type = PERF_TYPE_SOFTWARE;
        changed.config = PERF_COUNT_SW_PAGE_FAULTS;
        attr = &changed;
    }
    if (number == SYS_perf_event_open && faults.binds_to_cpu_0)
        cpu = 0;
    if (number == SYS_perf_event_open && faults.has_full_groups && group >= 0)
        failure = EINVAL;
    if (!failure)
        return __real_syscall(number, attr, tid, cpu, group, flags);
    errno = failure;
    return -1;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static int set_up(void **state UNUSED)
{
    faults = (struct faults){0};
    return 0;
}

static int tear_down(void **state)
{
    return set_up(state);
}

static int lack_a_pmu(const struct perf_event_attr *attr, pid_t tid UNUSED)
{
    return attr->type == PERF_TYPE_SOFTWARE ? 0 : ENOENT;
}

static void without_a_pmu_cycles_are_not_counted_but_sampled_by_the_clock(void **state UNUSED)
{
    need_event("cpu-clock");
    faults.on_open = lack_a_pmu;
    struct recording recording = record("cycles:u,task-clock", "cycles@999,instructions", 0);
    spin(30 * HST_MS);
    collect(&recording);
    assert_string_equal(series_of(&recording, "cycles:u")->status, "unsupported");
    assert_string_equal(series_of(&recording, "instructions")->status, "unsupported");
    assert_int_equal(recording.rows.pmu_counts.count, 1);
    assert_string_equal(series_of(&recording, "cycles")->status, "ok");
    assert_string_equal(series_of(&recording, "cycles")->unit, "ns");
    assert_contains(series_of(&recording, "cycles")->detail, "cpu-clock is sampled instead");
    assert_true(samples_in(&recording.rows, "spin") >= 10);
    finish(&recording);
}

static int lack_inherit_thread(const struct perf_event_attr *attr, pid_t tid UNUSED)
{
    return attr->inherit_thread ? EINVAL : 0;
}

static void touch_and_spin(void)
{
    touch_pages();
    spin(20 * HST_MS);
}

static void an_old_kernel_counts_forked_children_and_says_so_but_samples_none(void **state UNUSED)
{
    need_event("page-faults");
    faults.on_open = lack_inherit_thread;
    struct recording recording = record("page-faults", "cpu-clock@999", 0);
    in_own_process(touch_and_spin);
    collect(&recording);
    assert_contains(series_of(&recording, "page-faults")->detail, "includes forked children");
    assert_true(row_of(&recording, "page-faults")->value >= PAGES);
    assert_int_equal(samples_in(&recording.rows, "spin"), 0);
    finish(&recording);
}

static struct worker bystander;
static struct worker racers[16];
static size_t racers_started, racers_wanted;
static pid_t race_at;

static int start_racer(const struct perf_event_attr *attr UNUSED, pid_t tid)
{
    if (tid == race_at && racers_started < racers_wanted)
        start_worker(&racers[racers_started++], touch_pages);
    return 0;
}

/* Starts threads just before the event is opened on us, or else on a thread that comes after. */
static struct recording race(bool before_us, size_t wanted)
{
    start_worker(&bystander, touch_pages);
    race_at = before_us ? gettid() : bystander.tid;
    racers_started = 0;
    racers_wanted = wanted;
    faults.on_open = start_racer;
    struct recording recording = record("page-faults", NULL, 0);
    collect(&recording);
    run_worker(&bystander);
    for (size_t i = 0; i < racers_started; i++)
        run_worker(&racers[i]);
    collect(&recording);
    return recording;
}

static void a_thread_that_starts_during_open_counts_once(void **state UNUSED)
{
    need_event("page-faults");
    for (int before_us = 0; before_us < 2; before_us++) {
        struct recording recording = race(before_us, 1);
        assert_touched(&recording, 2);
        finish(&recording);
    }
}

static void threads_that_never_stop_starting_are_reported_and_never_count_twice(void **state UNUSED)
{
    need_event("page-faults");
    struct recording recording = race(false, HST_LENGTH(racers));
    assert_contains(series_of(&recording, "page-faults")->detail, "1 may be missing");
    assert_int_equal(row_of(&recording, "page-faults")->value / PAGES, racers_started + 1);
    finish(&recording);
}

static int refuse_bystander(const struct perf_event_attr *attr UNUSED, pid_t tid)
{
    return tid == bystander.tid ? EMFILE : 0;
}

static void a_thread_that_cannot_be_opened_is_a_loss_and_the_rest_count(void **state UNUSED)
{
    need_event("page-faults");
    start_worker(&bystander, touch_pages);
    faults.on_open = refuse_bystander;
    struct recording recording = record("page-faults", NULL, 0);
    run_worker(&bystander);
    touch_pages();
    collect(&recording);
    assert_touched(&recording, 1);
    assert_int_equal(losses_of(&recording).threads, 1);
    assert_int_equal(losses_of(&recording).threads, 0);
    finish(&recording);
}

static void a_pinned_event_that_is_evicted_is_a_loss_once(void **state UNUSED)
{
    need_event("page-faults");
    struct recording recording = record("page-faults:D", NULL, 0);
    faults.evicts = true;
    collect(&recording);
    assert_true(losses_of(&recording).threads >= 1); /* A sanitizer may have a thread too. */
    collect(&recording);
    assert_int_equal(losses_of(&recording).threads, 0);
    finish(&recording);
}

static void rings_shrink_to_what_may_be_locked(void **state UNUSED)
{
    need_event("cpu-clock");
    faults.largest_ring = 2 * (size_t)getpagesize();
    struct recording recording = record(NULL, "cpu-clock@999", 0);
    spin(20 * HST_MS);
    collect(&recording);
    assert_contains(series_of(&recording, "cpu-clock")->detail, "samples may be lost");
    assert_true(samples_in(&recording.rows, "spin") >= 5);
    finish(&recording);

    faults.largest_ring = 1;
    int before = open_descriptors();
    recording = record(NULL, "cpu-clock@999", 0);
    assert_string_equal(series_of(&recording, "cpu-clock")->status, "denied");
    assert_contains(series_of(&recording, "cpu-clock")->detail, "ulimit -l");
    assert_int_equal(open_descriptors(), before);
    finish(&recording);
}

static void samples_and_losses_add_up_though_no_record_follows_the_loss(void **state UNUSED)
{
    need_event("page-faults");
    char release[32];
    hst_read_small_file("/proc/sys/kernel/osrelease", release, sizeof(release));
    if (strtol(release, NULL, 10) < 6)
        skip_because("this kernel is older than 6.0");
    faults.largest_ring = 2 * (size_t)getpagesize();
    struct recording recording = record(NULL, "faults/period=1/u", 0);
    touch_pages();
    hst_pmu_stop(recording.pmu);
    collect(&recording);
    int64_t lost = (int64_t)losses_of(&recording).samples;
    assert_true(lost > 0);
    assert_in_range(lost + samples_in(&recording.rows, NULL), PAGES, PAGES + STRAY_FAULTS);
    finish(&recording);
}

static int64_t scaled_sum(const struct recording *recording)
{
    int64_t sum = 0;
    assert_int_equal(hst_pmu_read(recording->pmu, false), 0);
    const struct hst_count *count;
    for (uint64_t i = 0; (count = hst_pmu_count(recording->pmu, i)); i++)
        sum += HST_MAX(count->value, 0);
    return sum;
}

static bool move_to(size_t cpu)
{
    cpu_set_t one = {0};
    CPU_SET(cpu, &one);
    return sched_setaffinity(0, sizeof(one), &one) == 0;
}

static cpu_set_t usual_cpus;

static void need_two_cpus(void)
{
    sched_getaffinity(0, sizeof(usual_cpus), &usual_cpus);
    if (!CPU_ISSET(0, &usual_cpus) || !CPU_ISSET(1, &usual_cpus))
        skip_because("this process may not run on CPUs 0 and 1");
}

static void a_count_that_ran_for_part_of_the_time_is_scaled_up(void **state UNUSED)
{
    need_event("task-clock");
    need_two_cpus();
    assert_true(move_to(1));
    faults.binds_to_cpu_0 = true;
    struct recording recording = record("task-clock", NULL, 0);
    spin(HST_MS);
    scaled_sum(&recording);
    assert_int_equal(hst_pmu_count(recording.pmu, 0)->value, HST_NOT_COUNTED);
    spin(30 * HST_MS);
    assert_true(move_to(0));
    spin(10 * HST_MS);
    sched_setaffinity(0, sizeof(usual_cpus), &usual_cpus);
    scaled_sum(&recording);
    const struct hst_count *count = hst_pmu_count(recording.pmu, 0);
    assert_true(count->raw <= count->enabled_ns - 29 * HST_MS);
    /* task-clock counts the time that it runs, so the whole is the time that it was enabled. */
    assert_in_range(count->value, count->enabled_ns * 97 / 100, count->enabled_ns * 103 / 100);
    finish(&recording);
}

static void shared_counters_are_scaled_once_however_the_count_is_split(void **state UNUSED)
{
    static const char *const splits[] = {"none", "cpu", "thread"};
    need_event("page-faults");
    need_two_cpus();
    faults.multiplexes = true;
    for (size_t i = 0; i < HST_LENGTH(splits); i++) {
        struct recording recording =
            record_with((struct hst_pmu_options){.events = "r1", .per = splits[i]});
        for (size_t cpu = 0; cpu < 2; cpu++) {
            assert_true(move_to(cpu));
            touch_pages();
        }
        sched_setaffinity(0, sizeof(usual_cpus), &usual_cpus);
        assert_in_range(scaled_sum(&recording), 2 * PAGES * 95 / 100, 2 * PAGES + STRAY_FAULTS);
        finish(&recording);
    }
}

static void a_member_that_does_not_fit_fails_unless_its_group_is_weak(void **state UNUSED)
{
    need_event("page-faults");
    faults.has_full_groups = true;
    struct recording recording = record("{task-clock,faults},{task-clock,faults}:W", NULL, 0);
    assert_string_equal(series_of(&recording, "task-clock")->status, "ok");
    assert_contains(series_of(&recording, "faults")->detail, "does not fit in its group");
    assert_string_equal(series_of(&recording, "faults:W")->status, "ok");
    finish(&recording);
}

static int lack_precision(const struct perf_event_attr *attr, pid_t tid UNUSED)
{
    return attr->precise_ip > 1 ? EOPNOTSUPP : 0;
}

static void precision_is_lowered_until_the_event_opens(void **state UNUSED)
{
    need_event("page-faults");
    faults.on_open = lack_precision;
    struct recording recording = record(NULL, "faults:uppp,faults:uP", 0);
    assert_string_equal(series_of(&recording, "faults:uppp")->detail,
                        "its precision is 1, the most that opens");
    assert_null(series_of(&recording, "faults:uP")->detail);
    finish(&recording);
}

static void open_leaves_nothing_behind_whichever_allocation_fails(void **state UNUSED)
{
    need_event("page-faults");
    struct hst_pmu_options options = {.events = "{page-faults,task-clock},software/config=2/",
                                      .per = "thread",
                                      .sample = "cpu-clock",
                                      .next_series_number = next_number};
    int before = open_descriptors();
    struct hst_pmu *pmu = NULL;
    for (int nth = 1; !pmu; nth++) {
        struct hst_error err;
        faults.allocations_left = nth;
        int rc = hst_pmu_open(&options, &pmu, &err);
        assert_int_equal(rc, faults.allocations_left ? 0 : HST_ENOMEM);
        hst_pmu_close(pmu);
        assert_int_equal(open_descriptors(), before);
    }
}

static void a_collect_that_fails_adds_nothing_and_loses_nothing(void **state UNUSED)
{
    need_event("page-faults");
    int failures = 0;
    for (int nth = 1, unused = 0; !unused; nth++) {
        struct recording recording = record("page-faults", "cpu-clock:u@999", 0);
        touch_pages();
        spin(15 * HST_MS);
        faults.allocations_left = nth;
        int rc = hst_pmu_collect(recording.pmu, &recording.rows);
        unused = faults.allocations_left;
        faults.allocations_left = 0;
        if (rc < 0) {
            const struct hst_snapshot *rows = &recording.rows;
            assert_int_equal(rc, HST_ENOMEM);
            assert_int_equal(rows->pmu_counts.count + rows->frames.count + rows->samples.count +
                                 rows->threads.count,
                             0);
            failures++;
            collect(&recording);
        }
        assert_true(row_of(&recording, "page-faults")->value >= PAGES);
        assert_true(samples_in(&recording.rows, NULL) >= 5);
        assert_int_equal(losses_of(&recording).samples, 0);
        finish(&recording);
    }
    assert_true(failures >= 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(
            without_a_pmu_cycles_are_not_counted_but_sampled_by_the_clock, set_up, tear_down),
        cmocka_unit_test_setup_teardown(
            an_old_kernel_counts_forked_children_and_says_so_but_samples_none, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_thread_that_starts_during_open_counts_once, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(
            threads_that_never_stop_starting_are_reported_and_never_count_twice, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_thread_that_cannot_be_opened_is_a_loss_and_the_rest_count,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_pinned_event_that_is_evicted_is_a_loss_once, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(rings_shrink_to_what_may_be_locked, set_up, tear_down),
        cmocka_unit_test_setup_teardown(samples_and_losses_add_up_though_no_record_follows_the_loss,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_count_that_ran_for_part_of_the_time_is_scaled_up, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(shared_counters_are_scaled_once_however_the_count_is_split,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_member_that_does_not_fit_fails_unless_its_group_is_weak,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(precision_is_lowered_until_the_event_opens, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(open_leaves_nothing_behind_whichever_allocation_fails,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_collect_that_fails_adds_nothing_and_loses_nothing, set_up,
                                        tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
