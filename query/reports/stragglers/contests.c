/* Holding each member against its peers, for one statistic of one op at a time. */
#include "query/reports/stragglers/fleet.h"

#include <math.h>

/* How much worse than its peers a member must be, however clear that is. */
#define SLOWER_LEAST 1.15
#define MORE_FAILURES_LEAST 2.0
/* A wait takes up all that the ranks differ by, and failures come in bursts: both vary widely. */
#define WAIT_SPREAD 0.1
#define FAILURE_SPREAD 0.5

/*
 * A scale on which higher is worse. Whoever comes last to a collective waits least. Waits differ
 * by how much sooner each came, which is an amount of time and not a factor.
 */
struct scale {
    const struct hst_contest *contest;
    double usual;
};

static double level_on(struct scale scale, double value)
{
    return scale.contest->is_collective ? -value / fmax(scale.usual, 1)
                                        : hst_level_of(scale.contest->stat, value);
}

static double value_on(struct scale scale, double level)
{
    return scale.contest->is_collective ? fmax(-level * fmax(scale.usual, 1), 1)
                                        : hst_value_at(scale.contest->stat, level);
}

static bool add_suspect(struct hst_fleet *fleet, struct scale scale,
                        const struct hst_outlier *outlier)
{
    const struct hst_contest *contest = scale.contest;
    bool is_ratio = contest->stat->kind == HST_STAT_FAILURE_RATIO;
    struct hst_suspect suspect = {
        .member = fleet->members.items[outlier->member],
        .finding = is_ratio                 ? HST_FAILING
                   : contest->is_collective ? HST_LATE
                                            : HST_SLOW,
        .since_ns = HST_MAX(outlier->since_ns, fleet->survey.scan.coverage.start_ns),
        .contest = contest,
        .value = value_on(scale, outlier->level),
        .peers = value_on(scale, outlier->peers_level),
        .readings = outlier->readings,
        .worse = outlier->worse,
    };
    if (is_ratio && suspect.peers < suspect.value * 1e-12) /* Only rounding made it more than 0. */
        suspect.peers = 0;
    suspect.ratio =
        contest->is_collective ? suspect.peers / suspect.value : suspect.value / suspect.peers;
    return !(suspect.ratio >= (is_ratio ? MORE_FAILURES_LEAST : SLOWER_LEAST)) ||
           hst_array_push(&fleet->suspects, suspect);
}

static bool hold_contest(struct hst_fleet *fleet, struct hst_contest *contest)
{
    double *values = calloc(contest->readings.count + 1, sizeof(*values));
    if (!values)
        return false;
    for (size_t i = 0; i < contest->readings.count; i++)
        values[i] = contest->readings.items[i].level;
    struct scale scale = {contest, hst_median(values, contest->readings.count)};
    free(values);
    hst_array_each (reading, &contest->readings)
        reading->level = level_on(scale, reading->level);

    struct hst_outlier_search search = {
        .assumed_spread = contest->is_collective ? WAIT_SPREAD : HST_RUN_SPREAD,
        .risk = HST_FALSE_ALARM_RISK / (double)fleet->contests.count,
        .is_judged = fleet->is_judged,
    };
    if (contest->stat->kind == HST_STAT_FAILURE_RATIO)
        search.assumed_spread =
            FAILURE_SPREAD * hst_level_slope(contest->stat, level_on(scale, scale.usual));
    hst_outlier_list outliers = {0};
    bool kept =
        hst_find_outliers(contest->readings.items, contest->readings.count, &search, &outliers);
    hst_array_each (outlier, &outliers)
        kept = kept && add_suspect(fleet, scale, outlier);
    hst_array_free(&outliers);
    fleet->contests_held += search.has_judged;
    return kept;
}

bool hst_hold_contests(struct hst_fleet *fleet)
{
    fleet->is_judged = hst_arena_alloc(&fleet->task->arena, fleet->members.count * sizeof(bool));
    bool kept = fleet->is_judged;
    hst_array_each (contest, &fleet->contests)
        kept = kept && hold_contest(fleet, *contest);
    return kept;
}
