/*
 * usage: memory_bench PERIODS CALLS
 *
 * In each period, each of 8 threads adds to 2,000 counters, makes CALLS calls of each of 200 ops
 * and 2 outcomes, and traces a span on each op. Prints how far the peak RSS rose, in KiB.
 */
#include "tests/bench/workload.h"

#include <pthread.h>
#include <string.h>

enum { THREADS = 8, COUNTERS = 2000, OPS = 200, SPANS_AN_OP = 100 };

static hst_counter *counters[COUNTERS];
static hst_op *ops[OPS];
static long periods, calls;
static pthread_barrier_t barrier;

static long status_kib(const char *key)
{
    FILE *status = fopen("/proc/self/status", "r");
    long kib = 0;
    for (char line[256]; status && fgets(line, sizeof(line), status);)
        if (strncmp(line, key, strlen(key)) == 0)
            kib = strtol(line + strlen(key), NULL, 10);
    must(!status || fclose(status) || !kib);
    return kib;
}

static void *work(void *number)
{
    unsigned short random[3] = {1, 2, (unsigned short)(long)number};
    for (long period = 0; period < periods; period++) {
        pthread_barrier_wait(&barrier);
        for (int i = 0; i < COUNTERS; i++)
            hst_counter_add(counters[i], 1);
        for (int i = 0; i < OPS; i++) {
            for (long call = 0; call < 2 * calls; call++)
                hst_op_record(ops[i], lognormal(random, 1000.0 * (i + 1)),
                              call % 2 ? HST_FAIL : HST_OK);
            for (int span = 0; span < SPANS_AN_OP; span++)
                hst_end(hst_begin(ops[i]), HST_OK);
        }
        pthread_barrier_wait(&barrier);
    }
    pthread_barrier_wait(&barrier);
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    periods = strtol(argv[1], NULL, 10);
    calls = strtol(argv[2], NULL, 10);
    pthread_t threads[THREADS];
    must(pthread_barrier_init(&barrier, NULL, THREADS + 1));
    for (long i = 0; i < THREADS; i++)
        must(pthread_create(&threads[i], NULL, work, (void *)i));

    long before_kib = status_kib("VmRSS:");
    must(hst_start(NULL));
    get_numbered_handles(counters, COUNTERS, ops, OPS);
    for (long period = 0; period < periods; period++) {
        pthread_barrier_wait(&barrier);
        pthread_barrier_wait(&barrier);
        must(hst_flush());
    }
    printf("%ld\n", status_kib("VmHWM:") - before_kib);
    pthread_barrier_wait(&barrier);
    for (int i = 0; i < THREADS; i++)
        must(pthread_join(threads[i], NULL));
    return 0;
}
