#include "query/stores/hints.h"

#include "query/output/spelling.h"
#include "store/base/text.h"

#include <inttypes.h>

struct search {
    struct hst_task *task;
    struct hst_nearest nearest;
    bool is_found;
    /* For a pattern. */
    const struct hst_pattern *pattern;
    unsigned types;
    struct hst_optional other_type;
};

static void offer(struct search *search, const char *candidate)
{
    hst_nearest_offer(&search->nearest, candidate);
    if (search->nearest.best == candidate) /* It lasts only until the store's next row. */
        search->nearest.best = hst_arena_text(&search->task->arena, candidate);
}

static void note_miss(struct search *search, const char *statement)
{
    const struct hst_nearest *nearest = &search->nearest;
    if (nearest->best)
        hst_note(search->task, "%s '%.200s'; did you mean '%.200s'?", statement, nearest->typed,
                 nearest->best);
    else
        hst_note(search->task, "%s '%.200s'", statement, nearest->typed);
}

static void offer_keys(const char *json, void *context)
{
    struct search *search = context;
    struct hst_labels labels;
    struct hst_error ignored;
    if (search->is_found || hst_labels_parse_json(json, &labels, &ignored) < 0)
        return;
    search->is_found = hst_labels_get(&labels, search->nearest.typed) != NULL;
    for (size_t i = 0; i < labels.count; i++)
        offer(search, hst_labels_key(&labels, i));
}

static void offer_keys_of_series(const struct hst_series *series, void *context)
{
    offer_keys(series->labels, context);
}

/* Unless the key is built in, the command's own, or a label of a run, visits each series. */
static int seek_key(struct search *search, void (*visit)(const struct hst_series *, void *))
{
    struct hst_task *task = search->task;
    const char *key = search->nearest.typed;
    search->is_found = hst_word_index(hst_builtin_keys, key) >= 0 || !task->catalog.extent.runs ||
                       hst_has_own_key(task, key);
    for (const char *const *builtin = hst_builtin_keys; *builtin; builtin++)
        hst_nearest_offer(&search->nearest, *builtin);
    int rc = 0;
    if (!search->is_found)
        rc = hst_catalog_each_run_labels(&task->catalog, offer_keys, search, &task->err);
    if (rc == 0 && !search->is_found)
        rc = hst_catalog_each_name(&task->catalog, visit, search, &task->err);
    return rc;
}

static bool is_column(const struct hst_command *command, const char *name)
{
    for (const struct hst_column *column = command->columns; column && column->name; column++)
        if (strcmp(column->name, name) == 0)
            return true;
    return false;
}

/* The other commands that have the key as their own, as "runs, forget". May be empty. */
static const char *commands_with_key(struct hst_task *task, const char *key)
{
    const char *names = "";
    for (const struct hst_command_group *group = hst_command_groups; group->title; group++)
        for (const struct hst_command *const *other = group->commands; *other; other++)
            if (*other != task->command && (*other)->keys &&
                hst_word_index((*other)->keys, key) >= 0)
                names = hst_arena_printf(&task->arena, "%s%s%s", names, *names ? ", " : "",
                                         (*other)->name)
                            ?: "";
    return names;
}

int hst_note_unknown_key(struct hst_task *task, const char *key)
{
    struct search search = {.task = task, .nearest.typed = key};
    int rc = seek_key(&search, offer_keys_of_series);
    if (rc < 0 || search.is_found)
        return rc;
    const char *others = commands_with_key(task, key);
    if (*others && !search.nearest.best)
        hst_note(task, "warning: nothing has the label '%s'; it is a key only in %s", key, others);
    else if (is_column(task->command, key))
        hst_note(task,
                 "warning: nothing has the label '%s'; the column is no key of --where or --by, "
                 "but --sort takes it",
                 key);
    else
        note_miss(&search, "warning: nothing has the label");
    return 0;
}

static void mark_exact(const struct hst_series *series, void *context)
{
    struct hst_filter *filter = context;
    hst_array_each (pattern, &filter->patterns)
        pattern->is_exact |= strcmp(pattern->text, series->name) == 0;
}

