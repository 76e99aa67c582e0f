/*
 * Writes a long history through the store's writer and upkeep, as its recorders would have left it.
 * Old stretches go in as the hours and minutes that remain of them; all other rollups are made.
 *
 *     history_bench STORE PROCESSES COUNTERS OPS DAYS HOURS_OF_MINUTES HOURS_OF_FINE CAP
 * TRACE_BYTES
 *
 * It ends half an hour after the last UTC midnight, and prints that time. Processes restart each 7
 * days. Each op has 100 calls a second, lognormal around 100 us times its number from 1.
 */
#include "store/model/histogram.h"
#include "store/upkeep/upkeep.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

enum { CALLS_PER_SECOND = 100, SHAPES = 20, VARIANTS = 3 };

#define SIGMA 0.6
#define PERIOD_NS (10 * HST_SECOND)
#define RESTART_NS (7 * HST_DAY)

static struct hst_error err;
static struct hst_arena arena;
static struct hst_store *store;
static int64_t processes, counters, ops, trace_bytes;
static struct hst_op_row rows[HST_TIER_HOUR + 1][SHAPES][VARIANTS];
static int64_t run_start_ns, sequence;

static int check(int rc)
{
    if (rc < 0) {
        fprintf(stderr, "history_bench: %s\n", *err.message ? err.message : "out of memory");
        exit(1);
    }
    return rc;
}

#define push(array, ...) check(hst_array_push(array, __VA_ARGS__) ? 0 : -1)

static int64_t length_of(enum hst_tier tier)
{
    return tier == HST_TIER_FINE ? PERIOD_NS : hst_tier_lengths_ns[tier];
}

static struct hst_op_row draw_calls(int64_t count, double median_ns)
{
    struct hst_op_row row = {.calls = count, .count = count};
    struct hst_histogram histogram = {0};
    struct hst_buffer blob = {0};
    for (int64_t i = 0; i < count; i++) {
        double normal = sqrt(-2 * log(1 - drand48())) * cos(2 * M_PI * drand48());
        int64_t ns = (int64_t)(median_ns * exp(SIGMA * normal));
        check(hst_histogram_add(&histogram, ns, 1));
        row.total_ns += ns;
        hst_op_row_offer(&row, &(struct hst_slow_call){ns, i * HST_SECOND / CALLS_PER_SECOND,
                                                       hst_present(lrand48())});
    }
    hst_histogram_encode(&histogram, &blob);
    row.min_ns = histogram.min;
    row.max_ns = histogram.max;
    row.histogram = hst_arena_copy(&arena, blob.data, blob.size);
    row.histogram_size = blob.size;
    hst_histogram_free(&histogram);
    hst_buffer_free(&blob);
    return row;
}

static void declare_all(struct hst_snapshot *snapshot)
{
    for (int64_t i = 0; i < ops + counters; i++) {
        char name[32];
        snprintf(name, sizeof(name), "%s.%" PRId64, i < ops ? "op" : "counter", i + 1);
        struct hst_series series = {(uint32_t)i + 1, i < ops ? HST_OP : HST_COUNTER, .name = name,
                                    .labels = "{}"};
        check(hst_snapshot_declare(snapshot, &series));
    }
}

static void fill(struct hst_snapshot *snapshot, enum hst_tier tier, int64_t start_ns)
{
    int64_t length_ns = length_of(tier);
    int64_t last_period = (start_ns + length_ns - run_start_ns) / PERIOD_NS;
    snapshot->closes_period = true;
    snapshot->slice = (struct hst_slice){tier,        (start_ns - run_start_ns) / PERIOD_NS + 1,
                                         last_period, 0,
                                         start_ns,    start_ns + length_ns,
                                         length_ns};
    for (int64_t i = 0; i < ops; i++) {
        struct hst_op_row row = rows[tier][i % SHAPES][lrand48() % VARIANTS];
        row.series = (uint32_t)i + 1;
        for (size_t j = 0; j < row.slowest_count; j++)
            row.slowest[j].time_ns += start_ns;
        push(&snapshot->ops, row);
    }
    for (int64_t i = ops; i < ops + counters; i++)
        push(&snapshot->counters,
             (struct hst_counter_row){(uint32_t)i + 1, length_ns / PERIOD_NS * i * 100,
                                      last_period * i * 100});
    if (tier == HST_TIER_FINE && trace_bytes)
        push(&snapshot->blocks,
             (struct hst_block_row){start_ns, start_ns + length_ns, 1,
                                    hst_arena_alloc(&snapshot->arena, (size_t)trace_bytes),
                                    (size_t)trace_bytes});
}

