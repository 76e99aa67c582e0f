/*
 * The ways in which a task's answer gets out. Reports hand theirs over, and never see a stream.
 *
 * (1) The stores are released first, since the reader of the output may be slow.
 * (2) A command that calls none of these has its result printed when it returns.
 */
#pragma once

#include "query/output/chart.h"
#include "query/output/destination.h"
#include "query/task/task.h"

/* Sorts and cuts the result as was asked. */
int hst_arrange_result(struct hst_task *task);
/* Arranges the result, and shows it now. */
int hst_show_result(struct hst_task *task);
int hst_show_chart(struct hst_task *task, const struct hst_chart *chart);

struct hst_titled_result {
    const char *title; /* Or NULL. */
    const struct hst_result *result;
};

/* Several tables, one below the other, for the formats that people read. */
int hst_show_tables(struct hst_task *task, const struct hst_titled_result *tables, size_t count);

/* Whether the output is a table on a terminal, and so can be redrawn. */
bool hst_can_show_live(const struct hst_task *task);
/* Until the user quits, calls `fill` for a new result and a line above it, and draws them. */
int hst_show_live(struct hst_task *task, int64_t interval_ns,
                  int (*fill)(struct hst_task *task, struct hst_buffer *title));

/* What those share: opens -o, or else standard output, for that many rows. */
int hst_open_output(struct hst_task *task, size_t rows, struct hst_destination *out);
