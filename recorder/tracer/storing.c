/* A tracer's use of the store. It may run on any of the host's threads. */
#include "recorder/tracer/tracer.h"

#include "recorder/flusher/gate.h"

#include <signal.h>

/* Short, since no fork proceeds meanwhile. */
#define LOCK_WAIT_NS (20 * HST_MS)

int hst_tracer_keep_snapshot(void *context, struct hst_snapshot *snapshot, struct hst_error *err)
{
    struct hst_tracer *tracer = context;
    if (!hst_array_push(&tracer->outbox, *snapshot))
        return hst_fail_memory(err);
    *snapshot = (struct hst_snapshot){0};
    return 0;
}

int hst_tracer_break(struct hst_tracer *tracer, const struct hst_error *err)
{
    tracer->end = *err;
    return hst_error_code(err);
}

int hst_tracer_status(const struct hst_tracer *tracer, struct hst_error *err)
{
    if (!tracer->end.code)
        return 0;
    *err = tracer->end;
    return hst_error_code(err);
}

static int check_run(struct hst_tracer *tracer, struct hst_error *err)
{
    struct hst_progress stored;
    int rc = hst_store_progress(tracer->store, tracer->run.id, &stored, err);
    if (rc < 0 || (stored.sequence == tracer->sequence && !stored.ended))
        return rc;
    hst_error_set(err, HST_ESTATE, "%s no longer has the open trace %s: it was removed or replaced",
                  tracer->store_path, tracer->run.id);
    return hst_tracer_break(tracer, err);
}

static int try_transaction(struct hst_tracer *tracer, hst_tracer_work *work, struct hst_error *err)
{
    struct hst_writer_options options = {.create = !tracer->sequence,
                                         .max_bytes = tracer->max_bytes};
    tracer->added = 0;
    hst_gate_enter();
    int rc = hst_store_open_writer(tracer->store_path, &options, &tracer->store, err);
    if (rc == 0 && (rc = hst_store_begin(tracer->store, LOCK_WAIT_NS, err)) == 0) {
        rc = check_run(tracer, err);
        rc = hst_store_end(tracer->store, rc < 0 ? rc : work(tracer, err), err);
    }
    hst_store_close(__atomic_exchange_n(&tracer->store, NULL, __ATOMIC_ACQ_REL));
    hst_gate_leave();
    if (rc == 0)
        tracer->sequence += tracer->added;
    return rc;
}

int hst_tracer_transact(struct hst_tracer *tracer, hst_tracer_work *work, bool waits,
                        struct hst_error *err)
{
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    /* A write past RLIMIT_FSIZE must fail, and not kill the host. */
    sigset_t too_large;
    sigset_t before;
    sigemptyset(&too_large);
    sigaddset(&too_large, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &too_large, &before);

    int rc;
    while ((rc = try_transaction(tracer, work, err)) == HST_EBUSY && waits)
        hst_sleep_ns(HST_MS);

    if (!sigismember(&before, SIGXFSZ))
        sigtimedwait(&too_large, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_setcancelstate(cancel_state, NULL);
    return rc;
}

int hst_tracer_add_outbox(struct hst_tracer *tracer, struct hst_error *err)
{
    hst_array_each (snapshot, &tracer->outbox) {
        /* The timeline's own numbers have gaps after a rollback that failed. */
        snapshot->sequence = tracer->sequence + ++tracer->added;
        if (snapshot->run.state != HST_RUNNING)
            hst_store_want_checkpoint(tracer->store);
        int rc = hst_store_add(tracer->store, snapshot, err);
        if (rc < 0)
            return rc;
    }
    return 0;
}

void hst_tracer_clear_outbox(struct hst_tracer *tracer)
{
    hst_array_each (snapshot, &tracer->outbox)
        hst_snapshot_free(snapshot);
    tracer->outbox.count = 0;
}

int hst_tracer_deliver(struct hst_tracer *tracer, bool waits, struct hst_error *err)
{
    if (!tracer->outbox.count)
        return 0;
    int rc = hst_tracer_transact(tracer, hst_tracer_add_outbox, waits, err);
    if (rc == 0)
        hst_tracer_clear_outbox(tracer);
    return rc;
}

int hst_tracer_close_period(struct hst_tracer *tracer, uint64_t ticks, struct hst_error *err)
{
    tracer->timeline_ticks = HST_MAX(tracer->timeline_ticks, ticks);
    int64_t end_ns = hst_time_of_tick(&tracer->clock, ticks).ns;
    return hst_timeline_finish(tracer->timeline, end_ns, HST_RUNNING, err) < 0
               ? hst_tracer_break(tracer, err)
               : 0;
}
