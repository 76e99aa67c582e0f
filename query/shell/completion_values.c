/* What can stand in an option's value: words of our own, and names from the stores. */
#include "query/formats/export/export.h"
#include "query/output/spelling.h"
#include "query/shell/completion.h"
#include "query/stores/store_paths.h"
#include "store/base/text.h"
#include "store/model/policy.h"
#include "store/model/trace_event.h"

#include <glob.h>
#include <inttypes.h>

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

struct search {
    struct hst_completion *completion;
    unsigned types;
    const char *key;    /* Of the label whose values are wanted. NULL is every label. */
    const char *ending; /* If not NULL, keys are wanted, with this after each. */
};

/* Gives the runs. Where the stores cannot be read, there are none. */
static struct hst_catalog *catalog_of(struct hst_completion *completion)
{
    struct hst_task *task = &completion->task;
    if (!task->catalog.paths.count && hst_find_stores(task) == 0)
        hst_catalog_load(&task->catalog, &task->err);
    return &task->catalog;
}

static void visit_series(void (*visit)(const struct hst_series *, void *), struct search search)
{
    hst_catalog_each_name(catalog_of(search.completion), visit, &search,
                          &search.completion->task.err);
}

static void offer_name(const struct hst_series *series, void *context)
{
    struct search *search = context;
    if (search->types >> series->type & 1)
        hst_offer(search->completion, series->name, NULL);
}

void hst_offer_series(struct hst_completion *completion, unsigned types)
{
    visit_series(offer_name, (struct search){completion, .types = types});
}

static void offer_family(const struct hst_series *series, void *context)
{
    struct hst_completion *completion = ((struct search *)context)->completion;
    size_t length = hst_family_length(series->name);
    hst_offer(completion, hst_arena_copy(&completion->task.arena, series->name, length), NULL);
}

void hst_offer_programs(struct hst_completion *completion)
{
    hst_array_each (stored, &catalog_of(completion)->runs)
        hst_offer(completion, (*stored)->run.program, NULL);
}

static void offer_labels(const struct search *search, const char *json)
{
    struct hst_labels labels;
    struct hst_error ignored;
    if (hst_labels_parse_json(json, &labels, &ignored) < 0)
        return;
    for (size_t i = 0; i < labels.count; i++) {
        char key[HST_LABELS_BYTES + 1];
        snprintf(key, sizeof(key), "%s%s", hst_labels_key(&labels, i), search->ending ?: "");
        if (search->ending)
            hst_offer(search->completion, key, NULL);
        else if (!search->key || strcmp(search->key, key) == 0)
            hst_offer(search->completion, hst_labels_value(&labels, i), NULL);
    }
}

static void offer_labels_of_series(const struct hst_series *series, void *context)
{
    offer_labels(context, series->labels);
}

static void search_labels(struct search search)
{
    hst_array_each (stored, &catalog_of(search.completion)->runs)
        offer_labels(&search, (*stored)->run.labels);
    visit_series(offer_labels_of_series, search);
}

void hst_offer_label_keys(struct hst_completion *completion, const char *ending)
{
    search_labels((struct search){completion, .ending = ending});
}

void hst_offer_label_values(struct hst_completion *completion, const char *key)
{
    search_labels((struct search){completion, .key = key});
}

static void offer_of_runs(struct hst_completion *completion, int key)
{
    hst_array_each (stored, &catalog_of(completion)->runs) {
        const struct hst_run *run = &(*stored)->run;
        char pid[24];
        snprintf(pid, sizeof(pid), "%" PRId64, run->pid);
        hst_offer(completion,
                  key == HST_KEY_NODE  ? run->node
                  : key == HST_KEY_PID ? pid
                                       : run->id,
                  key == HST_KEY_NODE
                      ? NULL
                      : hst_spelt(&completion->task.arena, hst_text(run->program), HST_PLAIN));
    }
}

