#include "tests/unit/pmu_support.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <libelf.h>
#include <limits.h>
#include <link.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

WORKLOAD static void seventy(void)
{
    SPIN(140 * HST_MS);
}

WORKLOAD static void thirty(void)
{
    SPIN(60 * HST_MS);
}

static int64_t weight_in(const struct hst_snapshot *rows, const char *function, pid_t tid)
{
    int64_t weight = 0;
    hst_array_each (row, &rows->samples)
        if (row->tid == tid && strcmp(leaf_of(rows, row)->function, function) == 0)
            weight += row->weight;
    return weight;
}

static void sample_two_threads(void)
{
    /* Time that a hypervisor steals is sampled too, so a busy host gets more tries. */
    int64_t percent = 0;
    int64_t total_ms = 0;
    for (int tries = 0; tries < 10 && (llabs(percent - 70) > 5 || llabs(total_ms - 200) > 20);
         tries++) {
        struct worker early;
        struct worker late;
        start_worker(&early, seventy);
        struct recording recording = record(NULL, "cpu-clock@999", 0);
        start_worker(&late, thirty);
        run_worker(&early);
        run_worker(&late);
        collect(&recording);
        int64_t larger = weight_in(&recording.rows, "seventy", early.tid);
        int64_t total = larger + weight_in(&recording.rows, "thirty", late.tid);
        percent = larger * 100 / HST_MAX(total, 1);
        total_ms = total / HST_MS;
        assert_int_equal(losses_of(&recording).samples, 0);
        finish(&recording);
    }
    assert_in_range(percent, 65, 75);
    assert_in_range(total_ms, 180, 220);
}

static void weights_show_a_70_30_split_between_an_early_and_a_late_thread(void **state UNUSED)
{
    need_event("cpu-clock");
    sample_two_threads();
}

static void sample_as_ordinary_user(void)
{
    become_ordinary_user();
    sample_two_threads();
}

static void an_ordinary_user_sees_the_same_split(void **state UNUSED)
{
    need_event("cpu-clock");
    need_ordinary_user();
    in_own_process(sample_as_ordinary_user);
}

static struct recording by_opener;

static void open_recording(void)
{
    by_opener = record(NULL, "cpu-clock@999", 0);
}

static void sampling_goes_on_after_the_thread_that_opened_it_exits(void **state UNUSED)
{
    need_event("cpu-clock");
    struct worker opener;
    start_worker(&opener, open_recording);
    run_worker(&opener);
    spin(30 * HST_MS);
    collect(&by_opener);
    assert_true(samples_in(&by_opener.rows, "spin") >= 10);
    collect(&by_opener);
    assert_int_equal(samples_in(&by_opener.rows, "spin"), 0);
    finish(&by_opener);
}

static jmp_buf way_out;

WORKLOAD __attribute__((noreturn)) static void spin_and_jump(void)
{
    SPIN(40 * HST_MS);
    longjmp(way_out, 1);
}

/* The return address of its call lies past its last byte. */
WORKLOAD static void ends_with_a_call(void)
{
    spin_and_jump();
}

static void stacks_run_from_the_outermost_call_and_name_each_caller(void **state UNUSED)
{
    need_event("cpu-clock");
    struct recording recording = record(NULL, "cpu-clock:u@999", 0);
    if (!setjmp(way_out))
        ends_with_a_call();
    collect(&recording);
    const struct hst_snapshot *rows = &recording.rows;
    int64_t matching = 0;
    hst_array_each (row, &rows->samples) {
        if (row->depth >= 3 && !strcmp(leaf_of(rows, row)->function, "spin_and_jump") &&
            !strcmp(rows->frames.items[row->stack[row->depth - 2]].function, "ends_with_a_call") &&
            !strcmp(rows->frames.items[row->stack[row->depth - 3]].function, __func__))
            matching += row->samples;
    }
    assert_true(matching >= 20);
    assert_true((int64_t)rows->samples.count < matching); /* Equal stacks share a row. */
    finish(&recording);
}

