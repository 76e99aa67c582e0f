/* The one place where records are inserted. */
#include "store/base/numbers.h"
#include "store/file/samples.h"

/* A snapshot on its way into a store. */
struct adding {
    struct hst_store *store;
    const struct hst_snapshot *snapshot;
    int64_t run; /* Its key. */
    bool is_outside_cap;
    struct hst_stored_slice before, slice;
    struct hst_progress progress;
    int64_t last_block, last_incident;
};

static void find_run(struct adding *adding, const char *run_id)
{
    sqlite3_stmt *row =
        hst_query(adding->store,
                  "SELECT key, last_period, last_sequence, state != 'running',"
                  " last_block, last_incident, " HST_IS_OUTSIDE_CAP " FROM run_rows WHERE id = ?",
                  sql_text(run_id));
    while (hst_next(adding->store, row)) {
        adding->run = sqlite3_column_int64(row, 0);
        adding->progress.period = sqlite3_column_int64(row, 1);
        adding->progress.sequence = sqlite3_column_int64(row, 2);
        adding->progress.ended = sqlite3_column_int(row, 3);
        adding->last_block = sqlite3_column_int64(row, 4);
        adding->last_incident = sqlite3_column_int64(row, 5);
        adding->is_outside_cap = sqlite3_column_int(row, 6);
    }
}

int hst_store_progress(struct hst_store *store, const char *run_id, struct hst_progress *out,
                       struct hst_error *err)
{
    struct adding adding = {.store = store};
    find_run(&adding, run_id);
    *out = adding.progress;
    return hst_store_status(store, err);
}

static void insert_run(struct adding *adding)
{
    const struct hst_run *run = &adding->snapshot->run;
    hst_run_sql(adding->store,
                "INSERT INTO run_rows (id, node, pid, program, labels, live_dir, period_ns,"
                " from_outside, start_ns, state, end_ns, last_period, last_sequence, last_block,"
                " last_incident, caller_timed)"
                " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?9, 'running', ?9, 0, 0, 0, 0, ?10)",
                sql_text(run->id), sql_text(run->node), sql_int(run->pid), sql_text(run->program),
                sql_text(run->labels), sql_text(run->live_dir), sql_int(run->period_ns),
                sql_int(run->from_outside), sql_int(run->start_ns), sql_int(run->caller_timed));
    adding->run = sqlite3_last_insert_rowid(adding->store->db);
    adding->is_outside_cap = run->caller_timed || run->state == HST_IMPORTED;
    hst_share_add(adding->store, hst_share_for(adding->is_outside_cap, HST_SHARE_NAMES),
                  HST_RUN_BYTES);
}

static void advance_run(struct adding *adding)
{
    const struct hst_snapshot *snapshot = adding->snapshot;
    hst_run_sql(adding->store,
                "UPDATE run_rows SET state = ?, last_sequence = ?, last_block = ?,"
                " last_incident = ?, end_ns = max(end_ns, coalesce(?, end_ns)),"
                " last_period = max(last_period, coalesce(?, 0)) WHERE key = ?",
                sql_text(hst_run_state_names[snapshot->run.state]), sql_int(snapshot->sequence),
                sql_int(adding->last_block), sql_int(adding->last_incident),
                sql_int_if(snapshot->closes_period, snapshot->slice.end_ns),
                sql_int_if(snapshot->closes_period, snapshot->slice.last_period),
                sql_int(adding->run));
    if (snapshot->run.state == HST_RUNNING)
        return;
    hst_add_chore(adding->store, HST_CHORE_ROLL_UP, adding->run);
    if (snapshot->run.state == HST_IMPORTED && !adding->is_outside_cap)
        hst_move_outside_cap(adding->store, adding->run);
    const struct hst_ending *ending = &snapshot->run.ending;
    hst_run_sql(adding->store,
                "INSERT INTO run_endings (run, exit_status, signal, oom_kills, rss_bytes,"
                " cgroup_bytes, cgroup_limit_bytes, recovered_ns, damage)"
                " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                sql_int(adding->run), sql_optional(ending->exit_status),
                sql_optional(ending->signal), sql_optional(ending->oom_kills),
                sql_optional(ending->rss_bytes), sql_optional(ending->cgroup_bytes),
                sql_optional(ending->cgroup_limit_bytes), sql_optional(ending->recovered_ns),
                sql_text(ending->damage));
}

