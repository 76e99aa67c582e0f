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

/* For both, the sample is complete. */
struct hst_sample_summary hst_sample_summarise(const struct hst_sample *sample);
/* Moves the value of that rank, from 0, to its place, with the smaller ones before it, and gives
 * it. That takes time linear in the count, and is fastest if places ascend. */
int64_t hst_sample_at(struct hst_sample *sample, size_t place);
/* Of the nearest rank. */
size_t hst_place_of_percentile(size_t count, int64_t percentile);
