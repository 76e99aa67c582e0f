#include "query/analysis/grouped.h"
#include "query/reports/info/holdings.h"
#include "query/stores/stores.h"
#include "store/read/details.h"

static const struct hst_column columns[] = {
    {"store", .help = "the file; missing for what concerns the chosen runs of all stores"},
    {"name", .help = "what is measured; lost.CAUSE for a loss, unavailable.EVENT for the PMU"},
    {"value", HST_AMOUNT, .help = "a count, bytes, or a time"},
    {"detail", .help = "the reason and the remedy", .is_optional = true, .fit = HST_WRAPS},
    {0},
};

static void put_fact(struct hst_task *task, const char *store, const char *name, hst_int128 value,
                     enum hst_style style)
{
    hst_put(&task->result, hst_text(store), hst_text(name), hst_styled(hst_integer(value), style),
            HST_MISSING);
}

static void put_summary(struct hst_task *task, const struct hst_store_summary *store)
{
    const struct {
        const char *name;
        int64_t value;
        enum hst_style style;
    } facts[] = {
        {"format_version", store->format_version, HST_AMOUNT},
        {"file_bytes", store->file_bytes, HST_BYTES},
        {"wal_bytes", store->wal_bytes, HST_BYTES},
        {"max_bytes", store->max_bytes, HST_BYTES},
        {"runs", store->runs, HST_AMOUNT},
        {"periods", store->periods, HST_AMOUNT},
        {"series", store->series, HST_AMOUNT},
        {"trace_events", store->trace_events, HST_AMOUNT},
        {"trace_bytes", store->trace_bytes, HST_BYTES},
        {"pmu_samples", store->pmu_samples, HST_AMOUNT},
        {"incidents", store->incidents, HST_AMOUNT},
    };
    for (size_t i = 0; i < HST_LENGTH(facts); i++)
        put_fact(task, store->path, facts[i].name, facts[i].value, facts[i].style);
}

static int put_losses(struct hst_task *task)
{
    struct hst_scan scan = {0};
    int rc = hst_scan_losses(task, &task->filter, &scan);
    hst_int128 total = 0;
    hst_array_each (loss, &scan.coverage.losses)
        total += loss->count;
    put_fact(task, NULL, "lost", total, HST_AMOUNT);
    hst_array_each (loss, &scan.coverage.losses)
        put_fact(task, NULL, hst_arena_printf(&task->arena, "lost.%s", loss->cause), loss->count,
                 HST_AMOUNT);
    hst_scan_free(&scan);
    return rc;
}

/* Its value counts the runs in which the event had that status. */
static void put_unavailable(struct hst_task *task, const struct hst_series *event)
{
    struct hst_result *result = &task->result;
    const char *name = hst_arena_printf(&task->arena, "unavailable.%s", event->name);
    const char *detail =
        hst_arena_printf(&task->arena, "%s: %s", event->status, event->detail ?: "");
    for (size_t i = 0; name && detail && i < hst_result_rows(result); i++) {
        struct hst_value *row = hst_result_row(result, i);
        if (row[3].kind == HST_VALUE_TEXT && strcmp(row[1].text, name) == 0 &&
            strcmp(row[3].text, detail) == 0) {
            row[2].integer++;
            return;
        }
    }
    hst_put(result, HST_MISSING, hst_text(name), hst_integer(1), hst_text(detail));
}

static int put_runs(struct hst_task *task)
{
    int64_t first_ns = INT64_MAX;
    int64_t last_ns = INT64_MIN;
    int rc = 0;
    hst_array_each (stored, &task->catalog.runs) {
        if (rc < 0 || !hst_run_passes(task, *stored))
            continue;
        first_ns = HST_MIN(first_ns, (*stored)->run.start_ns);
        last_ns = HST_MAX(last_ns, (*stored)->end_ns);
        struct hst_arena names = {0};
        hst_series_list list = {0};
        rc =
            hst_catalog_series(&task->catalog, *stored, &HST_FILTER_ALL, &names, &list, &task->err);
        hst_array_each (found, &list)
            if (found->series.status && strcmp(found->series.status, "ok") != 0)
                put_unavailable(task, &found->series);
        hst_array_free(&list);
        hst_arena_free(&names);
    }
    if (first_ns == INT64_MAX)
        return rc < 0 ? rc : hst_no_data(task, "found no runs");
    put_fact(task, NULL, "first_time", first_ns, HST_TIME);
    put_fact(task, NULL, "last_time", last_ns, HST_TIME);
    return rc < 0 ? rc : put_losses(task);
}

static int run(struct hst_task *task)
{
    int rc = hst_open_stores(task);
    hst_result_add_columns(&task->result, columns);
    if (task->catalog.paths.count == 1 && task->result.columns.count) {
        task->result.columns.items[0].audience = HST_FOR_PROGRAMS;
        hst_note(task, "the store is %s", task->catalog.paths.items[0]);
    }
    for (size_t i = 0; rc == 0 && i < task->catalog.paths.count; i++) {
        struct hst_store_summary summary;
        if ((rc = hst_catalog_summary(&task->catalog, i, &summary, &task->err)) == 0)
            put_summary(task, &summary);
        if (rc == 0)
            rc = hst_put_holdings(task, i);
    }
    return rc < 0 ? rc : put_runs(task);
}

const struct hst_command hst_command_info = {
    .name = "info",
    .summary = "Sizes, and what was lost or unavailable",
    .description =
        "The size and content of each store: by tier and by family, what was dropped for its\n"
        "age or for the cap, and how many days will fit. Then, for the chosen runs and\n"
        "window: what was lost, by cause, and which PMU events could not be opened.",
    .examples = "info\n"
                "info -d stores/ --since 1d --format json\n",
    .takes = HST_TABULATES | HST_TAKES_FILTER,
    .columns = columns,
    .run = run,
};
