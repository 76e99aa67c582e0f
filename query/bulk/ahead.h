/*
 * Making batches of bytes on another thread, a few ahead of their use.
 *
 * (1) From the first hst_ahead_next until hst_ahead_stop, what `make` uses belongs to that thread.
 * (2) Where no thread can be started, each batch is made when it is asked for.
 */
#pragma once

#include "store/base/bytes.h"
#include "store/base/error.h"

#include <pthread.h>

enum { HST_AHEAD_BATCHES = 4, HST_AHEAD_BYTES = 256 << 10 };

/* Set `make` and `context`, and leave the rest zero. It must not move while it is in use. */
struct hst_ahead {
    /* Adds about HST_AHEAD_BYTES to an empty batch, or nothing at the end. It must not block. */
    int (*make)(void *context, struct hst_buffer *batch, struct hst_error *err);
    void *context;

    bool has_started, has_thread, has_ended, must_stop;
    size_t made, taken;
    struct hst_buffer batches[HST_AHEAD_BATCHES];
    struct hst_error failure;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
};

/* Returns 1, 0 at the end, or an error. The batch is good until the next call. */
int hst_ahead_next(struct hst_ahead *ahead, struct hst_reader *batch, struct hst_error *err);
/* Also frees its memory. */
void hst_ahead_stop(struct hst_ahead *ahead);
