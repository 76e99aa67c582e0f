#include "query/reports/info/holdings.h"

#include "store/compact/compact.h"
#include "store/read/census.h"

#include <math.h>

enum { FAMILIES_SHOWN = 20 };

static void put(struct hst_task *task, const char *path, const char *group, const char *name,
                const char *fact, struct hst_value value, enum hst_style style)
{
    if (value.kind != HST_VALUE_MISSING)
        hst_put(
            &task->result, hst_text(path),
            hst_text(group ? hst_arena_printf(&task->arena, "%s.%s.%s", group, name, fact) : fact),
            hst_styled(value, style), HST_MISSING);
}

static struct hst_value unless_zero(int64_t value)
{
    return value ? hst_integer(value) : HST_MISSING;
}

static void put_share(struct hst_task *task, const char *path, const struct hst_holdings *holdings,
                      enum hst_share share, const double *days)
{
    const char *name = hst_share_names[share];
    const struct hst_share_use *use = &holdings->usage.shares[share];
    put(task, path, "tier", name, "bytes", hst_integer(use->bytes), HST_BYTES);
    if (share >= HST_AGEING_SHARES)
        return;
    put(task, path, "tier", name, "first_time", hst_maybe(holdings->first_ns[share]), HST_TIME);
    put(task, path, "tier", name, "keep_ns",
        hst_maybe(hst_policy_keep(&holdings->usage.policy, share)), HST_DURATION);
    put(task, path, "tier", name, "days_that_fit",
        days[share] >= 0 ? hst_real(days[share]) : HST_MISSING, HST_AMOUNT);
    put(task, path, "tier", name, "expired_bytes", unless_zero(use->expired_bytes), HST_BYTES);
    put(task, path, "tier", name, "evicted_bytes", unless_zero(use->evicted_bytes), HST_BYTES);
    put(task, path, "tier", name, "dropped_until", hst_maybe(use->dropped_until_ns), HST_TIME);
}

static int put_families(struct hst_task *task, const char *path, struct hst_store *store)
{
    struct hst_arena arena = {0};
    hst_family_sizes sizes = {0};
    double other_bytes = 0;
    int rc = hst_store_family_sizes(store, &arena, &sizes, &task->err);
    for (size_t i = 0; rc == 0 && i < sizes.count; i++) {
        const struct hst_family_size *size = sizes.items[i];
        if (i < FAMILIES_SHOWN)
            put(task, path, "family", size->family, "bytes", hst_integer(llround(size->bytes)),
                HST_BYTES);
        else
            other_bytes += size->bytes;
    }
    put(task, path, NULL, NULL, "other_families_bytes", unless_zero(llround(other_bytes)),
        HST_BYTES);
    hst_array_free(&sizes);
    hst_arena_free(&arena);
    return rc;
}

int hst_put_holdings(struct hst_task *task, size_t store_index)
{
    const char *path = task->catalog.paths.items[store_index];
    struct hst_store *store;
    struct hst_holdings holdings;
    double days[HST_AGEING_SHARES];
    int rc = hst_catalog_store(&task->catalog, store_index, &store, &task->err);
    if (rc < 0 || (rc = hst_store_holdings(store, &holdings, &task->err)) < 0 ||
        (rc = hst_store_forecast(store, days, &task->err)) < 0)
        return rc;
    hst_int128 expired_bytes = 0;
    hst_int128 evicted_bytes = 0;
    for (enum hst_share share = 0; share < HST_SHARES; share++) {
        expired_bytes += holdings.usage.shares[share].expired_bytes;
        evicted_bytes += holdings.usage.shares[share].evicted_bytes;
    }
    put(task, path, NULL, NULL, "recorded_bytes", hst_integer(holdings.usage.recorded_bytes),
        HST_BYTES);
    put(task, path, NULL, NULL, "expired_bytes", hst_integer(expired_bytes), HST_BYTES);
    put(task, path, NULL, NULL, "evicted_bytes", hst_integer(evicted_bytes), HST_BYTES);
    for (enum hst_share share = 0; share < HST_SHARES; share++)
        put_share(task, path, &holdings, share, days);
    return put_families(task, path, store);
}
