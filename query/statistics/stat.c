#include "query/statistics/stat.h"

#include "store/base/text.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>

/* In the order of the enum. */
static const char *const names[] = {"mean",  "failure_ratio", "min",  "max", "total",
                                    "count", "rate",          "last", NULL};

static const char *usual_name(char *word)
{
    static const char *const others[][2] = {
        {"median", "p50"},  {"avg", "mean"},    {"average", "mean"},    {"calls", "count"},
        {"delta", "count"}, {"value", "count"}, {"rate_per_s", "rate"},
    };
    for (char *at = word; *at; at++)
        *at = (char)(*at == '-' ? '_' : tolower((unsigned char)*at));
    if (hst_ends_with(word, "_ns"))
        word[strlen(word) - strlen("_ns")] = '\0';
    for (size_t i = 0; i < HST_LENGTH(others); i++)
        if (strcmp(word, others[i][0]) == 0)
            return others[i][1];
    return word;
}

int hst_stat_parse(const char *word, struct hst_stat *out, struct hst_error *err)
{
    char copy[64];
    hst_utf8_copy(copy, sizeof(copy), word);
    const char *name = usual_name(hst_trim(copy));
    const char *at = name + (*name == 'p');
    struct hst_stat stat = {.kind = HST_STAT_PERCENTILE};
    if (isdigit((unsigned char)*at)) {
        if (!hst_scan_decimal(&at, HST_PERCENT, &stat.percentile) || *at ||
            stat.percentile > 100 * HST_PERCENT)
            return hst_fail(err, HST_EINVAL, "'%.64s' is not a percentile from p0 to p100", word);
        snprintf(stat.name, sizeof(stat.name), "p%.10g", (double)stat.percentile / HST_PERCENT);
    } else {
        int kind = hst_choose(names, name, "statistic", err);
        if (kind < 0) {
            size_t used = strlen(err->message);
            snprintf(err->message + used, sizeof(err->message) - used,
                     " (a percentile is written p99)");
            return kind;
        }
        stat.kind = (enum hst_stat_kind)kind;
        snprintf(stat.name, sizeof(stat.name), "%s", names[kind]);
    }
    *out = stat;
    return 0;
}

int hst_stats_add(struct hst_stats *stats, const struct hst_stat *stat, struct hst_error *err)
{
    for (size_t i = 0; i < stats->count; i++)
        if (strcmp(stats->items[i].name, stat->name) == 0)
            return (int)i;
    if (stats->count == HST_STATS_MAX)
        return hst_fail(err, HST_EINVAL, "more than the limit of %d statistics", HST_STATS_MAX);
    stats->items[stats->count] = *stat;
    return (int)stats->count++;
}

int hst_stats_parse(const char *list, struct hst_stats *stats, struct hst_error *err)
{
    char *copy = strdup(list);
    int rc = copy ? 0 : hst_fail_memory(err);
    for (char *rest = copy, *word; rc >= 0 && (word = strsep(&rest, ","));) {
        struct hst_stat stat;
        if ((rc = hst_stat_parse(word, &stat, err)) == 0)
            rc = hst_stats_add(stats, &stat, err);
    }
    free(copy);
    return HST_MIN(rc, 0);
}

int hst_stat_check_comparable(const struct hst_stat *stat, struct hst_error *err)
{
    if (stat->kind == HST_STAT_MEAN || stat->kind == HST_STAT_FAILURE_RATIO ||
        (stat->percentile > 0 && stat->percentile < 100 * HST_PERCENT))
        return 0;
    return hst_fail(err, HST_EINVAL,
                    "%s cannot be compared; choose a percentile such as p99, mean or failure_ratio",
                    stat->name);
}

int hst_parse_stat_option(struct hst_task *task, struct hst_stats *out)
{
    size_t at = 0;
    for (const char *list; (list = hst_option_next(task, "stat", &at));)
        if (hst_stats_parse(list, out, &task->err) < 0)
            return hst_fail_in(&task->err, "--stat");
    return 0;
}

