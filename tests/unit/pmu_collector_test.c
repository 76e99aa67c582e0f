/* <hindstat/pmu.h> with the recorder off. A watchpoint gives counts that are known to the last. */
#include "tests/unit/pmu_support.h"

#include <sched.h>

enum { WRITES = 500 };

static volatile uint64_t watched;
static char watchpoint[64];

WORKLOAD static void write_watched(void)
{
    for (int i = 0; i < WRITES; i++)
        watched = 1;
}

#define OPEN(...) open_with((struct hst_collector_options){__VA_ARGS__})

static hst_collector *open_with(struct hst_collector_options options)
{
    hst_collector *collector = NULL;
    options.size = sizeof(options);
    if (hst_collector_open(&options, &collector) < 0)
        fail_msg("%s", hst_last_error());
    return collector;
}

static hst_collector *started(hst_collector *collector)
{
    assert_int_equal(hst_collector_start(collector), 0);
    return collector;
}

#define each_count(count, collector)                                                               \
    for (const struct hst_count *first_ = hst_collector_count(collector, 0), *(count) = first_;    \
         (count); (count) = hst_collector_count(collector, (uint64_t)((count)-first_) + 1))

static int64_t read_sum(hst_collector *collector)
{
    int64_t sum = 0;
    assert_int_equal(hst_collector_read(collector), 0);
    each_count (count, collector) {
        assert_string_equal(count->status, "ok");
        sum += count->value;
    }
    return sum;
}

static void count_writes_of_three_threads(void)
{
    struct worker early;
    struct worker late;
    start_worker(&early, write_watched);
    hst_collector *collector = started(OPEN(.events = watchpoint));
    start_worker(&late, write_watched);
    write_watched();
    run_worker(&early);
    run_worker(&late);
    assert_int_equal(read_sum(collector), 3 * WRITES);
    assert_int_equal(read_sum(collector), 0);
    hst_collector_close(collector);
}

static void a_breakpoint_count_is_exact_over_early_and_late_threads(void **state UNUSED)
{
    need_event(watchpoint);
    count_writes_of_three_threads();
}

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
enum { HAS_SHADOW_MEMORY = true };
#else
enum { HAS_SHADOW_MEMORY = false };
#endif

static void count_faults_exactly(void)
{
    hst_collector *collector = OPEN(.events = "page-faults:u");
    int64_t faults = 0;
    for (int round = 0; round < 3; round++) { /* The first brings in our own code and stack. */
        started(collector);
        touch_pages();
        assert_int_equal(hst_collector_pause(collector), 0);
        faults = read_sum(collector);
    }
    assert_int_equal(faults, PAGES);
    hst_collector_close(collector);
}

static void a_page_fault_count_is_exact(void **state UNUSED)
{
    need_event("page-faults:u");
    if (HAS_SHADOW_MEMORY)
        skip_because("a sanitizer takes page faults of its own");
    count_faults_exactly();
}

