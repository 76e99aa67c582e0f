/*
 * usage: hot_path_driver ROUNDS
 *
 * After one use of each handle, makes every recording call ROUNDS times, under a filter that kills
 * it for any system call but waking the flusher and reading a clock. Prints how many locks and
 * allocations those calls took. The allocator is instrumented, as a user's may be: it counts in
 * `mallocs`, and the number of its calls on this thread is printed too.
 *
 * A sanitizer has an allocator of its own, so this is for plain builds.
 */
#include <dlfcn.h>
#include <hindstat/hindstat.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static __thread long allocations, locks;
static __thread hst_counter *malloc_calls;

#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
#pragma GCC visibility push(default)
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*,readability-inconsistent-*) */
void *__libc_realloc(void *memory, size_t size);
void *__libc_calloc(size_t count, size_t size);

static void note_allocation(void)
{
    allocations += malloc_calls != NULL;
    hst_counter_add(malloc_calls, 1);
}

void *malloc(size_t size)
{
    note_allocation();
    return __libc_realloc(NULL, size);
}

void *realloc(void *memory, size_t size)
{
    note_allocation();
    return __libc_realloc(memory, size);
}

void *calloc(size_t count, size_t size)
{
    note_allocation();
    return __libc_calloc(count, size);
}

int pthread_mutex_lock(pthread_mutex_t *mutex)
{
    static __thread int (*next)(pthread_mutex_t *);
    if (!next)
        next = dlsym(RTLD_NEXT, "pthread_mutex_lock");
    locks++;
    return next(mutex);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl*,readability-inconsistent-*) */
#pragma GCC visibility pop
#endif

static hst_counter *counter, *observed;
static hst_gauge *gauge;
static hst_op *op;
static hst_watchdog *watchdog;

static void call_all(uint64_t round)
{
    enum hst_outcome outcome = round % 5;
    hst_counter_add(counter, round << 20);
    hst_counter_observe(observed, round);
    hst_gauge_set(gauge, (double)round);
    hst_gauge_add(gauge, 1);
    hst_op_record(op, round, outcome);
    hst_op_record_id(op, round, outcome, round);
    hst_op_count(op, outcome);
    hst_end(hst_begin_id(op, round), outcome);
    hst_async_end(hst_async_begin(op, round), outcome);
    hst_watchdog_beat(watchdog);
}

#define ALLOW(call)                                                                                \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

static int forbid_system_calls(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        ALLOW(SYS_futex),
        ALLOW(SYS_clock_gettime),
        ALLOW(SYS_exit),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
    };
    struct sock_fprog filter = {sizeof(rules) / sizeof(*rules), rules};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
}

static long rounds, hot_locks, hot_allocations, all_allocations;

static void *record(void *counts_mallocs)
{
    malloc_calls = counts_mallocs;
    call_all(0);
    hst_flush(); /* The flusher has then refilled the segment's reserve. */
    long locks_before = locks;
    long allocations_before = allocations;
    if (forbid_system_calls())
        abort();
    for (long round = 1; round < rounds; round++)
        call_all((uint64_t)round);
    hot_locks = locks - locks_before;
    hot_allocations = allocations - allocations_before;
    all_allocations = allocations;
    return (void *)syscall(SYS_exit, 0); /* The library's own way out makes other calls. */
}

int main(int argc, char **argv)
{
    rounds = argc == 2 ? strtol(argv[1], NULL, 10) : 0;
    counter = hst_counter_get("c", NULL);
    observed = hst_counter_get("observed", NULL);
    gauge = hst_gauge_get("g", NULL);
    op = hst_op_get("o", NULL);
    watchdog = hst_watchdog_start("w", 3600000, NULL, NULL);
    pthread_t thread;
    if (hst_start(NULL) ||
        pthread_create(&thread, NULL, record, hst_counter_get("mallocs", NULL)) ||
        pthread_join(thread, NULL))
        return 1;
    printf("%ld %ld %ld\n", hot_locks, hot_allocations, all_allocations);
    return 0;
}
