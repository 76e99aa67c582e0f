/* Turning a store's rows into those of a server's tables. Failures stick to the store. */
#pragma once

#include "store/file/tables.h"
#include "store/fleet/ledger.h"
#include "store/model/histogram.h"

enum { HST_BATCH_MONTHS = 32 }; /* A server refuses an insert into too many partitions. */

struct hst_batch {
    struct hst_block blocks[HST_TABLE_LAYOUT];
    int64_t months[HST_BATCH_MONTHS];
    size_t month_count;
};

/* A run that is being read. Set the first two; the rest starts as zeros. */
struct hst_source_run {
    struct hst_store *store;
    struct hst_stored_run stored;

    bool has_series;
    hst_series_list series;
    HST_ARRAY(int64_t) name_keys; /* Of each series. */
    struct hst_arena arena;
    struct hst_histogram histogram;
};

void hst_batch_start(struct hst_batch *batch);
void hst_batch_clear(struct hst_batch *batch);
void hst_batch_free(struct hst_batch *batch);
bool hst_batch_is_full(const struct hst_batch *batch);

/* Adds the run's series and its incidents, where the ledger's digests show a change. */
void hst_batch_add_details(struct hst_batch *batch, struct hst_source_run *source,
                           struct hst_ledger *ledger);
/* Adds the slice and its rows. `reached_ns` is the latest end of the run's slices before it. */
void hst_batch_add_slice(struct hst_batch *batch, struct hst_source_run *source,
                         const struct hst_stored_slice *stored, bool is_leaf, int64_t reached_ns);

/* Loads its series, once. */
void hst_source_run_load(struct hst_source_run *source);
void hst_source_run_free(struct hst_source_run *source);
