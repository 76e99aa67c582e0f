/*
 * Which node or label holds a change. A few values of a key hold it if they changed clearly more
 * than its other values, and if without them most of the change is gone.
 */
#include "query/reports/diff/comparison.h"

#include <math.h>

enum { HOLDERS_MAX = 3, KEYS_MAX = 16, NAMES_LISTED_MAX = 64 };

#define LEAST_CHANGE 0.05
#define LEAST_LEAD 0.15 /* Of a holder's change over that of the other values. */

/* The calls that have one value of a key. */
struct part {
    const char *value;
    const struct hst_op_cell *sides[HST_SIDES]; /* NULL where it has no calls. */
    double rise;                                /* In the direction of the whole change. */
    double variance;                            /* That its calls alone give it. */
};

struct key {
    const char *name, *first_value;
    size_t holders; /* The runs or series that have it. */
    bool varies;
};

struct search {
    struct hst_comparison *comparison;
    HST_ARRAY(struct key) keys;
    HST_ARRAY(struct hst_pattern) names; /* Of the ops that changed. */
    struct hst_map changed;
    struct hst_scan scans[HST_SIDES];
    HST_ARRAY(struct part) parts;
    HST_ARRAY(double) numbers;
    bool failed;
};

static bool is_worth_tracing(const struct hst_change *change)
{
    return change->verdict != HST_TOO_FEW &&
           (change->verdict != HST_UNCLEAR || !(fabs(change->ratio) < LEAST_CHANGE));
}

static void offer_key(struct search *search, const char *name, const char *value, bool is_of_runs)
{
    hst_array_each (key, &search->keys) {
        if (strcmp(key->name, name) == 0) {
            key->varies |= strcmp(key->first_value, value) != 0 || !is_of_runs;
            key->holders++;
            return;
        }
    }
    struct hst_arena *arena = &search->comparison->task->arena;
    struct key key = {hst_arena_text(arena, name), hst_arena_text(arena, value), 1, !is_of_runs};
    search->failed |= arena->failed || !hst_array_push(&search->keys, key);
}

static void offer_labels(struct search *search, const char *json, bool is_of_runs)
{
    struct hst_labels labels;
    struct hst_error ignored;
    if (hst_labels_parse_json(json, &labels, &ignored) == 0)
        for (size_t i = 0; i < labels.count; i++)
            offer_key(search, hst_labels_key(&labels, i), hst_labels_value(&labels, i), is_of_runs);
}

static void offer_series(const struct hst_series *series, void *context)
{
    struct search *search = context;
    if (series->type == HST_OP && hst_map_get(&search->changed, series->name, strlen(series->name)))
        offer_labels(search, series->labels, false);
}

/* The keys that may tell the calls of the changed ops apart. */
static int list_keys(struct search *search)
{
    struct hst_comparison *comparison = search->comparison;
    size_t runs = 0;
    for (int name = 0; name < HST_SIDES; name++) {
        hst_array_each (stored, &comparison->sides[name].survey.runs) {
            offer_key(search, "node", (*stored)->run.node, true);
            offer_labels(search, (*stored)->run.labels, true);
            runs++;
        }
    }
    hst_array_each (key, &search->keys)
        key->varies |= key->holders < runs;
    struct hst_task *task = comparison->task;
    return hst_catalog_each_name(&task->catalog, offer_series, search, &task->err);
}

static int compare_values(const void *left, const void *right)
{
    const char *a = ((const struct part *)left)->value;
    const char *b = ((const struct part *)right)->value;
    return a && b ? strcmp(a, b) : !a - !b;
}

static int compare_rises(const void *left, const void *right)
{
    return HST_COMPARE(((const struct part *)right)->rise, ((const struct part *)left)->rise);
}

/* Fills the pools too. A part that one side lacks is held against the whole of that side. */
static void list_parts(struct search *search, const struct hst_change *change, double direction)
{
    struct hst_comparison *comparison = search->comparison;
    const struct hst_stat *stat = hst_stat_of(comparison, change);
    size_t keys = comparison->task->grouping.keys.count;
    search->parts.count = 0;
    for (int name = 0; name < HST_SIDES; name++) {
        struct hst_cells cells = hst_cells_like(&search->scans[name], change->group, keys);
        hst_pool_fill(&comparison->pools[name], cells);
        size_t of_base = search->parts.count;
        hst_array_each (cell, &cells) {
            struct part part = {.value = (*cell)->keys[keys]};
            struct part *known =
                of_base ? bsearch(&part, search->parts.items, of_base, sizeof(part), compare_values)
                        : NULL;
            if (hst_calls_behind(stat, (*cell)->op) <= 0)
                continue;
            (known ?: &part)->sides[name] = (*cell)->op;
            search->failed |= !known && !hst_array_push(&search->parts, part);
        }
    }
    hst_array_each (part, &search->parts) {
        for (int name = 0; name < HST_SIDES; name++) {
            const struct hst_op_cell *op = part->sides[name];
            double level = op ? hst_op_level(stat, op) : change->sides[name].level;
            part->rise += direction * (name == HST_NEW ? level : -level);
            part->variance += op ? hst_variance_of_calls(stat, op) : 0;
        }
    }
    hst_array_sort(&search->parts, compare_rises);
}

