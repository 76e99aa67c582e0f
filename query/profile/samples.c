#include "query/profile/samples.h"

#include "query/analysis/grouped.h"
#include "query/output/spelling.h"
#include "query/stores/hints.h"
#include "store/base/text.h"

#include <inttypes.h>
#include <unistd.h>

enum { MODULES_NOTED_MAX = 5 };

const char *const hst_sample_keys[] = {"thread", NULL};

static const char *const side_names[] = {[HST_NEW] = "new", [HST_BASE] = "base"};

struct loading {
    struct hst_task *task;
    struct hst_samples *samples;
    struct hst_map groups_by_cell, groups_by_key, stacks, noted;
    struct hst_buffer key;
    bool chooses_threads; /* On the side that was scanned last. */
};

bool hst_take_key(struct hst_task *task, const char *key)
{
    size_t count = task->grouping.keys.count;
    task->grouping.keys.count = 0;
    for (size_t i = 0; i < count; i++)
        if (strcmp(task->grouping.keys.items[i], key) != 0)
            task->grouping.keys.items[task->grouping.keys.count++] = task->grouping.keys.items[i];
    return task->grouping.keys.count < count;
}

/* The two sides have cells of their own, which meet in one group. */
static struct hst_sample_group *group_of(struct loading *loading, const struct hst_cell *cell)
{
    struct hst_samples *samples = loading->samples;
    struct hst_buffer *key = &loading->key;
    hst_buffer_clear(key);
    hst_buffer_add(key, &cell->time_ns, sizeof(cell->time_ns));
    hst_buffer_add(key, cell->name, strlen(cell->name) + 1);
    for (size_t i = 0; i < loading->task->grouping.keys.count; i++)
        hst_buffer_printf(key, "%c%s%c", cell->keys[i] ? '+' : '-', cell->keys[i] ?: "", '\0');
    struct hst_sample_group *group = hst_map_get(&loading->groups_by_key, key->data, key->size);
    if (group || key->failed)
        return key->failed ? NULL : group;
    const void *kept = hst_arena_copy(&samples->arena, key->data, key->size);
    group =
        hst_arena_copy(&samples->arena, &(struct hst_sample_group){.cell = cell}, sizeof(*group));
    return kept && group && hst_array_push(&samples->groups, group) &&
                   hst_map_put(&loading->groups_by_key, kept, key->size, group)
               ? group
               : NULL;
}

static bool add_sum(struct loading *loading, const struct hst_profile_sum *sum,
                    enum hst_side_name side)
{
    struct hst_samples *samples = loading->samples;
    struct hst_sample_group *group =
        hst_map_get(&loading->groups_by_cell, &sum->cell, sizeof(sum->cell));
    if (!group && (!(group = group_of(loading, sum->cell)) ||
                   !hst_map_put(&loading->groups_by_cell, &sum->cell, sizeof(sum->cell), group)))
        return false;
    struct hst_weighed_stack wanted = {
        group, samples->by_thread ? sum->thread : NULL,
        .place = hst_name_place(&samples->naming, sum->call, sum->address)};
    size_t known = loading->stacks.count;
    struct hst_weighed_stack *stack =
        hst_map_intern(&loading->stacks, &samples->arena, &wanted,
                       offsetof(struct hst_weighed_stack, weight), sizeof(wanted));
    if (!stack || !wanted.place.call)
        return false;
    stack->weight[side] += sum->weight;
    group->weight[side] += sum->weight;
    return loading->stacks.count == known || hst_array_push(&samples->stacks, stack);
}

static bool is_first_time(struct loading *loading, const char *text)
{
    return text && !hst_map_get(&loading->noted, text, strlen(text)) &&
           hst_map_put(&loading->noted, text, strlen(text), loading);
}

