#include "store/model/histogram.h"
#include "tests/unit/basics.h"

#define BLOB(bytes) bytes, sizeof(bytes) - 1

static void buckets_tile_all_63_bits_and_are_narrow(void **state UNUSED)
{
    uint64_t next = 0;
    for (uint32_t bucket = 0; bucket < HST_BUCKETS; bucket++) {
        int64_t lowest = hst_bucket_lowest(bucket);
        int64_t highest = hst_bucket_highest(bucket);
        assert_int_equal(lowest, next);
        assert_int_equal(hst_bucket_of((uint64_t)lowest), bucket);
        assert_int_equal(hst_bucket_of((uint64_t)highest), bucket);
        assert_in_range(highest - lowest + 1, 1, HST_MAX(lowest / 64, 1));
        next = (uint64_t)highest + 1;
    }
    assert_int_equal(next, UINT64_C(1) << 63);
}

static int64_t median_between_extremes(int64_t value)
{
    struct hst_histogram histogram = {0};
    const int64_t values[] = {0, value, INT64_MAX};
    for (size_t i = 0; i < HST_LENGTH(values); i++)
        assert_int_equal(hst_histogram_add(&histogram, values[i], 1), 0);
    int64_t median = hst_histogram_percentile(&histogram, 50 * HST_PERCENT);
    hst_histogram_free(&histogram);
    return median;
}

static void the_error_bound_holds_at_both_ends_of_every_bucket(void **state UNUSED)
{
    for (uint32_t bucket = 0; bucket < HST_BUCKETS; bucket++) {
        const int64_t ends[] = {hst_bucket_lowest(bucket), hst_bucket_highest(bucket)};
        for (size_t i = 0; i < HST_LENGTH(ends); i++)
            assert_in_range(llabs(median_between_extremes(ends[i]) - ends[i]), 0, ends[i] / 128);
    }
}

static void ranks_are_exact_at_any_count(void **state UNUSED)
{
    for (uint64_t scale = 1; scale < INT64_MAX / 1000; scale *= 1000) {
        struct hst_histogram histogram = {0};
        assert_int_equal(hst_histogram_add(&histogram, 10, 999 * scale), 0);
        assert_int_equal(hst_histogram_add(&histogram, 20, scale), 0);
        assert_int_equal(hst_histogram_percentile(&histogram, 999 * HST_PERCENT / 10), 10);
        assert_int_equal(hst_histogram_percentile(&histogram, 999 * HST_PERCENT / 10 + 1), 20);
        hst_histogram_free(&histogram);
    }
}

/* The example of docs/store.md. 200 is in bucket 164, so 158 empty ones follow bucket 5. */
static void the_blob_is_as_documented(void **state UNUSED)
{
    struct hst_histogram histogram = {0};
    struct hst_buffer out = {0};
    assert_int_equal(hst_histogram_add(&histogram, 200, 1), 0);
    assert_int_equal(hst_histogram_add(&histogram, 5, 2), 0);
    hst_histogram_encode(&histogram, &out);
    assert_int_equal(out.size, 8);
    assert_memory_equal(out.data, "\x06\x05\xc3\x01\x04\xbb\x02\x02", 8);
    hst_buffer_free(&out);
    hst_histogram_free(&histogram);
}

static int merged(const char *blob, size_t size)
{
    struct hst_histogram histogram = {0};
    int rc = hst_histogram_merge_blob(&histogram, blob, size);
    hst_histogram_free(&histogram);
    return rc;
}

