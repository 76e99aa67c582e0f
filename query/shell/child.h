/*
 * All that the shell does with a store, it does in a child. So Ctrl-C ends the work at any point,
 * and no memory, lock, signal or time zone of it outlasts a statement.
 */
#pragma once

#include <stdio.h>

enum { HST_EXIT_SIGNALLED = 128 }; /* Plus the signal's number. */

struct hst_job {
    int (*run)(void *context); /* Gives the exit status. */
    void *context;
};

/* The streams go to these descriptors. Gives the exit status. */
int hst_run_child(struct hst_job job, int output, int errors);
/* Output that is longer than the screen goes to the pager. Standard error follows it. */
int hst_run_paged(struct hst_job job);
/* A file in memory, for a child to write and the shell to rewind and read. NULL if it fails. */
FILE *hst_open_spool(void);
