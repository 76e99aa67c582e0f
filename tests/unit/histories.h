/* Seeded random histories, and holding one store's answers against another's. */
#pragma once

#include "store/compact/compact.h"
#include "store/copy/merge.h"
#include "store/read/profile.h"
#include "store/read/verify.h"
#include "tests/unit/sample_store.h"

#include <math.h>
#include <time.h>

/* The ages that a store keeps. What is left out is kept for good. */
#define KEEP(share, ns) .keep_ns[HST_SHARE_##share] = {ns, true}

enum { LIVE_SERIES = 14 };

/* A run whose series come and go, with resets, periods of any length and steps of the clock. */
struct history {
    struct test_run run;
    uint32_t series[LIVE_SERIES]; /* 0 where there is none. */
    bool steps_clock;
};

static inline void add_random_row(struct test_run *run, enum hst_series_type type, uint32_t series)
{
    double level = (double)random_below(1000);
    if (type == HST_GAUGE) {
        add_gauge(run, series, level, level - 7, level + 0.3, level + 9);
    } else if (type == HST_COUNTER) {
        add_count(run, series, 1 + random_below(1000));
    } else if (type == HST_PMU_COUNT) {
        struct hst_pmu_row row = {series, random_below(1000), 900, 300 * random_below(4)};
        assert_true(hst_array_push(&run->snapshot.pmu_counts, row));
    } else if (type == HST_PMU_SAMPLE) {
        static const uint32_t stacks[][2] = {{0, 1}, {1, 2}, {0, 2}, {2, 0}};
        while (run->snapshot.frames.count < 3)
            assert_true(hst_array_push(&run->snapshot.frames,
                                       (struct hst_frame){&"xyz"[run->snapshot.frames.count],
                                                          "/app", "ab", random_below(3)}));
        for (int64_t i = random_below(8); i >= 0; i--)
            assert_true(hst_array_push(
                &run->snapshot.samples,
                (struct hst_sample_row){series, random_below(3), stacks[random_below(4)],
                                        1 + random_below(2), 1, 1 + random_below(99)}));
    } else {
        for (enum hst_outcome outcome = HST_OK; outcome <= HST_EMPTY;
             outcome += 1 + random_below(3))
            add_calls(run, series, outcome,
                      DURATIONS(random_below(9) - 1, random_below(1 << 20), 1 << 20));
    }
}

static inline void add_random_period(struct history *history)
{
    static const int64_t longest_ns[] = {HST_SECOND,      20 * HST_SECOND, 20 * HST_SECOND,
                                         20 * HST_SECOND, 20 * HST_MINUTE, 3 * HST_HOUR};
    struct test_run *run = &history->run;
    for (int i = 0; i < LIVE_SERIES; i++) {
        enum hst_series_type type = i % (HST_PMU_SAMPLE + 1);
        uint32_t *series = &history->series[i];
        if (!*series && run->series + 1 < TEST_SERIES_MAX && !random_below(3))
            *series = declare(run, type, hst_type_names[type], &"abc=1"[i / 5]);
        if (*series && (type == HST_GAUGE || random_below(3)))
            add_random_row(run, type, *series);
        if (*series && !random_below(40)) {
            release(run, *series);
            *series = 0;
        }
    }
    struct hst_block_builder builder = {0};
    hst_block_add(&builder, &(struct hst_trace_event){.series = 1, .start_ns = run->now_ns});
    assert_int_equal(hst_block_finish(&builder, &run->snapshot), 0);
    hst_block_builder_free(&builder);
    close_period(run, 1 + random_below(longest_ns[random_below(HST_LENGTH(longest_ns))]));
    if (!random_below(30))
        reset_totals(run);
    if (history->steps_clock && !random_below(20))
        run->now_ns -= random_below(random_below(2) ? HST_MINUTE : HST_HOUR);
}

static inline struct history start_history(const char *path, const char *node)
{
    struct hst_run run = {.node = node, .start_ns = T0 + 12 * HST_HOUR + random_below(HST_HOUR)};
    return (struct history){start_run(path, run), .steps_clock = random_below(2)};
}

static inline void grow(struct history *history, int64_t periods)
{
    while (periods-- > 0)
        add_random_period(history);
}

static inline struct hst_store *open_writer(const char *path, int64_t max_bytes)
{
    struct hst_store *store;
    struct hst_writer_options options = {
        .create = true, .max_bytes = max_bytes, .is_private = true};
    assert_ok(hst_store_open_writer(path, &options, &store, &err));
    return store;
}

static inline struct hst_holdings compact(const char *path, struct hst_policy policy,
                                          int64_t now_ns)
{
    struct hst_store *store = open_writer(path, 0);
    struct hst_holdings after;
    policy.max_bytes = policy.max_bytes ?: HST_GIB;
    assert_ok(hst_compact(store, &policy, now_ns, &after, &err));
    hst_store_close(store);
    return after;
}

