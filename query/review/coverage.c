/*
 * How much of each window is stored, node by node. A node that one window has gets a row in both,
 * so one that has gone shows as such.
 */
#include "query/review/review.h"

#include "query/analysis/grouped.h"
#include "query/analysis/survey.h"
#include "store/base/text.h"

static const char *const window_names[] = {[HST_NEW] = "this", [HST_BASE] = "previous"};

static const struct hst_column columns[] = {
    {.name = "window"},
    {.name = "node"},
    {.name = "runs", HST_AMOUNT},
    {.name = "first_time", HST_TIME},
    {.name = "last_time", HST_TIME},
    {.name = "covered_ns", HST_DURATION},
    {.name = "covered_ratio", HST_RATIO},
    {"since", HST_TIME, .audience = HST_FOR_PROGRAMS},
    {"until", HST_TIME, .audience = HST_FOR_PROGRAMS},
    {0},
};

struct node {
    const char *name;
    struct hst_review_extent extents[HST_SIDES];
    struct hst_cell times[HST_SIDES]; /* For their intervals. */
};

struct covering {
    struct hst_review *review;
    HST_ARRAY(struct node *) nodes;
    struct hst_map nodes_by_name;
    struct hst_arena arena;
};

static struct node *node_of(struct covering *covering, const char *name)
{
    struct node *node = hst_map_get(&covering->nodes_by_name, name, strlen(name));
    if (node || !(node = hst_arena_alloc(&covering->arena, sizeof(*node))))
        return node;
    node->name = name;
    return hst_map_put(&covering->nodes_by_name, name, strlen(name), node) &&
                   hst_array_push(&covering->nodes, node)
               ? node
               : NULL;
}

static void extend(struct hst_review_extent *extent, struct hst_interval interval)
{
    bool is_first = !extent->runs++;
    extent->start_ns = is_first ? interval.start_ns : HST_MIN(extent->start_ns, interval.start_ns);
    extent->end_ns = is_first ? interval.end_ns : HST_MAX(extent->end_ns, interval.end_ns);
}

/* What a run lacks is taken to be its oldest part, since that is what a store evicts. */
static bool add_run(struct covering *covering, enum hst_side_name side,
                    const struct hst_stored_run *stored, int64_t covered_ns)
{
    const struct hst_filter *window = &covering->review->windows[side];
    struct hst_interval life = {HST_MAX(stored->run.start_ns, window->since_ns),
                                HST_MIN(stored->end_ns, window->until_ns)};
    life.end_ns = HST_MAX(life.end_ns, life.start_ns);
    struct node *node = node_of(covering, stored->run.node);
    if (!node)
        return false;
    covering->review->extents[side].nodes += !node->extents[side].runs;
    extend(&node->extents[side], life);
    extend(&covering->review->extents[side], life);
    life.start_ns = HST_MAX(life.start_ns, hst_subtract(life.end_ns, covered_ns));
    return hst_cell_cover(&node->times[side], life);
}

/* Gives each run's cell that covers the most. */
static bool find_longest(const struct hst_survey *survey, struct hst_map *longest)
{
    hst_array_each (cell, &survey->scan.cells) {
        const char *id = (*cell)->keys[survey->run_key];
        const struct hst_cell *known = hst_map_get(longest, id, strlen(id));
        if (known && known->covered_ns >= (*cell)->covered_ns)
            continue;
        if (known)
            hst_map_remove(longest, id, strlen(id));
        if (!hst_map_put(longest, id, strlen(id), *cell))
            return false;
    }
    return true;
}

static bool add_runs(struct covering *covering, enum hst_side_name side,
                     const struct hst_catalog *catalog, const struct hst_survey surveys[2])
{
    struct hst_map longest = {0};
    bool kept = find_longest(&surveys[0], &longest) && find_longest(&surveys[1], &longest);
    hst_array_each (stored, &catalog->runs) {
        const char *id = (*stored)->run.id;
        const struct hst_cell *cell = hst_map_get(&longest, id, strlen(id));
        kept = kept && (!cell || add_run(covering, side, *stored, cell->covered_ns));
    }
    hst_map_free(&longest);
    return kept;
}

