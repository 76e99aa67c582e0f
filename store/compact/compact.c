#include "store/compact/compact.h"

#include "store/file/lock.h"
#include "store/file/samples.h"
#include "store/upkeep/removal.h"
#include "store/upkeep/step.h"

int hst_store_holdings(struct hst_store *store, struct hst_holdings *out, struct hst_error *err)
{
    hst_read_usage(store, &out->usage);
    for (enum hst_share share = 0; share < HST_AGEING_SHARES; share++) {
        struct hst_optional slice_ns = hst_oldest_start(store, share);
        struct hst_optional block_ns = hst_run_sql(store,
                                                   "SELECT first_ns FROM trace_blocks WHERE share "
                                                   "= ? AND share < 7 ORDER BY last_ns LIMIT 1",
                                                   sql_int(share));
        bool block_is_first =
            !slice_ns.present || (block_ns.present && block_ns.value < slice_ns.value);
        out->first_ns[share] = block_is_first ? block_ns : slice_ns;
    }
    return hst_store_status(store, err);
}

static int commit(struct hst_store *store, struct hst_error *err)
{
    return hst_store_end(store, hst_store_status(store, err), err);
}

int hst_store_set_policy(struct hst_store *store, const struct hst_policy *policy,
                         struct hst_error *err)
{
    int rc = hst_store_begin(store, HST_PATIENCE_NS, err);
    if (rc < 0)
        return rc;
    hst_write_policy(store, policy);
    return commit(store, err);
}

int hst_compact(struct hst_store *store, const struct hst_policy *policy, int64_t now_ns,
                struct hst_holdings *after, struct hst_error *err)
{
    int rc = hst_store_claim(store, err);
    if (rc == 0)
        rc = hst_store_set_policy(store, policy, err);
    if (rc == 0)
        rc = hst_upkeep_all(store, &(struct hst_upkeep_options){now_ns, .shrinks_file = true}, err);
    if (rc == 0 && (rc = hst_store_begin(store, HST_PATIENCE_NS, err)) == 0)
        rc = hst_store_end(store, hst_store_holdings(store, after, err), err);
    hst_store_unclaim(store);
    return rc;
}

static int hide_runs(struct hst_store *store, const char *const *run_ids, size_t count,
                     bool *had_samples, struct hst_error *err)
{
    int rc = hst_store_begin(store, HST_PATIENCE_NS, err);
    if (rc < 0)
        return rc;
    hst_script(store, "PRAGMA secure_delete = FAST");
    for (size_t i = 0; i < count; i++) {
        struct hst_optional key =
            hst_run_sql(store, "SELECT key FROM run_rows WHERE id = ?", sql_text(run_ids[i]));
        if (!key.present)
            continue;
        *had_samples |= hst_run_sql(store,
                                    "SELECT 1 FROM slices s CROSS JOIN sample_rows d"
                                    " ON d.tier = s.tier AND d.slice = s.key WHERE run = ?",
                                    sql_int(key.value))
                            .present;
        hst_hide_run(store, key.value);
    }
    return commit(store, err);
}

int hst_forget(struct hst_store *store, const char *const *run_ids, size_t count,
               struct hst_error *err)
{
    const struct hst_upkeep_options tidy = {.only_rollups = true, .shrinks_file = true};
    bool had_samples = false;
    int rc = hst_store_claim(store, err);
    if (rc == 0)
        rc = hide_runs(store, run_ids, count, &had_samples, err);
    if (rc == 0)
        rc = hst_upkeep_all(store, &tidy, err);
    /* Upkeep finds only the stacks that are older than every slice. */
    if (rc == 0 && had_samples && (rc = hst_store_begin(store, HST_PATIENCE_NS, err)) == 0) {
        hst_drop_unused_stacks(store);
        hst_recount_shares(store);
        if ((rc = commit(store, err)) == 0)
            rc = hst_upkeep_all(store, &tidy, err);
    }
    hst_store_unclaim(store);
    return rc;
}
