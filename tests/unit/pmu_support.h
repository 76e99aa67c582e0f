/* What the tests of the PMU source share: work of a known size, and ways to read a snapshot. */
#pragma once

#include "recorder/sources/pmu/pmu.h"
#include "store/base/numbers.h"
#include "store/base/text.h"
#include "tests/unit/basics.h"

#include <dirent.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* A function that keeps its name and its place in a stack, and runs no code of a sanitizer's. */
#ifdef __clang__
#define WORKLOAD __attribute__((noinline, unused, disable_sanitizer_instrumentation))
#else
#define WORKLOAD __attribute__((noipa, unused, no_sanitize("address", "thread", "undefined")))
#endif

enum {
    PAGES = 2000,
    STRAY_FAULTS =
        PAGES / 2, /* What starting threads and processes may add, sanitizers included. */
    NOBODY = 65534,
};

struct recording {
    struct hst_pmu *pmu;
    struct hst_snapshot declared;
    struct hst_snapshot rows; /* Of the latest collect. */
};

static inline uint32_t next_number(void)
{
    static uint32_t last;
    return ++last;
}

static inline struct recording record_with(struct hst_pmu_options options)
{
    options.next_series_number = next_number;
    struct recording recording = {0};
    struct hst_error err;
    assert_int_equal(hst_pmu_open(&options, &recording.pmu, &err), 0);
    assert_int_equal(hst_pmu_declare(recording.pmu, &recording.declared), 0);
    return recording;
}

static inline struct recording record(const char *events, const char *sample, pid_t child)
{
    return record_with(
        (struct hst_pmu_options){.events = events, .sample = sample, .child = child});
}

static inline void collect(struct recording *recording)
{
    hst_snapshot_free(&recording->rows);
    assert_int_equal(hst_pmu_collect(recording->pmu, &recording->rows), 0);
}

static inline void finish(struct recording *recording)
{
    hst_pmu_close(recording->pmu);
    hst_snapshot_free(&recording->declared);
    hst_snapshot_free(&recording->rows);
}

static inline const struct hst_series *series_of(const struct recording *recording,
                                                 const char *name)
{
    hst_array_each (series, &recording->declared.series)
        if (strcmp(series->name, name) == 0)
            return series;
    fail_msg("%s is not declared", name);
    abort();
}

static inline const struct hst_pmu_row *row_of(const struct recording *recording, const char *name)
{
    hst_array_each (row, &recording->rows.pmu_counts)
        if (row->series == series_of(recording, name)->number)
            return row;
    fail_msg("%s has no row", name);
    abort();
}

static inline struct hst_pmu_losses losses_of(const struct recording *recording)
{
    struct hst_pmu_losses losses;
    hst_pmu_take_losses(recording->pmu, &losses);
    return losses;
}

static inline const struct hst_frame *leaf_of(const struct hst_snapshot *rows,
                                              const struct hst_sample_row *row)
{
    return &rows->frames.items[row->stack[row->depth - 1]];
}

static inline int64_t samples_in(const struct hst_snapshot *rows, const char *function)
{
    int64_t samples = 0;
    hst_array_each (row, &rows->samples)
        if (!function || strcmp(leaf_of(rows, row)->function, function) == 0)
            samples += row->samples;
    return samples;
}

static inline const struct hst_frame *frame_of(const struct hst_snapshot *rows,
                                               const char *function)
{
    hst_array_each (frame, &rows->frames)
        if (strcmp(frame->function, function) == 0)
            return frame;
    fail_msg("no frame is in %s", function);
    abort();
}

/* Skips the test where the system withholds the event. Any other status is for the test to find. */
static inline void need_event(const char *name)
{
    struct recording probe = record(name, NULL, 0);
    const struct hst_series *series = series_of(&probe, name);
    bool withheld = !strcmp(series->status, "denied") || !strcmp(series->status, "unsupported");
    if (withheld)
        print_message("skipped: %s: %s\n", name, series->detail);
    finish(&probe);
    if (withheld)
        skip();
}

static inline int64_t cpu_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * HST_SECOND + now.tv_nsec;
}

