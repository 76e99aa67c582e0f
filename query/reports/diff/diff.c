#include "query/analysis/grouped.h"
#include "query/analysis/sides.h"
#include "query/reports/diff/comparison.h"
#include "query/stores/hints.h"
#include "query/stores/stores.h"
#include "store/base/text.h"

#include <math.h>

static const char *const side_names[] = {"base", "new"};
static const char *const verdict_names[] = {"regressed", "improved", "unclear", "too-few"};

static const struct hst_column columns[] = {
    {"name", .help = "the op"},
    {"stat", .help = "p50, p99 and so on"},
    {"base", .help = "over all calls of that side; a duration is in nanoseconds"},
    {"new", .help = "likewise"},
    {"change_ratio", HST_CHANGE, .help = "(new - base) / base"},
    {"low_ratio", HST_CHANGE, .help = "the least change that the noise allows"},
    {"high_ratio", HST_CHANGE, .help = "the greatest"},
    {"verdict", .help = "regressed or improved if that range leaves out 0; unclear; too-few"},
    {"held_by", .help = "the nodes or labels without which most of the change is gone",
     .is_optional = true},
    {"base_calls", .help = "that the statistic is taken from; not in tables",
     .audience = HST_FOR_PROGRAMS},
    {"new_calls", .help = "likewise", .audience = HST_FOR_PROGRAMS},
    {0},
};

static int parse_sides(struct hst_comparison *comparison)
{
    struct hst_task *task = comparison->task;
    if (!hst_option_value(task, "base") || !hst_option_value(task, "new"))
        return hst_fail(&task->err, HST_EINVAL,
                        "diff needs two sides, as in `--base release=2.3 --new release=2.4` or "
                        "`--base 2d..1d --new 1d..`");
    int rc = hst_option_duration(task, "skip-warmup", &task->filter.warmup_ns);
    for (int name = 0; rc == 0 && name < HST_SIDES; name++) {
        comparison->sides[name].text = hst_side_text(task, side_names[name]);
        rc = hst_parse_side(task, side_names[name], &comparison->sides[name].filter);
    }
    return rc;
}

static int explain_empty_side(struct hst_task *task, const struct hst_side *side, const char *name)
{
    size_t own = side->filter.conditions.count;
    int rc = 0;
    for (size_t i = 0; rc == 0 && i + task->filter.conditions.count < own; i++)
        rc = hst_note_unknown_key(task, side->filter.conditions.items[i].key);
    const char *what = hst_arena_printf(&task->arena, "ops for --%s %.200s%s", name, side->text,
                                        side->filter.warmup_ns ? " after the warm-up" : "");
    return rc < 0 ? rc : hst_explain_no_data(task, what ?: "ops");
}

static int survey_sides(struct hst_comparison *comparison)
{
    struct hst_task *task = comparison->task;
    int rc = hst_note_unmatched_patterns(task, 1U << HST_OP);
    for (int name = 0; rc == 0 && name < HST_SIDES; name++) {
        struct hst_side *side = &comparison->sides[name];
        struct hst_split split = {HST_OP, &side->filter, &task->grouping, .with_histograms = true};
        rc = hst_survey(task, &split, &side->survey);
        if (rc == 0 && !side->survey.runs.count) {
            rc = explain_empty_side(task, side, side_names[name]);
        } else if (rc == 0) {
            hst_buffer_printf(&task->notes, "%s ", side_names[name]);
            hst_note_coverage(task, &side->survey.scan.coverage);
        }
    }
    return rc;
}

/* A rise from 0 is the largest. A row with one side comes last. */
static double size_of(const struct hst_change *change)
{
    if (change->sides[HST_BASE].calls == 0 || change->sides[HST_NEW].calls == 0)
        return -INFINITY;
    double ratio = isnan(change->ratio) ? INFINITY : change->ratio;
    return change->verdict == HST_IMPROVED ? -ratio : ratio;
}

static int compare_changes(const void *left, const void *right, void *keys)
{
    const struct hst_change *a = left;
    const struct hst_change *b = right;
    if (a->verdict != b->verdict)
        return HST_COMPARE(a->verdict, b->verdict);
    int by_size =
        a->verdict == HST_UNCLEAR ? !a->held_by - !b->held_by : HST_COMPARE(size_of(b), size_of(a));
    return by_size ?: hst_compare_groups(a->group, b->group, *(size_t *)keys)
                   ?: HST_COMPARE(a->stat, b->stat);
}

static void put_rows(struct hst_comparison *comparison)
{
    struct hst_task *task = comparison->task;
    qsort_r(comparison->changes.items, comparison->changes.count, sizeof(struct hst_change),
            compare_changes, &task->grouping.keys.count);
    hst_array_each (change, &comparison->changes) {
        const struct hst_estimate *base = &change->sides[HST_BASE];
        const struct hst_estimate *new = &change->sides[HST_NEW];
        hst_put_group(task, change->group->keys, 0);
        hst_put(&task->result, hst_text(change->group->name),
                hst_text(hst_stat_of(comparison, change)->name), base->value, new->value,
                hst_finite(change->ratio), hst_finite(change->low), hst_finite(change->high),
                hst_text(verdict_names[change->verdict]), hst_text(change->held_by),
                hst_integer((hst_int128)base->calls), hst_integer((hst_int128) new->calls));
    }
}

