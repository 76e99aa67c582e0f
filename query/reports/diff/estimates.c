/* Each side's values, and how much they owe to single runs and to single stretches of time. */
#include "query/reports/diff/comparison.h"

#include "store/base/buckets.h"

#include <math.h>

/* A side's time is cut into at most about this many stretches, each over all of its runs. */
enum { STRETCHES = 32, DRIFT_STRETCHES_LEAST = 8, PAIRS_LEAST = 3 };

/* What one place, which both sides may have run in, does to the change. */
struct pull {
    const char *place;
    enum hst_side_name side;
    double amount;
};

/* The parts of a side that have one value of its phase label. */
struct phase {
    const char *value;
    double parts, calls, pull;
};

struct estimating {
    struct hst_comparison *comparison;
    size_t keys;
    struct hst_map places; /* By the id of a run. */
    HST_ARRAY(double) amounts;
    HST_ARRAY(struct pull) pulls;
    HST_ARRAY(struct phase) phases;
};

/* Gives the pulls of those cells that have one, in `amounts`, and NAN for the others. */
static bool weigh(struct estimating *estimating, const struct hst_change *change,
                  struct hst_cells cells)
{
    struct hst_comparison *comparison = estimating->comparison;
    if (!hst_array_reserve(&estimating->amounts, cells.count))
        return false;
    estimating->amounts.count = cells.count;
    hst_pool_pulls(comparison->pools, hst_stat_of(comparison, change), cells,
                   estimating->amounts.items);
    return true;
}

/* NULL if out of memory. The cell's last key is a run, or else the label itself. */
static struct phase *phase_of(struct estimating *estimating, const struct hst_side *side,
                              const struct hst_cell *cell, bool is_of_run)
{
    struct hst_key_scratch scratch;
    const char *value = cell->keys[estimating->keys];
    if (is_of_run)
        value =
            hst_run_value(&hst_surveyed_run(&side->survey, cell)->run, side->phase_label, &scratch);
    hst_array_each (phase, &estimating->phases)
        if (strcmp(phase->value, value ?: "") == 0)
            return phase;
    struct phase phase = {.value =
                              hst_arena_text(&estimating->comparison->task->arena, value ?: "")};
    return phase.value && hst_array_push(&estimating->phases, phase)
               ? &estimating->phases.items[estimating->phases.count - 1]
               : NULL;
}

/* Leaves of each pull in `amounts` what sets its cell apart from the others of its phase. */
static bool centre_in_phases(struct estimating *estimating, const struct hst_side *side,
                             const struct hst_stat *stat, struct hst_cells cells, bool are_runs)
{
    double *pulls = estimating->amounts.items;
    hst_array_each (phase, &estimating->phases)
        *phase = (struct phase){.value = phase->value};
    for (int pass = 0; side->phase_label && pass < 2; pass++) {
        for (size_t i = 0; i < cells.count; i++) {
            struct phase *phase = phase_of(estimating, side, cells.items[i], are_runs);
            double calls = hst_calls_behind(stat, cells.items[i]->op);
            if (!phase)
                return false;
            if (isnan(pulls[i]))
                continue;
            if (pass == 0)
                *phase = (struct phase){phase->value, phase->parts + 1, phase->calls + calls,
                                        phase->pull + pulls[i]};
            else
                pulls[i] = (pulls[i] - phase->pull * calls / phase->calls) *
                           sqrt(phase->parts / fmax(phase->parts - 1, 1));
        }
    }
    return true;
}

struct spread {
    size_t parts;
    double equal_parts;
    struct hst_noise noise;
    double likeness; /* Of neighbours: their correlation. */
};

static struct spread spread_of(const struct estimating *estimating, const struct hst_stat *stat,
                               struct hst_cells cells)
{
    const double *pulls = estimating->amounts.items;
    size_t phases = 0;
    hst_array_each (phase, &estimating->phases)
        phases += phase->parts > 0;
    phases = HST_MAX(phases, 1);
    struct spread spread = {0};
    double calls = 0;
    double squared_calls = 0;
    double before = 0;
    for (size_t i = 0; i < cells.count; i++) {
        double own = hst_calls_behind(stat, cells.items[i]->op);
        spread.parts += own > 0;
        calls += own;
        squared_calls += own * own;
        if (isnan(pulls[i]))
            continue;
        spread.noise.variance += pulls[i] * pulls[i];
        spread.likeness += pulls[i] * before;
        before = pulls[i];
    }
    spread.equal_parts = calls > 0 ? calls * calls / squared_calls : 0;
    spread.noise.freedom = spread.parts > phases ? fmax(spread.equal_parts - (double)phases, 1) : 0;
    spread.likeness = spread.noise.variance > 0 ? spread.likeness / spread.noise.variance : 0;
    return spread;
}

