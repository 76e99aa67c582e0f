/*
 * The runs of any number of stores.
 *
 * (1) A run that is in several stores is one run here, as the copy that got furthest describes it.
 * (2) Few stores are open at a time, so a directory of hundreds needs no more descriptors than one.
 * (3) What it returns lasts until it is closed.
 * (4) Copies are joined by the numbers of their periods. A file that was imported with another
 *     --period numbers them differently, so such a copy is set aside.
 * (5) A server may stand in place of the stores. It has no traces and no samples.
 */
#pragma once

#include "store/file/store.h"
#include "store/read/filter.h"

struct hst_stored_run {
    struct hst_run run;
    int64_t end_ns; /* Of its last stored period. */
    int64_t last_period, last_sequence;
    int64_t evicted_events; /* Of its trace. */
    int64_t lag_ns;         /* How far a server may be behind the store that pushes it. */
    bool clock_went_back;
    bool is_partial; /* It was copied with periods left out, as an export of a window is. */
    size_t store;    /* Its place among the catalog's paths. */
    int64_t key;     /* In that store. */
    struct hst_stored_run *next_copy; /* The same run in another store, or NULL. */
    struct hst_stored_run *set_aside; /* The copies of (4), linked by `next_copy`. */
};

struct hst_stored_series {
    struct hst_series series;
    int64_t first_period, last_period;
    int64_t first_elapsed_ns, last_elapsed_ns; /* Where those begin and end within a rollup. */
    unsigned outcomes;                         /* Those that pass the filter. */
};

typedef HST_ARRAY(struct hst_stored_series) hst_series_list;

struct hst_extent {
    int64_t runs;
    int64_t first_ns, last_ns; /* The earliest start and the latest end. */
};

struct hst_catalog {
    HST_ARRAY(const char *) paths;
    HST_ARRAY(struct hst_stored_run *) runs; /* By store, then by start. */
    struct hst_extent extent;

    /* Set by who fills `paths`, where its one entry is a URL. The catalog closes the server. */
    struct hst_server *server;
    bool is_for_scans; /* A server's `runs` may be left empty, and a cell's run lack its details. */

    struct hst_remote *remote;
    struct hst_store *open_store;
    size_t open_index;
    struct hst_arena arena;
};

/* Fill `paths` of a zeroed catalog first. Close it whether this fails or not. */
int hst_catalog_load(struct hst_catalog *catalog, struct hst_error *err);
void hst_catalog_close(struct hst_catalog *catalog);
/* Ends the read, which would otherwise keep writers from reusing the WAL. A later use reopens. */
void hst_catalog_release(struct hst_catalog *catalog);
/* Good until another of the catalog's stores is asked for. */
int hst_catalog_store(struct hst_catalog *catalog, size_t index, struct hst_store **out,
                      struct hst_error *err);

/* Whether two copies of a run mean the same by the number of a period. */
bool hst_copies_share_periods(const struct hst_stored_run *a, const struct hst_stored_run *b);
/* Whether the run could have anything that passes the filter. */
bool hst_run_in_reach(const struct hst_stored_run *run, const struct hst_filter *filter);
/* Replaces `out` with the run's series that pass the filter, by number. Texts go to `arena`. */
int hst_catalog_series(struct hst_catalog *catalog, const struct hst_stored_run *run,
                       const struct hst_filter *filter, struct hst_arena *arena,
                       hst_series_list *out, struct hst_error *err);
/* NULL if the number is not in the list. */
struct hst_stored_series *hst_series_find(const hst_series_list *list, int64_t number);

/* Calls `visit` for each series that any store names. The series has no number. */
int hst_catalog_each_name(struct hst_catalog *catalog,
                          void (*visit)(const struct hst_series *series, void *context),
                          void *context, struct hst_error *err);
/* Calls `visit` for the labels of each run, or only once for those that are alike. */
int hst_catalog_each_run_labels(struct hst_catalog *catalog,
                                void (*visit)(const char *labels, void *context), void *context,
                                struct hst_error *err);
