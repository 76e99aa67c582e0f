/* A dry run is the real upkeep, on a private copy of the store that has sizes in place of data. */
#include "store/compact/compact.h"
#include "store/copy/copier.h"
#include "store/file/connection.h"
#include "store/file/schema.h"
#include "store/upkeep/step.h"

/* It takes the columns that we know, as the store of a later release may have more. */
static void copy_table(struct hst_store *to, struct hst_store *from, const char *table,
                       const char *insert)
{
    sqlite3_stmt *select = hst_query(to,
                                     "SELECT 'SELECT ' || group_concat(iif(name = 'data',"
                                     " 'zeroblob(1) AS data', name)) || ' FROM ' || ?1"
                                     " FROM pragma_table_info(?1)",
                                     sql_text(table));
    struct hst_copier copier = {.to = to, .from = from, .insert = insert};
    while (hst_next(to, select))
        copier.row = hst_query_of_text(from, hst_column_text(select, 0));
    while (hst_copier_next(&copier))
        hst_copier_write(&copier);
}

#define COPY_TABLE(to, from, table) copy_table(to, from, table, "REPLACE INTO " table)

static void copy_outline(struct hst_store *to, struct hst_store *from)
{
    COPY_TABLE(to, from, "shares");
    COPY_TABLE(to, from, "run_rows");
    COPY_TABLE(to, from, "chores");
    COPY_TABLE(to, from, "slices");
    COPY_TABLE(to, from, "incident_rows");
    COPY_TABLE(to, from, "trace_blocks");
}

/* The file changes by whole pages, and keeps one for each table and index. */
static void predict_file(const struct hst_usage *before, struct hst_usage *after)
{
    double change = ((double)after->estimated_bytes - (double)before->estimated_bytes) *
                    hst_usage_scale(before);
    int64_t pages = (int64_t)(change / HST_PAGE_BYTES);
    int64_t least_bytes = HST_MIN(before->recorded_bytes, HST_EMPTY_BYTES);
    after->recorded_bytes = HST_MAX(
        hst_saturate(before->recorded_bytes + (hst_int128)pages * HST_PAGE_BYTES), least_bytes);
    after->used_bytes = hst_add(after->recorded_bytes, before->used_bytes - before->recorded_bytes);
    after->free_bytes = 0;
}

int hst_preview_compaction(struct hst_store *reader, const struct hst_policy *policy,
                           int64_t now_ns, struct hst_holdings *after, struct hst_error *err)
{
    struct hst_store *copy = hst_store_new(strdup("a temporary copy"));
    if (!copy)
        return hst_fail_memory(err);
    struct hst_usage before;
    hst_read_usage(reader, &before);
    hst_store_connect(copy, "", SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE);
    hst_script(copy, "PRAGMA cache_size = -65536; BEGIN");
    hst_schema_migrate(copy, 0);
    copy_outline(copy, reader);
    hst_write_policy(copy, policy);

    struct hst_step step = {copy, {.now_ns = now_ns}, .preview_scale = hst_usage_scale(&before)};
    int rc = hst_store_status(reader, err);
    while (rc >= 0 && (rc = hst_take_step(&step, err)) > 0) {
    }
    if (rc == 0)
        rc = hst_store_holdings(copy, after, err);
    if (rc == 0)
        predict_file(&before, &after->usage);
    hst_store_close(copy);
    return rc;
}
