/* The one place where records are inserted. */
#include "store/base/numbers.h"
#include "store/file/samples.h"

/* A snapshot on its way into a store. */
struct adding {
    struct hst_store *store;
    const struct hst_snapshot *snapshot;
    int64_t run, slice; /* Their keys. */
    struct hst_progress progress;
    int64_t last_block, last_incident;
};

/* The start of the key of each row of data. */
#define SLICE_KEY(adding) sql_int((adding)->snapshot->slice.tier), sql_int((adding)->slice)

static void find_run(struct adding *adding, const char *run_id)
{
    sqlite3_stmt *row = hst_query(adding->store,
                                  "SELECT key, last_period, last_sequence, state != 'running',"
                                  " last_block, last_incident FROM run_rows WHERE id = ?",
                                  sql_text(run_id));
    while (hst_next(adding->store, row)) {
        adding->run = sqlite3_column_int64(row, 0);
        adding->progress.period = sqlite3_column_int64(row, 1);
        adding->progress.sequence = sqlite3_column_int64(row, 2);
        adding->progress.ended = sqlite3_column_int(row, 3);
        adding->last_block = sqlite3_column_int64(row, 4);
        adding->last_incident = sqlite3_column_int64(row, 5);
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

static int64_t name_key(struct hst_store *store, const struct hst_series *series)
{
    const struct hst_parameter identity[] = {
        sql_text(series->name),
        sql_text(series->labels),
        sql_text(hst_type_names[series->type]),
        sql_text(series->type == HST_OP ? hst_kind_names[series->kind] : ""),
        {0},
    };
    return hst_intern(
        store,
        "SELECT key FROM series_names WHERE name = ? AND labels = ? AND type = ? AND kind = ?",
        "INSERT INTO series_names (name, labels, type, kind) VALUES (?, ?, ?, ?)", identity);
}

static void add_declarations(struct adding *adding)
{
    struct hst_store *store = adding->store;
    const struct hst_snapshot *snapshot = adding->snapshot;
    hst_array_each (series, &snapshot->series) {
        int64_t name = name_key(store, series);
        if (series->unit || series->help)
            hst_run_sql(store,
                        "UPDATE series_names SET unit = coalesce(?, unit), help = coalesce(?, help)"
                        " WHERE key = ?",
                        sql_text(series->unit), sql_text(series->help), sql_int(name));
        hst_run_sql(
            store,
            "INSERT INTO run_series (run, series, name, first_period, status, detail)"
            " VALUES (?, ?, ?, ?, ?5, ?6) ON CONFLICT DO UPDATE SET status = ?5, detail = ?6",
            sql_int(adding->run), sql_int(series->number), sql_int(name),
            sql_int(snapshot->slice.period), sql_text(series->status), sql_text(series->detail));
    }
    hst_array_each (number, &snapshot->ended_series)
        hst_run_sql(store, "UPDATE run_series SET last_period = ? WHERE run = ? AND series = ?",
                    sql_int(snapshot->slice.last_period), sql_int(adding->run), sql_int(*number));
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

static void add_slice(struct adding *adding)
{
    const struct hst_slice *slice = &adding->snapshot->slice;
    hst_run_sql(adding->store,
                "INSERT INTO slices (run, tier, period, last_period, generation, start_ns, end_ns,"
                " duration_ns) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                sql_int(adding->run), sql_int(slice->tier), sql_int(slice->period),
                sql_int(slice->last_period), sql_int(slice->generation), sql_int(slice->start_ns),
                sql_int(slice->end_ns), sql_int(slice->duration_ns));
    adding->slice = sqlite3_last_insert_rowid(adding->store->db);
}

#define SLOW_CALL(op, i, start_ns)                                                                 \
    sql_int_if((i) < (op)->slowest_count, (op)->slowest[i].duration_ns),                           \
        sql_int_if((i) < (op)->slowest_count, hst_subtract((op)->slowest[i].time_ns, start_ns)),   \
        sql_optional((op)->slowest[i].id)

static void add_op(struct adding *adding, const struct hst_op_row *op)
{
    int64_t start_ns = adding->snapshot->slice.start_ns;
    hst_run_sql(adding->store,
                "INSERT INTO op_rows (tier, slice, series, outcome, calls, count, total_ns, min_ns,"
                " max_ns, slow1_ns, slow1_at, slow1_id, slow2_ns, slow2_at, slow2_id, slow3_ns,"
                " slow3_at, slow3_id, histogram)"
                " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                SLICE_KEY(adding), sql_int(op->series), sql_int(op->outcome), sql_int(op->calls),
                sql_int(op->count), sql_int_if(op->count, op->total_ns),
                sql_int_if(op->count, op->min_ns), sql_int_if(op->count, op->max_ns),
                SLOW_CALL(op, 0, start_ns), SLOW_CALL(op, 1, start_ns), SLOW_CALL(op, 2, start_ns),
                sql_blob(op->count ? op->histogram : NULL, op->histogram_size));
}

static void add_rows(struct adding *adding)
{
    struct hst_store *store = adding->store;
    const struct hst_snapshot *snapshot = adding->snapshot;
    hst_array_each (row, &snapshot->counters)
        hst_run_sql(store,
                    "INSERT INTO counter_rows (tier, slice, series, delta, total)"
                    " VALUES (?, ?, ?, ?, ?)",
                    SLICE_KEY(adding), sql_int(row->series), sql_int(row->delta),
                    sql_int(row->total));
    hst_array_each (row, &snapshot->gauges)
        hst_run_sql(store,
                    "INSERT INTO gauge_rows (tier, slice, series, last, min, mean, max, weight_ns)"
                    " VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                    SLICE_KEY(adding), sql_int(row->series), sql_real(row->last),
                    sql_real(row->min), sql_real(row->mean), sql_real(row->max),
                    sql_int(row->weight_ns));
    hst_array_each (row, &snapshot->ops)
        add_op(adding, row);
    hst_array_each (row, &snapshot->pmu_counts)
        hst_run_sql(store,
                    "INSERT INTO pmu_rows (tier, slice, series, value, enabled_ns, running_ns)"
                    " VALUES (?, ?, ?, ?, ?, ?)",
                    SLICE_KEY(adding), sql_int(row->series), sql_int(row->value),
                    sql_int(row->enabled_ns), sql_int(row->running_ns));
    hst_array_each (span, &snapshot->open_spans)
        hst_run_sql(store,
                    "INSERT INTO open_span_rows (slice, number, series, tid, depth, age_ns, id)"
                    " VALUES (?, ?, ?, ?, ?, ?, ?)",
                    sql_int(adding->slice), sql_int(span - snapshot->open_spans.items),
                    sql_int(span->series), sql_int(span->tid), sql_optional(span->depth),
                    sql_int(span->age_ns), sql_optional(span->id));
}

static void add_blocks_and_incidents(struct adding *adding)
{
    const struct hst_snapshot *snapshot = adding->snapshot;
    hst_array_each (block, &snapshot->blocks) {
        adding->last_block = hst_add(adding->last_block, 1);
        hst_run_sql(
            adding->store,
            "INSERT INTO trace_blocks (run, number, period, first_ns, last_ns, events, data)"
            " VALUES (?, ?, ?, ?, ?, ?, ?)",
            sql_int(adding->run), sql_int(adding->last_block), sql_int(snapshot->slice.period),
            sql_int(block->first_ns), sql_int(block->last_ns), sql_int(block->events),
            sql_blob(block->data, block->size));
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
    add_declarations(&adding);
    add_tracks(&adding);
    if (snapshot->closes_period) {
        add_slice(&adding);
        add_rows(&adding);
        hst_add_samples(store, snapshot, adding.slice);
    }
    add_blocks_and_incidents(&adding);
    advance_run(&adding);
    return hst_store_status(store, err);
}
