/* Turning cells into readings. Histograms are large, so they are scanned a few nodes at a time. */
#include "query/reports/stragglers/fleet.h"

#include "query/analysis/collectives.h"

#include <math.h>

#define STEADY_SHARE 0.9

struct reader {
    struct hst_fleet *fleet;
    struct hst_scan kinds; /* Of each name. */
    const char *name;      /* Of the op that the next two are about. */
    bool is_collective, has_failures;
};

static void learn_op(struct reader *reader, const struct hst_cell *like)
{
    if (reader->name && strcmp(reader->name, like->name) == 0)
        return;
    struct hst_cells kinds = hst_cells_like(&reader->kinds, like, 0);
    reader->name = kinds.count ? (*kinds.items)->name : NULL;
    reader->has_failures = false;
    reader->is_collective = hst_is_collective(reader->fleet->task, like->name);
    hst_array_each (cell, &kinds) {
        reader->is_collective |= strcmp((*cell)->keys[0], hst_kind_names[HST_KIND_COMM]) == 0;
        reader->has_failures |= hst_op_cell_failures((*cell)->op) > 0;
    }
}

static struct hst_contest *contest_of(struct reader *reader, const char *name, const char *role,
                                      const struct hst_stat *stat)
{
    struct hst_fleet *fleet = reader->fleet;
    struct hst_buffer *key = &fleet->key;
    hst_buffer_clear(key);
    hst_buffer_printf(key, "%s%c%s%c%s", name, 0, role ?: "\xff", 0, stat->name);
    struct hst_contest *contest =
        key->failed ? NULL : hst_map_get(&fleet->contests_by_key, key->data, key->size);
    if (contest || key->failed)
        return contest;
    const char *kept_key = hst_arena_copy(&fleet->task->arena, key->data, key->size);
    if (!kept_key || !(contest = hst_arena_alloc(&fleet->task->arena, sizeof(*contest))))
        return NULL;
    *contest = (struct hst_contest){kept_key, role, stat,
                                    .is_collective = reader->is_collective &&
                                                     stat->kind != HST_STAT_FAILURE_RATIO};
    return hst_array_push(&fleet->contests, contest) &&
                   hst_map_put(&fleet->contests_by_key, kept_key, key->size, contest)
               ? contest
               : NULL;
}

static void note_work(struct hst_member *member, struct hst_cells stretches)
{
    double busy = 0;
    hst_array_each (cell, &stretches) {
        if (hst_op_cell_calls((*cell)->op)) {
            member->busy_ns = HST_MAX(member->busy_ns, (*cell)->time_ns);
            busy++;
        }
    }
    member->has_steady_work |=
        busy >= HST_READINGS_LEAST && busy >= STEADY_SHARE * (double)stretches.count;
}

/* The cells of one op and one member. */
static bool read_series(struct reader *reader, struct hst_cells stretches)
{
    const struct hst_stats *stats = &reader->fleet->stats;
    const struct hst_cell *first = *stretches.items;
    struct hst_member *member = hst_member_of(reader->fleet, first);
    if (!member)
        return false;
    note_work(member, stretches);
    learn_op(reader, first);
    for (const struct hst_stat *stat = stats->items; stat < stats->items + stats->count; stat++) {
        if (stat->kind == HST_STAT_FAILURE_RATIO && !reader->has_failures && stats->count > 1)
            continue;
        struct hst_contest *contest = contest_of(reader, first->name, member->role, stat);
        if (!contest)
            return false;
        hst_array_each (cell, &stretches) {
            struct hst_reading reading = {(*cell)->time_ns,
                                          hst_number_of(hst_stat_value(stat, HST_OP, *cell)),
                                          member->index};
            if (!isnan(reading.level) && !hst_array_push(&contest->readings, reading))
                return false;
        }
    }
    return true;
}

