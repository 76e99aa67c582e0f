/* Where a store's bytes go, and how far back it will reach. Both are estimates. */
#pragma once

#include "store/file/store.h"
#include "store/model/policy.h"

struct hst_family_size {
    const char *family;
    double bytes;
};

typedef HST_ARRAY(struct hst_family_size *) hst_family_sizes;

/*
 * What each family takes in periods and rollups, largest first. A large store is sampled. The items
 * go to `arena`.
 */
int hst_store_family_sizes(struct hst_store *store, struct hst_arena *arena, hst_family_sizes *out,
                           struct hst_error *err);
/* The days that each share holds once the store is full, at the rate so far. Negative if none. */
int hst_store_forecast(struct hst_store *store, double days[HST_AGEING_SHARES],
                       struct hst_error *err);
