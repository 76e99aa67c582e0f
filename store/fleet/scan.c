/* The frame of a scan of a server: what it covers, and which cells there are. */
#include "store/fleet/gathering.h"
#include "store/read/losses.h"

#include <inttypes.h>
#include <stdio.h>

/* clang-format off */
static const struct hst_sql_piece pieces[] = {
    {"by_cell", "GROUP BY cell, cell_slot, cell_period"},
    {"wanted_series",
     "SELECT run, series, {cell} AS cell, unit AS cell_unit, id, node, pid, run_start_ns,"
     " final_period FROM {here:series_rows} FINAL WHERE {wanted}"},
    {"is_wanted_name", "name_key IN (SELECT name_key FROM {here:series_rows} WHERE {wanted})"},
    {"rows",
     "FROM {all:$} FINAL ALL INNER JOIN ({wanted_series}) AS wanted USING (run, series)"
     " WHERE {is_wanted_name} AND {is_chosen}"},
    {"row_place",
     "cell, {row_slot} AS cell_slot, {row_period} AS cell_period, max(cell_unit)"},
    {"lifetime_place",
     "{cell} AS cell, {stretch_slot} AS cell_slot, {row_period} AS cell_period, max(unit)"},
    {"lifetimes",
     "FROM {all:series_rows} FINAL ALL INNER JOIN ({stretches}) AS stretches USING (run)"
     " WHERE {wanted} AND born_period <= last_period AND final_period >= period"},
    {"within", "greatest(opens_ns, least(closes_ns, opens_ns + $ - elapsed_ns))"},
    {"life_start", "if(born_period > period, {within:born_elapsed_ns}, opens_ns)"},
    {"life_end", "if(final_period < last_period, {within:final_elapsed_ns}, closes_ns)"},
    /* With starts and ends each in order, an interval adds what lies past the end before it. */
    {"starts", "arraySort(groupArray({life_start}))"},
    {"stops", "arraySort(groupArray({life_end}))"},
    {"union_length",
     "arraySum(arrayMap((s, e, reached) -> e - greatest(s, reached), {starts}, {stops},"
     " arrayConcat(arraySlice({starts}, 1, 1), {but_last:{stops}})))"},
    {"is_ok", "(status = '' OR status = 'ok')"},
    {"series_order", "(run_start_ns, id, series)"},
};
/* clang-format on */

int hst_gather(struct hst_gathering *gathering, const char *statement, hst_row_visitor *visit)
{
    return hst_server_select(gathering->catalog->server, &gathering->question.sql, statement, visit,
                             gathering, gathering->err);
}

static const struct hst_run *keep_run(struct hst_gathering *gathering, const char *const fields[4])
{
    struct hst_run like = {.node = fields[1],
                           .pid = strtoll(fields[2], NULL, 10),
                           .program = "",
                           .labels = "{}",
                           .start_ns = strtoll(fields[3], NULL, 10),
                           .state = HST_UNKNOWN};
    snprintf(like.id, sizeof(like.id), "%s", fields[0]);
    return hst_remote_run_like(gathering->catalog, &like);
}

const struct hst_run *hst_read_run_of_row(struct hst_gathering *gathering, struct hst_fields *row)
{
    const char *fields[4];
    for (size_t i = 0; i < HST_LENGTH(fields); i++)
        fields[i] = hst_field_text(row);
    return keep_run(gathering, fields);
}

/* The values after the labels describe the run. */
static int place_ungrouped(struct hst_gathering *gathering)
{
    const char **keys = gathering->keys.items;
    for (size_t i = 0; i < gathering->keys.count; i++)
        if (!keys[i])
            return HST_EFORMAT;
    gathering->like.labels = keys[0];
    gathering->like.run = keep_run(gathering, keys + 1);
    return gathering->like.run ? 0 : HST_ENOMEM;
}

static void place_grouped(struct hst_gathering *gathering)
{
    const struct hst_catalog *catalog = gathering->catalog;
    const char **keys = gathering->keys.items;
    gathering->like.time_ns = hst_slot_start(&gathering->question, gathering->like.time_ns);
    gathering->like.keys = keys;
    gathering->is_stray = false;
    snprintf(gathering->period, sizeof(gathering->period), "%" PRId64, gathering->like.period);
    for (size_t i = 0; i < gathering->keys.count; i++) {
        const char *key = gathering->request->grouping->keys.items[i];
        if (strcmp(key, "period") == 0)
            keys[i] = gathering->period;
        else if (strcmp(key, "run") == 0)
            gathering->is_stray =
                !keys[i] || (!catalog->is_for_scans && !hst_remote_run(catalog, keys[i]));
    }
}

