/* Sides that are not cleanly apart: they share calls, or a release lands inside one of them. */
#include "query/reports/diff/comparison.h"

#include "query/output/spelling.h"
#include "store/base/text.h"

enum { PHASES_MAX = 32 };

/* Whether a condition that the run does not settle, and so its series do, parts the sides. */
static bool series_part_sides(const struct hst_side *sides, const struct hst_stored_run *run)
{
    struct hst_key_scratch scratch;
    hst_array_each (base, &sides[HST_BASE].filter.conditions) {
        hst_array_each (new, &sides[HST_NEW].filter.conditions) {
            if (strcmp(base->key, new->key) != 0 || hst_run_value(&run->run, base->key, &scratch))
                continue;
            bool meet = hst_glob_matches(base->value, new->value) ||
                        hst_glob_matches(new->value, base->value);
            if (meet ? base->negated != new->negated : !base->negated && !new->negated)
                return true;
        }
    }
    return false;
}

void hst_note_shared_runs(struct hst_comparison *comparison)
{
    const struct hst_side *sides = comparison->sides;
    struct hst_filter both = {
        .since_ns = HST_MAX(sides[HST_BASE].filter.since_ns, sides[HST_NEW].filter.since_ns),
        .until_ns = HST_MIN(sides[HST_BASE].filter.until_ns, sides[HST_NEW].filter.until_ns)};
    size_t shared = 0;
    hst_array_each (stored, &sides[HST_BASE].survey.runs) {
        const char *id = (*stored)->run.id;
        shared += both.since_ns < both.until_ns && hst_run_in_reach(*stored, &both) &&
                  hst_map_get(&sides[HST_NEW].survey.runs_by_id, id, strlen(id)) &&
                  !series_part_sides(sides, *stored);
    }
    comparison->shares_calls = shared > 0;
    if (shared)
        hst_note(comparison->task,
                 "warning: calls of %zu run%s count on both sides, which makes any change look "
                 "smaller",
                 shared, hst_plural(shared));
}

/* Adds each value that the side's runs have for the label. Lacking it counts as one. */
static bool list_values(const struct hst_side *side, const char *key, struct hst_map *out,
                        struct hst_arena *arena)
{
    struct hst_key_scratch scratch;
    hst_array_each (stored, &side->survey.runs) {
        const char *value = hst_run_value(&(*stored)->run, key, &scratch) ?: "";
        if (hst_map_get(out, value, strlen(value)))
            continue;
        char *kept = hst_arena_text(arena, value);
        if (!kept || !hst_map_put(out, kept, strlen(kept), kept))
            return false;
    }
    return true;
}

/* A label with a value for nearly each run would explain their noise away. */
static bool try_label(struct hst_comparison *comparison, enum hst_side_name name, const char *key)
{
    struct hst_side *side = &comparison->sides[name];
    struct hst_arena *arena = &comparison->task->arena;
    struct hst_map own = {0};
    struct hst_map other = {0};
    bool kept = list_values(side, key, &own, arena) &&
                list_values(&comparison->sides[!name], key, &other, arena);
    size_t others = other.count;
    kept = kept && list_values(side, key, &other, arena);
    size_t only_here = other.count - others;
    if (kept && only_here && only_here < own.count &&
        own.count <= HST_MAX(side->survey.runs.count / 2, 2) && own.count <= PHASES_MAX &&
        (!side->phase_label || own.count < side->phases)) {
        kept = (side->phase_label = hst_arena_text(arena, key));
        side->phases = own.count;
    }
    hst_map_free(&own);
    hst_map_free(&other);
    return kept;
}

static void note_phases(struct hst_task *task, const struct hst_side *side, const char *name)
{
    const char *key = side->phase_label;
    struct hst_key_scratch scratches[2];
    const char *first = hst_run_value(&side->survey.runs.items[0]->run, key, &scratches[0]);
    const char *last = hst_run_value(&side->survey.runs.items[side->survey.runs.count - 1]->run,
                                     key, &scratches[1]);
    if (first && last && strcmp(first, last) != 0)
        hst_note(task,
                 "%s changes inside the %s window, whose figures are a blend; `hindstat diff "
                 "--base %s=%s --new %s=%s` gives the whole change",
                 key, name, key, first, key, last);
}

int hst_find_phases(struct hst_comparison *comparison)
{
    struct hst_side *sides = comparison->sides;
    if (sides[HST_BASE].filter.since_ns == sides[HST_NEW].filter.since_ns)
        return 0;
    for (enum hst_side_name name = 0; name < HST_SIDES; name++) {
        const struct hst_survey *survey = &sides[name].survey;
        const struct hst_stored_run *latest = survey->runs.items[survey->runs.count - 1];
        struct hst_labels labels;
        if (hst_labels_parse_json(latest->run.labels, &labels, &comparison->task->err) < 0)
            return hst_error_code(&comparison->task->err);
        for (size_t i = 0; i < labels.count; i++)
            if (!try_label(comparison, name, hst_labels_key(&labels, i)))
                return hst_fail_memory(&comparison->task->err);
        if (sides[name].phase_label)
            note_phases(comparison->task, &sides[name], name == HST_NEW ? "new" : "base");
    }
    return 0;
}
