/* Who is compared: a member is one value of --by within one role. */
#include "query/reports/stragglers/fleet.h"

#include "query/statistics/noise.h"
#include "store/base/buckets.h"

#include <math.h>

enum { STRETCHES = 40 };

struct hst_member *hst_member_of(struct hst_fleet *fleet, const struct hst_cell *cell)
{
    struct hst_buffer *key = &fleet->key;
    size_t count = fleet->grouping.keys.count;
    hst_buffer_clear(key);
    for (size_t i = 0; i < count; i++)
        hst_buffer_add(key, cell->keys[i] ?: "\xff", strlen(cell->keys[i] ?: "\xff") + 1);
    struct hst_member *member =
        key->failed ? NULL : hst_map_get(&fleet->members_by_key, key->data, key->size);
    if (member || key->failed)
        return member;

    struct hst_arena *arena = &fleet->task->arena;
    const char *kept_key = hst_arena_copy(arena, key->data, key->size);
    const char **keys = hst_arena_alloc(arena, count * sizeof(*keys));
    member = hst_arena_alloc(arena, sizeof(*member));
    if (arena->failed)
        return NULL;
    for (size_t i = 0; i < count; i++)
        keys[i] = hst_arena_text(arena, cell->keys[i]);
    *member = (struct hst_member){keys,
                                  keys[fleet->role_key],
                                  fleet->members.count,
                                  .start_ns = INT64_MAX,
                                  .end_ns = INT64_MIN,
                                  .busy_ns = INT64_MIN};
    return hst_array_push(&fleet->members, member) &&
                   hst_map_put(&fleet->members_by_key, kept_key, key->size, member)
               ? member
               : NULL;
}

static int enrol(struct hst_fleet *fleet, const struct hst_survey *survey)
{
    hst_array_each (cell, &survey->scan.cells) {
        if (!hst_is_member(fleet, *cell))
            continue;
        struct hst_member *member = hst_member_of(fleet, *cell);
        if (!member)
            return hst_fail_memory(&fleet->task->err);
        const struct hst_stored_run *run = hst_surveyed_run(survey, *cell);
        if (!member->last_run || run->end_ns > member->last_run->end_ns)
            member->last_run = run;
        member->start_ns = HST_MIN(member->start_ns, run->run.start_ns);
        member->end_ns = HST_MIN(member->last_run->end_ns, fleet->task->filter.until_ns);
        member->is_in_window |= survey == &fleet->survey;
    }
    return 0;
}

bool hst_is_member(const struct hst_fleet *fleet, const struct hst_cell *cell)
{
    for (size_t i = 0; i < fleet->task->grouping.keys.count; i++)
        if (cell->keys[i] && i != fleet->role_key)
            return true;
    return false;
}

/* A member that fell silent before the window has nothing in it. */
static int look_back(struct hst_fleet *fleet)
{
    struct hst_task *task = fleet->task;
    struct hst_filter before = task->filter;
    int64_t window_ns = hst_subtract(fleet->survey.scan.coverage.end_ns, before.since_ns);
    before.until_ns = before.since_ns;
    before.since_ns =
        hst_floor_to(hst_subtract(before.since_ns, HST_MAX(window_ns, 7 * HST_DAY)), HST_DAY);
    struct hst_survey survey = {0};
    int rc =
        hst_survey(task, &(struct hst_split){HST_OP, &before, .by = &fleet->grouping}, &survey);
    if (rc == 0)
        rc = enrol(fleet, &survey);
    hst_survey_free(&survey);
    return rc;
}

/* Such that the usual member has some tens of them, even if the members ran one after another. */
static int choose_stretches(struct hst_fleet *fleet)
{
    const struct hst_survey *survey = &fleet->survey;
    double *spans = calloc(fleet->members.count + 1, sizeof(*spans));
    if (!spans)
        return hst_fail_memory(&fleet->task->err);
    struct hst_cells group = {0};
    while (hst_next_group(&survey->scan, survey->run_key, &group)) {
        const struct hst_member *member =
            hst_is_member(fleet, *group.items) ? hst_member_of(fleet, *group.items) : NULL;
        double covered_ns = 0;
        hst_array_each (cell, &group)
            covered_ns += (double)(*cell)->covered_ns;
        if (member) {
            int64_t start_ns = HST_MAX(member->start_ns, survey->scan.coverage.start_ns);
            covered_ns = fmin(covered_ns, (double)hst_subtract(member->end_ns, start_ns));
            spans[member->index] = fmax(spans[member->index], covered_ns);
        }
    }
    double usual_ns =
        fmin(hst_median(spans, fleet->members.count), (double)hst_surveyed_ns(survey));
    fleet->stretch_ns = hst_round_length((int64_t)(usual_ns / STRETCHES));
    free(spans);
    return 0;
}

int hst_list_members(struct hst_fleet *fleet)
{
    struct hst_task *task = fleet->task;
    int rc = hst_survey(task, &(struct hst_split){HST_OP, &task->filter, .by = &fleet->grouping},
                        &fleet->survey);
    if (rc < 0 || (rc = enrol(fleet, &fleet->survey)) < 0 || !fleet->members.count ||
        (rc = choose_stretches(fleet)) < 0)
        return rc;
    return task->filter.since_ns > INT64_MIN ? look_back(fleet) : 0;
}
