#include "store/model/trace_block.h"
#include "tests/unit/trace_support.h"

#include <stdio.h>

static struct hst_snapshot snapshot;
static hst_trace_events decoded;

static int clean_up(void **state)
{
    (void)state;
    hst_snapshot_free(&snapshot);
    hst_array_free(&decoded);
    return 0;
}

static struct hst_block_row pack(const struct hst_trace_event *events, size_t count)
{
    struct hst_block_builder builder = {0};
    for (size_t i = 0; i < count; i++)
        hst_block_add(&builder, &events[i]);
    assert_int_equal(hst_block_finish(&builder, &snapshot), 0);
    hst_block_builder_free(&builder);
    return snapshot.blocks.items[snapshot.blocks.count - 1];
}

static struct hst_block_row assert_comes_back(const struct hst_trace_event *events, size_t count)
{
    struct hst_block_row block = pack(events, count);
    assert_int_equal(hst_block_decode(block.data, block.size, &decoded), 0);
    assert_int_equal(decoded.count, count);
    for (size_t i = 0; i < count; i++)
        assert_same_event(&decoded.items[i], &events[i]);
    return block;
}

static const struct hst_trace_event mixed[] = {
    {.series = 1, .tid = 7, .start_ns = 100, .duration_ns = 50, .depth = 2},
    {.series = 2, .type = HST_EVENT_INSTANT, .scope = HST_SCOPE_GLOBAL, .start_ns = -5},
    {.series = 1, .type = HST_EVENT_UNFINISHED, .start_tick = 999, .end_tick = 513},
    {.series = 3, .type = HST_EVENT_POINT, .value = -0.1, .category = "v8"},
    {.series = 3, .type = HST_EVENT_SIZE, .value = 1e300},
    {.series = 4, .type = HST_EVENT_PUSH, .value = 3},
    {.series = 5, .type = HST_EVENT_FLOW_END, .id_text = "340282366920938463463374607431768211455"},
    {.series = 1, .type = HST_EVENT_UNFINISHED, .duration_ns = 900, .args = ""},
    {.series = 6,
     .outcome = HST_FAIL,
     .depth = HST_DEPTH_UNKNOWN,
     .duration_ns = 7,
     .device = {0, true},
     .stream = {-1, true},
     .correlation = {INT64_MIN, true},
     .args = "{\"a\":[007,0,0.050,1e-9,18446744073709551616,{\"é\":null}]}"},
    {.series = UINT32_MAX, .is_async = true, .id = {-1, true}, .duration_ns = 8},
};

static void every_type_of_event_comes_back(void **state)
{
    (void)state;
    struct hst_block_row block = assert_comes_back(mixed, HST_LENGTH(mixed));
    assert_int_equal(block.first_ns, -5);
    assert_int_equal(block.last_ns, 900);
}

static void durations_are_those_of_finished_spans(void **state)
{
    (void)state;
    struct hst_block_row block = pack(mixed, HST_LENGTH(mixed));
    hst_span_durations spans = {0};
    assert_int_equal(hst_block_decode_durations(block.data, block.size, &spans), 0);
    assert_int_equal(spans.count, 3);
    assert_int_equal(spans.items[0].duration_ns, 50);
    assert_int_equal(spans.items[1].outcome, HST_FAIL);
    assert_int_equal(spans.items[2].series, UINT32_MAX);
    hst_array_free(&spans);
}

static void texts_can_be_left_packed(void **state)
{
    (void)state;
    struct hst_block_row block = pack(mixed, HST_LENGTH(mixed));
    assert_int_equal(hst_block_decode_without_texts(block.data, block.size, &decoded), 0);
    for (size_t i = 0; i < HST_LENGTH(mixed); i++) {
        struct hst_trace_event bare = mixed[i];
        bare.category = bare.id_text = bare.args = NULL;
        assert_same_event(&decoded.items[i], &bare);
    }
}

static const char *random_text(uint64_t *seed)
{
    char text[40] = "";
    for (size_t i = next_random(seed) % sizeof(text); i--;)
        text[i] = "00199a"[next_random(seed) % 6];
    return next_random(seed) % 3 ? hst_arena_text(&snapshot.arena, text) : NULL;
}

static void random_extremes_come_back(void **state)
{
    (void)state;
    static struct hst_trace_event events[3000];
    uint64_t seed = 1;
    for (size_t i = 0; i < HST_LENGTH(events); i++) {
        struct hst_trace_event *event = &events[i];
        event->type = next_random(&seed) % HST_EVENT_TYPES;
        event->depth = next_random(&seed);
        event->tid = (int64_t)next_random(&seed);
        event->start_ns = (int64_t)next_random(&seed);
        event->duration_ns = (int64_t)(next_random(&seed) >> (1 + i % 63));
        event->stream = (struct hst_optional){(int64_t)next_random(&seed), i % 3};
        event->value = hst_event_has_value(event) ? (double)(event->tid >> i % 64) / 4 : 0;
        event->args = random_text(&seed);
        event->id_text = random_text(&seed);
    }
    assert_comes_back(events, HST_LENGTH(events));
}

