/* The changes that a user asks for. Each waits for any merge, and goes in short transactions. */
#pragma once

#include "store/file/store.h"
#include "store/model/policy.h"

/* What a store holds. */
struct hst_holdings {
    struct hst_usage usage;
    struct hst_optional first_ns[HST_AGEING_SHARES]; /* The oldest thing in each share. */
};

/* For a reader, or inside a transaction. */
int hst_store_holdings(struct hst_store *store, struct hst_holdings *out, struct hst_error *err);

/* Each takes a writer that is outside a transaction. */
int hst_store_set_policy(struct hst_store *store, const struct hst_policy *policy,
                         struct hst_error *err);
/* Sets the policy, does all the upkeep that is due by it, and shrinks the file. */
int hst_compact(struct hst_store *store, const struct hst_policy *policy, int64_t now_ns,
                struct hst_holdings *after, struct hst_error *err);
/* The runs vanish together. Their rows are then deleted, and the file shrinks. */
int hst_forget(struct hst_store *store, const char *const *run_ids, size_t count,
               struct hst_error *err);

/* About what hst_compact would leave. It only reads. */
int hst_preview_compaction(struct hst_store *reader, const struct hst_policy *policy,
                           int64_t now_ns, struct hst_holdings *after, struct hst_error *err);
