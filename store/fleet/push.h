/*
 * Sending a server what some stores have and it lacks.
 *
 * (1) Nothing is written on the node. The cursor is the server's own ledger of each run, so a push
 *     may be killed, repeated, or made from any copy of a store.
 * (2) A run's tiers go finest first, so a rollup knows whether the server has all that it holds.
 * (3) No store is being read while the server is waited for.
 */
#pragma once

#include "store/fleet/server.h"
#include "store/read/catalog.h"

struct hst_push_options {
    enum hst_tier finest;
    int64_t lag_ns; /* The next push comes within this time. 0 if none is planned. */
};

/* What the server has acknowledged. A push adds to it, even one that fails. */
struct hst_pushed {
    int64_t rows, bytes;
    /* Left out by the latest push. */
    int64_t open_traces;   /* A rollback may still change them. */
    int64_t other_imports; /* The server has their file in periods of another length. */
};

/* The server's tables must have been found. HST_EBUSY if another try may get further. */
int hst_push(struct hst_server *server, struct hst_catalog *catalog,
             const struct hst_push_options *options, struct hst_pushed *pushed,
             struct hst_error *err);
