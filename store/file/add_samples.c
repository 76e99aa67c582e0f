/* Storing PMU samples. Functions and stacks are shared, so each is stored once. */
#include "store/file/samples.h"

#include "store/base/numbers.h"

struct sample {
    struct hst_sample_place
        place; /* Until the tree is stored, its stack is the number of a call. */
    int64_t samples;
    struct hst_hit hit;
};

/* The samples of a snapshot, as a tree. */
struct planting {
    const struct hst_snapshot *snapshot;
    struct hst_call_tree tree;
    HST_ARRAY(const struct hst_function *) functions; /* Of each frame. */
    HST_ARRAY(struct sample) samples;
};

static bool plant_sample(struct planting *planting, const struct hst_sample_row *row)
{
    struct hst_call_tree *tree = &planting->tree;
    const struct hst_call *call = NULL;
    uint64_t address = 0;
    for (size_t i = 0; i < row->depth && (call || i == 0); i++) {
        const struct hst_frame *frame = &planting->snapshot->frames.items[row->stack[i]];
        call = hst_tree_call(tree, call, address, planting->functions.items[row->stack[i]]);
        address = frame->build_id[0] ? frame->address : 0;
    }
    if (!row->depth)
        call = hst_tree_call(tree, NULL, 0, hst_tree_function(tree, "", "", ""));
    return call && hst_array_push(&planting->samples,
                                  (struct sample){{row->series, row->tid, (int64_t)call->number},
                                                  row->samples,
                                                  {address, HST_MAX(row->weight, 0)}});
}

static bool plant(struct planting *planting)
{
    if (!hst_array_reserve(&planting->functions, planting->snapshot->frames.count))
        return false;
    hst_array_each (frame, &planting->snapshot->frames)
        planting->functions.items[planting->functions.count++] =
            hst_tree_function(&planting->tree, frame->function, frame->module, frame->build_id);
    hst_array_each (row, &planting->snapshot->samples)
        if (!plant_sample(planting, row))
            return false;
    return true;
}

/* Finds a row, as its key and last hour, or inserts it. `values` ends with the hour. */
static int64_t intern_used(struct hst_store *store, const char *const sql[3],
                           const struct hst_parameter *values, struct hst_optional hour,
                           int64_t bytes)
{
    int64_t key = 0;
    bool is_behind = false;
    for (sqlite3_stmt *row = hst_query_with(store, sql[0], values); hst_next(store, row);) {
        key = sqlite3_column_int64(row, 0);
        is_behind = sqlite3_column_int(row, 1);
    }
    if (is_behind)
        hst_run_sql(store, sql[2], sql_optional(hour), sql_int(key));
    if (key)
        return key;
    hst_first(store, hst_query_with(store, sql[1], values));
    key = sqlite3_last_insert_rowid(store->db);
    hst_share_add(store, hst_share_for(!hour.present, HST_SHARE_NAMES), bytes);
    return key;
}

int64_t hst_function_key(struct hst_store *store, const char *name, const char *module,
                         const char *build_id, struct hst_optional hour)
{
    static const char *const sql[] = {
        "SELECT key, last_hour < coalesce(?3, 1e19) FROM functions WHERE module = ?1 AND name = ?2",
        "INSERT INTO functions (module, name, last_hour) VALUES (?, ?, ?)",
        "UPDATE functions SET last_hour = ? WHERE key = ?",
    };
    int64_t module_key =
        hst_intern(store, "SELECT key FROM modules WHERE path = ? AND build_id = ?",
                   "INSERT INTO modules (path, build_id) VALUES (?, ?)",
                   (struct hst_parameter[]){sql_text(module), sql_text(build_id), {0}});
    const struct hst_parameter values[] = {
        sql_int(module_key), sql_text(name), sql_optional(hour), {0}};
    return intern_used(store, sql, values, hour, HST_FUNCTION_BYTES);
}

int64_t hst_stack_key(struct hst_store *store, int64_t caller, int64_t address, int64_t function,
                      struct hst_optional hour)
{
    static const char *const sql[] = {
        ("SELECT key, last_hour < coalesce(?4, 1e19) FROM stacks"
         " WHERE caller = ?1 AND address = ?2 AND function = ?3"),
        "INSERT INTO stacks (caller, address, function, last_hour) VALUES (?, ?, ?, ?)",
        "UPDATE stacks SET last_hour = ? WHERE key = ?",
    };
    const struct hst_parameter values[] = {
        sql_int(caller), sql_int(address), sql_int(function), sql_optional(hour), {0}};
    return intern_used(store, sql, values, hour, HST_STACK_BYTES);
}

