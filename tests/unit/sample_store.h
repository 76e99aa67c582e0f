/* A small store with something in every table. */
#pragma once

#include "store/model/trace_block.h"
#include "store/sql/user_query.h"
#include "tests/unit/stores.h"

static inline void add_sample_details(struct test_run *run, uint32_t op, uint32_t clock)
{
    struct hst_snapshot *snapshot = &run->snapshot;
    static const uint32_t stack[] = {1, 0};
    const struct hst_frame frames[] = {{"work", "/bin/app", "", 32}, {"main", "/bin/app", "", 16}};
    struct hst_sample_row sample = {
        .series = clock, .tid = 7, .stack = stack, .depth = 2, .samples = 2, .weight = 500};
    struct hst_open_span span = {.series = op, .tid = 7, .age_ns = 1000 * run->period};
    struct hst_incident incident = {.kind = HST_INCIDENT_TRIGGER,
                                    .name = "why",
                                    .time_ns = run->now_ns,
                                    .pin_from_ns = run->now_ns,
                                    .pin_to_ns = run->now_ns + 100};
    assert_true(hst_array_push(&snapshot->frames, frames[0]) &&
                hst_array_push(&snapshot->frames, frames[1]) &&
                hst_array_push(&snapshot->samples, sample) &&
                hst_array_push(&snapshot->open_spans, span) &&
                hst_array_push(&snapshot->incidents, incident) &&
                hst_array_push(&snapshot->threads, (struct hst_thread_name){7, "worker"}));

    struct hst_block_builder builder = {0};
    hst_block_add(&builder,
                  &(struct hst_trace_event){
                      .series = op, .tid = 7, .start_ns = run->now_ns, .duration_ns = 30});
    assert_int_equal(hst_block_finish(&builder, snapshot), 0);
    hst_block_builder_free(&builder);
}

/*
 * One run of three periods of 1 s from T0. In period p, `hits` counts p, `depth` is p, `get` has
 * calls of 10p, 20p and 30p ns and an untimed failure, and there is one of each detail.
 */
static inline void store_sample_run(const char *path, const char *node)
{
    struct test_run run =
        start_run(path, (struct hst_run){.node = node, .labels = "{\"role\":\"web\"}"});
    uint32_t hits = declare(&run, HST_COUNTER, "hits", "peer=a");
    run.snapshot.series.items[0].unit = "B";
    uint32_t depth = declare(&run, HST_GAUGE, "depth", NULL);
    uint32_t get = declare(&run, HST_OP, "get", NULL);
    uint32_t faults = declare(&run, HST_PMU_COUNT, "page-faults", NULL);
    uint32_t clock = declare(&run, HST_PMU_SAMPLE, "cpu-clock", NULL);
    uint32_t lost = declare(&run, HST_COUNTER, HST_LOST_SERIES, "cause=no_room");
    add_count(&run, lost, 1);
    for (int64_t p = 1; p <= 3; p++) {
        add_count(&run, hits, p);
        add_gauge(&run, depth, (double)p, 0, 0.5, 9);
        add_calls(&run, get, HST_OK, DURATIONS(10 * p, 20 * p, 30 * p));
        add_calls(&run, get, HST_FAIL, DURATIONS(-1));
        assert_true(
            hst_array_push(&run.snapshot.pmu_counts, (struct hst_pmu_row){faults, p, 8, 4}));
        add_sample_details(&run, get, clock);
        close_period(&run, HST_SECOND);
    }
    end_run(&run);
}

/* Appends the rows of a user's query, as add_row_text does. */
static inline int try_user_sql(struct hst_catalog *catalog, const char *sql, struct hst_buffer *out,
                               struct hst_error *err)
{
    struct hst_user_query query = {0};
    int rc = hst_user_query_start(catalog, sql, &query, err);
    while (rc >= 0 && (rc = hst_user_query_next(&query, err)) > 0)
        add_row_text(out, query.statement);
    hst_user_query_close(&query);
    return rc;
}

#define assert_sql_gives(catalog, sql, expected)                                                   \
    do {                                                                                           \
        struct hst_buffer rows_ = {0};                                                             \
        assert_ok(try_user_sql(catalog, sql, &rows_, &err));                                       \
        assert_string_equal(hst_buffer_text(&rows_), expected);                                    \
        hst_buffer_free(&rows_);                                                                   \
    } while (0)
