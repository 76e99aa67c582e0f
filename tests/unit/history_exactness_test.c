/* Rollups, evictions, merges and exports change no answer. Fine periods alone give the truth. */
#include "store/upkeep/folds.h"
#include "tests/unit/histories.h"

#define LATER (T0 + 30 * HST_DAY)

static void write_histories(const char *path)
{
    struct history histories[] = {start_history(path, "n1"), start_history(path, "n2")};
    for (int i = 0; i < 220; i++)
        add_random_period(&histories[random_below(2)]);
    end_run(&histories[0].run);
    hst_store_close(histories[1].run.store); /* It is still running. */
}

static void each_tier_answers_as_the_periods_do(void **state UNUSED)
{
    for (int64_t round = 0; round < rounds(2); round++) {
        write_histories("fine.db");
        copy_store("fine.db", "a.db");
        run_foreign_sql("a.db", "UPDATE store_settings SET max_bytes = 1"); /* For small steps. */
        roll_up("a.db");
        assert_sound("a.db");
        assert_true(number_in("a.db", "SELECT count(DISTINCT tier) FROM slices") == HST_TIERS);
        set_zone(round % 2 ? "UTC0" : "IST-5:30");
        assert_same_answers(open_catalog("fine.db"), open_catalog("a.db"), 1, 60);

        const struct hst_policy policies[] = {
            {KEEP(FINE, 0)}, {KEEP(MINUTES, 0)}, {KEEP(HOURS, 0)}};
        const int64_t grains_ns[] = {HST_MINUTE, HST_HOUR, HST_DAY};
        const char *const zones[] = {"IST-5:30", "CST-8", "UTC0"};
        const int64_t finest[] = {HST_TIER_MINUTE, HST_TIER_HOUR, HST_TIER_DAY};
        for (size_t i = 0; i < HST_LENGTH(policies); i++) {
            compact("a.db", policies[i], LATER);
            assert_sound("a.db");
            assert_int_equal(number_in("a.db", "SELECT min(tier) FROM slices"), finest[i]);
            set_zone(zones[i]);
            assert_same_answers(open_catalog("fine.db"), open_catalog("a.db"), grains_ns[i], 30);
        }
        remove_store("fine.db");
        remove_store("a.db");
    }
}

static void copies_that_grew_and_were_compacted_merge_in_any_order(void **state UNUSED)
{
    for (int64_t round = 0; round < rounds(2); round++) {
        char copies[][8] = {"0.db", "1.db", "2.db", "3.db"};
        struct history history = start_history("fine.db", "n1");
        for (size_t i = 0; i < HST_LENGTH(copies); i++) {
            grow(&history, 35);
            if (i == 3)
                end_run(&history.run);
            copy_store("fine.db", copies[i]);
            if (random_below(4))
                compact(copies[i], (struct hst_policy){KEEP(FINE, random_below(2 * HST_HOUR))},
                        history.run.now_ns);
        }
        for (size_t i = 0, first = random_below(4), stride = 1 + 2 * random_below(2); i < 4; i++) {
            assert_true(merge(copies[(first + i * stride) % 4], "all.db") < 1 << HST_MERGE_OPEN);
            assert_sound("all.db");
        }
        assert_same_answers(open_catalog("fine.db"), open_catalog("all.db"), HST_MINUTE, 20);
        assert_same_answers(open_catalog("fine.db"), open_catalog("2.db", "3.db", "0.db", "all.db"),
                            HST_MINUTE, 5);
        for (size_t i = 0; i < HST_LENGTH(copies); i++) {
            assert_int_equal(merge(copies[i], "all.db"), 1 << HST_MERGE_UNCHANGED);
            remove_store(copies[i]);
        }
        merge("fine.db", "all.db"); /* The detail comes back. */
        assert_sound("all.db");
        assert_same_answers(open_catalog("fine.db"), open_catalog("all.db"), 1, 20);
        assert_int_equal(number_in("all.db", "SELECT count(*) FROM trace_blocks"), 140);
        remove_store("fine.db");
        remove_store("all.db");
    }
}

