/*
 * usage: activity_bench RECORDS
 *
 * Hands over kernels as an adapter does, as fast as the trace takes them. They have 3,000 names of
 * up to 400 characters. Prints the nanoseconds that it took, and the CPU time of its own thread.
 */
#include "tests/bench/workload.h"

#include <hindstat/activity.h>
#include <inttypes.h>

enum { NAMES = 3000, NAME_BYTES = 400, KERNEL_MEDIAN_NS = 20000, DURATIONS = 4093 };

static char names[NAMES][NAME_BYTES];
static int64_t durations[DURATIONS];

int main(int argc, char **argv)
{
    long records = argc == 2 ? strtol(argv[1], NULL, 10) : 0;
    unsigned short random[3] = {1, 2, 3};
    for (int i = 0; i < NAMES; i++)
        snprintf(names[i], NAME_BYTES, "void kernel<%0*d>()", (int)(nrand48(random) % 380), i);
    for (int i = 0; i < DURATIONS; i++)
        durations[i] = (int64_t)lognormal(random, KERNEL_MEDIAN_NS);
    must(hst_start(NULL));

    int64_t start_ns = read_ns(CLOCK_MONOTONIC);
    int64_t start_cpu_ns = read_ns(CLOCK_THREAD_CPUTIME_ID);
    struct hst_field fields[] = {hst_field_text("grid", "128,1,1"),
                                 hst_field_unsigned("registers", 0)};
    struct hst_activity kernel = {.size = sizeof(kernel),
                                  .kind = HST_ACTIVITY_KERNEL,
                                  .flags = HST_ACTIVITY_ON_DEVICE | HST_ACTIVITY_MAY_WAIT,
                                  .end_ns = read_ns(CLOCK_REALTIME),
                                  .fields = fields,
                                  .field_count = 2};
    for (long i = 0; i < records; i++) {
        kernel.name = names[i % NAMES];
        kernel.start_ns = kernel.end_ns + 1000;
        kernel.end_ns = kernel.start_ns + durations[i % DURATIONS];
        kernel.correlation++;
        fields[1].value.as_unsigned = 32 + i % NAMES % 64;
        hst_activity_record(&kernel);
    }
    printf("%" PRId64 " %" PRId64 "\n", read_ns(CLOCK_MONOTONIC) - start_ns,
           read_ns(CLOCK_THREAD_CPUTIME_ID) - start_cpu_ns);
    must(hst_stop());
    return 0;
}
