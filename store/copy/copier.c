#include "store/copy/copier.h"

#include "store/base/bytes.h"

static void prepare_write(struct hst_copier *copier)
{
    struct hst_buffer sql = {0};
    int columns = sqlite3_column_count(copier->row);
    hst_buffer_add_text(&sql, copier->insert);
    for (int i = 0; i < columns; i++) {
        const char *name = sqlite3_column_name(copier->row, i);
        sql.failed |= !name;
        if (name && strchr(name, '"'))
            hst_store_fail_damaged(copier->from, "the name of a column");
        hst_buffer_printf(&sql, "%s\"%s\"", i ? ", " : " (", name ?: "");
    }
    for (int i = 0; i < columns; i++)
        hst_buffer_add_text(&sql, i ? ", ?" : ") VALUES (?");
    hst_buffer_add_char(&sql, ')');
    const char *text = hst_buffer_text(&sql);
    if (sql.failed)
        hst_store_fail_memory(copier->to);
    if (!copier->from->failure.code)
        copier->write = hst_query_of_text(copier->to, text);
    hst_buffer_free(&sql);
}

static void check(struct hst_copier *copier, int rc)
{
    if (rc != SQLITE_OK)
        hst_store_fail_sqlite(copier->to, rc);
}

bool hst_copier_next(struct hst_copier *copier)
{
    if (copier->to->failure.code || !hst_next(copier->from, copier->row))
        return false;
    if (!copier->write)
        prepare_write(copier);
    for (int i = 0; copier->write && i < sqlite3_column_count(copier->row); i++)
        check(copier,
              sqlite3_bind_value(copier->write, i + 1, sqlite3_column_value(copier->row, i)));
    return copier->write;
}

static int place_of(struct hst_copier *copier, const char *column)
{
    for (int i = 0; i < sqlite3_column_count(copier->row); i++)
        if (strcmp(sqlite3_column_name(copier->row, i) ?: "", column) == 0)
            return i;
    hst_store_fail_damaged(copier->from, "a table");
    return 0;
}

int64_t hst_copier_get(struct hst_copier *copier, const char *column)
{
    return sqlite3_column_int64(copier->row, place_of(copier, column));
}

void hst_copier_set(struct hst_copier *copier, const char *column, struct hst_parameter value)
{
    check(copier, hst_bind(copier->write, place_of(copier, column) + 1, &value));
}

bool hst_copier_write(struct hst_copier *copier)
{
    if (copier->from->failure.code)
        return false;
    hst_first(copier->to, copier->write);
    return !copier->to->failure.code && sqlite3_changes(copier->to->db);
}
