/* The bytes of a small store that gives every report something to say. */
#pragma once

#include "tests/fuzz/commands.h"
#include "tests/unit/sample_store.h"

static inline void add_every_sort_of_event(struct test_run *run, uint32_t get, uint32_t hits,
                                           uint32_t depth)
{
    const uint32_t kernel = get + 1;
    const uint32_t launch = get + 2;
    const struct hst_optional one = hst_present(1);
    struct hst_trace_event events[] = {
        {launch, .duration_ns = 5, .depth = 1, .correlation = one, .args = "{\"a\":1}"},
        {get, .duration_ns = 20, .id = one, .category = "net"},
        {kernel, .duration_ns = 40, .device = one, .stream = one, .correlation = one},
        {get + 3, .duration_ns = 9, .is_async = true, .id = hst_present(run->period)},
        {hits, HST_EVENT_INSTANT, .id_text = "0x1"},
        {get + 4, HST_EVENT_PUSH, .value = 2},
        {get + 5, HST_EVENT_POP, .value = 1},
        {hits, HST_EVENT_FLOW_START, .id = one},
        {hits, HST_EVENT_FLOW_END, .id = one},
        {depth, HST_EVENT_POINT, .value = 0.5},
        {get + 6, HST_EVENT_SIZE, .value = 1},
    };
    struct hst_block_builder builder = {0};
    for (size_t i = 0; i < HST_LENGTH(events); i++) {
        events[i].tid = 7;
        events[i].start_ns = run->now_ns + 100 + (int64_t)i;
        hst_block_add(&builder, &events[i]);
    }
    assert_int_equal(hst_block_finish(&builder, &run->snapshot), 0);
    hst_block_builder_free(&builder);
}

static inline void store_full_run(const char *path, int number, enum hst_run_state state)
{
    struct hst_run facts = {.node = &"1234n"[number],
                            .labels = number < 2 ? "{\"release\":\"1\"}" : "{\"release\":\"2\"}",
                            .caller_timed = number == 1};
    snprintf(facts.id, sizeof(facts.id), "%016d", number);
    struct test_run run = start_run(path, facts);
    uint32_t hits = declare(&run, HST_COUNTER, "hits", "peer=a");
    uint32_t depth = declare(&run, HST_GAUGE, "depth", NULL);
    uint32_t faults = declare(&run, HST_PMU_COUNT, "page-faults", NULL);
    uint32_t clock = declare(&run, HST_PMU_SAMPLE, "cpu-clock", NULL);
    add_count(&run, declare(&run, HST_COUNTER, HST_LOST_SERIES, "cause=no_room"), 1);
    uint32_t get = declare(&run, HST_OP, "get", NULL);
    for (size_t i = 0; i < 3; i++) {
        static const enum hst_op_kind kinds[] = {HST_KIND_KERNEL, HST_KIND_API, HST_KIND_COMM};
        uint32_t series = declare(&run, HST_OP, hst_kind_names[kinds[i]], NULL);
        run.snapshot.series.items[series - 1].kind = kinds[i];
    }
    declare(&run, HST_COUNTER, "jobs", "event=push");
    declare(&run, HST_COUNTER, "jobs", "event=pop");
    declare(&run, HST_GAUGE, "heap", "event=size");
    if (facts.caller_timed)
        assert_true(
            hst_array_push(&run.snapshot.processes,
                           (struct hst_virtual_process){1, "2", .name = "chip"}) &&
            hst_array_push(&run.snapshot.tracks,
                           (struct hst_virtual_track){7, 1, "3", "core", .class_name = "cube"}));
    for (int64_t p = 1; p <= 4; p++) {
        int64_t durations_ns[64];
        for (size_t i = 0; i < HST_LENGTH(durations_ns); i++)
            durations_ns[i] = (100 + p + (int64_t)i % 4) << (number == 3);
        add_count(&run, hits, p);
        add_gauge(&run, depth, (double)p, 0, 0.5, 9);
        add_calls(&run, get, HST_OK, durations_ns, HST_LENGTH(durations_ns));
        add_calls(&run, get, HST_FAIL, DURATIONS(-1));
        add_calls(&run, get + 1, HST_OK, DURATIONS(40));
        assert_true(
            hst_array_push(&run.snapshot.pmu_counts, (struct hst_pmu_row){faults, p, 8, 4}));
        add_sample_details(&run, get, clock);
        add_every_sort_of_event(&run, get, hits, depth);
        close_period(&run, 30 * HST_SECOND);
    }
    if ((run.run.state = state) == HST_DIED)
        run.run.ending = (struct hst_ending){.signal = hst_present(9),
                                             .rss_bytes = hst_present(HST_MIB),
                                             .recovered_ns = hst_present(run.now_ns)};
    run.snapshot.slice.period = run.snapshot.slice.last_period = run.period;
    commit_snapshot(&run);
    hst_store_close(run.store);
}

/*
 * Four runs of two minutes from T0, of which the last two wait to be rolled up. Its pages are
 * small, so that little of it is empty and its trees have several levels.
 */
static inline const struct hst_buffer *full_store(void)
{
    static struct hst_buffer bytes;
    if (bytes.size)
        return &bytes;
    enter_own_folder();
    store_full_run("full.db", 0, HST_DIED);
    store_full_run("full.db", 1, HST_EXITED);
    roll_up("full.db");
    store_full_run("full.db", 2, HST_EXITED);
    store_full_run("full.db", 3, HST_RUNNING);
    run_foreign_sql("full.db", "INSERT INTO past_totals VALUES (1, 1, 0, 0, 0);"
                               "PRAGMA page_size = 1024; VACUUM INTO 'small.db'");
    FILE *file = fopen("small.db", "re");
    uint8_t *room = hst_buffer_room(&bytes, HST_MIB);
    REQUIRE(file && room);
    bytes.size = fread(room, 1, HST_MIB, file);
    REQUIRE(feof(file) && fclose(file) == 0);
    return &bytes;
}
