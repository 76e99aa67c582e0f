/*
 * Writes a made-up fleet's stores into the current folder, through the real writer.
 *
 *     mixed SEED PERIODS   runs with all that a store can hold, from 2026-03-28 on. A second call
 *                          with more periods continues them; they end after MIXED_PERIODS.
 *     week FIRST NODES     one store of nodes with 20 ops each, and a week of hour rows. Prints the
 *                          calls of op.0 on each day, and their p99, worked out from exact values.
 */
#include "store/base/numbers.h"
#include "store/file/store.h"
#include "store/model/histogram.h"
#include "store/upkeep/upkeep.h"

#include <inttypes.h>
#include <stdio.h>

enum { MIXED_RUNS = 9, MIXED_PERIODS = 160, WEEK_OPS = 20, WEEK_CALLS = 100, DAYS = 7 };

#define MIXED_START (1774656000 * HST_SECOND) /* Europe's clocks change a day later. */
#define WEEK_START (1772409600 * HST_SECOND)  /* Monday, 2026-03-02. */

struct recording {
    struct hst_store *store;
    struct hst_run run;
    struct hst_snapshot snapshot;
    struct hst_slice slice;
    int64_t sequence;
    uint64_t random;
    int64_t totals[32];
};

static struct hst_error err;

static void check(bool is_fine)
{
    if (!is_fine) {
        fprintf(stderr, "simulated_fleet: %s\n", err.message);
        exit(1);
    }
}

static int64_t below(struct recording *r, int64_t limit)
{
    r->random = r->random * 6364136223846793005U + 1442695040888963407U;
    return (int64_t)(r->random >> 33) % limit;
}

static struct hst_store *begin(const char *path)
{
    struct hst_store *store;
    struct hst_writer_options options = {.create = true, .max_bytes = 64 * HST_GIB};
    check(hst_store_open_writer(path, &options, &store, &err) == 0);
    check(hst_store_begin(store, HST_MINUTE, &err) == 0);
    return store;
}

static void finish(struct hst_store *store)
{
    check(hst_store_end(store, 0, &err) == 0);
    check(hst_upkeep_all(store, &(struct hst_upkeep_options){.only_rollups = true}, &err) == 0);
    hst_store_close(store);
}

static void commit(struct recording *r, bool closes_period)
{
    r->snapshot.run = r->run;
    r->snapshot.sequence = ++r->sequence;
    r->snapshot.slice = r->slice;
    r->snapshot.closes_period = closes_period;
    check(hst_store_add(r->store, &r->snapshot, &err) == 0);
    hst_snapshot_free(&r->snapshot);
}

/* Each duration stands for `weight` calls. */
static void add_op(struct recording *r, struct hst_op_row row, const int64_t *durations_ns,
                   size_t count, int64_t weight)
{
    static struct hst_histogram histogram;
    static struct hst_buffer blob;
    hst_histogram_clear(&histogram);
    hst_buffer_clear(&blob);
    for (size_t i = 0; i < count; i++) {
        check(hst_histogram_add(&histogram, durations_ns[i], weight) == 0);
        row.calls += weight;
        row.count += weight;
        row.total_ns = hst_add(row.total_ns, hst_saturate((hst_int128)durations_ns[i] * weight));
        struct hst_optional id = {(int64_t)r->random, i % 2};
        hst_op_row_offer(&row, &(struct hst_slow_call){durations_ns[i],
                                                       r->slice.start_ns + below(r, 1 << 30),
                                                       id.present ? id : (struct hst_optional){0}});
    }
    hst_histogram_encode(&histogram, &blob);
    row.min_ns = histogram.min;
    row.max_ns = histogram.max;
    row.histogram = count ? hst_arena_copy(&r->snapshot.arena, blob.data, blob.size) : NULL;
    row.histogram_size = blob.size;
    check(!row.calls || hst_array_push(&r->snapshot.ops, row));
}

/* clang-format off */
static const struct {
    struct hst_series series;
    int64_t born, ends;
} mixed[] = {
    {{1, HST_OP, .name = "request.serve", .labels = "{}"}, 1, 0},
    {{2, HST_OP, HST_KIND_COMM, "kv.send", .labels = "{\"peer\":\"a\"}"}, 1, 70},
    {{3, HST_OP, HST_KIND_COMM, "kv.send", .labels = "{\"peer\":\"b\",\"role\":\"own\"}"}, 23, 0},
    {{4, HST_OP, .name = "it's \\ a {name} $1 (x|y) [é]\t'); DROP--", .labels = "{\"k'\":\"\"}"}, 5, 0},
    {{5, HST_OP, .name = "idle*", .labels = "{\"k'\":\"a\\u000ab%_\"}"}, 1, 0},
    {{6, HST_COUNTER, .name = "kv.bytes", .labels = "{\"peer\":\"a\"}", .unit = "bytes"}, 1, 41},
    {{7, HST_COUNTER, .name = "kv.bytes", .labels = "{\"peer\":\"a\"}", .unit = "bytes"}, 44, 0},
    {{8, HST_COUNTER, .name = "seldom", .labels = "{}", .help = "Moves now and then."}, 1, 0},
    {{9, HST_COUNTER, .name = "huge", .labels = "{}"}, 1, 0},
    {{10, HST_COUNTER, .name = HST_LOST_SERIES, .labels = "{\"cause\":\"ring_full\"}"}, 30, 0},
    {{11, HST_GAUGE, .name = "queue.depth", .labels = "{\"peer\":\"a\"}"}, 1, 90},
    {{12, HST_GAUGE, .name = "queue.depth", .labels = "{\"peer\":\"b\"}"}, 9, 0},
    {{13, HST_GAUGE, .name = "extreme", .labels = "{}"}, 1, 0},
    {{14, HST_PMU_COUNT, .name = "cycles", .labels = "{}", .status = "ok"}, 1, 0},
    {{15, HST_PMU_COUNT, .name = "instructions", .labels = "{}", .status = "ok"}, 1, 0},
    {{16, HST_PMU_COUNT, .name = "power/energy/", .labels = "{\"scale\":\"2.3e-10\"}",
      .unit = "Joules", .status = "ok", .detail = "counts the whole socket"}, 12, 120},
    {{17, HST_PMU_COUNT, .name = "branches", .labels = "{}", .status = "denied",
      .detail = "not allowed"}, 1, 0},
};
/* clang-format on */