static void a_damaged_blob_is_refused(void **state UNUSED)
{
    const char whole[] = "\x06\x05\x03\x04\x03\x02"; /* 5, 5 and 8. */
    for (size_t size = 0; size <= sizeof(whole); size++)
        assert_int_equal(merged(whole, size), size == sizeof(whole) - 1 ? 0 : HST_EFORMAT);
    assert_int_equal(merged(BLOB("\x07\x05\x00\x02")), HST_EFORMAT);         /* Its resolution. */
    assert_int_equal(merged(BLOB("\x06\x05\x03\x05\x04")), HST_EFORMAT);     /* Nothing at min. */
    assert_int_equal(merged(BLOB("\x06\x05\x03\x04\x05")), HST_EFORMAT);     /* Nothing at max. */
    assert_int_equal(merged(BLOB("\x06\x05\x03\x04\x7f\x02")), HST_EFORMAT); /* It skips too far. */
    assert_int_equal(merged(BLOB("\x06\xff\xff\xff\xff\xff\xff\xff\xff\x7f\x01\x04")), HST_EFORMAT);
}

/* A harvest that races a writer can see one call, and the extremes of two. */
static void p0_is_the_min_and_p100_the_max_even_of_one_value(void **state UNUSED)
{
    struct hst_histogram histogram = {0};
    assert_int_equal(hst_histogram_merge_blob(&histogram, BLOB("\x06\xc8\x01\x01\x02")), 0);
    assert_int_equal(hst_histogram_percentile(&histogram, 0), 200);
    assert_int_equal(hst_histogram_percentile(&histogram, 100 * HST_PERCENT), 201);
    hst_histogram_free(&histogram);
}

/* Short counts and gaps, and whole steps of small counts, each have a quicker way. */
static void counts_and_gaps_of_any_size_are_added_and_come_back(void **state UNUSED)
{
    static const uint64_t sizes[] = {
        1, 63, 64, 65, UINT32_MAX, UINT64_C(1) << 32, UINT64_C(1) << 55};
    static uint64_t counts[HST_BUCKETS];
    uint32_t last = 3;
    uint64_t total = counts[last] = 1;
    for (uint32_t gap = 0; gap < 70; gap++) {
        last += gap + 1;
        total += counts[last] = sizes[gap % HST_LENGTH(sizes)];
    }
    struct hst_histogram added = {0};
    struct hst_histogram read = {0};
    struct hst_buffer blob = {0};
    for (uint64_t times = 1; times <= 2; times++) {
        assert_int_equal(hst_histogram_add_buckets(&added, counts, 3, hst_bucket_lowest(last)), 0);
        hst_buffer_clear(&blob);
        hst_histogram_clear(&read);
        hst_histogram_encode(&added, &blob);
        assert_int_equal(hst_histogram_merge_blob(&read, blob.data, blob.size), 0);
        assert_true(added.count == (hst_int128)times * total);
        for (uint32_t bucket = 3; bucket <= last; bucket++)
            assert_int_equal(read.buckets[bucket - read.first], times * counts[bucket]);
    }
    hst_histogram_free(&added);
    hst_histogram_free(&read);
    hst_buffer_free(&blob);
}

static void a_cleared_histogram_keeps_nothing(void **state UNUSED)
{
    struct hst_histogram histogram = {0};
    assert_int_equal(hst_histogram_add(&histogram, 20, 1000), 0);
    hst_histogram_clear(&histogram);
    assert_int_equal(hst_histogram_add(&histogram, -1, 1), HST_EINVAL);
    assert_int_equal(hst_histogram_add(&histogram, 10, 1), 0);
    assert_int_equal(hst_histogram_add(&histogram, 30, 2), 0);
    assert_int_equal(hst_histogram_percentile(&histogram, 50 * HST_PERCENT), 30);
    hst_histogram_free(&histogram);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(buckets_tile_all_63_bits_and_are_narrow),
        cmocka_unit_test(the_error_bound_holds_at_both_ends_of_every_bucket),
        cmocka_unit_test(ranks_are_exact_at_any_count),
        cmocka_unit_test(the_blob_is_as_documented),
        cmocka_unit_test(a_damaged_blob_is_refused),
        cmocka_unit_test(p0_is_the_min_and_p100_the_max_even_of_one_value),
        cmocka_unit_test(counts_and_gaps_of_any_size_are_added_and_come_back),
        cmocka_unit_test(a_cleared_histogram_keeps_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