/* An event that was refused, or that gave something up, says so in its detail. */
static int note_statuses(struct loading *loading, const struct hst_filter *filter)
{
    struct hst_task *task = loading->task;
    hst_series_list list = {0};
    int rc = 0;
    hst_array_each (run, &task->catalog.runs) {
        struct hst_arena texts = {0};
        list.count = 0;
        if (rc == 0 && hst_run_in_reach(*run, filter))
            rc = hst_catalog_series(&task->catalog, *run, filter, &texts, &list, &task->err);
        hst_array_each (stored, &list) {
            const struct hst_series *series = &stored->series;
            if (rc < 0 || series->type != HST_PMU_SAMPLE || !series->detail)
                continue;
            bool is_ok = !series->status || strcmp(series->status, "ok") == 0;
            const char *note = hst_arena_printf(
                &task->arena, "%s%s%s%s: %s", is_ok ? "" : "warning: ", series->name,
                is_ok ? "" : " is ", is_ok ? "" : series->status, series->detail);
            if (is_first_time(loading, note))
                hst_note(task, "%s", note);
        }
        hst_arena_free(&texts);
    }
    hst_array_free(&list);
    return rc;
}

static void note_missing_lines(struct loading *loading)
{
    const struct hst_samples *samples = loading->samples;
    size_t modules = 0;
    hst_array_each (each, &samples->profile.tree.functions) {
        const struct hst_function *function = *each;
        if (hst_binaries_lack_lines(&samples->naming.binaries, function) &&
            is_first_time(loading, function->build_id) && modules++ < MODULES_NOTED_MAX)
            hst_note(loading->task,
                     "no lines for %s: no file with debug information has build id %s",
                     function->module, function->build_id);
    }
    if (modules > MODULES_NOTED_MAX)
        hst_note(loading->task, "nor for %zu more", modules - MODULES_NOTED_MAX);
    if (modules)
        hst_note(loading->task, "--symbols says where else to look");
}

static bool is_on_thread(const struct hst_condition *condition)
{
    return strcmp(condition->key, "thread") == 0;
}

/* A thread goes by its name or its id. Conditions combine as on any other key. */
static bool thread_passes(const struct hst_filter *filter, const struct hst_profile_thread *thread)
{
    bool is_asked = false;
    bool is_chosen = false;
    hst_array_each (condition, &filter->conditions) {
        if (!is_on_thread(condition))
            continue;
        char tid[24];
        snprintf(tid, sizeof(tid), "%" PRId64, thread->tid);
        bool is_named =
            hst_glob_matches(condition->value, thread->name) || strcmp(condition->value, tid) == 0;
        if (is_named && condition->negated)
            return false;
        is_asked |= !condition->negated;
        is_chosen |= is_named;
    }
    return is_chosen || !is_asked;
}

/* Takes the weight from the sums of other threads. False if none is left with any. */
static bool keep_chosen_threads(struct hst_profile *profile, size_t first,
                                const struct hst_filter *filter)
{
    bool has_weight = false;
    for (size_t i = first; i < profile->sums.count; i++) {
        struct hst_profile_sum *sum = profile->sums.items[i];
        if (sum->thread && !thread_passes(filter, sum->thread))
            sum->weight = 0;
        has_weight |= sum->weight != 0;
    }
    return has_weight;
}

/* The scan knows nothing of threads. */
static int scan_all_threads(struct loading *loading, const struct hst_filter *filter,
                            struct hst_scan *scan)
{
    struct hst_task *task = loading->task;
    struct hst_profile *profile = &loading->samples->profile;
    struct hst_filter wider = *filter;
    memset(&wider.conditions, 0, sizeof(wider.conditions));
    int rc = 0;
    hst_array_each (condition, &filter->conditions)
        if (!is_on_thread(condition) && !hst_array_push(&wider.conditions, *condition))
            rc = hst_fail_memory(&task->err);
    loading->chooses_threads = wider.conditions.count < filter->conditions.count;
    profile->by_thread = loading->samples->by_thread || loading->chooses_threads;
    profile->samples = 0;
    struct hst_scan_request request = {HST_PMU_SAMPLE, &wider, &task->grouping, .profile = profile};
    if (rc == 0 && (rc = hst_scan(&task->catalog, &request, scan, &task->err)) == 0)
        rc = note_statuses(loading, &wider);
    hst_array_free(&wider.conditions);
    return rc;
}

