/*
 * A format of `hindstat export` is one file and one row of the table below.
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

/* A row stands for hst_exporter_NAME, and has what follows that name in the help. */
/* clang-format off */
#define HST_EXPORTERS(ROW)                                                                         \
    ROW(chrome, "      trace events and counters, for Perfetto, speedscope or `hindstat import`")  \
    ROW(ftrace, "      the same as systrace text, with each virtual track as a core")              \
    ROW(lanes, "       JSON: for each track, its spans in order")                                  \
    ROW(folded, "      a line for each sampled stack, with its weight")                            \
    ROW(flamegraph, "  those stacks as one SVG that can be searched and zoomed")                   \
    ROW(prometheus, "  totals, levels and histograms, for node_exporter's textfile collector")     \
    ROW(sqlite, "      one sealed store, safe to copy and to read on read-only media")
/* clang-format on */

/* In that order, then NULL. */
extern const struct hst_exporter *const hst_exporters[];
