#include "store/sql/user_query.h"

#include "store/base/text.h"
#include "store/file/connection.h"
#include "store/file/schema.h"
#include "store/sql/extension.h"

const char *const hst_public_tables[] = {"runs",       "counters",    "gauges",       "ops",
                                         "pmu_counts", "pmu_samples", "trace_events", NULL};

static int fail_not_reading(struct hst_error *err)
{
    return hst_fail(err, HST_EINVAL, "SQL here can only read");
}

static int fail_sql(sqlite3 *db, struct hst_error *err)
{
    static const char no_table[] = "no such table: ";
    const char *message = sqlite3_errmsg(db);
    switch (sqlite3_errcode(db) & 0xff) {
    case SQLITE_AUTH:
        return fail_not_reading(err);
    case SQLITE_NOMEM:
        return hst_fail_memory(err);
    case SQLITE_CORRUPT:
        return hst_fail(err, HST_EFORMAT, "%s; `hindstat check` says more", message);
    case SQLITE_FULL:
    case SQLITE_IOERR:
        return hst_fail(err, HST_EIO, "SQL: %s; large queries need room in TMPDIR", message);
    default:
        break;
    }
    if (hst_starts_with(message, no_table) &&
        hst_choose(hst_public_tables, message + strlen(no_table), "table", err) < 0)
        return HST_EINVAL;
    return hst_fail(err, HST_EINVAL, "SQL: %s", message);
}

/* A new, empty store. */
static struct hst_store *open_model(void)
{
    struct hst_store *model = hst_store_new(strdup(":memory:"));
    if (model) {
        hst_store_connect(model, model->path, SQLITE_OPEN_READWRITE);
        hst_schema_migrate(model, 0);
    }
    return model;
}

const char *const *hst_public_columns(const char *table, struct hst_arena *arena)
{
    struct hst_store *model = open_model();
    const char *select = hst_arena_printf(arena, "SELECT * FROM %s", table);
    sqlite3_stmt *rows = NULL;
    if (model && model->db && select && hst_sql_add_trace_events(model->db, NULL) == SQLITE_OK &&
        sqlite3_db_config(model->db, SQLITE_DBCONFIG_ENABLE_VIEW, 1, NULL) == SQLITE_OK)
        sqlite3_prepare_v2(model->db, select, -1, &rows, NULL);
    int count = sqlite3_column_count(rows);
    const char **names = rows ? hst_arena_alloc(arena, ((size_t)count + 1) * sizeof(*names)) : NULL;
    for (int i = 0; names && i < count; i++)
        names[i] = hst_arena_text(arena, sqlite3_column_name(rows, i));
    sqlite3_finalize(rows);
    hst_store_close(model);
    return names;
}

/*
 * A store's own views are not trusted, so ours are taken from the migrations, the latest first.
 * That is several times as quick as making a model to read them from.
 */
static int add_views(struct hst_store *store, struct hst_error *err)
{
    static const char start[] = "\nCREATE VIEW ";
    struct hst_buffer views = {0};
    for (int64_t i = hst_schema_latest(); i-- > 0;) {
        for (const char *at = hst_migrations[i]; (at = strstr(at, start));) {
            at += strlen(start);
            const char *end = strstr(at, ";\n") ?: strchr(at, '\0');
            hst_buffer_printf(&views, "CREATE TEMP VIEW IF NOT EXISTS %.*s;", (int)(end - at), at);
        }
    }
    hst_script(store, hst_buffer_text(&views));
    if (views.failed || hst_sql_add_trace_events(store->db, NULL) != SQLITE_OK)
        hst_store_fail_memory(store);
    hst_buffer_free(&views);
    return hst_store_status(store, err);
}

/* Makes the table, if it is new, with the columns of `rows`, and prepares to insert into it. */
static int prepare_copy(sqlite3 *combined, const char *table, sqlite3_stmt *rows,
                        sqlite3_stmt **out, struct hst_error *err)
{
    struct hst_buffer create = {0};
    struct hst_buffer insert = {0};
    hst_buffer_printf(&create, "CREATE TABLE IF NOT EXISTS %s", table);
    hst_buffer_printf(&insert, "INSERT INTO %s VALUES", table);
    for (int i = 0; i < sqlite3_column_count(rows); i++) {
        const char *name = sqlite3_column_name(rows, i);
        const char *type = sqlite3_column_decltype(rows, i);
        create.failed |= !name;
        hst_buffer_printf(&create, "%s \"%s\" %s", i ? "," : "(", name ? name : "",
                          type ? type : "");
        hst_buffer_add_text(&insert, i ? ", ?" : "(?");
    }
    hst_buffer_add_char(&create, ')');
    hst_buffer_add_char(&insert, ')');
    int rc = 0;
    if (sqlite3_exec(combined, hst_buffer_text(&create), NULL, NULL, NULL) != SQLITE_OK ||
        sqlite3_prepare_v2(combined, hst_buffer_text(&insert), -1, out, NULL) != SQLITE_OK)
        rc = fail_sql(combined, err);
    if (create.failed || insert.failed)
        rc = hst_fail_memory(err);
    hst_buffer_free(&create);
    hst_buffer_free(&insert);
    return rc;
}

static int copy_run(sqlite3_stmt *rows, sqlite3_stmt *insert, const char *run_id,
                    struct hst_error *err)
{
    sqlite3_bind_text(rows, 1, run_id, -1, SQLITE_STATIC);
    while (sqlite3_step(rows) == SQLITE_ROW) {
        for (int i = 0; i < sqlite3_column_count(rows); i++)
            if (sqlite3_bind_value(insert, i + 1, sqlite3_column_value(rows, i)) != SQLITE_OK)
                return fail_sql(sqlite3_db_handle(insert), err);
        sqlite3_step(insert);
        if (sqlite3_reset(insert) != SQLITE_OK)
            return fail_sql(sqlite3_db_handle(insert), err);
    }
    return sqlite3_reset(rows) == SQLITE_OK ? 0 : fail_sql(sqlite3_db_handle(rows), err);
}

