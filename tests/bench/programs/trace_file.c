/*
 * trace_file SPANS [csv]: writes a Chrome trace, or the same spans as CSV.
 *
 * Eight threads run steps of nested spans with 200 names. Each thread's spans are written in
 * batches, parents first, as tracers with a buffer for each thread do. So the file is not in the
 * order of time.
 */
#include <inttypes.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

enum { THREADS = 8, NAMES = 200, STEP_NAMES = 8, CHILDREN = 9, STEPS_A_BATCH = 500 };

static uint64_t seed = 1;
static bool as_csv;
static int64_t written;

static uint32_t next_random(void)
{
    seed = seed * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(seed >> 32);
}

/* Around a typical value for the name, with a long tail. */
static int64_t duration_of(unsigned name)
{
    double typical = 2000 * pow(1.03, name);
    return (int64_t)(typical * (0.7 - 0.3 * log((next_random() + 1.0) / 0x1p32)));
}

static void write_span(int thread, unsigned name, int64_t start_ns, int64_t duration_ns,
                       int64_t step)
{
    unsigned bytes = 64U << next_random() % 12;
    if (as_csv)
        printf("op_%03u,%d,%" PRId64 ",%" PRId64 "\n", name, 101 + thread, start_ns, duration_ns);
    else
        printf("%s{\"ph\":\"X\",\"cat\":\"op\",\"name\":\"op_%03u\",\"pid\":1,\"tid\":%d,"
               "\"ts\":%" PRId64 ".%03d,\"dur\":%" PRId64 ".%03d,"
               "\"args\":{\"step\":%" PRId64 ",\"bytes\":%u}}",
               written ? ",\n" : "", name, 101 + thread, start_ns / 1000, (int)(start_ns % 1000),
               duration_ns / 1000, (int)(duration_ns % 1000), step, bytes);
    written++;
}

/* Returns when the step ends. */
static int64_t write_step(int thread, int64_t start_ns, int64_t step)
{
    unsigned names[CHILDREN];
    int64_t starts[CHILDREN];
    int64_t durations[CHILDREN];
    int64_t now_ns = start_ns;
    for (int i = 0; i < CHILDREN; i++) {
        names[i] = STEP_NAMES + next_random() % (NAMES - STEP_NAMES);
        starts[i] = now_ns + 100 + next_random() % 2000;
        durations[i] = duration_of(names[i]);
        now_ns = starts[i] + durations[i];
    }
    now_ns += 100 + next_random() % 2000;
    write_span(thread, next_random() % STEP_NAMES, start_ns, now_ns - start_ns, step);
    for (int i = 0; i < CHILDREN; i++)
        write_span(thread, names[i], starts[i], durations[i], step);
    return now_ns;
}

int main(int argc, char **argv)
{
    int64_t spans = argc > 1 ? strtoll(argv[1], NULL, 10) : 0;
    int64_t clocks[THREADS] = {0};
    as_csv = argc > 2;
    fputs(as_csv ? "name,tid,ts_ns,duration_ns\n" : "{\"traceEvents\":[\n", stdout);
    for (int64_t step = 0; written < spans; step++) {
        int thread = (int)(step / STEPS_A_BATCH % THREADS);
        clocks[thread] = write_step(thread, clocks[thread] + next_random() % 50000, step);
    }
    if (!as_csv)
        puts("\n],\"baseTimeNanoseconds\":1772330000000000000}");
    return fflush(stdout) != 0;
}