int hst_parse_compared(struct hst_task *task, const char *usual, struct hst_stats *out)
{
    int rc = hst_parse_stat_option(task, out);
    for (size_t i = 0; rc == 0 && i < out->count; i++)
        if (hst_stat_check_comparable(&out->items[i], &task->err) < 0)
            return hst_fail_in(&task->err, "--stat");
    return rc < 0 || out->count ? rc : hst_stats_parse(usual, out, &task->err);
}

unsigned hst_stat_types(const struct hst_stat *stat)
{
    switch (stat->kind) {
    case HST_STAT_MEAN:
    case HST_STAT_MIN:
    case HST_STAT_MAX:
        return 1U << HST_OP | 1U << HST_GAUGE;
    case HST_STAT_COUNT:
    case HST_STAT_RATE:
        return 1U << HST_OP | 1U << HST_COUNTER | 1U << HST_PMU_COUNT;
    case HST_STAT_LAST:
        return 1U << HST_GAUGE;
    default:
        return 1U << HST_OP;
    }
}

bool hst_stat_needs_histogram(const struct hst_stat *stat)
{
    return stat->kind == HST_STAT_PERCENTILE || hst_stat_types(stat) >> HST_GAUGE & 1;
}

static struct hst_value of_amount(const struct hst_stat *stat, hst_int128 amount,
                                  const struct hst_cell *cell)
{
    return stat->kind == HST_STAT_RATE ? hst_rate(amount, cell->covered_ns) : hst_integer(amount);
}

static struct hst_value of_durations(const struct hst_stat *stat, const struct hst_op_cell *op)
{
    const struct hst_histogram *timed = &op->timed;
    if (stat->kind == HST_STAT_TOTAL)
        return hst_integer(op->total_ns);
    if (!timed->count)
        return HST_MISSING;
    if (stat->kind == HST_STAT_MEAN)
        return hst_integer((op->total_ns + timed->count / 2) / timed->count);
    if (stat->kind == HST_STAT_PERCENTILE)
        return hst_integer(hst_histogram_percentile(timed, stat->percentile));
    return hst_integer(stat->kind == HST_STAT_MIN ? timed->min : timed->max);
}

static struct hst_value of_op(const struct hst_stat *stat, const struct hst_cell *cell)
{
    hst_int128 calls = hst_op_cell_calls(cell->op);
    if (stat->kind == HST_STAT_COUNT || stat->kind == HST_STAT_RATE)
        return hst_styled(of_amount(stat, calls, cell), HST_AMOUNT);
    if (stat->kind == HST_STAT_FAILURE_RATIO)
        return hst_styled(hst_quotient((double)hst_op_cell_failures(cell->op), (double)calls),
                          HST_RATIO);
    return hst_styled(of_durations(stat, cell->op), HST_DURATION);
}

static struct hst_value of_gauge(const struct hst_stat *stat, const struct hst_gauge_cell *gauge)
{
    return hst_real(stat->kind == HST_STAT_MIN    ? gauge->min
                    : stat->kind == HST_STAT_MAX  ? gauge->max
                    : stat->kind == HST_STAT_LAST ? gauge->last
                                                  : gauge->mean);
}

static struct hst_value of_event(const struct hst_stat *stat, const struct hst_cell *cell)
{
    long double count = hst_pmu_cell_value(cell->pmu);
    if (stat->kind == HST_STAT_RATE)
        return hst_finite((double)count * 1e9 / (double)cell->covered_ns);
    return cell->pmu->is_fractional || !(count < 1e37L) ? hst_finite((double)count)
                                                        : hst_integer((hst_int128)roundl(count));
}

struct hst_value hst_stat_value(const struct hst_stat *stat, enum hst_series_type type,
                                const struct hst_cell *cell)
{
    if (type == HST_OP)
        return of_op(stat, cell);
    struct hst_value value = type == HST_GAUGE       ? of_gauge(stat, cell->gauge)
                             : type == HST_PMU_COUNT ? of_event(stat, cell)
                                                     : of_amount(stat, cell->counter->delta, cell);
    return hst_styled(value, hst_style_of_unit(cell->unit));
}

double hst_number_of(struct hst_value value)
{
    if (value.kind == HST_VALUE_INTEGER)
        return (double)value.integer;
    return value.kind == HST_VALUE_REAL ? value.real : NAN;
}
