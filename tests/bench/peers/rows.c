/*
 * A plain table in rows.db, with a row for each event, written as SQLite's manual advises for
 * speed: WAL, no sync at a commit, one prepared statement, and many rows in a transaction.
 */
#include "tests/bench/peers/peer.h"
#include "tests/bench/workload.h"

#include <err.h>
#include <sqlite3.h>

static const uint64_t *durations;
static _Thread_local sqlite3 *db;
static _Thread_local sqlite3_stmt *insert;

static void check(int rc)
{
    if (rc != SQLITE_OK && rc != SQLITE_DONE)
        errx(1, "rows.db: %s", sqlite3_errmsg(db));
}

static void connect_thread(void)
{
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
    check(sqlite3_open_v2("rows.db", &db, flags, NULL));
    sqlite3_busy_timeout(db, 60000);
    check(sqlite3_exec(db,
                       "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; CREATE TABLE IF NOT"
                       " EXISTS events (op INTEGER, start_ns INTEGER, duration_ns INTEGER,"
                       " outcome INTEGER)",
                       NULL, NULL, NULL));
    check(sqlite3_prepare_v2(db, "INSERT INTO events VALUES (1, ?, ?, 0)", -1, &insert, NULL));
}

static void start(const uint64_t *table)
{
    durations = table;
    connect_thread();
}

static void insert_rows(long calls, int is_timed)
{
    if (!db)
        connect_thread();
    check(sqlite3_exec(db, "BEGIN IMMEDIATE", NULL, NULL, NULL));
    for (long i = 0; i < calls; i++) {
        int64_t start_ns = is_timed ? read_ns(CLOCK_REALTIME) : 0;
        sqlite3_bind_int64(insert, 1, start_ns);
        sqlite3_bind_int64(insert, 2,
                           is_timed ? read_ns(CLOCK_REALTIME) - start_ns
                                    : (int64_t)durations[i % DURATIONS]);
        check(sqlite3_step(insert));
        sqlite3_reset(insert);
    }
    check(sqlite3_exec(db, "COMMIT", NULL, NULL, NULL));
}

static void insert_durations(long calls)
{
    insert_rows(calls, 0);
}

static void insert_spans(long calls)
{
    insert_rows(calls, 1);
}

PEER_LOOP given_durations = {.start = start, .run = insert_durations};
PEER_LOOP spans = {.start = start, .run = insert_spans};
