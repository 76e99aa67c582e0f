#include "query/bulk/ahead.h"

/* False at the end, or after a failure. */
static bool make_batch(struct hst_ahead *ahead)
{
    /* On the stack, its size shares no cache line with those that the other thread reads. */
    struct hst_buffer batch = ahead->batches[ahead->made % HST_AHEAD_BATCHES];
    struct hst_error err;
    batch.size = 0;
    int rc = ahead->make(ahead->context, &batch, &err);
    if (rc == 0 && batch.failed)
        rc = hst_fail_memory(&err);
    if (rc < 0)
        ahead->failure = err;
    ahead->batches[ahead->made % HST_AHEAD_BATCHES] = batch;
    return rc == 0 && batch.size;
}

static void note_batch(struct hst_ahead *ahead, bool was_made)
{
    ahead->made += was_made;
    ahead->has_ended = !was_made;
}

static void *make_batches(void *context)
{
    struct hst_ahead *ahead = context;
    pthread_mutex_lock(&ahead->lock);
    while (!ahead->has_ended && !ahead->must_stop) {
        if (ahead->made - ahead->taken == HST_AHEAD_BATCHES - 1) { /* One more is in use. */
            pthread_cond_wait(&ahead->changed, &ahead->lock);
            continue;
        }
        pthread_mutex_unlock(&ahead->lock);
        bool was_made = make_batch(ahead);
        pthread_mutex_lock(&ahead->lock);
        note_batch(ahead, was_made);
        pthread_cond_signal(&ahead->changed);
    }
    pthread_mutex_unlock(&ahead->lock);
    return NULL;
}

static void start(struct hst_ahead *ahead)
{
    pthread_mutex_init(&ahead->lock, NULL);
    pthread_cond_init(&ahead->changed, NULL);
    ahead->has_started = true;
    ahead->has_thread = pthread_create(&ahead->thread, NULL, make_batches, ahead) == 0;
}

int hst_ahead_next(struct hst_ahead *ahead, struct hst_reader *batch, struct hst_error *err)
{
    if (!ahead->has_started)
        start(ahead);
    if (!ahead->has_thread && !ahead->has_ended)
        note_batch(ahead, make_batch(ahead));
    pthread_mutex_lock(&ahead->lock);
    while (ahead->taken == ahead->made && !ahead->has_ended)
        pthread_cond_wait(&ahead->changed, &ahead->lock);
    const struct hst_buffer *next =
        ahead->taken < ahead->made ? &ahead->batches[ahead->taken++ % HST_AHEAD_BATCHES] : NULL;
    pthread_mutex_unlock(&ahead->lock);
    pthread_cond_signal(&ahead->changed);
    if (next) {
        *batch = hst_reader_of(next->data, next->size);
        return 1;
    }
    if (ahead->failure.code)
        *err = ahead->failure;
    return ahead->failure.code;
}

void hst_ahead_stop(struct hst_ahead *ahead)
{
    if (!ahead->has_started)
        return;
    pthread_mutex_lock(&ahead->lock);
    ahead->must_stop = true;
    pthread_cond_signal(&ahead->changed);
    pthread_mutex_unlock(&ahead->lock);
    if (ahead->has_thread)
        pthread_join(ahead->thread, NULL);
    pthread_cond_destroy(&ahead->changed);
    pthread_mutex_destroy(&ahead->lock);
    for (int i = 0; i < HST_AHEAD_BATCHES; i++)
        hst_buffer_free(&ahead->batches[i]);
    *ahead = (struct hst_ahead){0};
}