static void add_mixed_op(struct recording *r, uint32_t number, int slowness)
{
    for (int outcome = 0; number != 5 && outcome < HST_OUTCOMES; outcome++) {
        int64_t durations_ns[12];
        size_t count = !outcome ? below(r, 12) : below(r, 9) == 0;
        for (size_t i = 0; i < count; i++)
            durations_ns[i] = (1000 + below(r, 900)) * slowness << below(r, 2) * 9;
        struct hst_op_row row = {number, outcome, .calls = below(r, 20) == 0};
        add_op(r, row, durations_ns, count, number == 3 && below(r, 9) == 0 ? 70000 : 1);
    }
}

static void add_mixed_row(struct recording *r, const struct hst_series *series)
{
    uint32_t number = series->number;
    int64_t duration_ns = r->slice.duration_ns;
    if (series->type == HST_COUNTER && below(r, number < 8 ? 2 : 25) == 0) {
        int64_t delta = number == 9 ? INT64_MAX / 3 * 2 : 1 + below(r, 1000000);
        r->totals[number] = hst_add(r->totals[number], delta);
        check(hst_array_push(&r->snapshot.counters,
                             (struct hst_counter_row){number, delta, r->totals[number]}));
    } else if (series->type == HST_GAUGE) {
        double scale = number != 13 ? 0.1 : below(r, 2) ? -1e300 : 1e-300;
        double mean = (double)below(r, 1000) * scale;
        double reach = scale < 0 ? -scale : scale;
        check(hst_array_push(&r->snapshot.gauges,
                             (struct hst_gauge_row){number, mean + reach, mean - reach, mean,
                                                    mean + 3 * reach, duration_ns}));
    } else if (series->type == HST_PMU_COUNT && number != 17) {
        int64_t running_ns = number == 15 ? duration_ns / 7 * below(r, 7) : duration_ns;
        check(hst_array_push(&r->snapshot.pmu_counts,
                             (struct hst_pmu_row){number, running_ns ? below(r, 1 << 30) : 0,
                                                  duration_ns, running_ns}));
    }
}

static void add_mixed_period(struct recording *r, int slowness)
{
    static const int64_t seconds[] = {10, 10, 10, 20, 20, 20, 600, 600, 3600, 7200};
    int64_t length_ns = seconds[below(r, HST_LENGTH(seconds))] * HST_SECOND;
    struct hst_slice *slice = &r->slice;
    slice->last_period = ++slice->period;
    slice->start_ns = slice->end_ns;
    slice->end_ns = hst_floor_to(slice->start_ns, length_ns) + length_ns + below(r, 100000);
    slice->duration_ns = slice->end_ns - slice->start_ns + below(r, 1000);
    for (size_t i = 0; i < HST_LENGTH(mixed); i++) {
        const struct hst_series *series = &mixed[i].series;
        if (slice->period < mixed[i].born || (mixed[i].ends && slice->period > mixed[i].ends))
            continue;
        check(slice->period > mixed[i].born || hst_snapshot_declare(&r->snapshot, series) == 0);
        check(slice->period != mixed[i].ends ||
              hst_array_push(&r->snapshot.ended_series, series->number));
        if (series->type == HST_OP)
            add_mixed_op(r, series->number, slowness);
        else
            add_mixed_row(r, series);
    }
    struct hst_incident stall = {HST_INCIDENT_STALL, "main\tloop", slice->start_ns, 7,
                                 .duration_ns = hst_present(HST_SECOND)};
    check(below(r, 60) || hst_array_push(&r->snapshot.incidents, stall));
    commit(r, true);
}

