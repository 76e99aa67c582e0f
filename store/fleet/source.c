/* An old server cannot sort what FINAL reads from shards, unless a subquery lies in between. */
#include "store/fleet/source.h"

#include "store/base/map.h"
#include "store/fleet/ledger.h"
#include "store/fleet/question.h"

#include <inttypes.h>

/* Commands go through the runs in order, so what one is asked about is fetched for many. */
enum { RUNS_AT_ONCE = 256 };

struct shelf {
    struct hst_buffer statement; /* That filled it. */
    hst_series_list series[RUNS_AT_ONCE];
    hst_incident_list incidents[RUNS_AT_ONCE];
    struct hst_arena arena;
};

struct hst_remote {
    struct hst_map runs_by_id;
    struct hst_map strays_by_id; /* Those that only a cell has named. */
    struct shelf series, incidents;
};

struct visiting {
    void (*visit_name)(const struct hst_series *series, void *context);
    void (*visit_labels)(const char *labels, void *context);
    void *context;
};

static void clear_shelf(struct shelf *shelf)
{
    for (size_t i = 0; i < RUNS_AT_ONCE; i++) {
        hst_array_free(&shelf->series[i]);
        hst_array_free(&shelf->incidents[i]);
    }
    hst_buffer_free(&shelf->statement);
    hst_arena_free(&shelf->arena);
}

void hst_remote_close(struct hst_catalog *catalog)
{
    struct hst_remote *remote = catalog->remote;
    if (remote) {
        hst_map_free(&remote->runs_by_id);
        hst_map_free(&remote->strays_by_id);
        clear_shelf(&remote->series);
        clear_shelf(&remote->incidents);
    }
    hst_server_close(catalog->server);
    catalog->server = NULL;
    catalog->remote = NULL;
}

static int take_extent(struct hst_fields *row, void *context)
{
    struct hst_extent *extent = context;
    extent->runs = hst_field_integer(row);
    extent->first_ns = hst_field_integer(row);
    extent->last_ns = hst_field_integer(row);
    return 0;
}

static int take_run(struct hst_fields *row, void *context)
{
    struct hst_catalog *catalog = context;
    struct hst_stored_run *stored = hst_arena_alloc(&catalog->arena, sizeof(*stored));
    int rc = stored ? hst_field_run(row, &catalog->arena, stored) : HST_ENOMEM;
    if (rc < 0 || hst_remote_run(catalog, stored->run.id))
        return rc ?: HST_EFORMAT;
    const char *id = stored->run.id;
    stored->key = (int64_t)catalog->runs.count;
    return hst_array_push(&catalog->runs, stored) &&
                   hst_map_put(&catalog->remote->runs_by_id, id, strlen(id), stored)
               ? 0
               : HST_ENOMEM;
}

int hst_remote_load(struct hst_catalog *catalog, struct hst_error *err)
{
    struct hst_server *server = catalog->server;
    if (!(catalog->remote = hst_arena_alloc(&catalog->arena, sizeof(*catalog->remote))))
        return hst_fail_memory(err);
    int rc = hst_tables_find(server, err);
    if (rc == 0)
        rc = hst_server_select(server, &server->sql,
                               "SELECT count(), min(start_ns), max(end_ns)" HST_ROW_END
                               " FROM {all:run_rows} FINAL",
                               take_extent, &catalog->extent, err);
    if (rc < 0 || catalog->is_for_scans)
        return rc;
    return hst_server_select(server, &server->sql,
                             "SELECT " HST_RUN_FIELDS HST_ROW_END
                             " FROM (SELECT * FROM {all:run_rows} FINAL) ORDER BY start_ns, id",
                             take_run, catalog, err);
}

const struct hst_run *hst_remote_run(const struct hst_catalog *catalog, const char *id)
{
    const struct hst_stored_run *stored = hst_map_get(&catalog->remote->runs_by_id, id, strlen(id));
    return stored ? &stored->run : NULL;
}

