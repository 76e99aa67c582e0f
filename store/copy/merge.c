#include "store/copy/merging.h"
#include "store/file/lock.h"
#include "store/upkeep/step.h"

#define TURN_NS (40 * HST_MS)

static int tidy_up(struct hst_merge *merge, struct hst_error *err)
{
    return hst_upkeep_all(merge->target, &(struct hst_upkeep_options){.only_rollups = true}, err);
}

static int begin(struct hst_merge *merge, struct hst_error *err)
{
    struct hst_store *target = merge->target;
    int rc = merge->is_in_transaction ? 0 : hst_store_begin(target, HST_PATIENCE_NS, err);
    merge->is_in_transaction = rc == 0;
    if (rc == 0 && !hst_same_file(merge->identity.file, target->identity.file))
        return hst_fail(err, HST_ESTATE, "%s was replaced while it was being written",
                        target->path);
    return rc;
}

static int end(struct hst_merge *merge, int rc, struct hst_error *err)
{
    if (merge->is_in_transaction)
        rc = hst_store_end(merge->target, rc, err);
    merge->is_in_transaction = false;
    merge->committed_bytes = merge->bytes;
    if (rc == 0 && merge->report)
        merge->report(merge->report_context, merge->bytes);
    return rc;
}

int hst_merge_start(struct hst_store *target, struct hst_merge **out, struct hst_error *err)
{
    struct hst_merge *merge = calloc(1, sizeof(*merge));
    if (!merge)
        return hst_fail_memory(err);
    merge->target = target;
    int rc = hst_store_claim(target, err);
    if (rc < 0 || (rc = tidy_up(merge, err)) < 0)
        return hst_merge_finish(merge, rc, err);
    merge->identity = target->identity;
    merge->rested_ns = hst_monotonic_ns();
    *out = merge;
    return 0;
}

void hst_merge_watch(struct hst_merge *merge, void (*report)(void *context, int64_t bytes),
                     void *context)
{
    merge->report = report;
    merge->report_context = context;
}

bool hst_merge_pause(struct hst_merging *merging)
{
    struct hst_merge *merge = merging->merge;
    bool needs_rest = hst_monotonic_ns() - merge->rested_ns > TURN_NS;
    bool is_full =
        merge->bytes - merge->committed_bytes > hst_checkpoint_bytes(merging->to->max_bytes);
    if (!hst_merging_is_sound(merging) || !(needs_rest || is_full))
        return false;
    struct hst_error err;
    int rc = end(merge, 0, &err);
    if (needs_rest)
        hst_let_others_write();
    if (rc < 0 || begin(merge, &err) < 0)
        merging->to->failure = err;
    if (needs_rest)
        merge->rested_ns = hst_monotonic_ns();
    return true;
}

static void add_candidates(struct hst_merging *merging, struct hst_store *store, int64_t run_key,
                           enum hst_side side)
{
    sqlite3_stmt *row = hst_query(store, HST_SELECT_SLICES " WHERE run = ?", sql_int(run_key));
    while (hst_next(store, row))
        if (!hst_array_push(&merging->plan.candidates,
                            (struct hst_candidate){hst_read_stored_slice(store, row), side, false}))
            hst_store_fail_memory(store);
}

/* What the target has of the run. */
struct known_run {
    int64_t last_sequence, evicted_events;
    bool is_partial, clock_went_back, is_open;
};

static struct known_run find_in_target(struct hst_merging *merging)
{
    struct known_run known = {.is_partial = true};
    sqlite3_stmt *row = hst_query(
        merging->to,
        "SELECT key, is_hidden, last_sequence, evicted_events, is_partial, clock_went_back,"
        " caller_timed AND state = 'running' FROM run_rows"
        " WHERE id IN (?1, '" HST_UNPUBLISHED "' || ?1) ORDER BY is_hidden",
        sql_text(merging->source.run.id));
    while (hst_next(merging->to, row)) {
        merging->run = sqlite3_column_int64(row, 0);
        merging->is_hidden = sqlite3_column_int(row, 1);
        known = (struct known_run){sqlite3_column_int64(row, 2), sqlite3_column_int64(row, 3),
                                   sqlite3_column_int(row, 4), sqlite3_column_int(row, 5),
                                   sqlite3_column_int(row, 6)};
    }
    merging->is_new = !merging->run;
    merging->is_hidden |= merging->is_new;
    return known;
}

