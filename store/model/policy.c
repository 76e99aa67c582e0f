#include "store/model/policy.h"

#include "store/base/numbers.h"

const char *const hst_share_names[] = {"traces",    "fine",  "minutes", "hours", "days",
                                       "incidents", "names", "imports", NULL};

enum hst_share hst_share_of_tier(enum hst_tier tier)
{
    static const enum hst_share shares[HST_TIERS] = {
        HST_SHARE_FINE, HST_SHARE_MINUTES, HST_SHARE_HOURS, HST_SHARE_HOURS, HST_SHARE_DAYS};
    return shares[tier];
}

enum hst_share hst_share_pool(enum hst_share share)
{
    return share == HST_SHARE_DAYS || share == HST_SHARE_NAMES ? HST_SHARE_HOURS : share;
}

int hst_share_percent(enum hst_share share)
{
    static const int percents[HST_SHARES] = {
        [HST_SHARE_TRACES] = 20, [HST_SHARE_FINE] = 25,     [HST_SHARE_MINUTES] = 20,
        [HST_SHARE_HOURS] = 30,  [HST_SHARE_INCIDENTS] = 5,
    };
    return percents[share];
}

struct hst_optional hst_policy_keep(const struct hst_policy *policy, enum hst_share share)
{
    struct hst_optional keep = policy->keep_ns[share];
    bool is_tier = share >= HST_SHARE_FINE && share <= HST_SHARE_DAYS;
    for (enum hst_share above = is_tier ? share : HST_SHARE_DAYS; above <= HST_SHARE_DAYS; above++)
        if (policy->keep_ns[above].present &&
            (!keep.present || policy->keep_ns[above].value < keep.value))
            keep = policy->keep_ns[above];
    return keep;
}

/* Small, since no ring is drained during a checkpoint. */
int64_t hst_checkpoint_bytes(int64_t max_bytes)
{
    return HST_MIN(max_bytes / 16, 2 * HST_MIB);
}

int64_t hst_step_bytes(int64_t max_bytes)
{
    return HST_MAX(HST_MIN(max_bytes / 64, HST_MIB), 32 * HST_KIB);
}

/* The rest is for the WAL, and for the commits that come before upkeep has its turn. */
int64_t hst_data_budget(int64_t max_bytes)
{
    const int64_t least_bytes = 5 * HST_MIB / 4; /* With less, not even the days would stay. */
    return HST_MAX(max_bytes - HST_MIN(max_bytes / 3, 16 * HST_MIB + max_bytes / 128), least_bytes);
}
