/* How many days will fit: each share's rate so far, against the room that eviction will give it. */
#include "store/file/tables.h"
#include "store/read/census.h"

#include <math.h>

struct forecast {
    struct hst_usage usage;
    double rates[HST_SHARES]; /* Bytes of the file a day. */
    double needs[HST_SHARES]; /* To keep all that the policy allows. */
};

struct tier_totals {
    double slices, bytes, span_ns, duration_ns;
};

/* A tier that is too young to show its rate gets slices as large as those below it. */
static void measure_tiers(struct hst_store *store, struct forecast *forecast)
{
    struct tier_totals tiers[HST_TIERS] = {0};
    sqlite3_stmt *row = hst_query(store,
                                  "SELECT tier, count(*), total(bytes),"
                                  " 1.0 * (max(end_ns) - min(start_ns)), total(duration_ns)"
                                  " FROM slices WHERE +run NOT NULL AND +share < ?"
                                  " AND tier >= 0 AND tier < ? GROUP BY +tier",
                                  sql_int(HST_SHARE_INCIDENTS), sql_int(HST_TIERS));
    while (hst_next(store, row))
        tiers[sqlite3_column_int(row, 0)] =
            (struct tier_totals){sqlite3_column_double(row, 1), sqlite3_column_double(row, 2),
                                 sqlite3_column_double(row, 3), sqlite3_column_double(row, 4)};
    struct tier_totals known = {0};
    for (enum hst_tier tier = HST_TIER_FINE; tier < HST_TIERS; tier++) {
        double length_ns = (double)hst_tier_lengths_ns[tier];
        known = tiers[tier].span_ns > 0 && tiers[tier].duration_ns > 0 ? tiers[tier] : known;
        if (known.slices <= 0)
            continue;
        double slices = tiers[tier].span_ns > 3 * length_ns
                            ? known.slices
                            : fmin(known.slices, known.duration_ns / length_ns);
        forecast->rates[hst_share_of_tier(tier)] +=
            known.bytes / known.slices * slices / known.span_ns * (double)HST_DAY;
    }
}

static void measure_traces(struct hst_store *store, struct forecast *forecast)
{
    int64_t span_ns = hst_run_sql(store,
                                  "SELECT max(last_ns) - min(first_ns) FROM trace_blocks"
                                  " WHERE share = ? AND share < 7",
                                  sql_int(HST_SHARE_TRACES))
                          .value;
    if (span_ns > 0)
        forecast->rates[HST_SHARE_TRACES] = (double)forecast->usage.shares[HST_SHARE_TRACES].bytes /
                                            (double)span_ns * (double)HST_DAY;
}

static double keep_days(const struct forecast *forecast, enum hst_share share)
{
    struct hst_optional keep_ns = hst_policy_keep(&forecast->usage.policy, share);
    return keep_ns.present ? (double)keep_ns.value / (double)HST_DAY : INFINITY;
}

/* What a pool takes when each may be `extra` bytes over its part. */
static double room_of(const struct forecast *forecast, enum hst_share pool, double budget,
                      double extra)
{
    double need = 0;
    for (enum hst_share share = 0; share < HST_SHARE_IMPORTS; share++)
        need += hst_share_pool(share) == pool ? forecast->needs[share] : 0;
    return fmin(need, budget * hst_share_percent(pool) / 100 + extra);
}

/* Eviction leaves the pools that want more equally far over their parts. */
static double find_extra(const struct forecast *forecast, double budget)
{
    double low = 0;
    double high = budget;
    for (int i = 0; i < 50; i++) {
        double extra = (low + high) / 2;
        double taken = 0;
        for (enum hst_share pool = 0; pool < HST_SHARE_IMPORTS; pool++)
            taken += room_of(forecast, pool, budget, extra);
        *(taken > budget ? &high : &low) = extra;
    }
    return low;
}

int hst_store_forecast(struct hst_store *store, double days[HST_AGEING_SHARES],
                       struct hst_error *err)
{
    struct forecast forecast = {0};
    const struct hst_usage *usage = &forecast.usage;
    hst_read_usage(store, &forecast.usage);
    measure_tiers(store, &forecast);
    measure_traces(store, &forecast);
    for (enum hst_share share = 0; share < HST_SHARE_IMPORTS; share++)
        forecast.needs[share] = forecast.rates[share] > 0
                                    ? forecast.rates[share] * keep_days(&forecast, share)
                                    : (double)usage->shares[share].bytes;

    double budget = fmax((double)(hst_data_budget(usage->policy.max_bytes) - HST_EMPTY_BYTES), 0) /
                    hst_usage_scale(usage);
    double extra = find_extra(&forecast, budget);
    double names = forecast.needs[HST_SHARE_NAMES];
    for (enum hst_share share = 0; share < HST_AGEING_SHARES; share++) {
        double room = room_of(&forecast, hst_share_pool(share), budget, extra);
        double rate = forecast.rates[share];
        if (share == HST_SHARE_HOURS) { /* Days take their room too, and in the end two thirds. */
            room -= names;
            rate += forecast.rates[HST_SHARE_DAYS];
        } else if (share == HST_SHARE_DAYS) {
            room -= fmin(forecast.needs[HST_SHARE_HOURS], room / 3) + names;
        }
        days[share] = rate > 0 ? fmin(fmax(room, 0) / rate, keep_days(&forecast, share)) : -1;
    }
    return hst_store_status(store, err);
}