static bool target_has_other_periods(struct hst_merging *merging)
{
    bool differs = false;
    sqlite3_stmt *row = hst_query(
        merging->to, "SELECT period_ns, start_ns, last_period FROM run_rows WHERE key = ?",
        sql_int(merging->run));
    while (hst_next(merging->to, row)) {
        struct hst_stored_run known = {.run.period_ns = sqlite3_column_int64(row, 0),
                                       .run.start_ns = sqlite3_column_int64(row, 1),
                                       .last_period = sqlite3_column_int64(row, 2)};
        differs = !hst_copies_share_periods(&merging->source, &known);
    }
    return differs;
}

static bool is_added(const struct hst_candidate *candidate)
{
    return candidate->is_kept && candidate->sides == HST_IN_SOURCE;
}

static bool is_dropped(const struct hst_candidate *candidate)
{
    return !candidate->is_kept && candidate->sides & HST_IN_TARGET;
}

/* Gives each candidate that is added its key in the target. True if any slice comes or goes. */
static bool copy_slices(struct hst_merging *merging)
{
    int64_t latest_ns = INT64_MIN;
    bool changes = false;
    hst_array_each (next, &merging->plan.candidates)
        latest_ns = HST_MAX(latest_ns, next->stored.slice.start_ns);
    merging->last_hour =
        hst_hour_of_use(hst_share_for(merging->is_outside_cap, HST_SHARE_NAMES), latest_ns);
    hst_array_each (next, &merging->plan.candidates) {
        changes |= is_added(next) || is_dropped(next);
        if (!is_added(next) || !hst_merging_is_sound(merging))
            continue;
        next->stored.key = hst_copy_slice(merging, &next->stored);
        hst_merge_pause(merging);
    }
    return changes;
}

static void swap_slices(struct hst_merging *merging)
{
    static const char set_run[] = "UPDATE slices SET run = ? WHERE key = ?";
    hst_abandon_rollup(merging->to, merging->run);
    hst_array_each (next, &merging->plan.candidates)
        if (is_dropped(next))
            hst_run_sql(merging->to, set_run, sql_int_if(false, 0), sql_int(next->stored.key));
    hst_array_each (next, &merging->plan.candidates)
        if (is_added(next))
            hst_run_sql(merging->to, set_run, sql_int(merging->run), sql_int(next->stored.key));
}

/* A window's edges are not those of a minute, so its rollups would be like no other copy's. */
static void settle_run(struct hst_merging *merging, const struct known_run *known)
{
    const struct hst_merge_plan *plan = &merging->plan;
    const struct hst_stored_run *source = &merging->source;
    bool is_partial = plan->has_gap || (known->is_partial && source->is_partial);
    hst_run_sql(merging->to,
                "UPDATE run_rows SET is_partial = ?, clock_went_back = clock_went_back OR ?,"
                " evicted_events = max(evicted_events, ?) WHERE key = ?",
                sql_int(is_partial),
                sql_int(plan->clock_went_back || known->clock_went_back || source->clock_went_back),
                sql_int(HST_MAX(known->evicted_events, source->evicted_events)),
                sql_int(merging->run));
    if (!is_partial)
        hst_add_chore(merging->to, HST_CHORE_ROLL_UP, merging->run);
}

