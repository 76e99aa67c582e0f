/*
 * Table rows as values of the model. For use inside store/ alone.
 * Texts and blobs are good until the next row. Damage sticks to the store, as in query.h.
 */
#pragma once

#include "store/file/tables.h"
#include "store/read/catalog.h"

#define HST_SELECT_RUNS                                                                            \
    "SELECT key, id, node, pid, program, labels, live_dir, period_ns, from_outside, start_ns,"     \
    " state, end_ns, last_period, last_sequence, exit_status, signal, oom_kills, rss_bytes,"       \
    " cgroup_bytes, cgroup_limit_bytes, recovered_ns, damage, caller_timed,"                       \
    " clock_went_back, is_partial, evicted_events"                                                 \
    " FROM run_rows LEFT JOIN run_endings ON run = key WHERE NOT is_hidden"
/* For run_series as `r` and series_names as `n`. The range spares most rows the join. */
#define HST_HAS_NAME                                                                               \
    "n.name = ?2 AND r.name BETWEEN (SELECT min(+key) FROM series_names WHERE name = ?2)"          \
    " AND (SELECT max(+key) FROM series_names WHERE name = ?2)"
#define HST_SERIES_COLUMNS "n.name, n.labels, n.type, n.kind, n.unit, n.help"

/* Each reads the columns above, which must come first in the row. */
struct hst_stored_run hst_read_run(struct hst_store *store, sqlite3_stmt *row);
struct hst_series hst_read_series(struct hst_store *store, sqlite3_stmt *row);

/* As hst_catalog_series. */
void hst_load_series(struct hst_store *store, const struct hst_stored_run *run,
                     const struct hst_filter *filter, struct hst_arena *arena,
                     hst_series_list *out);
/* `type` is one of hst_type_names, or "" for all. */
void hst_load_series_of_type(struct hst_store *store, const struct hst_stored_run *run,
                             const struct hst_filter *filter, const char *type,
                             struct hst_arena *arena, hst_series_list *out);