static void spans_are_small_and_so_are_args_of_one_shape(void **state)
{
    (void)state;
    static struct hst_trace_event events[HST_BLOCK_EVENTS_MAX];
    uint64_t seed = 2;
    int64_t now = 1700000000 * HST_SECOND;
    for (size_t i = 0; i < HST_LENGTH(events); i++) {
        events[i] = (struct hst_trace_event){
            .series = next_random(&seed) % 200,
            .tid = 4242,
            .start_ns = now + (int64_t)(next_random(&seed) % 300),
            .duration_ns = (int64_t)(next_random(&seed) % 50000),
        };
        now = hst_event_end_ns(&events[i]);
    }
    size_t plain = assert_comes_back(events, HST_LENGTH(events)).size;
    assert_in_range(plain, 1, 6 * HST_LENGTH(events));

    /* The size holds one byte of chance, and the running number none. */
    for (size_t i = 0; i < HST_LENGTH(events); i++)
        events[i].args = hst_arena_printf(&snapshot.arena, "{\"request\":%zu,\"size\":%d}",
                                          90000000 + i, (int)(next_random(&seed) % 256));
    assert_in_range(assert_comes_back(events, HST_LENGTH(events)).size - plain, 1,
                    2 * HST_LENGTH(events));
}

static void long_texts_fill_a_block_early(void **state)
{
    (void)state;
    char *text = hst_arena_alloc(&snapshot.arena, HST_EVENT_TEXT_MAX + 1);
    memset(text, '0', HST_EVENT_TEXT_MAX);
    struct hst_block_builder builder = {0};
    while (!hst_block_is_full(&builder))
        hst_block_add(&builder,
                      &(struct hst_trace_event){.category = text, .id_text = text, .args = text});
    assert_int_equal(hst_block_finish(&builder, &snapshot), 0);
    hst_block_builder_free(&builder);
    struct hst_block_row block = snapshot.blocks.items[0];
    assert_int_equal(hst_block_decode(block.data, block.size, &decoded), 0);
    assert_int_equal(decoded.count, 2);
    assert_string_equal(decoded.items[1].args, text);
}

static void a_cut_or_changed_block_never_gives_other_events(void **state)
{
    (void)state;
    struct hst_block_row block = pack(mixed, HST_LENGTH(mixed));
    uint8_t *bytes = hst_arena_copy(&snapshot.arena, block.data, block.size);
    for (size_t at = 0; at < block.size; at++) {
        assert_int_equal(hst_block_decode(bytes, at, &decoded), HST_EFORMAT);
        bytes[at] ^= 0x14;
        bool was_read = hst_block_decode(bytes, block.size, &decoded) == 0;
        for (size_t i = 0; was_read && i < HST_LENGTH(mixed); i++)
            assert_same_event(&decoded.items[i], &mixed[i]);
        bytes[at] ^= 0x14;
    }
    assert_int_equal(hst_block_decode(bytes, block.size + 1, &decoded), HST_EFORMAT);
}

static void plain_spans_come_back_from_batches_at_each_length_of_a_varint(void **state)
{
    (void)state;
    enum { COUNT = 3 * 62, BATCH = 50 };
    struct hst_plain_event plain[COUNT];
    for (int i = 0; i < COUNT; i++) {
        int64_t edge = (INT64_C(1) << i / 3) + i % 3 - 1;
        plain[i] = (struct hst_plain_event){.start_ns = i % 2 ? edge : -edge,
                                            .duration_ns = edge,
                                            .id = i % 4 ? 0 : edge,
                                            .series = (uint32_t)edge,
                                            .outcome = i % HST_OUTCOMES,
                                            .depth = (uint8_t)(7 * i),
                                            .is_async = i % 7 == 0,
                                            .has_id = i % 4 == 0};
    }
    struct hst_block_builder builder = {0};
    for (int i = 0; i < COUNT; i += BATCH)
        hst_block_add_plain(&builder, 100 + i / BATCH, plain + i, HST_MIN(BATCH, COUNT - i));
    assert_int_equal(hst_block_finish(&builder, &snapshot), 0);
    hst_block_builder_free(&builder);

    const struct hst_block_row *block = &snapshot.blocks.items[0];
    assert_int_equal(block->first_ns, -(INT64_C(1) << 61));
    assert_int_equal(block->last_ns, (INT64_C(1) << 62) + 2);
    assert_int_equal(hst_block_decode(block->data, block->size, &decoded), 0);
    assert_int_equal(decoded.count, COUNT);
    for (int i = 0; i < COUNT; i++)
        assert_same_event(&decoded.items[i], &(struct hst_trace_event){
                                                 .series = plain[i].series,
                                                 .outcome = plain[i].outcome,
                                                 .depth = plain[i].depth,
                                                 .is_async = plain[i].is_async,
                                                 .tid = 100 + i / BATCH,
                                                 .start_ns = plain[i].start_ns,
                                                 .duration_ns = plain[i].duration_ns,
                                                 .id = {plain[i].id, plain[i].has_id},
                                             });
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(every_type_of_event_comes_back, clean_up),
        cmocka_unit_test_teardown(durations_are_those_of_finished_spans, clean_up),
        cmocka_unit_test_teardown(texts_can_be_left_packed, clean_up),
        cmocka_unit_test_teardown(random_extremes_come_back, clean_up),
        cmocka_unit_test_teardown(plain_spans_come_back_from_batches_at_each_length_of_a_varint,
                                  clean_up),
        cmocka_unit_test_teardown(spans_are_small_and_so_are_args_of_one_shape, clean_up),
        cmocka_unit_test_teardown(long_texts_fill_a_block_early, clean_up),
        cmocka_unit_test_teardown(a_cut_or_changed_block_never_gives_other_events, clean_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
