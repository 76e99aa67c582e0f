/* The migration runner, with the made-up migrations of later releases. */
#include "store/file/paths.h"
#include "tests/unit/answers.h"
#include "tests/unit/histories.h"
#include "tests/unit/sample_store.h"

#include <poll.h>
#include <signal.h>
#include <sys/fsuid.h>
#include <sys/wait.h>

#define NEXT_VERSION(oldest_reader, oldest_writer)                                                 \
    "INSERT INTO format_versions SELECT max(version) + 1, " oldest_reader ", " oldest_writer       \
    " FROM format_versions;"
#define NEW "max(version) + 1"

/* It writes more than a writer's cache holds, so some of it reaches the WAL before the commit. */
static const char adding[] = NEXT_VERSION(
    "1", "1") "ALTER TABLE run_rows ADD COLUMN zone TEXT NOT NULL DEFAULT 'none';"
              "ALTER TABLE counter_rows ADD COLUMN exemplar INTEGER;"
              "CREATE TABLE notes (key INTEGER PRIMARY KEY, text BLOB) STRICT;"
              "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 300)"
              " INSERT INTO notes SELECT i, zeroblob(4000) FROM n;\n"
              "CREATE VIEW zones AS SELECT id AS run, zone FROM run_rows;\n";

/* It makes a table anew, under the views that name it. */
static const char reshaping[] = NEXT_VERSION(
    "1",
    NEW) "ALTER TABLE gauge_rows RENAME TO old_gauge_rows;"
         "CREATE TABLE gauge_rows (tier INTEGER, slice INTEGER, series INTEGER, weight_ns INTEGER,"
         " last_age_ns INTEGER DEFAULT 0, last REAL, min REAL, mean REAL, max REAL,"
         " PRIMARY KEY (tier, slice, series)) STRICT, WITHOUT ROWID;"
         "INSERT INTO gauge_rows SELECT tier, slice, series, weight_ns, last_age_ns, last, min, "
         "mean,"
         " max FROM old_gauge_rows;"
         "DROP TABLE old_gauge_rows;";

static const char failing[] =
    NEXT_VERSION("1", "1") "DELETE FROM counter_rows; INSERT INTO run_rows (id) VALUES (NULL);";

extern const char *const __real_hst_migrations[]; /* NOLINT */
const char *__wrap_hst_migrations[256];           /* NOLINT */
static int64_t our_version;

/* From here on, this process is a release that has these further migrations. */
#define become_release(...) take_migrations((const char *[]){__VA_ARGS__, NULL})
#define become_this_release() become_release(NULL)

static void take_migrations(const char *const *later)
{
    const char **to = __wrap_hst_migrations;
    for (our_version = 0; __real_hst_migrations[our_version]; our_version++)
        *to++ = __real_hst_migrations[our_version];
    while ((*to++ = *later++)) {
    }
}

static void store_in_this_format(const char *path)
{
    become_this_release();
    store_sample_run(path, "n1");
}

static int open_for_writing(const char *path, struct hst_error *err)
{
    struct hst_store *store = NULL;
    int rc = hst_store_open_writer(path, &(struct hst_writer_options){0}, &store, err);
    if (rc == 0 && (rc = hst_store_begin(store, HST_MINUTE, err)) == 0) {
        hst_store_want_checkpoint(store);
        rc = hst_store_end(store, 0, err);
    }
    hst_store_close(store);
    return rc;
}

static int64_t migrations_ahead(const char *path)
{
    return number_in(path, "PRAGMA user_version") - our_version;
}

/* By stock SQLite, and so with the file as it is. The numbers are those of sample_store.h. */
static void assert_has_sample_run(const char *path)
{
    assert_int_equal(number_in(path, "SELECT sum(delta) FROM counters WHERE name = 'hits'"), 6);
    assert_int_equal(number_in(path, "SELECT sum(last) FROM gauges WHERE name = 'depth'"), 6);
    assert_int_equal(number_in(path, "SELECT sum(total_ns) FROM ops WHERE name = 'get'"), 360);
    assert_int_equal(number_in(path, "SELECT count(*) FROM format_versions"),
                     number_in(path, "PRAGMA user_version"));
}

static void assert_migrated(const char *path)
{
    assert_int_equal(migrations_ahead(path), 2);
    assert_int_equal(number_in(path, "SELECT count(*) FROM notes"), 300);
    assert_has_sample_run(path);
    assert_sound(path);
}

static int status_of(pid_t child)
{
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    return status;
}

static void a_new_store_gets_every_migration(void **state UNUSED)
{
    become_release(adding, reshaping);
    store_sample_run("a.db", "n1");
    assert_migrated("a.db");
}

static int64_t writes, fatal_write;

