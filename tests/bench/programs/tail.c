/*
 * usage: tail_bench CALL ROUNDS CALLS
 *
 * Makes a call each microsecond, in turns on 2,000 counters or 400 ops, and times each one by the
 * CPU's counter. CALL is counter, record or span. Each round is made twice: as empty library calls
 * while no run is on, and then in a run. Prints for each round the p99.99 of both, in nanoseconds.
 */
#include "recorder/live/clock.h"
#include "tests/bench/empty_call.h"
#include "tests/bench/workload.h"

#include <string.h>

enum { COUNTERS = 2000, OPS = 400, DURATIONS = 4093, GAP_NS = 1000 };

static hst_counter *counters[COUNTERS];
static hst_op *ops[OPS];
static uint64_t durations[DURATIONS];
static uint32_t *ticks;
static double ticks_a_ns;

static void call_nothing(long number)
{
    (void)number;
    empty_call();
}

static void add(long number)
{
    hst_counter_add(counters[number % COUNTERS], 1);
}

static void record(long number)
{
    hst_op_record(ops[number % OPS], durations[number % DURATIONS], HST_OK);
}

static void make_span(long number)
{
    hst_end(hst_begin(ops[number % OPS]), HST_OK);
}

/* So that what the call has left to the CPU's pipeline is counted. */
static uint64_t ticks_when_done(void)
{
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
#ifdef __x86_64__
    __builtin_ia32_lfence();
#endif
    return hst_ticks();
}

static void make_calls(void (*call)(long number), long calls)
{
    uint64_t gap = (uint64_t)(GAP_NS * ticks_a_ns);
    for (long i = 0; i < calls; i++) {
        uint64_t start = hst_ticks();
        call(i);
        ticks[i] = (uint32_t)(ticks_when_done() - start);
        while (hst_ticks() - start < gap) {
        }
    }
}

static int slowest_first(const void *left, const void *right)
{
    return HST_COMPARE(*(const uint32_t *)right, *(const uint32_t *)left);
}

static double tail_ns(long calls)
{
    qsort(ticks, (size_t)calls, sizeof(*ticks), slowest_first);
    long beyond = calls / 10000;
    return ticks[beyond] / ticks_a_ns;
}

/* Every series moves in each period, so that each commit has all their rows. */
static void keep_all_busy(void *unused)
{
    (void)unused;
    for (long i = 0; i < COUNTERS; i++)
        hst_counter_add(counters[i], 1);
    for (long i = 0; i < OPS; i++)
        hst_op_count(ops[i], HST_OK);
}

static void measure_counter_rate(void)
{
    int64_t start_ns = read_ns(CLOCK_MONOTONIC);
    uint64_t start = hst_ticks();
    nanosleep(&(struct timespec){.tv_nsec = 20000000}, NULL);
    ticks_a_ns = (double)(hst_ticks() - start) / (double)(read_ns(CLOCK_MONOTONIC) - start_ns);
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    void (*call)(long) = strcmp(argv[1], "counter") == 0  ? add
                         : strcmp(argv[1], "record") == 0 ? record
                                                          : make_span;
    long rounds = strtol(argv[2], NULL, 10);
    long calls = strtol(argv[3], NULL, 10);
    must(!(ticks = calloc((size_t)calls, sizeof(*ticks))));
    unsigned short random[3] = {1, 2, 3};
    for (int i = 0; i < DURATIONS; i++)
        durations[i] = lognormal(random, 50000);
    measure_counter_rate();
    get_numbered_handles(counters, COUNTERS, ops, OPS);
    must(!hst_hook_add(HST_BEFORE_SNAPSHOT, keep_all_busy, NULL));

    for (long round = 0; round < rounds; round++) {
        make_calls(call_nothing, calls);
        double noise_ns = tail_ns(calls);
        must(hst_start(NULL));
        make_calls(call, calls / 2); /* A thread's first uses of its handles are not timed. */
        make_calls(call, calls);
        must(hst_stop());
        printf("%.0f %.0f\n", noise_ns, tail_ns(calls));
    }
    return 0;
}
