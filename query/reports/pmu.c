/*
 * (1) An event that was not measured has a row with its status, and no value.
 * (2) A ratio stands in its numerator's row. Both inputs come from one group and have the same
 *     modifiers, so `instructions:u` is never set against `cycles:k`.
 */
#include "query/analysis/grouped.h"
#include "query/stores/hints.h"
#include "query/stores/stores.h"
#include "store/base/map.h"
#include "store/base/text.h"

#include <math.h>
#include <strings.h>

static const struct hst_column columns[] = {
    {"name", .help = "the event"},
    {"value", HST_AMOUNT, .help = "its count, scaled up if it had to share a counter"},
    {"enabled_ns", HST_DURATION, .help = "for how long it should have counted", .is_minor = true},
    {"running_ns", HST_DURATION, .help = "for how long it did", .is_minor = true},
    {"status", .help = "ok, partial, not-counted, unsupported, denied, unknown or failed"},
    {"unit", .help = "of the value, if it is not a number of events", .is_optional = true},
    {"rate_per_s", HST_AMOUNT, .help = "the value for each second that was recorded",
     .is_minor = true},
    {"metric", .help = "ipc, miss_ratio, stall_ratio or cpus_used", .is_optional = true},
    {"metric_value", HST_AMOUNT, .help = "where its inputs were counted", .is_optional = true},
    {0},
};

/* A name that ends as `ending` is set against that name with one of `divisors` in its place. */
static const struct ratio {
    const char *ending, *divisors[2], *metric;
    bool is_whole_name;
} ratios[] = {
    {"instructions", {"cycles", "cpu-cycles"}, "ipc", true},
    {"inst_retired", {"cpu_cycles", "cycles"}, "ipc", true},
    {"cache-misses", {"cache-references"}, "miss_ratio", true},
    {"branch-misses", {"branches", "branch-instructions"}, "miss_ratio", true},
    {"stalled-cycles-frontend", {"cycles", "cpu-cycles"}, "stall_ratio", true},
    {"stalled-cycles-backend", {"cycles", "cpu-cycles"}, "stall_ratio", true},
    {"-load-misses", {"-loads"}, "miss_ratio", false},
    {"-store-misses", {"-stores"}, "miss_ratio", false},
    {"-prefetch-misses", {"-prefetches"}, "miss_ratio", false},
};

struct report {
    struct hst_task *task;
    struct hst_map cells; /* By group and name. */
    struct hst_map noted;
    struct hst_buffer key;
};

/* In "cpu_core/cycles/u" and "cycles:u", the event itself is "cycles". */
struct name_parts {
    const char *start, *end;
};

static struct name_parts split_name(const char *name)
{
    const char *slash = strchr(name, '/');
    const char *start = slash && !memchr(name, ':', (size_t)(slash - name)) ? slash + 1 : name;
    return (struct name_parts){start, start + strcspn(start, ":/#")};
}

static void start_key(struct report *report, const struct hst_cell *cell)
{
    hst_buffer_clear(&report->key);
    hst_buffer_add(&report->key, &cell->time_ns, sizeof(cell->time_ns));
    for (size_t i = 0; i < report->task->grouping.keys.count; i++) {
        bool is_of_name = strcmp(report->task->grouping.keys.items[i], "name") == 0;
        if (cell->keys[i] && !is_of_name)
            hst_buffer_add(&report->key, cell->keys[i], strlen(cell->keys[i]) + 1);
        hst_buffer_add_char(&report->key, '\0');
    }
}

/* False if the key was there already, or there is no memory; then the task's arena has failed. */
static bool put_once(struct report *report, struct hst_map *map, void *value)
{
    struct hst_buffer *key = &report->key;
    if (!key->failed && hst_map_get(map, key->data, key->size))
        return false;
    void *copy = key->failed ? NULL : hst_arena_copy(&report->task->arena, key->data, key->size);
    bool kept = copy && hst_map_put(map, copy, key->size, value);
    report->task->arena.failed |= !kept;
    return kept;
}

