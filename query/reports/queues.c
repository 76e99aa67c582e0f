/*
 * (1) The depth of a group is the sum of its queues' depths.
 * (2) A depth counts only once all events of its moment are in, so their order does not matter.
 */
#include "query/analysis/grouped.h"
#include "query/stores/stores.h"
#include "query/traces/replay.h"
#include "store/base/buckets.h"
#include "store/base/calendar.h"

#include <math.h>

static const struct hst_column columns[] = {
    {"name", .help = "the queue or cache"},
    {"depth", HST_AMOUNT, .help = "at the end: pushes less pops, or its size", .is_optional = true,
     .is_minor = true},
    {"mean_depth", HST_AMOUNT, .help = "weighted by time", .is_optional = true},
    {"max_depth", HST_AMOUNT, .help = "the deepest that it was", .is_optional = true,
     .is_minor = true},
    {"pushes", HST_AMOUNT, .help = "items that entered", .is_optional = true},
    {"pops", HST_AMOUNT, .help = "items that left", .is_optional = true, .is_minor = true},
    {"lookups", HST_AMOUNT, .help = "hits and misses", .is_optional = true, .is_minor = true},
    {"hits", HST_AMOUNT, .help = "items that were found", .is_optional = true, .is_minor = true},
    {"misses", HST_AMOUNT, .help = "items that were not", .is_optional = true, .is_minor = true},
    {"hit_ratio", HST_RATIO, .help = "hits / lookups", .is_optional = true},
    {0},
};

struct row {
    bool is_open;
    int64_t start_ns, end_ns;
    double last, most, area, covered_ns;
    double items[HST_EVENT_TYPES];
};

struct queue_group {
    struct hst_group group;
    unsigned types;
    int64_t open_queues, now_ns;
    double depth;
    struct row row;
};

/* Counts of items are nearly always whole, and programs then see them so. */
static struct hst_value amount(bool is_known, double value)
{
    if (!is_known)
        return HST_MISSING;
    return value == round(value) && fabs(value) < 0x1p63 ? hst_integer((int64_t)value)
                                                         : hst_real(value);
}

static void close_row(struct hst_task *task, struct queue_group *group)
{
    const struct row *row = &group->row;
    if (!row->is_open)
        return;
    bool has_depth = hst_has_depth(group->types);
    bool has_traffic = group->types & (1U << HST_EVENT_PUSH | 1U << HST_EVENT_POP);
    bool has_lookups = hst_has_lookups(group->types);
    double lookups = row->items[HST_EVENT_HIT] + row->items[HST_EVENT_MISS];
    hst_walk_put_group(task, group->group.keys, row->start_ns);
    hst_put(&task->result, hst_text(group->group.keys[task->grouping.keys.count]),
            amount(has_depth, row->last),
            has_depth ? hst_quotient(row->area, row->covered_ns) : HST_MISSING,
            amount(has_depth, fmax(row->most, row->last)),
            amount(has_traffic, row->items[HST_EVENT_PUSH]),
            amount(has_traffic, row->items[HST_EVENT_POP]), amount(has_lookups, lookups),
            amount(has_lookups, row->items[HST_EVENT_HIT]),
            amount(has_lookups, row->items[HST_EVENT_MISS]),
            hst_quotient(row->items[HST_EVENT_HIT], lookups));
}

static struct row *row_of_now(struct hst_task *task, struct queue_group *group)
{
    int64_t every_ns = task->grouping.every_ns;
    if (group->row.is_open && (!every_ns || group->now_ns < group->row.end_ns))
        return &group->row;
    close_row(task, group);
    group->row = (struct row){
        .is_open = true,
        .start_ns = every_ns ? hst_time_bucket(group->now_ns, every_ns) : 0,
        .end_ns = every_ns ? hst_bucket_end(group->now_ns, every_ns) : INT64_MAX,
        .most = -INFINITY,
    };
    return &group->row;
}

