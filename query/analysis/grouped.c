#include "query/analysis/grouped.h"

#include "query/output/spelling.h"
#include "query/stores/hints.h"
#include "query/stores/stores.h"
#include "store/base/calendar.h"
#include "store/base/map.h"
#include "store/base/text.h"

#include <inttypes.h>

static bool is_among(const struct hst_column *columns, const char *name)
{
    for (; columns->name; columns++)
        if (strcmp(columns->name, name) == 0)
            return true;
    return false;
}

void hst_order_by(struct hst_task *task, const char *columns)
{
    hst_buffer_printf(&task->order, "%s%s", task->order.size ? "," : "", columns);
}

static void declare_group_column(struct hst_task *task, const char *name, enum hst_style style)
{
    bool is_fine = style == HST_TIME && task->grouping.every_ns % HST_MS;
    hst_result_add_column(&task->result, &(struct hst_column){name, style, .is_fine = is_fine});
    hst_order_by(task, name);
}

/* No two columns share a name: a label gives way, and a built-in key is shown only once. */
void hst_declare_columns(struct hst_task *task, const struct hst_column *own)
{
    hst_array_each (key, &task->grouping.keys) {
        bool gives_way = hst_word_index(hst_builtin_keys, *key) < 0 &&
                         !hst_has_own_key(task, *key) &&
                         (is_among(own, *key) || strcmp(*key, "time") == 0);
        declare_group_column(
            task, gives_way ? hst_arena_printf(&task->arena, "label_%s", *key) ?: "" : *key,
            HST_PLAIN);
    }
    if (task->grouping.every_ns)
        declare_group_column(task, "time", HST_TIME);
    for (; own->name; own++) {
        struct hst_column column = *own;
        if (hst_result_column(&task->result, column.name) && strcmp(column.name, "time") == 0)
            column.name = "call_time";
        else if (hst_result_column(&task->result, column.name))
            column.audience = HST_FOR_NOBODY;
        hst_result_add_column(&task->result, &column);
    }
}

void hst_put_key(struct hst_task *task, const char *key, const char *value)
{
    int builtin = hst_word_index(hst_builtin_keys, key);
    bool is_number = value && (builtin == HST_KEY_PID || builtin == HST_KEY_PERIOD);
    hst_put(&task->result, is_number ? hst_integer(strtoll(value, NULL, 10)) : hst_text(value));
}

void hst_put_group(struct hst_task *task, const char *const *keys, int64_t bucket_ns)
{
    for (size_t i = 0; i < task->grouping.keys.count; i++)
        hst_put_key(task, task->grouping.keys.items[i], keys[i]);
    if (task->grouping.every_ns)
        hst_put(&task->result, hst_integer(bucket_ns));
}

void hst_put_group_of(struct hst_task *task, const struct hst_subject *subject, int64_t time_ns)
{
    struct hst_key_scratch scratch;
    hst_array_each (key, &task->grouping.keys)
        hst_put_key(task, *key, hst_subject_value(subject, *key, &scratch));
    if (task->grouping.every_ns)
        hst_put(&task->result, hst_integer(hst_time_bucket(time_ns, task->grouping.every_ns)));
}

static void note_coarse_ranges(struct hst_task *task, const struct hst_coverage *coverage)
{
    if (coverage->too_coarse)
        hst_note(task,
                 "warning: %" PRId64 " stored range%s coarser than was asked, as only rollups of "
                 "up to %s are left; each counts where it starts",
                 coverage->too_coarse, coverage->too_coarse == 1 ? " is" : "s are",
                 hst_spell_duration(coverage->coarsest_ns).text);
}

void hst_note_losses(struct hst_task *task, const struct hst_coverage *coverage)
{
    hst_array_each (loss, &coverage->losses)
        hst_note(task, "warning: these runs lost %s: %s", loss->cause,
                 hst_spelt_count(&task->arena, loss->count));
}

void hst_note_coverage(struct hst_task *task, const struct hst_coverage *coverage)
{
    struct hst_short_text start = hst_format_local(coverage->start_ns);
    struct hst_short_text end = hst_format_local(coverage->end_ns);
    size_t date_length = strlen("2026-03-01 ");
    bool is_one_day = strncmp(start.text, end.text, date_length) == 0;
    hst_note(task, "covers %s period%s of %s run%s, from %s to %s",
             hst_spelt_count(&task->arena, coverage->periods), hst_plural(coverage->periods),
             hst_spelt_count(&task->arena, coverage->runs), hst_plural(coverage->runs), start.text,
             end.text + (is_one_day ? date_length : 0));
    hst_note_losses(task, coverage);
    note_coarse_ranges(task, coverage);
    if (coverage->damaged)
        hst_note(task,
                 "warning: the last period of %" PRId64 " run%s was damaged; see `hindstat "
                 "postmortem`",
                 coverage->damaged, hst_plural(coverage->damaged));
}

static int put_cells(struct hst_task *task, const struct hst_cell_report *report,
                     const struct hst_scan *scan)
{
    struct hst_map timed_names = {0};
    bool kept = true;
    for (size_t i = 0; report->needs_timed_call && kept && i < scan->cells.count; i++) {
        struct hst_cell *cell = scan->cells.items[i];
        if (cell->op->timed.count && !hst_map_get(&timed_names, cell->name, strlen(cell->name)))
            kept = hst_map_put(&timed_names, cell->name, strlen(cell->name), cell);
    }
    hst_array_each (cell, &scan->cells)
        if (!report->needs_timed_call ||
            hst_map_get(&timed_names, (*cell)->name, strlen((*cell)->name)))
            report->put_rows(task, *cell, report->context);
    hst_map_free(&timed_names);
    return kept ? 0 : hst_fail_memory(&task->err);
}

int hst_report_cells(struct hst_task *task, const struct hst_cell_report *report)
{
    struct hst_scan_request request = {
        .type = report->type,
        .filter = &task->filter,
        .grouping = report->is_by_series_and_period ? NULL : &task->grouping,
        .with_histograms = report->with_histograms,
        .with_slowest = report->with_slowest,
    };
    struct hst_scan scan = {0};
    int rc = hst_note_unmatched_patterns(task, 1U << report->type);
    if (rc == 0)
        rc = hst_scan(&task->catalog, &request, &scan, &task->err);
    if (rc == 0 && report->prepare)
        rc = report->prepare(&scan, report->context);
    if (rc == 0)
        rc = put_cells(task, report, &scan);
    if (rc == 0 && hst_result_rows(&task->result)) {
        hst_note_coverage(task, &scan.coverage);
    } else if (rc == 0) {
        note_coarse_ranges(task, &scan.coverage);
        hst_explain_no_data(task, report->what);
    }
    hst_scan_free(&scan);
    return rc;
}

int hst_run_cell_report(struct hst_task *task, const struct hst_cell_report *report,
                        const char *order)
{
    int rc = hst_open_stores(task);
    hst_declare_columns(task, task->command->columns);
    hst_order_by(task, order);
    return rc < 0 ? rc : hst_report_cells(task, report);
}

int hst_scan_losses(struct hst_task *task, const struct hst_filter *filter, struct hst_scan *out)
{
    struct hst_pattern lost = {HST_LOST_SERIES, .is_exact = true};
    struct hst_filter only_losses = *filter;
    only_losses.patterns.items = &lost;
    only_losses.patterns.count = 1;
    static const struct hst_grouping together;
    struct hst_scan_request request = {HST_COUNTER, &only_losses, .grouping = &together};
    return hst_scan(&task->catalog, &request, out, &task->err);
}
