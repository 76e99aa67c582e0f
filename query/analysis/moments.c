#include "query/analysis/moments.h"

#include "query/stores/hints.h"
#include "query/stores/segments.h"
#include "query/stores/store_paths.h"
#include "query/stores/stores.h"
#include "store/read/details.h"

struct gathering {
    struct hst_task *task;
    hst_moments *moments;
};

int hst_open_stores_if_possible(struct hst_task *task)
{
    int rc = hst_find_stores(task);
    if (rc == HST_EACCESS && !hst_store_was_named(task))
        return 0;
    if (rc < 0)
        return rc;
    if (hst_load_and_recover(task, &(struct hst_recovery_plan){.wait_ns = HST_SECOND / 10}) == 0)
        return hst_settle_names(task);
    if (task->err.code != HST_EBUSY)
        return hst_error_code(&task->err);
    hst_note(task, "warning: only live segments were read: %s", task->err.message);
    task->catalog.runs.count = 0;
    task->catalog.extent.runs = 0;
    return 0;
}

static int compare_numbers(const void *left, const void *right)
{
    const struct hst_series *a = left;
    const struct hst_series *b = right;
    return HST_COMPARE(a->number, b->number);
}

/* Takes the moment, whatever `rc` is. */
static int keep(struct hst_task *task, struct hst_moment *moment, int rc, hst_moments *moments)
{
    hst_array_sort(&moment->snapshot.series, compare_numbers);
    bool is_wanted = rc == 0 && moment->snapshot.closes_period;
    if (is_wanted && hst_array_push(moments, *moment))
        return 0;
    hst_snapshot_free(&moment->snapshot);
    return is_wanted ? hst_fail_memory(&task->err) : rc;
}

static int add_if_live(struct hst_found_segment *segment, void *context)
{
    struct gathering *gathering = context;
    struct hst_task *task = gathering->task;
    if (segment->is_alive && segment->is_other_version)
        hst_note(task, "warning: %s is of another release, and was left out", segment->name);
    if (!segment->is_alive || !segment->is_sound ||
        (hst_store_was_named(task) && !hst_store_of_segment(task, segment)))
        return 0;
    struct hst_moment moment = {.state = HST_RUNNING};
    int rc = hst_read_live_segment(segment, &moment.snapshot, &task->err);
    return keep(task, &moment, rc, gathering->moments);
}

int hst_add_live_moments(struct hst_task *task, hst_moments *moments)
{
    struct gathering gathering = {task, moments};
    return hst_each_segment(task, !hst_store_was_named(task), add_if_live, &gathering);
}

int hst_add_stored_moment(struct hst_task *task, const struct hst_stored_run *run, int64_t until_ns,
                          hst_moments *moments)
{
    struct hst_moment moment = {.state = hst_state_now(task, run)};
    int rc = hst_catalog_open_spans(&task->catalog, run, until_ns, &moment.snapshot, &task->err);
    return keep(task, &moment, rc, moments);
}

int hst_note_unmatched_in_moments(struct hst_task *task, unsigned types, const hst_moments *moments)
{
    HST_ARRAY(struct hst_series) all = {0};
    bool has_all = true;
    hst_array_each (moment, moments)
        hst_array_each (series, &moment->snapshot.series)
            has_all = has_all && hst_array_push(&all, *series);
    int rc = has_all ? hst_note_unmatched_among(task, types, all.items, all.count)
                     : hst_fail_memory(&task->err);
    hst_array_free(&all);
    return rc;
}

void hst_moments_free(hst_moments *moments)
{
    hst_array_each (moment, moments)
        hst_snapshot_free(&moment->snapshot);
    hst_array_free(moments);
}

const struct hst_series *hst_moment_series(const struct hst_moment *moment, uint32_t number)
{
    const struct hst_snapshot *snapshot = &moment->snapshot;
    return snapshot->series.count
               ? bsearch(&(struct hst_series){.number = number}, snapshot->series.items,
                         snapshot->series.count, sizeof(struct hst_series), compare_numbers)
               : NULL;
}

const struct hst_series *hst_moment_chosen_series(const struct hst_task *task,
                                                  const struct hst_moment *moment, uint32_t number)
{
    struct hst_subject subject = {&moment->snapshot.run, hst_moment_series(moment, number), -1};
    return subject.series && hst_filter_matches(&task->filter, &subject) ? subject.series : NULL;
}

const char *hst_moment_thread_name(const struct hst_moment *moment, int64_t tid)
{
    hst_array_each (thread, &moment->snapshot.threads)
        if (thread->tid == tid && thread->name[0])
            return thread->name;
    return NULL;
}
