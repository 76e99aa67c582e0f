/*
 * Table rows as values of the model. For use inside store/ alone.
 * Texts and blobs are good until the next row. Damage sticks to the store, as in query.h.
 */
#pragma once

#include "store/file/query.h"
#include "store/read/catalog.h"

#define HST_SELECT_RUNS                                                                            \
    "SELECT key, id, node, pid, program, labels, live_dir, period_ns, from_outside, start_ns,"     \
    " state, end_ns, last_period, last_sequence, exit_status, signal, oom_kills, rss_bytes,"       \
    " cgroup_bytes, cgroup_limit_bytes, recovered_ns, damage, caller_timed"                        \
    " FROM run_rows LEFT JOIN run_endings ON run = key"
#define HST_SERIES_COLUMNS "n.name, n.labels, n.type, n.kind, n.unit, n.help"
#define HST_SLICE_COLUMNS "tier, period, last_period, generation, start_ns, end_ns, duration_ns"
#define HST_OP_COLUMNS                                                                             \
    "series, outcome, calls, count, total_ns, min_ns, max_ns, histogram, slow1_ns, slow1_at,"      \
    " slow1_id, slow2_ns, slow2_at, slow2_id, slow3_ns, slow3_at, slow3_id"

/* Each reads the columns above, which must come first in the row. */
struct hst_stored_run hst_read_run(struct hst_store *store, sqlite3_stmt *row);
struct hst_series hst_read_series(struct hst_store *store, sqlite3_stmt *row);
struct hst_slice hst_read_slice(struct hst_store *store, sqlite3_stmt *row);
struct hst_op_row hst_read_op(struct hst_store *store, sqlite3_stmt *row, int64_t slice_start_ns);

/* As hst_catalog_series. */
void hst_load_series(struct hst_store *store, const struct hst_stored_run *run,
                     const struct hst_filter *filter, struct hst_arena *arena,
                     hst_series_list *out);
