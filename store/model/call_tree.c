#include "store/model/call_tree.h"

const struct hst_function *hst_tree_function(struct hst_call_tree *tree, const char *name,
                                             const char *module, const char *build_id)
{
    struct hst_buffer *key = &tree->key;
    size_t name_size = strlen(name) + 1;
    size_t module_size = strlen(module) + 1;
    hst_buffer_clear(key);
    hst_buffer_add(key, name, name_size);
    hst_buffer_add(key, module, module_size);
    hst_buffer_add_text(key, build_id);
    if (key->failed)
        return NULL;
    struct hst_function *function = hst_map_get(&tree->functions_by_text, key->data, key->size);
    if (function)
        return function;

    const char *texts = hst_arena_copy(&tree->arena, key->data, key->size);
    function = hst_arena_alloc(&tree->arena, sizeof(*function));
    if (!texts || !function || !hst_array_reserve(&tree->functions, tree->functions.count + 1) ||
        !hst_map_put(&tree->functions_by_text, texts, key->size, function))
        return NULL;
    *function = (struct hst_function){texts, texts + name_size, texts + name_size + module_size,
                                      tree->functions.count};
    return tree->functions.items[tree->functions.count++] = function;
}

const struct hst_call *hst_tree_call(struct hst_call_tree *tree, const struct hst_call *caller,
                                     uint64_t from, const struct hst_function *function)
{
    const struct hst_call wanted = {caller, from, function, tree->calls.count};
    if (!function || !hst_array_reserve(&tree->calls, tree->calls.count + 1))
        return NULL;
    const struct hst_call *call = hst_map_intern(&tree->calls_by_place, &tree->arena, &wanted,
                                                 offsetof(struct hst_call, number), sizeof(wanted));
    if (call && call->number == tree->calls.count)
        tree->calls.items[tree->calls.count++] = call;
    return call;
}

void hst_tree_finish(struct hst_call_tree *tree)
{
    hst_map_free(&tree->calls_by_place);
}

void hst_tree_free(struct hst_call_tree *tree)
{
    hst_array_free(&tree->functions);
    hst_array_free(&tree->calls);
    hst_map_free(&tree->functions_by_text);
    hst_map_free(&tree->calls_by_place);
    hst_buffer_free(&tree->key);
    hst_arena_free(&tree->arena);
}
