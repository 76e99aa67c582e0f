/*
 * The runs that ended badly in the window.
 *
 * A run with no end on record counts only if its node stored something later. Otherwise its store
 * may just be a copy, and it is for `stragglers` to say whether the node fell silent.
 */
#include "query/review/review.h"

#include "query/reports/postmortem/inquest.h"
#include "query/stores/stores.h"
#include "store/base/map.h"

static const struct hst_column columns[] = {
    {.name = "time", HST_TIME},
    {.name = "node"},
    {.name = "pid"},
    {.name = "program"},
    {"labels", .is_optional = true},
    {.name = "state"},
    {.name = "cause"},
    {.name = "lived_ns", HST_DURATION},
    {.name = "run"},
    {0},
};

static bool find_newest_of_nodes(const struct hst_catalog *catalog, struct hst_map *newest)
{
    hst_array_each (stored, &catalog->runs) {
        const char *node = (*stored)->run.node;
        const struct hst_stored_run *known = hst_map_get(newest, node, strlen(node));
        if (known && known->end_ns >= (*stored)->end_ns)
            continue;
        if (known)
            hst_map_remove(newest, node, strlen(node));
        if (!hst_map_put(newest, node, strlen(node), *stored))
            return false;
    }
    return true;
}

static bool was_outlived(const struct hst_stored_run *stored, const struct hst_map *newest)
{
    const struct hst_stored_run *last =
        hst_map_get(newest, stored->run.node, strlen(stored->run.node));
    return (hst_int128)last->end_ns - stored->end_ns >
           (hst_int128)2 * stored->run.period_ns + HST_MINUTE;
}

static void put_death(struct hst_task *task, const struct hst_stored_run *stored,
                      enum hst_run_state state, struct hst_result *deaths)
{
    const struct hst_run *run = &stored->run;
    hst_put(
        deaths, hst_integer(stored->end_ns), hst_text(run->node), hst_integer(run->pid),
        hst_text(run->program), hst_result_labels(deaths, run->labels),
        hst_text(hst_run_state_names[state]),
        hst_text(state == HST_UNKNOWN ? "fell silent" : hst_cause_of(&run->ending, &task->arena)),
        hst_integer(hst_subtract(stored->end_ns, run->start_ns)), hst_text(run->id));
}

static void search(struct hst_review *review, const struct hst_map *newest)
{
    struct hst_task *task = review->task;
    struct hst_review_table *table = &review->tables[HST_REVIEW_DEATHS];
    size_t unended = 0;
    table->has_no_data = true;
    hst_array_each (each, &task->catalog.runs) {
        const struct hst_stored_run *stored = *each;
        enum hst_run_state state = hst_state_now(task, stored);
        if (!hst_run_passes(task, stored))
            continue;
        review->has_runs = true;
        table->has_no_data &= state == HST_IMPORTED;
        if (!hst_filter_holds_time(&task->filter, stored->end_ns))
            continue;
        if (state == HST_UNKNOWN && !was_outlived(stored, newest))
            unended++;
        else if (state == HST_UNKNOWN || state == HST_DIED ||
                 (state == HST_EXITED && stored->run.ending.exit_status.value))
            put_death(task, stored, state, &table->result);
    }
    if (table->has_no_data)
        hst_review_note(review, HST_REVIEW_DEATHS,
                        review->has_runs
                            ? "no data: an imported file does not say how its run ended"
                            : "no data: no run passes the conditions");
    if (unended)
        hst_review_note(
            review, HST_REVIEW_DEATHS,
            hst_arena_printf(
                &task->arena,
                "warning: %zu run%s had not ended when last heard of; see `hindstat runs`", unended,
                hst_plural(unended))
                ?: "");
}

int hst_review_find_deaths(struct hst_review *review)
{
    struct hst_task *task = review->task;
    struct hst_result *deaths = &review->tables[HST_REVIEW_DEATHS].result;
    struct hst_map newest = {0};
    hst_result_add_columns(deaths, columns);
    bool had_room = find_newest_of_nodes(&task->catalog, &newest);
    if (had_room)
        search(review, &newest);
    hst_map_free(&newest);
    int rc = had_room ? hst_result_status(deaths, &task->err) : hst_fail_memory(&task->err);
    return rc < 0 ? rc : hst_result_sort(deaths, "time,node,pid", &task->err);
}
