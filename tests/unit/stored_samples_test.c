/* Samples on their way into a store, between its slices, and out again. */
#include "store/file/samples.h"
#include "store/read/profile.h"
#include "store/upkeep/upkeep.h"
#include "tests/unit/sample_store.h"

enum { FUNCTIONS = 3, ADDRESSES = 2, FRAMES = FUNCTIONS * ADDRESSES, DEPTH = 3, THREADS = 2 };
/* A stack is a number, with a digit from 1 to FRAMES for each frame. */
enum { BASE = FRAMES + 1, STACKS = BASE * BASE * BASE };

typedef int64_t ledger[THREADS][STACKS];

static const char *const names[FUNCTIONS] = {"a", "b", "c"};

static void add_sample(struct test_run *run, int64_t tid, const uint32_t *stack, size_t depth,
                       int64_t weight)
{
    struct hst_snapshot *snapshot = &run->snapshot;
    for (size_t i = snapshot->frames.count; i < FRAMES; i++)
        assert_true(hst_array_push(&snapshot->frames,
                                   (struct hst_frame){names[i / ADDRESSES], "/app", "ab", ~i}));
    struct hst_sample_row row = {
        1, tid, hst_arena_copy(&snapshot->arena, stack, depth * sizeof(*stack)), depth, 1, weight};
    assert_true(hst_array_push(&snapshot->samples, row));
}

static void store_random_run(const char *path, ledger expected)
{
    struct test_run run = start_run(path, (struct hst_run){0});
    declare(&run, HST_PMU_SAMPLE, "cycles", NULL);
    for (int period = 0; period < 3; period++) {
        for (int i = 0; i < 300; i++) {
            uint32_t stack[DEPTH];
            size_t depth = 1 + random_below(DEPTH);
            size_t number = 0;
            for (size_t at = 0; at < depth; at++)
                number = number * BASE + 1 + (stack[at] = random_below(FRAMES));
            int64_t tid = random_below(THREADS);
            int64_t weight = 250 * random_below(period ? 1000 : 3);
            expected[tid][number] += weight;
            add_sample(&run, tid, stack, depth, weight);
        }
        close_period(&run, HST_SECOND);
    }
    end_run(&run);
}

static size_t digit_of(const char *name, uint64_t address)
{
    assert_string_equal(name, names[~address / ADDRESSES]);
    return 1 + ~address;
}

static int scan_samples(struct hst_catalog *catalog, struct hst_profile *profile,
                        struct hst_error *err)
{
    struct hst_scan scan = {0};
    static const struct hst_grouping together;
    struct hst_scan_request request = {HST_PMU_SAMPLE, &HST_FILTER_ALL, &together,
                                       .profile = profile};
    int rc = hst_scan(catalog, &request, &scan, err);
    hst_scan_free(&scan);
    return rc;
}

/* Closes the catalog. */
static void assert_ledger(struct hst_catalog catalog, ledger expected, int64_t samples)
{
    ledger found = {0};
    struct hst_profile profile = {.by_thread = true, .by_address = true};
    assert_ok(scan_samples(&catalog, &profile, &err));
    hst_array_each (sum, &profile.sums) {
        size_t number = 0;
        size_t scale = 1;
        uint64_t address = (*sum)->address;
        for (const struct hst_call *call = (*sum)->call; call; call = call->caller, scale *= BASE) {
            number += scale * digit_of(call->function->name, address);
            address = call->from;
        }
        found[(*sum)->thread->tid][number] += (int64_t)(*sum)->weight;
    }
    assert_memory_equal(found, expected, sizeof(ledger));
    assert_int_equal(profile.samples, samples);
    hst_profile_free(&profile);
    hst_catalog_close(&catalog);
}

static void stores_and_their_copies_give_each_weight_once(void **state UNUSED)
{
    ledger expected = {0};
    store_random_run("a.db", expected);
    store_random_run("a.db", expected);
    store_random_run("b.db", expected);
    copy_store("a.db", "copy.db");
    assert_ledger(open_catalog("a.db", "b.db", "copy.db"), expected, 2700);
}

static struct hst_store *begin_writing(const char *path)
{
    struct hst_store *store;
    assert_ok(hst_store_open_writer(path, &(struct hst_writer_options){0}, &store, &err));
    assert_ok(hst_store_begin(store, HST_MINUTE, &err));
    return store;
}

static void commit(struct hst_store *store)
{
    assert_ok(hst_store_end(store, hst_store_status(store, &err), &err));
    hst_store_close(store);
}

static void a_folded_slice_has_the_samples_of_its_parts(void **state UNUSED)
{
    ledger expected = {0};
    store_random_run("a.db", expected);
    struct hst_store *store = begin_writing("a.db");
    assert_ok(hst_upkeep_step(store, &(struct hst_upkeep_options){.only_rollups = true}, &err));
    hst_script(store,
               "DELETE FROM sample_rows WHERE tier != 2; DELETE FROM slices WHERE tier != 2");
    hst_drop_unused_stacks(store);
    commit(store);
    assert_ledger(open_catalog("a.db"), expected, 900);
}