/* What the loader knows about our own program. */
struct program {
    uintptr_t bias;
    char build_id[129];
};

static int describe_program(struct dl_phdr_info *info, size_t size UNUSED, void *out)
{
    struct program *program = out;
    program->bias = info->dlpi_addr;
    for (const ElfW(Phdr) *each = info->dlpi_phdr; each < info->dlpi_phdr + info->dlpi_phnum;
         each++) {
        const uint8_t *notes = (const uint8_t *)(info->dlpi_addr + each->p_vaddr);
        const uint32_t type_and_name[] = {NT_GNU_BUILD_ID, 'G' | 'N' << 8 | 'U' << 16};
        const uint8_t *at =
            each->p_type == PT_NOTE ? memmem(notes, each->p_memsz, type_and_name, 8) : NULL;
        for (size_t i = 0; at && i < at[-4]; i++)
            sprintf(program->build_id + 2 * i, "%02x", at[8 + i]);
    }
    return 1;
}

static void a_frame_has_its_module_its_build_id_and_the_files_own_address(void **state UNUSED)
{
    need_event("cpu-clock");
    struct recording recording = record(NULL, "cpu-clock@999", 0);
    spin(30 * HST_MS);
    collect(&recording);
    struct program program = {0};
    dl_iterate_phdr(describe_program, &program);
    char path[PATH_MAX];
    const struct hst_frame *frame = frame_of(&recording.rows, "spin");
    assert_string_equal(frame->module, realpath("/proc/self/exe", path));
    assert_string_equal(frame->build_id, program.build_id);
    assert_in_range(frame->address + program.bias - (uintptr_t)spin, 0, 256);
    finish(&recording);
}

static void sampled_threads_are_named_in_utf8(void **state UNUSED)
{
    need_event("cpu-clock");
    char before[16];
    prctl(PR_GET_NAME, before);
    struct recording recording = record(NULL, "cpu-clock@999", 0);
    prctl(PR_SET_NAME, "r\xc3\xa9seau-\xc3");
    spin(20 * HST_MS);
    collect(&recording);
    prctl(PR_SET_NAME, before);
    int found = 0;
    hst_array_each (thread, &recording.rows.threads)
        found += thread->tid == gettid() && strcmp(thread->name, "r\xc3\xa9seau-?") == 0;
    assert_int_equal(found, 1);
    finish(&recording);
}

static void kernel_frames_come_after_the_callers_in_user_space(void **state UNUSED)
{
    need_event("cpu-clock:k");
    struct recording recording = record(NULL, "cpu-clock:k@999", 0);
    for (int64_t end = cpu_ns(CLOCK_THREAD_CPUTIME_ID) + 40 * HST_MS;
         cpu_ns(CLOCK_THREAD_CPUTIME_ID) < end;)
        touch_pages();
    collect(&recording);
    assert_true(samples_in(&recording.rows, NULL) >= 5);
    hst_array_each (row, &recording.rows.samples)
        assert_string_equal(leaf_of(&recording.rows, row)->module, "[kernel]");
    assert_true(frame_of(&recording.rows, "touch_pages")->module[0] == '/');
    finish(&recording);
}

static void each_event_of_a_list_has_its_own_weights(void **state UNUSED)
{
    need_event("page-faults");
    struct recording recording = record(NULL, "cpu-clock@500,page-faults@999", 0);
    touch_pages();
    spin(30 * HST_MS);
    collect(&recording);
    const struct hst_series *clock = series_of(&recording, "cpu-clock");
    assert_int_equal(clock->type, HST_PMU_SAMPLE);
    assert_null(series_of(&recording, "page-faults")->unit);
    hst_array_each (row, &recording.rows.samples) {
        if (row->series == clock->number)
            assert_int_equal(row->weight, row->samples * 2 * HST_MS);
        else
            assert_int_equal(row->series, series_of(&recording, "page-faults")->number);
    }
    assert_true(samples_in(&recording.rows, "spin") >= 5);
    assert_true(samples_in(&recording.rows, "touch_pages") >= 1);
    finish(&recording);
}

