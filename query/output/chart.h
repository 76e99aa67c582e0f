/*
 * Bar charts over time, for a terminal.
 *
 * (1) A bucket with no value has no bar and a broken axis, so it is never taken for 0.
 * (2) Where buckets share a column, it shows the highest, so that no spike is lost.
 */
#pragma once

#include "query/output/result.h"

#include <stdio.h>

struct hst_chart_mark {
    size_t bucket;
    const char *text;
};

struct hst_chart_line {
    const char *title;
    enum hst_style style;
    size_t scale;         /* Lines in a row that have the same number are drawn to one scale. */
    const double *values; /* One for each bucket. NAN is a gap. */
    const struct hst_chart_mark *marks; /* In order, and at most one a bucket. */
    size_t mark_count;
};

struct hst_chart {
    int64_t every_ns;
    HST_ARRAY(int64_t) starts_ns; /* Of the buckets. */
    HST_ARRAY(struct hst_chart_line) lines;
};

/* Fits the terminal, or COLUMNS. Colours are for a terminal alone. False if out of memory. */
bool hst_print_chart(const struct hst_chart *chart, FILE *stream);