/* With nodes, the cells of others that their names may match as globs are passed over. */
static int read_cells(struct reader *reader, const struct hst_filter *filter,
                      struct hst_run_list runs, const struct hst_map *nodes, size_t node_key)
{
    struct hst_fleet *fleet = reader->fleet;
    struct hst_split split = {
        HST_OP,      filter, &fleet->grouping, NULL, fleet->stretch_ns, .with_histograms = true,
        .runs = runs};
    struct hst_scan scan = {0};
    struct hst_cells group = {0};
    int rc = hst_scan_split(fleet->task, &split, &scan);
    while (rc == 0 && hst_next_group(&scan, fleet->grouping.keys.count, &group)) {
        const char *node = nodes ? (*group.items)->keys[node_key] : NULL;
        if (hst_is_member(fleet, *group.items) &&
            (!node || hst_map_get(nodes, node, strlen(node))) && !read_series(reader, group))
            rc = hst_fail_memory(&fleet->task->err);
    }
    hst_scan_free(&scan);
    return rc;
}

static int compare_by_node(const void *left, const void *right)
{
    const struct hst_stored_run *a = *(const struct hst_stored_run *const *)left;
    const struct hst_stored_run *b = *(const struct hst_stored_run *const *)right;
    return strcmp(a->run.node, b->run.node) ?: HST_COMPARE(a->store, b->store) ?: hst_compare_run_starts(left, right);
}

static int read_by_node(struct reader *reader, size_t node_key)
{
    struct hst_fleet *fleet = reader->fleet;
    struct hst_filter filter = fleet->task->filter;
    memset(&filter.conditions, 0, sizeof(filter.conditions));
    bool kept = true;
    hst_array_each (condition, &fleet->task->filter.conditions)
        if (strcmp(condition->key, "node") != 0)
            kept = kept && hst_array_push(&filter.conditions, *condition);
    HST_ARRAY(const struct hst_stored_run *) runs = {0};
    hst_array_each (run, &fleet->survey.runs)
        kept = kept && hst_array_push(&runs, *run);
    hst_array_sort(&runs, compare_by_node);
    struct hst_map nodes = {0};
    int rc = 0;
    for (size_t first = 0, end = 1; rc == 0 && kept && end <= runs.count; end++) {
        const char *node = runs.items[end - 1]->run.node;
        if (end < runs.count && strcmp(node, runs.items[end]->run.node) == 0)
            continue;
        kept = hst_map_put(&nodes, node, strlen(node), fleet) &&
               hst_array_push(&filter.conditions, (struct hst_condition){"node", .value = node});
        if (nodes.count == hst_scan_nodes_at_once(&fleet->task->catalog) || end == runs.count) {
            rc = read_cells(reader, &filter, (struct hst_run_list){runs.items + first, end - first},
                            &nodes, node_key);
            first = end;
            filter.conditions.count -= kept ? nodes.count : 0;
            hst_map_free(&nodes);
        }
    }
    hst_map_free(&nodes);
    hst_array_free(&runs);
    hst_array_free(&filter.conditions);
    return rc < 0 || kept ? rc : hst_fail_memory(&fleet->task->err);
}

int hst_take_readings(struct hst_fleet *fleet)
{
    static const struct hst_grouping together;
    struct reader reader = {.fleet = fleet};
    struct hst_split split = {HST_OP, &fleet->task->filter, &together, .also = "kind"};
    int rc = hst_scan_split(fleet->task, &split, &reader.kinds);
    size_t node_key = 0;
    while (node_key < fleet->grouping.keys.count &&
           strcmp(fleet->grouping.keys.items[node_key], "node") != 0)
        node_key++;
    if (rc == 0)
        rc = node_key < fleet->grouping.keys.count
                 ? read_by_node(&reader, node_key)
                 : read_cells(&reader, &fleet->task->filter, (struct hst_run_list){0}, NULL, 0);
    hst_scan_free(&reader.kinds);
    return rc;
}