const struct hst_run *hst_remote_run_like(struct hst_catalog *catalog, const struct hst_run *like)
{
    struct hst_map *strays = &catalog->remote->strays_by_id;
    size_t length = strlen(like->id);
    const struct hst_run *known =
        hst_remote_run(catalog, like->id) ?: hst_map_get(strays, like->id, length);
    if (known)
        return known;
    struct hst_run *run = hst_arena_alloc(&catalog->arena, sizeof(*run));
    return run && hst_run_copy(run, like, &catalog->arena) == 0 &&
                   hst_map_put(strays, run->id, length, run)
               ? run
               : NULL;
}

#define NAME_FIELDS "name, labels, type, kind, unit, help"

static struct hst_series read_name(struct hst_fields *row)
{
    struct hst_series series = {.name = hst_field_text(row)};
    series.labels = hst_field_labels(row);
    series.type = (enum hst_series_type)hst_field_word(row, hst_type_names);
    series.kind = (enum hst_op_kind)hst_field_word(row, hst_kind_names);
    series.unit = hst_field_text_or_null(row);
    series.help = hst_field_text_or_null(row);
    return series;
}

static int take_name(struct hst_fields *row, void *context)
{
    const struct visiting *visiting = context;
    struct hst_series series = read_name(row);
    if (!row->failed)
        visiting->visit_name(&series, visiting->context);
    return 0;
}

int hst_remote_each_name(struct hst_catalog *catalog,
                         void (*visit)(const struct hst_series *series, void *context),
                         void *context, struct hst_error *err)
{
    return hst_server_select(catalog->server, &catalog->server->sql,
                             "SELECT " NAME_FIELDS HST_ROW_END " FROM {all:series_rows}"
                             " GROUP BY " NAME_FIELDS " ORDER BY name, labels",
                             take_name, &(struct visiting){visit, .context = context}, err);
}

static int take_labels(struct hst_fields *row, void *context)
{
    const struct visiting *visiting = context;
    visiting->visit_labels(hst_field_labels(row), visiting->context);
    return 0;
}

int hst_remote_each_run_labels(struct hst_catalog *catalog,
                               void (*visit)(const char *labels, void *context), void *context,
                               struct hst_error *err)
{
    return hst_server_select(catalog->server, &catalog->server->sql,
                             "SELECT labels" HST_ROW_END " FROM {all:run_rows} GROUP BY labels",
                             take_labels, &(struct visiting){NULL, visit, context}, err);
}

/* Where on a shelf the row's run has its place. */
static size_t read_place(struct hst_fields *row)
{
    uint64_t place = (uint64_t)hst_field_integer(row) - 1;
    row->failed |= place >= RUNS_AT_ONCE;
    return row->failed ? 0 : place;
}

/* Asks about the run and its neighbours, as {keys}, unless the shelf has that very answer. */
static int fill_shelf(struct hst_catalog *catalog, const struct hst_stored_run *run,
                      struct hst_sql *sql, const char *statement, hst_row_visitor *take,
                      struct shelf *shelf, struct hst_error *err)
{
    struct hst_buffer text = {0};
    size_t first = (size_t)run->key / RUNS_AT_ONCE * RUNS_AT_ONCE;
    for (size_t i = first; i < HST_MIN(first + RUNS_AT_ONCE, catalog->runs.count); i++)
        hst_buffer_printf(&text, "%s%" PRIu64, i > first ? ", " : "",
                          (uint64_t)hst_key_of(catalog->runs.items[i]->run.id));
    hst_sql_define_from(sql, "keys", &text);
    hst_sql_expand(sql, statement, &text);
    int rc = 0;
    if (text.failed || strcmp(hst_buffer_text(&text), hst_buffer_text(&shelf->statement)) != 0) {
        clear_shelf(shelf);
        if ((rc = hst_server_select(catalog->server, sql, statement, take, shelf, err)) == 0)
            hst_buffer_add(&shelf->statement, text.data, text.size);
    }
    hst_buffer_free(&text);
    hst_sql_free(sql);
    return rc;
}

