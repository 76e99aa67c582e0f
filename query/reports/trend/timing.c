#include "query/reports/trend/timing.h"

#include "store/base/buckets.h"

/* About what 80 columns hold. It is fixed, so that rows do not depend on a terminal. */
enum { USUAL_BUCKETS = 68 };

struct extent {
    int64_t start_ns, end_ns;
    int64_t period_ns; /* A shorter bucket would show gaps that are none. */
};

static struct extent extent_of(const struct hst_trend_source *sources)
{
    struct extent extent = {INT64_MAX, INT64_MIN, 0};
    for (const struct hst_trend_source *source = sources; source < sources + HST_TREND_TYPES;
         source++) {
        const struct hst_coverage *coverage = &source->survey.scan.coverage;
        if (!source->survey.runs.count)
            continue;
        extent.start_ns = HST_MIN(extent.start_ns, coverage->start_ns);
        extent.end_ns = HST_MAX(extent.end_ns, coverage->end_ns);
        hst_array_each (run, &source->survey.runs) {
            /* Forced periods are shorter than was configured. The first and last are short too. */
            int64_t mean_ns = hst_subtract((*run)->end_ns, (*run)->run.start_ns) /
                              (HST_MAX((*run)->last_period, 3) - 2);
            extent.period_ns = HST_MAX(extent.period_ns, HST_MIN((*run)->run.period_ns, mean_ns));
        }
    }
    return extent;
}

/* Gives the count of rollups that were too coarse for the buckets or the window. */
static int scan_sources(struct hst_task *task, struct hst_trend_source *sources, int64_t every_ns,
                        int64_t *too_coarse)
{
    int rc = 0;
    *too_coarse = 0;
    for (struct hst_trend_source *source = sources; source < sources + HST_TREND_TYPES; source++) {
        struct hst_split split = {source->type, &task->filter, &task->grouping,
                                  .every_ns = every_ns};
        for (size_t i = 0; i < source->stats.count; i++)
            split.with_histograms |= hst_stat_needs_histogram(&source->stats.items[i]);
        hst_scan_free(&source->scan);
        if (rc == 0 && source->survey.runs.count)
            rc = hst_scan_split(task, &split, &source->scan);
        *too_coarse += source->scan.coverage.too_coarse - source->survey.scan.coverage.too_coarse;
    }
    task->grouping.every_ns = every_ns;
    return rc;
}

/* Where only rollups are left, the buckets grow to their length, lest they show false gaps. */
static int scan_to_fit(struct hst_task *task, struct hst_trend_source *sources,
                       struct extent extent)
{
    static const int64_t tiers_ns[] = {HST_MINUTE, HST_HOUR, 6 * HST_HOUR, HST_DAY};
    int64_t span_ns = hst_subtract(extent.end_ns, extent.start_ns);
    int64_t every_ns = hst_round_length(HST_MAX(span_ns / USUAL_BUCKETS, extent.period_ns));
    int64_t too_coarse;
    int rc = scan_sources(task, sources, every_ns, &too_coarse);
    for (size_t i = 0; rc == 0 && too_coarse > 0 && i < HST_LENGTH(tiers_ns); i++)
        if (tiers_ns[i] > every_ns)
            rc = scan_sources(task, sources, tiers_ns[i], &too_coarse);
    return rc;
}

static int compare_times(const void *left, const void *right)
{
    return HST_COMPARE(*(const int64_t *)left, *(const int64_t *)right);
}

static void keep_each_once(struct hst_chart *chart)
{
    size_t kept = 0;
    hst_array_sort(&chart->starts_ns, compare_times);
    hst_array_each (start_ns, &chart->starts_ns)
        if (!kept || *start_ns != chart->starts_ns.items[kept - 1])
            chart->starts_ns.items[kept++] = *start_ns;
    chart->starts_ns.count = kept;
}

/* Those that have cells, and all between them. */
static int list_buckets(const struct hst_trend_source *sources, struct hst_chart *chart,
                        struct hst_error *err)
{
    for (const struct hst_trend_source *source = sources; source < sources + HST_TREND_TYPES;
         source++)
        hst_array_each (cell, &source->scan.cells)
            if (!hst_array_push(&chart->starts_ns, (*cell)->time_ns))
                return hst_fail_memory(err);
    keep_each_once(chart);
    size_t count = chart->starts_ns.count;
    const int64_t *starts_ns = chart->starts_ns.items;
    if (count && hst_subtract(starts_ns[count - 1], starts_ns[0]) / chart->every_ns / 2 >
                     HST_TREND_BUCKETS_MAX)
        return hst_fail(err, HST_EFORMAT, "some periods lie far outside the time that is covered");
    for (size_t i = 1; i < count; i++) {
        int64_t ns = chart->starts_ns.items[i - 1];
        while ((ns = hst_next_bucket(ns, chart->every_ns)) < chart->starts_ns.items[i])
            if (!hst_array_push(&chart->starts_ns, ns))
                return hst_fail_memory(err);
    }
    keep_each_once(chart);
    return 0;
}

int hst_scan_trend(struct hst_task *task, struct hst_trend_source sources[HST_TREND_TYPES],
                   struct hst_chart *chart)
{
    struct extent extent = extent_of(sources);
    int64_t asked_ns = task->grouping.every_ns;
    int64_t span_ns = hst_subtract(extent.end_ns, extent.start_ns);
    if (asked_ns && span_ns / asked_ns > HST_TREND_BUCKETS_MAX)
        return hst_fail(&task->err, HST_EINVAL,
                        "--every %s cuts %s into more than the limit of %d buckets; choose longer "
                        "ones, or a window",
                        hst_spell_duration(asked_ns).text,
                        hst_format_duration((double)span_ns).text, HST_TREND_BUCKETS_MAX);
    if (asked_ns && asked_ns < extent.period_ns)
        hst_note(task,
                 "warning: periods of %s are longer than the buckets; each counts where it starts",
                 hst_format_duration((double)extent.period_ns).text);
    int64_t too_coarse;
    int rc = asked_ns ? scan_sources(task, sources, asked_ns, &too_coarse)
                      : scan_to_fit(task, sources, extent);
    chart->every_ns = task->grouping.every_ns;
    return rc < 0 ? rc : list_buckets(sources, chart, &task->err);
}
