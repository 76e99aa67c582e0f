/*
 * usage: tracers_driver SPANS
 *
 * Two tracers with two threads each, beside the recorder and a thread that forks. Each thread makes
 * SPANS spans, and flushes now and then.
 */
#include <err.h>
#include <hindstat/trace.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TRACERS = 2, THREADS = 4, FORKS = 10, FLUSHES = 5 };

static uint64_t spans;

static void must(int64_t result)
{
    if (result < 0)
        errx(1, "%s", hst_last_error());
}

static void *trace(void *tracer)
{
    hst_track *track = hst_process_add_track(hst_tracer_add_process(tracer, "p", 0), "t", NULL, 0);
    for (uint64_t i = 0; i < spans; i++) {
        must(hst_track_begin(track, "work", i * 10, i, NULL));
        must(hst_track_end(track, i * 10 + 3));
        if (i % (spans / FLUSHES) == 0)
            must(hst_tracer_flush(tracer));
    }
    return NULL;
}

int main(int argc, char **argv)
{
    spans = argc == 2 ? strtoull(argv[1], NULL, 10) : FLUSHES;
    must(hst_start(NULL));
    hst_tracer *tracers[TRACERS];
    pthread_t threads[THREADS];
    for (int i = 0; i < TRACERS; i++)
        tracers[i] = hst_tracer_open("sim", 1000000000, NULL);
    for (int i = 0; i < THREADS; i++)
        if (pthread_create(&threads[i], NULL, trace, tracers[i % TRACERS]) != 0)
            errx(1, "cannot start a thread");
    for (int i = 0; i < FORKS; i++) {
        int status = 1;
        pid_t child = fork();
        if (child == 0)
            _exit(hst_tracer_flush(tracers[0]) != HST_ESTATE);
        if (waitpid(child, &status, 0) < 0 || status)
            errx(1, "a child could use its parent's trace");
        hst_counter_add(hst_counter_get("forks", NULL), 1);
        hst_flush();
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    must(hst_tracer_close(tracers[0])); /* The other is left to the exit. */
    return 0;
}
