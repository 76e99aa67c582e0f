/* What goes for its age or for the cap, what stays, and that nothing is left behind. */
#include "store/file/lock.h"
#include "store/file/paths.h"
#include "store/read/census.h"
#include "tests/unit/histories.h"

#define CAP (6 * HST_MIB)

enum { OPS = 8 };

static int64_t files_bytes(void)
{
    return hst_file_size("a.db") + hst_file_size("a.db-wal") + hst_file_size("a.db-shm");
}

static struct test_run start_busy_run(struct hst_run description)
{
    struct test_run run = start_run("a.db", description);
    for (int i = 0; i < OPS; i++)
        declare(&run, HST_OP, i ? "busy.op" : "rare.op", i ? &"abcdefgh=1"[i] : NULL);
    return run;
}

/* About 700 bytes for each op, and as much trace as is asked for. */
static void add_busy_period(struct test_run *run, int64_t length_ns, size_t trace_bytes)
{
    int64_t durations_ns[500];
    for (size_t i = 0; i < HST_LENGTH(durations_ns); i++)
        durations_ns[i] = (int64_t)(1000 * pow(1.02, (double)i));
    for (uint32_t series = 1; series <= OPS; series++)
        add_calls(run, series, HST_OK, durations_ns, HST_LENGTH(durations_ns));
    struct hst_block_builder builder = {0};
    for (size_t i = 0; i < trace_bytes / 8; i++)
        hst_block_add(&builder,
                      &(struct hst_trace_event){.series = 1,
                                                .start_ns = run->now_ns,
                                                .id = hst_present((int64_t)random_bits())});
    assert_true(!trace_bytes || hst_block_finish(&builder, &run->snapshot) == 0);
    hst_block_builder_free(&builder);
    close_period(run, length_ns);
}

/* As a recorder does after each commit. Gives the most that the files took. */
static int64_t keep_up_with(struct test_run *run)
{
    int64_t most = files_bytes();
    for (int state = HST_UPKEEP_DUE; state; most = HST_MAX(most, files_bytes())) {
        assert_ok(hst_store_begin(run->store, HST_MINUTE, &err));
        assert_ok(state = hst_upkeep_check(run->store, run->now_ns, &err));
        if (state)
            assert_ok(state = hst_upkeep_step(
                          run->store, &(struct hst_upkeep_options){.now_ns = run->now_ns}, &err));
        assert_ok(hst_store_end(run->store, 0, &err));
    }
    return most;
}

static void set_cap(int64_t max_bytes)
{
    compact("a.db", (struct hst_policy){.max_bytes = max_bytes}, T0);
}

static double part_of(const struct hst_usage *usage, enum hst_share share)
{
    return (double)usage->shares[share].bytes / (double)usage->estimated_bytes;
}

static void the_cap_holds_each_tier_has_its_share_and_no_count_is_lost(void **state UNUSED)
{
    set_cap(CAP);
    struct test_run run = start_busy_run((struct hst_run){0});
    for (int i = 0; i < 420; i++) {
        add_busy_period(&run, i % 2 ? HST_HOUR - HST_SECOND : HST_SECOND, 6000);
        assert_in_range(keep_up_with(&run), 0, CAP);
    }
    assert_in_range(files_bytes(), CAP / 2, CAP);
    assert_sound("a.db");
    assert_int_equal(number_in("a.db", "SELECT sum(count) FROM ops"), 420 * OPS * 500);

    /* The incidents' 5% is borrowed. */
    struct hst_holdings holdings =
        compact("a.db", (struct hst_policy){.max_bytes = CAP}, run.now_ns);
    const struct hst_usage *usage = &holdings.usage;
    assert_true(fabs(part_of(usage, HST_SHARE_TRACES) - 0.2125) < 0.02);
    assert_true(fabs(part_of(usage, HST_SHARE_FINE) - 0.2625) < 0.02);
    assert_true(fabs(part_of(usage, HST_SHARE_MINUTES) - 0.2125) < 0.02);
    assert_true(fabs(part_of(usage, HST_SHARE_HOURS) + part_of(usage, HST_SHARE_DAYS) - 0.3125) <
                0.03);
    assert_int_equal(number_in("a.db",
                               "SELECT evicted_events + (SELECT sum(events) FROM trace_blocks)"
                               " FROM run_rows"),
                     420 * 750);

    struct hst_store *reader;
    double days[HST_AGEING_SHARES];
    assert_ok(hst_store_open_reader("a.db", &reader, &err));
    assert_ok(hst_store_forecast(reader, days, &err));
    for (enum hst_share share = HST_SHARE_TRACES; share <= HST_SHARE_HOURS; share++) {
        double held = (double)(run.now_ns - holdings.first_ns[share].value) / (double)HST_DAY;
        assert_true(fabs(days[share] / held - 1) < 0.25);
    }

    struct hst_holdings preview;
    struct hst_policy smaller = {.max_bytes = CAP / 2};
    assert_ok(hst_preview_compaction(reader, &smaller, run.now_ns, &preview, &err));
    hst_store_close(reader);
    struct hst_holdings real = compact("a.db", smaller, run.now_ns);
    assert_in_range(files_bytes(), CAP / 4, CAP / 2);
    assert_true(fabs((double)preview.usage.used_bytes / (double)real.usage.used_bytes - 1) < 0.1);
    assert_int_equal(number_in("a.db", "SELECT sum(count) FROM ops"), 420 * OPS * 500);
    end_run(&run);
}