static void offer_values_of_key(struct hst_completion *completion, const char *name)
{
    int key = hst_word_index(hst_builtin_keys, name);
    const struct hst_command *command = completion->task.command;
    bool is_own = command->keys && hst_word_index(command->keys, name) >= 0;
    if (is_own && strcmp(name, "state") == 0)
        hst_offer_all(completion, hst_run_state_names, "");
    else if (is_own && key == HST_KEY_TYPE)
        hst_offer_all(completion, hst_event_type_names, "");
    else if (key == HST_KEY_LABEL)
        hst_offer_label_values(completion, name);
    else if (key <= HST_KEY_RUN)
        offer_of_runs(completion, key);
    else if (key == HST_KEY_NAME)
        hst_offer_series(completion, ~0U);
    else if (key == HST_KEY_FAMILY)
        visit_series(offer_family, (struct search){.completion = completion});
    else if (key != HST_KEY_PERIOD)
        hst_offer_all(completion,
                      key == HST_KEY_TYPE   ? hst_type_names
                      : key == HST_KEY_KIND ? hst_kind_names
                                            : hst_outcome_names,
                      "");
}

static void offer_keys(struct hst_completion *completion, const char *ending)
{
    for (int key = 0; hst_builtin_keys[key]; key++)
        if (key != HST_KEY_PERIOD || !*ending)
            hst_offer_all(completion, WORDS(hst_builtin_keys[key]), ending);
    hst_offer_all(completion, completion->task.command->keys, ending);
    hst_offer_label_keys(completion, ending);
}

static void offer_conditions(struct hst_completion *completion, bool only_labels)
{
    const char *part = completion->part;
    const char *equals = strchr(part, '=');
    if (!equals) {
        (only_labels ? hst_offer_label_keys : offer_keys)(completion, "=");
        return;
    }
    size_t length = (size_t)(equals - part) - (equals > part && equals[-1] == '!');
    completion->part = equals + 1;
    offer_values_of_key(completion, hst_arena_copy(&completion->task.arena, part, length) ?: "");
}

static void offer_percentiles(struct hst_completion *completion)
{
    struct hst_task *task = &completion->task;
    char *rest =
        hst_arena_text(&task->arena, hst_option_value(task, "percentiles") ?: "50,90,99,99.9");
    for (const char *number; (number = strsep(&rest, ","));)
        hst_offer(completion, hst_arena_printf(&task->arena, "p%s_ns", number), NULL);
}

static void offer_columns(struct hst_completion *completion)
{
    struct hst_task *task = &completion->task;
    completion->part += *completion->part == '-';
    for (const struct hst_column *column = task->command->columns; column && column->name; column++)
        if (strcmp(column->name, "pN_ns") == 0)
            offer_percentiles(completion);
        else if (hst_programs_see(column))
            hst_offer(completion, column->name, column->help);
    hst_add_keys(task);
    hst_array_each (key, &task->grouping.keys)
        hst_offer(completion, *key, NULL);
    if (hst_option_value(task, "every"))
        hst_offer(completion, "time", NULL);
}

static void offer_formats(struct hst_completion *completion)
{
    if (strcmp(completion->task.command->name, "export") != 0) {
        hst_offer_all(completion, hst_format_names, "");
        return;
    }
    for (const struct hst_exporter *const *exporter = hst_exporters; *exporter; exporter++)
        hst_offer(completion, (*exporter)->name, NULL);
}

