#include "store/read/rows.h"

#include "store/base/numbers.h"

#include <stdio.h>

static const char *column_labels(struct hst_store *store, sqlite3_stmt *row, int column)
{
    const char *json = hst_column_text(row, column);
    struct hst_labels labels;
    struct hst_error ignored;
    if (hst_labels_parse_json(json, &labels, &ignored) == 0)
        return json;
    hst_store_fail_damaged(store, "a set of labels");
    return "{}";
}

struct hst_stored_run hst_read_run(struct hst_store *store, sqlite3_stmt *row)
{
    struct hst_stored_run stored = {
        .key = sqlite3_column_int64(row, 0),
        .run.node = hst_column_text(row, 2),
        .run.pid = sqlite3_column_int64(row, 3),
        .run.program = hst_column_text(row, 4),
        .run.labels = column_labels(store, row, 5),
        .run.live_dir = hst_column_text_or_null(row, 6),
        .run.period_ns = sqlite3_column_int64(row, 7),
        .run.from_outside = sqlite3_column_int(row, 8),
        .run.start_ns = sqlite3_column_int64(row, 9),
        .run.state = (enum hst_run_state)hst_column_word(store, row, 10, hst_run_state_names),
        .end_ns = sqlite3_column_int64(row, 11),
        .last_period = sqlite3_column_int64(row, 12),
        .last_sequence = sqlite3_column_int64(row, 13),
        .run.ending.exit_status = hst_column_optional(row, 14),
        .run.ending.signal = hst_column_optional(row, 15),
        .run.ending.oom_kills = hst_column_optional(row, 16),
        .run.ending.rss_bytes = hst_column_optional(row, 17),
        .run.ending.cgroup_bytes = hst_column_optional(row, 18),
        .run.ending.cgroup_limit_bytes = hst_column_optional(row, 19),
        .run.ending.recovered_ns = hst_column_optional(row, 20),
        .run.ending.damage = hst_column_text_or_null(row, 21),
        .run.caller_timed = sqlite3_column_int(row, 22),
        .clock_went_back = sqlite3_column_int(row, 23),
        .is_partial = sqlite3_column_int(row, 24),
        .evicted_events = sqlite3_column_int64(row, 25),
    };
    snprintf(stored.run.id, sizeof(stored.run.id), "%s", hst_column_text(row, 1));
    if (strlen(hst_column_text(row, 1)) != HST_ID_LENGTH) /* Segments are found by its start. */
        hst_store_fail_damaged(store, "the id of a run");
    return stored;
}

struct hst_series hst_read_series(struct hst_store *store, sqlite3_stmt *row)
{
    struct hst_series series = {
        .name = hst_column_text(row, 0),
        .labels = column_labels(store, row, 1),
        .type = (enum hst_series_type)hst_column_word(store, row, 2, hst_type_names),
        .unit = hst_column_text_or_null(row, 4),
        .help = hst_column_text_or_null(row, 5),
    };
    if (series.type == HST_OP)
        series.kind = (enum hst_op_kind)hst_column_word(store, row, 3, hst_kind_names);
    return series;
}

/* The one name that passes, or NULL if there may be others. */
static const char *only_name(const struct hst_filter *filter)
{
    const struct hst_pattern *pattern = filter->patterns.count == 1 ? filter->patterns.items : NULL;
    return pattern && (pattern->is_exact || !strpbrk(pattern->text, "*?")) ? pattern->text : NULL;
}

void hst_load_series(struct hst_store *store, const struct hst_stored_run *run,
                     const struct hst_filter *filter, struct hst_arena *arena, hst_series_list *out)
{
    hst_load_series_of_type(store, run, filter, "", arena, out);
}

void hst_load_series_of_type(struct hst_store *store, const struct hst_stored_run *run,
                             const struct hst_filter *filter, const char *type,
                             struct hst_arena *arena, hst_series_list *out)
{
#define SERIES_OF_RUN                                                                              \
    "SELECT " HST_SERIES_COLUMNS ", series, first_period, last_period, status, detail,"            \
    " first_elapsed_ns, last_elapsed_ns FROM run_series r CROSS JOIN series_names n ON n.key = "   \
    "r.name WHERE run = ?1 AND ?3 IN ('', n.type)"
    out->count = 0;
    const char *name = only_name(filter);
    sqlite3_stmt *row =
        name ? hst_query(store, SERIES_OF_RUN " AND " HST_HAS_NAME " ORDER BY series",
                         sql_int(run->key), sql_text(name), sql_text(type))
             : hst_query(store, SERIES_OF_RUN " ORDER BY series", sql_int(run->key), sql_text(""),
                         sql_text(type));
    while (hst_next(store, row)) {
        struct hst_series series = hst_read_series(store, row);
        series.number = (uint32_t)sqlite3_column_int64(row, 6);
        series.status = hst_column_text_or_null(row, 9);
        series.detail = hst_column_text_or_null(row, 10);
        struct hst_optional last_period = hst_column_optional(row, 8);
        struct hst_stored_series stored = {
            .first_period = sqlite3_column_int64(row, 7),
            .last_period = last_period.present ? last_period.value : INT64_MAX,
            .first_elapsed_ns = sqlite3_column_int64(row, 11),
            .last_elapsed_ns = sqlite3_column_int64(row, 12),
            .outcomes = hst_filter_outcomes(filter, &run->run, &series),
        };
        if (stored.outcomes &&
            (hst_series_copy(&stored.series, &series, arena) < 0 || !hst_array_push(out, stored)))
            hst_store_fail_memory(store);
    }
}
