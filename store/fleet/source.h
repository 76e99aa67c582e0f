/* A server as the source of a catalog: the runs that it has given so far. */
#pragma once

#include "store/fleet/server.h"
#include "store/read/remote.h"

/* NULL if the catalog does not have it. */
const struct hst_run *hst_remote_run(const struct hst_catalog *catalog, const char *id);
/* The same, but keeps `like` if it is missing. NULL if out of memory. */
const struct hst_run *hst_remote_run_like(struct hst_catalog *catalog, const struct hst_run *like);
