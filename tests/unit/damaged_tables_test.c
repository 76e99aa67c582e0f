/* Damage to the tables that list a segment's series must not yield a row of an unknown series. */
#include "tests/unit/own_segment.h"

static struct hst_view dead; /* A copy, with one counter, and one op that has a call and a span. */
static uint32_t counter_index, op_index;

static uint32_t first_index(enum hst_series_type type)
{
    uint32_t index = 0;
    assert_non_null(hst_view_next_record(&dead, type, &index));
    return index;
}

static int record(void **state UNUSED)
{
    start_segment(0, false);
    hst_counter_add(hst_counter_get("items", NULL), 7);
    hst_op *op = hst_op_get("op", NULL);
    hst_op_record(op, 100, HST_OK);
    hst_span span = hst_begin(op);

    dead = (struct hst_view){.size = segment->ready};
    dead.header = aligned_alloc(HST_ALIGNMENT, dead.size);
    assert_non_null(dead.header);
    memcpy(dead.header, segment->header, dead.size);
    dead.header->tallies[HST_LOST_CRASH_SAFETY] = 0; /* Which is counted, as it has no file. */
    hst_end(span, HST_OK);
    counter_index = first_index(HST_COUNTER);
    op_index = first_index(HST_OP);
    return 0;
}

static int stop(void **state)
{
    free(dead.header);
    return stop_segment(state);
}

static uint32_t *listing(enum hst_series_type type, uint32_t index)
{
    return hst_view_entry(&dead, dead.header->series_pages[type], index, sizeof(uint32_t));
}

static void recover(void)
{
    hst_harvest_start(&harvest, dead, HST_OWNER_DEAD, 0, 0);
    assert_int_equal(hst_harvest_other(&harvest, "/live", hst_now(), &snapshot), 0);
}

static void a_highest_index_that_is_too_low_costs_nothing(void **state UNUSED)
{
    memset(dead.header->highest_indexes, 0, sizeof(dead.header->highest_indexes));
    recover();
    assert_int_equal(snapshot.series.count, 2);
    assert_int_equal(snapshot.counters.count, 1);
    assert_int_equal(snapshot.counters.items[0].delta, 7);
    assert_int_equal(snapshot.ops.count, 1);
    assert_int_equal(snapshot.open_spans.count, 1);
}

static void index_zero_names_no_series(void **state UNUSED)
{
    *listing(HST_OP, 0) = *listing(HST_OP, op_index);
    *listing(HST_OP, op_index) = 0;
    hst_view_thread(&dead, 0)->stack[0].fields = 0;
    recover();
    assert_int_equal(snapshot.series.count, 1);
    assert_int_equal(snapshot.open_spans.count, 0);
}

static void a_series_that_is_listed_under_another_type_is_left_out(void **state UNUSED)
{
    uint32_t counter = *listing(HST_COUNTER, counter_index);
    *listing(HST_COUNTER, counter_index) = *listing(HST_OP, op_index);
    *listing(HST_OP, op_index) = counter;
    recover();
    assert_int_equal(harvest.damaged_series, 2);
    assert_int_equal(snapshot.series.count, 0);
    assert_int_equal(snapshot.counters.count + snapshot.ops.count + snapshot.open_spans.count, 0);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, record, stop)
    const struct CMUnitTest tests[] = {
        TEST(a_highest_index_that_is_too_low_costs_nothing),
        TEST(index_zero_names_no_series),
        TEST(a_series_that_is_listed_under_another_type_is_left_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