/* The slice that the snapshot's own follows. A rollup stands in for one that was evicted. */
static void find_slice_before(struct adding *adding)
{
    const struct hst_slice *slice = &adding->snapshot->slice;
    for (int tier = slice->tier; tier < HST_TIERS && !adding->before.key; tier++)
        adding->before = hst_first_slice(
            adding->store, hst_query(adding->store,
                                     HST_SELECT_SLICES " WHERE run = ? AND tier = ? AND period < ?"
                                                       " ORDER BY period DESC LIMIT 1",
                                     sql_int(adding->run), sql_int(tier), sql_int(slice->period)));
    adding->slice = (struct hst_stored_slice){
        .slice = *slice,
        .elapsed_ns = hst_elapsed_after(&adding->before),
        .run = adding->run,
        .share = hst_share_for(adding->is_outside_cap, hst_share_of_tier(slice->tier)),
        .bytes = HST_SLICE_BYTES,
    };
}

/* Gives the bytes that it added. */
static int64_t declare(struct adding *adding, const struct hst_series *series)
{
    struct hst_store *store = adding->store;
    hst_run_sql(store, "UPDATE run_series SET status = ?, detail = ? WHERE run = ? AND series = ?",
                sql_text(series->status), sql_text(series->detail), sql_int(adding->run),
                sql_int(series->number));
    bool is_known = sqlite3_changes(store->db);
    int64_t name = hst_name_key(store, series);
    if (is_known)
        return 0;
    hst_run_sql(store,
                "INSERT INTO run_series (run, series, name, first_period, first_elapsed_ns,"
                " status, detail) VALUES (?, ?, ?, ?, ?, ?, ?)",
                sql_int(adding->run), sql_int(series->number), sql_int(name),
                sql_int(adding->slice.slice.period), sql_int(adding->slice.elapsed_ns),
                sql_text(series->status), sql_text(series->detail));
    return hst_use_name(store, name, 1);
}

static void add_declarations(struct adding *adding)
{
    struct hst_store *store = adding->store;
    const struct hst_snapshot *snapshot = adding->snapshot;
    int64_t bytes = 0;
    hst_array_each (series, &snapshot->series)
        bytes += declare(adding, series);
    hst_share_add(store, hst_share_for(adding->is_outside_cap, HST_SHARE_NAMES), bytes);
    hst_array_each (number, &snapshot->ended_series)
        hst_run_sql(store,
                    "UPDATE run_series SET last_period = ?, last_elapsed_ns = ?"
                    " WHERE run = ? AND series = ?",
                    sql_int(snapshot->slice.last_period),
                    sql_int(hst_elapsed_after(&adding->slice)), sql_int(adding->run),
                    sql_int(*number));
    hst_array_each (thread, &snapshot->threads)
        hst_run_sql(store,
                    "INSERT INTO thread_names (run, tid, name) VALUES (?, ?, ?3)"
                    " ON CONFLICT DO UPDATE SET name = ?3 WHERE name != ?3",
                    sql_int(adding->run), sql_int(thread->tid), sql_text(thread->name));
}

static void add_tracks(struct adding *adding)
{
    hst_array_each (process, &adding->snapshot->processes)
        hst_run_sql(adding->store,
                    "REPLACE INTO virtual_processes (run, number, pid, name, sort_order)"
                    " VALUES (?, ?, ?, ?, ?)",
                    sql_int(adding->run), sql_int(process->number), sql_text(process->pid),
                    sql_text(process->name), sql_optional(process->order));
    hst_array_each (track, &adding->snapshot->tracks)
        hst_run_sql(adding->store,
                    "REPLACE INTO virtual_tracks (run, number, process, tid, name, class,"
                    " sort_order) VALUES (?, ?, ?, ?, ?, ?, ?)",
                    sql_int(adding->run), sql_int(track->number), sql_int(track->process),
                    sql_text(track->tid), sql_text(track->name), sql_text(track->class_name),
                    sql_optional(track->order));
}

static void add_rows(struct adding *adding)
{
    struct hst_store *store = adding->store;
    const struct hst_snapshot *snapshot = adding->snapshot;
    const struct hst_stored_slice *slice = &adding->slice;
    hst_array_each (row, &snapshot->counters)
        hst_insert_counter(store, slice, row);
    hst_array_each (row, &snapshot->gauges)
        hst_insert_gauge(store, slice, &(struct hst_stored_gauge){.row = *row});
    hst_array_each (row, &snapshot->ops)
        hst_insert_op(store, slice, row);
    hst_array_each (row, &snapshot->pmu_counts)
        hst_insert(store,
                   "INSERT INTO pmu_rows (tier, slice, series, value, enabled_ns, running_ns)"
                   " VALUES (?, ?, ?, ?, ?, ?)",
                   HST_SLICE_KEY(slice), sql_int(row->series), sql_int(row->value),
                   sql_int(row->enabled_ns), sql_int(row->running_ns));
    hst_array_each (span, &snapshot->open_spans)
        hst_insert(store,
                   "INSERT INTO open_span_rows (slice, number, series, tid, depth, age_ns, id)"
                   " VALUES (?, ?, ?, ?, ?, ?, ?)",
                   sql_int(slice->key), sql_int(span - snapshot->open_spans.items),
                   sql_int(span->series), sql_int(span->tid), sql_optional(span->depth),
                   sql_int(span->age_ns), sql_optional(span->id));
}

