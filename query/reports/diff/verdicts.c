/* From the noise of two sides to the range of their difference. */
#include "query/reports/diff/comparison.h"

#include <math.h>

/* The noise of one change, by its sources. */
struct sources {
    struct hst_noise of_periods;
    struct hst_noise seen; /* Between runs. It takes in that of their periods. */
    double per_spread;     /* What runs add to the variance, for a squared spread of 1. */
};

static bool can_judge(const struct hst_change *change)
{
    for (const struct hst_estimate *side = change->sides; side < change->sides + HST_SIDES; side++)
        if (!side->has_enough_calls ||
            (side->runs < HST_DIFF_RUNS_LEAST && side->stretches < HST_DIFF_STRETCHES_LEAST))
            return false;
    return true;
}

/* A single run is taken to differ from its like as much as those of the other side do. */
static struct hst_noise seen_beside_single(const struct hst_estimate *single,
                                           const struct hst_estimate *other)
{
    double of_one_run =
        fmax(other->of_runs.variance - other->of_periods.variance, 0) * other->equal_runs;
    return (struct hst_noise){other->of_runs.variance + single->of_periods.variance + of_one_run,
                              other->of_runs.freedom};
}

static struct sources sources_of(const struct hst_stat *stat, const struct hst_change *change)
{
    const struct hst_estimate *base = &change->sides[HST_BASE];
    const struct hst_estimate *new = &change->sides[HST_NEW];
    double slope = hst_level_slope(stat, (base->level + new->level) / 2);
    struct sources sources = {
        .of_periods = hst_noise_add(base->of_periods, new->of_periods),
        .per_spread = slope * slope * (1 / base->equal_runs + 1 / new->equal_runs),
    };
    if (base->runs > 1 && new->runs > 1)
        sources.seen = hst_noise_add(base->of_runs, new->of_runs);
    else if (base->runs > 1 || new->runs > 1)
        sources.seen =
            base->runs > 1 ? seen_beside_single(new, base) : seen_beside_single(base, new);

    /* Pairs have half the freedom, and by chance often look a little better. */
    if (change->of_pairs.freedom > 0 && change->of_pairs.variance < sources.seen.variance / 4)
        sources.seen = change->of_pairs;
    return sources;
}

/* The squared spread between runs that is usual for the ops, and at least the assumed one. */
static struct hst_noise usual_spread(const struct hst_comparison *comparison, size_t stat,
                                     double *spreads)
{
    size_t count = 0;
    double freedom = 0;
    hst_array_each (change, &comparison->changes) {
        if (change->stat != stat || !can_judge(change))
            continue;
        struct sources sources = sources_of(hst_stat_of(comparison, change), change);
        if (sources.seen.freedom > 0 && sources.per_spread > 0) {
            /* With little freedom, the median estimate is too low (Wilson and Hilferty). */
            double seen = sources.seen.variance / pow(1 - 2 / (9 * sources.seen.freedom), 3);
            spreads[count++] = (seen - sources.of_periods.variance) / sources.per_spread;
            freedom += sources.seen.freedom;
        }
    }
    struct hst_noise assumed = {HST_RUN_SPREAD * HST_RUN_SPREAD, HST_ASSUMED_FREEDOM};
    double median = hst_median(spreads, count);
    return median > assumed.variance ? (struct hst_noise){median, fmin(freedom, assumed.freedom)}
                                     : assumed;
}

static void judge(const struct hst_stat *stat, struct hst_change *change, struct hst_noise spread,
                  double risk)
{
    struct sources sources = sources_of(stat, change);
    spread.variance *= sources.per_spread;
    double margin =
        hst_noise_margin(hst_noise_blend(sources.of_periods, spread, sources.seen), risk);
    if (stat->kind == HST_STAT_PERCENTILE) /* A step to the next bucket is no change. */
        margin = hypot(margin, 1.0 / HST_OCTAVE_BUCKETS);

    double level = change->sides[HST_NEW].level;
    double rise = level - change->sides[HST_BASE].level;
    change->verdict = rise > margin ? HST_REGRESSED : rise < -margin ? HST_IMPROVED : HST_UNCLEAR;
    double base = hst_number_of(change->sides[HST_BASE].value);
    if (base > 0) {
        change->low = fmin(hst_value_at(stat, level - margin) / base - 1, change->ratio);
        change->high = hst_value_at(stat, level + margin) / base - 1;
    }
}

int hst_judge_changes(struct hst_comparison *comparison)
{
    double *scratch = calloc(comparison->changes.count + 1, sizeof(*scratch));
    if (!scratch)
        return hst_fail_memory(&comparison->task->err);
    struct hst_noise spreads[HST_STATS_MAX];
    for (size_t stat = 0; stat < comparison->stats.count; stat++)
        spreads[stat] = usual_spread(comparison, stat, scratch);
    free(scratch);

    double judged = 0;
    hst_array_each (change, &comparison->changes)
        judged += can_judge(change);
    hst_array_each (change, &comparison->changes) {
        double base = hst_number_of(change->sides[HST_BASE].value);
        double new = hst_number_of(change->sides[HST_NEW].value);
        change->ratio = base > 0 ? (new - base) / base : base == new ? 0 : NAN;
        change->low = change->high = NAN;
        change->verdict = HST_TOO_FEW;
        if (can_judge(change))
            judge(hst_stat_of(comparison, change), change, spreads[change->stat],
                  HST_FALSE_ALARM_RISK / judged);
    }
    return 0;
}
