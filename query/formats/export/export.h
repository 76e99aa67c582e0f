/*
 * A format of `hindstat export` is one file and one row of the table in exporters.c.
 *
 * (1) It gets a task whose stores are open, and whose filter holds the patterns and the window.
 * (2) It returns 0, or an error code with the task's `err` set. With nothing to write, it writes
 *     nothing and calls hst_explain_no_data. In either case an earlier file stays as it was.
 * (3) The stream may be a slow pipe, so it releases the catalog before it writes there.
 */
#pragma once

#include "query/task/task.h"

struct hst_exporter {
    const char *name;
    const char *endings; /* Of the files that -o gives this format: ".db .sqlite". May be NULL. */
    const char *options; /* Those of `export` that are not for every format: "base new", or NULL. */

    const char *const *keys; /* Its own keys of --where, if not those of trace events. */

    /* It has one of these. A failed write shows on the stream, and the command reports it. */
    int (*write)(struct hst_task *task, FILE *stream);
    int (*write_file)(struct hst_task *task, const char *path);
};

/* Ends with NULL. */
extern const struct hst_exporter *const hst_exporters[];
