/*
 * For reports that lay several scans side by side. A survey is the first of them: it is split by
 * run, and so tells which runs have the series, and for how long.
 */
#pragma once

#include "query/statistics/pool.h"
#include "query/task/task.h"
#include "store/base/map.h"

struct hst_split {
    enum hst_series_type type;
    const struct hst_filter *filter;
    const struct hst_grouping *by; /* Its keys alone. */
    const char *also;              /* One more key after those, or NULL. */
    int64_t every_ns;
    bool with_histograms, only_existence;
    struct hst_run_list runs; /* As in a scan's request. */
};

struct hst_survey {
    struct hst_scan scan;
    size_t run_key;                                /* Its place among the cells' keys. */
    HST_ARRAY(const struct hst_stored_run *) runs; /* Those that have cells, by start. */
    struct hst_map runs_by_id;
};

/* The cells come in the order of their names, then keys, then times. */
int hst_scan_split(struct hst_task *task, const struct hst_split *split, struct hst_scan *out);
/* By name and the first `keys` keys. */
int hst_compare_groups(const struct hst_cell *a, const struct hst_cell *b, size_t keys);
/* The cells of such a scan that are in the same group as `like`, which may be of another scan. */
struct hst_cells hst_cells_like(const struct hst_scan *scan, const struct hst_cell *like,
                                size_t keys);
/* Moves `group`, which starts zeroed, to each group in turn. False after the last. */
bool hst_next_group(const struct hst_scan *scan, size_t keys, struct hst_cells *group);

/* `split->also` is ignored. `out` starts zeroed. Free it whether this fails or not. */
int hst_survey(struct hst_task *task, const struct hst_split *split, struct hst_survey *out);
const struct hst_stored_run *hst_surveyed_run(const struct hst_survey *survey,
                                              const struct hst_cell *cell);
/* The time in which any of its runs was being stored. */
int64_t hst_surveyed_ns(const struct hst_survey *survey);
void hst_survey_free(struct hst_survey *survey);
/* For qsort, on pointers to stored runs. */
int hst_compare_run_starts(const void *left, const void *right);
