/* The kernel's list of symbols and JIT maps, on files that are written here. */
#include "recorder/sources/pmu/jit_map.h"
#include "recorder/sources/pmu/kernel_symbols.h"
#include "recorder/sources/pmu/spaces.h"
#include "tests/unit/basics.h"

#include <inttypes.h>

static void write_file(const char *path, const char *mode, const char *text)
{
    FILE *file = fopen(path, mode);
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static void assert_in_kernel(const char *symbols, uint64_t address, const char *function,
                             const char *module)
{
    struct hst_kernel_symbols kernel = {0};
    struct hst_arena arena = {0};
    write_file("kallsyms", "we", symbols);
    hst_kernel_symbols_read(&kernel, "kallsyms");
    struct hst_frame frame = hst_kernel_describe(&kernel, address, &arena);
    assert_string_equal(frame.function, function);
    assert_string_equal(frame.module, module);
    assert_int_equal(frame.address, function[0] ? 0 : address);
    hst_arena_free(&arena);
    hst_listing_free(&kernel.listing);
}

static void a_kernel_function_ends_at_the_next_symbol_or_in_a_hole(void **state UNUSED)
{
    static const char symbols[] = "0000000000000000 A percpu_start\n"
                                  "ffffffff81000000 D data_here_too\n"
                                  "ffffffff81000000 T first\n"
                                  "ffffffff81000000 T alias\n"
                                  "ffffffff81000100 t second\n"
                                  "ffffffff81000200 R table\n"
                                  "ffffffffc0900000 t late\t[xfs]\n"
                                  "ffffffffc0100000 t early\t[ext4]\n";
    assert_in_kernel(symbols, 0xffffffff80ffffff, "", "[kernel]");
    assert_in_kernel(symbols, 0xffffffff810000ff, "first", "[kernel]");
    assert_in_kernel(symbols, 0xffffffff81000100, "second", "[kernel]");
    assert_in_kernel(symbols, 0xffffffff81000200, "", "[kernel]");
    assert_in_kernel(symbols, 0xffffffffc0100040, "early", "[ext4]");
    assert_in_kernel(symbols, 0xffffffffc0500000, "", "[kernel]");
    assert_in_kernel(symbols, 0xffffffffc0900040, "late", "[xfs]");
}

static void hidden_addresses_name_nothing(void **state UNUSED)
{
    assert_in_kernel("0000000000000000 T first\n0000000000000000 T second\n", 8, "", "[kernel]");
}

static struct hst_jit_map map;
static char map_path[64];

static int name_map(void **state UNUSED)
{
    snprintf(map_path, sizeof(map_path), "/tmp/perf-%d.map", getpid());
    unlink(map_path);
    return 0;
}

static int remove_map(void **state UNUSED)
{
    hst_jit_map_free(&map);
    return unlink(map_path);
}

static const char *generated_at(uint64_t address)
{
    hst_jit_map_update(&map, getpid(), 64 * HST_KIB);
    return hst_listing_find(&map.listing, address) ?: "";
}

static void a_map_is_followed_as_it_grows_and_when_it_is_written_anew(void **state UNUSED)
{
    write_file(map_path, "we",
               "noise\n2000 10 a b\xff\r\n0x0000000000001000 0x0010 java\n3000 10 ha");
    assert_string_equal(generated_at(0x200f), "a b?");
    assert_string_equal(generated_at(0x2010), "");
    assert_string_equal(generated_at(0x1000), "java");
    assert_string_equal(generated_at(0x3000), "");
    write_file(map_path, "ae", "lf\n1ff8 10 reused\n");
    assert_string_equal(generated_at(0x3000), "half");
    assert_string_equal(generated_at(0x2000), "reused");
    assert_string_equal(generated_at(0x200f), "");

    struct hst_buffer longer = {0};
    hst_buffer_printf(&longer, "5000 10 %020000d\n6000 10 after\n", 0);
    write_file(map_path, "we", hst_buffer_text(&longer));
    hst_buffer_free(&longer);
    assert_in_range(strlen(generated_at(0x5000)), 4000, 4096);
    assert_string_equal(generated_at(0x6000), "after");
    assert_string_equal(generated_at(0x3000), "");
}

static void the_latest_line_for_an_address_holds_in_bounded_memory(void **state UNUSED)
{
    enum { SLOTS = 200 };
    int latest[SLOTS] = {0};
    for (int line = 1; line <= 20000;) {
        FILE *file = fopen(map_path, "ae");
        for (int64_t batch = random_below(500); batch >= 0; batch--, line++) {
            int64_t slot = random_below(SLOTS);
            fprintf(file, "%x 10 %d\n", (unsigned)slot * 16, latest[slot] = line);
        }
        fclose(file);
        generated_at(0);
        for (int slot = 0; slot < SLOTS; slot++)
            assert_int_equal(strtol(hst_listing_find(&map.listing, slot * 16 + 5) ?: "", NULL, 10),
                             latest[slot]);
    }
    FILE *file = fopen(map_path, "ae");
    for (unsigned i = 1; i <= 20000; i++)
        fprintf(file, "%x 10 f%u\n", i << 16, i);
    fclose(file);
    assert_string_equal(generated_at(20000 << 16), "f20000");
    assert_in_range(hst_listing_bytes(&map.listing), 1, 65 * HST_KIB);
}

static void a_map_of_another_user_is_not_believed(void **state UNUSED)
{
    write_file(map_path, "we", "1000 10 planted\n");
    if (chown(map_path, 65534, 65534) < 0 || geteuid() == 65534)
        skip_because("only root can give a file away");
    assert_string_equal(generated_at(0x1000), "");
}

static void the_kernels_symbols_take_32_mib_and_the_rest_have_no_name(void **state UNUSED)
{
    enum { NAME_BYTES = 200, SYMBOLS = 40 * HST_MIB / NAME_BYTES };
    const uint64_t first = 0xffffffff81000000;
    FILE *file = fopen("kallsyms", "we");
    for (uint64_t i = 0; i < SYMBOLS; i++)
        fprintf(file, "%" PRIx64 " T %0*d\n", first + 16 * i, NAME_BYTES, 0);
    fclose(file);
    struct hst_kernel_symbols kernel = {0};
    struct hst_arena arena = {0};
    hst_kernel_symbols_read(&kernel, "kallsyms");
    assert_int_equal(
        strlen(hst_kernel_describe(&kernel, first + UINT64_C(8) * SYMBOLS, &arena).function),
        NAME_BYTES);
    assert_string_equal(
        hst_kernel_describe(&kernel, first + UINT64_C(15) * SYMBOLS, &arena).function, "");
    assert_in_range(hst_listing_bytes(&kernel.listing), 20 * HST_MIB, 33 * HST_MIB);
    hst_arena_free(&arena);
    hst_listing_free(&kernel.listing);
}

static void past_64_mib_for_all_processes_earlier_names_are_forgotten(void **state UNUSED)
{
    enum { NAME_BYTES = 1000, FITTING = 2000, LINES = 6000 };
    struct hst_spaces spaces = {.jit_bytes = 60 * HST_MIB}; /* As if others had taken them. */
    struct hst_space space = {.pid = getpid()};
    for (unsigned line = 1; line <= LINES;) {
        FILE *file = fopen(map_path, "ae");
        for (unsigned i = 0; i < FITTING; i++, line++)
            fprintf(file, "%x 10 %0*u\n", line * 16, NAME_BYTES, line);
        fclose(file);
        const char *first = hst_spaces_find_generated(&spaces, &space, 16, UINT64_MAX);
        assert_true(line > FITTING + 1 || first);
        assert_in_range(spaces.jit_bytes, 60 * HST_MIB, 64 * HST_MIB + 2 * HST_KIB);
    }
    assert_null(hst_spaces_find_generated(&spaces, &space, 16, 0));
    assert_non_null(hst_spaces_find_generated(&spaces, &space, UINT64_C(16) * LINES, 0));
    hst_jit_map_free(&space.jit);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(a_kernel_function_ends_at_the_next_symbol_or_in_a_hole),
        scratch_test(hidden_addresses_name_nothing),
        cmocka_unit_test_setup_teardown(a_map_is_followed_as_it_grows_and_when_it_is_written_anew,
                                        name_map, remove_map),
        cmocka_unit_test_setup_teardown(the_latest_line_for_an_address_holds_in_bounded_memory,
                                        name_map, remove_map),
        cmocka_unit_test_setup_teardown(a_map_of_another_user_is_not_believed, name_map,
                                        remove_map),
        scratch_test(the_kernels_symbols_take_32_mib_and_the_rest_have_no_name),
        cmocka_unit_test_setup_teardown(past_64_mib_for_all_processes_earlier_names_are_forgotten,
                                        name_map, remove_map),
    };
    cap_resources(512, 60);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
