/* Damaging the full store, by SQL or byte by byte, and running what reads or writes a store. */
#pragma once

#include "tests/fuzz/full_store.h"

#define SIDES " --base release=1 --new release=2"
#define WINDOW " --since 2026-03-01T00:00:40Z --until 2026-03-01T00:01:40Z"

/* They work on store.db. sound.db is a copy with no damage. `record` is the recorder. */
/* NOLINTBEGIN(bugprone-suspicious-missing-comma): some lines end in shared options. */
static const char *const store_commands[] = {
    "latency --by node,outcome --every 1m",
    "latency --histogram --format json" WINDOW,
    "latency --exact kernel",
    "failures --by period -d store.db -d sound.db",
    "deltas" WINDOW,
    "deltas --every 1d --excel",
    "gauges --by run",
    "slowest",
    "pmu --by node",
    "hotspots --by thread,function",
    "hotspots --by line",
    "hotspots --callers work",
    "hotspots" SIDES,
    "spans --all --args",
    "spans --id 1 --sort -duration_ns --limit 3" WINDOW,
    "activity",
    "activity --every 1m" WINDOW,
    "queues",
    "queues --every 1m",
    "trend get --stat p99",
    "trend hits --by node --every 1m --format csv",
    "trend depth" WINDOW,
    "diff --fail-if p50>+5%" SIDES,
    "stragglers",
    "stragglers --by run --within release",
    "report -o review.html",
    "report -o review/" WINDOW,
    PUSH,
    "postmortem",
    "postmortem --format json -d store.db -d sound.db",
    "stuck",
    "top --once",
    "incidents",
    "recover",
    "runs",
    "series",
    "info",
    "check",
    "sql SELECT*FROM`trace_events`",
    "sql SELECT*FROM`pmu_samples`",
    "sql SELECT(hst_percentile(histogram,99))FROM`ops` -d store.db -d sound.db",
    "export --format chrome",
    "export --format ftrace",
    "export --format lanes",
    "export --format folded",
    "export --format flamegraph" SIDES,
    "export --format prometheus",
    "export --format sqlite --flat -o copy.db",
    "export --format sqlite -o copy.db" WINDOW,
    "compact --keep traces=1s,fine=1s,minutes=1s,hours=1s,days=1s,incidents=1s",
    "compact --keep traces=1s,fine=1s --dry-run",
    "compact",
    "forget --yes --where release=1",
    "merge store.db -o new.db",
    "merge store.db -o sound.db",
    "merge sound.db -o store.db",
    "import stacks.txt",
    "record",
};
/* NOLINTEND(bugprone-suspicious-missing-comma) */

/* spoil(data, n, field, value): a trace block that decodes, with a new field in its nth event. */
static inline void spoil_event(sqlite3_context *call, int count UNUSED, sqlite3_value **given)
{
    hst_trace_events events = {0};
    const void *data = sqlite3_value_blob(given[0]);
    if (hst_block_decode(data, (size_t)sqlite3_value_bytes(given[0]), &events) < 0) {
        hst_array_free(&events);
        sqlite3_result_value(call, given[0]);
        return;
    }
    struct hst_trace_event *event = &events.items[sqlite3_value_int(given[1]) % events.count];
    const char *field = (const char *)sqlite3_value_text(given[2]);
    const char *text = (const char *)sqlite3_value_text(given[3]);
    int64_t number = sqlite3_value_int64(given[3]);
#define SET(name, value) (strcmp(field, #name) == 0 ? (void)(event->name = (value)) : (void)0)
    SET(series, (uint32_t)number);
    SET(type, (uint8_t)number % HST_EVENT_TYPES);
    SET(depth, (uint8_t)number);
    SET(is_async, number % 2);
    SET(tid, number);
    SET(start_ns, number);
    SET(duration_ns, number & INT64_MAX);
    SET(id, hst_present(number));
    SET(device, hst_present(number));
    SET(stream, hst_present(number));
    SET(correlation, hst_present(number));
    SET(value, sqlite3_value_double(given[3]));
    SET(category, text);
    SET(id_text, text);
    SET(args, text);
#undef SET
    struct hst_block_builder builder = {0};
    struct hst_snapshot packed = {0};
    hst_array_each (each, &events)
        hst_block_add(&builder, each);
    REQUIRE(hst_block_finish(&builder, &packed) == 0);
    sqlite3_result_blob64(call, packed.blocks.items->data, packed.blocks.items->size,
                          SQLITE_TRANSIENT);
    hst_snapshot_free(&packed);
    hst_block_builder_free(&builder);
    hst_array_free(&events);
}

/* histogram_of(count, value): of that many calls with that duration, and one of 1 ns. */
static inline void histogram_of(sqlite3_context *call, int count UNUSED, sqlite3_value **given)
{
    struct hst_histogram histogram = {0};
    struct hst_buffer blob = {0};
    hst_histogram_add(&histogram, sqlite3_value_int64(given[1]) & INT64_MAX,
                      (uint64_t)sqlite3_value_int64(given[0]));
    hst_histogram_add(&histogram, 1, 1);
    hst_histogram_encode(&histogram, &blob);
    sqlite3_result_blob64(call, blob.data, blob.size, SQLITE_TRANSIENT);
    hst_buffer_free(&blob);
    hst_histogram_free(&histogram);
}

