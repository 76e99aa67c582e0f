#include "store/file/schema.h"

#include "store/base/numbers.h"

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

static bool newer_allows_us(struct hst_store *store, int64_t version, bool for_writing)
{
    struct hst_optional oldest = hst_run_sql(
        store, "SELECT iif(?, oldest_writer, oldest_reader) FROM format_versions WHERE version = ?",
        sql_int(for_writing), sql_int(version));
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
    if (version > hst_schema_latest() && !newer_allows_us(store, version, for_writing) &&
        !store->failure.code)
        hst_error_set(&store->failure, HST_EFORMAT,
                      "the store is too new: it has format version %" PRId64
                      ", and this hindstat knows up to %" PRId64 "; upgrade hindstat",
                      version, hst_schema_latest());
    return version;
}

void hst_schema_migrate(struct hst_store *store, int64_t version)
{
    int64_t latest = hst_schema_latest();
    if (version >= latest)
        return;
    for (int64_t i = version; i < latest; i++)
        hst_script(store, hst_migrations[i]);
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