static ssize_t write_or_die(int fd, const void *bytes, size_t size, off_t at)
{
    if (++writes != fatal_write)
        return pwrite(fd, bytes, size, at);
    (void)!pwrite(fd, bytes, size / 2, at);
    return raise(SIGKILL);
}

static void watch_writes(bool is_on)
{
    sqlite3_vfs *vfs = sqlite3_vfs_find(NULL);
    sqlite3_syscall_ptr call = is_on ? (sqlite3_syscall_ptr)write_or_die : NULL;
    vfs->xSetSystemCall(vfs, "pwrite", call);
    vfs->xSetSystemCall(vfs, "pwrite64", call);
}

static void start_again(void)
{
    remove_store("a.db");
    store_in_this_format("a.db");
    become_release(adding, reshaping);
}

/* Gives whether the migrations had been committed. */
static bool kill_in_write(int64_t number)
{
    start_again();
    pid_t child = fork();
    if (child == 0) {
        writes = 0;
        fatal_write = number;
        watch_writes(true);
        _exit(open_for_writing("a.db", &(struct hst_error){0}));
    }
    assert_int_equal(status_of(child), SIGKILL);
    int64_t ahead = migrations_ahead("a.db");
    assert_true(ahead == 0 || ahead == 2);
    assert_int_equal(number_in("a.db", "SELECT count(*) FROM sqlite_schema WHERE name = 'notes'"),
                     ahead / 2);
    assert_has_sample_run("a.db");
    assert_ok(open_for_writing("a.db", &err));
    assert_migrated("a.db");
    return ahead;
}

static void a_kill_in_any_write_leaves_the_old_format_or_the_new(void **state UNUSED)
{
    start_again();
    watch_writes(true);
    assert_ok(open_for_writing("a.db", &err));
    watch_writes(false);
    const int64_t length = writes;
    assert_true(length > 200); /* Its 75 pages of notes, each with a header, and the checkpoint. */

    /* A search for the commit kills in the writes on both sides of it. */
    int64_t before = 1;
    int64_t after = length;
    assert_false(kill_in_write(before));
    assert_true(kill_in_write(after));
    while (after - before > 1) {
        int64_t middle = (before + after) / 2;
        *(kill_in_write(middle) ? &after : &before) = middle;
    }
    for (int64_t round = 0, count = rounds(20); round < count; round++) {
        int64_t number = 1 + (round * length + random_below(length)) / count;
        assert_int_equal(kill_in_write(number), number >= after);
    }
}

static void a_migration_that_fails_takes_those_before_it_back(void **state UNUSED)
{
    struct hst_store *store;
    store_in_this_format("a.db");
    become_release(adding, failing);
    assert_fails(open_for_writing("a.db", &err), HST_EFORMAT, "failed: NOT NULL constraint");
    assert_fails(hst_store_open_reader("a.db", &store, &err), HST_EFORMAT, "keeps format version");
    assert_int_equal(migrations_ahead("a.db"), 0);
    assert_has_sample_run("a.db");

    become_release(adding, reshaping);
    assert_ok(open_for_writing("a.db", &err));
    assert_migrated("a.db");
}

static void of_many_that_start_at_once_one_migrates(void **state UNUSED)
{
    pid_t children[6];
    int gate[2];
    start_again();
    assert_int_equal(pipe(gate), 0);
    for (size_t i = 0; i < HST_LENGTH(children); i++) {
        if ((children[i] = fork()) == 0) {
            close(gate[1]);
            _exit(read(gate[0], &(char){0}, 1) || open_for_writing("a.db", &(struct hst_error){0}));
        }
    }
    close(gate[0]);
    close(gate[1]);
    for (size_t i = 0; i < HST_LENGTH(children); i++)
        assert_int_equal(status_of(children[i]), 0);
    assert_migrated("a.db");
}

static void a_users_own_view_outlives_a_migration(void **state UNUSED)
{
    start_again();
    run_foreign_sql("a.db", "CREATE VIEW mine AS SELECT max(last) FROM gauges");
    assert_ok(open_for_writing("a.db", &err));
    assert_int_equal(number_in("a.db", "SELECT * FROM mine"), 3);
}

static void an_older_backup_that_is_restored_under_a_writer_is_migrated(void **state UNUSED)
{
    sqlite3 *from;
    sqlite3 *to;
    store_in_this_format("backup.db");
    become_release(adding, reshaping);
    struct test_run run = start_run("a.db", (struct hst_run){0});
    close_period(&run, HST_SECOND);
    assert_int_equal(sqlite3_open("backup.db", &from) | sqlite3_open("a.db", &to), SQLITE_OK);
    sqlite3_backup *backup = sqlite3_backup_init(to, "main", from, "main");
    assert_int_equal(sqlite3_backup_step(backup, -1), SQLITE_DONE);
    sqlite3_backup_finish(backup);
    sqlite3_close(from);
    sqlite3_close(to);
    run.snapshot.self_contained = true;
    end_run(&run);
    assert_int_equal(migrations_ahead("a.db"), 2);
    assert_has_sample_run("a.db");
}