static void an_archive_keeps_the_days_that_a_later_copy_has_dropped(void **state UNUSED)
{
    struct history history = start_history("fine.db", "n1");
    history.steps_clock = false;
    while (history.run.now_ns < T0 + 28 * HST_HOUR)
        grow(&history, 1);
    grow(&history, 2);
    merge("fine.db", "all.db");
    grow(&history, 40);
    end_run(&history.run);
    copy_store("fine.db", "later.db");
    compact("later.db", (struct hst_policy){KEEP(DAYS, HST_DAY)}, T0 + 51 * HST_HOUR);
    assert_true(number_in("later.db", "SELECT min(period) FROM slices") > 1);
    assert_sound("later.db");
    struct hst_catalog fine = open_catalog("fine.db");
    struct hst_catalog later = open_catalog("later.db");
    assert_same_answer(&fine, &later,
                       (struct question){.ungrouped = true, .since_ns = T0 + 27 * HST_HOUR});
    hst_catalog_close(&later);

    merge("later.db", "all.db");
    assert_sound("all.db");
    assert_same_answers(fine, open_catalog("all.db"), 1, 20);
}

static void a_window_answers_for_itself_as_the_whole_store_does(void **state UNUSED)
{
    write_histories("a.db");
    roll_up("a.db");
    struct hst_catalog whole = open_catalog("a.db");
    for (int64_t round = 0; round < rounds(3); round++) {
        int64_t since_ns = T0 + 13 * HST_HOUR + random_below(10 * HST_HOUR);
        struct hst_merge_window window = {since_ns,
                                          since_ns + 4 * HST_HOUR + random_below(HST_DAY)};
        merge_window("a.db", "part.db", &window);
        assert_sound("part.db");
        assert_true(number_in("part.db", "SELECT min(start_ns) FROM slices") >= window.since_ns);
        assert_true(number_in("part.db", "SELECT max(start_ns) FROM slices") < window.until_ns);
        struct hst_catalog part = open_catalog("part.db");
        for (int i = 0; i < 20; i++) {
            struct question question = random_question(1);
            question.since_ns = window.since_ns;
            question.until_ns = window.until_ns;
            /* A run whose clock went back can leave the window and come back with other totals. */
            question.ungrouped &= !number_in("a.db", "SELECT max(clock_went_back) FROM run_rows");
            assert_same_answer(&whole, &part, question);
        }
        hst_catalog_close(&part);
        assert_same_answers(open_catalog("a.db"), open_catalog("part.db", "a.db"), 1, 5);
        merge("a.db", "part.db");
        assert_sound("part.db");
        assert_same_answers(open_catalog("a.db"), open_catalog("part.db"), 1, 5);
        remove_store("part.db");
    }
    hst_catalog_close(&whole);
}

static void sums_past_63_bits_are_read_from_the_periods(void **state UNUSED)
{
    struct test_run run = start_run("a.db", (struct hst_run){0});
    uint32_t huge = declare(&run, HST_COUNTER, "huge", NULL);
    for (int i = 0; i < 3; i++) {
        add_count(&run, huge, INT64_MAX);
        close_period(&run, HST_SECOND);
    }
    end_run(&run);
    roll_up("a.db");
    struct hst_catalog catalog = open_catalog("a.db");
    struct hst_scan scan = ask(&catalog, .type = HST_COUNTER);
    assert_true(only_cell(&scan)->counter->delta == (hst_int128)INT64_MAX * 3);
    hst_scan_free(&scan);
    hst_catalog_close(&catalog);
}

static void a_damaged_row_does_not_stop_upkeep(void **state UNUSED)
{
    store_sample_run("a.db", "n1");
    run_foreign_sql("a.db", "UPDATE op_rows SET histogram = x'06' WHERE slice = 2 AND count");
    compact("a.db", (struct hst_policy){KEEP(FINE, 0)}, LATER);
    struct hst_catalog catalog = open_catalog("a.db");
    struct hst_scan scan = ask(&catalog, .pattern = "hits");
    assert_int_equal(only_cell(&scan)->counter->delta, 6);
    assert_int_equal(scan.coverage.too_coarse, 1);
    hst_scan_free(&scan);
    hst_catalog_close(&catalog);
}

