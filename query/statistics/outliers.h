/*
 * Finding the members of a group that are worse than the rest, time after time.
 *
 * (1) A member is held against its peers at the same time, so what slows them all accuses nobody.
 * (2) It must lead by more than the others differ among themselves, and in most of its readings.
 */
#pragma once

#include "store/base/array.h"

#include <stdint.h>

enum { HST_READINGS_LEAST = 4 };

struct hst_reading {
    int64_t time_ns; /* Of its stretch. */
    double level;    /* Higher is worse. */
    size_t member;
};

struct hst_outlier {
    size_t member;
    double level, peers_level;
    size_t readings, worse; /* In how many it was above its peers. */
    int64_t since_ns;       /* Of the first of those readings. */
};

typedef HST_ARRAY(struct hst_outlier) hst_outlier_list;

struct hst_outlier_search {
    double assumed_spread; /* Of healthy members' levels. */
    double risk;           /* Of naming any healthy member. */
    bool *is_judged;       /* Is set for each member that has peers, and enough readings. */
    bool has_judged;       /* Likewise, for any. */
};

/* Appends to `out`. False if out of memory. */
bool hst_find_outliers(const struct hst_reading *readings, size_t count,
                       struct hst_outlier_search *search, hst_outlier_list *out);