/* Run 3 is the slow one, 4 has its clock set back, 5 dies, and 6 never ends. */
static void write_mixed_run(struct hst_store *store, int number, int64_t seed, int64_t periods)
{
    char node[16];
    char labels[96];
    struct recording r = {.store = store, .random = (uint64_t)(seed * 1000 + number) * 2654435761U};
    snprintf(node, sizeof(node), "node%d", number % 6);
    snprintf(labels, sizeof(labels), "{\"rank\":\"%d\",\"release\":\"%s\"%s}", number,
             number % 2 ? "new" : "old", number > 6 ? ",\"role\":\"decode\"" : "");
    r.run = (struct hst_run){.node = node,
                             .pid = 100 + number,
                             .program = "serve",
                             .labels = labels,
                             .start_ns = MIXED_START + (number > 6 ? 3 * HST_DAY : 0) +
                                         below(&r, 20000) * HST_SECOND,
                             .period_ns = 10 * HST_SECOND};
    snprintf(r.run.id, sizeof(r.run.id), "%x%015" PRIx64, number, r.random >> 4);
    r.slice.end_ns = r.run.start_ns;
    while (r.slice.period < HST_MIN(periods, MIXED_PERIODS)) {
        add_mixed_period(&r, number == 3 ? 9 : 1);
        if (below(&r, 70) == 0) {
            r.slice.generation++;
            memset(r.totals, 0, sizeof(r.totals));
        }
        r.slice.end_ns -= number == 4 && r.slice.period == 100 ? 5 * HST_HOUR : 0;
    }
    if (periods < MIXED_PERIODS || number == 6)
        return;
    r.run.state = number == 5 ? HST_DIED : HST_EXITED;
    *(number == 5 ? &r.run.ending.signal : &r.run.ending.exit_status) = hst_present(number);
    r.run.ending.damage = number == 5 ? "its last period" : NULL;
    r.slice.last_period = ++r.slice.period;
    commit(&r, false);
}

static void write_mixed(int64_t seed, int64_t periods)
{
    for (int file = 0; file < 3; file++) {
        char path[16];
        snprintf(path, sizeof(path), "%d.db", file);
        struct hst_store *store = begin(path);
        for (int number = file; number < MIXED_RUNS; number += 3)
            write_mixed_run(store, number, seed, periods);
        finish(store);
    }
}

/* How many calls of op.0 took each whole number of microseconds, on each day. */
static int64_t exact[DAYS][4096];

static void add_week_hour(struct recording *r, int hour)
{
    r->slice = (struct hst_slice){HST_TIER_HOUR,
                                  hour * 360 + 1,
                                  hour * 360 + 360,
                                  .start_ns = WEEK_START + hour * HST_HOUR,
                                  .end_ns = WEEK_START + (hour + 1) * HST_HOUR,
                                  .duration_ns = HST_HOUR};
    for (uint32_t op = 0; op < WEEK_OPS; op++) {
        char name[16];
        snprintf(name, sizeof(name), "op.%u", op);
        struct hst_series series = {op + 1, HST_OP, .name = name, .labels = "{}"};
        check(hour || hst_snapshot_declare(&r->snapshot, &series) == 0);
        int64_t durations_ns[WEEK_CALLS];
        int64_t weight = 1 + below(r, 50);
        for (size_t i = 0; i < WEEK_CALLS; i++) {
            int64_t us = 200 + hour / 24 * 20 + below(r, 40) * below(r, 40) * below(r, 3);
            durations_ns[i] = us * HST_US * (op + 1);
            exact[hour / 24][us] += op ? 0 : weight;
        }
        add_op(r, (struct hst_op_row){.series = op + 1}, durations_ns, WEEK_CALLS, weight);
    }
    commit(r, true);
}

static void print_exact(void)
{
    for (int day = 0; day < DAYS; day++) {
        int64_t calls = 0;
        for (size_t us = 0; us < HST_LENGTH(exact[day]); us++)
            calls += exact[day][us];
        int64_t us = 0;
        for (int64_t seen = exact[day][0]; seen * 100 < calls * 99;)
            seen += exact[day][++us];
        printf("%" PRId64 " %" PRId64 "\n", calls, us * HST_US);
    }
}

static void write_week(int64_t first, int64_t nodes)
{
    for (int64_t number = first; number < first + nodes; number++) {
        char node[32];
        char path[32];
        snprintf(node, sizeof(node), "node%" PRId64, number);
        snprintf(path, sizeof(path), "%" PRId64 ".db", first + (number - first) / 10 * 10);
        struct recording r = {.store = begin(path), .random = (uint64_t)number * 2654435761U};
        r.run = (struct hst_run){.node = node,
                                 .pid = 100,
                                 .program = "serve",
                                 .labels = "{\"release\":\"2.4.1\"}",
                                 .start_ns = WEEK_START,
                                 .period_ns = 10 * HST_SECOND};
        snprintf(r.run.id, sizeof(r.run.id), "%016" PRIx64, r.random);
        for (int hour = 0; hour < DAYS * 24; hour++)
            add_week_hour(&r, hour);
        r.run.state = HST_EXITED;
        r.slice.period = ++r.slice.last_period;
        commit(&r, false);
        finish(r.store);
    }
    print_exact();
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    (strcmp(argv[1], "week") == 0 ? write_week : write_mixed)(strtoll(argv[2], NULL, 10),
                                                              strtoll(argv[3], NULL, 10));
    return 0;
}
