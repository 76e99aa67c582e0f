#include "query/analysis/grouped.h"
#include "query/output/spelling.h"
#include "query/stores/hints.h"
#include "query/stores/stores.h"
#include "store/base/map.h"

static const struct hst_column columns[] = {
    {"name", .help = "the series"},
    {"labels", .help = "of the series"},
    {"type", .help = "counter, gauge, op, or one of the PMU's"},
    {"kind", .help = "of an op", .is_minor = true},
    {"unit", .help = "as the program described it"},
    {"status", .help = "of a PMU event: ok, or why it has no values", .is_optional = true},
    {"runs", HST_AMOUNT, .help = "that recorded it", .is_minor = true},
    {"help", .help = "as the program described it; for a PMU event, the reason and the remedy",
     .fit = HST_WRAPS},
    {0},
};

/* A row that is already in the result. */
struct listed {
    size_t runs_value;
    const struct hst_run *last_run;
};

struct listing {
    struct hst_task *task;
    struct hst_map rows; /* By the spelling of all their other values. */
    struct hst_buffer key;
};

/* Takes the newest row back if an equal one is there, and counts the run in the one that stays. */
static bool merge_last_row(struct listing *listing, const struct hst_run *run)
{
    struct hst_result *result = &listing->task->result;
    struct hst_arena *arena = &listing->task->arena;
    struct hst_buffer *key = &listing->key;
    size_t last = hst_result_rows(result) - 1;
    hst_buffer_clear(key);
    for (size_t i = 0; i < result->columns.count; i++) {
        hst_spell_for_programs(key, hst_result_row(result, last) + i);
        hst_buffer_add_char(key, '\0');
    }
    struct listed *listed = key->failed ? NULL : hst_map_get(&listing->rows, key->data, key->size);
    if (listed) {
        hst_result_keep_first(result, last);
        result->values.items[listed->runs_value].integer += listed->last_run != run;
        listed->last_run = run;
        return true;
    }
    listed =
        hst_arena_copy(arena, &(struct listed){result->values.count - 2, run}, sizeof(*listed));
    const void *kept = key->failed ? NULL : hst_arena_copy(arena, key->data, key->size);
    return listed && kept && hst_map_put(&listing->rows, kept, key->size, listed);
}

static int put_series(struct listing *listing, const struct hst_run *run,
                      const struct hst_series *series)
{
    struct hst_task *task = listing->task;
    hst_put_group_of(task, &(struct hst_subject){run, series, -1}, run->start_ns);
    hst_put(&task->result, hst_text(series->name), hst_result_labels(&task->result, series->labels),
            hst_text(hst_type_names[series->type]),
            hst_text(series->type == HST_OP ? hst_kind_names[series->kind] : NULL),
            hst_text(series->unit), hst_text(series->status), hst_integer(1),
            hst_text(series->detail ?: series->help));
    int rc = hst_result_status(&task->result, &task->err);
    return rc < 0 || merge_last_row(listing, run) ? rc : hst_fail_memory(&task->err);
}

static int list_run(struct listing *listing, const struct hst_stored_run *stored)
{
    struct hst_task *task = listing->task;
    struct hst_arena names = {0};
    hst_series_list list = {0};
    int rc = hst_catalog_series(&task->catalog, stored, &task->filter, &names, &list, &task->err);
    for (size_t i = 0; rc == 0 && i < list.count; i++)
        rc = put_series(listing, &stored->run, &list.items[i].series);
    hst_array_free(&list);
    hst_arena_free(&names);
    return rc;
}

static int run(struct hst_task *task)
{
    int rc = hst_open_stores(task);
    if (rc < 0 || (rc = hst_note_unmatched_patterns(task, ~0U)) < 0)
        return rc;
    hst_declare_columns(task, columns);
    hst_order_by(task, "name,labels,type");
    struct listing listing = {.task = task};
    hst_array_each (stored, &task->catalog.runs)
        if (rc == 0 && hst_run_in_reach(*stored, &task->filter))
            rc = list_run(&listing, *stored);
    hst_map_free(&listing.rows);
    hst_buffer_free(&listing.key);
    return rc < 0 || hst_result_rows(&task->result) ? rc : hst_explain_no_data(task, "such series");
}

const struct hst_command hst_command_series = {
    .name = "series",
    .summary = "What is recorded: names, labels, units and help",
    .description = "The series of the runs that were alive in the window. --every goes by the\n"
                   "start of the run.",
    .examples = "series\n"
                "series --where family=process\n"
                "series 'kv.*' --where type=op --by release\n",
    .takes = HST_AGGREGATES | HST_TAKES_SERVER,
    .columns = columns,
    .run = run,
};