static void a_reader_migrates_a_copy_with_what_is_still_in_the_wal(void **state UNUSED)
{
    enum { NOBODY = 65534 };
    store_in_this_format("a.db");
    struct test_run run = start_run("a.db", (struct hst_run){0});
    add_count(&run, declare(&run, HST_COUNTER, "hits", NULL), 10);
    close_period(&run, HST_SECOND);
    hst_store_close(run.store);
    become_release(adding, reshaping);
    assert_string_equal(answer_of("sql", "SELECT sum(delta) FROM counters WHERE name = 'hits'"),
                        "16\n");
    assert_int_equal(migrations_ahead("a.db"), 0);

    /* Root may write anywhere, so it reads as another user. */
    assert_int_equal(chmod("a.db", 0444) | chmod("a.db-wal", 0444) | chmod("a.db-shm", 0444) |
                         chmod(".", 0555),
                     0);
    struct hst_catalog all = {0};
    struct hst_error failure = {0};
    setfsuid(NOBODY);
    if (hst_array_push(&all.paths, "a.db"))
        hst_catalog_load(&all, &failure);
    setfsuid(geteuid());
    assert_string_equal(failure.message, "");
    assert_sql_gives(&all, "SELECT sum(delta) FROM counters WHERE name = 'hits'", "16\n");
    assert_sql_gives(&all, "SELECT zone, count(*) FROM zones", "none|2\n");
    hst_catalog_close(&all);
    assert_int_equal(migrations_ahead("a.db"), 0);
}

static void an_older_store_is_merged_into_a_newer_one(void **state UNUSED)
{
    store_in_this_format("old.db");
    become_release(adding, reshaping);
    merge("old.db", "a.db");
    assert_migrated("a.db");
    assert_int_equal(migrations_ahead("old.db"), 0);
}

/* A real recorder of this release, in a process of its own, that counts until it is told to end. */
struct recorder {
    pid_t pid;
    int orders, answers;
};

struct last_words {
    int64_t counted;
    int flushed, stopped;
    char error[256];
};

static const struct hst_options recording = {.size = sizeof(recording),
                                             .db = "a.db",
                                             .live_dir = "live",
                                             .period_ms = 10,
                                             .families = "process=off,cgroup=off"};

static _Noreturn void record(int orders, int answers)
{
    struct last_words words = {0};
    if (hst_start(&recording) < 0 || hst_flush() < 0 || write(answers, "", 1) != 1)
        _exit(1);
    hst_counter *ticks = hst_counter_get("ticks", NULL);
    hst_op *tick = hst_op_get("tick", NULL);
    for (; !poll(&(struct pollfd){.fd = orders, .events = POLLIN}, 1, 1); words.counted++) {
        hst_counter_add(ticks, 3);
        hst_end(hst_begin(tick), HST_OK);
    }
    words.flushed = hst_flush();
    snprintf(words.error, sizeof(words.error), "%s", hst_last_error());
    words.stopped = hst_stop();
    _exit(write(answers, &words, sizeof(words)) != sizeof(words));
}

static int64_t stored_ticks(void)
{
    return number_in("a.db", "SELECT total(delta) / 3 FROM counters WHERE name = 'ticks'");
}

static void wait_for_more_ticks(void)
{
    int64_t deadline_ns = hst_monotonic_ns() + HST_MINUTE;
    for (int64_t before = stored_ticks(); stored_ticks() < before + 20; hst_sleep_ns(10 * HST_MS))
        assert_true(hst_monotonic_ns() < deadline_ns);
}

static struct recorder start_recorder(void)
{
    int orders[2];
    int answers[2];
    store_in_this_format("a.db");
    run_foreign_sql("a.db", "UPDATE shares SET keep_ns = NULL"); /* The sample run is old. */
    assert_int_equal(pipe(orders) | pipe(answers), 0);
    struct recorder recorder = {fork(), orders[1], answers[0]};
    if (recorder.pid == 0) {
        close(orders[1]);
        record(orders[0], answers[1]);
    }
    close(orders[0]);
    close(answers[1]);
    assert_int_equal(read(recorder.answers, &(char){0}, 1), 1);
    wait_for_more_ticks();
    return recorder;
}

static struct last_words end_recorder(struct recorder recorder)
{
    struct last_words words;
    close(recorder.orders);
    assert_int_equal(read(recorder.answers, &words, sizeof(words)), sizeof(words));
    close(recorder.answers);
    assert_int_equal(status_of(recorder.pid), 0);
    return words;
}

