#include "tests/unit/pmu_support.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>

static void count_faults_of_three_threads(void)
{
    struct worker early;
    struct worker late;
    start_worker(&early, touch_pages);
    struct recording recording = record("page-faults", NULL, 0);
    start_worker(&late, touch_pages);
    collect(&recording);

    touch_pages();
    run_worker(&early);
    run_worker(&late);
    collect(&recording);
    assert_touched(&recording, 3);
    collect(&recording);
    assert_touched(&recording, 0);
    finish(&recording);
}

static void threads_started_before_and_after_count_once_though_they_exit(void **state UNUSED)
{
    need_event("page-faults");
    count_faults_of_three_threads();
}

static struct worker orphan;

static void start_orphan(void)
{
    start_worker(&orphan, touch_pages);
}

static void a_thread_counts_on_after_its_creator_exits(void **state UNUSED)
{
    need_event("page-faults");
    struct worker creator;
    start_worker(&creator, start_orphan);
    struct recording recording = record("page-faults", NULL, 0);
    run_worker(&creator);
    collect(&recording);
    run_worker(&orphan);
    collect(&recording);
    assert_touched(&recording, 1);
    finish(&recording);
}

static void task_clock_agrees_with_the_process_cpu_clock(void **state UNUSED)
{
    need_event("task-clock");
    struct recording recording = record("task-clock", NULL, 0);
    const struct hst_series *series = series_of(&recording, "task-clock");
    assert_int_equal(series->type, HST_PMU_COUNT);
    assert_string_equal(series->unit, "ns");
    assert_string_equal(series->labels, "{}");

    /* Only task-clock includes time that a hypervisor steals, so a busy host gets more tries. */
    int64_t permille = 0;
    for (int tries = 0; tries < 20 && llabs(permille - 1000) > 30; tries++) {
        collect(&recording);
        int64_t start_ns = cpu_ns(CLOCK_PROCESS_CPUTIME_ID);
        spin(100 * HST_MS);
        collect(&recording);
        permille = row_of(&recording, "task-clock")->value * 1000 /
                   (cpu_ns(CLOCK_PROCESS_CPUTIME_ID) - start_ns);
    }
    assert_in_range(permille, 970, 1030);
    const struct hst_pmu_row *row = row_of(&recording, "task-clock");
    assert_in_range(row->enabled_ns, row->value * 97 / 100, row->value * 103 / 100);
    assert_int_equal(row->running_ns, row->enabled_ns);
    finish(&recording);
}

static void a_forked_child_is_not_counted(void **state UNUSED)
{
    need_event("page-faults");
    struct recording recording = record("page-faults", NULL, 0);
    const char *detail = series_of(&recording, "page-faults")->detail;
    if (detail && strstr(detail, "forked children")) {
        finish(&recording);
        skip_because("this kernel is older than 5.13");
    }
    in_own_process(touch_pages);
    collect(&recording);
    assert_touched(&recording, 0);
    finish(&recording);
}

static int64_t faults_of_child(const char *mode, void (*before_exec)(void))
{
    struct held_child child = hold_child("/proc/self/exe", mode, before_exec);
    struct recording recording = record("page-faults", NULL, child.pid);
    if (before_exec)
        touch_pages();
    release_child(&child);
    assert_succeeds(child.pid);
    collect(&recording);
    int64_t faults = row_of(&recording, "page-faults")->value;
    finish(&recording);
    return faults;
}

static void a_child_is_counted_from_exec_with_its_descendants(void **state UNUSED)
{
    need_event("page-faults");
    /* The child and the grandchild count. We, and the child before exec, do not. */
    int64_t added = faults_of_child("touch", touch_pages) - faults_of_child("idle", NULL);
    assert_in_range(added, 2 * PAGES - STRAY_FAULTS, 2 * PAGES + STRAY_FAULTS);
}

static void record_under_seccomp(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {.len = HST_LENGTH(rules), .filter = rules};
    assert_int_equal(prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L), 0);
    assert_int_equal(prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &filter), 0);

    struct recording recording = record("task-clock", "cycles", 0);
    spin(30 * HST_MS);
    collect(&recording);
    assert_int_equal(recording.declared.series.count, 2);
    hst_array_each (series, &recording.declared.series) {
        assert_string_equal(series->status, "denied");
        assert_contains(series->detail, "CAP_PERFMON");
    }
    assert_int_equal(recording.rows.pmu_counts.count + recording.rows.samples.count, 0);
    finish(&recording);
}

static void a_seccomp_filter_makes_events_denied_with_no_rows(void **state UNUSED)
{
    if (prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, NULL) < 0 && errno != EFAULT)
        skip_because("this kernel has no seccomp filters");
    in_own_process(record_under_seccomp);
}

static void count_as_ordinary_user(void)
{
    become_ordinary_user();
    struct recording recording = record("page-faults,cs,migrations,faults:k", NULL, 0);
    collect(&recording);
    assert_string_equal(series_of(&recording, "page-faults")->status, "ok");
    assert_contains(series_of(&recording, "page-faults")->detail, "user space only");
    assert_string_equal(series_of(&recording, "cs")->status, "denied");
    assert_contains(series_of(&recording, "cs")->detail, "process.context_switches");
    assert_string_equal(series_of(&recording, "migrations")->status, "denied");
    assert_string_equal(series_of(&recording, "faults:k")->status, "denied");
    assert_contains(series_of(&recording, "faults:k")->detail, "perf_event_paranoid is 2");
    assert_int_equal(recording.rows.pmu_counts.count, 1);
    finish(&recording);
    count_faults_of_three_threads();
}