static void a_rollup_beside_its_periods_counts_once(void **state UNUSED)
{
    struct test_run run = start_run("a.db", (struct hst_run){0});
    declare(&run, HST_PMU_SAMPLE, "cycles", NULL);
    for (int64_t weight = 1; weight <= 4; weight *= 2) {
        add_sample(&run, 1, (uint32_t[]){0}, 1, weight);
        close_period(&run, 30 * HST_SECOND);
    }
    add_sample(&run, 1, (uint32_t[]){0}, 1, 1 + 2);
    close_slice(&run, (struct hst_slice){.tier = HST_TIER_MINUTE,
                                         .period = 1,
                                         .last_period = 2,
                                         .start_ns = T0,
                                         .end_ns = T0 + HST_MINUTE,
                                         .duration_ns = HST_MINUTE});
    end_run(&run);
    struct hst_catalog catalog = open_catalog("a.db");
    struct hst_profile profile = {0};
    assert_ok(scan_samples(&catalog, &profile, &err));
    assert_int_equal(profile.sums.count, 1);
    assert_int_equal(profile.sums.items[0]->weight, 1 + 2 + 4);
    hst_profile_free(&profile);
    hst_catalog_close(&catalog);
}

static void only_what_no_sample_has_is_dropped(void **state UNUSED)
{
    struct test_run run = start_run("a.db", (struct hst_run){0});
    declare(&run, HST_PMU_SAMPLE, "cycles", NULL);
    add_sample(&run, 1, (uint32_t[]){0, 2}, 2, 10);
    add_sample(&run, 2, (uint32_t[]){0, 4, 2}, 3, 20);
    add_sample(&run, 3, (uint32_t[]){0}, 0, 30);
    close_period(&run, HST_SECOND);
    end_run(&run);
    struct hst_catalog catalog = open_catalog("a.db");
    assert_sql_gives(&catalog, "SELECT stack, weight FROM pmu_samples ORDER BY tid",
                     "a;b|10\na;c;b|20\n[unknown]|30\n");
    hst_catalog_release(&catalog);

    struct hst_store *store = begin_writing("a.db");
    hst_script(store, "DELETE FROM sample_rows WHERE tid > 1");
    hst_drop_unused_stacks(store);
    commit(store);
    assert_sql_gives(
        &catalog,
        "SELECT stack, (SELECT count(*) FROM stacks), (SELECT count(*) FROM functions),"
        " (SELECT count(*) FROM modules) FROM pmu_samples",
        "a;b|2|2|1\n");
    hst_catalog_close(&catalog);
}

static void weights_saturate_in_a_row_and_not_in_a_profile(void **state UNUSED)
{
    struct test_run run = start_run("a.db", (struct hst_run){0});
    declare(&run, HST_PMU_SAMPLE, "cycles", NULL);
    for (int period = 0; period < 2; period++) {
        add_sample(&run, 1, (uint32_t[]){0}, 1, INT64_MAX - 5);
        add_sample(&run, 1, (uint32_t[]){1}, 1, 100);
        close_period(&run, HST_SECOND);
    }
    end_run(&run);
    struct hst_catalog catalog = open_catalog("a.db");
    struct hst_profile profile = {0};
    assert_ok(scan_samples(&catalog, &profile, &err));
    assert_int_equal(profile.sums.count, 1);
    assert_true(profile.sums.items[0]->weight == (hst_int128)2 * INT64_MAX);
    hst_profile_free(&profile);
    hst_catalog_close(&catalog);
}

static void damaged_samples_are_an_error_and_no_endless_stack(void **state UNUSED)
{
    static const char *const damages[] = {
        "UPDATE stacks SET caller = 2 WHERE key = 1", "DELETE FROM stacks WHERE key = 1",
        "DELETE FROM functions WHERE key = 1",        "DELETE FROM modules",
        "UPDATE sample_rows SET weight = -500",       "UPDATE sample_rows SET hits = x''",
        "UPDATE sample_rows SET hits = x'0080'",      "UPDATE sample_rows SET stack = 0",
    };
    store_sample_run("a.db", "n1");
    for (size_t i = 0; i < HST_LENGTH(damages); i++) {
        char path[32];
        snprintf(path, sizeof(path), "damage-%zu.db", i);
        copy_store("a.db", path);
        run_foreign_sql(path, damages[i]);
        struct hst_catalog catalog = open_catalog(path);
        struct hst_profile profile = {.by_address = true};
        assert_fails(scan_samples(&catalog, &profile, &err), HST_EFORMAT, "is damaged");
        hst_profile_free(&profile);
        hst_catalog_close(&catalog);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(stores_and_their_copies_give_each_weight_once),
        scratch_test(a_folded_slice_has_the_samples_of_its_parts),
        scratch_test(a_rollup_beside_its_periods_counts_once),
        scratch_test(only_what_no_sample_has_is_dropped),
        scratch_test(weights_saturate_in_a_row_and_not_in_a_profile),
        scratch_test(damaged_samples_are_an_error_and_no_endless_stack),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
