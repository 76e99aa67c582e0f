/* Which two windows a review compares. Whole days stay whole where the clocks change. */
#include "query/review/review.h"

#include "query/stores/stores.h"
#include "store/base/buckets.h"
#include "store/base/calendar.h"
#include "store/base/text.h"

static bool is_midnight(int64_t ns)
{
    return hst_time_bucket(ns, HST_DAY) == ns;
}

static int64_t days_before(int64_t midnight_ns, int64_t length_ns)
{
    return hst_time_bucket(hst_add(hst_subtract(midnight_ns, length_ns), HST_DAY / 2), HST_DAY);
}

/* Of the chosen runs, or of all where a condition is on a label of series. */
static int64_t newest_moment(const struct hst_task *task)
{
    int64_t of_chosen = INT64_MIN;
    int64_t of_any = INT64_MIN;
    hst_array_each (stored, &task->catalog.runs) {
        int64_t last_ns = HST_MAX(hst_subtract((*stored)->end_ns, 1), (*stored)->run.start_ns);
        of_any = HST_MAX(of_any, last_ns);
        if (hst_run_passes(task, *stored))
            of_chosen = HST_MAX(of_chosen, last_ns);
    }
    return of_chosen > INT64_MIN ? of_chosen : of_any > INT64_MIN ? of_any : task->now_ns;
}

static void complete(const struct hst_task *task, struct hst_filter *window)
{
    bool has_since = window->since_ns > INT64_MIN;
    if (window->until_ns == INT64_MAX && has_since)
        window->until_ns = HST_MAX(task->now_ns, hst_add(window->since_ns, 1));
    else if (window->until_ns == INT64_MAX)
        window->until_ns = hst_bucket_end(newest_moment(task), HST_DAY);
    if (!has_since)
        window->since_ns = is_midnight(window->until_ns)
                               ? days_before(window->until_ns, 7 * HST_DAY)
                               : hst_subtract(window->until_ns, 7 * HST_DAY);
}

static int keep_conditions_on_runs(struct hst_task *task, struct hst_filter *filter)
{
    struct hst_condition *kept =
        hst_arena_alloc(&task->arena, (filter->conditions.count + 1) * sizeof(*kept));
    if (!kept)
        return hst_fail_memory(&task->err);
    size_t count = 0;
    hst_array_each (condition, &filter->conditions)
        if (hst_word_index(hst_builtin_keys, condition->key) <= HST_KEY_RUN)
            kept[count++] = *condition;
    filter->conditions.items = kept;
    filter->conditions.count = count;
    filter->patterns.count = 0;
    return 0;
}

int hst_review_choose_windows(struct hst_review *review)
{
    struct hst_task *task = review->task;
    complete(task, &task->filter);
    struct hst_filter window = task->filter;
    int64_t length_ns = hst_subtract(window.until_ns, window.since_ns);
    review->windows[HST_NEW] = review->of_runs = window;
    bool is_days = is_midnight(window.since_ns) && is_midnight(window.until_ns);
    window.until_ns = window.since_ns;
    window.since_ns = (is_days ? days_before : hst_subtract)(window.since_ns, length_ns);
    review->windows[HST_BASE] = window;
    return keep_conditions_on_runs(task, &review->of_runs);
}