static void periods_that_fill_the_store_within_a_minute_are_rolled_up_early(void **state UNUSED)
{
    set_cap(CAP / 2);
    struct test_run run = start_busy_run((struct hst_run){0});
    for (int i = 0; i < 450; i++) {
        add_busy_period(&run, 10 * HST_MS, 0);
        assert_in_range(keep_up_with(&run), 0, CAP / 2);
    }
    end_run(&run);
    assert_sound("a.db");
    assert_in_range(number_in("a.db", "SELECT count(*) FROM slices WHERE tier = 0"), 50, 300);
    assert_int_equal(number_in("a.db", "SELECT sum(count) FROM ops"), 450 * OPS * 500);
}

static void the_default_ages_are_2_days_14_days_400_days_and_for_good(void **state UNUSED)
{
    store_sample_run("a.db", "n1");
    const int64_t days[] = {2, 14, 400};
    const int64_t left[] = {HST_TIER_FINE, HST_TIER_MINUTE, HST_TIER_HOUR, HST_TIER_DAY};
    for (size_t i = 0; i < HST_LENGTH(days); i++) {
        for (size_t is_past = 0; is_past <= 1; is_past++) {
            keep_up("a.db", (struct hst_upkeep_options){.now_ns = T0 + days[i] * HST_DAY +
                                                                  (is_past ? 3 * HST_SECOND : 0)});
            assert_int_equal(number_in("a.db", "SELECT min(tier) FROM slices"), left[i + is_past]);
        }
    }
    keep_up("a.db", (struct hst_upkeep_options){.now_ns = INT64_MAX});
    assert_int_equal(number_in("a.db", "SELECT sum(count) FROM ops"), 9);
}

/* As recovery does, when a kill has left the file empty. */
static void a_writer_with_no_cap_of_its_own_sets_the_default(void **state UNUSED)
{
    struct hst_store *store = open_writer("a.db", 0);
    assert_ok(hst_upkeep_all(store, &(struct hst_upkeep_options){0}, &err));
    hst_store_close(store);
    assert_int_equal(number_in("a.db", "SELECT max_bytes FROM store_settings"), 4 * HST_GIB);
}

