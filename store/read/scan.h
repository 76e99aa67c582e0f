/*
 * A scan takes a filter and a grouping, and yields merged cells from all of a catalog's stores.
 *
 * (1) Each period of each run counts once; see slices.h.
 * (2) A counter, op or PMU event that existed in a stored period has a cell there, even with no
 * row. (3) Cells are always split by name. They point into the catalog, which must outlive them.
 */
#pragma once

#include "store/read/catalog.h"
#include "store/read/cell.h"

struct hst_grouping {
    HST_ARRAY(const char *) keys; /* Built-in keys and labels. */
    int64_t every_ns;             /* The length of a time bucket, or 0 for none. */
};

struct hst_run_list {
    const struct hst_stored_run *const *items;
    size_t count;
};

struct hst_scan_request {
    enum hst_series_type type; /* Any but a sampled event. */
    const struct hst_filter *filter;
    const struct hst_grouping *grouping; /* NULL: a cell for each run, period and series. */
    bool with_histograms;
    struct hst_profile *profile; /* Takes the samples; see profile.h. */
    bool with_every_outcome;     /* Grouped by outcome, one that no call had has a cell too. */
    bool only_existence;      /* Only which cells there are, and their coverage: values may be 0. */
    bool with_slowest;        /* Without it, a source may leave out the slowest calls. */
    struct hst_run_list runs; /* If there are any, no others are tried against the filter. */
};

struct hst_loss {
    const char *cause;
    hst_int128 count;
};

/* What an answer rests on. */
struct hst_coverage {
    int64_t runs, periods;
    int64_t start_ns, end_ns;
    int64_t too_coarse;  /* Rollups that reach across an edge of the window or of a bucket. */
    int64_t coarsest_ns; /* The length of the longest of those. */
    int64_t damaged;     /* Runs whose segment was damaged when it was recovered. */
    HST_ARRAY(struct hst_loss) losses;
};

struct hst_scan {
    enum hst_series_type type;
    HST_ARRAY(struct hst_cell *) cells;
    struct hst_coverage coverage;
    struct hst_arena arena;
};

/* `out` starts zeroed. Free it whether this fails or not. */
int hst_scan(struct hst_catalog *catalog, const struct hst_scan_request *request,
             struct hst_scan *out, struct hst_error *err);
void hst_scan_free(struct hst_scan *scan);
/* For a report that takes a fleet in parts, to save memory: a scan of a server has a high fixed
 * cost. */
size_t hst_scan_nodes_at_once(const struct hst_catalog *catalog);
