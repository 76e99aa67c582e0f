#include "query/stores/hints.h"
#include "query/stores/stores.h"
#include "store/sql/user_query.h"

enum { QUERY_BYTES_MAX = 1 << 20 };

static int read_query(struct hst_task *task, struct hst_buffer *text)
{
    if (task->operands.count != 1)
        return hst_fail(&task->err, HST_EINVAL,
                        "sql takes one query, in quotes, or - for standard input");
    if (strcmp(task->operands.items[0], "-") != 0)
        hst_buffer_add_text(text, task->operands.items[0]);
    else if (hst_buffer_room(text, QUERY_BYTES_MAX + 1))
        text->size = fread(text->data, 1, QUERY_BYTES_MAX + 1, stdin);
    if (text->size > QUERY_BYTES_MAX)
        return hst_fail(&task->err, HST_EINVAL, "the query is longer than the limit of 1 MiB");
    return text->failed ? hst_fail_memory(&task->err) : 0;
}

/* A name that repeats, as in a join, gets a number: JSON would keep only one of the two. */
static void declare_columns(struct hst_task *task, sqlite3_stmt *statement)
{
    for (int i = 0; i < sqlite3_column_count(statement); i++) {
        const char *given = sqlite3_column_name(statement, i) ?: "";
        struct hst_column column = {.name = given};
        for (int copy = 2; column.name && hst_result_column(&task->result, column.name); copy++)
            column.name = hst_arena_printf(&task->arena, "%s_%d", given, copy);
        hst_result_add_column(&task->result, &column);
    }
}

static struct hst_value read_value(sqlite3_stmt *row, int column, struct hst_buffer *scratch)
{
    switch (sqlite3_column_type(row, column)) {
    case SQLITE_INTEGER:
        return hst_integer(sqlite3_column_int64(row, column));
    case SQLITE_FLOAT:
        return hst_real(sqlite3_column_double(row, column));
    case SQLITE_BLOB: {
        const uint8_t *bytes = sqlite3_column_blob(row, column);
        scratch->size = 0;
        for (int i = 0; i < sqlite3_column_bytes(row, column); i++)
            hst_buffer_printf(scratch, "%02x", bytes[i]);
        return hst_text(hst_buffer_text(scratch));
    }
    default:
        return hst_text((const char *)sqlite3_column_text(row, column));
    }
}

static int read_rows(struct hst_task *task, struct hst_user_query *query)
{
    struct hst_result *result = &task->result;
    struct hst_buffer scratch = {0};
    bool stops_at_limit = task->limit.present && !hst_option_value(task, "sort");
    int rc;
    while ((rc = hst_user_query_next(query, &task->err)) > 0 && !result->failure.code) {
        if (stops_at_limit && hst_result_rows(result) == (size_t)task->limit.value) {
            hst_note(task, "there are more rows than the limit");
            break;
        }
        for (int i = 0; i < sqlite3_column_count(query->statement); i++)
            hst_put(result, read_value(query->statement, i, &scratch));
    }
    if (rc == 0 && !hst_result_rows(result))
        rc = hst_no_data(task, "the query gave no rows");
    rc = rc >= 0 && scratch.failed ? hst_fail_memory(&task->err) : HST_MIN(rc, 0);
    hst_buffer_free(&scratch);
    return rc;
}

static int run(struct hst_task *task)
{
    struct hst_buffer text = {0};
    struct hst_user_query query = {0};
    int rc = read_query(task, &text);
    if (rc == 0)
        rc = hst_open_stores(task);
    if (rc == 0 && !task->catalog.paths.count) {
        task->has_printed = true; /* Not even the columns are known. */
        hst_explain_no_data(task, "rows");
    } else if (rc == 0 && (rc = hst_user_query_start(&task->catalog, hst_buffer_text(&text), &query,
                                                     &task->err)) == 0) {
        declare_columns(task, query.statement);
        rc = read_rows(task, &query);
    }
    hst_user_query_close(&query);
    hst_buffer_free(&text);
    return rc;
}

const struct hst_command hst_command_sql = {
    .name = "sql",
    .summary = "Your own read-only SQL",
    .operands = "QUERY",
    .description =
        "Runs one query, or with - the one on standard input. It sees the views runs,\n"
        "counters, gauges, ops, pmu_counts and pmu_samples, the table trace_events, and\n"
        "the aggregate hst_percentile(histogram, 99). Blobs are shown in hexadecimal.",
    .examples =
        "sql 'select name, sum(delta) from counters group by name'\n"
        "sql \"select labels ->> 'peer', hst_percentile(histogram, 99) from ops group by 1\"\n"
        "sql - -o slow.csv < slow.sql\n",
    .takes = HST_TABULATES,
    .run = run,
};