static void assert_all_arrived(int64_t counted)
{
    assert_int_equal(stored_ticks(), counted);
    assert_int_equal(number_in("a.db", "SELECT sum(calls) FROM ops WHERE name = 'tick'"), counted);
    assert_int_equal(number_in("a.db", "SELECT sum(events) - 3 FROM trace_blocks"), counted);
    assert_int_equal(number_in("a.db", "SELECT count(*) FROM runs WHERE state = 'exited'"), 2);
    assert_has_sample_run("a.db");
    assert_sound("a.db");
}

static void an_older_recorder_goes_on_through_a_migration_that_adds(void **state UNUSED)
{
    struct recorder recorder = start_recorder();
    become_release(adding);
    assert_ok(open_for_writing("a.db", &err));
    wait_for_more_ticks();
    struct last_words words = end_recorder(recorder);
    assert_int_equal(words.flushed | words.stopped, 0);
    assert_int_equal(migrations_ahead("a.db"), 1);
    assert_all_arrived(words.counted);
}

static void an_older_recorder_that_is_shut_out_leaves_its_counts_for_recovery(void **state UNUSED)
{
    struct recorder recorder = start_recorder();
    become_release(reshaping, adding); /* The last would allow it, but the first does not. */
    assert_ok(open_for_writing("a.db", &err));
    int64_t stored = stored_ticks();
    hst_sleep_ns(200 * HST_MS);
    struct last_words words = end_recorder(recorder);
    assert_int_equal(words.flushed, HST_EFORMAT);
    assert_contains(words.error, "too new");
    assert_int_equal(words.stopped, HST_EFORMAT);
    assert_true(stored < words.counted);
    assert_int_equal(stored_ticks(), stored);
    assert_int_equal(hst_file_size("a.db-wal"), 0);

    answer_of("recover");
    assert_all_arrived(words.counted);
}

static void this_release_reads_and_compacts_a_store_that_only_gained_things(void **state UNUSED)
{
    become_release(adding);
    store_sample_run("a.db", "n1");
    become_this_release();
    assert_contains(answer_of("compact", "--keep", "fine=0", "--dry-run"), "fine,0,");
    assert_contains(answer_of("compact", "--keep", "fine=0"), "fine,0,");
    assert_string_equal(answer_of("deltas", "hits", "--by", "node"), "n1,hits,6,2\n");
    assert_int_equal(number_in("a.db", "SELECT count(*) FROM notes"), 300);
    assert_sound("a.db");
}

static void this_release_says_to_upgrade_for_what_it_cannot_read_or_copy(void **state UNUSED)
{
    become_release(adding);
    store_sample_run("a.db", "n1");
    become_this_release();
    struct hst_catalog all = open_catalog("a.db");
    struct hst_store *target;
    struct hst_merge *copy;
    struct hst_merge_outcome outcome;
    assert_ok(
        hst_store_open_writer("b.db", &(struct hst_writer_options){.create = true}, &target, &err));
    assert_ok(hst_merge_start(target, &copy, &err));
    assert_fails(
        hst_merge_run(copy, all.open_store, all.runs.items[0]->run.id, NULL, &outcome, &err),
        HST_EFORMAT, "too new to be copied whole; upgrade");
    assert_ok(hst_merge_finish(copy, 0, &err));
    hst_store_close(target);
    hst_catalog_release(&all);

    run_foreign_sql("a.db", "UPDATE series_names SET kind = 'graph' WHERE type = 'op'");
    struct hst_scan scan = {0};
    assert_fails(try_scan(&all, (struct question){.type = HST_OP}, &scan, &err), HST_EFORMAT,
                 "upgrade hindstat");
    hst_scan_free(&scan);
    hst_catalog_close(&all);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(a_new_store_gets_every_migration),
        scratch_test(a_kill_in_any_write_leaves_the_old_format_or_the_new),
        scratch_test(a_migration_that_fails_takes_those_before_it_back),
        scratch_test(of_many_that_start_at_once_one_migrates),
        scratch_test(a_users_own_view_outlives_a_migration),
        scratch_test(an_older_backup_that_is_restored_under_a_writer_is_migrated),
        scratch_test(a_reader_migrates_a_copy_with_what_is_still_in_the_wal),
        scratch_test(an_older_store_is_merged_into_a_newer_one),
        scratch_test(an_older_recorder_goes_on_through_a_migration_that_adds),
        scratch_test(an_older_recorder_that_is_shut_out_leaves_its_counts_for_recovery),
        scratch_test(this_release_reads_and_compacts_a_store_that_only_gained_things),
        scratch_test(this_release_says_to_upgrade_for_what_it_cannot_read_or_copy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
