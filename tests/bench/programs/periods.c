/*
 * usage: periods_bench SERIES PERIODS [die]
 *
 * Records that many counters, gauges and ops, each with a name of its own, and a kernel for each
 * op. All move in every period. With `die` it kills itself at the end, inside a span.
 */
#include "tests/bench/workload.h"

#include <hindstat/activity.h>
#include <signal.h>

enum { SERIES_MAX = 65000, CALLS = 20 };

static struct {
    hst_counter *counter;
    hst_gauge *gauge;
    hst_op *op;
} all[SERIES_MAX];

static const char *numbered(const char *family, long number)
{
    static char name[32];
    snprintf(name, sizeof(name), "%s.%ld", family, number);
    return name;
}

static void work(long number, unsigned short random[3])
{
    hst_counter_add(all[number].counter, 1);
    hst_gauge_set(all[number].gauge, erand48(random));
    for (int call = 1; call < CALLS; call++)
        hst_op_record(all[number].op, lognormal(random, 50000), call % 10 ? HST_OK : HST_FAIL);
    hst_end(hst_begin(all[number].op), HST_OK);
    int64_t now_ns = read_ns(CLOCK_REALTIME);
    hst_activity_record(&(struct hst_activity){.size = sizeof(struct hst_activity),
                                               .kind = HST_ACTIVITY_KERNEL,
                                               .flags = HST_ACTIVITY_ON_DEVICE,
                                               .name = "kernel",
                                               .start_ns = now_ns - 500,
                                               .end_ns = now_ns});
}

int main(int argc, char **argv)
{
    long series = argc >= 3 ? strtol(argv[1], NULL, 10) : 0;
    if (series < 1 || series > SERIES_MAX)
        return 2;
    must(hst_start(NULL));
    for (long i = 0; i < series; i++) {
        all[i].counter = hst_counter_get(numbered("counter", i), NULL);
        all[i].gauge = hst_gauge_get(numbered("gauge", i), NULL);
        all[i].op = hst_op_get(numbered("op", i), NULL);
    }
    hst_trigger("the start");
    unsigned short random[3] = {1, 2, 3};
    for (long left = strtol(argv[2], NULL, 10); left > 0; left--) {
        for (long i = 0; i < series; i++)
            work(i, random);
        must(hst_flush());
    }
    if (argc > 3) {
        hst_begin(all[0].op);
        raise(SIGKILL);
    }
    must(hst_stop());
    return 0;
}
