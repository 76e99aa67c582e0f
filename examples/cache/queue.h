/* queue.h: requests that wait for a handler thread. When full, it rejects rather than blocks. */
#ifndef EXAMPLE_QUEUE_H
#define EXAMPLE_QUEUE_H

#include "catalog.h"

#include <hindstat/hindstat.h>
#include <pthread.h>

enum { QUEUE_SLOTS = 64 };

struct request {
    uint64_t id;
    const struct file *file;
};

struct queue {
    pthread_mutex_t lock;
    pthread_cond_t changed, thinned;
    struct queue_slot {
        struct request request;
        hst_async waiting;
    } slots[QUEUE_SLOTS];
    unsigned first;
    unsigned count;
    bool closed;

    hst_op *push;
    hst_op *wait;
    hst_gauge *depth;
};

void queue_init(struct queue *queue);
/* False if the queue is full. */
bool queue_push(struct queue *queue, struct request request);
/* Waits until the queue is at most a quarter full, and returns the room in it. */
unsigned queue_await_room(struct queue *queue);
/* Waits for a request, and returns how many there were: 0 once the queue is closed and drained. */
unsigned queue_pop(struct queue *queue, struct request *out);
void queue_close(struct queue *queue);

#endif