/* The check finds a rollup that lost or gained a count, or that its finer rows do not cover. */
static void a_rollup_that_disagrees_is_found(void **state UNUSED)
{
    static const char *const damages[] = {
        "UPDATE counter_rows SET delta = 5, total = 5 WHERE tier = 4 AND delta = 6",
        "DELETE FROM gauge_rows WHERE tier = 1",
        "UPDATE op_rows SET calls = calls + 1 WHERE tier = 2",
        "UPDATE pmu_rows SET running_ns = 1 WHERE tier = 3",
        "UPDATE sample_rows SET tid = 8 WHERE tier = 4",
        "UPDATE slices SET run = NULL WHERE tier = 0 AND period = 1",
        "UPDATE slices SET run = NULL WHERE tier = 1",
    };
    store_sample_run("a.db", "n1");
    roll_up("a.db");
    for (size_t i = 0; i < HST_LENGTH(damages); i++) {
        copy_store("a.db", "b.db");
        run_foreign_sql("b.db", damages[i]);
        struct hst_store *store;
        struct hst_verification results[HST_VERIFICATIONS];
        assert_ok(hst_store_open_reader("b.db", &store, &err));
        assert_ok(hst_store_verify(store, results, &err));
        hst_store_close(store);
        for (size_t at = 0; at < HST_VERIFICATIONS; at++)
            if (strcmp(results[at].subject, "rollups") == 0)
                assert_contains(results[at].first_fault, "the rollup of periods 1 to 3");
        remove_store("b.db");
    }
}

#define DATA_NAME(table, key) table,

/* Of all the rows of a table, without the columns that hold keys or belong to one store. */
static void add_contents(struct hst_store *store, const char *table, struct hst_buffer *out)
{
    char sql[256];
    snprintf(sql, sizeof(sql), "SELECT * FROM %s", table);
    uint64_t digest = 0;
    int64_t rows = 0;
    for (sqlite3_stmt *row = hst_query_of_text(store, sql); hst_next(store, row); rows++) {
        for (int i = 0; i < sqlite3_column_count(row); i++) {
            char name[64];
            snprintf(name, sizeof(name), " %s ", sqlite3_column_name(row, i));
            const char *text = hst_column_text(row, i);
            if (!strstr(" key slice ", name))
                digest += hst_hash(text, (size_t)sqlite3_column_bytes(row, i)) * (2 * i + 1);
        }
    }
    if (!rows)
        fail_msg("the table %s is empty: give this test something to carry in it", table);
    hst_buffer_printf(out, "%s:%" PRIx64 " ", table, digest);
}