static void advance(struct hst_task *task, struct queue_group *group, int64_t to_ns)
{
    if (group->open_queues && task->grouping.every_ns)
        hst_check_bucket_rows(hst_result_rows(&task->result), hst_subtract(to_ns, group->now_ns),
                              task->grouping.every_ns, &task->result.failure);
    while (group->open_queues && group->now_ns < to_ns && !task->result.failure.code) {
        struct row *row = row_of_now(task, group);
        int64_t end_ns = HST_MIN(to_ns, row->end_ns);
        double length_ns = (double)((hst_int128)end_ns - group->now_ns);
        row->area += group->depth * length_ns;
        row->covered_ns += length_ns;
        row->most = fmax(row->most, group->depth);
        row->last = group->depth;
        group->now_ns = end_ns;
    }
    group->now_ns = to_ns;
}

static void take_step(struct hst_task *task, const struct hst_queue_step *step)
{
    struct queue_group *group = step->queue->own;
    advance(task, group, HST_MAX(step->time_ns, task->filter.since_ns));
    group->depth += step->change;
    if (step->type == HST_QUEUE_OPENS) {
        group->open_queues++;
    } else if (step->type == HST_QUEUE_CLOSES) {
        group->open_queues--;
        group->depth -= step->queue->depth;
    } else if (step->time_ns >= task->filter.since_ns) {
        struct row *row = row_of_now(task, group);
        row->items[step->type] += step->items;
        row->last = group->depth;
    }
}

static int put_rows(struct hst_task *task, struct hst_replay *replay, struct hst_groups *groups)
{
    hst_array_each (item, &replay->queues.items) {
        struct hst_queue *queue = *item;
        hst_groups_begin(groups, 0);
        for (size_t i = 0; i <= task->grouping.keys.count; i++)
            hst_groups_add_key(groups, queue->group.keys[i]);
        struct queue_group *group = queue->own = hst_groups_get(groups);
        if (!group)
            return hst_fail_memory(&task->err);
        group->types |= queue->types;
    }
    struct hst_queue_step step;
    int rc;
    while ((rc = hst_replay_next(replay, &step, &task->err)) > 0)
        take_step(task, &step);
    hst_array_each (group, &groups->items)
        close_row(task, *group);
    return rc;
}

static int run(struct hst_task *task)
{
    struct hst_walk walk = {0};
    struct hst_replay replay = {0};
    struct hst_groups groups = {.item_size = sizeof(struct queue_group)};
    int rc = hst_open_stores(task);
    if (rc == 0 && (rc = hst_walk_start(task, &walk)) == 0)
        rc = hst_walk_declare(&walk, "run,process,track,class", columns);
    hst_order_by(task, "name");
    hst_array_each (stored, &task->catalog.runs)
        rc = rc < 0 ? rc : hst_replay_add_run(&replay, &walk, *stored);
    if (rc == 0 && (rc = put_rows(task, &replay, &groups)) == 0) {
        walk.events = hst_result_rows(&task->result) ? walk.events : 0;
        rc = hst_walk_finish(&walk, "queue or cache events");
    }
    hst_groups_free(&groups);
    hst_replay_free(&replay);
    hst_walk_free(&walk);
    return rc;
}

static const struct hst_option options[] = {HST_UNTIL_OPTION, {0}};

const struct hst_command hst_command_queues = {
    .name = "queues",
    .summary = "Depth, traffic and hit ratio of a trace's queues and caches",
    .description =
        "The push, pop, hit, miss and size events of a trace, from --since to --until.\n"
        "Without --by, rows are by run, process, track and class. --by and --where take those\n"
        "too. The depth of several tracks is their sum at each moment.",
    .examples = "queues\n"
                "queues ready --by class --every 10us\n"
                "queues l2 --where class=cube --by track -o hits.csv\n",
    .takes = HST_AGGREGATES,
    .keys = hst_event_keys,
    .options = options,
    .columns = columns,
    .run = run,
};
