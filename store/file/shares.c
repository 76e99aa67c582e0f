#include "store/file/shares.h"

#include "store/base/numbers.h"

void hst_share_add(struct hst_store *store, enum hst_share share, int64_t bytes)
{
    if (bytes)
        hst_run_sql(store, "UPDATE shares SET bytes = max(bytes + ?, 0) WHERE share = ?",
                    sql_int(bytes), sql_int(share));
}

static void settle(struct hst_usage *usage)
{
    usage->estimated_bytes = 0;
    for (enum hst_share share = 0; share < HST_SHARE_IMPORTS; share++)
        usage->estimated_bytes = hst_add(usage->estimated_bytes, usage->shares[share].bytes);
    int64_t imports_bytes = usage->shares[HST_SHARE_IMPORTS].bytes;
    /* What a large import wastes of its pages must not crowd the recorded data out. */
    int64_t most_bytes = hst_saturate((hst_int128)usage->estimated_bytes * 3 / 2 + HST_EMPTY_BYTES);
    usage->recorded_bytes = HST_MAX(usage->used_bytes - imports_bytes, 0);
    if (imports_bytes)
        usage->recorded_bytes = HST_MIN(usage->recorded_bytes, most_bytes);
}

void hst_read_usage(struct hst_store *store, struct hst_usage *out)
{
    *out = (struct hst_usage){0};
    out->policy.max_bytes =
        HST_MAX(hst_run_sql(store, "SELECT max_bytes FROM store_settings").value, 0);
    sqlite3_stmt *row = hst_query(store,
                                  "SELECT share, keep_ns, max(bytes, 0), expired_bytes,"
                                  " evicted_bytes, dropped_until_ns FROM shares"
                                  " WHERE share >= 0 AND share < ?",
                                  sql_int(HST_SHARES));
    while (hst_next(store, row)) {
        int share = sqlite3_column_int(row, 0);
        if (share < HST_AGEING_SHARES)
            out->policy.keep_ns[share] = hst_column_optional(row, 1);
        out->shares[share] =
            (struct hst_share_use){sqlite3_column_int64(row, 2), sqlite3_column_int64(row, 3),
                                   sqlite3_column_int64(row, 4), hst_column_optional(row, 5)};
    }
    int64_t page_bytes = hst_run_sql(store, "PRAGMA page_size").value;
    out->free_bytes = hst_run_sql(store, "PRAGMA freelist_count").value * page_bytes;
    out->used_bytes = hst_run_sql(store, "PRAGMA page_count").value * page_bytes - out->free_bytes;
    settle(out);
}

double hst_usage_scale(const struct hst_usage *usage)
{
    const double usual = 1.15;
    if (usage->estimated_bytes < HST_MIB)
        return usual;
    double scale =
        (double)(usage->recorded_bytes - HST_EMPTY_BYTES) / (double)usage->estimated_bytes;
    return HST_MAX(scale, 1);
}

void hst_write_policy(struct hst_store *store, const struct hst_policy *policy)
{
    store->max_bytes = policy->max_bytes;
    hst_run_sql(store, "UPDATE store_settings SET max_bytes = ?", sql_int(policy->max_bytes));
    for (int share = 0; share < HST_AGEING_SHARES; share++)
        hst_run_sql(store, "UPDATE shares SET keep_ns = ? WHERE share = ?",
                    sql_optional(policy->keep_ns[share]), sql_int(share));
}

void hst_move_outside_cap(struct hst_store *store, int64_t run_key)
{
    hst_run_sql(store, "UPDATE slices SET share = ? WHERE run = ?", sql_int(HST_SHARE_IMPORTS),
                sql_int(run_key));
    hst_run_sql(store, "UPDATE trace_blocks SET share = ? WHERE run = ?",
                sql_int(HST_SHARE_IMPORTS), sql_int(run_key));
    hst_run_sql(store,
                "WITH RECURSIVE used(key) AS (SELECT stack FROM slices s CROSS JOIN sample_rows d"
                " ON d.tier = s.tier AND d.slice = s.key WHERE run = ?"
                " UNION SELECT caller FROM used CROSS JOIN stacks USING (key))"
                " UPDATE stacks SET last_hour = NULL WHERE key IN used",
                sql_int(run_key));
    hst_run_sql(store, "UPDATE functions SET last_hour = NULL"
                       " WHERE key IN (SELECT function FROM stacks WHERE last_hour IS NULL)");
    hst_recount_shares(store);
}

void hst_recount_shares(struct hst_store *store)
{
    /* A name that both sorts of run have counts as recorded. */
    sqlite3_stmt *row = hst_query(
        store,
        "WITH named AS (SELECT name AS key, min(" HST_IS_OUTSIDE_CAP ") AS outside FROM run_series"
        "  JOIN run_rows r ON r.key = run GROUP BY name),"
        " names(outside, bytes) AS ("
        "  SELECT " HST_IS_OUTSIDE_CAP ", ?1 + ?2 *"
        "   (SELECT count(*) FROM run_series WHERE run = key) FROM run_rows"
        "  UNION ALL SELECT outside, " HST_NAME_BYTES " FROM named JOIN series_names USING (key)"
        "  UNION ALL SELECT last_hour IS NULL, ?3 FROM stacks"
        "  UNION ALL SELECT last_hour IS NULL, ?4 FROM functions)"
        " SELECT share, total(bytes) FROM (SELECT share, bytes FROM slices"
        "  UNION ALL SELECT share, bytes FROM trace_blocks"
        "  UNION ALL SELECT iif(outside, ?5, ?6), bytes FROM names"
        "  UNION ALL SELECT share, 0 FROM shares) GROUP BY share",
        sql_int(HST_RUN_BYTES), sql_int(HST_RUN_SERIES_BYTES), sql_int(HST_STACK_BYTES),
        sql_int(HST_FUNCTION_BYTES), sql_int(HST_SHARE_IMPORTS), sql_int(HST_SHARE_NAMES));
    while (hst_next(store, row))
        hst_run_sql(store, "UPDATE shares SET bytes = ? WHERE share = ?",
                    sql_int(sqlite3_column_int64(row, 1)), sql_int(sqlite3_column_int64(row, 0)));
}
