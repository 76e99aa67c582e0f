/* What a run stored besides its series' rows. Texts go to the catalog's arena. */
#pragma once

#include "store/model/trace_block.h"
#include "store/read/catalog.h"

struct hst_stored_incident {
    struct hst_incident incident;
    int64_t period;
    int64_t events; /* In the stored trace blocks that reach into its pinned range. */
};

typedef HST_ARRAY(struct hst_stored_incident) hst_incident_list;
typedef HST_ARRAY(struct hst_slice) hst_period_list;

struct hst_store_summary {
    const char *path;
    int64_t format_version, max_bytes, file_bytes, wal_bytes;
    int64_t runs, periods, series;
    int64_t trace_events, trace_bytes;
    int64_t pmu_samples, incidents;
};

/*
 * Fills a zeroed snapshot with the run, its series, its threads' names, and the slice and open
 * spans of its last period that starts before `until_ns`. Without one, `closes_period` is false.
 */
int hst_catalog_open_spans(struct hst_catalog *catalog, const struct hst_stored_run *run,
                           int64_t until_ns, struct hst_snapshot *out, struct hst_error *err);
/* Appends the run's last `limit` fine periods, latest first. */
int hst_catalog_last_periods(struct hst_catalog *catalog, const struct hst_stored_run *run,
                             int64_t limit, hst_period_list *out, struct hst_error *err);
/* Appends the run's incidents, in order. */
int hst_catalog_incidents(struct hst_catalog *catalog, const struct hst_stored_run *run,
                          hst_incident_list *out, struct hst_error *err);
/* Calls `visit` for each event in the blocks of the periods from `first_period` on. */
int hst_catalog_each_event(struct hst_catalog *catalog, const struct hst_stored_run *run,
                           int64_t first_period,
                           void (*visit)(const struct hst_trace_event *event, int64_t period,
                                         void *context),
                           void *context, struct hst_error *err);
int hst_catalog_summary(struct hst_catalog *catalog, size_t index, struct hst_store_summary *out,
                        struct hst_error *err);
