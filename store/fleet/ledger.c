#include "store/fleet/ledger.h"

#include <stdio.h>

/* No rollup holds these, so their frame stays loose. */
static const struct hst_period_range for_good = {1, INT64_MAX - 1};

int hst_field_run(struct hst_fields *row, struct hst_arena *arena, struct hst_stored_run *out)
{
    struct hst_run run = {0};
    snprintf(run.id, sizeof(run.id), "%s", hst_field_text(row));
    run.node = hst_field_text(row);
    run.pid = hst_field_integer(row);
    run.program = hst_field_text(row);
    run.labels = hst_field_labels(row);
    run.state = (enum hst_run_state)hst_field_word(row, hst_run_state_names);
    run.ending.damage = hst_field_text_or_null(row);
    run.start_ns = hst_field_integer(row);
    out->end_ns = hst_field_integer(row);
    run.period_ns = hst_field_integer(row);
    out->last_period = hst_field_integer(row);
    out->last_sequence = hst_field_integer(row);
    out->lag_ns = hst_field_integer(row);
    run.from_outside = hst_field_integer(row);
    run.caller_timed = hst_field_integer(row);
    out->clock_went_back = hst_field_integer(row);
    run.ending.exit_status = hst_field_optional(row);
    run.ending.signal = hst_field_optional(row);
    run.ending.oom_kills = hst_field_optional(row);
    return row->failed ? HST_EFORMAT : hst_run_copy(&out->run, &run, arena);
}

static void put_run(const struct hst_stored_run *stored, struct hst_block *block)
{
    const struct hst_run *run = &stored->run;
    hst_block_integer(block, hst_key_of(run->id));
    hst_block_texts(block, run->id, run->node);
    hst_block_integer(block, run->pid);
    hst_block_texts(block, run->program, run->labels, hst_run_state_names[run->state],
                    run->ending.damage);
    hst_block_integers(block, run->start_ns, stored->end_ns, run->period_ns, stored->last_period,
                       stored->last_sequence, stored->lag_ns, run->from_outside, run->caller_timed,
                       stored->clock_went_back);
    hst_block_optional(block, run->ending.exit_status);
    hst_block_optional(block, run->ending.signal);
    hst_block_optional(block, run->ending.oom_kills);
}

static bool is_sound(int64_t tier, struct hst_period_range range)
{
    return tier >= 0 && tier < HST_TIERS && range.first >= 1 && range.first <= range.last &&
           range.last < INT64_MAX;
}

static int read_held(struct hst_fields *row, struct hst_ledger *out)
{
    struct hst_field_list held = hst_field_list(row);
    for (int64_t tier; hst_list_next(&held, &tier);) {
        struct hst_period_range range;
        if (!hst_list_next(&held, &range.first) || !hst_list_next(&held, &range.last) ||
            !is_sound(tier, range))
            return HST_EFORMAT;
        if (!hst_periods_add(&out->held[tier], range))
            return HST_ENOMEM;
    }
    return 0;
}

static int read_loose(struct hst_fields *row, struct hst_ledger *out)
{
    struct hst_field_list tiers = hst_field_list(row);
    struct hst_field_list frames = hst_field_list(row);
    struct hst_field_list firsts = hst_field_list(row);
    struct hst_field_list lasts = hst_field_list(row);
    for (struct hst_loose_frame loose; hst_list_next(&tiers, &loose.tier);) {
        if (!hst_list_next(&frames, &loose.frame_ns) ||
            !hst_list_next(&firsts, &loose.periods.first) ||
            !hst_list_next(&lasts, &loose.periods.last) || !is_sound(loose.tier, loose.periods) ||
            loose.tier == HST_TIERS - 1)
            return HST_EFORMAT;
        if (!hst_array_push(&out->loose, loose))
            return HST_ENOMEM;
    }
    return 0;
}

