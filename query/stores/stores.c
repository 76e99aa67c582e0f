#include "query/stores/stores.h"

#include "query/output/spelling.h"
#include "query/stores/hints.h"
#include "query/stores/segments.h"
#include "query/stores/store_paths.h"
#include "recorder/recovery/recovery.h"
#include "recorder/tracer/claim.h"
#include "store/base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

struct recovery {
    struct hst_task *task;
    struct hst_recovery_plan *plan;
    bool has_changed_store;
};

static const char *whose(struct hst_task *task, const struct hst_found_segment *segment)
{
    if (!segment->is_sound)
        return hst_arena_printf(&task->arena, "run %.*s", HST_ID_LENGTH, segment->name);
    const struct hst_segment_facts *facts = &segment->view.header->facts;
    return hst_arena_printf(&task->arena, "%s (pid %" PRId64 " on %s)", facts->program, facts->pid,
                            facts->node);
}

static void note_attempt(struct recovery *recovery, int rc)
{
    if (rc == HST_EBUSY)
        recovery->plan->wait_ns = 0;
    recovery->plan->left_waiting += rc < 0;
    recovery->has_changed_store |= rc == 0;
}

static bool recover(struct recovery *recovery, struct hst_found_segment *segment, const char *path)
{
    struct hst_task *task = recovery->task;
    struct hst_recovery_plan *plan = recovery->plan;
    struct hst_store *store = NULL;
    struct hst_snapshot last = {0};
    struct hst_error err;
    hst_catalog_release(&task->catalog); /* Our own read would hold up the checkpoint. */
    int rc = hst_store_open_writer(path, &(struct hst_writer_options){0}, &store, &err);
    if (rc == 0)
        rc = hst_recover_segment(segment, store, plan->wait_ns, &last, &err);
    hst_store_close(store);

    note_attempt(recovery, rc);
    if (rc < 0)
        hst_note(task, "warning: the last period of %s is waiting for `hindstat recover`: %s",
                 whose(task, segment), err.message);
    else if (last.sequence && plan->recovered)
        plan->recovered(task, &last);
    else if (last.sequence)
        hst_note(task, "recovered the last period of %s", whose(task, segment));
    hst_snapshot_free(&last);
    return rc == 0;
}

static int look_at(struct hst_found_segment *segment, void *context)
{
    struct recovery *recovery = context;
    struct hst_task *task = recovery->task;
    struct hst_sighting sighting = {.kind = HST_SEEN_DEAD_ELSEWHERE};
    snprintf(sighting.run_id, sizeof(sighting.run_id), "%.*s", HST_ID_LENGTH, segment->name);
    const char *path = segment->is_alive ? NULL : hst_store_of_segment(task, segment);
    if (segment->is_alive || (path && segment->is_sound && hst_owner_still_maps(segment)))
        sighting.kind = HST_SEEN_ALIVE;
    else if (path && segment->is_other_version)
        hst_note(task, "warning: the last period of %s waits for the release that recorded it",
                 whose(task, segment));
    else if (path && !recover(recovery, segment, path))
        sighting.kind = HST_SEEN_WAITING;
    return hst_array_push(&task->sightings, sighting) ? 0 : hst_fail_memory(&task->err);
}

/* A caller-timed trace has no segment. What it stored is whole, and lacks only its end. */
static void end_dead_trace(struct recovery *recovery, const struct hst_run *run, const char *path)
{
    struct hst_task *task = recovery->task;
    struct hst_recovery_plan *plan = recovery->plan;
    struct hst_snapshot end = {.run = *run};
    struct hst_error err;
    end.run.state = HST_DIED;
    hst_catalog_release(&task->catalog);
    int rc = hst_claim_settle(path, run->id, plan->wait_ns, &err);
    note_attempt(recovery, rc);
    if (rc < 0)
        hst_note(task, "warning: the end of the trace %s is waiting for `hindstat recover`: %s",
                 run->program, err.message);
    else if (plan->recovered)
        plan->recovered(task, &end);
    else
        hst_note(task, "closed the trace %s, whose process had died", run->program);
}

