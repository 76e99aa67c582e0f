/* The map, buffers, varints and the arena. */
#include "store/base/arena.h"
#include "store/base/bytes.h"
#include "store/base/map.h"
#include "tests/unit/basics.h"

static void a_map_agrees_with_an_array_through_puts_and_removals(void **state UNUSED)
{
    enum { KEYS = 300 };
    char keys[KEYS][16];
    bool is_in[KEYS] = {0};
    for (int i = 0; i < KEYS; i++)
        snprintf(keys[i], sizeof(keys[i]), "%0*d", i % 12, i);
    struct hst_map map = {0};
    size_t count = 0;
    for (int round = 0; round < 50000; round++) {
        int64_t i = random_below(KEYS);
        size_t size = strlen(keys[i]);
        assert_ptr_equal(hst_map_get(&map, keys[i], size), is_in[i] ? &is_in[i] : NULL);
        count -= is_in[i];
        hst_map_remove(&map, keys[i], size);
        if ((is_in[i] = random_below(3)))
            assert_true(hst_map_put(&map, keys[i], size, &is_in[i]));
        count += is_in[i];
        assert_int_equal(map.count, count);
    }
    hst_map_free(&map);
}

static void varints_are_leb128_at_every_width(void **state UNUSED)
{
    struct hst_buffer out = {0};
    hst_buffer_add_varint(&out, 300);
    assert_memory_equal(out.data, "\xac\x02", 2);
    for (unsigned bits = 1; bits <= 64; bits++) {
        uint64_t value = UINT64_MAX >> (64 - bits);
        hst_buffer_clear(&out);
        hst_buffer_add_varint(&out, value);
        assert_int_equal(out.size, (bits + 6) / 7);
        struct hst_reader reader = hst_reader_of(out.data, out.size);
        assert_int_equal(hst_read_varint(&reader), value);
        assert_true(!reader.failed && reader.at == reader.end);
        assert_int_equal(hst_unzigzag(hst_zigzag(value)), value);
    }
    assert_int_equal(hst_zigzag((uint64_t)-2), 3);
    hst_buffer_free(&out);
}

static void a_varint_that_is_cut_or_too_large_fails(void **state UNUSED)
{
    const char *const bad[] = {"", "\x80", "\xff\xff\xff\xff\xff\xff\xff\xff\xff\x02",
                               "\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80\x01"};
    for (size_t i = 0; i < HST_LENGTH(bad); i++) {
        struct hst_reader reader = hst_reader_of(bad[i], strlen(bad[i]));
        assert_int_equal(hst_read_varint(&reader), 0);
        assert_true(reader.failed);
    }
}

static void a_buffer_prints_text_of_any_length(void **state UNUSED)
{
    struct hst_buffer out = {0};
    for (int width = 1; width <= 200; width++)
        hst_buffer_printf(&out, "%*d", width, 7);
    assert_int_equal(strlen(hst_buffer_text(&out)), 200 * 201 / 2);
    hst_buffer_free(&out);
}

static void a_buffers_failure_sticks_until_it_is_cleared(void **state UNUSED)
{
    struct hst_buffer out = {0};
    hst_buffer_add_text(&out, "before");
    assert_null(hst_buffer_room(&out, SIZE_MAX));
    hst_buffer_add_text(&out, "after");
    assert_string_equal(hst_buffer_text(&out), "");
    hst_buffer_clear(&out);
    hst_buffer_add_text(&out, "again");
    assert_string_equal(hst_buffer_text(&out), "again");
    hst_buffer_free(&out);
}

static void arena_blocks_are_zeroed_aligned_and_apart(void **state UNUSED)
{
    enum { BLOCKS = 200 };
    struct hst_arena arena = {0};
    uint8_t *blocks[BLOCKS];
    size_t sizes[BLOCKS];
    for (int i = 0; i < BLOCKS; i++) {
        sizes[i] = 1 + (size_t)random_below(i % 10 ? 2000 : 50000);
        blocks[i] = hst_arena_alloc(&arena, sizes[i]);
        assert_int_equal((uintptr_t)blocks[i] % _Alignof(hst_int128), 0);
        assert_true(blocks[i][0] == 0 && blocks[i][sizes[i] - 1] == 0);
        memset(blocks[i], i + 1, sizes[i]);
    }
    for (int i = 0; i < BLOCKS; i++)
        assert_true(blocks[i][0] == i + 1 && blocks[i][sizes[i] - 1] == i + 1);
    assert_false(arena.failed);
    assert_null(hst_arena_alloc(&arena, SIZE_MAX));
    assert_true(arena.failed);
    hst_arena_free(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_map_agrees_with_an_array_through_puts_and_removals),
        cmocka_unit_test(varints_are_leb128_at_every_width),
        cmocka_unit_test(a_varint_that_is_cut_or_too_large_fails),
        cmocka_unit_test(a_buffer_prints_text_of_any_length),
        cmocka_unit_test(a_buffers_failure_sticks_until_it_is_cleared),
        cmocka_unit_test(arena_blocks_are_zeroed_aligned_and_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
