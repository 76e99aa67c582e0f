/* What the reports that take --by and --every share. */
#pragma once

#include "query/task/task.h"

/* A report that makes its rows from the cells of one scan. */
struct hst_cell_report {
    enum hst_series_type type;
    const char *what; /* For "found no ...". */
    bool with_slowest;
    bool with_histograms;
    bool needs_timed_call;        /* An op that has none in any cell is left out. */
    bool is_by_series_and_period; /* In place of the task's grouping. */
    int (*prepare)(const struct hst_scan *scan,
                   const void *context); /* Before the rows, or NULL. */
    void (*put_rows)(struct hst_task *task, const struct hst_cell *cell, const void *context);
    const void *context;
};

/* Declares the columns of --by and --every, then `own`. Rows are ordered by those first ones. */
void hst_declare_columns(struct hst_task *task, const struct hst_column *own);
/* Adds to the default order of the rows. */
void hst_order_by(struct hst_task *task, const char *columns);
/* The value of one key of --by, which is NULL where it is absent. */
void hst_put_key(struct hst_task *task, const char *key, const char *value);
/* Each starts a row with the values for the columns of --by and --every. */
void hst_put_group(struct hst_task *task, const char *const *keys, int64_t bucket_ns);
void hst_put_group_of(struct hst_task *task, const struct hst_subject *subject, int64_t time_ns);

/* On open stores: scans, puts the rows, and notes what they cover or why there are none. */
int hst_report_cells(struct hst_task *task, const struct hst_cell_report *report);
/* The whole of a report that has its command's columns, in this order within each group. */
int hst_run_cell_report(struct hst_task *task, const struct hst_cell_report *report,
                        const char *order);
void hst_note_coverage(struct hst_task *task, const struct hst_coverage *coverage);
/* The part of that which warns of losses. */
void hst_note_losses(struct hst_task *task, const struct hst_coverage *coverage);
/* A scan whose coverage has what the chosen runs lost in the window. */
int hst_scan_losses(struct hst_task *task, const struct hst_filter *filter, struct hst_scan *out);
