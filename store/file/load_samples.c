/* Reading stored PMU samples back, and the stacks that they name. */
#include "store/file/samples.h"

struct hst_stored_call {
    int64_t key, function;
    uint64_t from;
};

void hst_read_hits(struct hst_store *store, sqlite3_stmt *row, hst_hit_list *hits)
{
    const void *blob = sqlite3_column_blob(row, 5);
    int rc = hst_hits_decode(blob, (size_t)sqlite3_column_bytes(row, 5),
                             sqlite3_column_int64(row, 4), hits);
    hst_store_check_decoded(store, rc, "a row of samples");
}

static bool remember(struct hst_stack_reader *reader, struct hst_map *map, int64_t key,
                     const void *value)
{
    const int64_t *kept = value ? hst_arena_copy(&reader->keys, &key, sizeof(key)) : NULL;
    return kept && hst_map_put(map, kept, sizeof(key), (void *)value);
}

static const struct hst_function *read_function(struct hst_store *store,
                                                struct hst_stack_reader *reader,
                                                struct hst_call_tree *tree, int64_t key)
{
    const struct hst_function *function = hst_map_get(&reader->functions, &key, sizeof(key));
    if (function)
        return function;
    sqlite3_stmt *row = hst_query(store,
                                  "SELECT name, path, build_id FROM functions f"
                                  " CROSS JOIN modules m ON m.key = module WHERE f.key = ?",
                                  sql_int(key));
    while (hst_next(store, row)) {
        function = hst_tree_function(tree, hst_column_text(row, 0), hst_column_text(row, 1),
                                     hst_column_text(row, 2));
        if (!remember(reader, &reader->functions, key, function))
            hst_store_fail_memory(store);
    }
    if (!function)
        hst_store_fail_damaged(store, "the name of a sampled function");
    return function;
}

/* Fills the path with the calls that are not read yet, innermost first. Gives the one above. */
static const struct hst_call *climb(struct hst_store *store, struct hst_stack_reader *reader,
                                    int64_t key)
{
    const struct hst_call *known;
    reader->path.count = 0;
    while (!(known = hst_map_get(&reader->calls, &key, sizeof(key)))) {
        sqlite3_stmt *row = hst_query(store,
                                      "SELECT caller, address, function FROM stacks"
                                      " WHERE key = ? AND caller < key",
                                      sql_int(key));
        if (!hst_next(store, row)) {
            hst_store_fail_damaged(store, "a sampled stack");
            break;
        }
        struct hst_stored_call stored = {key, sqlite3_column_int64(row, 2),
                                         (uint64_t)sqlite3_column_int64(row, 1)};
        if (!hst_array_push(&reader->path, stored))
            hst_store_fail_memory(store);
        key = sqlite3_column_int64(row, 0);
        sqlite3_reset(row);
        if (!key)
            break;
    }
    return known;
}

const struct hst_call *hst_read_stack(struct hst_store *store, struct hst_stack_reader *reader,
                                      struct hst_call_tree *tree, int64_t key)
{
    const struct hst_call *call = climb(store, reader, key);
    for (size_t i = reader->path.count; i-- > 0 && !store->failure.code;) {
        const struct hst_stored_call *stored = &reader->path.items[i];
        call = hst_tree_call(tree, call, stored->from,
                             read_function(store, reader, tree, stored->function));
        if (!remember(reader, &reader->calls, stored->key, call))
            hst_store_fail_memory(store);
    }
    return store->failure.code ? NULL : call;
}

void hst_stack_reader_free(struct hst_stack_reader *reader)
{
    hst_map_free(&reader->calls);
    hst_map_free(&reader->functions);
    hst_array_free(&reader->path);
    hst_arena_free(&reader->keys);
}
