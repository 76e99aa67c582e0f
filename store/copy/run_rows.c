/* Copying a run's rows. Only the columns that hold another table's key are named here. */
#include "store/copy/copier.h"
#include "store/copy/merging.h"

#include <stdio.h>

#define copier_for(merging, insert, ...)                                                           \
    ((struct hst_copier){(merging)->to, (merging)->from, insert,                                   \
                         hst_query((merging)->from, __VA_ARGS__), NULL})

static enum hst_share share_for(const struct hst_merging *merging, enum hst_share share)
{
    return hst_share_for(merging->is_outside_cap, share);
}

void hst_copy_run_row(struct hst_merging *merging)
{
    char id[HST_ID_LENGTH + 2];
    snprintf(id, sizeof(id), "%s%s", merging->is_hidden ? HST_UNPUBLISHED : "",
             merging->source.run.id);
    struct hst_copier copier =
        copier_for(merging, "REPLACE INTO run_rows", "SELECT * FROM run_rows WHERE key = ?",
                   sql_int(merging->source.key));
    while (hst_copier_next(&copier)) {
        hst_copier_set(&copier, "key", sql_int_if(merging->run, merging->run));
        hst_copier_set(&copier, "id", sql_text(id));
        hst_copier_set(&copier, "is_hidden", sql_int(merging->is_hidden));
        if (hst_copier_write(&copier) && merging->is_new) {
            merging->run = sqlite3_last_insert_rowid(merging->to->db);
            hst_add_chore(merging->to, HST_CHORE_REMOVE,
                          merging->run); /* Unless it is published. */
            hst_share_add(merging->to, share_for(merging, HST_SHARE_NAMES), HST_RUN_BYTES);
        }
    }
}

static int64_t name_key(struct hst_merging *merging, int64_t source_key)
{
    int64_t key = 0;
    sqlite3_stmt *row =
        hst_query(merging->from, "SELECT " HST_SERIES_COLUMNS " FROM series_names n WHERE key = ?",
                  sql_int(source_key));
    while (hst_next(merging->from, row)) {
        struct hst_series series = hst_read_series(merging->from, row);
        key = hst_name_key(merging->to, &series);
    }
    if (!key && !merging->to->failure.code)
        hst_store_fail_damaged(merging->from, "the name of a series");
    return key;
}

/* Each copy knows when the series began or ended only if it has that period. */
static void copy_series(struct hst_merging *merging)
{
    struct hst_store *to = merging->to;
    struct hst_copier copier =
        copier_for(merging, "REPLACE INTO run_series",
                   "SELECT * FROM run_series WHERE run = ? AND first_period - 1 <= ?"
                   " AND coalesce(last_period, ?3) >= ?3 - 1",
                   sql_int(merging->source.key), sql_int(merging->periods.last),
                   sql_int(merging->periods.first));
    while (hst_copier_next(&copier)) {
        int64_t name = 0;
        bool changes = true;
        sqlite3_stmt *known =
            hst_query(to,
                      "SELECT name, first_period, first_elapsed_ns, last_period, last_elapsed_ns"
                      " FROM run_series WHERE run = ? AND series = ?",
                      sql_int(merging->run), sql_int(hst_copier_get(&copier, "series")));
        while (hst_next(to, known)) {
            name = sqlite3_column_int64(known, 0);
            int64_t first_period = hst_copier_get(&copier, "first_period");
            bool has_ended = sqlite3_column_type(known, 3) != SQLITE_NULL;
            changes = merging->plan.leader == HST_IN_SOURCE ||
                      first_period < sqlite3_column_int64(known, 1) ||
                      (!has_ended && hst_copier_get(&copier, "last_period"));
            if (sqlite3_column_int64(known, 1) < first_period) {
                hst_copier_set(&copier, "first_period", sql_int(sqlite3_column_int64(known, 1)));
                hst_copier_set(&copier, "first_elapsed_ns",
                               sql_int(sqlite3_column_int64(known, 2)));
            }
            if (has_ended) {
                hst_copier_set(&copier, "last_period", sql_int(sqlite3_column_int64(known, 3)));
                hst_copier_set(&copier, "last_elapsed_ns", sql_int(sqlite3_column_int64(known, 4)));
            }
        }
        if (!changes)
            continue;
        int64_t described = name_key(merging, hst_copier_get(&copier, "name"));
        hst_copier_set(&copier, "run", sql_int(merging->run));
        hst_copier_set(&copier, "name", sql_int(name ?: described));
        if (hst_copier_write(&copier) && !name)
            hst_share_add(to, share_for(merging, HST_SHARE_NAMES), hst_use_name(to, described, 1));
        if (merging->is_hidden && hst_merge_pause(merging))
            copier.write = NULL;
    }
}

#define PLAIN_TABLE(table)                                                                         \
    {"REPLACE INTO " table, "INSERT OR IGNORE INTO " table,                                        \
     "SELECT * FROM " table " WHERE run = ?"},

void hst_copy_run_tables(struct hst_merging *merging)
{
    static const struct {
        const char *replace, *add, *select;
    } tables[] = {HST_EACH_PLAIN_RUN_TABLE(PLAIN_TABLE)};

    copy_series(merging);
    for (size_t i = 0; i < HST_LENGTH(tables); i++) {
        bool leads = merging->plan.leader == HST_IN_SOURCE;
        bool is_timed = merging->window && strstr(tables[i].select, "incident_rows");
        struct hst_copier copier = copier_for(merging, leads ? tables[i].replace : tables[i].add,
                                              tables[i].select, sql_int(merging->source.key));
        while (hst_copier_next(&copier)) {
            int64_t time_ns = is_timed ? hst_copier_get(&copier, "time_ns") : 0;
            hst_copier_set(&copier, "run", sql_int(merging->run));
            if (!is_timed ||
                (time_ns >= merging->window->since_ns && time_ns < merging->window->until_ns))
                hst_copier_write(&copier);
        }
    }
}

