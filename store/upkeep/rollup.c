/*
 * Choosing what to roll up, and seeing each rollup through.
 *
 * (1) A rollup takes slices of the tier below, in a row, for as long as hst_slice_continues. It is
 *     made once a slice follows that it cannot take, or the run has ended. So every copy of a run
 *     gets the same rollups, unless one is made early.
 * (2) One is written at a time, under a slice that has no run until it is whole.
 * (3) Its sources stay meanwhile, as nothing is dropped that no rollup holds.
 */
#include "store/upkeep/folds.h"
#include "store/upkeep/step.h"

/* This bounds a step, which looks into each source, and an eviction, which drops them together. */
enum { SOURCES_MAX = 600 };

struct job {
    int64_t run;
    struct hst_stored_slice rollup;
    struct hst_fold_cursor cursor;
    hst_stored_slices sources;
};

/* Reads the slices from `first` on that one rollup can take. True if another follows them. */
static bool find_sources(struct hst_step *step, struct job *job, enum hst_tier tier, int64_t first,
                         int64_t last)
{
    struct hst_store *store = step->store;
    hst_stored_slices *sources = &job->sources;
    sources->count = 0;
    sqlite3_stmt *row = hst_query(
        store, HST_SELECT_SLICES " WHERE run = ? AND tier = ? AND period >= ? ORDER BY period",
        sql_int(job->run), sql_int(tier - 1), sql_int(first));
    while (hst_next(store, row)) {
        struct hst_stored_slice next = hst_read_stored_slice(store, row);
        step->work_left -= (int64_t)2 * HST_WORK_PER_ROW;
        if (next.slice.last_period > last || sources->count == SOURCES_MAX ||
            (sources->count &&
             (next.slice.period - 1 != sources->items[sources->count - 1].slice.last_period ||
              !hst_slice_continues(&sources->items[0].slice, &next.slice, tier)))) {
            sqlite3_reset(row);
            return true;
        }
        if (!hst_array_push(sources, next))
            hst_store_fail_memory(store);
    }
    return false;
}

static void open_job(struct hst_step *step, struct job *job)
{
    struct hst_stored_slice rollup = job->sources.items[0];
    struct hst_slice *slice = &rollup.slice;
    slice->tier++;
    slice->duration_ns = 0;
    rollup.run = 0;
    rollup.share = hst_share_for(rollup.share == HST_SHARE_IMPORTS, hst_share_of_tier(slice->tier));
    rollup.bytes = HST_SLICE_BYTES;
    hst_array_each (source, &job->sources) {
        slice->last_period = source->slice.last_period;
        slice->end_ns = HST_MAX(slice->end_ns, source->slice.end_ns);
        slice->duration_ns = hst_add(slice->duration_ns, source->slice.duration_ns);
        rollup.is_inexact |= source->is_inexact;
        if (step->preview_scale > 0) /* It has no rows to measure. */
            rollup.bytes = HST_MAX(rollup.bytes, source->bytes);
    }
    rollup.key = hst_insert_slice(step->store, &rollup);
    job->rollup = rollup;
    job->cursor = (struct hst_fold_cursor){.key = HST_BEFORE_ALL_KEYS};
}

static bool load_job(struct hst_step *step, struct job *job)
{
    struct hst_store *store = step->store;
    int64_t slice_key = 0;
    sqlite3_stmt *row = hst_query(store, "SELECT rollup_run, rollup_slice, rollup_table,"
                                         " rollup_key1, rollup_key2, rollup_key3"
                                         " FROM store_settings WHERE rollup_slice NOT NULL");
    while (hst_next(store, row)) {
        job->run = sqlite3_column_int64(row, 0);
        slice_key = sqlite3_column_int64(row, 1);
        job->cursor.table = sqlite3_column_int64(row, 2);
        for (int i = 0; i < HST_FOLD_KEYS; i++)
            job->cursor.key.columns[i] = sqlite3_column_int64(row, 3 + i);
    }
    if (!slice_key)
        return false;
    job->rollup = hst_first_slice(
        store, hst_query(store, HST_SELECT_SLICES " WHERE key = ?", sql_int(slice_key)));
    const struct hst_slice *slice = &job->rollup.slice;
    if (slice->tier == HST_TIER_FINE || job->cursor.table < 0 || job->cursor.table >= HST_FOLDS)
        hst_store_fail_damaged(store, "a rollup");
    else
        find_sources(step, job, slice->tier, slice->period, slice->last_period);
    return !store->failure.code;
}

void hst_abandon_rollup(struct hst_store *store, int64_t run_key)
{
    hst_run_sql(store,
                "UPDATE store_settings SET rollup_run = NULL, rollup_slice = NULL"
                " WHERE rollup_run = ?",
                sql_int(run_key));
}

