/*
 * The saver lags by a second, so that events which come a little out of order find their period,
 * and a short trial run never reaches the store.
 */
#include "recorder/tracer/tracer.h"

#include "recorder/live/clock.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>

/* False if the tracer has ended. */
static bool wait_a_second(struct hst_tracer *tracer)
{
    struct timespec deadline = hst_timespec(hst_monotonic_ns() + HST_SECOND);
    while (!tracer->end.code && pthread_cond_clockwait(&tracer->saver.wake, &tracer->mutex,
                                                       CLOCK_MONOTONIC, &deadline) != ETIMEDOUT) {
    }
    return !tracer->end.code;
}

static void *run_saver(void *argument)
{
    struct hst_tracer *tracer = argument;
    struct hst_saver *saver = &tracer->saver;
    prctl(PR_SET_NAME, "hindstat-trace");
    pthread_mutex_lock(&tracer->mutex);
    for (bool has_work = true; has_work;) {
        saver->has_news = false;
        saver->settled = tracer->present;
        if (!wait_a_second(tracer))
            break;
        /* It holds the mutex, so it must not wait: the caller may still have room. */
        struct hst_error ignored;
        has_work =
            hst_tracer_store_until(tracer, saver->settled, false, &ignored) < 0 || saver->has_news;
    }
    saver->is_running = false;
    pthread_mutex_unlock(&tracer->mutex);
    return NULL;
}

void hst_saver_notify(struct hst_tracer *tracer)
{
    struct hst_saver *saver = &tracer->saver;
    saver->has_news = true;
    if (saver->is_running)
        return;
    hst_saver_join(tracer);
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    saver->must_be_joined = pthread_create(&saver->thread, NULL, run_saver, tracer) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    /* With no thread to be had, events are stored by the batch, and at a flush or the end. */
    saver->is_running = true;
}

void hst_saver_join(struct hst_tracer *tracer)
{
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    if (tracer->saver.must_be_joined)
        pthread_join(tracer->saver.thread, NULL);
    tracer->saver.must_be_joined = false;
    pthread_setcancelstate(cancel_state, NULL);
}
