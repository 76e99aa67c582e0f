/* worker.h: one process of the service. File N belongs to worker N modulo the number of workers. */
#ifndef EXAMPLE_WORKER_H
#define EXAMPLE_WORKER_H

#include "catalog.h"

enum { MAX_WORKERS = 16, HANDLERS = 2 };

/* What the parent sets up, and each worker inherits. */
struct service {
    struct catalog catalog;
    unsigned workers;
    int64_t end_ns; /* When the load stops. */
    bool flat_out;  /* The load keeps the queues full, in place of coming in bursts. */
    int busy_fd;    /* For --kill-worker: the last worker says when it has a backlog. */
    struct link {
        int fetching_fd;
        int answering_fd;
    } links[MAX_WORKERS][MAX_WORKERS][HANDLERS]; /* By fetcher, owner and the fetcher's thread. */
};

/* Serves until the service ends, and prints its tallies. */
void worker_run(const struct service *service, unsigned number);

#endif