int hst_read_place(struct hst_gathering *gathering, struct hst_fields *row)
{
    enum { UNGROUPED_VALUES = 5 };
    const struct hst_grouping *grouping = gathering->request->grouping;
    size_t size;
    const char *cell = hst_field_bytes(row, &size);
    gathering->like = (struct hst_cell){.name = cell, .time_ns = hst_field_integer(row)};
    gathering->like.period = hst_field_integer(row);
    gathering->like.unit = hst_field_text_or_null(row);
    gathering->keys.count = 0;
    for (const char *at = cell; (at += strlen(at) + 1) < cell + size;)
        if (!hst_array_push(&gathering->keys, *at == '+' ? at + 1 : NULL))
            return HST_ENOMEM;
    if (row->failed ||
        gathering->keys.count != (grouping ? grouping->keys.count : UNGROUPED_VALUES))
        return HST_EFORMAT;
    if (!grouping)
        return place_ungrouped(gathering);
    place_grouped(gathering);
    return 0;
}

struct hst_cell *hst_cell_at_place(struct hst_gathering *gathering, int outcome)
{
    for (size_t i = 0; gathering->index.by_outcome && i < gathering->keys.count; i++)
        if (strcmp(gathering->request->grouping->keys.items[i], "outcome") == 0)
            gathering->keys.items[i] = outcome >= 0 ? hst_outcome_names[outcome] : NULL;
    return gathering->is_stray ? NULL : hst_cell_index_like(&gathering->index, &gathering->like);
}

int hst_without_cell(const struct hst_gathering *gathering)
{
    return gathering->is_stray ? 0 : HST_ENOMEM;
}

static int take_coverage(struct hst_fields *row, void *context)
{
    struct hst_coverage *coverage = &((struct hst_gathering *)context)->scan->coverage;
    coverage->runs = hst_field_integer(row);
    coverage->damaged = hst_field_integer(row);
    coverage->periods = hst_field_integer(row);
    coverage->start_ns = hst_field_integer(row);
    coverage->end_ns = hst_field_integer(row);
    coverage->too_coarse = hst_field_integer(row);
    uint64_t tier = (uint64_t)hst_field_integer(row);
    if (tier >= HST_TIERS)
        return HST_EFORMAT;
    coverage->coarsest_ns = hst_tier_lengths_ns[tier];
    if (!coverage->runs)
        coverage->start_ns = coverage->end_ns = 0;
    return 0;
}

/* Each shard chooses for its own runs, and sends one row. */
static int gather_coverage(struct hst_gathering *gathering)
{
    return hst_gather(
        gathering,
        "SELECT countIf(periods > 0), countIf(periods > 0 AND damage != ''), sum(periods),"
        " minIf(first_ns, periods > 0), maxIf(last_ns, periods > 0), sum(length(coarse)),"
        " max(arrayReduce('max', coarse))" HST_ROW_END " FROM {all:run_rows} FINAL"
        " ALL INNER JOIN (SELECT run, arraySum(s -> {last_period:s} - {period:s} + 1, chosen)"
        " AS periods, arrayReduce('min', arrayMap(s -> {start:s}, chosen)) AS first_ns,"
        " arrayReduce('max', arrayMap(s -> {end:s}, chosen)) AS last_ns,"
        " arrayMap(s -> {tier:s}, arrayConcat(arrayFilter(s -> {role:s} != {fits_slice}, chosen),"
        " arraySlice(cut, 1, 1))) AS coarse FROM ({choice})) AS choice USING (run)",
        take_coverage);
}

static int take_loss(struct hst_fields *row, void *context)
{
    struct hst_gathering *gathering = context;
    const char *labels = hst_field_labels(row);
    return hst_add_loss(gathering->scan, labels, hst_field_sum(row)) ? 0 : HST_ENOMEM;
}