static void keep_up(int64_t now_ns)
{
    for (int state = HST_UPKEEP_DUE; state != HST_UPKEEP_DONE;) {
        check(hst_store_begin(store, HST_MINUTE, &err));
        state = check(hst_upkeep_step(store, &(struct hst_upkeep_options){.now_ns = now_ns}, &err));
        check(hst_store_end(store, 0, &err));
    }
}

static void write_slices(enum hst_tier tier, int64_t start_ns, bool is_last)
{
    sequence++;
    check(hst_store_begin(store, HST_MINUTE, &err));
    for (int64_t process = 0; process < processes; process++) {
        struct hst_snapshot snapshot = {
            .run = {.node = "node",
                    .pid = 1000 + process,
                    .program = "server",
                    .labels = "{}",
                    .start_ns = run_start_ns,
                    .period_ns = PERIOD_NS,
                    .state = is_last ? HST_EXITED : HST_RUNNING},
            .sequence = sequence,
        };
        snprintf(snapshot.run.id, sizeof(snapshot.run.id), "%016" PRIx64, run_start_ns + process);
        if (sequence == 1)
            declare_all(&snapshot);
        fill(&snapshot, tier, start_ns);
        check(hst_store_add(store, &snapshot, &err));
        hst_snapshot_free(&snapshot);
    }
    int state = check(hst_upkeep_check(store, start_ns, &err));
    check(hst_store_end(store, 0, &err));
    if (state != HST_UPKEEP_DONE)
        keep_up(start_ns);
}

int main(int argc, char **argv)
{
    int64_t numbers[8];
    if (argc != 2 + (int)HST_LENGTH(numbers))
        return 2;
    for (size_t i = 0; i < HST_LENGTH(numbers); i++)
        numbers[i] = strtoll(argv[2 + i], NULL, 10);
    processes = numbers[0], counters = numbers[1], ops = numbers[2], trace_bytes = numbers[7];
    for (enum hst_tier tier = HST_TIER_FINE; tier <= HST_TIER_HOUR; tier++)
        for (int i = 0; i < SHAPES * VARIANTS; i++)
            rows[tier][i % SHAPES][i / SHAPES] =
                draw_calls(length_of(tier) / HST_SECOND * CALLS_PER_SECOND, 1e5 * (i % SHAPES + 1));
    struct hst_writer_options options = {
        .create = true, .max_bytes = numbers[6], .is_private = true};
    check(hst_store_open_writer(argv[1], &options, &store, &err));

    int64_t midnight_ns = hst_floor_to(hst_wall_ns() - HST_HOUR, HST_DAY);
    int64_t end_ns = midnight_ns + HST_HOUR / 2;
    run_start_ns = midnight_ns - numbers[3] * HST_DAY;
    for (int64_t now_ns = run_start_ns; now_ns < end_ns;) {
        enum hst_tier tier = now_ns < midnight_ns - numbers[4] * HST_HOUR   ? HST_TIER_HOUR
                             : now_ns < midnight_ns - numbers[5] * HST_HOUR ? HST_TIER_MINUTE
                                                                            : HST_TIER_FINE;
        int64_t next_ns = now_ns + length_of(tier);
        bool restarts = next_ns < midnight_ns && (midnight_ns - next_ns) % RESTART_NS == 0;
        write_slices(tier, now_ns, restarts);
        now_ns = next_ns;
        if (restarts)
            run_start_ns = now_ns, sequence = 0;
    }
    hst_store_want_checkpoint(store);
    keep_up(end_ns);
    hst_store_close(store);
    hst_arena_free(&arena);
    printf("%" PRId64 "\n", end_ns / HST_SECOND);
    return 0;
}