/* Returns 1 if the side has samples. */
static int scan_side(struct loading *loading, const struct hst_filter *filter,
                     enum hst_side_name side)
{
    struct hst_task *task = loading->task;
    struct hst_samples *samples = loading->samples;
    struct hst_profile *profile = &samples->profile;
    size_t first = profile->sums.count;
    int rc = scan_all_threads(loading, filter, &samples->scans[side]);
    if (rc < 0)
        return rc;
    if (!keep_chosen_threads(profile, first, filter))
        return hst_explain_no_data(
            task, samples->compares
                      ? hst_arena_printf(&task->arena, "samples for --%s", side_names[side]) ?: ""
                      : "samples");
    if (samples->compares)
        hst_buffer_printf(&task->notes, "%s: ", side_names[side]);
    if (!loading->chooses_threads)
        hst_buffer_printf(&task->notes, "%s sample%s; ",
                          hst_spelt(&task->arena, hst_integer(profile->samples), HST_AMOUNT),
                          hst_plural(profile->samples));
    hst_note_coverage(task, &samples->scans[side].coverage);
    return 1;
}

static int name_and_sum(struct loading *loading, size_t first_new)
{
    struct hst_samples *samples = loading->samples;
    int rc = samples->naming.with_lines ? hst_binaries_allow_lines(&loading->task->err) : 0;
    if (rc < 0)
        return rc;
    hst_tree_finish(&samples->profile.tree);
    bool room = hst_name_calls(&samples->naming, &samples->profile.tree);
    for (size_t i = 0; room && i < samples->profile.sums.count; i++) {
        const struct hst_profile_sum *sum = samples->profile.sums.items[i];
        room = !sum->weight || add_sum(loading, sum, i < first_new ? HST_BASE : HST_NEW);
    }
    hst_tree_finish(&samples->naming.named);
    if (!room || samples->naming.binaries.arena.failed)
        return hst_fail_memory(&loading->task->err);
    note_missing_lines(loading);
    return 0;
}

int hst_load_sides(struct hst_task *task, const struct hst_filter *new,
                   const struct hst_filter *base, struct hst_samples *samples)
{
    struct loading loading = {.task = task, .samples = samples};
    samples->compares = base;
    samples->profile.by_address = samples->naming.with_lines;
    int rc = base ? scan_side(&loading, base, HST_BASE) : 1;
    size_t first_new = samples->profile.sums.count;
    if (rc > 0)
        rc = scan_side(&loading, new, HST_NEW);
    hst_catalog_release(&task->catalog); /* Reading debug files can take long. */
    if (rc > 0)
        rc = name_and_sum(&loading, first_new);
    hst_map_free(&loading.groups_by_cell);
    hst_map_free(&loading.groups_by_key);
    hst_map_free(&loading.stacks);
    hst_map_free(&loading.noted);
    hst_buffer_free(&loading.key);
    return rc;
}

static int add_places(struct hst_task *task, struct hst_binaries *binaries)
{
    size_t at = 0;
    for (const char *path; (path = hst_option_next(task, "symbols", &at));) {
        if (access(path, R_OK) < 0)
            return hst_fail_errno(&task->err, "--symbols: cannot read %s", path);
        if (!hst_array_push(&binaries->places, path))
            return hst_fail_memory(&task->err);
    }
    return 0;
}

int hst_load_samples_of(struct hst_task *task, struct hst_samples *samples)
{
    struct hst_filter base;
    struct hst_filter new;
    bool compares = hst_option_value(task, "base");
    if (compares != (hst_option_value(task, "new") != NULL))
        return hst_fail(&task->err, HST_EINVAL, "a comparison needs both --base and --new");
    int rc = add_places(task, &samples->naming.binaries);
    if (rc < 0 || (rc = hst_parse_side(task, "base", &base)) < 0 ||
        (rc = hst_parse_side(task, "new", &new)) < 0 ||
        (rc = hst_note_unmatched_patterns(task, 1U << HST_PMU_SAMPLE)) < 0)
        return rc;
    return hst_load_sides(task, &new, compares ? &base : NULL, samples);
}

void hst_samples_free(struct hst_samples *samples)
{
    hst_profile_free(&samples->profile);
    hst_naming_free(&samples->naming);
    hst_array_free(&samples->groups);
    hst_array_free(&samples->stacks);
    for (int side = 0; side < HST_SIDES; side++)
        hst_scan_free(&samples->scans[side]);
    hst_arena_free(&samples->arena);
}