int hst_field_ledger(struct hst_fields *row, struct hst_arena *arena, struct hst_ledger *out)
{
    int rc = hst_field_run(row, arena, &out->run);
    out->version = hst_field_integer(row);
    out->series_digest = hst_field_integer(row);
    out->incidents_digest = hst_field_integer(row);
    if (rc == 0)
        rc = read_held(row, out);
    return rc < 0 ? rc : read_loose(row, out);
}

static void drop_settled_frames(struct hst_ledger *ledger)
{
    size_t kept = 0;
    hst_array_each (loose, &ledger->loose)
        if (!hst_periods_hold(&ledger->held[loose->tier + 1], loose->periods))
            ledger->loose.items[kept++] = *loose;
    ledger->loose.count = kept;
}

#define PUT_LOOSE(member)                                                                          \
    do {                                                                                           \
        hst_array_each (loose, &ledger->loose)                                                     \
            hst_block_integer(block, loose->member);                                               \
        hst_block_end_list(block);                                                                 \
    } while (0)

void hst_ledger_put(struct hst_ledger *ledger, struct hst_block *block)
{
    drop_settled_frames(ledger);
    put_run(&ledger->run, block);
    ledger->version = hst_add(ledger->version, 1);
    hst_block_integers(block, ledger->version, ledger->series_digest, ledger->incidents_digest);
    for (int tier = 0; tier < HST_TIERS; tier++)
        hst_array_each (range, &ledger->held[tier])
            hst_block_integers(block, tier, range->first, range->last);
    hst_block_end_list(block);
    PUT_LOOSE(tier);
    PUT_LOOSE(frame_ns);
    PUT_LOOSE(periods.first);
    PUT_LOOSE(periods.last);
}

void hst_ledger_free(struct hst_ledger *ledger)
{
    for (int tier = 0; tier < HST_TIERS; tier++)
        hst_array_free(&ledger->held[tier]);
    hst_array_free(&ledger->loose);
    *ledger = (struct hst_ledger){0};
}

static struct hst_period_range periods_of(const struct hst_slice *slice)
{
    return (struct hst_period_range){slice->period, slice->last_period};
}

int64_t hst_ledger_held_until(const struct hst_ledger *ledger, const struct hst_slice *slice)
{
    int64_t last = 0;
    for (enum hst_tier tier = slice->tier; tier < HST_TIERS; tier++)
        if (hst_periods_hold(&ledger->held[tier], periods_of(slice)))
            last = HST_MAX(last, hst_periods_meet(&ledger->held[tier], periods_of(slice))->last);
    return last;
}

bool hst_ledger_is_leaf(const struct hst_ledger *ledger, const struct hst_slice *slice)
{
    return slice->tier == HST_TIER_FINE ||
           !hst_periods_hold(&ledger->held[slice->tier - 1], periods_of(slice));
}

static bool loosen(struct hst_ledger *ledger, enum hst_tier tier, int64_t start_ns,
                   struct hst_period_range periods)
{
    struct hst_loose_frame frame = {tier, hst_floor_to(start_ns, hst_frame_length(tier)), periods};
    struct hst_loose_frame *last =
        ledger->loose.count ? &ledger->loose.items[ledger->loose.count - 1] : NULL;
    if (!last || last->tier != tier || last->frame_ns != frame.frame_ns ||
        last->periods.last + 1 != periods.first)
        return hst_array_push(&ledger->loose, frame);
    last->periods.last = periods.last;
    return true;
}

bool hst_ledger_add(struct hst_ledger *ledger, const struct hst_slice *slice, bool is_inexact)
{
    enum hst_tier tier = slice->tier;
    return hst_periods_add(&ledger->held[tier], periods_of(slice)) &&
           (tier == HST_TIERS - 1 || loosen(ledger, tier, slice->start_ns, periods_of(slice))) &&
           (tier == HST_TIER_FINE || !is_inexact ||
            loosen(ledger, tier - 1, slice->start_ns, for_good));
}