static double divisor_of(struct report *report, const struct hst_cell *cell,
                         const struct ratio *ratio)
{
    struct name_parts parts = split_name(cell->name);
    size_t length = (size_t)(parts.end - parts.start);
    size_t ending = strlen(ratio->ending);
    if (length < ending || (ratio->is_whole_name && length > ending) ||
        strncasecmp(parts.end - ending, ratio->ending, ending) != 0)
        return NAN;
    for (size_t i = 0; i < HST_LENGTH(ratio->divisors) && ratio->divisors[i]; i++) {
        start_key(report, cell);
        hst_buffer_printf(&report->key, "%.*s%s%s", (int)(parts.end - ending - cell->name),
                          cell->name, ratio->divisors[i], parts.end);
        const struct hst_cell *other =
            report->key.failed ? NULL
                               : hst_map_get(&report->cells, report->key.data, report->key.size);
        /* Over different runs or times, the two would say nothing about each other. */
        if (other && other->covered_ns == cell->covered_ns && !other->pmu->status)
            return (double)hst_pmu_cell_value(other->pmu);
    }
    return NAN;
}

static bool is_clock(const char *name)
{
    return strncasecmp(name, "task-clock", 10) == 0 || strncasecmp(name, "cpu-clock", 9) == 0;
}

static void put_metric(struct report *report, const struct hst_cell *cell, double value)
{
    const char *metric = is_clock(cell->name) ? "cpus_used" : NULL;
    double divisor = metric ? (double)cell->covered_ns : NAN;
    for (size_t i = 0; !(divisor > 0) && i < HST_LENGTH(ratios); i++) {
        metric = ratios[i].metric;
        divisor = divisor_of(report, cell, &ratios[i]);
    }
    if (!(divisor > 0) || isnan(value) || cell->pmu->status)
        hst_put(&report->task->result, HST_MISSING, HST_MISSING);
    else
        hst_put(&report->task->result, hst_text(metric),
                hst_styled(hst_real(value / divisor),
                           hst_ends_with(metric, "_ratio") ? HST_RATIO : HST_AMOUNT));
}

static void note_once(struct report *report, const struct hst_cell *cell, const char *status,
                      const char *detail)
{
    hst_buffer_clear(&report->key);
    hst_buffer_printf(&report->key, "%s%s%s%s%s", cell->name, status ? " is " : "", status ?: "",
                      detail ? ": " : "", detail ?: "");
    if (put_once(report, &report->noted, report))
        hst_note(report->task, "%s%s", status ? "warning: " : "", hst_buffer_text(&report->key));
}

static void note_caveats(struct report *report, const struct hst_cell *cell)
{
    const struct hst_pmu_cell *pmu = cell->pmu;
    if (pmu->status)
        note_once(report, cell, pmu->status, pmu->detail);
    if (pmu->remark)
        note_once(report, cell, NULL, pmu->remark);
    if (pmu->running_ns < pmu->enabled_ns)
        note_once(report, cell, NULL,
                  pmu->running_ns ? "it shared a counter, so its value is an estimate"
                                  : "it never got a counter; count fewer events at once");
}

static void put_row(struct report *report, const struct hst_cell *cell)
{
    struct hst_task *task = report->task;
    const struct hst_pmu_cell *pmu = cell->pmu;
    long double value = hst_pmu_cell_value(pmu);
    bool has_value = !isnan(value);
    bool has_times = has_value || !pmu->status;
    enum hst_style style = hst_style_of_unit(cell->unit);
    struct hst_value shown = !has_value ? HST_MISSING
                             : pmu->is_fractional || value > 1e37L
                                 ? hst_real((double)value)
                                 : hst_integer((hst_int128)roundl(value));
    const char *status = has_value ? (pmu->status ? "partial" : "ok") : pmu->status;

    hst_put_group(task, cell->keys, cell->time_ns);
    hst_put(&task->result, hst_text(cell->name), hst_styled(shown, style),
            has_times ? hst_integer(pmu->enabled_ns) : HST_MISSING,
            has_times ? hst_integer(pmu->running_ns) : HST_MISSING,
            hst_text(status ?: "not-counted"), hst_text(cell->unit),
            has_value
                ? hst_styled(hst_quotient((double)value * 1e9, (double)cell->covered_ns), style)
                : HST_MISSING);
    put_metric(report, cell, (double)value);
    note_caveats(report, cell);
}

