/* Values kept one by one, for exact percentiles. */
#pragma once

#include "store/base/array.h"
#include "store/base/numbers.h"

/* All zeros is an empty sample. */
struct hst_sample {
    HST_ARRAY(int64_t) values;
    size_t settled; /* No value before this place is above one at or after it. */
};

struct hst_sample_summary {
    hst_int128 total;
    int64_t min, max;
};

/* For both, the sample is complete and not empty. */
struct hst_sample_summary hst_sample_summarise(const struct hst_sample *sample);
/* The value at the nearest rank, in time linear in the count. Fastest if percentiles ascend. */
int64_t hst_sample_percentile(struct hst_sample *sample, int64_t percentile);
