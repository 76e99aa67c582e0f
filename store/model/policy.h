/* How long a store keeps what, and how its cap is divided. */
#pragma once

#include "store/model/snapshot.h"

/* These numbers are stored. */
enum hst_share {
    HST_SHARE_TRACES,
    HST_SHARE_FINE,
    HST_SHARE_MINUTES,
    HST_SHARE_HOURS,
    HST_SHARE_DAYS,
    HST_SHARE_INCIDENTS, /* What an incident or a death pins, once its own share would drop it. */
    HST_SHARE_NAMES,     /* Runs, series and stacks. They go with the last day that has them. */
    HST_SHARE_IMPORTS,   /* All of imported and caller-timed runs. It lies outside the cap. */
    HST_SHARES,
    HST_AGEING_SHARES = HST_SHARE_NAMES,
};

/* In the order of the enum, then NULL. */
extern const char *const hst_share_names[];

struct hst_policy {
    int64_t max_bytes;
    struct hst_optional keep_ns[HST_AGEING_SHARES]; /* Missing: for as long as there is room. */
};

struct hst_share_use {
    int64_t bytes;
    int64_t expired_bytes, evicted_bytes; /* Dropped for their age, and for the cap. */
    struct hst_optional dropped_until_ns;
};

struct hst_usage {
    struct hst_policy policy;
    struct hst_share_use shares[HST_SHARES];
    int64_t estimated_bytes;        /* Of the shares under the cap. */
    int64_t used_bytes, free_bytes; /* Pages of the file. */
    int64_t recorded_bytes;         /* What counts against the cap. */
};

enum hst_share hst_share_of_tier(enum hst_tier tier);
/* The share whose part of the cap this one draws on: days and names draw on that of hours. */
enum hst_share hst_share_pool(enum hst_share share);
/* A pool's part of the cap. 0 for the other shares. */
int hst_share_percent(enum hst_share share);
/* How long it really is kept: nothing outlives the rollups that hold it. */
struct hst_optional hst_policy_keep(const struct hst_policy *policy, enum hst_share share);

/* What a cap allows the WAL before a checkpoint, one step of upkeep, and the data. */
int64_t hst_checkpoint_bytes(int64_t max_bytes);
int64_t hst_step_bytes(int64_t max_bytes);
int64_t hst_data_budget(int64_t max_bytes);

static inline enum hst_share hst_share_for(bool is_outside_cap, enum hst_share share)
{
    return is_outside_cap ? HST_SHARE_IMPORTS : share;
}
