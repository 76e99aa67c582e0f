/*
 * usage: tracks_bench SPANS
 *
 * Traces whole spans of 200 names on 64 tracks, a little out of order, and takes back a trial run
 * after each million. Prints the nanoseconds of CPU time that it took, and its peak memory in KiB.
 */
#include "tests/bench/workload.h"

#include <hindstat/trace.h>
#include <inttypes.h>
#include <sys/resource.h>

enum { NAMES = 200, TRACKS = 64, GAP = 100, LONGEST = 5000, TRIAL = 200000, ROUND = 1000000 };

static char names[NAMES][16];
static hst_track *tracks[TRACKS];

static void trace(long first, long count)
{
    static unsigned short random[3] = {1, 2, 3};
    for (long i = first; i < first + count; i++) {
        uint64_t start = (uint64_t)i * GAP;
        long chance = nrand48(random);
        if (hst_track_span(tracks[i % TRACKS], names[chance % NAMES], start,
                           start + (uint64_t)(chance / NAMES % LONGEST), (uint64_t)i, NULL) < 0)
            must(-1);
    }
}

int main(int argc, char **argv)
{
    long spans = argc == 2 ? strtol(argv[1], NULL, 10) : 0;
    hst_tracer *tracer = hst_tracer_open("bench", 1800000000, NULL);
    hst_process *process = hst_tracer_add_process(tracer, "chip", 0);
    for (int i = 0; i < NAMES; i++)
        snprintf(names[i], sizeof(names[i]), "op%d", i);
    for (int i = 0; i < TRACKS; i++)
        tracks[i] = hst_process_add_track(process, names[i], "pipe", i);

    for (long done = 0; done < spans; done += ROUND) {
        long next = (done + ROUND) / ROUND * (ROUND + LONGEST);
        trace(next - ROUND - LONGEST, ROUND);
        trace(next, TRIAL);
        must(hst_tracer_rollback(tracer, (uint64_t)next * GAP - 1));
    }
    must(hst_tracer_close(tracer));
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("%" PRId64 " %ld\n", read_ns(CLOCK_PROCESS_CPUTIME_ID), usage.ru_maxrss);
    return 0;
}
