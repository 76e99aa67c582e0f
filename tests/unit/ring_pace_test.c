/* Who looks after a ring that fills. The test plays the flusher, so no step depends on time. */
#include "tests/unit/own_segment.h"

enum { SLOTS = 1024, SIXTEENTH = SLOTS / 16 };

static hst_op *op;

static void start(bool keeps_all_spans)
{
    start_segment(SLOTS, keeps_all_spans);
    hst_harvest_start(&harvest, hst_segment_view(segment), HST_OWNER_SELF, 0, 0);
    op = hst_op_get("op", NULL);
    hst_live.wake_word = 0;
}

static void make_spans(int count)
{
    for (int i = 0; i < count; i++)
        hst_end(hst_begin(op), HST_OK);
}

static void drain(void)
{
    assert_int_equal(hst_harvest_rings(&harvest, 1, &snapshot), 0);
}

static void a_writer_wakes_the_flusher_only_if_that_is_late(void **state UNUSED)
{
    start(true);
    for (int turn = 0; turn < 10; turn++) {
        make_spans(4 * SIXTEENTH);
        drain();
    }
    make_spans(6 * SIXTEENTH - 1);
    assert_false(hst_live.wake_word);
    make_spans(1);
    assert_true(hst_live.wake_word);
}

static void a_ring_that_only_incidents_keep_wakes_nobody(void **state UNUSED)
{
    start(false);
    make_spans(3 * SLOTS);
    assert_false(hst_live.wake_word);
}

static void the_flusher_plans_to_be_back_when_a_quarter_is_full(void **state UNUSED)
{
    start(true);
    make_spans(1);
    drain();
    uint64_t before = hst_now();
    hst_self->slot->ring_drained_at = before - HST_SECOND;
    make_spans(SIXTEENTH);
    drain();
    uint64_t taken = hst_now() - before;
    assert_in_range(harvest.rings_due - before, 4 * HST_SECOND, 4 * HST_SECOND + 5 * taken);
}

static void blocks_are_due_for_a_commit_before_half_of_their_ring_is_used(void **state UNUSED)
{
    start(true);
    for (int commit = 0; commit < 3; commit++) {
        make_spans(7 * SIXTEENTH - 1);
        drain();
        assert_false(harvest.has_unsaved_ring);
        make_spans(1);
        drain();
        assert_true(harvest.has_unsaved_ring);
        assert_int_equal(hst_harvest_seal(&harvest, NULL, &snapshot), 0);
    }
}

static void the_count_of_spans_survives_the_wrap_of_the_count_of_slots(void **state UNUSED)
{
    start(true);
    make_spans(1);
    struct hst_thread_slot *slot = hst_self->slot;
    for (uint32_t short_by = 1; short_by < 5; short_by++) {
        slot->ring_head = UINT32_MAX - 200 - short_by;
        for (int i = 0; i < 100; i++) {
            hst_end(hst_begin_id(op, 1), HST_OK);
            make_spans(1);
        }
        assert_int_equal(slot->ring_head, UINT64_C(200) << 32 | (99 - short_by));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(a_writer_wakes_the_flusher_only_if_that_is_late, stop_segment),
        cmocka_unit_test_teardown(a_ring_that_only_incidents_keep_wakes_nobody, stop_segment),
        cmocka_unit_test_teardown(the_flusher_plans_to_be_back_when_a_quarter_is_full,
                                  stop_segment),
        cmocka_unit_test_teardown(blocks_are_due_for_a_commit_before_half_of_their_ring_is_used,
                                  stop_segment),
        cmocka_unit_test_teardown(the_count_of_spans_survives_the_wrap_of_the_count_of_slots,
                                  stop_segment),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
