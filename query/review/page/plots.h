/* The drawings of the page. Each appends one <figure>. Their colours come from review.css. */
#pragma once

#include "query/reports/trend/marks.h"

/* The timed calls of one op. */
struct hst_plotted_op {
    const char *name;
    const struct hst_histogram *windows[2]; /* The previous one, or NULL, and this one. */
    struct hst_cells buckets;               /* Of both, in order. */
};

/* What the drawings over time share. */
struct hst_timing {
    struct hst_chart chart;
    int64_t since_ns; /* What is earlier belongs to the previous window. */
    hst_mark_list marks;
};

/* lines.c: as in `trend`, a later bucket that a cell's periods fill at least half of is no gap. */
int64_t hst_plotted_end(const struct hst_plotted_op *op, struct hst_cell *const *cell,
                        const struct hst_chart *chart);
void hst_plot_percentiles(struct hst_buffer *out, const struct hst_plotted_op *op,
                          const struct hst_timing *timing);
void hst_plot_tail(struct hst_buffer *out, const struct hst_plotted_op *op);
/* Lays a tip with each bucket's figures over an open panel. */
void hst_plot_tips(struct hst_buffer *out, const struct hst_plotted_op *op,
                   const struct hst_chart *chart);

/* heat.c */
void hst_plot_heat(struct hst_buffer *out, const struct hst_plotted_op *op,
                   const struct hst_timing *timing);
/* For a window too short for that: a row for each op, with durations across. */
void hst_plot_heat_of_ops(struct hst_buffer *out, const struct hst_plotted_op *ops, size_t count);