static void add_slice(struct adding *adding)
{
    struct hst_store *store = adding->store;
    const struct hst_slice *before = &adding->before.slice;
    const struct hst_slice *slice = &adding->slice.slice;
    adding->slice.key = hst_insert_slice(store, &adding->slice);
    store->inserted_bytes = 0;
    add_rows(adding);
    hst_add_samples(store, adding->snapshot, &adding->slice);
    hst_charge_slice(store, &adding->slice, store->inserted_bytes);

    if (adding->before.key && slice->start_ns < before->start_ns)
        hst_run_sql(store, "UPDATE run_rows SET clock_went_back = 1 WHERE key = ?",
                    sql_int(adding->run));
    if (adding->before.key && !adding->is_outside_cap &&
        !hst_slice_continues(before, slice, HST_TIER_MINUTE))
        hst_add_chore(store, HST_CHORE_ROLL_UP, adding->run);
}

/* Where earlier snapshots went to another file, numbers go on above any that they may have. */
static void skip_numbers(struct adding *adding)
{
    int64_t above = hst_saturate((hst_int128)(adding->snapshot->sequence - 1) << 20);
    adding->last_block = HST_MAX(adding->last_block, above);
    adding->last_incident = HST_MAX(adding->last_incident, above);
}

static void add_blocks_and_incidents(struct adding *adding)
{
    const struct hst_snapshot *snapshot = adding->snapshot;
    enum hst_share share = hst_share_for(adding->is_outside_cap, HST_SHARE_TRACES);
    if (snapshot->sequence != adding->progress.sequence + 1)
        skip_numbers(adding);
    hst_array_each (block, &snapshot->blocks) {
        int64_t bytes = HST_BLOCK_BYTES + (int64_t)block->size;
        adding->last_block = hst_add(adding->last_block, 1);
        hst_run_sql(
            adding->store,
            "INSERT INTO trace_blocks (run, number, period, first_ns, last_ns, events, data,"
            " share, bytes) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            sql_int(adding->run), sql_int(adding->last_block), sql_int(snapshot->slice.period),
            sql_int(block->first_ns), sql_int(block->last_ns), sql_int(block->events),
            sql_blob(block->data, block->size), sql_int(share), sql_int(bytes));
        hst_share_add(adding->store, share, bytes);
    }
    hst_array_each (incident, &snapshot->incidents) {
        adding->last_incident = hst_add(adding->last_incident, 1);
        hst_run_sql(adding->store,
                    "INSERT INTO incident_rows (run, number, period, kind, name, time_ns, tid,"
                    " duration_ns, id, pin_from_ns, pin_to_ns)"
                    " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                    sql_int(adding->run), sql_int(adding->last_incident),
                    sql_int(snapshot->slice.period),
                    sql_text(hst_incident_kind_names[incident->kind]), sql_text(incident->name),
                    sql_int(incident->time_ns), sql_int(incident->tid),
                    sql_optional(incident->duration_ns), sql_optional(incident->id),
                    sql_int(incident->pin_from_ns), sql_int(incident->pin_to_ns));
    }
}

int hst_store_add(struct hst_store *store, const struct hst_snapshot *snapshot,
                  struct hst_error *err)
{
    struct adding adding = {.store = store, .snapshot = snapshot};
    find_run(&adding, snapshot->run.id);
    if (store->failure.code || adding.progress.ended ||
        snapshot->sequence <= adding.progress.sequence)
        return hst_store_status(store, err);
    if (snapshot->sequence != adding.progress.sequence + 1 && !snapshot->self_contained)
        return hst_fail(err, HST_ESTATE, "%s lacks the start of run %s", store->path,
                        snapshot->run.id);

    if (!adding.run)
        insert_run(&adding);
    find_slice_before(&adding);
    add_declarations(&adding);
    add_tracks(&adding);
    if (snapshot->closes_period)
        add_slice(&adding);
    add_blocks_and_incidents(&adding);
    advance_run(&adding);
    return hst_store_status(store, err);
}
