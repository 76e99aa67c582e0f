/*
 * The databases of Nsight Systems and of Ascend's profilers. An input describes one: a line
 * "#TABLE COLUMN COLUMN..." and then its rows, whose fields are divided by `|`. A field is an
 * integer or a real if it reads as one, and NULL if it is empty. A line "@OFFSET BYTE" damages the
 * file.
 */
#include "tests/fuzz/importing.h"

#include <sqlite3.h>

static sqlite3_stmt *start_table(sqlite3 *db, char *line)
{
    const char *name = strsep(&line, " ");
    sqlite3_str *create = sqlite3_str_new(db);
    sqlite3_str *insert = sqlite3_str_new(db);
    sqlite3_str_appendf(create, "CREATE TABLE \"%w\" (", name);
    sqlite3_str_appendf(insert, "INSERT INTO \"%w\" VALUES (", name);
    while (line) {
        const char *column = strsep(&line, " ");
        sqlite3_str_appendf(create, "\"%w\"%c", column, line ? ',' : ')');
        sqlite3_str_appendf(insert, "?%c", line ? ',' : ')');
    }
    sqlite3_stmt *row = NULL;
    sqlite3_exec(db, sqlite3_str_value(create), NULL, NULL, NULL);
    sqlite3_prepare_v2(db, sqlite3_str_value(insert), -1, &row, NULL);
    sqlite3_free(sqlite3_str_finish(create));
    sqlite3_free(sqlite3_str_finish(insert));
    return row;
}

static void add_row(sqlite3_stmt *row, char *line)
{
    sqlite3_clear_bindings(row);
    for (int place = 1; line; place++) {
        char *field = strsep(&line, "|");
        char *end;
        if (!*field)
            continue;
        int64_t integer = strtoll(field, &end, 0);
        if (!*end) {
            sqlite3_bind_int64(row, place, integer);
            continue;
        }
        double real = strtod(field, &end);
        if (*end)
            sqlite3_bind_text(row, place, field, -1, SQLITE_STATIC);
        else
            sqlite3_bind_double(row, place, real);
    }
    sqlite3_step(row);
    sqlite3_reset(row);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = text_of(data, size);
    char *damage = NULL;
    sqlite3 *db;
    sqlite3_stmt *row = NULL;
    REQUIRE(sqlite3_open(":memory:", &db) == SQLITE_OK);
    sqlite3_exec(db, "PRAGMA page_size = 512; PRAGMA journal_mode = OFF; BEGIN", NULL, NULL, NULL);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        if (*line == '#') {
            sqlite3_finalize(row);
            row = start_table(db, line + 1);
        } else if (*line == '@') {
            damage = line + 1;
        } else if (row && *line) {
            add_row(row, line);
        }
    }
    sqlite3_finalize(row);
    sqlite3_exec(db, "COMMIT", NULL, NULL, NULL);

    sqlite3_int64 length;
    uint8_t *file = sqlite3_serialize(db, "main", &length, 0);
    sqlite3_close(db);
    if (file && damage) {
        size_t at = strtoul(damage, &damage, 10) % (size_t)length;
        file[at] = (uint8_t)strtoul(damage, NULL, 10);
    }
    if (file)
        import_bytes(file, (size_t)length, 0, 0);
    sqlite3_free(file);
    free(text);
    return 0;
}
