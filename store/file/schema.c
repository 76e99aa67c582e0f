#include "store/file/schema.h"

#include "store/base/numbers.h"
#include "store/file/computed.h"

#include <inttypes.h>
#include <stdio.h>

int64_t hst_schema_latest(void)
{
    int64_t count = 0;
    while (hst_migrations[count])
        count++;
    return count;
}

void hst_schema_fail_foreign(struct hst_store *store)
{
    hst_error_set(&store->failure, HST_EFORMAT, "not a hindstat store; it was left as it is");
}

/* Views are switched off, and so need no look. */
static void guard_connection(struct hst_store *store)
{
    hst_store_bound_work(store);
    sqlite3_stmt *row = hst_query(store, HST_SELECT_COMPUTED("'table', 'index'"));
    while (hst_next(store, row))
        if (hst_is_own_table(hst_column_text(row, 0)))
            hst_error_set(&store->failure, HST_EFORMAT, HST_COMPUTED_MESSAGE,
                          hst_column_text(row, 1));
    store->is_guarded = !store->failure.code;
}

static bool newer_allows_us(struct hst_store *store, bool for_writing)
{
    struct hst_optional oldest =
        hst_run_sql(store, for_writing ? HST_SELECT_OLDEST("writer") : HST_SELECT_OLDEST("reader"));
    if (store->failure.code == HST_EFORMAT)
        store->failure.code = 0; /* Even this table has changed: all the more too new. */
    return oldest.present && oldest.value <= hst_schema_latest();
}

int64_t hst_schema_check(struct hst_store *store, bool for_writing)
{
    int64_t application = hst_run_sql(store, "PRAGMA application_id").value;
    int64_t version = hst_run_sql(store, "PRAGMA user_version").value;
    if (store->failure.code)
        return 0;
    if (application != HST_APPLICATION_ID || version < 1) {
        if (hst_run_sql(store, "SELECT 1 FROM sqlite_schema").present || application || version)
            hst_schema_fail_foreign(store);
        return 0;
    }
    if (!store->is_guarded)
        guard_connection(store);
    if (store->failure.code)
        return 0;
    store->format_version = version;
    store->is_of_later_release = version > hst_schema_latest();
    if (store->is_of_later_release && !newer_allows_us(store, for_writing) && !store->failure.code)
        hst_error_set(&store->failure, HST_EFORMAT,
                      "the store is too new: it has format version %" PRId64
                      ", and this hindstat knows up to %" PRId64 "; upgrade hindstat",
                      version, hst_schema_latest());
    return version;
}

void hst_schema_migrate(struct hst_store *store, int64_t version)
{
    int64_t latest = hst_schema_latest();
    if (version >= latest || store->failure.code)
        return;
    /* Renaming a table would otherwise follow it into every view, and those are switched off. */
    sqlite3_db_config(store->db, SQLITE_DBCONFIG_LEGACY_ALTER_TABLE, 1, NULL);
    for (int64_t i = version; i < latest && !store->failure.code; i++) {
        hst_script(store, hst_migrations[i]);
        if (store->failure.code && version > 0)
            hst_error_prefix(&store->failure,
                             "it keeps format version %" PRId64 ", as migration %" PRId64 " failed",
                             version, i + 1);
    }
    char stamp[96];
    snprintf(stamp, sizeof(stamp), "PRAGMA application_id = %d; PRAGMA user_version = %" PRId64,
             HST_APPLICATION_ID, latest);
    hst_script(store, stamp);

    if (version == 0) {
        char id[HST_ID_LENGTH + 1];
        hst_random_id(id);
        hst_run_sql(store, "INSERT INTO store_settings (id, max_bytes) VALUES (?, ?)", sql_text(id),
                    sql_int(store->options.max_bytes ?: 4 * HST_GIB));
    }
}