static void imports_and_open_traces_neither_age_nor_count(void **state UNUSED)
{
    set_cap(CAP / 3);
    struct test_run imported = start_busy_run((struct hst_run){.node = "imported"});
    struct test_run timed = start_busy_run((struct hst_run){.node = "timed", .caller_timed = true});
    for (int i = 0; i < 20; i++) {
        if (i == 19)
            imported.run.state = HST_IMPORTED;
        add_busy_period(&imported, 20 * HST_SECOND, 80000);
        add_busy_period(&timed, 20 * HST_SECOND, 80000);
    }
    hst_store_close(imported.store);
    store_sample_run("a.db", "recorded");
    compact("a.db", (struct hst_policy){.max_bytes = CAP / 3}, T0);
    assert_true(hst_file_size("a.db") > CAP / 2);
    assert_int_equal(number_in("a.db", "SELECT sum(evicted_bytes) FROM shares"), 0);
#define ROLLUPS_OF_TIMED                                                                           \
    "SELECT count(*) FROM slices JOIN run_rows r ON r.key = run WHERE caller_timed AND tier"
    assert_int_equal(number_in("a.db", ROLLUPS_OF_TIMED), 0);
    assert_int_equal(merge("a.db", "b.db"), 1 << HST_MERGE_NEW | 1 << HST_MERGE_OPEN);

    end_run(&timed);
    compact("a.db", (struct hst_policy){.max_bytes = CAP / 3, KEEP(DAYS, 0)}, T0 + 999 * HST_DAY);
    assert_sound("a.db");
    assert_int_equal(number_in("a.db", ROLLUPS_OF_TIMED), 7 + 3);
    assert_int_equal(number_in("a.db", "SELECT count(*) FROM runs"), 2);
    assert_int_equal(number_in("a.db", "SELECT count(*) FROM slices WHERE tier = 0"), 40);
    assert_int_equal(number_in("a.db", "SELECT count(*) FROM trace_blocks"), 40);
}

static void an_incident_and_a_death_keep_their_detail_within_their_share(void **state UNUSED)
{
    struct test_run run = start_busy_run((struct hst_run){0});
    for (int i = 1; i <= 60; i++) {
        struct hst_incident incident = {HST_INCIDENT_TRIGGER, "why", run.now_ns,
                                        .pin_from_ns = run.now_ns - 30 * HST_SECOND,
                                        .pin_to_ns = run.now_ns + HST_SECOND};
        assert_true(i != 10 || hst_array_push(&run.snapshot.incidents, incident));
        run.run.state = i == 60 ? HST_DIED : HST_RUNNING;
        add_busy_period(&run, 30 * HST_SECOND, 100);
    }
    hst_store_close(run.store);
    compact("a.db", (struct hst_policy){KEEP(TRACES, 0), KEEP(HOURS, 0)}, T0 + HST_DAY);
    assert_sound("a.db");
    struct hst_catalog catalog = open_catalog("a.db");
    assert_sql_gives(&catalog, "SELECT group_concat(number) FROM trace_blocks", "9,10,59,60\n");
    assert_sql_gives(&catalog, "SELECT min(period), count(*) FROM slices WHERE tier = 0",
                     "51|10\n");
    assert_sql_gives(&catalog, "SELECT sum(count) FROM ops", "240000\n");
    hst_catalog_close(&catalog);

    run = start_busy_run((struct hst_run){.start_ns = T0 + HST_DAY});
    for (int i = 0; i < 20; i++)
        add_busy_period(&run, HST_SECOND, 50000);
    end_run(&run);
    struct hst_holdings after =
        compact("a.db", (struct hst_policy){.max_bytes = CAP / 3}, T0 + HST_DAY);
    assert_sound("a.db");
    assert_true(after.usage.shares[HST_SHARE_INCIDENTS].evicted_bytes > 0);
    assert_int_equal(number_in("a.db", "SELECT sum(count) FROM ops"), 80 * OPS * 500);
}

/* Each day has a series and a sampled function of its own. */
static void add_day(struct test_run *run, uint32_t clock, int day)
{
    char name[16];
    snprintf(name, sizeof(name), "day%d", day);
    uint32_t series = declare(run, HST_COUNTER, name, NULL);
    add_count(run, series, 1);
    release(run, series);
    static const uint32_t stack[] = {0, 1};
    struct hst_snapshot *snapshot = &run->snapshot;
    assert_true(
        hst_array_push(&snapshot->frames, (struct hst_frame){"main", "/app", "", 0}) &&
        hst_array_push(&snapshot->frames, (struct hst_frame){name, name, "", 0}) &&
        hst_array_push(&snapshot->samples, (struct hst_sample_row){clock, 1, stack, 2, 1, 1}));
    close_period(run, HST_DAY);
}

