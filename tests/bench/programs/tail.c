/*
 * usage: tail_bench CALL ROUNDS CALLS
 *
 * Makes a call each microsecond, in turns on 2,000 counters or 400 ops, and times each one by the
 * CPU's counter. CALL is counter, record or span. Prints for each round, in nanoseconds: the p99.99
 * beyond the noise, that of the calls, that of the noise, and the usual call.
 *
 * An interrupt is the more likely to hit a call the longer that takes. So the noise is that of an
 * empty loop which takes as long as the usual call, while no run is on.
 */
#include "recorder/live/clock.h"
#include "tests/bench/workload.h"

#include <string.h>

enum { COUNTERS = 2000, OPS = 400, DURATIONS = 4093, GAP_NS = 1000 };

static hst_counter *counters[COUNTERS];
static hst_op *ops[OPS];
static uint64_t durations[DURATIONS];
static double ticks_a_ns;
static long idle_steps;

static void idle(long number)
{
    for (long step = 0; step < idle_steps; step++)
        __asm__ volatile("" : "+r"(number));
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

static void make_calls(void (*call)(long number), uint32_t *ticks, long calls)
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

/* Leaves the slowest first. Gives the mean, without the slowest thousandth. */
static double time_calls(void (*call)(long number), uint32_t *ticks, long calls)
{
    make_calls(call, ticks, calls);
    qsort(ticks, (size_t)calls, sizeof(*ticks), slowest_first);
    long slowest = calls / 1000;
    double sum = 0;
    for (long i = slowest; i < calls; i++)
        sum += ticks[i];
    return sum / (double)(calls - slowest);
}

static void time_noise(double usual, uint32_t *ticks, long calls)
{
    for (idle_steps = 0; time_calls(idle, ticks, 1000) < usual;)
        idle_steps += idle_steps / 20 + 1;
    time_calls(idle, ticks, calls);
}

/* The longest time that one call in 10,000 takes, over and above those of the noise that do. */
static uint32_t tail_beyond_noise(const uint32_t *ours, const uint32_t *noise, long calls)
{
    for (long slower = 0, noisy = 0; slower < calls; slower++) {
        while (noisy < calls && noise[noisy] >= ours[slower])
            noisy++;
        if (slower - noisy >= calls / 10000)
            return ours[slower];
    }
    return 0;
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
    uint32_t *ours = calloc((size_t)calls, 2 * sizeof(*ours));
    must(!ours);
    uint32_t *noise = ours + calls;
    unsigned short random[3] = {1, 2, 3};
    for (int i = 0; i < DURATIONS; i++)
        durations[i] = lognormal(random, 50000);
    measure_counter_rate();
    get_numbered_handles(counters, COUNTERS, ops, OPS);
    must(!hst_hook_add(HST_BEFORE_SNAPSHOT, keep_all_busy, NULL));

    for (long round = 0; round < rounds; round++) {
        must(hst_start(NULL));
        make_calls(call, ours, calls / 2); /* A thread's first uses of its handles are not timed. */
        double usual = time_calls(call, ours, calls);
        must(hst_stop());
        time_noise(usual, noise, calls);
        long rank = calls / 10000;
        printf("%.0f %.0f %.0f %.0f\n", tail_beyond_noise(ours, noise, calls) / ticks_a_ns,
               ours[rank] / ticks_a_ns, noise[rank] / ticks_a_ns, usual / ticks_a_ns);
    }
    free(ours);
    return 0;
}