/* A macro, so that the time is spent in the function that uses it. */
#define SPIN(ns)                                                                                   \
    for (int64_t end_ = cpu_ns(CLOCK_THREAD_CPUTIME_ID) + (ns);                                    \
         cpu_ns(CLOCK_THREAD_CPUTIME_ID) < end_;)                                                  \
        for (int i_ = 0; i_ < 200000; i_++)                                                        \
    __asm__ volatile("")

WORKLOAD static void spin(int64_t ns)
{
    SPIN(ns);
}

/* Takes exactly PAGES page faults. */
WORKLOAD static void touch_pages(void)
{
    size_t page = (size_t)getpagesize();
    char *memory =
        mmap(NULL, PAGES * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        abort();
    madvise(memory, PAGES * page, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < PAGES; i++)
        ((volatile char *)memory)[i * page] = 1;
    munmap(memory, PAGES * page);
}

static inline void assert_touched(const struct recording *recording, int times)
{
    assert_in_range(row_of(recording, "page-faults")->value, times * PAGES,
                    times * PAGES + STRAY_FAULTS);
}

/* A thread that exists from start_worker on, and does its work within run_worker. */
struct worker {
    pthread_t thread;
    pthread_barrier_t gate;
    void (*work)(void);
    pid_t tid;
};

static inline void *worker_main(void *argument)
{
    struct worker *worker = argument;
    worker->tid = gettid();
    pthread_barrier_wait(&worker->gate);
    pthread_barrier_wait(&worker->gate);
    worker->work();
    return NULL;
}

static inline void start_worker(struct worker *worker, void (*work)(void))
{
    worker->work = work;
    pthread_barrier_init(&worker->gate, NULL, 2);
    assert_int_equal(pthread_create(&worker->thread, NULL, worker_main, worker), 0);
    pthread_barrier_wait(&worker->gate);
}

static inline void run_worker(struct worker *worker)
{
    pthread_barrier_wait(&worker->gate);
    pthread_join(worker->thread, NULL);
    pthread_barrier_destroy(&worker->gate);
}

static inline void assert_succeeds(pid_t pid)
{
    int status = -1;
    assert_int_equal(waitpid(pid, &status, 0), pid);
    assert_int_equal(status, 0);
}

/* For what cannot be undone. A failed assertion aborts that process, and fails the test in this. */
static inline void in_own_process(void (*body)(void))
{
    fflush(NULL);
    pid_t pid = fork();
    if (pid == 0) {
        setenv("CMOCKA_TEST_ABORT", "1", 1);
        body();
        _exit(0);
    }
    assert_succeeds(pid);
}

/* A child that runs `program mode` once it is released. */
struct held_child {
    pid_t pid;
    int gate;
};

static inline struct held_child hold_child(const char *program, const char *mode,
                                           void (*first)(void))
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    pid_t pid = fork();
    if (pid == 0) {
        char byte;
        close(ends[1]);
        if (read(ends[0], &byte, 1) == 0) {
            if (first)
                first();
            execl(program, program, mode, NULL);
        }
        _exit(127);
    }
    close(ends[0]);
    return (struct held_child){.pid = pid, .gate = ends[1]};
}

static inline void release_child(const struct held_child *child)
{
    close(child->gate);
}

static inline void need_ordinary_user(void)
{
    char paranoid[16];
    hst_read_small_file("/proc/sys/kernel/perf_event_paranoid", paranoid, sizeof(paranoid));
    if (strcmp(hst_trim(paranoid), "2") != 0)
        skip_because("kernel.perf_event_paranoid is '%s', not 2", paranoid);
}

static inline void become_ordinary_user(void)
{
    if (geteuid() == 0) {
        assert_int_equal(setgid(NOBODY), 0);
        assert_int_equal(setuid(NOBODY), 0);
    }
}

static inline int open_descriptors(void)
{
    int count = 0;
    DIR *folder = opendir("/proc/self/fd");
    while (folder && readdir(folder))
        count++;
    if (folder)
        closedir(folder);
    return count;
}
