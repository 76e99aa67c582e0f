#include "store/file/samples.h"

#include "store/base/numbers.h"

/* The key of a row, within its slice. */
struct place {
    int64_t series, tid, stack;
};

struct sample {
    struct place place; /* Until the tree is stored, its stack is the number of a call. */
    int64_t samples;
    struct hst_hit hit;
};

/* Rows on their way into one slice. */
struct writing {
    struct hst_store *store;
    int64_t tier, slice;
    hst_hit_list hits;
    struct hst_buffer blob;
};

#define ROW_KEY(writing, place)                                                                    \
    sql_int((writing)->tier), sql_int((writing)->slice), sql_int((place)->series),                 \
        sql_int((place)->tid), sql_int((place)->stack)

/* Takes its weight from the hits that were gathered, and empties them. */
static void write_row(struct writing *writing, const struct place *place, int64_t samples)
{
    int64_t weight = hst_hits_encode(&writing->hits, &writing->blob);
    writing->hits.count = 0;
    if (writing->blob.failed)
        hst_store_fail_memory(writing->store);
    hst_run_sql(writing->store,
                "REPLACE INTO sample_rows (tier, slice, series, tid, stack, samples, weight, hits)"
                " VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                ROW_KEY(writing, place), sql_int(samples), sql_int(weight),
                sql_blob(writing->blob.data, writing->blob.size));
}

static void end_writing(struct writing *writing)
{
    hst_array_free(&writing->hits);
    hst_buffer_free(&writing->blob);
}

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

static int64_t function_key(struct hst_store *store, const struct hst_function *function)
{
    int64_t module = hst_intern(
        store, "SELECT key FROM modules WHERE path = ? AND build_id = ?",
        "INSERT INTO modules (path, build_id) VALUES (?, ?)",
        (struct hst_parameter[]){sql_text(function->module), sql_text(function->build_id), {0}});
    return hst_intern(store, "SELECT key FROM functions WHERE module = ? AND name = ?",
                      "INSERT INTO functions (module, name) VALUES (?, ?)",
                      (struct hst_parameter[]){sql_int(module), sql_text(function->name), {0}});
}

/* Gives the key of each call, by its number, or NULL. Free it. */
static int64_t *store_tree(struct hst_store *store, const struct hst_call_tree *tree)
{
    int64_t *call_keys = calloc(tree->calls.count + tree->functions.count, sizeof(*call_keys));
    if (!call_keys)
        return NULL;
    int64_t *function_keys = call_keys + tree->calls.count;
    hst_array_each (each, &tree->calls) {
        const struct hst_call *call = *each;
        int64_t *function = &function_keys[call->function->number];
        if (!*function)
            *function = function_key(store, call->function);
        const struct hst_parameter identity[] = {
            sql_int(call->caller ? call_keys[call->caller->number] : 0),
            sql_int((int64_t)call->from),
            sql_int(*function),
            {0}};
        call_keys[call->number] = hst_intern(
            store, "SELECT key FROM stacks WHERE caller = ? AND address = ? AND function = ?",
            "INSERT INTO stacks (caller, address, function) VALUES (?, ?, ?)", identity);
    }
    return call_keys;
}

static int compare_places(const void *left, const void *right)
{
    const struct place *a = left;
    const struct place *b = right;
    return HST_COMPARE(a->series, b->series)
               ?: HST_COMPARE(a->tid, b->tid) ?: HST_COMPARE(a->stack, b->stack);
}

static void write_samples(struct writing *writing, const struct sample *all, size_t count)
{
    int64_t samples = 0;
    for (size_t i = 0; i < count; i++) {
        samples = hst_add(samples, all[i].samples);
        if (!hst_array_push(&writing->hits, all[i].hit))
            hst_store_fail_memory(writing->store);
        if (i + 1 == count || compare_places(&all[i].place, &all[i + 1].place) != 0) {
            write_row(writing, &all[i].place, samples);
            samples = 0;
        }
    }
}

void hst_add_samples(struct hst_store *store, const struct hst_snapshot *snapshot, int64_t slice)
{
    if (!snapshot->samples.count)
        return;
    struct planting planting = {.snapshot = snapshot};
    struct writing writing = {.store = store, .tier = snapshot->slice.tier, .slice = slice};
    int64_t *keys = plant(&planting) ? store_tree(store, &planting.tree) : NULL;
    if (keys) {
        hst_array_each (sample, &planting.samples)
            sample->place.stack = keys[sample->place.stack];
        hst_array_sort(&planting.samples, compare_places);
        write_samples(&writing, planting.samples.items, planting.samples.count);
    } else {
        hst_store_fail_memory(store);
    }
    free(keys);
    end_writing(&writing);
    hst_tree_free(&planting.tree);
    hst_array_free(&planting.functions);
    hst_array_free(&planting.samples);
}

void hst_fold_samples(struct hst_store *store, enum hst_tier from_tier, int64_t from_slice,
                      enum hst_tier to_tier, int64_t to_slice)
{
    struct writing writing = {.store = store, .tier = to_tier, .slice = to_slice};
    sqlite3_stmt *row = hst_query(store, HST_SELECT_SAMPLES " WHERE slice = ? AND tier = ?",
                                  sql_int(from_slice), sql_int(from_tier));
    while (hst_next(store, row)) {
        struct place place = {sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1),
                              sqlite3_column_int64(row, 2)};
        int64_t samples = sqlite3_column_int64(row, 3);
        hst_read_hits(store, row, &writing.hits);
        sqlite3_stmt *so_far = hst_query(store,
                                         HST_SELECT_SAMPLES " WHERE tier = ? AND slice = ?"
                                                            " AND series = ? AND tid = ?"
                                                            " AND stack = ?",
                                         ROW_KEY(&writing, &place));
        while (hst_next(store, so_far)) {
            samples = hst_add(samples, sqlite3_column_int64(so_far, 3));
            hst_read_hits(store, so_far, &writing.hits);
        }
        write_row(&writing, &place, samples);
    }
    end_writing(&writing);
}

void hst_drop_unused_stacks(struct hst_store *store)
{
    hst_script(store, "WITH RECURSIVE used(key) AS (SELECT stack FROM sample_rows UNION"
                      " SELECT caller FROM used CROSS JOIN stacks USING (key))"
                      " DELETE FROM stacks WHERE key NOT IN used;"
                      "DELETE FROM functions WHERE key NOT IN (SELECT function FROM stacks);"
                      "DELETE FROM modules WHERE key NOT IN (SELECT module FROM functions)");
}