int hst_settle_names(struct hst_task *task)
{
    bool may_be_glob = false;
    hst_array_each (pattern, &task->filter.patterns)
        may_be_glob |= strpbrk(pattern->text, "*?") != NULL;
    int rc = may_be_glob
                 ? hst_catalog_each_name(&task->catalog, mark_exact, &task->filter, &task->err)
                 : 0;
    hst_array_each (condition, &task->filter.conditions)
        rc = rc < 0 ? rc : hst_note_unknown_key(task, condition->key);
    hst_array_each (key, &task->grouping.keys)
        rc = rc < 0 ? rc : hst_note_unknown_key(task, *key);
    return rc;
}

/* The same one, in whatever order a source gives its series. */
static void note_type(struct search *search, enum hst_series_type type)
{
    if (!search->other_type.present || type > search->other_type.value)
        search->other_type = hst_present(type);
}

static void try_pattern(const struct hst_series *series, void *context)
{
    struct search *search = context;
    bool is_wanted = search->types >> series->type & 1;
    if (search->is_found)
        return;
    if (hst_pattern_matches(search->pattern, series->name)) {
        search->is_found = is_wanted;
        note_type(search, series->type);
    } else if (is_wanted) {
        offer(search, series->name);
    }
}

static void seek_label(const struct hst_series *series, void *context)
{
    struct search *search = context;
    struct hst_labels labels;
    struct hst_error ignored;
    if (search->is_found || hst_labels_parse_json(series->labels, &labels, &ignored) < 0 ||
        !hst_labels_get(&labels, search->nearest.typed))
        return;
    search->is_found = search->types >> series->type & 1;
    note_type(search, series->type);
}

/* As `device`, which the counters of activity have, and its ops do not. */
static int note_label_of_others(struct hst_task *task, const char *key, unsigned types)
{
    struct search search = {.task = task, .nearest.typed = key, .types = types};
    int rc = seek_key(&search, seek_label);
    if (rc == 0 && !search.is_found && search.other_type.present)
        hst_note(
            task,
            "warning: nothing that %s reads has the label '%.200s'; some series of the type %s do",
            task->command->name, key, hst_type_names[search.other_type.value]);
    return rc;
}

int hst_note_unmatched_patterns(struct hst_task *task, unsigned types)
{
    if (task->is_part)
        return 0;
    int rc = hst_note_unmatched_among(task, types, NULL, 0);
    hst_array_each (condition, &task->filter.conditions)
        rc = rc < 0 ? rc : note_label_of_others(task, condition->key, types);
    hst_array_each (key, &task->grouping.keys)
        rc = rc < 0 ? rc : note_label_of_others(task, *key, types);
    return rc;
}

int hst_note_unmatched_among(struct hst_task *task, unsigned types,
                             const struct hst_series *unstored, size_t count)
{
    static const char *const homes[] = {
        [HST_COUNTER] = "a counter; see `hindstat deltas`",
        [HST_GAUGE] = "a gauge; see `hindstat gauges`",
        [HST_OP] = "an op; see `hindstat latency` and `hindstat failures`",
        [HST_PMU_COUNT] = "a counted PMU event; see `hindstat pmu`",
        [HST_PMU_SAMPLE] = "a sampled event; see `hindstat hotspots`",
    };
    hst_array_each (pattern, &task->filter.patterns) {
        struct search search = {
            .task = task, .nearest.typed = pattern->text, .pattern = pattern, .types = types};
        int rc = hst_catalog_each_name(&task->catalog, try_pattern, &search, &task->err);
        if (rc < 0)
            return rc;
        for (size_t i = 0; i < count; i++)
            try_pattern(&unstored[i], &search);
        if (!search.is_found && search.other_type.present)
            hst_note(task, "'%.200s' names %s", pattern->text, homes[search.other_type.value]);
        else if (!search.is_found)
            note_miss(&search, "no series is named");
    }
    return 0;
}

int hst_explain_no_data(struct hst_task *task, const char *what)
{
    const struct hst_catalog *catalog = &task->catalog;
    if (!catalog->paths.count)
        return hst_no_data(task, "no store was found");
    const char *subject = catalog->paths.count == 1 ? "the store has" : "the stores have";
    const struct hst_extent *extent = &catalog->extent;
    if (!extent->runs)
        return hst_no_data(task, "%s no runs", subject);
    return hst_no_data(task, "found no %s; %s %" PRId64 " run%s, from %s to %s", what, subject,
                       extent->runs, hst_plural(extent->runs),
                       hst_spelt(&task->arena, hst_integer(extent->first_ns), HST_TIME),
                       hst_spelt(&task->arena, hst_integer(extent->last_ns), HST_TIME));
}