static void an_ordinary_user_counts_user_space_and_stores_no_false_zero(void **state UNUSED)
{
    need_event("page-faults");
    need_ordinary_user();
    in_own_process(count_as_ordinary_user);
}

static void context_switches_count_only_with_the_kernel(void **state UNUSED)
{
    need_event("cs");
    struct recording recording = record("cs,cs:u", NULL, 0);
    for (int i = 0; i < 20; i++)
        hst_sleep_ns(HST_MS);
    collect(&recording);
    assert_true(row_of(&recording, "cs")->value >= 10);
    assert_string_equal(series_of(&recording, "cs:u")->status, "unsupported");
    assert_int_equal(recording.rows.pmu_counts.count, 1);
    finish(&recording);
}

static void count_with_few_descriptors(void)
{
    struct rlimit limit = {.rlim_cur = 60, .rlim_max = 100};
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &limit), 0);
    struct worker workers[11];
    for (size_t i = 0; i < HST_LENGTH(workers); i++)
        start_worker(&workers[i], touch_pages);

    /* Twelve threads or so: one event fits in a third of 60, and two do not. */
    int before = open_descriptors();
    struct recording recording = record("page-faults,task-clock", NULL, 0);
    assert_string_equal(series_of(&recording, "page-faults")->status, "ok");
    assert_string_equal(series_of(&recording, "task-clock")->status, "failed");
    assert_contains(series_of(&recording, "task-clock")->detail, "ulimit -n");
    assert_in_range(open_descriptors() - before, 12, 20);
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &limit), 0);
    assert_int_equal(limit.rlim_cur, 60);
    for (size_t i = 0; i < HST_LENGTH(workers); i++)
        run_worker(&workers[i]);
    finish(&recording);
}

static void the_host_keeps_most_of_its_descriptors(void **state UNUSED)
{
    need_event("page-faults");
    in_own_process(count_with_few_descriptors);
}

static int lowest_free_descriptor(void)
{
    int fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
    close(fd);
    return fd;
}

static void a_descriptor_that_the_host_took_over_is_left_alone(void **state UNUSED)
{
    need_event("page-faults");
    int ends[2];
    char text[32] = "what the host sent to itself";
    assert_int_equal(pipe2(ends, O_NONBLOCK), 0);
    assert_int_equal(write(ends[1], text, sizeof(text)), sizeof(text));
    int fd = lowest_free_descriptor();
    struct recording recording = record("page-faults", NULL, 0);
    assert_int_equal(fcntl(fd, F_GETFD), FD_CLOEXEC);

    assert_int_equal(dup2(ends[0], fd), fd);
    collect(&recording);
    finish(&recording);
    assert_int_equal(read(fd, text, sizeof(text)), sizeof(text));
    close(fd);
    close(ends[0]);
    close(ends[1]);
}

static struct recording inherited;
static int descriptors_before;

static void close_inherited(void)
{
    hst_pmu_close_in_child(inherited.pmu);
    assert_int_equal(open_descriptors(), descriptors_before);
}

static void closing_in_a_child_leaves_the_parent_recording(void **state UNUSED)
{
    need_event("page-faults");
    descriptors_before = open_descriptors();
    inherited = record("page-faults", "cpu-clock@999", 0);
    in_own_process(close_inherited);
    collect(&inherited);
    touch_pages();
    spin(30 * HST_MS);
    collect(&inherited);
    assert_true(row_of(&inherited, "page-faults")->value >= PAGES); /* Reading symbols adds some. */
    assert_true(samples_in(&inherited.rows, "spin") >= 10);
    finish(&inherited);
    assert_int_equal(open_descriptors(), descriptors_before);
}

static void do_nothing(void)
{
}

int main(int argc, char **argv)
{
    if (argc > 1) {
        void (*work)(void) = strcmp(argv[1], "touch") == 0 ? touch_pages : do_nothing;
        work();
        in_own_process(work);
        _exit(0);
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_started_before_and_after_count_once_though_they_exit),
        cmocka_unit_test(a_thread_counts_on_after_its_creator_exits),
        cmocka_unit_test(task_clock_agrees_with_the_process_cpu_clock),
        cmocka_unit_test(a_forked_child_is_not_counted),
        cmocka_unit_test(a_child_is_counted_from_exec_with_its_descendants),
        cmocka_unit_test(a_seccomp_filter_makes_events_denied_with_no_rows),
        cmocka_unit_test(an_ordinary_user_counts_user_space_and_stores_no_false_zero),
        cmocka_unit_test(context_switches_count_only_with_the_kernel),
        cmocka_unit_test(the_host_keeps_most_of_its_descriptors),
        cmocka_unit_test(a_descriptor_that_the_host_took_over_is_left_alone),
        cmocka_unit_test(closing_in_a_child_leaves_the_parent_recording),
    };
    cap_resources(512, 60);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