static void names_stacks_and_runs_go_with_the_last_day_that_has_them(void **state UNUSED)
{
    store_sample_run("a.db", "old");
    struct test_run run = start_run("a.db", (struct hst_run){.node = "empty"});
    end_run(&run);
    run = start_run("a.db", (struct hst_run){.node = "long"});
    uint32_t clock = declare(&run, HST_PMU_SAMPLE, "clock", NULL);
    for (int day = 0; day < 6; day++)
        add_day(&run, clock, day);
    compact("a.db", (struct hst_policy){KEEP(DAYS, 2 * HST_DAY)}, run.now_ns);
    assert_sound("a.db");
    struct hst_catalog catalog = open_catalog("a.db");
    assert_sql_gives(&catalog, "SELECT node FROM run_rows", "long\n");
    assert_sql_gives(&catalog, "SELECT name FROM series_names ORDER BY 1", "clock\nday4\nday5\n");
    assert_sql_gives(&catalog, "SELECT name FROM functions ORDER BY 1", "day4\nday5\nmain\n");
    assert_sql_gives(&catalog, "SELECT path FROM modules ORDER BY 1", "/app\nday4\nday5\n");
    assert_sql_gives(&catalog, "SELECT stack FROM pmu_samples ORDER BY 1",
                     "main;day4\nmain;day5\n");
    assert_sql_gives(&catalog, "SELECT count(*) FROM stacks", "3\n");
    hst_catalog_close(&catalog);

    end_run(&run);
    struct hst_holdings after = compact("a.db", (struct hst_policy){KEEP(DAYS, 0)}, run.now_ns);
    assert_int_equal(after.usage.estimated_bytes, 0);
    assert_int_equal(number_in("a.db",
                               "SELECT count(*) FROM (SELECT key FROM run_rows UNION ALL"
                               " SELECT key FROM stacks UNION ALL SELECT key FROM modules)"),
                     0);
}

static void while_a_command_changes_the_store_a_recorder_evicts_only_traces(void **state UNUSED)
{
    enum { PERIODS = 150 }; /* Of 5.6 kB without their traces: too many for the smallest cap. */
    set_cap(HST_MIB);
    assert_int_equal(hst_file_size("a.db") * 10 / HST_MIB, 6); /* When it is empty. */
    struct hst_store *command = open_writer("a.db", 0);
    assert_ok(hst_store_claim(command, &err));
    struct test_run run = start_busy_run((struct hst_run){0});
    for (int i = 0; i < PERIODS; i++)
        add_busy_period(&run, HST_SECOND, 8000);
    keep_up("a.db", (struct hst_upkeep_options){.now_ns = run.now_ns});
    assert_int_equal(number_in("a.db", "SELECT count(*) FROM slices WHERE run NOT NULL"), PERIODS);
    assert_in_range(number_in("a.db", "SELECT count(*) FROM trace_blocks"), 0, PERIODS - 1);

    hst_store_unclaim(command);
    hst_store_close(command);
    keep_up_with(&run);
    end_run(&run);
    assert_in_range(number_in("a.db", "SELECT count(*) FROM slices WHERE tier = 0"), 0,
                    PERIODS - 1);
    assert_int_equal(number_in("a.db", "SELECT sum(count) FROM ops"), PERIODS * OPS * 500);
    assert_int_equal(hst_data_budget(HST_MIB), 5 * HST_MIB / 4);
}

int main(void)
{
    set_zone("UTC0");
    const struct CMUnitTest tests[] = {
        scratch_test(the_cap_holds_each_tier_has_its_share_and_no_count_is_lost),
        scratch_test(periods_that_fill_the_store_within_a_minute_are_rolled_up_early),
        scratch_test(the_default_ages_are_2_days_14_days_400_days_and_for_good),
        scratch_test(a_writer_with_no_cap_of_its_own_sets_the_default),
        scratch_test(imports_and_open_traces_neither_age_nor_count),
        scratch_test(an_incident_and_a_death_keep_their_detail_within_their_share),
        scratch_test(names_stacks_and_runs_go_with_the_last_day_that_has_them),
        scratch_test(while_a_command_changes_the_store_a_recorder_evicts_only_traces),
    };
    cap_resources(512, 60);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