/* The names of zones start with a capital, unlike the other files beside them. */
static void offer_zones(struct hst_completion *completion)
{
    const char *folder = getenv("TZDIR") ?: "/usr/share/zoneinfo";
    const char *pattern = hst_arena_printf(&completion->task.arena, "%s/%s*", folder,
                                           *completion->part ? completion->part : "[A-Z]");
    glob_t found = {0};
    if (pattern && glob(pattern, GLOB_MARK, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc; i++)
            hst_offer(completion, found.gl_pathv[i] + strlen(folder) + 1, NULL);
    globfree(&found);
    hst_offer_all(completion, WORDS("UTC", "local"), "");
}

static void offer_tiers(struct hst_completion *completion)
{
    const char *equals = strchr(completion->part, '=');
    if (equals) {
        completion->part = equals + 1;
        hst_offer_all(completion, WORDS("1h", "1d", "7d", "30d", "forever"), "");
    }
    for (int share = 0; !equals && share < HST_AGEING_SHARES; share++)
        hst_offer_all(completion, WORDS(hst_share_names[share]), "=");
}

/* Commands differ in which words they take, and their help says which. */
static void offer_mentioned(struct hst_completion *completion, const struct hst_option *option,
                            const char *const *words)
{
    for (; *words; words++)
        if (strstr(option->help, *words) || strstr(option->value, *words))
            hst_offer(completion, *words, NULL);
}

static void offer_words(struct hst_completion *completion, const struct hst_option *option)
{
    const struct {
        const char *value;
        const char *const *words;
    } sets[] = {
        {"TIME", WORDS("now", "today", "yesterday", "10m", "1h", "24h", "7d")},
        {"DURATION", WORDS("1s", "10s", "1m", "10m", "1h", "1d")},
        {"UNIT", WORDS("ns", "us", "ms", "s")},
        {"TIER", WORDS("fine", "minutes", "hours", "days")},
        {"MARK", WORDS("tab", ";", "|")},
        {"thread|cpu", WORDS("thread", "cpu")},
        {"N,...", WORDS("50", "90", "95", "99", "99.9")},
        {"STAT,...", WORDS("p50", "p90", "p99", "p99.9")},
        {"KIND,...", WORDS("api", "kernel", "memcpy", "comm", "marker", "all", "none")},
    };
    for (size_t i = 0; i < HST_LENGTH(sets); i++)
        if (strcmp(sets[i].value, option->value) == 0)
            hst_offer_all(completion, sets[i].words, "");
    if (strcmp(option->value, "STAT,...") == 0)
        offer_mentioned(
            completion, option,
            WORDS("mean", "min", "max", "last", "total", "count", "failure_ratio", "rate"));
    if (strcmp(option->name, "adapters") == 0)
        offer_mentioned(completion, option, WORDS("nvtx", "cupti", "mspti", "none"));
    if (strcmp(option->name, "by") == 0)
        offer_mentioned(completion, option, WORDS("function", "module", "thread", "line"));
}

/* What help calls the value says what it is, so a new option completes like its kin. */
void hst_offer_values(struct hst_completion *completion, const struct hst_option *option)
{
    const char *value = option->value;
    bool is_side = strcmp(value, "SIDE") == 0;
    if ((is_side || hst_ends_with(value, ",...")) && strchr(completion->part, ','))
        completion->part = strrchr(completion->part, ',') + 1;
    completion->wants_path = hst_value_is_path(value);
    if (is_side || strcmp(value, "K=V") == 0)
        offer_conditions(completion, strcmp(option->name, "label") == 0);
    else if (strcmp(value, "K,...") == 0 || strcmp(value, "KEY") == 0)
        offer_keys(completion, "");
    else if (strcmp(value, "LABEL,...") == 0)
        hst_offer_label_keys(completion, "");
    else if (strcmp(value, "PATTERN") == 0 || strcmp(value, "GLOB") == 0)
        hst_offer_series(completion, 1 << HST_OP);
    else if (strcmp(value, "COLUMN,...") == 0)
        offer_columns(completion);
    else if (strcmp(value, "FORMAT") == 0)
        offer_formats(completion);
    else if (strcmp(value, "ZONE") == 0)
        offer_zones(completion);
    else if (strcmp(value, "TIER=AGE,...") == 0)
        offer_tiers(completion);
    offer_words(completion, option);
}