static bool groups_by(const struct hst_task *task, const char *key)
{
    hst_array_each (known, &task->grouping.keys)
        if (strcmp(*known, key) == 0)
            return true;
    return false;
}

/* Says how to get what was asked for, where no event was split that way. */
static void note_unsplit_keys(struct hst_task *task, const struct hst_scan *scan)
{
    static const char *const splits[] = {"thread", "cpu", "core", "socket", "numa", NULL};
    for (size_t i = 0; i < task->grouping.keys.count; i++) {
        int split = hst_word_index(splits, task->grouping.keys.items[i]);
        hst_array_each (cell, &scan->cells)
            split = (*cell)->keys[i] ? -1 : split;
        if (split >= 0)
            hst_note(task, "no event was counted by %s; record with `--per %s`, or set pmu.per",
                     splits[split], splits[split > 0]);
    }
}

/* What the threads leave over needs no row when there is none of it. */
static bool is_empty_rest(const struct hst_task *task, const struct hst_cell *cell)
{
    for (size_t i = 0; i < task->grouping.keys.count; i++)
        if (strcmp(task->grouping.keys.items[i], "thread") == 0 && !cell->keys[i])
            return !cell->pmu->status && !cell->pmu->enabled_ns && cell->pmu->estimate <= 0;
    return false;
}

static void put_rows(struct hst_task *task, const struct hst_scan *scan)
{
    struct report report = {.task = task};
    bool has_value = false;
    hst_array_each (cell, &scan->cells) {
        start_key(&report, *cell);
        hst_buffer_add_text(&report.key, (*cell)->name);
        put_once(&report, &report.cells, *cell);
        has_value |= !isnan(hst_pmu_cell_value((*cell)->pmu));
    }
    hst_note_coverage(task, &scan->coverage);
    hst_array_each (cell, &scan->cells)
        if (!has_value || !is_empty_rest(task, *cell))
            put_row(&report, *cell);
    note_unsplit_keys(task, scan);
    if (!has_value)
        (void)hst_no_data(task, "none of these events was counted");
    hst_map_free(&report.cells);
    hst_map_free(&report.noted);
    hst_buffer_free(&report.key);
}

static int run(struct hst_task *task)
{
    struct hst_scan_request request = {
        .type = HST_PMU_COUNT, .filter = &task->filter, .grouping = &task->grouping};
    struct hst_scan scan = {0};
    int rc = hst_open_stores(task);
    if (groups_by(task, "thread") && !groups_by(task, "thread_name") &&
        !hst_array_push(&task->grouping.keys, "thread_name"))
        rc = hst_fail_memory(&task->err);
    hst_declare_columns(task, columns);
    hst_order_by(task, "name");
    if (rc == 0)
        rc = hst_note_unmatched_patterns(task, 1U << HST_PMU_COUNT);
    if (rc == 0)
        rc = hst_scan(&task->catalog, &request, &scan, &task->err);
    if (rc == 0 && scan.cells.count)
        put_rows(task, &scan);
    else if (rc == 0)
        hst_explain_no_data(task, "PMU counts");
    hst_scan_free(&scan);
    return rc;
}

const struct hst_command hst_command_pmu = {
    .name = "pmu",
    .summary = "Counts of PMU events, with IPC and miss ratios",
    .description =
        "What each counted event came to. One that could not be counted has no value, and a\n"
        "note gives the reason and the remedy. --by takes thread and thread_name, or cpu, core,\n"
        "socket and numa, if the events were recorded per thread or per CPU.",
    .examples = "pmu --since 1h --by release\n"
                "pmu cycles instructions --by core --every 1m\n",
    .takes = HST_REPORTS_CELLS,
    .columns = columns,
    .run = run,
};
