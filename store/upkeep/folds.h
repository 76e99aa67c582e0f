/* How the rows of each table of data add up in a rollup. For use by rollups alone. */
#pragma once

#include "store/file/tables.h"
#include "store/model/histogram.h"
#include "store/model/hits.h"

enum { HST_FOLDS = 5, HST_FOLD_KEYS = 3 };

struct hst_fold_key {
    int64_t columns[HST_FOLD_KEYS]; /* Those after tier and slice, then zeros. */
};

/* The rows with one key. All zeros has none. */
struct hst_sum {
    struct hst_fold_key key;
    bool has_rows, is_damaged;

    union {
        struct hst_counter_row counter;
        struct hst_stored_gauge gauge;
        struct hst_op_row op;
        struct hst_stored_pmu pmu;
        int64_t samples;
    };

    struct hst_histogram histogram;
    hst_hit_list hits;
};

struct hst_folding {
    struct hst_store *store;
    struct hst_stored_slice *rollup;
    const struct hst_slice *source; /* Sources come in the order of their periods. */
    int64_t reached_ns;             /* The latest end of those before it. */
    struct hst_buffer scratch;
};

struct hst_fold {
    const char
        *select; /* The rows of a tier and slice above a key, with the key's columns first. */
    int keys;
    int64_t work_per_row;
    int64_t most_sums; /* To hold in memory. */
    void (*add)(struct hst_folding *folding, struct hst_sum *sum, sqlite3_stmt *row);
    void (*write)(struct hst_folding *folding, struct hst_sum *sum);
};

extern const struct hst_fold hst_folds[HST_FOLDS];

/* How far a rollup has been written. */
struct hst_fold_cursor {
    int64_t table;
    struct hst_fold_key key;
};

#define HST_BEFORE_ALL_KEYS ((struct hst_fold_key){{INT64_MIN}})

/* Writes the next rows of the cursor's table, for about `work`. Gives the work that it did. */
int64_t hst_fold_some(struct hst_store *store, struct hst_stored_slice *rollup,
                      const hst_stored_slices *sources, struct hst_fold_cursor *cursor,
                      int64_t work);