static int take_series(struct hst_fields *row, void *context)
{
    struct shelf *shelf = context;
    hst_series_list *list = &shelf->series[read_place(row)];
    struct hst_series series = read_name(row);
    struct hst_stored_series stored = {0};
    series.number = (uint32_t)hst_field_integer(row);
    series.status = hst_field_text_or_null(row);
    series.detail = hst_field_text_or_null(row);
    stored.first_period = hst_field_integer(row);
    stored.first_elapsed_ns = hst_field_integer(row);
    stored.last_period = hst_field_integer(row);
    stored.last_elapsed_ns = hst_field_integer(row);
    return hst_series_copy(&stored.series, &series, &shelf->arena) == 0 &&
                   hst_array_push(list, stored)
               ? 0
               : HST_ENOMEM;
}

int hst_remote_series(struct hst_catalog *catalog, const struct hst_stored_run *run,
                      const struct hst_filter *filter, struct hst_arena *arena,
                      hst_series_list *out, struct hst_error *err)
{
    struct shelf *shelf = &catalog->remote->series;
    struct hst_sql sql = {.outer = &catalog->server->sql};
    hst_sql_define(&sql, "of_type", "run IN ({keys})");
    hst_define_wanted(&sql, filter, true);
    int rc =
        fill_shelf(catalog, run, &sql,
                   "SELECT indexOf([{keys}], run), " NAME_FIELDS ", series, status, detail,"
                   " born_period, born_elapsed_ns, final_period, final_elapsed_ns" HST_ROW_END
                   " FROM (SELECT * FROM {all:series_rows} FINAL WHERE {wanted}) ORDER BY series",
                   take_series, shelf, err);
    out->count = 0;
    hst_array_each (shelved, &shelf->series[run->key % RUNS_AT_ONCE]) {
        struct hst_stored_series stored = *shelved;
        stored.outcomes = hst_filter_outcomes(filter, &run->run, &shelved->series);
        if (rc == 0 && stored.outcomes &&
            (hst_series_copy(&stored.series, &shelved->series, arena) < 0 ||
             !hst_array_push(out, stored)))
            rc = hst_fail_memory(err);
    }
    return rc;
}

static int take_incident(struct hst_fields *row, void *context)
{
    struct shelf *shelf = context;
    hst_incident_list *list = &shelf->incidents[read_place(row)];
    struct hst_stored_incident stored = {0};
    struct hst_incident *incident = &stored.incident;
    incident->kind = (enum hst_incident_kind)hst_field_word(row, hst_incident_kind_names);
    incident->name = hst_arena_text(&shelf->arena, hst_field_text(row));
    stored.period = hst_field_integer(row);
    incident->time_ns = hst_field_integer(row);
    incident->tid = hst_field_integer(row);
    incident->pin_from_ns = hst_field_integer(row);
    incident->pin_to_ns = hst_field_integer(row);
    stored.events = hst_field_integer(row);
    incident->duration_ns = hst_field_optional(row);
    incident->id = hst_field_optional(row);
    return incident->name && hst_array_push(list, stored) ? 0 : HST_ENOMEM;
}

int hst_remote_incidents(struct hst_catalog *catalog, const struct hst_stored_run *run,
                         hst_incident_list *out, struct hst_error *err)
{
    struct shelf *shelf = &catalog->remote->incidents;
    int rc = fill_shelf(catalog, run, &(struct hst_sql){.outer = &catalog->server->sql},
                        "SELECT indexOf([{keys}], run), kind, name, period, time_ns, tid,"
                        " pin_from_ns, pin_to_ns, events, duration_ns, call_id" HST_ROW_END
                        " FROM (SELECT * FROM {all:incident_rows} FINAL WHERE run IN ({keys}))"
                        " ORDER BY number",
                        take_incident, shelf, err);
    hst_array_each (shelved, &shelf->incidents[run->key % RUNS_AT_ONCE]) {
        struct hst_stored_incident stored = *shelved;
        stored.incident.name = hst_arena_text(&catalog->arena, shelved->incident.name);
        if (rc == 0 && !(stored.incident.name && hst_array_push(out, stored)))
            rc = hst_fail_memory(err);
    }
    return rc;
}
