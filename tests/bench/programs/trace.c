/*
 * usage: trace_bench SPANS
 *
 * Makes a million spans a second on one thread, as requests that have an id and three steps of
 * random op and length. Prints the nanoseconds that it took.
 */
#include "tests/bench/workload.h"

#include <inttypes.h>

enum { STEP_OPS = 8, STEPS = 3, SPAN_GAP_NS = 1000, STEP_MEDIAN_NS = 200 };

static void spin_until(int64_t deadline_ns)
{
    while (read_ns(CLOCK_MONOTONIC) < deadline_ns) {
    }
}

int main(int argc, char **argv)
{
    long spans = argc == 2 ? strtol(argv[1], NULL, 10) : 0;
    must(hst_start(NULL));
    hst_op *request = hst_op_get("bench.request", NULL);
    hst_op *steps[STEP_OPS];
    for (int i = 0; i < STEP_OPS; i++) {
        char labels[32];
        snprintf(labels, sizeof(labels), "step=%d", i);
        steps[i] = hst_op_get("bench.step", labels);
    }

    unsigned short random[3] = {1, 2, 3};
    int64_t start_ns = read_ns(CLOCK_MONOTONIC);
    for (long made = 0; made < spans; made += STEPS + 1) {
        spin_until(start_ns + made * SPAN_GAP_NS);
        HST_SCOPE_ID(scope, request, made / (STEPS + 1));
        for (int i = 0; i < STEPS; i++) {
            hst_span step = hst_begin(steps[nrand48(random) % STEP_OPS]);
            spin_until(read_ns(CLOCK_MONOTONIC) + (int64_t)lognormal(random, STEP_MEDIAN_NS));
            hst_end(step, nrand48(random) % 100 ? HST_OK : HST_FAIL);
        }
    }
    printf("%" PRId64 "\n", read_ns(CLOCK_MONOTONIC) - start_ns);
    must(hst_stop());
    return 0;
}