static int look_at_trace(struct recovery *recovery, const struct hst_stored_run *stored)
{
    struct hst_task *task = recovery->task;
    struct hst_sighting sighting = {.kind = HST_SEEN_DEAD_ELSEWHERE};
    memcpy(sighting.run_id, stored->run.id, sizeof(sighting.run_id));
    for (const struct hst_stored_run *copy = stored; copy; copy = copy->next_copy) {
        const char *path = task->catalog.paths.items[copy->store];
        enum hst_claim claim = hst_claim_look(path, copy->run.id);
        if (claim != HST_CLAIM_MISSING)
            sighting.kind = claim == HST_CLAIM_HELD ? HST_SEEN_ALIVE : HST_SEEN_WAITING;
        if (claim == HST_CLAIM_ABANDONED)
            end_dead_trace(recovery, &copy->run, path);
    }
    return hst_array_push(&task->sightings, sighting) ? 0 : hst_fail_memory(&task->err);
}

static int64_t note_hidden_segments(struct hst_task *task)
{
    int64_t hidden = 0;
    const char *folder = NULL;
    hst_array_each (stored, &task->catalog.runs) {
        const struct hst_run *run = &(*stored)->run;
        if (run->state == HST_RUNNING && run->live_dir &&
            hst_run_in_reach(*stored, &task->filter) && access(run->live_dir, R_OK) < 0 &&
            errno == EACCES) {
            folder = run->live_dir;
            hidden++;
        }
    }
    if (hidden)
        hst_note(task,
                 "warning: the last period of %" PRId64 " unfinished run%s is waiting in %s, which "
                 "only its owner may read; after a death, the owner can run `hindstat recover`",
                 hidden, hst_plural(hidden), folder);
    return hidden;
}

int hst_load_and_recover(struct hst_task *task, struct hst_recovery_plan *plan)
{
    struct recovery recovery = {.task = task, .plan = plan};
    int rc = hst_catalog_load(&task->catalog, &task->err);
    if (task->catalog.server) /* Its nodes do their own recovery. */
        return rc;
    if (rc == 0)
        rc = hst_each_segment(task, false, look_at, &recovery);
    hst_array_each (stored, &task->catalog.runs)
        if (rc == 0 && (*stored)->run.caller_timed && (*stored)->run.state == HST_RUNNING)
            rc = look_at_trace(&recovery, *stored);
    if (rc == 0 && (recovery.has_changed_store || plan->left_waiting)) {
        task->catalog.runs.count = 0;
        rc = hst_catalog_load(&task->catalog, &task->err);
    }
    if (rc == 0)
        plan->hidden = note_hidden_segments(task);
    return rc;
}

static void note_copies_set_aside(struct hst_task *task)
{
    hst_array_each (stored, &task->catalog.runs)
        if ((*stored)->set_aside && (*stored)->is_partial)
            hst_note(
                task,
                "warning: %s has part of run %s in other periods than %s, and is not read for it",
                task->catalog.paths.items[(*stored)->set_aside->store], (*stored)->run.id,
                task->catalog.paths.items[(*stored)->store]);
}

int hst_open_stores(struct hst_task *task)
{
    if (task->is_part)
        return 0;
    int rc = hst_find_stores(task);
    if (rc == 0)
        rc = hst_load_and_recover(task, &(struct hst_recovery_plan){.wait_ns = HST_SECOND});
    if (rc == 0)
        note_copies_set_aside(task);
    return rc < 0 ? rc : hst_settle_names(task);
}

int hst_open_to_change(struct hst_task *task, const char *path,
                       const struct hst_writer_options *options, struct hst_store **out)
{
    int rc = hst_store_open_writer(path, options, out, &task->err);
    if (rc == 0 && hst_store_was_sealed(*out))
        hst_note(task,
                 "warning: %s was sealed; a change gives it side files, and drops any tables of "
                 "--flat. `hindstat export` makes a sealed copy",
                 path);
    return rc;
}
