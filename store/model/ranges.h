/* A set of a run's periods, as ranges that are in order and do not touch. All zeros is empty. */
#pragma once

#include "store/base/array.h"

#include <stdint.h>

struct hst_period_range {
    int64_t first, last; /* From 1, and below INT64_MAX. */
};

typedef HST_ARRAY(struct hst_period_range) hst_period_set;

/* The earliest range that shares a period with this one, or NULL. */
const struct hst_period_range *hst_periods_meet(const hst_period_set *set,
                                                struct hst_period_range range);
bool hst_periods_hold(const hst_period_set *set, struct hst_period_range range);
/* False if out of memory. */
bool hst_periods_add(hst_period_set *set, struct hst_period_range range);