static void work_on(struct hst_step *step, struct job *job)
{
    struct hst_store *store = step->store;
    struct hst_fold_cursor *cursor = &job->cursor;
    if (step->preview_scale > 0)
        cursor->table = HST_FOLDS;
    /* Each call gets somewhere, whatever finding the sources has cost. */
    for (bool is_first = true;
         cursor->table < HST_FOLDS && !store->failure.code && (is_first || step->work_left > 0);
         is_first = false)
        step->work_left -= hst_fold_some(store, &job->rollup, &job->sources, cursor,
                                         hst_step_bytes(step->usage.policy.max_bytes));

    bool is_whole = cursor->table == HST_FOLDS;
    hst_run_sql(store, "UPDATE slices SET run = ?, is_inexact = ? WHERE key = ?",
                sql_int_if(is_whole, job->run), sql_int(job->rollup.is_inexact),
                sql_int(job->rollup.key));
    if (is_whole) {
        hst_abandon_rollup(store, job->run);
        return;
    }
    const int64_t *key = cursor->key.columns;
    hst_run_sql(store,
                "UPDATE store_settings SET rollup_run = ?, rollup_slice = ?, rollup_table = ?,"
                " rollup_key1 = ?, rollup_key2 = ?, rollup_key3 = ?",
                sql_int(job->run), sql_int(job->rollup.key), sql_int(cursor->table),
                sql_int(key[0]), sql_int(key[1]), sql_int(key[2]));
}

static bool has_ended(struct hst_store *store, int64_t run_key)
{
    return hst_run_sql(store, "SELECT state != 'running' FROM run_rows WHERE key = ?",
                       sql_int(run_key))
        .value;
}

/* Finer tiers come first, so the last rollups of an ended run have all their sources. */
static bool find_due_rollup(struct hst_step *step, struct job *job)
{
    struct hst_store *store = step->store;
    bool is_over = has_ended(store, job->run);
    for (enum hst_tier tier = HST_TIER_MINUTE; tier < HST_TIERS; tier++) {
        int64_t after = hst_run_sql(store,
                                    "SELECT last_period FROM slices WHERE run = ? AND tier = ?"
                                    " ORDER BY period DESC LIMIT 1",
                                    sql_int(job->run), sql_int(tier))
                            .value;
        bool is_followed = find_sources(step, job, tier, hst_add(after, 1), INT64_MAX);
        if (job->sources.count && (is_followed || is_over))
            return true;
    }
    return false;
}

static bool start_next_chore(struct hst_step *step, struct job *job)
{
    struct hst_store *store = step->store;
    struct hst_optional run = hst_next_chore(store, HST_CHORE_ROLL_UP);
    job->run = run.value;
    if (run.present && find_due_rollup(step, job))
        open_job(step, job);
    else if (run.present)
        hst_end_chore(store, HST_CHORE_ROLL_UP, run.value);
    return run.present;
}

bool hst_roll_up_some(struct hst_step *step)
{
    struct job job = {0};
    bool had_work = load_job(step, &job) || start_next_chore(step, &job);
    if (job.rollup.key)
        work_on(step, &job);
    hst_array_free(&job.sources);
    return had_work;
}

/* How many of the sources to take, where more may yet join them. */
static size_t early_count(const struct hst_step *step, const struct job *job, bool for_room)
{
    size_t count = job->sources.count;
    const struct hst_slice *last = &job->sources.items[count - 1].slice;
    bool is_recent = hst_subtract(step->options.now_ns, last->end_ns) < HST_HOUR;
    if (!for_room || !is_recent)
        return count;
    /* The newer half keeps its detail, and a live run its latest period. */
    return last->tier == HST_TIER_FINE ? count / 2 : (count + 1) / 2;
}

static void start_early(struct hst_step *step, struct job *job,
                        const struct hst_stored_slice *first, bool for_room)
{
    job->run = first->run;
    if (find_due_rollup(step, job)) {
        open_job(step, job);
        return;
    }
    enum hst_tier tier = first->slice.tier + 1;
    struct hst_optional next_rollup = hst_run_sql(
        step->store, "SELECT min(period) FROM slices WHERE run = ? AND tier = ? AND period > ?",
        sql_int(job->run), sql_int(tier), sql_int(first->slice.period));
    bool is_followed = find_sources(step, job, tier, first->slice.period,
                                    next_rollup.present ? next_rollup.value - 1 : INT64_MAX);
    if (job->sources.count && !is_followed)
        job->sources.count = early_count(step, job, for_room);
    if (job->sources.count)
        open_job(step, job);
}

bool hst_roll_up_early(struct hst_step *step, const struct hst_stored_slice *first, bool for_room)
{
    struct job job = {0};
    if (!load_job(step, &job))
        start_early(step, &job, first, for_room);
    if (job.rollup.key)
        work_on(step, &job);
    hst_array_free(&job.sources);
    return job.rollup.key;
}
