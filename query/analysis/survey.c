#include "query/analysis/survey.h"

int hst_compare_groups(const struct hst_cell *a, const struct hst_cell *b, size_t keys)
{
    int order = strcmp(a->name, b->name);
    for (size_t i = 0; !order && i < keys; i++)
        order =
            a->keys[i] && b->keys[i] ? strcmp(a->keys[i], b->keys[i]) : !a->keys[i] - !b->keys[i];
    return order;
}

static int compare_cells(const void *left, const void *right, void *keys)
{
    const struct hst_cell *a = *(struct hst_cell *const *)left;
    const struct hst_cell *b = *(struct hst_cell *const *)right;
    return hst_compare_groups(a, b, *(size_t *)keys) ?: HST_COMPARE(a->time_ns, b->time_ns);
}

int hst_scan_split(struct hst_task *task, const struct hst_split *split, struct hst_scan *out)
{
    struct hst_grouping grouping = {.every_ns = split->every_ns};
    bool kept = true;
    hst_array_each (key, &split->by->keys)
        kept = kept && hst_array_push(&grouping.keys, *key);
    kept = kept && (!split->also || hst_array_push(&grouping.keys, split->also));
    struct hst_scan_request request = {.type = split->type,
                                       .filter = split->filter,
                                       .grouping = &grouping,
                                       .with_histograms = split->with_histograms,
                                       .with_every_outcome = true,
                                       .only_existence = split->only_existence,
                                       .runs = split->runs};
    int rc =
        kept ? hst_scan(&task->catalog, &request, out, &task->err) : hst_fail_memory(&task->err);
    if (rc == 0 && out->cells.count)
        qsort_r(out->cells.items, out->cells.count, sizeof(out->cells.items[0]), compare_cells,
                &grouping.keys.count);
    hst_array_free(&grouping.keys);
    return rc;
}

static struct hst_cells group_at(const struct hst_scan *scan, size_t first,
                                 const struct hst_cell *like, size_t keys)
{
    size_t end = first;
    while (end < scan->cells.count && hst_compare_groups(scan->cells.items[end], like, keys) == 0)
        end++;
    return (struct hst_cells){end > first ? scan->cells.items + first : NULL, end - first};
}

struct hst_cells hst_cells_like(const struct hst_scan *scan, const struct hst_cell *like,
                                size_t keys)
{
    size_t low = 0;
    for (size_t high = scan->cells.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (hst_compare_groups(scan->cells.items[middle], like, keys) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return group_at(scan, low, like, keys);
}

bool hst_next_group(const struct hst_scan *scan, size_t keys, struct hst_cells *group)
{
    size_t first = group->items ? (size_t)(group->items - scan->cells.items) + group->count : 0;
    if (first >= scan->cells.count)
        return false;
    *group = group_at(scan, first, scan->cells.items[first], keys);
    return group->count > 0;
}

int hst_compare_run_starts(const void *left, const void *right)
{
    const struct hst_run *a = &(*(const struct hst_stored_run *const *)left)->run;
    const struct hst_run *b = &(*(const struct hst_stored_run *const *)right)->run;
    return HST_COMPARE(a->start_ns, b->start_ns) ?: strcmp(a->id, b->id);
}

const struct hst_stored_run *hst_surveyed_run(const struct hst_survey *survey,
                                              const struct hst_cell *cell)
{
    const char *id = cell->keys[survey->run_key];
    return hst_map_get(&survey->runs_by_id, id, strlen(id));
}

static bool list_runs(const struct hst_catalog *catalog, struct hst_survey *survey)
{
    struct hst_map ids = {0};
    bool kept = true;
    hst_array_each (cell, &survey->scan.cells) {
        const char *id = (*cell)->keys[survey->run_key];
        kept =
            kept && (hst_map_get(&ids, id, strlen(id)) || hst_map_put(&ids, id, strlen(id), *cell));
    }
    hst_array_each (stored, &catalog->runs) {
        const char *id = (*stored)->run.id;
        if (kept && hst_map_get(&ids, id, strlen(id)))
            kept = hst_map_put(&survey->runs_by_id, id, strlen(id), *stored) &&
                   hst_array_push(&survey->runs, *stored);
    }
    hst_map_free(&ids);
    hst_array_sort(&survey->runs, hst_compare_run_starts);
    return kept;
}

int hst_survey(struct hst_task *task, const struct hst_split *split, struct hst_survey *out)
{
    struct hst_split by_run = *split;
    by_run.also = "run";
    out->run_key = split->by->keys.count;
    int rc = hst_scan_split(task, &by_run, &out->scan);
    return rc < 0 || list_runs(&task->catalog, out) ? rc : hst_fail_memory(&task->err);
}

int64_t hst_surveyed_ns(const struct hst_survey *survey)
{
    const struct hst_coverage *coverage = &survey->scan.coverage;
    int64_t reached_ns = coverage->start_ns;
    int64_t total_ns = 0;
    hst_array_each (stored, &survey->runs) {
        int64_t from_ns = HST_MAX((*stored)->run.start_ns, reached_ns);
        reached_ns = HST_MAX(from_ns, HST_MIN((*stored)->end_ns, coverage->end_ns));
        total_ns = hst_add(total_ns, hst_subtract(reached_ns, from_ns));
    }
    return total_ns;
}

void hst_survey_free(struct hst_survey *survey)
{
    hst_scan_free(&survey->scan);
    hst_array_free(&survey->runs);
    hst_map_free(&survey->runs_by_id);
}