static int copy_table(const struct hst_catalog *catalog, const char *table, sqlite3 *combined,
                      struct hst_error *err)
{
    sqlite3 *db = catalog->open_store->db;
    char select[64];
    sqlite3_snprintf(sizeof(select), select, "SELECT * FROM %s WHERE run = ?", table);
    sqlite3_stmt *rows;
    if (sqlite3_prepare_v2(db, select, -1, &rows, NULL) != SQLITE_OK)
        return fail_sql(db, err);
    sqlite3_stmt *insert = NULL;
    int rc = prepare_copy(combined, table, rows, &insert, err);
    hst_array_each (run, &catalog->runs)
        if (rc == 0 && (*run)->store == catalog->open_index)
            rc = copy_run(rows, insert, (*run)->run.id, err);
    sqlite3_finalize(insert);
    sqlite3_finalize(rows);
    return rc;
}

static int open_views(struct hst_catalog *catalog, size_t index, struct hst_error *err)
{
    struct hst_store *store;
    int rc = hst_catalog_store(catalog, index, &store, err);
    return rc < 0 ? rc : add_views(store, err);
}

static int combine(struct hst_catalog *catalog, const char *sql, sqlite3 **combined,
                   struct hst_error *err)
{
    if (sqlite3_open("", combined) != SQLITE_OK ||
        sqlite3_exec(*combined, "BEGIN", NULL, NULL, NULL) != SQLITE_OK ||
        hst_sql_add_trace_events(*combined, catalog) != SQLITE_OK)
        return fail_sql(*combined, err);
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < catalog->paths.count; i++) {
        rc = open_views(catalog, i, err);
        for (const char *const *table = hst_public_tables; rc == 0 && *table; table++)
            if (strcasestr(sql, *table) && strcmp(*table, "trace_events") != 0)
                rc = copy_table(catalog, *table, *combined, err);
    }
    return rc;
}

static bool is_among(const char *const *names, const char *name)
{
    while (*names && sqlite3_stricmp(*names, name) != 0)
        names++;
    return *names != NULL;
}

static bool pragma_only_reads(const char *name, const char *argument)
{
    static const char *const listings[] = {"table_info",    "table_xinfo",     "table_list",
                                           "index_list",    "index_info",      "quick_check",
                                           "function_list", "integrity_check", NULL};
    static const char *const settings[] = {"user_version", "application_id", "journal_mode",
                                           "page_size",    "page_count",     NULL};
    return is_among(listings, name) || (!argument && is_among(settings, name));
}

static int authorize(void *context, int action, const char *first, const char *second,
                     const char *database, const char *view)
{
    static const char *const code_loaders[] = {"load_extension", "fts3_tokenizer", NULL};
    struct hst_user_query *query = context;
    (void)database, (void)view;
    switch (action) {
    case SQLITE_SELECT:
    case SQLITE_READ:
    case SQLITE_RECURSIVE:
        return SQLITE_OK;
    case SQLITE_FUNCTION:
        return is_among(code_loaders, second) ? SQLITE_DENY : SQLITE_OK;
    case SQLITE_UPDATE: /* SQLite asks this as it sets up a table such as json_each. */
        return strcmp(first, "sqlite_master") == 0 ? SQLITE_IGNORE : SQLITE_DENY;
    case SQLITE_PRAGMA:
        query->is_pragma = true;
        return pragma_only_reads(first, second) ? SQLITE_OK : SQLITE_DENY;
    default:
        return SQLITE_DENY;
    }
}

int hst_user_query_start(struct hst_catalog *catalog, const char *sql, struct hst_user_query *out,
                         struct hst_error *err)
{
    int rc = catalog->paths.count == 1 ? open_views(catalog, 0, err)
                                       : combine(catalog, sql, &out->combined, err);
    if (rc < 0)
        return rc;
    sqlite3 *db = out->guarded = out->combined ? out->combined : catalog->open_store->db;
    sqlite3_set_authorizer(db, authorize, out);
    const char *rest;
    if (hst_sql_add_percentile(db) != SQLITE_OK ||
        sqlite3_prepare_v2(db, sql, -1, &out->statement, &rest) != SQLITE_OK)
        return fail_sql(db, err);
    if (!out->statement)
        return hst_fail(err, HST_EINVAL, "the query is empty");
    /* SQLite takes even a question about the journal mode for a write. */
    if (!out->is_pragma && !sqlite3_stmt_readonly(out->statement))
        return fail_not_reading(err);

    sqlite3_stmt *second = NULL;
    int prepared = sqlite3_prepare_v2(db, rest, -1, &second, NULL);
    if (prepared == SQLITE_NOMEM)
        rc = hst_fail_memory(err);
    else if (prepared != SQLITE_OK || second)
        rc = hst_fail(err, HST_EINVAL, "give one SQL statement at a time");
    sqlite3_finalize(second);
    return rc;
}

int hst_user_query_next(struct hst_user_query *query, struct hst_error *err)
{
    int rc = sqlite3_step(query->statement);
    if (rc == SQLITE_ROW || rc == SQLITE_DONE)
        return rc == SQLITE_ROW;
    return fail_sql(sqlite3_db_handle(query->statement), err);
}

void hst_user_query_close(struct hst_user_query *query)
{
    if (query->guarded)
        sqlite3_set_authorizer(query->guarded, NULL, NULL);
    sqlite3_finalize(query->statement);
    sqlite3_close(query->combined);
    *query = (struct hst_user_query){0};
}
