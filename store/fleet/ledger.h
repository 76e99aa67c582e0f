/*
 * What a server has of one run. It is the cursor of a push, and lies in the run's row there.
 *
 * (1) It is sent last, once every shard has acknowledged all that it names. So it may lag behind
 *     the server's rows, which are then sent again, but is never ahead of them.
 * (2) A frame is loose while it has a slice that no exact rollup on the server holds. A query may
 *     pass over the other frames that fit, and take their rollups unseen.
 */
#pragma once

#include "store/fleet/block.h"
#include "store/model/ranges.h"
#include "store/read/catalog.h"

struct hst_loose_frame {
    int64_t tier, frame_ns;
    struct hst_period_range periods;
};

struct hst_ledger {
    struct hst_stored_run run; /* As the copy that got furthest describes it. */
    int64_t version;           /* 0 if the server has none. */
    int64_t series_digest, incidents_digest;
    hst_period_set held[HST_TIERS];
    HST_ARRAY(struct hst_loose_frame) loose;
};

#define HST_RUN_FIELDS                                                                             \
    "id, node, pid, program, labels, state, damage, start_ns, end_ns, period_ns, last_period,"     \
    " last_sequence, lag_ns, from_outside, caller_timed, clock_went_back, exit_status, signal,"    \
    " oom_kills"
#define HST_LEDGER_FIELDS                                                                          \
    HST_RUN_FIELDS ", version, series_digest, incidents_digest, held, loose_tiers, loose_frames,"  \
                   " loose_firsts, loose_lasts"

/* These read the fields above, with texts in `arena`. They return 0, HST_ENOMEM or HST_EFORMAT. */
int hst_field_run(struct hst_fields *row, struct hst_arena *arena, struct hst_stored_run *out);
int hst_field_ledger(struct hst_fields *row, struct hst_arena *arena, struct hst_ledger *out);
/* Adds its next version to a block of runs. */
void hst_ledger_put(struct hst_ledger *ledger, struct hst_block *block);
void hst_ledger_free(struct hst_ledger *ledger);

/* The last period from `slice` on that its tier or a coarser one holds. 0 if it is lacking. */
int64_t hst_ledger_held_until(const struct hst_ledger *ledger, const struct hst_slice *slice);
bool hst_ledger_is_leaf(const struct hst_ledger *ledger, const struct hst_slice *slice);
/* False if out of memory. */
bool hst_ledger_add(struct hst_ledger *ledger, const struct hst_slice *slice, bool is_inexact);