static enum hst_merge_verdict merge_copies(struct hst_merging *merging)
{
    struct hst_merge_plan *plan = &merging->plan;
    struct hst_stored_run *source = &merging->source;
    struct known_run known = find_in_target(merging);
    if (known.is_open || (source->run.caller_timed && source->run.state == HST_RUNNING))
        return HST_MERGE_OPEN;
    if (target_has_other_periods(merging))
        return known.is_partial ? HST_MERGE_CONFLICT : HST_MERGE_UNCHANGED;
    add_candidates(merging, merging->from, source->key, HST_IN_SOURCE);
    if (merging->window && hst_merging_is_sound(merging))
        source->is_partial |= hst_narrow_to_window(merging);
    add_candidates(merging, merging->to, merging->run, HST_IN_TARGET);
    bool is_ahead = merging->is_new || source->last_sequence > known.last_sequence;
    bool is_fuller =
        source->last_sequence == known.last_sequence && known.is_partial && !source->is_partial;
    plan->leader = is_ahead || is_fuller ? HST_IN_SOURCE : HST_IN_TARGET;
    if (hst_merging_is_sound(merging) && !hst_plan_merge(plan))
        hst_store_fail_memory(merging->to);
    if (plan->loses_periods || !hst_merging_is_sound(merging))
        return HST_MERGE_CONFLICT;

    if (merging->is_new)
        hst_copy_run_row(merging);
    bool changes = copy_slices(merging) || is_ahead;
    if (changes && !merging->is_new)
        swap_slices(merging);
    if (is_ahead && !merging->is_new)
        hst_copy_run_row(merging);
    hst_copy_run_tables(merging);
    if (merging->window)
        hst_copy_past_totals(merging);
    if (changes)
        settle_run(merging, &known);
    changes |= hst_copy_blocks(merging);
    return merging->is_new ? HST_MERGE_NEW : changes ? HST_MERGE_UPDATED : HST_MERGE_UNCHANGED;
}

int hst_merge_run(struct hst_merge *merge, struct hst_store *source, const char *run_id,
                  const struct hst_merge_window *window, struct hst_merge_outcome *out,
                  struct hst_error *err)
{
    if (source->is_of_later_release) /* What we do not know of would be left behind. */
        return hst_fail(err, HST_EFORMAT, "%s is too new to be copied whole; upgrade hindstat",
                        source->path);
    int rc = begin(merge, err);
    if (rc < 0)
        return rc;
    struct hst_merging merging = {.merge = merge,
                                  .to = merge->target,
                                  .from = source,
                                  .window = window,
                                  .periods = {0, INT64_MAX}};
    sqlite3_stmt *row = hst_query(source, HST_SELECT_RUNS " AND id = ?", sql_text(run_id));
    while (hst_next(source, row))
        merging.source = hst_read_run(source, row);
    const struct hst_run *run = &merging.source.run;
    merging.is_outside_cap = run->caller_timed || run->state == HST_IMPORTED;
    *out = (struct hst_merge_outcome){.bytes = -merge->bytes};
    if (run->id[0])
        out->verdict = merge_copies(&merging);
    out->bytes += merge->bytes;
    hst_merge_pause(&merging);

    hst_array_free(&merging.plan.candidates);
    hst_stack_reader_free(&merging.reader);
    hst_tree_free(&merging.tree);
    hst_array_free(&merging.call_keys);
    hst_array_free(&merging.function_keys);
    rc = hst_store_status(source, err);
    return hst_store_status(merge->target, err) ?: rc;
}

int hst_merge_publish(struct hst_merge *merge, struct hst_error *err)
{
#define NEW_RUNS " FROM run_rows WHERE id > '" HST_UNPUBLISHED "' AND id < ',' AND is_hidden"
    int rc = begin(merge, err);
    if (rc == 0) {
        hst_run_sql(merge->target,
                    "DELETE FROM chores WHERE chore = ? AND run IN (SELECT key" NEW_RUNS ")",
                    sql_int(HST_CHORE_REMOVE));
        hst_run_sql(merge->target, "UPDATE run_rows SET id = substr(id, 2), is_hidden = 0"
                                   " WHERE key IN (SELECT key" NEW_RUNS ")");
        rc = hst_store_status(merge->target, err);
    }
    return end(merge, rc, err);
}

int hst_merge_finish(struct hst_merge *merge, int rc, struct hst_error *err)
{
    if (!merge)
        return rc;
    struct hst_error ignored;
    rc = rc < 0 ? end(merge, rc, err) : hst_merge_publish(merge, err);
    if (merge->identity.id[0])
        rc = rc < 0 ? (tidy_up(merge, &ignored), rc) : tidy_up(merge, err);
    hst_store_unclaim(merge->target);
    free(merge);
    return rc;
}
