#include "query/traces/replay.h"

struct stored_step {
    struct hst_queue *queue;
    double items;
    int64_t type;
};

static void add_step(struct hst_replay *replay, int64_t time_ns, struct stored_step step)
{
    int phase = step.type == HST_QUEUE_OPENS ? -1 : step.type == HST_QUEUE_CLOSES;
    struct hst_sort_key key = {{time_ns, phase}};
    hst_sorter_put(&replay->steps, key, step);
}

static struct hst_queue *queue_of(struct hst_replay *replay, struct hst_walk *walk)
{
    struct hst_event_source *source = walk->source;
    if (source->memo)
        return source->memo;
    hst_groups_begin(&replay->queues, (int64_t)source->lane->index);
    hst_walk_add_keys(walk, &replay->queues);
    hst_groups_add_key(&replay->queues, source->series->name);
    struct hst_queue *queue = source->memo = hst_groups_get(&replay->queues);
    if (queue && !queue->lane) {
        queue->lane = source->lane;
        queue->name = queue->group.keys[walk->task->grouping.keys.count];
        queue->recorded = walk->lifetime;
    }
    return queue;
}

int hst_replay_add_run(struct hst_replay *replay, struct hst_walk *walk,
                       const struct hst_stored_run *run)
{
    const struct hst_filter *window = &walk->task->filter;
    if (run->end_ns < window->since_ns && run->run.state != HST_RUNNING)
        return 0;
    replay->queues.item_size = sizeof(struct hst_queue);
    size_t first = replay->queues.items.count;
    struct hst_walk_request request = {HST_QUEUE_TYPES, .window = {INT64_MIN, window->until_ns}};
    int rc = hst_walk_open(walk, run, &request);
    while (rc >= 0 && (rc = hst_walk_next(walk)) > 0) {
        const struct hst_trace_event *event = walk->event;
        struct hst_queue *queue = queue_of(replay, walk);
        if (!queue)
            return hst_fail_memory(&walk->task->err);
        hst_walk_count(walk);
        queue->types |= 1U << event->type;
        queue->recorded.start_ns = HST_MIN(queue->recorded.start_ns, event->start_ns);
        queue->recorded.end_ns = HST_MAX(queue->recorded.end_ns, event->start_ns);
        add_step(replay, event->start_ns, (struct stored_step){queue, event->value, event->type});
    }
    for (size_t i = first; i < replay->queues.items.count; i++) {
        struct hst_queue *queue = replay->queues.items.items[i];
        add_step(replay, queue->recorded.start_ns, (struct stored_step){queue, 0, HST_QUEUE_OPENS});
        add_step(replay, HST_MIN(queue->recorded.end_ns, window->until_ns),
                 (struct stored_step){queue, 0, HST_QUEUE_CLOSES});
    }
    return rc;
}

int hst_replay_next(struct hst_replay *replay, struct hst_queue_step *out, struct hst_error *err)
{
    struct hst_sorted record;
    int rc = hst_sorter_next(&replay->steps, &record, err);
    if (rc <= 0)
        return rc;
    const struct stored_step *step = record.data;
    struct hst_queue *queue = step->queue;
    double depth = step->type == HST_EVENT_PUSH   ? queue->depth + step->items
                   : step->type == HST_EVENT_POP  ? queue->depth - step->items
                   : step->type == HST_EVENT_SIZE ? step->items
                                                  : queue->depth;
    *out = (struct hst_queue_step){queue, record.key.of[0], (int)step->type, step->items,
                                   depth - queue->depth};
    queue->depth = depth;
    queue->hits += step->type == HST_EVENT_HIT ? step->items : 0;
    queue->misses += step->type == HST_EVENT_MISS ? step->items : 0;
    return 1;
}

void hst_replay_free(struct hst_replay *replay)
{
    hst_groups_free(&replay->queues);
    hst_sorter_free(&replay->steps);
}
