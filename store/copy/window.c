/* The part of a run that a window needs: the slices that a scan would read, and all within them. */
#include "store/copy/merging.h"
#include "store/read/slices.h"
#include "store/read/totals.h"

static bool choose(struct hst_merging *merging, hst_period_set by_tier[HST_TIERS])
{
    struct hst_slice_choice choice = {.since_ns = merging->window->since_ns,
                                      .until_ns = merging->window->until_ns};
    hst_slice_list chosen = {0};
    struct hst_chosen_slice enclosing;
    hst_choose_slices(merging->from, &merging->source, &choice, &chosen);
    bool kept = !hst_choose_enclosing(&choice, &enclosing) || hst_array_push(&chosen, enclosing);
    hst_array_each (next, &chosen) {
        struct hst_period_range range = {next->slice.period, next->slice.last_period};
        for (enum hst_tier tier = HST_TIER_FINE; tier <= next->slice.tier; tier++)
            kept &= hst_periods_add(&by_tier[tier], range);
    }
    hst_array_free(&chosen);
    hst_choice_free(&choice);
    return kept;
}

bool hst_narrow_to_window(struct hst_merging *merging)
{
    __auto_type candidates = &merging->plan.candidates;
    hst_period_set by_tier[HST_TIERS] = {0};
    if (!choose(merging, by_tier))
        hst_store_fail_memory(merging->from);
    size_t kept = 0;
    hst_array_each (next, candidates) {
        const struct hst_slice *slice = &next->stored.slice;
        if (hst_periods_hold(&by_tier[slice->tier],
                             (struct hst_period_range){slice->period, slice->last_period}))
            candidates->items[kept++] = *next;
    }
    bool has_left_out = kept < candidates->count;
    candidates->count = kept;

    /* With no closed period in the window, only events and their series can be. */
    const hst_period_set *all = &by_tier[HST_TIER_FINE];
    int64_t open_period = hst_add(merging->source.last_period, 1);
    merging->periods =
        all->count ? (struct hst_period_range){all->items[0].first, all->items[all->count - 1].last}
                   : (struct hst_period_range){open_period, open_period - 1};
    for (int tier = 0; tier < HST_TIERS; tier++)
        hst_array_free(&by_tier[tier]);
    return has_left_out;
}

void hst_copy_past_totals(struct hst_merging *merging)
{
    const struct hst_slice *first = NULL;
    hst_array_each (next, &merging->plan.candidates)
        if (next->stored.slice.period == merging->periods.first)
            first = &next->stored.slice;
    if (!first)
        return;
    struct hst_condition counters_only = {"type", "counter", false};
    struct hst_filter filter = {.conditions = {&counters_only, 1, 1}};
    struct hst_arena names = {0};
    hst_series_list counters = {0};
    hst_load_series(merging->from, &merging->source, &filter, &names, &counters);
    struct hst_optional *totals = calloc(counters.count + 1, sizeof(*totals));
    if (totals)
        hst_find_earlier_totals(merging->from, merging->source.key, first, &counters, totals);
    else
        hst_store_fail_memory(merging->from);
    for (size_t i = 0; totals && i < counters.count; i++)
        if (totals[i].present)
            hst_run_sql(merging->to, "REPLACE INTO past_totals VALUES (?, ?, ?, ?, ?)",
                        sql_int(merging->run), sql_int(counters.items[i].series.number),
                        sql_int(first->period - 1), sql_int(first->generation),
                        sql_int(totals[i].value));
    free(totals);
    hst_array_free(&counters);
    hst_arena_free(&names);
}