static void a_rate_above_the_kernels_limit_is_lowered(void **state UNUSED)
{
    need_event("page-faults");
    struct recording recording = record(NULL, "major-faults@2000000000", 0);
    assert_string_equal(series_of(&recording, "major-faults")->status, "ok");
    assert_contains(series_of(&recording, "major-faults")->detail, "perf_event_max_sample_rate");
    finish(&recording);
}

static void a_clocks_sample_weighs_at_least_the_kernels_shortest_period(void **state UNUSED)
{
    need_event("cpu-clock");
    struct recording recording = record(NULL, "cpu-clock/period=1000/", 0);
    spin(HST_MS);
    collect(&recording);
    assert_true(recording.rows.samples.count > 0);
    hst_array_each (row, &recording.rows.samples)
        assert_int_equal(row->weight, row->samples * 10 * HST_US);
    finish(&recording);
}

WORKLOAD static void spin_deep(int depth, int64_t ns) /* NOLINT(misc-no-recursion) */
{
    if (depth)
        spin_deep(depth - 1, ns);
    else
        spin(ns);
    __asm__ volatile(""); /* No tail call. */
}

static void the_deepest_stacks_at_999_hz_fit_between_polls(void **state UNUSED)
{
    need_event("cpu-clock");
    struct recording recording = record(NULL, "cpu-clock@999", 0);
    for (int i = 0; i < 4; i++) {
        spin_deep(200, 100 * HST_MS);
        hst_pmu_poll(recording.pmu);
    }
    collect(&recording);
    assert_int_equal(losses_of(&recording).samples, 0);
    assert_true(samples_in(&recording.rows, "spin") >= 300); /* More than one ring holds. */
    size_t deepest = 0;
    hst_array_each (row, &recording.rows.samples)
        deepest = HST_MAX(deepest, row->depth);
    assert_in_range(deepest, 100, 127);
    finish(&recording);
}

static void overflow_a_ring(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    assert_int_equal(sched_setaffinity(0, sizeof(one), &one), 0);
    struct recording recording = record("task-clock", "cpu-clock@999", 0);
    spin_deep(200, 400 * HST_MS);
    hst_pmu_poll(recording.pmu);
    spin(10 * HST_MS); /* The kernel reports a loss with the next record that fits. */
    collect(&recording);
    int64_t lost = (int64_t)losses_of(&recording).samples;
    assert_true(lost >= 50);
    assert_in_range(lost + samples_in(&recording.rows, NULL), 350,
                    row_of(&recording, "task-clock")->value / HST_MS + 20);
    assert_int_equal(losses_of(&recording).samples, 0);
    finish(&recording);
}

static void what_a_full_ring_drops_is_counted(void **state UNUSED)
{
    need_event("cpu-clock");
    in_own_process(overflow_a_ring);
}

/* Beside our own program, as a temporary folder may forbid running what is in it. */
static char *copy_beside_us(const char *from)
{
    char self[PATH_MAX];
    char *path = NULL;
    assert_true(asprintf(&path, "%s.XXXXXX", realpath("/proc/self/exe", self)) > 0);
    int in = open(from, O_RDONLY | O_CLOEXEC);
    int out = mkostemp(path, O_CLOEXEC);
    assert_true(in >= 0 && out >= 0);
    while (sendfile(out, in, NULL, INT_MAX / 2) > 0) {
    }
    fchmod(out, 0700);
    close(in);
    close(out);
    return path;
}

