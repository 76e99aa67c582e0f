/*
 * What a server must answer to be the source of a catalog; store/fleet does. Each function stands
 * in for the one of the like name here, and gives what that would on the stores that were pushed.
 */
#pragma once

#include "store/read/details.h"
#include "store/read/scan.h"

int hst_remote_load(struct hst_catalog *catalog, struct hst_error *err);
void hst_remote_close(struct hst_catalog *catalog);
int hst_remote_each_name(struct hst_catalog *catalog,
                         void (*visit)(const struct hst_series *series, void *context),
                         void *context, struct hst_error *err);
int hst_remote_each_run_labels(struct hst_catalog *catalog,
                               void (*visit)(const char *labels, void *context), void *context,
                               struct hst_error *err);
int hst_remote_series(struct hst_catalog *catalog, const struct hst_stored_run *run,
                      const struct hst_filter *filter, struct hst_arena *arena,
                      hst_series_list *out, struct hst_error *err);
int hst_remote_incidents(struct hst_catalog *catalog, const struct hst_stored_run *run,
                         hst_incident_list *out, struct hst_error *err);
int hst_remote_scan(struct hst_catalog *catalog, const struct hst_scan_request *request,
                    struct hst_scan *out, struct hst_error *err);