/* Whether a part leads those after it by more than they differ among themselves. */
static bool stands_out(struct search *search, size_t place, double slope, double caution)
{
    const struct part *part = &search->parts.items[place];
    size_t count = search->parts.count - place - 1;
    if (!hst_array_reserve(&search->numbers, count)) {
        search->failed = true;
        return false;
    }
    double usual = part[1 + count / 2].rise;
    for (size_t i = 0; i < count; i++)
        search->numbers.items[i] = fabs(part[1 + i].rise - usual);
    double spread = fmax(1.5 * hst_median(search->numbers.items, count), sqrt(part->variance));
    return part->rise - usual > caution * fmax(LEAST_LEAD * slope, 4 * spread);
}

/* How many of the first parts hold the change. 0 if no few do. */
static size_t count_holders(struct search *search, const struct hst_change *change)
{
    const struct hst_stat *stat = hst_stat_of(search->comparison, change);
    struct hst_pool *pools = search->comparison->pools;
    double base = change->sides[HST_BASE].level;
    double rise = change->sides[HST_NEW].level - base;
    double slope = hst_level_slope(stat, base + rise / 2);
    list_parts(search, change, rise > 0 ? 1 : -1);

    size_t most = HST_MIN(search->parts.count / 2, HOLDERS_MAX);
    double caution = change->verdict == HST_UNCLEAR ? 1.3 : 1; /* There are many such rows. */
    size_t count = 0;
    while (count < most && search->parts.items[count].value &&
           stands_out(search, count, slope, caution))
        count++;
    for (size_t i = 0; i < count; i++)
        for (int name = 0; name < HST_SIDES; name++)
            if (search->parts.items[i].sides[name])
                hst_pool_take(&pools[name], search->parts.items[i].sides[name]);
    double left =
        hst_op_level(stat, &pools[HST_NEW].sum) - hst_op_level(stat, &pools[HST_BASE].sum);
    return left / rise < 0.5 ? count : 0;
}

static void name_holders(struct search *search, struct hst_change *change, const char *key)
{
    size_t count = count_holders(search, change);
    if (!count)
        return;
    struct hst_buffer text = {0};
    hst_buffer_add_text(&text, change->held_by ?: "");
    for (size_t i = 0; i < count; i++) {
        hst_buffer_add_text(&text, text.size ? "," : "");
        hst_labels_add_escaped(&text, key);
        hst_buffer_add_char(&text, '=');
        hst_labels_add_escaped(&text, search->parts.items[i].value);
    }
    change->held_by = hst_arena_text(&search->comparison->task->arena, hst_buffer_text(&text));
    search->failed |= text.failed;
    hst_buffer_free(&text);
}

static int try_key(struct search *search, const char *key)
{
    struct hst_comparison *comparison = search->comparison;
    int rc = 0;
    for (int name = 0; rc == 0 && name < HST_SIDES; name++) {
        struct hst_filter filter = comparison->sides[name].filter;
        if (search->names.count <= NAMES_LISTED_MAX) {
            filter.patterns.items = search->names.items;
            filter.patterns.count = search->names.count;
        }
        struct hst_split split = {HST_OP, &filter, &comparison->task->grouping, key,
                                  .with_histograms = true};
        rc = hst_scan_split(comparison->task, &split, &search->scans[name]);
    }
    hst_array_each (change, &comparison->changes)
        if (rc == 0 && is_worth_tracing(change))
            name_holders(search, change, key);
    for (int name = 0; name < HST_SIDES; name++)
        hst_scan_free(&search->scans[name]);
    return rc;
}

/* One that parts the sides or the rows cannot tell more. */
static bool is_taken(const struct hst_comparison *comparison, const char *key)
{
    hst_array_each (by, &comparison->task->grouping.keys)
        if (strcmp(*by, key) == 0)
            return true;
    size_t choices[HST_SIDES] = {0};
    for (int name = 0; name < HST_SIDES; name++)
        hst_array_each (condition, &comparison->sides[name].filter.conditions)
            if (!condition->negated && strcmp(condition->key, key) == 0)
                choices[name] += strpbrk(condition->value, "*?") ? 2 : 1;
    return choices[HST_BASE] == 1 && choices[HST_NEW] == 1;
}

int hst_find_holders(struct hst_comparison *comparison)
{
    struct search search = {.comparison = comparison};
    hst_array_each (change, &comparison->changes) {
        const char *name = change->group->name;
        if (is_worth_tracing(change) && !hst_map_get(&search.changed, name, strlen(name)))
            search.failed |= !hst_map_put(&search.changed, name, strlen(name), change) ||
                             !hst_array_push(&search.names, (struct hst_pattern){name, true});
    }
    int rc = search.names.count ? list_keys(&search) : 0;
    size_t tried = 0;
    hst_array_each (key, &search.keys)
        if (rc == 0 && key->varies && !is_taken(comparison, key->name) && tried++ < KEYS_MAX)
            rc = try_key(&search, key->name);
    hst_array_free(&search.keys);
    hst_array_free(&search.names);
    hst_map_free(&search.changed);
    hst_array_free(&search.parts);
    hst_array_free(&search.numbers);
    return rc == 0 && search.failed ? hst_fail_memory(&comparison->task->err) : rc;
}