static void a_library_loaded_and_closed_between_polls_is_named(void **state UNUSED)
{
    need_event("cpu-clock");
    Dl_info original;
    assert_true(dladdr(dlsym(RTLD_NEXT, "elf_hash"), &original));
    char *path = copy_beside_us(original.dli_fname);
    static char text[100000];
    memset(text, 'a', sizeof(text) - 1);

    struct recording recording = record(NULL, "cpu-clock@999", 0);
    void *library = dlopen(path, RTLD_NOW);
    assert_non_null(library);
    __typeof__(elf_hash) *hash = dlsym(library, "elf_hash");
    volatile unsigned long sum = 0;
    for (int64_t end = cpu_ns(CLOCK_THREAD_CPUTIME_ID) + 40 * HST_MS;
         cpu_ns(CLOCK_THREAD_CPUTIME_ID) < end;)
        sum += hash(text + sum % 2);
    dlclose(library);
    collect(&recording);
    unlink(path);
    assert_true(samples_in(&recording.rows, "elf_hash") >= 20);
    assert_string_equal(frame_of(&recording.rows, "elf_hash")->module, path);
    free(path);
    finish(&recording);
}

static void a_program_deleted_and_replaced_while_it_runs_is_named(void **state UNUSED)
{
    need_event("cpu-clock");
    char *path = copy_beside_us("/proc/self/exe");
    struct held_child child = hold_child(path, "spin-and-stop", NULL);
    struct recording recording = record(NULL, "cpu-clock@999", child.pid);
    release_child(&child);
    assert_int_equal(waitpid(child.pid, NULL, WUNTRACED), child.pid);
    unlink(path);
    int made = mkfifo(path, 0600); /* Opening this would never return. */
    collect(&recording);
    unlink(path);
    kill(child.pid, SIGCONT);
    assert_succeeds(child.pid);
    assert_int_equal(made, 0);
    assert_true(samples_in(&recording.rows, "thirty") >= 30);
    assert_string_equal(frame_of(&recording.rows, "thirty")->module, path);
    free(path);
    finish(&recording);
}

static void descendants_that_ended_before_the_first_poll_are_named(void **state UNUSED)
{
    need_event("cpu-clock");
    struct held_child child = hold_child("/proc/self/exe", "fork-and-spin", NULL);
    struct recording recording = record(NULL, "cpu-clock@999", child.pid);
    release_child(&child);
    spin(20 * HST_MS);
    assert_succeeds(child.pid);
    collect(&recording);
    assert_true(samples_in(&recording.rows, "thirty") >= 30);
    assert_int_equal(weight_in(&recording.rows, "thirty", child.pid), 0);
    assert_int_equal(samples_in(&recording.rows, "spin"), 0);
    finish(&recording);
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "fork-and-spin") == 0) {
        in_own_process(thirty);
        _exit(0);
    }
    if (argc > 1) {
        thirty();
        _exit(raise(SIGSTOP));
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(weights_show_a_70_30_split_between_an_early_and_a_late_thread),
        cmocka_unit_test(an_ordinary_user_sees_the_same_split),
        cmocka_unit_test(sampling_goes_on_after_the_thread_that_opened_it_exits),
        cmocka_unit_test(stacks_run_from_the_outermost_call_and_name_each_caller),
        cmocka_unit_test(a_frame_has_its_module_its_build_id_and_the_files_own_address),
        cmocka_unit_test(sampled_threads_are_named_in_utf8),
        cmocka_unit_test(kernel_frames_come_after_the_callers_in_user_space),
        cmocka_unit_test(each_event_of_a_list_has_its_own_weights),
        cmocka_unit_test(a_rate_above_the_kernels_limit_is_lowered),
        cmocka_unit_test(a_clocks_sample_weighs_at_least_the_kernels_shortest_period),
        cmocka_unit_test(the_deepest_stacks_at_999_hz_fit_between_polls),
        cmocka_unit_test(what_a_full_ring_drops_is_counted),
        cmocka_unit_test(a_library_loaded_and_closed_between_polls_is_named),
        cmocka_unit_test(a_program_deleted_and_replaced_while_it_runs_is_named),
        cmocka_unit_test(descendants_that_ended_before_the_first_poll_are_named),
    };
    cap_resources(512, 60);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
