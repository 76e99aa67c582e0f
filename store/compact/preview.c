/* A dry run is the real upkeep, on a private copy of the store that has sizes in place of data. */
#include "store/compact/compact.h"
#include "store/copy/copier.h"
#include "store/file/connection.h"
#include "store/file/schema.h"
#include "store/upkeep/step.h"

static void copy_outline(struct hst_store *to, struct hst_store *from)
{
#define WHOLE(table)                                                                               \
    {                                                                                              \
        "REPLACE INTO " table, "SELECT * FROM " table                                              \
    }

    static const struct {
        const char *insert, *select;
    } tables[] = {
        WHOLE("shares"),
        WHOLE("run_rows"),
        WHOLE("chores"),
        WHOLE("slices"),
        WHOLE("incident_rows"),
        {"INSERT INTO trace_blocks", "SELECT key, run, number, period, first_ns, last_ns, events,"
                                     " share, bytes, x'00' AS data FROM trace_blocks"},
    };

    for (size_t i = 0; i < HST_LENGTH(tables); i++) {
        struct hst_copier copier = {to, from, tables[i].insert, hst_query(from, tables[i].select),
                                    NULL};
        while (hst_copier_next(&copier))
            hst_copier_write(&copier);
    }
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
    after->usage.recorded_bytes = step.usage.recorded_bytes;
    after->usage.used_bytes = step.usage.recorded_bytes + before.used_bytes - before.recorded_bytes;
    after->usage.free_bytes = 0;
    hst_store_close(copy);
    return rc;
}