/* A new target has a small cap, and so short transactions. Gives a bit for each verdict. */
static inline unsigned merge_window(const char *from, const char *to,
                                    const struct hst_merge_window *window)
{
    struct hst_catalog catalog = open_catalog(from);
    struct hst_store *target = open_writer(to, HST_MIB / 4);
    struct hst_merge *merge;
    unsigned verdicts = 0;
    assert_ok(hst_merge_start(target, &merge, &err));
    hst_array_each (run, &catalog.runs) {
        struct hst_merge_outcome outcome;
        assert_ok(hst_merge_run(merge, catalog.open_store, (*run)->run.id, window, &outcome, &err));
        verdicts |= 1U << outcome.verdict;
    }
    assert_ok(hst_merge_finish(merge, 0, &err));
    hst_store_close(target);
    hst_catalog_close(&catalog);
    return verdicts;
}

#define merge(from, to) merge_window(from, to, NULL)

/* The first column of the first row. */
static inline int64_t number_in(const char *path, const char *sql)
{
    sqlite3 *db;
    sqlite3_stmt *row;
    assert_int_equal(sqlite3_open_v2(path, &db, SQLITE_OPEN_READONLY, NULL), SQLITE_OK);
    if (sqlite3_prepare_v2(db, sql, -1, &row, NULL) != SQLITE_OK || sqlite3_step(row) != SQLITE_ROW)
        fail_now("%s: %s", sql, sqlite3_errmsg(db));
    int64_t number = sqlite3_column_int64(row, 0);
    sqlite3_finalize(row);
    sqlite3_close(db);
    return number;
}

static inline void assert_sound(const char *path)
{
    struct hst_store *store;
    struct hst_verification results[HST_VERIFICATIONS];
    assert_ok(hst_store_open_reader(path, &store, &err));
    assert_ok(hst_store_verify(store, results, &err));
    hst_store_close(store);
    for (size_t i = 0; i < HST_VERIFICATIONS; i++)
        assert_string_equal(results[i].first_fault, "");
}

/* All that a cell says: as text where it is exact, and one number that is subject to rounding. */
struct spelt_cell {
    struct hst_buffer text;
    double mean;
};

typedef HST_ARRAY(struct spelt_cell) answer;

static inline void spell_op(struct hst_buffer *out, const struct hst_op_cell *op)
{
    for (int outcome = 0; outcome < HST_OUTCOMES; outcome++)
        hst_buffer_printf(out, " %" PRId64, (int64_t)op->calls[outcome]);
    struct hst_buffer blob = {0};
    hst_histogram_encode(&op->timed, &blob);
    hst_buffer_printf(out, " %" PRId64 " %" PRIx64, (int64_t)op->total_ns,
                      hst_hash(hst_buffer_text(&blob), blob.size));
    hst_buffer_free(&blob);
    for (const struct hst_cell_call *at = op->slowest; at < op->slowest + op->slowest_count; at++)
        hst_buffer_printf(out, " %" PRId64 "@%" PRId64 "#%" PRId64 ":%s:%d", at->call.duration_ns,
                          at->call.time_ns, at->call.id.value, at->run->id, at->outcome);
}

/* A sum of a hash for each unit of weight, so that the order of the stacks does not matter. */
static inline uint64_t digest_of(const struct hst_profile *profile, const struct hst_cell *cell)
{
    uint64_t digest = 0;
    hst_array_each (each, &profile->sums) {
        const struct hst_profile_sum *sum = *each;
        uint64_t hash = sum->address * 7 + (uint64_t)sum->thread->tid;
        for (const struct hst_call *call = sum->call; call; call = call->caller)
            hash = hst_hash((uint64_t[]){hash, call->from, strlen(call->function->name)}, 24);
        digest += sum->cell == cell ? hash * (uint64_t)sum->weight : 0;
    }
    return digest;
}