/* some(bits): true for the rows whose turn, of eight, has its bit set. */
static inline void some(sqlite3_context *call, int count UNUSED, sqlite3_value **given)
{
    unsigned *turn = sqlite3_user_data(call);
    sqlite3_result_int(call, sqlite3_value_int(given[0]) >> (*turn)++ % 8 & 1);
}

/* Runs each line, with the functions above. False if SQLite refused one. */
static inline bool run_damaging_sql(sqlite3 *db, const char *lines)
{
    unsigned turn;
    sqlite3_create_function(db, "spoil", 4, SQLITE_UTF8, NULL, spoil_event, NULL, NULL);
    sqlite3_create_function(db, "histogram_of", 2, SQLITE_UTF8, NULL, histogram_of, NULL, NULL);
    sqlite3_create_function(db, "some", 1, SQLITE_UTF8, &turn, some, NULL, NULL);
    bool is_taken = true;
    char *copy = strdup(lines);
    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
        turn = 0;
        is_taken &= sqlite3_exec(db, line, NULL, NULL, NULL) == SQLITE_OK;
    }
    free(copy);
    return is_taken;
}

/* Blanks the words that make SQLite refuse a wrong type or a NULL. Damaged bytes obey neither. */
static inline void loosen_schema(struct hst_buffer *store)
{
    static const char *const rules[][2] = {
        {") STRICT,", ")        "},   {") STRICT", ")       "},     {"R NOT NULL", "R         "},
        {"T NOT NULL", "T         "}, {"L NOT NULL", "L         "}, {"B NOT NULL", "B         "},
    };
    for (size_t i = 0; i < HST_LENGTH(rules); i++)
        for (uint8_t *at = store->data, *end = at + store->size;
             (at = memmem(at, (size_t)(end - at), rules[i][0], strlen(rules[i][0])));)
            memcpy(at, rules[i][1], strlen(rules[i][1]));
}

/*
 * Gives the bytes of the full store after those lines of SQL. If they leave its schema alone they
 * may break its rules, which then stand in it as before.
 */
static inline struct hst_buffer damaged_store(const char *lines, bool *is_taken)
{
    static struct hst_buffer loose;
    const struct hst_buffer *sound = full_store();
    if (!loose.size) {
        hst_buffer_add(&loose, sound->data, sound->size);
        loosen_schema(&loose);
    }
    const struct hst_buffer *start = strstr(lines, "CREATE ") ? sound : &loose;
    sqlite3 *db;
    sqlite3_int64 size = (sqlite3_int64)start->size;
    uint8_t *bytes = sqlite3_malloc64(start->size);
    REQUIRE(bytes && sqlite3_open(":memory:", &db) == SQLITE_OK);
    REQUIRE(sqlite3_deserialize(db, "main", memcpy(bytes, start->data, start->size), size, size,
                                SQLITE_DESERIALIZE_FREEONCLOSE | SQLITE_DESERIALIZE_RESIZEABLE) ==
            SQLITE_OK);
    *is_taken = run_damaging_sql(db, lines);
    struct hst_buffer damaged = {0};
    bytes = sqlite3_serialize(db, "main", &size, SQLITE_SERIALIZE_NOCOPY);
    hst_buffer_add(&damaged, bytes, (size_t)size);
    sqlite3_close(db);
    for (size_t at = 0; start == &loose && at + 1024 <= HST_MIN(damaged.size, sound->size);
         at += 1024)
        if (memcmp(loose.data + at, sound->data + at, 1024) != 0)
            memcpy(damaged.data + at, sound->data + at, 1024);
    return damaged;
}

/* Damages the store again under a recorder, whose own run is then among the rows. */
static inline int record_into_store(const char *lines)
{
    struct hst_options options = {.size = sizeof(options), .period_ms = 3600000};
    if (hst_start(&options) < 0)
        return HST_EXIT_ERROR;
    hst_op *op = hst_op_get("get", NULL);
    hst_end(hst_begin(op), HST_OK);
    int rc = hst_flush();
    sqlite3 *db;
    if (*lines && sqlite3_open("store.db", &db) == SQLITE_OK) {
        run_damaging_sql(db, lines);
        sqlite3_close(db);
    }
    hst_end(hst_begin(op), HST_OK);
    hst_op_release(op);
    return (hst_stop() | rc) < 0 ? HST_EXIT_ERROR : HST_EXIT_FINE;
}

/* Gives the exit status. `lines` are those that damaged the store, or "". */
static inline int run_on_store(const char *command, const struct hst_buffer *store,
                               const char *lines)
{
    const struct hst_buffer *sound = full_store();
    enter_own_folder();
    write_file("store.db", store->data, store->size);
    if (strstr(command, "sound.db"))
        write_file("sound.db", sound->data, sound->size);
    if (strstr(command, "stacks.txt"))
        write_file("stacks.txt", "main;work 3\n", strlen("main;work 3\n"));
    return strcmp(command, "record") == 0 ? record_into_store(lines) : run_command(command);
}