static int64_t usage_ns(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * HST_SECOND +
           (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * HST_US;
}

static void spin_a_while(void)
{
    spin(40 * HST_MS);
}

static void compare_task_clock_with_getrusage(void)
{
    /* Only task-clock includes time that a hypervisor steals, so a busy host gets more tries. */
    int64_t permille = 0;
    for (int tries = 0; tries < 20 && llabs(permille - 1000) > 30; tries++) {
        struct worker early;
        struct worker late;
        start_worker(&early, spin_a_while);
        hst_collector *collector = started(OPEN(.events = "task-clock"));
        int64_t before_ns = usage_ns();
        start_worker(&late, spin_a_while);
        run_worker(&early);
        run_worker(&late);
        spin_a_while();
        permille = read_sum(collector) * 1000 / (usage_ns() - before_ns);
        hst_collector_close(collector);
    }
    assert_in_range(permille, 970, 1030);
}

static void task_clock_agrees_with_getrusage(void **state UNUSED)
{
    need_event("task-clock");
    compare_task_clock_with_getrusage();
}

static void count_as_ordinary_user(void)
{
    become_ordinary_user();
    count_writes_of_three_threads();
    if (!HAS_SHADOW_MEMORY)
        count_faults_exactly();
    compare_task_clock_with_getrusage();

    hst_collector *collector = OPEN(.events = "cpu-clock", .cpus = "0");
    assert_int_equal(hst_collector_read(collector), 0);
    const struct hst_count *count = hst_collector_count(collector, 0);
    assert_string_equal(count->status, "denied");
    assert_contains(count->detail, "set it to 0 or less");
    assert_int_equal(count->value, HST_NOT_COUNTED);
    hst_collector_close(collector);
}

static void an_ordinary_user_gets_the_same_counts_but_no_cpus(void **state UNUSED)
{
    need_event(watchpoint);
    need_ordinary_user();
    in_own_process(count_as_ordinary_user);
}

static void collectors_start_pause_and_read_each_by_itself(void **state UNUSED)
{
    need_event(watchpoint);
    int descriptors = open_descriptors();
    hst_collector *first = OPEN(.events = watchpoint);
    hst_collector *second = started(OPEN(.events = watchpoint));
    struct worker born_paused;
    start_worker(&born_paused, write_watched);
    write_watched();
    started(first);
    run_worker(&born_paused);
    assert_int_equal(hst_collector_pause(second), 0);
    write_watched();
    write_watched();
    assert_int_equal(read_sum(first), 3 * WRITES);
    hst_collector_close(first);
    assert_int_equal(read_sum(second), 2 * WRITES);
    hst_collector_close(second);
    assert_int_equal(open_descriptors(), descriptors);
}

static void a_group_goes_on_without_a_member_that_does_not_open(void **state UNUSED)
{
    need_event(watchpoint);
    char events[128];
    snprintf(events, sizeof(events), "{nothing,faults,%s/name=writes/}:u", watchpoint);
    hst_collector *collector = started(OPEN(.events = events));
    write_watched();
    assert_int_equal(hst_collector_pause(collector), 0);
    assert_int_equal(hst_collector_read(collector), 0);
    const struct hst_count *leader = hst_collector_count(collector, 1);
    const struct hst_count *member = hst_collector_count(collector, 2);
    assert_string_equal(hst_collector_count(collector, 0)->status, "unknown");
    assert_int_equal(hst_collector_count(collector, 0)->value, HST_NOT_COUNTED);
    assert_string_equal(leader->name, "faults:u");
    assert_string_equal(member->name, "writes");
    assert_int_equal(member->value, WRITES);
    assert_true(leader->enabled_ns > 0);
    assert_int_equal(member->enabled_ns, leader->enabled_ns); /* Only in a group are they equal. */
    assert_null(hst_collector_count(collector, 3));
    hst_collector_close(collector);
}

static int64_t value_of_thread(const hst_collector *collector, pid_t tid)
{
    each_count (count, collector)
        if (count->thread == tid)
            return count->value;
    return -2;
}

static void write_twice(void)
{
    write_watched();
    write_watched();
}

static void threads_are_kept_apart_and_with_the_rest_add_up_exactly(void **state UNUSED)
{
    need_event(watchpoint);
    struct worker early;
    struct worker late;
    struct worker unseen;
    start_worker(&early, write_watched);
    hst_collector *collector = started(OPEN(.events = watchpoint, .per = "thread"));
    start_worker(&late, write_twice);
    assert_int_equal(read_sum(collector), 0);
    start_worker(&unseen, write_twice);
    run_worker(&unseen);
    run_worker(&early);
    run_worker(&late);
    while (tgkill(getpid(), late.tid, 0) == 0 || tgkill(getpid(), unseen.tid, 0) == 0)
        hst_sleep_ns(HST_MS);
    assert_int_equal(read_sum(collector), 5 * WRITES);
    assert_int_equal(value_of_thread(collector, early.tid), WRITES);
    assert_int_equal(value_of_thread(collector, late.tid), 2 * WRITES);
    assert_int_equal(value_of_thread(collector, -1), 2 * WRITES);

    write_watched();
    assert_int_equal(read_sum(collector), WRITES);
    assert_int_equal(value_of_thread(collector, gettid()), WRITES);
    assert_int_equal(value_of_thread(collector, late.tid), -2);
    hst_collector_close(collector);
}

static void write_on_each_cpu(void)
{
    cpu_set_t allowed;
    assert_int_equal(sched_getaffinity(0, sizeof(allowed), &allowed), 0);
    hst_collector *collector = started(OPEN(.events = watchpoint, .per = "cpu"));
    int writes[CPU_SETSIZE] = {0};
    for (size_t cpu = 0, used = 0; cpu < CPU_SETSIZE && used < 3; cpu++) {
        cpu_set_t one = {0};
        CPU_SET(cpu, &one);
        if (!CPU_ISSET(cpu, &allowed))
            continue;
        assert_int_equal(sched_setaffinity(0, sizeof(one), &one), 0);
        for (size_t i = ++used; i > 0; i--, writes[cpu] += WRITES)
            write_watched();
    }
    assert_true(read_sum(collector) >= WRITES);
    each_count (count, collector) {
        assert_int_equal(count->value, writes[count->cpu]); /* Not scaled for time elsewhere. */
        assert_int_equal(count->enabled_ns, count->running_ns);
    }
    hst_collector_close(collector);
}

static void cpus_are_kept_apart_and_are_not_scaled(void **state UNUSED)
{
    need_event(watchpoint);
    in_own_process(write_on_each_cpu);
}

static void wait_for_close(int fd)
{
    char byte;
    if (read(fd, &byte, 1) != 0)
        _exit(1);
}

/* It has a child already, and has another once `gate` is closed. Each of the three writes. */
static pid_t start_family(int *gate)
{
    int go[2];
    int ready[2];
    assert_int_equal(pipe(go), 0);
    assert_int_equal(pipe(ready), 0);
    pid_t pid = fork();
    if (pid == 0) {
        close(go[1]);
        bool is_parent = fork() != 0;
        close(ready[1]);
        wait_for_close(go[0]);
        if (is_parent)
            fork();
        write_watched();
        while (wait(NULL) > 0) {
        }
        _exit(0);
    }
    close(ready[1]);
    wait_for_close(ready[0]);
    close(ready[0]);
    close(go[0]);
    *gate = go[1];
    return pid;
}

static void a_process_is_counted_with_its_descendants_until_it_ends(void **state UNUSED)
{
    need_event(watchpoint);
    int gate;
    char pid_text[16];
    pid_t pid = start_family(&gate);
    snprintf(pid_text, sizeof(pid_text), "%d", pid);
    hst_collector *collector = started(OPEN(.events = watchpoint, .pids = pid_text));
    write_watched();
    assert_int_equal(hst_collector_ended(collector), 0);
    close(gate);
    siginfo_t ended;
    assert_int_equal(waitid(P_PID, (id_t)pid, &ended, WEXITED | WNOWAIT), 0);
    assert_int_equal(hst_collector_ended(collector), 1);
    assert_succeeds(pid);
    assert_int_equal(hst_collector_ended(collector), 1);
    assert_int_equal(read_sum(collector), 3 * WRITES);
    hst_collector_close(collector);
}

static void from_exec_leaves_out_what_came_before(void **state UNUSED)
{
    need_event("page-faults");
    char pid_text[16];
    struct held_child child = hold_child("/bin/true", "", touch_pages);
    snprintf(pid_text, sizeof(pid_text), "%d", child.pid);
    hst_collector *collector = OPEN(.events = "page-faults", .pids = pid_text, .from_exec = 1);
    release_child(&child);
    assert_succeeds(child.pid);
    assert_in_range(read_sum(collector), 1, STRAY_FAULTS);
    hst_collector_close(collector);
}

static hst_collector *of_parent;
static int descriptors_before;

static void use_inherited(void)
{
    assert_int_equal(open_descriptors(), descriptors_before);
    assert_int_equal(hst_collector_pause(of_parent), HST_ESTATE);
    hst_collector_close(of_parent);
    count_writes_of_three_threads();
}

static void a_forked_child_cannot_disturb_its_parents_collector(void **state UNUSED)
{
    need_event(watchpoint);
    descriptors_before = open_descriptors();
    of_parent = started(OPEN(.events = watchpoint, .per = "thread"));
    in_own_process(use_inherited);
    read_sum(of_parent);
    write_watched();
    assert_int_equal(read_sum(of_parent), WRITES);
    hst_collector_close(of_parent);
}

static void bad_options_are_errors_that_name_the_cause(void **state UNUSED)
{
    static const struct {
        struct hst_collector_options options;
        const char *cause;
    } cases[] = {
        {{.events = "{cs"}, "lacks its '}'"},
        {{.syscalls = "read,wirte"}, "did you mean 'write'"},
        {{.per = "threads"}, "did you mean 'thread'"},
        {{.labels = "pid=1"}, "pid"},
        {{.labels = "a=,b=,c=,d=,e=,f=,g=,h=,i=,j=,k=,l=,m=,n=,o=,p=,q=,r=,s=,t=,u=,v=,w=,x=,y="},
         "24 labels"},
        {{.pids = "12x"}, "not a list of pids"},
        {{.pids = "2147483647"}, "no process"},
        {{.cpus = "3-1"}, "not a list of CPUs"},
        {{.cpus = "60000"}, "no CPU 60000"},
        {{.cgroup = "no/such"}, "no cgroup"},
        {{.pids = "1", .cpus = "0"}, "together"},
        {{.cpus = "all", .per = "thread"}, "per thread"},
        {{.from_exec = 1}, "needs pids"},
    };
    hst_collector *collector = NULL;
    for (size_t i = 0; i < HST_LENGTH(cases); i++) {
        struct hst_collector_options options = cases[i].options;
        options.size = sizeof(options);
        assert_int_equal(hst_collector_open(&options, &collector), HST_EINVAL);
        assert_contains(hst_last_error(), cases[i].cause);
    }
    assert_int_equal(hst_collector_open(&cases[0].options, &collector), HST_EINVAL);
    assert_contains(hst_last_error(), "size");
    assert_int_equal(hst_collector_start(collector), HST_EINVAL);
    hst_collector_close(collector);
}

static void a_collectors_labels_have_3840_bytes(void **state UNUSED)
{
    for (int bytes = 3840; bytes <= 3841; bytes++) {
        char labels[4096];
        snprintf(labels, sizeof(labels), "k=%0*d", bytes - 3, 0); /* The key, and two ends. */
        struct hst_collector_options options = {
            .size = sizeof(options), .events = "task-clock", .labels = labels};
        hst_collector *collector = NULL;
        assert_int_equal(hst_collector_open(&options, &collector), bytes == 3840 ? 0 : HST_EINVAL);
        hst_collector_close(collector);
    }
    assert_contains(hst_last_error(), "3840 bytes");
}

int main(void)
{
    snprintf(watchpoint, sizeof(watchpoint), "mem:%p/8:w", (void *)&watched);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_breakpoint_count_is_exact_over_early_and_late_threads),
        cmocka_unit_test(a_page_fault_count_is_exact),
        cmocka_unit_test(task_clock_agrees_with_getrusage),
        cmocka_unit_test(an_ordinary_user_gets_the_same_counts_but_no_cpus),
        cmocka_unit_test(collectors_start_pause_and_read_each_by_itself),
        cmocka_unit_test(a_group_goes_on_without_a_member_that_does_not_open),
        cmocka_unit_test(threads_are_kept_apart_and_with_the_rest_add_up_exactly),
        cmocka_unit_test(cpus_are_kept_apart_and_are_not_scaled),
        cmocka_unit_test(a_process_is_counted_with_its_descendants_until_it_ends),
        cmocka_unit_test(from_exec_leaves_out_what_came_before),
        cmocka_unit_test(a_forked_child_cannot_disturb_its_parents_collector),
        cmocka_unit_test(bad_options_are_errors_that_name_the_cause),
        cmocka_unit_test(a_collectors_labels_have_3840_bytes),
    };
    cap_resources(512, 60);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