static int gather_losses(struct hst_gathering *gathering)
{
    struct hst_sql *sql = &gathering->question.sql;
    hst_sql_define(
        sql, "lost_key",
        hst_arena_printf(&sql->arena, "%" PRIu64, (uint64_t)hst_key_of(HST_LOST_SERIES)));
    return hst_gather(gathering,
                      "SELECT labels, {halves:delta}" HST_ROW_END " FROM {all:counter_rows} FINAL"
                      " ALL INNER JOIN (SELECT run, series, labels FROM {here:series_rows} FINAL"
                      " WHERE type = 'counter' AND name = '" HST_LOST_SERIES "') AS lost"
                      " USING (run, series) WHERE name_key = {lost_key} AND {is_chosen}"
                      " GROUP BY labels ORDER BY labels",
                      take_loss);
}

static int cover(struct hst_gathering *gathering, int outcome, const struct hst_cell *lived)
{
    struct hst_cell *cell = hst_cell_at_place(gathering, outcome);
    if (!cell)
        return hst_without_cell(gathering);
    cell->covered_ns = hst_add(cell->covered_ns, lived->covered_ns);
    cell->reach_ns = HST_MAX(cell->reach_ns, lived->reach_ns);
    return 0;
}

static int take_lifetime(struct hst_fields *row, void *context)
{
    struct hst_gathering *gathering = context;
    int rc = hst_read_place(gathering, row);
    struct hst_cell lived = {.reach_ns = hst_field_integer(row)};
    lived.covered_ns = hst_field_integer(row);
    if (rc < 0 || gathering->request->type != HST_OP || !gathering->index.by_outcome)
        return rc ?: cover(gathering, -1, &lived);
    for (int outcome = 0; rc == 0 && outcome < HST_OUTCOMES; outcome++)
        if (gathering->question.outcomes >> outcome & 1)
            rc = cover(gathering, outcome, &lived);
    return rc;
}

/* Gives each series its cells even if it did not move, and notes for how long they existed. */
static int gather_lifetimes(struct hst_gathering *gathering)
{
    return hst_gather(gathering,
                      "SELECT {lifetime_place}, max(least(end_ns, {life_end} + drift_ns)),"
                      " {union_length}" HST_ROW_END " {lifetimes} {by_cell}",
                      take_lifetime);
}

static int gather_all(struct hst_gathering *gathering)
{
    const struct hst_scan_request *request = gathering->request;
    bool has_zeros = request->type == HST_OP
                         ? !gathering->index.by_outcome || request->with_every_outcome
                         : request->type != HST_GAUGE;
    int rc = gather_coverage(gathering);
    if (rc < 0 || !gathering->scan->coverage.runs || (rc = gather_losses(gathering)) < 0)
        return rc;
    if (!has_zeros || !request->only_existence)
        rc = hst_gather_values(gathering);
    if (rc == 0 && has_zeros)
        rc = gather_lifetimes(gathering);
    return rc == 0 && request->type == HST_COUNTER && !request->grouping
               ? hst_gather_totals(gathering)
               : rc;
}

int hst_remote_scan(struct hst_catalog *catalog, const struct hst_scan_request *request,
                    struct hst_scan *out, struct hst_error *err)
{
    struct hst_gathering gathering = {catalog, request, out, .err = err};
    struct hst_sql *sql = &gathering.question.sql;
    hst_cell_index_start(&gathering.index, request->grouping, out);
    hst_question_start(&gathering.question, catalog, request);
    hst_define_plan(&gathering.question);
    for (size_t i = 0; i < HST_LENGTH(pieces); i++)
        hst_sql_define(sql, pieces[i].name, pieces[i].text);
    /* An old server cannot group by a constant. */
    hst_sql_define(sql, "row_period", gathering.question.by_period ? "period" : "period * 0");
    hst_sql_define(sql, "stretch_slot", request->grouping ? "bucket" : "start_ns");
    hst_sql_define(sql, "row_slot",
                   !request->grouping            ? "start_ns"
                   : gathering.question.every_ns ? "{slot:greatest(start_ns, {since})}"
                                                 : "start_ns * 0");

    bool has_outcomes = request->type != HST_OP || gathering.question.outcomes;
    int rc = has_outcomes ? gather_all(&gathering) : 0;
    hst_array_each (cell, &out->cells)
        hst_cell_finish(*cell, request->type);
    hst_array_free(&gathering.keys);
    hst_cell_index_free(&gathering.index);
    hst_sql_free(sql);
    return rc;
}