static bool estimate_runs(struct estimating *estimating, struct hst_change *change,
                          enum hst_side_name name)
{
    struct hst_comparison *comparison = estimating->comparison;
    const struct hst_stat *stat = hst_stat_of(comparison, change);
    struct hst_cells cells =
        hst_cells_like(&comparison->sides[name].survey.scan, change->group, estimating->keys);
    if (!weigh(estimating, change, cells) ||
        !centre_in_phases(estimating, &comparison->sides[name], stat, cells, true))
        return false;
    struct hst_op_cell *all = &comparison->pools->sum;
    struct spread spread = spread_of(estimating, stat, cells);
    struct hst_value value = hst_stat_value(stat, HST_OP, &(struct hst_cell){.op = all});
    change->sides[name] = (struct hst_estimate){
        .value = value,
        .level = hst_level_of(stat, hst_number_of(value)),
        .calls = hst_calls_behind(stat, all),
        .has_enough_calls = hst_has_enough_calls(stat, all),
        .runs = spread.parts,
        .equal_runs = spread.equal_parts,
        .of_periods = {spread.parts ? hst_variance_of_calls(stat, all) : 0, STRETCHES},
        .of_runs = spread.noise,
    };
    for (size_t i = 0; i < cells.count; i++) {
        const char *id = cells.items[i]->keys[estimating->keys];
        struct pull pull = {hst_map_get(&estimating->places, id, strlen(id)), name,
                            estimating->amounts.items[i]};
        if (!isnan(pull.amount) && !hst_array_push(&estimating->pulls, pull))
            return false;
    }
    return true;
}

static int compare_pulls(const void *left, const void *right)
{
    return strcmp(((const struct pull *)left)->place, ((const struct pull *)right)->place);
}

/* A node that is slow on both sides pulls both alike, and so leaves their difference alone. */
static struct hst_noise noise_of_pairs(struct estimating *estimating)
{
    hst_array_sort(&estimating->pulls, compare_pulls);
    const struct pull *end = estimating->pulls.items + estimating->pulls.count;
    struct hst_noise noise = {.freedom = -1};
    double amount = 0;
    unsigned sides = 0;
    hst_array_each (pull, &estimating->pulls) {
        amount += pull->side == HST_NEW ? pull->amount : -pull->amount;
        sides |= 1U << pull->side;
        if (pull + 1 < end && compare_pulls(pull, pull + 1) == 0)
            continue;
        noise.variance += amount * amount;
        noise.freedom += sides == (1U << HST_SIDES) - 1;
        amount = sides = 0;
    }
    return noise.freedom + 1 >= PAIRS_LEAST ? noise : (struct hst_noise){0};
}

static bool is_worth_a_row(const struct hst_comparison *comparison, const struct hst_change *change)
{
    bool hides_zero = comparison->hides_no_failures &&
                      hst_stat_of(comparison, change)->kind == HST_STAT_FAILURE_RATIO;
    for (int name = 0; name < HST_SIDES; name++)
        if (change->sides[name].calls > 0 && (!hides_zero || change->sides[name].level > 0))
            return true;
    return false;
}

static bool add_changes(struct estimating *estimating, const struct hst_cell *group)
{
    struct hst_comparison *comparison = estimating->comparison;
    for (size_t stat = 0; stat < comparison->stats.count; stat++) {
        struct hst_change change = {.group = group, .stat = stat};
        estimating->pulls.count = 0;
        if (!estimate_runs(estimating, &change, HST_BASE) ||
            !estimate_runs(estimating, &change, HST_NEW))
            return false;
        if (estimating->pulls.count)
            change.of_pairs = noise_of_pairs(estimating);
        if (is_worth_a_row(comparison, &change) && !hst_array_push(&comparison->changes, change))
            return false;
    }
    return true;
}

static bool list_changes(struct estimating *estimating)
{
    const struct hst_side *sides = estimating->comparison->sides;
    for (int name = 0; name < HST_SIDES; name++) {
        struct hst_cells group = {0};
        while (hst_next_group(&sides[name].survey.scan, estimating->keys, &group)) {
            bool is_listed =
                name == HST_NEW &&
                hst_cells_like(&sides[HST_BASE].survey.scan, *group.items, estimating->keys).count;
            if (!is_listed && !add_changes(estimating, *group.items))
                return false;
        }
    }
    return true;
}

/* A run that is on both sides is a place of its own. Others are placed by node, role and rank. */
static bool place_runs(struct estimating *estimating, enum hst_side_name name)
{
    struct hst_comparison *comparison = estimating->comparison;
    struct hst_key_scratch role;
    struct hst_key_scratch rank;
    hst_array_each (stored, &comparison->sides[name].survey.runs) {
        const struct hst_run *run = &(*stored)->run;
        size_t length = strlen(run->id);
        bool is_on_both = hst_map_get(&comparison->sides[!name].survey.runs_by_id, run->id, length);
        if (is_on_both && name == HST_NEW)
            continue;
        char *place = hst_arena_printf(
            &comparison->task->arena, "%s\n%s\n%s", is_on_both ? run->id : run->node,
            hst_run_value(run, "role", &role) ?: "", hst_run_value(run, "rank", &rank) ?: "");
        if (!place || !hst_map_put(&estimating->places, run->id, length, place))
            return false;
    }
    return true;
}

