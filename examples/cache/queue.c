/* queue.c: shows an op that is counted but not timed, and a span that ends on another thread. */
#include "queue.h"

void queue_init(struct queue *queue)
{
    *queue = (struct queue){
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
        .thinned = PTHREAD_COND_INITIALIZER,
        .push = hst_op_get("queue.push", NULL),
        .wait = hst_op_get("queue.wait", NULL),
        .depth = hst_gauge_get("queue.depth", NULL),
    };
    hst_op_describe(queue->push, "Offering a request to the queue; a rejection is full");
    hst_op_describe(queue->wait, "From entering the queue until a handler takes the request");
    hst_gauge_describe(queue->depth, "requests", "Requests waiting for a handler");
}

bool queue_push(struct queue *queue, struct request request)
{
    pthread_mutex_lock(&queue->lock);
    bool fits = queue->count < QUEUE_SLOTS;
    if (fits) {
        struct queue_slot *slot = &queue->slots[(queue->first + queue->count++) % QUEUE_SLOTS];
        slot->request = request;
        slot->waiting = hst_async_begin(queue->wait, request.id);
        hst_gauge_set(queue->depth, queue->count);
        pthread_cond_signal(&queue->changed);
    }
    pthread_mutex_unlock(&queue->lock);

    hst_op_count(queue->push, fits ? HST_OK : HST_FULL);
    return fits;
}

unsigned queue_await_room(struct queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    while (queue->count > QUEUE_SLOTS / 4)
        pthread_cond_wait(&queue->thinned, &queue->lock);
    unsigned room = QUEUE_SLOTS - queue->count;
    pthread_mutex_unlock(&queue->lock);
    return room;
}

unsigned queue_pop(struct queue *queue, struct request *out)
{
    pthread_mutex_lock(&queue->lock);
    while (queue->count == 0 && !queue->closed)
        pthread_cond_wait(&queue->changed, &queue->lock);
    unsigned depth = queue->count;
    if (depth > 0) {
        const struct queue_slot *slot = &queue->slots[queue->first++ % QUEUE_SLOTS];
        *out = slot->request;
        hst_async_end(slot->waiting, HST_OK);
        hst_gauge_set(queue->depth, --queue->count);
        if (queue->count == QUEUE_SLOTS / 4)
            pthread_cond_signal(&queue->thinned);
    }
    pthread_mutex_unlock(&queue->lock);
    return depth;
}

void queue_close(struct queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    queue->closed = true;
    pthread_cond_broadcast(&queue->changed);
    pthread_mutex_unlock(&queue->lock);
}
