/*
 * usage: calls_bench OURS BASELINE THREADS ROUNDS CALLS
 *
 * Times two of the loops below in turns. Prints, for each round, the CPU nanoseconds a
 * call of each, and last the sum of one pass over the durations that are recorded.
 *
 * BASELINE may also be a peer's loop, as MODULE:NAME. The calls that it kept then follow that sum.
 */
#include "recorder/live/clock.h"
#include "tests/bench/empty_call.h"
#include "tests/bench/peers/peer.h"
#include "tests/bench/workload.h"

#include <dlfcn.h>
#include <err.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

enum { THREADS_MAX = 256, OPS = 256, PAUSE_US = 10000 };

static hst_counter *counter;
static hst_op *ops[OPS];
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

/* As a binding for another language does, with no help from the header. */
static void add_by_call(long calls)
{
    hst_counter *handle = counter;
    for (long i = 0; i < calls; i++)
        (hst_counter_add)(handle, 1);
}

static void add_atomically(long calls)
{
    for (long i = 0; i < calls; i++)
        atomic_fetch_add_explicit(&shared.count, 1, memory_order_relaxed);
}

static void record_in_op(long calls)
{
    hst_op *handle = ops[0];
    for (long i = 0; i < calls; i++)
        hst_op_record(handle, durations[i % DURATIONS], HST_OK);
}

/* Each pass over the durations starts one op later, so that every op gets all of them. */
static void record_in_turns(long calls)
{
    for (unsigned long i = 0; i < (unsigned long)calls; i++)
        hst_op_record(ops[(i + i / DURATIONS) % OPS], durations[i % DURATIONS], HST_OK);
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
    hst_op *handle = ops[0];
    for (long i = 0; i < calls; i++)
        hst_end(hst_begin(handle), HST_OK);
}

static void make_spans_in_turns(long calls)
{
    for (unsigned long i = 0; i < (unsigned long)calls; i++)
        hst_end(hst_begin(ops[i % OPS]), HST_OK);
}

static void read_counter_twice(long calls)
{
    for (long i = 0; i < calls; i++) {
        hst_ticks();
        hst_ticks();
    }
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

static const struct loop {
    const char *name;
    void (*run)(long calls);
} loops[] = {
    {"counter", add_to_counter},
    {"counter-call", add_by_call},
    {"record", record_in_op},
    {"record-turns", record_in_turns},
    {"span", make_spans},
    {"span-turns", make_spans_in_turns},
    {"off", make_spans},
    {"atomic-add", add_atomically},
    {"atomic-record", record_atomically},
    {"counter-reads", read_counter_twice},
    {"clock-reads", read_clock_twice},
    {"empty", call_nothing},
};

static struct loop sides[2];
static const struct peer_loop *peer;
static long threads, rounds, calls_a_round;
static pthread_barrier_t barrier;
static _Atomic int64_t spent_ns[2];

/* Threads that shared a core would not contend. */
static void take_own_cpu(long number)
{
    cpu_set_t allowed;
    if (threads == 1 || sched_getaffinity(0, sizeof(allowed), &allowed) < 0)
        return;
    number %= CPU_COUNT(&allowed);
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
            sides[side].run(calls_a_round);
            spent_ns[side] += read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
        }
        if (peer)
            usleep(PAUSE_US); /* For both sides to drain their buffers, so that neither drops. */
        pthread_barrier_wait(&barrier);
        double calls = (double)(threads * calls_a_round);
        if (!number)
            printf("%f %f\n", (double)atomic_exchange(&spent_ns[0], 0) / calls,
                   (double)atomic_exchange(&spent_ns[1], 0) / calls);
    }
    return NULL;
}

static void load_peer(char *name)
{
    void *module = dlopen(strsep(&name, ":"), RTLD_NOW);
    if (!module || !name || !(peer = dlsym(module, name)))
        errx(2, "no such baseline: %s", dlerror() ?: "");
    if (peer->start)
        peer->start(durations);
    sides[1].run = peer->run;
}

int main(int argc, char **argv)
{
    for (size_t i = 0; argc == 6 && i < sizeof(loops) / sizeof(*loops); i++)
        for (int side = 0; side < 2; side++)
            if (strcmp(argv[1 + side], loops[i].name) == 0)
                sides[side] = loops[i];
    if (!sides[0].run || (threads = strtol(argv[3], NULL, 10)) < 1 || threads > THREADS_MAX)
        return 2;
    rounds = strtol(argv[4], NULL, 10);
    calls_a_round = strtol(argv[5], NULL, 10);
    unsigned short random[3] = {1, 2, 3};
    uint64_t sum = 0;
    for (int i = 0; i < DURATIONS; i++)
        sum += durations[i] = lognormal(random, 50000);
    if (!sides[1].run)
        load_peer(argv[2]);

    counter = hst_counter_get("bench.counter", NULL);
    get_numbered_handles(NULL, 0, ops, OPS);
    must(hst_start(NULL));
    if (strcmp(sides[0].name, "off") == 0)
        must(hst_stop());

    pthread_t ids[THREADS_MAX];
    long count = threads;
    must(pthread_barrier_init(&barrier, NULL, (unsigned)count));
    for (long i = 0; i < count; i++)
        must(pthread_create(&ids[i], NULL, run_rounds, (void *)i));
    for (long i = 0; i < count; i++)
        must(pthread_join(ids[i], NULL));
    printf("%" PRIu64, sum);
    if (peer && peer->count)
        printf(" %" PRIu64, peer->count());
    putchar('\n');
    return 0;
}
