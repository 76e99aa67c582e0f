/*
 * The tables by what they belong to, and their rows as values. For use inside store/ alone.
 * Texts and blobs are good until the next row. Damage sticks to the store, as in query.h.
 */
#pragma once

#include "store/base/numbers.h"
#include "store/file/shares.h"

/* Those whose key is a tier, a slice, and these columns. They are rolled up, in this order. */
#define HST_EACH_DATA_TABLE(DO)                                                                    \
    DO("counter_rows", "series")                                                                   \
    DO("gauge_rows", "series")                                                                     \
    DO("op_rows", "series, outcome")                                                               \
    DO("pmu_rows", "series")                                                                       \
    DO("sample_rows", "series, tid, stack")

/* Those that are copied and deleted with their run as they are, whatever their columns. */
#define HST_EACH_PLAIN_RUN_TABLE(DO)                                                               \
    DO("run_endings")                                                                              \
    DO("thread_names")                                                                             \
    DO("virtual_processes")                                                                        \
    DO("virtual_tracks")                                                                           \
    DO("incident_rows")                                                                            \
    DO("past_totals")

#define HST_SLICE_COLUMNS "tier, period, last_period, generation, start_ns, end_ns, duration_ns"
#define HST_SELECT_SLICES                                                                          \
    "SELECT " HST_SLICE_COLUMNS ", key, elapsed_ns, is_inexact, run, share, bytes FROM slices"
#define HST_OP_COLUMNS                                                                             \
    "series, outcome, calls, count, total_ns, min_ns, max_ns, histogram, slow1_ns, slow1_at,"      \
    " slow1_id, slow2_ns, slow2_at, slow2_id, slow3_ns, slow3_at, slow3_id"
#define HST_GAUGE_COLUMNS "series, last, min, mean, max, weight_ns, last_age_ns"
#define HST_PMU_COLUMNS "series, value, enabled_ns, running_ns, scaled_extra, unmeasured_ns"

/* The start of the key of each row of data. */
#define HST_SLICE_KEY(stored) sql_int((stored)->slice.tier), sql_int((stored)->key)

/* These numbers are stored. */
enum hst_chore {
    HST_CHORE_REMOVE,
    HST_CHORE_ROLL_UP,
    HST_CHORE_TRIM, /* Delete the series that ended before the earliest period that is left. */
    HST_CHORES,
};

/* All zeros is none. */
struct hst_stored_slice {
    struct hst_slice slice;
    int64_t key;
    int64_t elapsed_ns; /* The durations of the run's periods before it. */
    bool is_inexact;    /* A sum saturated, or a damaged row was left out. */
    enum hst_share share;
    int64_t run; /* Its key, or 0 while the slice is on its way in or out. */
    int64_t bytes;
};

typedef HST_ARRAY(struct hst_stored_slice) hst_stored_slices;

struct hst_stored_gauge {
    struct hst_gauge_row row;
    int64_t last_age_ns; /* From the end of its last period to that of its slice. */
};

/* Each period is scaled for multiplexing by itself, which its sums would not allow later. */
struct hst_stored_pmu {
    struct hst_pmu_row row;
    double scaled_extra;   /* What scaling adds to the value. */
    int64_t unmeasured_ns; /* Enabled, in periods in which it never ran. */
};

/* Each reads the columns above, which must come first in the row. */
struct hst_slice hst_read_slice(struct hst_store *store, sqlite3_stmt *row);
struct hst_stored_slice hst_read_stored_slice(struct hst_store *store, sqlite3_stmt *row);
struct hst_op_row hst_read_op(struct hst_store *store, sqlite3_stmt *row, int64_t slice_start_ns);
/* The same in two parts, as most rows have no call that is slow enough to matter. */
struct hst_op_row hst_read_op_counts(struct hst_store *store, sqlite3_stmt *row);
void hst_read_slowest(sqlite3_stmt *row, int64_t slice_start_ns, struct hst_op_row *op);
struct hst_stored_gauge hst_read_gauge(sqlite3_stmt *row);
struct hst_stored_pmu hst_read_pmu(sqlite3_stmt *source);
/* Runs a statement that starts with HST_SELECT_SLICES. */
struct hst_stored_slice hst_first_slice(struct hst_store *store, sqlite3_stmt *rows);

/* Of the slices in a share under the cap. */
struct hst_optional hst_oldest_start(struct hst_store *store, enum hst_share share);

/* Gives its key, and adds its bytes to its share. */
int64_t hst_insert_slice(struct hst_store *store, const struct hst_stored_slice *stored);
/* Adds to the bytes of a slice and of its share. */
void hst_charge_slice(struct hst_store *store, const struct hst_stored_slice *stored,
                      int64_t bytes);
void hst_insert_counter(struct hst_store *store, const struct hst_stored_slice *into,
                        const struct hst_counter_row *row);
void hst_insert_gauge(struct hst_store *store, const struct hst_stored_slice *into,
                      const struct hst_stored_gauge *gauge);
void hst_insert_op(struct hst_store *store, const struct hst_stored_slice *into,
                   const struct hst_op_row *op);

/* Finds or adds the row of series_names, and gives it the series' unit and help. */
int64_t hst_name_key(struct hst_store *store, const struct hst_series *series);
/* For a row of run_series that came (1) or went (-1). Gives the change in bytes. */
int64_t hst_use_name(struct hst_store *store, int64_t key, int change);
void hst_add_chore(struct hst_store *store, enum hst_chore chore, int64_t run_key);
/* The key of a run that waits for it. */
struct hst_optional hst_next_chore(struct hst_store *store, enum hst_chore chore);
void hst_end_chore(struct hst_store *store, enum hst_chore chore, int64_t run_key);

/* Whether a later slice of the run may be in the same rollup of `tier` as the first. */
bool hst_slice_continues(const struct hst_slice *first, const struct hst_slice *next,
                         enum hst_tier tier);

static inline int64_t hst_elapsed_after(const struct hst_stored_slice *stored)
{
    return hst_add(stored->elapsed_ns, stored->slice.duration_ns);
}
