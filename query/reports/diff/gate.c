/* --fail-if fails on a clear change past its limit, and never passes what it could not judge. */
#include "query/reports/diff/comparison.h"

#include "query/output/spelling.h"
#include "store/base/text.h"

#include <math.h>

enum { NOTED_MAX = 10, MILLION = 1000000 };

static const char *past_any(const char *text, const char *characters)
{
    return text + strspn(text, characters);
}

static int add_rule(struct hst_comparison *comparison, char *rule, struct hst_gate *gate)
{
    struct hst_error *err = &comparison->task->err;
    char *sign = strchr(rule, '>');
    const char *at = sign ? past_any(sign + 1, "= +") : "";
    int64_t millionths;
    if (!sign || !hst_scan_decimal(&at, MILLION / 100, &millionths) ||
        strcmp(past_any(at, " "), "%") != 0)
        return hst_fail(
            err, HST_EINVAL,
            "'%.64s' is not a rise in percent, as 'p99>+10%%'; a shell needs the quotes", rule);
    *sign = '\0';
    struct hst_stat stat;
    int place = hst_stat_parse(rule, &stat, err);
    if (place < 0 || (place = hst_stat_check_comparable(&stat, err)) < 0 ||
        (place = hst_stats_add(&comparison->stats, &stat, err)) < 0)
        return place;
    gate->limits[place] = fmin(gate->limits[place], (double)millionths / MILLION);
    comparison->hides_no_failures &= stat.kind != HST_STAT_FAILURE_RATIO;
    return 0;
}

int hst_parse_gate(struct hst_comparison *comparison, struct hst_gate *out)
{
    struct hst_task *task = comparison->task;
    struct hst_gate gate = {0};
    for (size_t i = 0; i < HST_LENGTH(gate.limits); i++)
        gate.limits[i] = NAN;
    struct hst_items items = {0};
    for (char *rule; (rule = hst_option_item(task, "fail-if", &items));)
        if (add_rule(comparison, rule, &gate) < 0)
            return hst_fail_in(&task->err, "--fail-if");
    *out = gate;
    return 0;
}

/* A rise from 0 has no ratio, and is past any limit. */
static bool fails(const struct hst_gate *gate, const struct hst_change *change)
{
    double limit = gate->limits[change->stat];
    return !isnan(limit) && change->verdict == HST_REGRESSED && !(change->ratio <= limit);
}

static void note_failure(const struct hst_comparison *comparison, const struct hst_change *change,
                         double limit)
{
    struct hst_task *task = comparison->task;
    struct hst_value base = change->sides[HST_BASE].value;
    struct hst_value new = change->sides[HST_NEW].value;
    hst_note(task, "failed: %s of %.200s rose from %s to %s, by more than %g%%",
             hst_stat_of(comparison, change)->name, change->group->name,
             hst_spelt(&task->arena, base, base.style), hst_spelt(&task->arena, new, new.style),
             limit * 100);
}

/* Whether the gate has judged a statistic, for any op or for those that a pattern matches. */
static bool has_judged(const struct hst_comparison *comparison, size_t stat,
                       const struct hst_pattern *pattern)
{
    hst_array_each (change, &comparison->changes)
        if (change->stat == stat && change->verdict != HST_TOO_FEW &&
            (!pattern || hst_pattern_matches(pattern, change->group->name)))
            return true;
    return false;
}

static void refuse_unjudged(const struct hst_comparison *comparison, size_t stat)
{
    struct hst_task *task = comparison->task;
    const char *name = comparison->stats.items[stat].name;
    if (comparison->shares_calls) {
        (void)hst_no_data(task, "--fail-if cannot judge the %s of sides that share calls", name);
        return;
    }
    if (!has_judged(comparison, stat, NULL)) {
        (void)hst_no_data(task, "--fail-if cannot judge the %s of any op", name);
        return;
    }
    hst_array_each (pattern, &task->filter.patterns)
        if (!has_judged(comparison, stat, pattern))
            (void)hst_no_data(task, "--fail-if cannot judge the %s of '%.200s'", name,
                              pattern->text);
}

void hst_apply_gate(const struct hst_comparison *comparison, const struct hst_gate *gate)
{
    struct hst_task *task = comparison->task;
    size_t failed = 0;
    size_t unjudged = 0;
    size_t unclear = 0;
    hst_array_each (change, &comparison->changes) {
        double limit = gate->limits[change->stat];
        if (fails(gate, change) && failed++ < NOTED_MAX)
            note_failure(comparison, change, limit);
        unjudged += !isnan(limit) && change->verdict == HST_TOO_FEW;
        unclear += change->verdict == HST_UNCLEAR && change->ratio > limit;
    }
    if (failed > NOTED_MAX)
        hst_note(task, "failed: %zu more", failed - NOTED_MAX);
    if (failed) {
        task->exit_status = HST_EXIT_FOUND;
        return;
    }
    for (size_t stat = 0; stat < comparison->stats.count; stat++)
        if (!isnan(gate->limits[stat]))
            refuse_unjudged(comparison, stat);
    if (unjudged && task->exit_status == HST_EXIT_FINE)
        hst_note(task, "warning: --fail-if could not judge %zu row%s", unjudged,
                 hst_plural(unjudged));
    if (unclear)
        hst_note(task,
                 "warning: %zu row%s rose past the limit, but not clear of the noise; more runs "
                 "would tell",
                 unclear, hst_plural(unclear));
}