static void note_coverage(struct hst_review *review, struct hst_task *part, enum hst_side_name side,
                          const struct hst_coverage *coverage)
{
    if (coverage->runs)
        hst_note_coverage(part, coverage);
    else
        hst_note(part, "has no ops or counters");
    char *rest = hst_arena_text(&part->arena, hst_buffer_text(&part->notes));
    part->notes.size = 0;
    for (char *line; (line = strsep(&rest, "\n")) && *line;) {
        bool warns = hst_starts_with(line, "warning: ");
        const char *window = side == HST_NEW ? "this window" : "the previous window";
        if (warns)
            hst_note(part, "warning: in %s, %s", window, line + strlen("warning: "));
        else
            hst_note(part, "%s %s", window, line);
    }
    hst_review_take_notes(review, part, hst_review_names[HST_REVIEW_COVERAGE]);
}

static int survey_window(struct covering *covering, enum hst_side_name side)
{
    static const enum hst_series_type types[] = {HST_OP, HST_COUNTER};
    struct hst_review *review = covering->review;
    struct hst_task part = hst_part_start(review, &review->windows[side]);
    struct hst_survey surveys[HST_LENGTH(types)] = {0};
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < HST_LENGTH(types); i++)
        rc = hst_survey(&part, &(struct hst_split){types[i], &part.filter, .by = &part.grouping},
                        &surveys[i]);
    if (rc == 0 && !add_runs(covering, side, &part.catalog, surveys))
        rc = hst_fail_memory(&part.err);
    const struct hst_coverage *of_ops = &surveys[0].scan.coverage;
    const struct hst_coverage *of_counters = &surveys[1].scan.coverage;
    note_coverage(review, &part, side,
                  of_counters->periods > of_ops->periods ? of_counters : of_ops);
    for (size_t i = 0; i < HST_LENGTH(types); i++)
        hst_survey_free(&surveys[i]);
    return hst_part_end(review, &part, rc);
}

/* The part of a window that is still to come is not missing. */
int64_t hst_review_elapsed_ns(const struct hst_review *review, enum hst_side_name side)
{
    const struct hst_filter *window = &review->windows[side];
    const struct hst_review_extent *extent = &review->extents[side];
    int64_t now_ns = HST_MAX(review->task->now_ns, extent->runs ? extent->end_ns : INT64_MIN);
    return hst_subtract(HST_MIN(window->until_ns, now_ns), window->since_ns);
}

static void put_node(struct hst_review *review, struct node *node, enum hst_side_name side)
{
    const struct hst_review_extent *extent = &node->extents[side];
    hst_cell_finish(&node->times[side], HST_OP);
    int64_t covered_ns = node->times[side].covered_ns;
    review->extents[side].covered_ns = hst_add(review->extents[side].covered_ns, covered_ns);
    if (review->extents[side].runs || side == HST_NEW)
        hst_put(&review->tables[HST_REVIEW_COVERAGE].result, hst_text(window_names[side]),
                hst_text(node->name), hst_integer(extent->runs),
                extent->runs ? hst_integer(extent->start_ns) : HST_MISSING,
                extent->runs ? hst_integer(extent->end_ns) : HST_MISSING, hst_integer(covered_ns),
                hst_quotient((double)covered_ns, (double)hst_review_elapsed_ns(review, side)),
                hst_integer(review->windows[side].since_ns),
                hst_integer(review->windows[side].until_ns));
}

int hst_review_cover(struct hst_review *review)
{
    struct covering covering = {.review = review};
    struct hst_review_table *table = &review->tables[HST_REVIEW_COVERAGE];
    hst_result_add_columns(&table->result, columns);
    int rc = survey_window(&covering, HST_NEW);
    if (rc == 0)
        rc = survey_window(&covering, HST_BASE);
    hst_array_each (node, &covering.nodes) {
        put_node(review, *node, HST_NEW);
        put_node(review, *node, HST_BASE);
    }
    table->has_no_data = !review->extents[HST_NEW].runs;
    hst_array_free(&covering.nodes);
    hst_map_free(&covering.nodes_by_name);
    hst_arena_free(&covering.arena);
    return rc < 0 ? rc
                  : hst_result_sort(&table->result, "-window,covered_ns,node", &review->task->err);
}