static inline struct spelt_cell spell_cell(const struct hst_cell *cell,
                                           const struct question *question,
                                           const struct hst_profile *profile)
{
    struct spelt_cell out = {0};
    struct hst_buffer *text = &out.text;
    hst_buffer_printf(
        text, "%s %s %s at %" PRId64 " for %" PRId64 ":", cell->name, cell->labels ?: "",
        !question->ungrouped && question->by[0] && cell->keys[0] ? cell->keys[0] : "-",
        cell->time_ns, cell->covered_ns);
    if (question->type == HST_COUNTER) {
        hst_buffer_printf(text, " %" PRId64 " %" PRId64, (int64_t)cell->counter->delta,
                          cell->counter->total);
    } else if (question->type == HST_GAUGE) {
        hst_buffer_printf(text, " %g %g %g", cell->gauge->last, cell->gauge->min, cell->gauge->max);
        out.mean = cell->gauge->mean;
    } else if (question->type == HST_PMU_COUNT) {
        hst_buffer_printf(text, " %" PRId64 " %" PRId64 " %" PRId64, (int64_t)cell->pmu->enabled_ns,
                          (int64_t)cell->pmu->running_ns, (int64_t)cell->pmu->unmeasured_ns);
        out.mean = (double)cell->pmu->estimate;
    } else if (question->type == HST_OP) {
        spell_op(text, cell->op);
    } else {
        hst_buffer_printf(text, " %" PRIx64, digest_of(profile, cell));
    }
    hst_buffer_text(text);
    return out;
}

static inline int compare_spelt(const void *left, const void *right)
{
    return strcmp((const char *)((const struct spelt_cell *)left)->text.data,
                  (const char *)((const struct spelt_cell *)right)->text.data);
}

static inline answer answer_to(struct hst_catalog *catalog, struct question question)
{
    struct hst_profile profile = {.by_thread = true, .by_address = true};
    question.profile = &profile;
    struct hst_scan scan = ask_question(catalog, question);
    answer out = {0};
    hst_array_each (cell, &scan.cells)
        assert_true(hst_array_push(&out, spell_cell(*cell, &question, &profile)));
    struct spelt_cell coverage = {0};
    hst_buffer_printf(&coverage.text, "%" PRId64 " periods of %" PRId64 " runs",
                      scan.coverage.periods, scan.coverage.runs);
    hst_buffer_text(&coverage.text);
    assert_true(hst_array_push(&out, coverage));
    hst_array_sort(&out, compare_spelt);
    hst_scan_free(&scan);
    hst_profile_free(&profile);
    return out;
}

static inline void assert_same_answer(struct hst_catalog *expected_from,
                                      struct hst_catalog *found_from, struct question question)
{
    answer expected = answer_to(expected_from, question);
    answer found = answer_to(found_from, question);
    for (size_t i = 0; i < expected.count && i < found.count; i++) {
        assert_string_equal(found.items[i].text.data, expected.items[i].text.data);
        assert_true(fabs(found.items[i].mean - expected.items[i].mean) <= 1e-7);
        hst_buffer_free(&found.items[i].text);
        hst_buffer_free(&expected.items[i].text);
    }
    assert_int_equal(found.count, expected.count);
    hst_array_free(&expected);
    hst_array_free(&found);
}

/* Any question that a store can answer whose finest slices are of this length. */
static inline struct question random_question(int64_t grain_ns)
{
    static const char *const keys[] = {NULL, NULL, "node", "run", "abc", "outcome", "period"};
    static const int64_t everies_ns[] = {0, 0, 7 * HST_SECOND, HST_MINUTE, HST_HOUR, HST_DAY};
    struct question question = {.type = random_below(HST_PMU_SAMPLE + 1)};
    question.by[0] = keys[random_below((int64_t)HST_LENGTH(keys) - (grain_ns > 1))];
    question.ungrouped = grain_ns == 1 && question.type == HST_COUNTER && !random_below(3);
    question.every_ns = everies_ns[random_below(HST_LENGTH(everies_ns))];
    question.every_ns = question.every_ns ? HST_MAX(question.every_ns, grain_ns) : 0;
    int64_t since_ns = T0 + random_below(36 * HST_HOUR);
    if (random_below(3))
        question.since_ns = hst_floor_to(since_ns, grain_ns);
    if (random_below(3))
        question.until_ns = hst_floor_to(since_ns + random_below(HST_DAY), grain_ns) + grain_ns;
    return question;
}

/* Closes both. */
static inline void assert_same_answers(struct hst_catalog expected, struct hst_catalog found,
                                       int64_t grain_ns, int questions)
{
    for (enum hst_series_type type = 0; type <= HST_PMU_SAMPLE; type++)
        assert_same_answer(&expected, &found, (struct question){.type = type});
    while (questions-- > 0)
        assert_same_answer(&expected, &found, random_question(grain_ns));
    hst_catalog_close(&expected);
    hst_catalog_close(&found);
}

static inline void remove_store(const char *path)
{
    static const char *const suffixes[] = {"", "-wal", "-shm", "-lock"};
    for (size_t i = 0; i < HST_LENGTH(suffixes); i++) {
        char name[PATH_MAX];
        snprintf(name, sizeof(name), "%s%s", path, suffixes[i]);
        unlink(name);
    }
}

static inline void set_zone(const char *zone)
{
    setenv("TZ", zone, 1);
    tzset();
}
