#include "store/copy/plan.h"

#include "store/model/ranges.h"

static int compare_slices(const struct hst_slice *a, const struct hst_slice *b)
{
    return HST_COMPARE(a->tier, b->tier)
               ?: HST_COMPARE(a->period, b->period) ?: HST_COMPARE(a->last_period, b->last_period);
}

static int compare_candidates(const void *left, const void *right)
{
    const struct hst_candidate *a = left;
    const struct hst_candidate *b = right;
    return compare_slices(&a->stored.slice, &b->stored.slice) ?: HST_COMPARE(a->sides, b->sides);
}

static void join_equals(struct hst_merge_plan *plan)
{
    struct hst_candidate *all = plan->candidates.items;
    size_t kept = 0;
    hst_array_sort(&plan->candidates, compare_candidates);
    hst_array_each (next, &plan->candidates) {
        if (kept && compare_slices(&all[kept - 1].stored.slice, &next->stored.slice) == 0)
            all[kept - 1].sides |= next->sides;
        else
            all[kept++] = *next;
    }
    plan->candidates.count = kept;
}

static struct hst_period_range range_of(const struct hst_candidate *candidate)
{
    return (struct hst_period_range){candidate->stored.slice.period,
                                     candidate->stored.slice.last_period};
}

/* The first candidate that is not before this period of this tier. */
static struct hst_candidate *seek(const struct hst_merge_plan *plan, int tier, int64_t period)
{
    const struct hst_slice wanted = {.tier = (enum hst_tier)tier, .period = period};
    size_t low = 0;
    for (size_t high = plan->candidates.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (compare_slices(&plan->candidates.items[middle].stored.slice, &wanted) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return plan->candidates.items + low;
}

/* Keeps one side's slices of the tier below, if they cover the rollup. */
static bool refine(struct hst_merge_plan *plan, const struct hst_slice *rollup, unsigned side)
{
    struct hst_candidate *first = seek(plan, (int)rollup->tier - 1, rollup->period);
    struct hst_candidate *end = seek(plan, (int)rollup->tier - 1, rollup->last_period + 1);
    int64_t reached = rollup->period - 1;
    for (struct hst_candidate *part = first; part < end; part++) {
        if (!(part->sides & side))
            continue;
        if (part->stored.slice.period != reached + 1)
            return false;
        reached = part->stored.slice.last_period;
    }
    for (struct hst_candidate *part = first; part < end && reached == rollup->last_period; part++)
        part->is_kept = part->sides & side;
    return reached == rollup->last_period;
}

/* Keeps those of one side and tier that add periods, and lie in nothing that is kept. */
static bool keep_outermost(struct hst_merge_plan *plan, int tier, unsigned side,
                           const hst_period_set *of_leader, hst_period_set *kept)
{
    struct hst_candidate *end = seek(plan, tier + 1, 0);
    for (struct hst_candidate *next = seek(plan, tier, 0); next < end; next++) {
        if (!(next->sides & side) || hst_periods_meet(kept, range_of(next)) ||
            (side != plan->leader && hst_periods_hold(of_leader, range_of(next))))
            continue;
        next->is_kept = true;
        if (!hst_periods_add(kept, range_of(next)))
            return false;
    }
    return true;
}

static void sum_up(struct hst_merge_plan *plan, const hst_period_set *kept)
{
    const struct hst_slice *before = NULL;
    hst_array_each (next, &plan->candidates) {
        const struct hst_slice *slice = &next->stored.slice;
        plan->loses_periods |= !hst_periods_hold(kept, range_of(next));
        if (!next->is_kept)
            continue;
        plan->clock_went_back |=
            before && before->tier == slice->tier && slice->start_ns < before->start_ns;
        before = slice;
    }
    plan->has_gap = kept->count > 1;
}

bool hst_plan_merge(struct hst_merge_plan *plan)
{
    if (!plan->candidates.count)
        return true;
    unsigned follower = plan->leader ^ (HST_IN_TARGET | HST_IN_SOURCE);
    hst_period_set of_leader = {0};
    hst_period_set kept = {0};
    bool has_memory = true;
    join_equals(plan);
    hst_array_each (next, &plan->candidates)
        if (next->sides & plan->leader)
            has_memory &= hst_periods_add(&of_leader, range_of(next));
    for (int tier = HST_TIERS - 1; tier >= HST_TIER_FINE; tier--)
        has_memory &= keep_outermost(plan, tier, plan->leader, &of_leader, &kept) &&
                      keep_outermost(plan, tier, follower, &of_leader, &kept);
    for (size_t i = plan->candidates.count; i-- > 0;) {
        const struct hst_candidate *next = &plan->candidates.items[i];
        if (next->is_kept && next->stored.slice.tier != HST_TIER_FINE &&
            !refine(plan, &next->stored.slice, plan->leader))
            refine(plan, &next->stored.slice, follower);
    }
    sum_up(plan, &kept);
    hst_array_free(&of_leader);
    hst_array_free(&kept);
    return has_memory;
}
