/*
 * usage: flusher_bench SECONDS THREADS
 *
 * Ten times a second, each thread adds to 2,000 counters and makes 10 calls of each of 400 ops.
 * Meanwhile the main thread only wakes as often, as the flusher must, and prints the percentage of
 * a core that this took.
 */
#include "tests/bench/workload.h"

#include <pthread.h>

enum { THREADS_MAX = 256, COUNTERS = 2000, OPS = 400, CALLS = 10, DURATIONS = 4093 };

static hst_counter *counters[COUNTERS];
static hst_op *ops[OPS];
static uint64_t durations[DURATIONS];
static long seconds;

static void *work(void *number)
{
    unsigned long next = (unsigned long)number;
    for (long turn = 0; turn < 10 * seconds; turn++) {
        for (int i = 0; i < COUNTERS; i++)
            hst_counter_add(counters[i], 1);
        for (int i = 0; i < OPS * CALLS; i++)
            hst_op_record(ops[i / CALLS], durations[next++ % DURATIONS], HST_OK);
        nanosleep(&(struct timespec){.tv_nsec = 100000000}, NULL);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    long count = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
    if (count < 1 || count > THREADS_MAX)
        return 2;
    seconds = strtol(argv[1], NULL, 10);
    unsigned short random[3] = {1, 2, 3};
    for (int i = 0; i < DURATIONS; i++)
        durations[i] = lognormal(random, 50000);
    get_numbered_handles(counters, COUNTERS, ops, OPS);
    must(hst_start(NULL));

    pthread_t threads[THREADS_MAX];
    for (long i = 0; i < count; i++)
        must(pthread_create(&threads[i], NULL, work, (void *)i));
    int64_t start_ns = read_ns(CLOCK_THREAD_CPUTIME_ID);
    for (long turn = 0; turn < 10 * seconds; turn++)
        nanosleep(&(struct timespec){.tv_nsec = 99000000}, NULL);
    printf("%f\n", (double)(read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns) / 1e7 / (double)seconds);
    for (long i = 0; i < count; i++)
        must(pthread_join(threads[i], NULL));
    must(hst_stop());
    return 0;
}
