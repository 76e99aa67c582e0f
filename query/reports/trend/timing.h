/* Scanning the series of a trend, of any type, into one row of time buckets. */
#pragma once

#include "query/analysis/survey.h"
#include "query/output/chart.h"

enum { HST_TREND_TYPES = 4, HST_TREND_BUCKETS_MAX = 100000, HST_TREND_VALUES_MAX = 10000000 };

/* The series of one type. */
struct hst_trend_source {
    enum hst_series_type type;
    struct hst_stats stats; /* None if the type is not wanted. */
    struct hst_survey survey;
    struct hst_scan scan;
};

/*
 * For sources that were surveyed, and of which one has runs: chooses --every if it was not given,
 * fills each `scan`, and gives the chart its buckets, with none left out.
 */
int hst_scan_trend(struct hst_task *task, struct hst_trend_source sources[HST_TREND_TYPES],
                   struct hst_chart *chart);