/* The correlation of neighbouring stretches, without the bias that a short row gives it. */
static double likeness_of(const struct spread *spread)
{
    return spread->likeness + (1 + 3 * spread->likeness) / (double)spread->parts;
}

/*
 * Stretches that follow their neighbours, as under a daily rhythm, count as fewer. One op's
 * correlation is itself noisy, so it counts only where it is plainly above what is usual.
 */
static struct hst_noise allow_for_drift(const struct spread *spread, double usual)
{
    double parts = (double)spread->parts;
    double likeness = fmin(fmax(fmax(usual, likeness_of(spread) - 2 / sqrt(parts)), 0), 0.8);
    double factor = 1 + 2 * likeness / (1 - fmax(likeness, 0.6));
    return (struct hst_noise){spread->noise.variance * factor / fmax(1 - (factor - 1) / parts, 0.5),
                              spread->noise.freedom * (1 - likeness * likeness) /
                                  (1 + likeness * likeness)};
}

/* Runs that follow each other take in a drift, but runs side by side all share it. */
static bool runs_show_drift(const struct hst_side *side)
{
    const struct hst_survey *survey = &side->survey;
    const struct hst_stored_run *const *runs = survey->runs.items;
    for (size_t i = 1; i < survey->runs.count; i++)
        if (runs[i]->run.start_ns < runs[i - 1]->end_ns)
            return false;
    return !side->phase_label && survey->runs.count >= HST_DIFF_RUNS_LEAST;
}

/* `spreads` has one for each change, and `amounts` room for as many. */
static void settle_periods(struct estimating *estimating, enum hst_side_name name,
                           const struct spread *spreads)
{
    struct hst_comparison *comparison = estimating->comparison;
    struct hst_change *changes = comparison->changes.items;
    bool may_hide_drift = !runs_show_drift(&comparison->sides[name]);
    double usual[HST_STATS_MAX];
    for (size_t stat = 0; stat < comparison->stats.count; stat++) {
        size_t count = 0;
        for (size_t i = 0; i < comparison->changes.count; i++)
            if (changes[i].stat == stat && spreads[i].parts >= DRIFT_STRETCHES_LEAST)
                estimating->amounts.items[count++] = likeness_of(&spreads[i]);
        usual[stat] = hst_median(estimating->amounts.items, count);
    }
    for (size_t i = 0; i < comparison->changes.count; i++) {
        struct hst_estimate *estimate = &changes[i].sides[name];
        struct hst_noise noise = may_hide_drift && spreads[i].parts >= DRIFT_STRETCHES_LEAST
                                     ? allow_for_drift(&spreads[i], usual[changes[i].stat])
                                     : spreads[i].noise;
        estimate->stretches = spreads[i].parts;
        if (noise.variance > estimate->of_periods.variance)
            estimate->of_periods = noise;
    }
}

static int estimate_periods(struct estimating *estimating, enum hst_side_name name)
{
    struct hst_comparison *comparison = estimating->comparison;
    struct hst_task *task = comparison->task;
    const struct hst_side *side = &comparison->sides[name];
    struct hst_split split = {
        .type = HST_OP,
        .filter = &side->filter,
        .by = &task->grouping,
        .also = side->phase_label,
        .every_ns = hst_round_length(hst_surveyed_ns(&side->survey) / STRETCHES),
        .with_histograms = true,
    };
    size_t count = comparison->changes.count;
    struct spread *spreads = calloc(count + 1, sizeof(*spreads));
    bool kept = spreads && hst_array_reserve(&estimating->amounts, count);
    struct hst_scan scan = {0};
    int rc = hst_scan_split(task, &split, &scan);
    for (size_t i = 0; rc == 0 && kept && i < count; i++) {
        const struct hst_change *change = &comparison->changes.items[i];
        struct hst_cells cells = hst_cells_like(&scan, change->group, estimating->keys);
        const struct hst_stat *stat = hst_stat_of(comparison, change);
        kept = weigh(estimating, change, cells) &&
               centre_in_phases(estimating, side, stat, cells, false);
        if (kept)
            spreads[i] = spread_of(estimating, stat, cells);
    }
    if (rc == 0 && kept)
        settle_periods(estimating, name, spreads);
    hst_scan_free(&scan);
    free(spreads);
    return rc < 0 || kept ? rc : hst_fail_memory(&task->err);
}

int hst_estimate_changes(struct hst_comparison *comparison)
{
    struct hst_task *task = comparison->task;
    struct estimating estimating = {.comparison = comparison, .keys = task->grouping.keys.count};
    bool kept = place_runs(&estimating, HST_BASE) && place_runs(&estimating, HST_NEW) &&
                list_changes(&estimating);
    int rc = kept ? estimate_periods(&estimating, HST_BASE) : hst_fail_memory(&task->err);
    if (rc == 0)
        rc = estimate_periods(&estimating, HST_NEW);
    hst_map_free(&estimating.places);
    hst_array_free(&estimating.amounts);
    hst_array_free(&estimating.pulls);
    hst_array_free(&estimating.phases);
    return rc;
}