/* Rows by that label would each lack a side, and another note has told what to compare. */
static bool is_held_by_phase(const struct hst_comparison *comparison,
                             const struct hst_change *change)
{
    for (int name = 0; name < HST_SIDES; name++) {
        const char *label = comparison->sides[name].phase_label;
        if (label && hst_starts_with(change->held_by, label) &&
            change->held_by[strlen(label)] == '=')
            return true;
    }
    return false;
}

static void note_summary(const struct hst_comparison *comparison)
{
    struct hst_task *task = comparison->task;
    size_t verdicts[HST_VERDICTS] = {0};
    size_t only[HST_SIDES] = {0};
    size_t few_calls = 0;
    size_t few_periods = 0;
    const struct hst_change *held = NULL;
    bool rests_on_single_runs = false;
    hst_array_each (change, &comparison->changes) {
        const struct hst_estimate *base = &change->sides[HST_BASE];
        const struct hst_estimate *new = &change->sides[HST_NEW];
        verdicts[change->verdict]++;
        held = !held && change->verdict == HST_UNCLEAR && change->held_by ? change : held;
        if (change->verdict != HST_TOO_FEW)
            rests_on_single_runs |= base->runs == 1 && new->runs == 1;
        else if (base->calls == 0 || new->calls == 0)
            only[base->calls == 0]++;
        else
            ++*(base->has_enough_calls && new->has_enough_calls ? &few_periods : &few_calls);
    }
    hst_note(task, "%zu regressed, %zu improved, %zu unclear, %zu too-few", verdicts[HST_REGRESSED],
             verdicts[HST_IMPROVED], verdicts[HST_UNCLEAR], verdicts[HST_TOO_FEW]);
    for (int name = 0; name < HST_SIDES; name++)
        if (only[name])
            hst_note(task, "  not judged: %zu with calls in %s alone", only[name],
                     side_names[name]);
    if (few_calls)
        hst_note(task, "  not judged: %zu with too few calls; a side needs 5, and 100 for p99",
                 few_calls);
    if (few_periods)
        hst_note(task,
                 "  not judged: %zu whose noise is unknown; a side needs calls in %d runs or in %d "
                 "periods (`import --period` cuts a trace into more)",
                 few_periods, HST_DIFF_RUNS_LEAST, HST_DIFF_STRETCHES_LEAST);
    if (held && !is_held_by_phase(comparison, held))
        hst_note(task, "a change that is held by a few may be clear in their rows: try `--by %.*s`",
                 (int)strcspn(held->held_by, "="), held->held_by);
    if (rests_on_single_runs)
        hst_note(task, "with one run a side, ranges assume that runs differ by about %.0f%%",
                 HST_RUN_SPREAD * 100);
}

static int compare(struct hst_comparison *comparison)
{
    struct hst_task *task = comparison->task;
    struct hst_gate gate;
    comparison->hides_no_failures = !hst_option_value(task, "stat");
    int rc;
    if ((rc = hst_parse_compared(task, "p50,p99,failure_ratio", &comparison->stats)) < 0 ||
        (rc = hst_parse_gate(comparison, &gate)) < 0 || (rc = parse_sides(comparison)) < 0 ||
        (rc = hst_open_stores(task)) < 0)
        return rc;
    hst_declare_columns(task, columns);
    hst_buffer_clear(&task->order); /* The worst come first, whatever their group. */
    if ((rc = survey_sides(comparison)) < 0 || task->exit_status != HST_EXIT_FINE)
        return rc;
    hst_note_shared_runs(comparison);
    if ((rc = hst_find_phases(comparison)) < 0 || (rc = hst_estimate_changes(comparison)) < 0)
        return rc;
    if (!comparison->changes.count)
        return hst_no_data(task, "neither side has calls to compare");
    if ((rc = hst_judge_changes(comparison)) < 0 || (rc = hst_find_holders(comparison)) < 0)
        return rc;
    put_rows(comparison);
    note_summary(comparison);
    hst_apply_gate(comparison, &gate);
    return 0;
}

static int run(struct hst_task *task)
{
    struct hst_comparison *comparison = hst_arena_alloc(&task->arena, sizeof(*comparison));
    if (!comparison)
        return hst_fail_memory(&task->err);
    comparison->task = task;
    int rc = compare(comparison);
    for (int name = 0; name < HST_SIDES; name++)
        hst_survey_free(&comparison->sides[name].survey);
    hst_array_free(&comparison->changes);
    return rc;
}

static const struct hst_option options[] = {
    {"base", "SIDE", "K=V,... as for --where, or a window FROM..TO; repeatable", 0},
    {"new", "SIDE", "likewise", 0},
    {"stat", "STAT,...", "pN, mean, failure_ratio (default: p50, p99, and failures if any)", 0},
    {"skip-warmup", "DURATION", "leave out the periods that start this early in their run", 0},
    {"fail-if", "RULE,...", "exit with 1 on a clear rise past a limit: 'p99>+10%'", 0},
    {0},
};

const struct hst_command hst_command_diff = {
    .name = "diff",
    .summary = "What got slower between two releases or two windows",
    .description =
        "Each op's change, with the range that the variation between periods and runs allows.\n"
        "Regressions come first. too-few means that the row could not be judged.",
    .examples = "diff --base release=2.3 --new release=2.4 --skip-warmup 1m\n"
                "diff 'kv.*' --base 2d..1d --new 1d.. --by role\n"
                "diff --base build=main --new build=pr --fail-if 'p99>+10%'\n",
    .takes = HST_LISTS | HST_TAKES_BY | HST_TAKES_SERVER,
    .options = options,
    .columns = columns,
    .run = run,
};
