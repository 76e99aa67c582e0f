/*
 * No store makes a command crash or hang. An input's first byte chooses the command, and the rest
 * is a list of edits to a sound store: to its rows, to what its blobs hold, or to its bytes.
 */
#include "tests/fuzz/hostile.h"

enum edit_kind { SET_VALUE, SET_NUMBER, SHIFT, DELETE, SPOIL, HISTOGRAM, BYTE, EDIT_KINDS };
enum { EDITS_MAX = 8 };

struct __attribute__((packed)) edit {
    uint8_t kind, place, rows;
    int8_t small;
    int64_t number;
};

/* clang-format off */
static const char *const values[] = {
    "0", "1", "2", "3", "4", "5", "6", "7", "-1", "255", "2147483647", "4294967295", "4294967297",
    "9223372036854775807", "9223372036854775806", "-9223372036854775808", "-9223372036854775807",
    "4611686018427387904", "-4611686018427387904", "1772323260000000000", "86400000000000",
    "NULL", "0.5", "-0.0", "1e-320", "1.7e308", "-1.7e308", "9e999", "-9e999", "''", "x''", "x'ff'",
    "'a' || char(0) || 'b'", "CAST(x'c3281b0a80' AS TEXT)", "printf('%.20000c', 'n')",
    "printf('%.300c', 'é')", "'{}'", "'{\"node\":\"\",\"rank\":\"-1\"}'", "'[1,\"'", "'%n<\"'",
    "'running'", "'died'", "'imported'", "'unknown'", "'counter'", "'gauge'", "'op'", "'kernel'",
    "'comm'", "'async'", "'get'", "'hits'", "'hindstat.lost'", "'_Z1fv'", "'0000000000000001'",
    "'+0000000000000001'", "'stall'", "'slow'",
};
static const char *const event_fields[] = {
    "series", "type", "depth", "is_async", "tid", "start_ns", "duration_ns", "id", "device",
    "stream", "correlation", "value", "category", "id_text", "args",
};
/* clang-format on */

static struct {
    char table[32], name[32];
} columns[256];

static size_t column_count;

/* A run's live_dir is left alone: it would send the commands into other people's folders. */
static void list_columns(void)
{
    const struct hst_buffer *store = full_store();
    sqlite3_int64 size = (sqlite3_int64)store->size;
    sqlite3 *db;
    sqlite3_stmt *row;
    REQUIRE(
        sqlite3_open(":memory:", &db) == SQLITE_OK &&
        sqlite3_deserialize(db, "main", store->data, size, size, SQLITE_DESERIALIZE_READONLY) ==
            SQLITE_OK &&
        sqlite3_prepare_v2(db,
                           "SELECT t.name, c.name FROM sqlite_schema t, pragma_table_info(t.name)"
                           " c WHERE t.type = 'table' AND c.name != 'live_dir'",
                           -1, &row, NULL) == SQLITE_OK);
    for (; sqlite3_step(row) == SQLITE_ROW; column_count++) {
        REQUIRE(column_count < HST_LENGTH(columns));
        snprintf(columns[column_count].table, 32, "%s", sqlite3_column_text(row, 0));
        snprintf(columns[column_count].name, 32, "%s", sqlite3_column_text(row, 1));
    }
    sqlite3_finalize(row);
    sqlite3_close(db);
}

static void add_sql(struct hst_buffer *sql, struct edit edit)
{
    const char *table = columns[edit.place % column_count].table;
    const char *column = columns[edit.place % column_count].name;
    const char *value = values[(uint8_t)edit.small % HST_LENGTH(values)];
    switch (edit.kind % EDIT_KINDS) {
    case SET_VALUE:
        hst_buffer_printf(sql, "UPDATE OR REPLACE %s SET %s = %s", table, column, value);
        break;
    case SET_NUMBER:
        hst_buffer_printf(sql, "UPDATE OR IGNORE %s SET %s = %" PRId64, table, column,
                          edit.number >> (edit.small & 63));
        break;
    case SHIFT:
        hst_buffer_printf(sql, "UPDATE OR IGNORE %s SET %s = %s + %d", table, column, column,
                          edit.small);
        break;
    case DELETE:
        hst_buffer_printf(sql, "DELETE FROM %s", table);
        break;
    case SPOIL:
        hst_buffer_printf(sql, "UPDATE trace_blocks SET data = spoil(data, %d, '%s', %s)",
                          (uint8_t)edit.number, event_fields[edit.place % HST_LENGTH(event_fields)],
                          value);
        break;
    case HISTOGRAM:
        hst_buffer_printf(sql,
                          "UPDATE op_rows SET (calls, count, histogram) = (SELECT n + 1, n + 1,"
                          " histogram_of(n, %s) FROM (SELECT %s AS n))",
                          value, values[edit.place % HST_LENGTH(values)]);
        break;
    default:
        return;
    }
    hst_buffer_printf(sql, " WHERE some(%d)\n", edit.rows ?: UINT8_MAX);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;
    if (!column_count)
        list_columns();
    const struct edit *edits = (const struct edit *)(data + 1);
    const struct edit *end = edits + HST_MIN((size - 1) / sizeof(*edits), EDITS_MAX);
    struct hst_buffer sql = {0};
    for (const struct edit *edit = edits; edit < end; edit++)
        add_sql(&sql, *edit);
    if (getenv("FUZZ_VERBOSE"))
        fputs(hst_buffer_text(&sql), stderr);
    bool is_taken;
    struct hst_buffer store = damaged_store(hst_buffer_text(&sql), &is_taken);
    for (const struct edit *edit = edits; edit < end; edit++)
        if (edit->kind % EDIT_KINDS == BYTE)
            store.data[(uint64_t)edit->number % store.size] = (uint8_t)edit->small;
    run_on_store(store_commands[data[0] % HST_LENGTH(store_commands)], &store,
                 hst_buffer_text(&sql));
    hst_buffer_free(&store);
    hst_buffer_free(&sql);
    return 0;
}