static void every_table_and_column_is_merged_rolled_up_and_removed(void **state UNUSED)
{
    static const char *const data_tables[] = {HST_EACH_DATA_TABLE(DATA_NAME)};
    store_sample_run("a.db", "n1");
    roll_up("a.db");
    run_foreign_sql("a.db", "INSERT INTO past_totals VALUES (1, 1, 0, 0, 0);"
                            "INSERT INTO virtual_processes VALUES (1, 1, 'p', 'n', 2);"
                            "INSERT INTO virtual_tracks VALUES (1, 1, 1, 't', 'n', 'c', 3)");
    merge("a.db", "b.db");
    struct hst_buffer contents[2] = {0};
    struct hst_store *store;
    for (int i = 0; i < 2; i++) {
        assert_ok(hst_store_open_reader(i ? "b.db" : "a.db", &store, &err));
        sqlite3_stmt *table = hst_query(
            store,
            "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT IN"
            " ('format_versions', 'store_settings', 'chores', 'sqlite_sequence') ORDER BY 1");
        while (hst_next(store, table))
            add_contents(store, hst_column_text(table, 0), &contents[i]);
        assert_int_equal(HST_LENGTH(data_tables), HST_FOLDS);
        assert_int_equal(hst_run_sql(store, "SELECT count(*) FROM sqlite_schema"
                                            " WHERE sql LIKE '%PRIMARY KEY (tier, slice%'")
                             .value,
                         HST_FOLDS);
        for (size_t at = 0; at < HST_FOLDS; at++) {
            assert_contains(hst_folds[at].select, data_tables[at]);
            assert_int_equal(sqlite3_column_count(hst_query(store, hst_folds[at].select)) + 2,
                             hst_run_sql(store, "SELECT count(*) FROM pragma_table_info(?)",
                                         sql_text(data_tables[at]))
                                 .value);
        }
        assert_ok(hst_store_status(store, &err));
        hst_store_close(store);
    }
    assert_string_equal(hst_buffer_text(&contents[1]), hst_buffer_text(&contents[0]));

    struct hst_catalog catalog = open_catalog("b.db");
    hst_catalog_release(&catalog);
    store = open_writer("b.db", 0);
    assert_ok(hst_forget(store, (const char *[]){catalog.runs.items[0]->run.id}, 1, &err));
    hst_store_close(store);
    hst_catalog_close(&catalog);
    char *rest = (char *)contents[0].data;
    for (char *table; (table = strsep(&rest, " ")) && *table;) {
        char sql[256];
        snprintf(sql, sizeof(sql), "SELECT count(*) FROM %.*s", (int)strcspn(table, ":"), table);
        if (number_in("b.db", strstr(sql, "shares") ? "SELECT sum(bytes) FROM shares" : sql))
            fail_msg("this is not 0: %s", sql);
    }
    hst_buffer_free(&contents[0]);
    hst_buffer_free(&contents[1]);
}

/* A running run with periods of 1 s that each count 1. Its days are split after `split`. */
static void store_split_copy(const char *path, int64_t split, int64_t periods)
{
    struct test_run run = start_run(path, (struct hst_run){.id = "0123456789abcdef"});
    uint32_t hits = declare(&run, HST_COUNTER, "hits", NULL);
    for (int64_t period = 1; period <= periods; period++) {
        add_count(&run, hits, 1);
        close_period(&run, HST_SECOND);
        if (period == split || period == periods)
            compact(path, (struct hst_policy){KEEP(HOURS, 0)}, T0 + 2 * HST_DAY);
    }
    hst_store_close(run.store);
    hst_snapshot_free(&run.snapshot);
}

static void copies_that_were_split_apart_merge_unless_periods_would_be_lost(void **state UNUSED)
{
    store_split_copy("early.db", 3, 3);
    store_split_copy("later.db", 2, 5);
    copy_store("early.db", "all.db");
    assert_int_equal(merge("later.db", "all.db"), 1U << HST_MERGE_UPDATED);
    assert_int_equal(number_in("all.db", "SELECT sum(delta) FROM counters"), 5);

    /* Periods 3 to 5 are left, and cannot be joined to a row of 1 to 3. */
    compact("later.db", (struct hst_policy){KEEP(DAYS, HST_DAY)}, T0 + HST_DAY + 3 * HST_SECOND);
    assert_int_equal(number_in("later.db", "SELECT min(period) FROM counters"), 3);
    assert_int_equal(merge("later.db", "early.db"), 1U << HST_MERGE_CONFLICT);
    assert_int_equal(number_in("early.db", "SELECT sum(delta) FROM counters"), 3);
}

int main(void)
{
    set_zone("UTC0");
    const struct CMUnitTest tests[] = {
        scratch_test(each_tier_answers_as_the_periods_do),
        scratch_test(copies_that_grew_and_were_compacted_merge_in_any_order),
        scratch_test(an_archive_keeps_the_days_that_a_later_copy_has_dropped),
        scratch_test(a_window_answers_for_itself_as_the_whole_store_does),
        scratch_test(sums_past_63_bits_are_read_from_the_periods),
        scratch_test(a_damaged_row_does_not_stop_upkeep),
        scratch_test(a_rollup_that_disagrees_is_found),
        scratch_test(every_table_and_column_is_merged_rolled_up_and_removed),
        scratch_test(copies_that_were_split_apart_merge_unless_periods_would_be_lost),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
