/*
 * usage: calls_bench PAIR THREADS ROUNDS CALLS
 *
 * Times one of our calls and its baseline in turns. Prints, for each round, the CPU nanoseconds a
 * call of each, and last the sum of one pass over the durations that are recorded.
 */
#include "tests/bench/empty_call.h"
#include "tests/bench/workload.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

enum { DURATIONS = 4096, THREADS_MAX = 2 };

static hst_counter *counter;
static hst_op *op;
static uint64_t durations[DURATIONS];
static struct {
    _Alignas(128) _Atomic uint64_t count;
    _Atomic uint64_t sum, min, max;
} shared = {.min = UINT64_MAX};

static void add_to_counter(long calls)
{
    hst_counter *handle = counter;
    for (long i = 0; i < calls; i++)
        hst_counter_add(handle, 1);
}

static void add_atomically(long calls)
{
    for (long i = 0; i < calls; i++)
        atomic_fetch_add_explicit(&shared.count, 1, memory_order_relaxed);
}

static void record_in_op(long calls)
{
    hst_op *handle = op;
    for (long i = 0; i < calls; i++)
        hst_op_record(handle, durations[i % DURATIONS], HST_OK);
}

static void record_atomically(long calls)
{
    const memory_order relaxed = memory_order_relaxed;
    for (long i = 0; i < calls; i++) {
        uint64_t ns = durations[i % DURATIONS];
        atomic_fetch_add_explicit(&shared.count, 1, relaxed);
        atomic_fetch_add_explicit(&shared.sum, ns, relaxed);
        uint64_t min = atomic_load_explicit(&shared.min, relaxed);
        while (ns < min && !atomic_compare_exchange_weak(&shared.min, &min, ns)) {
        }
        uint64_t max = atomic_load_explicit(&shared.max, relaxed);
        while (ns > max && !atomic_compare_exchange_weak(&shared.max, &max, ns)) {
        }
    }
}

static void make_spans(long calls)
{
    hst_op *handle = op;
    for (long i = 0; i < calls; i++)
        hst_end(hst_begin(handle), HST_OK);
}

static void read_clock_twice(long calls)
{
    struct timespec begin;
    struct timespec end;
    for (long i = 0; i < calls; i++) {
        clock_gettime(CLOCK_MONOTONIC, &begin);
        clock_gettime(CLOCK_MONOTONIC, &end);
    }
}

static void call_nothing(long calls)
{
    for (long i = 0; i < calls; i++)
        empty_call();
}

static const struct pair {
    const char *name;
    void (*loops[2])(long calls);
} pairs[] = {
    {"counter", {add_to_counter, add_atomically}},
    {"record", {record_in_op, record_atomically}},
    {"span", {make_spans, read_clock_twice}},
    {"off", {make_spans, call_nothing}},
};

static const struct pair *pair;
static long threads, rounds, calls_a_round;
static pthread_barrier_t barrier;
static _Atomic int64_t spent_ns[2];

/* Threads that shared a core would not contend. */
static void take_own_cpu(long number)
{
    cpu_set_t allowed;
    if (threads == 1 || sched_getaffinity(0, sizeof(allowed), &allowed) < 0)
        return;
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &allowed) && number-- != 0)
            CPU_CLR(cpu, &allowed);
    sched_setaffinity(0, sizeof(allowed), &allowed);
}

static void *run_rounds(void *number)
{
    take_own_cpu((long)number);
    for (long round = 0; round < rounds; round++) {
        for (int side = 0; side < 2; side++) {
            pthread_barrier_wait(&barrier);
            int64_t start_ns = read_ns(CLOCK_THREAD_CPUTIME_ID);
            pair->loops[side](calls_a_round);
            spent_ns[side] += read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
        }
        pthread_barrier_wait(&barrier);
        double calls = (double)(threads * calls_a_round);
        if (!number)
            printf("%f %f\n", (double)atomic_exchange(&spent_ns[0], 0) / calls,
                   (double)atomic_exchange(&spent_ns[1], 0) / calls);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    for (size_t i = 0; argc == 5 && i < sizeof(pairs) / sizeof(*pairs); i++)
        if (strcmp(argv[1], pairs[i].name) == 0)
            pair = &pairs[i];
    if (!pair || (threads = strtol(argv[2], NULL, 10)) < 1 || threads > THREADS_MAX)
        return 2;
    rounds = strtol(argv[3], NULL, 10);
    calls_a_round = strtol(argv[4], NULL, 10);
    unsigned short random[3] = {1, 2, 3};
    uint64_t sum = 0;
    for (int i = 0; i < DURATIONS; i++)
        sum += durations[i] = lognormal(random, 50000);

    counter = hst_counter_get("bench.counter", NULL);
    op = hst_op_get("bench.op", NULL);
    must(hst_start(NULL));
    if (strcmp(pair->name, "off") == 0)
        must(hst_stop());

    pthread_t ids[THREADS_MAX];
    long count = threads;
    must(pthread_barrier_init(&barrier, NULL, (unsigned)count));
    for (long i = 0; i < count; i++)
        must(pthread_create(&ids[i], NULL, run_rounds, (void *)i));
    for (long i = 0; i < count; i++)
        must(pthread_join(ids[i], NULL));
    printf("%" PRIu64 "\n", sum);
    return 0;
}
