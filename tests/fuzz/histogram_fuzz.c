/* A blob that is accepted gives percentiles in order, and survives being written again. */
#include "store/model/histogram.h"
#include "tests/fuzz/fuzz.h"

static void check_accepted(const struct hst_histogram *histogram)
{
    struct hst_buffer blob = {0};
    struct hst_histogram again = {0};
    hst_histogram_encode(histogram, &blob);
    REQUIRE(hst_histogram_merge_blob(&again, blob.data, blob.size) == 0);
    REQUIRE(again.count == histogram->count);
    REQUIRE(again.min == histogram->min && again.max == histogram->max);

    int64_t before = histogram->min;
    for (int64_t percentile = 0; percentile <= 100 * HST_PERCENT; percentile += 10 * HST_PERCENT) {
        int64_t value = hst_histogram_percentile(histogram, percentile);
        REQUIRE(value >= before && value <= histogram->max);
        REQUIRE(value == hst_histogram_percentile(&again, percentile));
        before = value;
    }
    REQUIRE(before == histogram->max);
    hst_histogram_free(&again);
    hst_buffer_free(&blob);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct hst_histogram histogram = {0};
    if (hst_histogram_merge_blob(&histogram, data, size) == 0)
        check_accepted(&histogram);
    hst_histogram_free(&histogram);
    return 0;
}