/* A call comes after its caller in the tree, and so finds the key of that one. */
static int64_t stack_key(struct hst_merging *merging, int64_t source_key)
{
    struct hst_call_tree *tree = &merging->tree;
    const struct hst_call *wanted =
        hst_read_stack(merging->from, &merging->reader, tree, source_key);
    if (!hst_array_reserve(&merging->function_keys, tree->functions.count) ||
        !hst_array_reserve(&merging->call_keys, tree->calls.count))
        hst_store_fail_memory(merging->to);
    if (!wanted || !hst_merging_is_sound(merging))
        return 0;
    int64_t *functions = merging->function_keys.items;
    int64_t *calls = merging->call_keys.items;
    for (size_t *i = &merging->function_keys.count; *i < tree->functions.count; ++*i) {
        const struct hst_function *function = tree->functions.items[*i];
        functions[*i] = hst_function_key(merging->to, function->name, function->module,
                                         function->build_id, merging->last_hour);
    }
    for (size_t *i = &merging->call_keys.count; *i < tree->calls.count; ++*i) {
        const struct hst_call *call = tree->calls.items[*i];
        calls[*i] = hst_stack_key(merging->to, call->caller ? calls[call->caller->number] : 0,
                                  (int64_t)call->from, functions[call->function->number],
                                  merging->last_hour);
    }
    return calls[wanted->number];
}

#define DATA_TABLE(table, key)                                                                     \
    {"INSERT INTO " table, "SELECT * FROM " table " WHERE tier = ?1 AND slice = ?2"},

static void copy_data(struct hst_merging *merging, const struct hst_stored_slice *stored,
                      int64_t key)
{
    static const struct {
        const char *insert, *select;
    } tables[] = {
        HST_EACH_DATA_TABLE(DATA_TABLE){"INSERT INTO open_span_rows",
                                        "SELECT * FROM open_span_rows WHERE slice = ?2"},
    };

    for (size_t i = 0; i < HST_LENGTH(tables); i++) {
        bool has_stacks = strstr(tables[i].insert, "sample_rows");
        struct hst_copier copier =
            copier_for(merging, tables[i].insert, tables[i].select, HST_SLICE_KEY(stored));
        while (hst_copier_next(&copier)) {
            hst_copier_set(&copier, "slice", sql_int(key));
            if (has_stacks)
                hst_copier_set(&copier, "stack",
                               sql_int(stack_key(merging, hst_copier_get(&copier, "stack"))));
            hst_copier_write(&copier);
        }
    }
}

int64_t hst_copy_slice(struct hst_merging *merging, const struct hst_stored_slice *stored)
{
    int64_t key = 0;
    enum hst_share share = share_for(merging, hst_share_of_tier(stored->slice.tier));
    struct hst_copier copier = copier_for(
        merging, "INSERT INTO slices", "SELECT * FROM slices WHERE key = ?", sql_int(stored->key));
    while (hst_copier_next(&copier)) {
        hst_copier_set(&copier, "key", sql_int_if(false, 0));
        hst_copier_set(&copier, "run", sql_int_if(merging->is_new, merging->run));
        hst_copier_set(&copier, "share", sql_int(share));
        if (hst_copier_write(&copier))
            key = sqlite3_last_insert_rowid(merging->to->db);
    }
    hst_share_add(merging->to, share, stored->bytes);
    merging->merge->bytes = hst_add(merging->merge->bytes, stored->bytes);
    copy_data(merging, stored, key);
    return key;
}

static void copy_block(struct hst_merging *merging, int64_t key)
{
    enum hst_share share = share_for(merging, HST_SHARE_TRACES);
    struct hst_copier copier = copier_for(merging, "INSERT INTO trace_blocks",
                                          "SELECT * FROM trace_blocks WHERE key = ?", sql_int(key));
    while (hst_copier_next(&copier)) {
        int64_t bytes = HST_MAX(hst_copier_get(&copier, "bytes"), 0);
        hst_copier_set(&copier, "key", sql_int_if(false, 0));
        hst_copier_set(&copier, "run", sql_int(merging->run));
        hst_copier_set(&copier, "share", sql_int(share));
        hst_copier_write(&copier);
        hst_share_add(merging->to, share, bytes);
        merging->merge->bytes = hst_add(merging->merge->bytes, bytes);
    }
}

bool hst_copy_blocks(struct hst_merging *merging)
{
    const struct hst_merge_window *window = merging->window;
    bool has_copied = false;
    sqlite3_stmt *row =
        hst_query(merging->from,
                  "SELECT key, number FROM trace_blocks WHERE run = ? AND (period BETWEEN ? AND ?"
                  " OR (last_ns >= ? AND first_ns < ?)) ORDER BY number",
                  sql_int(merging->source.key), sql_int(merging->periods.first),
                  sql_int(merging->periods.last), sql_int(window ? window->since_ns : 0),
                  sql_int(window ? window->until_ns : 0));
    while (hst_merging_is_sound(merging) && hst_next(merging->from, row)) {
        if (hst_run_sql(merging->to, "SELECT 1 FROM trace_blocks WHERE run = ? AND number = ?",
                        sql_int(merging->run), sql_int(sqlite3_column_int64(row, 1)))
                .present)
            continue;
        copy_block(merging, sqlite3_column_int64(row, 0));
        has_copied = true;
        hst_merge_pause(merging);
    }
    return has_copied;
}
