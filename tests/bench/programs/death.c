/*
 * usage: death_bench PERIODS
 *
 * Keeps 1,600 counters and 400 ops busy on 4 threads for that many periods, and for one more in
 * which it kills itself.
 */
#include "tests/bench/workload.h"

#include <pthread.h>
#include <signal.h>

enum { THREADS = 4, COUNTERS = 1600, OPS = 400, CALLS = 100, SPANS = 10 };

static hst_counter *counters[COUNTERS];
static hst_op *ops[OPS];

static void *work(void *seed)
{
    unsigned short random[3] = {1, 2, (unsigned short)(long)seed};
    for (int i = 0; i < COUNTERS; i++)
        hst_counter_add(counters[i], 1);
    for (int i = 0; i < OPS; i++) {
        for (int call = 0; call < CALLS; call++)
            hst_op_record(ops[i], lognormal(random, 50000), call % 10 ? HST_OK : HST_FAIL);
        for (int span = 0; span < SPANS; span++)
            hst_end(hst_begin(ops[i]), HST_OK);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    must(hst_start(NULL));
    get_numbered_handles(counters, COUNTERS, ops, OPS);
    for (long left = strtol(argv[1], NULL, 10);; left--) {
        pthread_t threads[THREADS];
        for (long i = 0; i < THREADS; i++)
            must(pthread_create(&threads[i], NULL, work, (void *)(left * THREADS + i)));
        for (int i = 0; i < THREADS; i++)
            must(pthread_join(threads[i], NULL));
        if (!left)
            raise(SIGKILL);
        must(hst_flush());
    }
}
