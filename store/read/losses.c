#include "store/read/losses.h"

#include "store/read/rows.h"

bool hst_add_loss(struct hst_scan *scan, const char *labels, hst_int128 count)
{
    struct hst_labels parsed;
    struct hst_error ignored;
    if (!count)
        return true;
    bool is_sound = hst_labels_parse_json(labels, &parsed, &ignored) == 0;
    const char *cause = (is_sound ? hst_labels_get(&parsed, "cause") : NULL) ?: "unknown";
    hst_array_each (loss, &scan->coverage.losses) {
        if (strcmp(loss->cause, cause) == 0) {
            loss->count += count;
            return true;
        }
    }
    struct hst_loss loss = {hst_arena_text(&scan->arena, cause), count};
    return loss.cause && hst_array_push(&scan->coverage.losses, loss);
}

void hst_add_losses(struct hst_store *store, int64_t run_key, const hst_slice_list *slices,
                    struct hst_scan *scan)
{
    sqlite3_stmt *series = hst_query(store,
                                     "SELECT series, n.labels FROM run_series r"
                                     " CROSS JOIN series_names n ON n.key = r.name"
                                     " WHERE run = ? AND " HST_HAS_NAME,
                                     sql_int(run_key), sql_text(HST_LOST_SERIES));
    while (hst_next(store, series)) {
        hst_int128 count = 0;
        hst_array_each (chosen, slices)
            count += hst_run_sql(store,
                                 "SELECT delta FROM counter_rows"
                                 " WHERE tier = ? AND slice = ? AND series = ?",
                                 sql_int(chosen->slice.tier), sql_int(chosen->key),
                                 sql_int(sqlite3_column_int64(series, 0)))
                         .value;
        if (!hst_add_loss(scan, hst_column_text(series, 1), count))
            hst_store_fail_memory(store);
    }
}