/* Gives the key of each call, by its number, or NULL. Free it. */
static int64_t *store_tree(struct hst_store *store, const struct hst_call_tree *tree,
                           struct hst_optional hour)
{
    int64_t *call_keys = calloc(tree->calls.count + tree->functions.count, sizeof(*call_keys));
    if (!call_keys)
        return NULL;
    int64_t *function_keys = call_keys + tree->calls.count;
    hst_array_each (each, &tree->calls) {
        const struct hst_call *call = *each;
        int64_t *function = &function_keys[call->function->number];
        if (!*function)
            *function = hst_function_key(store, call->function->name, call->function->module,
                                         call->function->build_id, hour);
        call_keys[call->number] =
            hst_stack_key(store, call->caller ? call_keys[call->caller->number] : 0,
                          (int64_t)call->from, *function, hour);
    }
    return call_keys;
}

static int compare_places(const void *left, const void *right)
{
    const struct hst_sample_place *a = left;
    const struct hst_sample_place *b = right;
    return HST_COMPARE(a->series, b->series)
               ?: HST_COMPARE(a->tid, b->tid) ?: HST_COMPARE(a->stack, b->stack);
}

void hst_insert_samples(struct hst_store *store, const struct hst_stored_slice *into,
                        const struct hst_sample_place *place, int64_t samples, hst_hit_list *hits,
                        struct hst_buffer *scratch)
{
    int64_t weight = hst_hits_encode(hits, scratch);
    if (scratch->failed)
        hst_store_fail_memory(store);
    hst_insert(store,
               "INSERT INTO sample_rows (tier, slice, series, tid, stack, samples, weight, hits)"
               " VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
               HST_SLICE_KEY(into), sql_int(place->series), sql_int(place->tid),
               sql_int(place->stack), sql_int(samples), sql_int(weight),
               sql_blob(scratch->data, scratch->size));
}

static void write_samples(struct hst_store *store, const struct hst_stored_slice *into,
                          const struct sample *all, size_t count)
{
    hst_hit_list hits = {0};
    struct hst_buffer blob = {0};
    int64_t samples = 0;
    for (size_t i = 0; i < count; i++) {
        samples = hst_add(samples, all[i].samples);
        if (!hst_array_push(&hits, all[i].hit))
            hst_store_fail_memory(store);
        if (i + 1 == count || compare_places(&all[i].place, &all[i + 1].place) != 0) {
            hst_insert_samples(store, into, &all[i].place, samples, &hits, &blob);
            samples = 0;
            hits.count = 0;
        }
    }
    hst_array_free(&hits);
    hst_buffer_free(&blob);
}

void hst_add_samples(struct hst_store *store, const struct hst_snapshot *snapshot,
                     const struct hst_stored_slice *into)
{
    if (!snapshot->samples.count)
        return;
    struct planting planting = {.snapshot = snapshot};
    struct hst_optional hour = hst_hour_of_use(into->share, into->slice.start_ns);
    int64_t *keys = plant(&planting) ? store_tree(store, &planting.tree, hour) : NULL;
    if (keys) {
        hst_array_each (sample, &planting.samples)
            sample->place.stack = keys[sample->place.stack];
        hst_array_sort(&planting.samples, compare_places);
        write_samples(store, into, planting.samples.items, planting.samples.count);
    } else {
        hst_store_fail_memory(store);
    }
    free(keys);
    hst_tree_free(&planting.tree);
    hst_array_free(&planting.functions);
    hst_array_free(&planting.samples);
}

void hst_drop_unused_stacks(struct hst_store *store)
{
    hst_script(store, "WITH RECURSIVE used(key) AS (SELECT stack FROM sample_rows UNION"
                      " SELECT caller FROM used CROSS JOIN stacks USING (key))"
                      " DELETE FROM stacks WHERE key NOT IN used;"
                      "DELETE FROM functions WHERE key NOT IN (SELECT function FROM stacks);"
                      "DELETE FROM modules WHERE key NOT IN (SELECT module FROM functions)");
}
