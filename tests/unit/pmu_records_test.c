/* The sampler, on rings that are written here to the kernel's layout. */
#include "recorder/sources/pmu/sampler.h"
#include "tests/unit/pmu_support.h"

enum { RING_BYTES = 4096, RINGS = 5, SERIES = 7, PERIOD = 1000 };

static const uint64_t pid_and_tid = 0x7ffffff07ffffff0; /* Beyond any real pid. */

static int set_up(void **state)
{
    struct hst_sampler *sampler = calloc(1, sizeof(*sampler));
    *state = sampler;
    if (!sampler || !hst_array_reserve(&sampler->rings.heap, RINGS))
        return -1;
    sampler->only_pid = (pid_t)(uint32_t)pid_and_tid;
    for (int i = 0; i < RINGS; i++) {
        size_t page = (size_t)getpagesize();
        void *memory = mmap(NULL, page + RING_BYTES, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        struct hst_event_ring ring = {
            .ring = {.control = memory, .data = (uint8_t *)memory + page, .size = RING_BYTES},
            .series = SERIES};
        if (memory == MAP_FAILED || !hst_array_push(&sampler->rings.all, ring))
            return -1;
    }
    return 0;
}

static int tear_down(void **state)
{
    hst_sampler_free(*state);
    free(*state);
    return 0;
}

/* The record's `misc` may be given above the low 16 bits of its type. */
static void put(struct hst_sampler *sampler, int cpu, uint32_t type, const uint64_t *words,
                size_t count)
{
    struct hst_ring *ring = &sampler->rings.all.items[cpu].ring;
    struct perf_event_header header = {.type = type & 0xffff,
                                       .misc = (uint16_t)(PERF_RECORD_MISC_USER | type >> 16),
                                       .size = (uint16_t)(8 + 8 * count)};
    for (size_t i = 0; i <= count; i++) {
        memcpy((uint8_t *)ring->data + ring->control->data_head % RING_BYTES,
               i ? (const void *)&words[i - 1] : &header, 8);
        ring->control->data_head += 8;
    }
}

#define PUT(sampler, cpu, type, ...)                                                               \
    put(sampler, cpu, type, (uint64_t[]){__VA_ARGS__}, HST_LENGTH(((uint64_t[]){__VA_ARGS__})))

static void put_sample(struct hst_sampler *sampler, int cpu, uint64_t time, uint64_t ip)
{
    PUT(sampler, cpu, PERF_RECORD_SAMPLE, ip, pid_and_tid, time, PERIOD, 2, PERF_CONTEXT_USER, ip);
}

static void put_mapping(struct hst_sampler *sampler, int cpu, uint64_t time, uint64_t start,
                        uint64_t size, const char *short_path)
{
    uint64_t path = 0;
    memcpy(&path, short_path, strlen(short_path) + 1);
    PUT(sampler, cpu, PERF_RECORD_MMAP2, pid_and_tid, start, size, 0, 0, 1, 0, 0, path, pid_and_tid,
        time);
}

/*
 * Each row as "samples*module+address ...;", outermost frame first. "(part weight)" comes
 * before it unless it is a plain sample.
 */
static void assert_rows(struct hst_sampler *sampler, const char *expected)
{
    struct hst_snapshot rows = {0};
    struct hst_buffer text = {0};
    assert_int_equal(hst_sampler_poll(sampler), 0);
    assert_int_equal(hst_stacks_add_rows(&sampler->stacks, &rows), 0);
    hst_sampler_commit(sampler);
    hst_array_each (row, &rows.samples) {
        if (row->series != SERIES || row->weight != row->samples * PERIOD)
            hst_buffer_printf(&text, "(%d %d)", (int)row->series - SERIES, (int)row->weight);
        hst_buffer_printf(&text, "%d*", (int)row->samples);
        for (size_t i = 0; i < row->depth; i++) {
            const struct hst_frame *frame = &rows.frames.items[row->stack[i]];
            hst_buffer_printf(&text, "%s+%x%c", frame->module, (unsigned)frame->address,
                              i + 1 < row->depth ? ' ' : ';');
        }
    }
    assert_string_equal(hst_buffer_text(&text), expected);
    hst_buffer_free(&text);
    hst_snapshot_free(&rows);
}

static void records_that_wrap_are_read_whole(void **state)
{
    struct hst_sampler *sampler = *state;
    /* Nine words each, in a ring of 512: the end of the ring falls at every place in a record. */
    for (uint64_t i = 0; i < 1024; i++) {
        PUT(sampler, 0, PERF_RECORD_SAMPLE, 0x10, pid_and_tid, i, PERIOD, 3, PERF_CONTEXT_USER,
            0x10, 0x21);
        if (i % 50 == 0)
            assert_int_equal(hst_sampler_poll(sampler), 0);
    }
    assert_rows(sampler, "1024*+20 +10;");
    assert_int_equal(sampler->rings.all.items[0].ring.control->data_tail, 1024 * 72);
}

static void only_return_addresses_are_moved_back(void **state)
{
    PUT(*state, 0, PERF_RECORD_SAMPLE, 0x10, pid_and_tid, 1, PERIOD, 7, PERF_CONTEXT_KERNEL, 0x10,
        0x20, PERF_CONTEXT_USER, 0x30, 0x40, 0);
    PUT(*state, 0, PERF_RECORD_SAMPLE, 0x50, pid_and_tid, 2, PERIOD, 0);
    assert_rows(*state, "1*+3f +30 [kernel]+1f [kernel]+10;1*+50;");
}

static void a_sample_lies_in_what_was_mapped_at_its_time_on_any_cpu(void **state)
{
    put_mapping(*state, 4, 10, 0x1000, 0x3000, "/no/a");
    put_sample(*state, 0, 20, 0x2008);
    put_mapping(*state, 3, 30, 0x2000, 0x1000, "/no/\xff");
    put_sample(*state, 1, 40, 0x2008);
    put_sample(*state, 4, 41, 0x1004);
    put_sample(*state, 0, 42, 0x3004);
    put_mapping(*state, 2, 50, 0x0, 0x3000, "//anon");
    put_sample(*state, 1, 60, 0x2008);
    assert_rows(*state, "1*/no/a+1008;1*/no/?+8;1*/no/a+4;1*/no/a+2004;1*+2008;");

    put_sample(*state, 2, 70, 0x3004);
    assert_rows(*state, "1*/no/a+2004;");
}

static void modules_that_are_no_longer_mapped_are_freed(void **state)
{
    struct hst_sampler *sampler = *state;
    put_mapping(sampler, 0, 1, 0x1000, 0x1000, "/no/a");
    put_mapping(sampler, 0, 2, 0x1000, 0x1000, "/no/b");
    assert_rows(sampler, "");
    assert_int_equal(sampler->spaces.modules.all.count, 1);

    sampler->only_pid = 0; /* Now it checks whether its processes exist. */
    assert_rows(sampler, "");
    assert_int_equal(sampler->spaces.all.count + sampler->spaces.modules.all.count, 0);
}

static void losses_and_throttles_are_counted(void **state)
{
    struct hst_sampler *sampler = *state;
    PUT(sampler, 0, PERF_RECORD_LOST, 1, 40, pid_and_tid, 1);
    PUT(sampler, 1, PERF_RECORD_LOST, 1, 2, pid_and_tid, 2);
    PUT(sampler, 0, PERF_RECORD_LOST_SAMPLES, 100, pid_and_tid, 2);
    PUT(sampler, 1, PERF_RECORD_THROTTLE, 3, 1, 1, pid_and_tid, 3);
    PUT(sampler, 1, PERF_RECORD_UNTHROTTLE, 4, 1, 1, pid_and_tid, 4);
    PUT(sampler, 2, PERF_RECORD_SAMPLE, 0x10, pid_and_tid, 5, PERIOD,
        1000); /* Its chain is missing. */
    assert_rows(sampler, "");
    assert_int_equal(sampler->lost, 143);
    assert_int_equal(sampler->throttles, 1);
}

/* An entry is from, to, and flags: bit 0 for mispredicted, bit 1 for predicted, then cycles. */
static void branch_records_become_pairs_of_frames(void **state)
{
    struct hst_sampler *sampler = *state;
    sampler->rings.all.items[0].has_branches = true;
    put_mapping(sampler, 0, 1, 0x1000, 0x1000, "/no/a");
    PUT(sampler, 0, PERF_RECORD_SAMPLE, 0x1010, pid_and_tid, 2, PERIOD, 2, PERF_CONTEXT_USER,
        0x1010, 5, 0x1020, 0x1100, 2 | 7 << 4, 0x1020, 0x1100, 1, 0x1030, 0xffff000000000040, 2, 0,
        0x1050, 1, 0x1020, 0x1100, 0);
    assert_rows(sampler, "1*/no/a+10;(1 3)3*/no/a+20 /no/a+100;(2 1)1*/no/a+20 /no/a+100;"
                         "(1 1)1*/no/a+30 [kernel]+40;");
    assert_int_equal(sampler->lost, 0);

    PUT(sampler, 0, PERF_RECORD_SAMPLE, 0x1010, pid_and_tid, 3, PERIOD, 0, 2, 0x1020, 0x1100, 0);
    PUT(sampler, 0, PERF_RECORD_SAMPLE, 0x1010, pid_and_tid, 4, PERIOD, 0);
    assert_rows(sampler, "2*/no/a+10;");
    assert_int_equal(sampler->lost, 2);
}

enum {
    SWITCH_IN = PERF_RECORD_SWITCH,
    BLOCK = PERF_RECORD_SWITCH | PERF_RECORD_MISC_SWITCH_OUT << 16,
    PREEMPT = BLOCK | PERF_RECORD_MISC_SWITCH_OUT_PREEMPT << 16,
};

static struct hst_sampler *timing_waits(void **state)
{
    struct hst_sampler *sampler = *state;
    hst_array_each (ring, &sampler->rings.all)
        ring->role = HST_OFF_CPU;
    return sampler;
}

static void a_wait_ends_on_any_cpu_and_is_blocked_or_preempted(void **state)
{
    struct hst_sampler *sampler = timing_waits(state);
    PUT(sampler, 0, SWITCH_IN, pid_and_tid, 5);
    put_sample(sampler, 0, 9, 0x10);
    PUT(sampler, 0, BLOCK, pid_and_tid, 10);
    PUT(sampler, 3, SWITCH_IN, pid_and_tid, 52);
    put_sample(sampler, 3, 59, 0x20);
    PUT(sampler, 3, PREEMPT, pid_and_tid, 60);
    PUT(sampler, 1, PERF_RECORD_SWITCH_CPU_WIDE, 0, pid_and_tid, 67);
    assert_rows(sampler, "(0 42)1*+10;(1 7)1*+20;");
}

static void no_wait_spans_a_loss_or_follows_an_exit(void **state)
{
    struct hst_sampler *sampler = timing_waits(state);
    PUT(sampler, 0, BLOCK, pid_and_tid, 10);
    PUT(sampler, 0, PERF_RECORD_LOST, 1, 2, pid_and_tid, 20);
    PUT(sampler, 0, SWITCH_IN, pid_and_tid, 30);
    PUT(sampler, 0, PERF_RECORD_EXIT, pid_and_tid, pid_and_tid, 40, pid_and_tid, 40);
    PUT(sampler, 0, BLOCK, pid_and_tid, 50);
    assert_int_equal(hst_sampler_end_period(sampler), 0);
    assert_rows(sampler, "");
    assert_int_equal(sampler->timed.count, 0);
}

static void a_record_of_no_size_does_not_stall_its_ring(void **state)
{
    struct hst_sampler *sampler = *state;
    sampler->rings.all.items[0].ring.control->data_head = 64;
    assert_rows(sampler, "");
    put_sample(sampler, 0, 1, 0x10);
    assert_rows(sampler, "1*+10;");
}

static void too_many_stacks_are_counted_as_lost_while_known_ones_add_up(void **state)
{
    struct hst_sampler *sampler = *state;
    enum { STACKS = 100000 };
    for (uint64_t i = 1; i <= STACKS; i++) {
        put_sample(sampler, 0, i, i);
        if (i % 50 == 0)
            assert_int_equal(hst_sampler_poll(sampler), 0);
    }
    put_sample(sampler, 0, STACKS, 1);
    assert_int_equal(hst_sampler_poll(sampler), 0);
    struct hst_snapshot rows = {0};
    assert_int_equal(hst_stacks_add_rows(&sampler->stacks, &rows), 0);
    assert_in_range(sampler->lost, 1, STACKS - 10000);
    assert_int_equal((uint64_t)samples_in(&rows, NULL) + sampler->lost, STACKS + 1);
    assert_int_equal(rows.samples.items[0].samples, 2);
    hst_snapshot_free(&rows);

    hst_sampler_commit(sampler);
    put_sample(sampler, 0, STACKS, 0xffffff);
    assert_rows(sampler, "1*+ffffff;");
}

static void code_past_16384_mappings_has_no_module(void **state)
{
    struct hst_sampler *sampler = *state;
    enum { MOST = 16384 };
    for (uint64_t i = 1; i <= MOST + 1; i++) {
        put_mapping(sampler, 0, i, i << 12, 0x1000, "/no/a");
        assert_int_equal(hst_sampler_drain(sampler), 0);
    }
    put_sample(sampler, 0, MOST + 2, (MOST << 12) + 0x10);
    put_sample(sampler, 0, MOST + 3, ((MOST + 1) << 12) + 0x10);
    assert_rows(sampler, "1*/no/a+10;1*+4001010;");
}

static void waits_of_more_than_65536_threads_are_counted_as_lost(void **state)
{
    struct hst_sampler *sampler = timing_waits(state);
    for (uint64_t tid = 1; tid <= 65536 + 3; tid++) {
        PUT(sampler, 0, BLOCK, tid << 32 | (uint32_t)pid_and_tid, tid);
        assert_int_equal(hst_sampler_drain(sampler), 0);
    }
    assert_int_equal(sampler->timed.count, 65536);
    assert_int_equal(sampler->lost, 3);
}

static void code_past_16384_files_has_no_module(void **state)
{
    struct hst_sampler *sampler = *state;
    struct hst_mapping mapping = {.start = 0x1000, .end = 0x2000};
    for (uint64_t inode = 1; inode <= 16384 + 1; inode++) {
        struct hst_mapped_file file = {.path = "/no/a", .inode = inode};
        assert_int_equal(hst_spaces_map(&sampler->spaces, sampler->only_pid, mapping, &file), 0);
        if (inode >= 16384) {
            put_sample(sampler, 0, inode, 0x1010);
            assert_int_equal(hst_sampler_drain(sampler), 0);
        }
    }
    assert_rows(sampler, "1*/no/a+10;1*+1010;");
}

static void a_stack_keeps_its_innermost_127_frames(void **state)
{
    struct hst_sampler *sampler = *state;
    enum { HEAD = 6, FRAMES = 200 };
    uint64_t words[HEAD + FRAMES] = {1, pid_and_tid, 1, PERIOD, 1 + FRAMES, PERF_CONTEXT_USER};
    for (uint64_t i = 0; i < FRAMES; i++)
        words[HEAD + i] = i + 1 + (i > 0); /* Frame i + 1, after the step back into its call. */
    put(sampler, 0, PERF_RECORD_SAMPLE, words, HST_LENGTH(words));
    struct hst_buffer expected = {0};
    for (unsigned frame = 127; frame > 0; frame--)
        hst_buffer_printf(&expected, "%s+%x%c", frame == 127 ? "1*" : "", frame,
                          frame > 1 ? ' ' : ';');
    assert_rows(sampler, hst_buffer_text(&expected));
    hst_buffer_free(&expected);
}

/* 0 Hz is no rate. Any file can be mapped in place of an event's ring. */
static void assert_ring_kib(uint64_t hz, size_t bytes_max, size_t kib, const char *detail)
{
    struct hst_event event = {.attr = {.freq = hz > 0, .sample_freq = hz}, .sites.count = 1};
    struct hst_descriptor descriptor = {.fd = memfd_create("ring", MFD_CLOEXEC)};
    event.meter.descriptors.items = &descriptor;
    event.meter.descriptors.count = 1;
    struct hst_rings rings = {0};
    assert_int_equal(hst_rings_add(&rings, &event, bytes_max), 0);
    assert_int_equal(rings.all.count, 1);
    assert_int_equal(rings.all.items[0].ring.size, kib * HST_KIB);
    assert_true(*detail ? strstr(event.detail, detail) != NULL : !*event.detail);
    hst_rings_free(&rings);
    close(descriptor.fd);
}

static void a_ring_grows_with_its_rate_and_shrinks_to_what_may_be_locked(void **state UNUSED)
{
    assert_ring_kib(99, SIZE_MAX, 64, "");
    assert_ring_kib(999, SIZE_MAX, 256, "");
    assert_ring_kib(100000, SIZE_MAX, 512, "");
    assert_ring_kib(0, SIZE_MAX, 4096, "");
    /* The page for its head and tail counts too. */
    assert_ring_kib(999, 256 * HST_KIB, 128, "128 KiB instead of 256");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(records_that_wrap_are_read_whole, set_up, tear_down),
        cmocka_unit_test_setup_teardown(only_return_addresses_are_moved_back, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_sample_lies_in_what_was_mapped_at_its_time_on_any_cpu,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(modules_that_are_no_longer_mapped_are_freed, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(losses_and_throttles_are_counted, set_up, tear_down),
        cmocka_unit_test_setup_teardown(branch_records_become_pairs_of_frames, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_wait_ends_on_any_cpu_and_is_blocked_or_preempted, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(no_wait_spans_a_loss_or_follows_an_exit, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_record_of_no_size_does_not_stall_its_ring, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(too_many_stacks_are_counted_as_lost_while_known_ones_add_up,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(code_past_16384_mappings_has_no_module, set_up, tear_down),
        cmocka_unit_test_setup_teardown(waits_of_more_than_65536_threads_are_counted_as_lost,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(code_past_16384_files_has_no_module, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_stack_keeps_its_innermost_127_frames, set_up, tear_down),
        cmocka_unit_test(a_ring_grows_with_its_rate_and_shrinks_to_what_may_be_locked),
    };
    cap_resources(512, 60);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
