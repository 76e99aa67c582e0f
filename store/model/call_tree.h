/*
 * Stacks as a tree, in which each function and each call exists once.
 *
 * (1) Functions and calls are numbered from 0 as they are added, so a user can keep what it knows
 *     of each in an array. A call's number is above its caller's.
 * (2) It owns its texts. What it returns lasts until it is freed.
 */
#pragma once

#include "store/base/arena.h"
#include "store/base/array.h"
#include "store/base/bytes.h"
#include "store/base/map.h"

/* The texts are those of a frame; see snapshot.h. */
struct hst_function {
    const char *name, *module, *build_id;
    size_t number;
};

/* A function, as it was reached through one stack. */
struct hst_call {
    const struct hst_call *caller; /* NULL for the outermost. */
    uint64_t from;                 /* The address of the call, in the caller's module. */
    const struct hst_function *function;
    size_t number;
};

/* All zeros is an empty tree. */
struct hst_call_tree {
    HST_ARRAY(const struct hst_function *) functions;
    HST_ARRAY(const struct hst_call *) calls;
    struct hst_map functions_by_text, calls_by_place;
    struct hst_buffer key;
    struct hst_arena arena;
};

/* These find or add one. NULL if out of memory, or if `function` is NULL. */
const struct hst_function *hst_tree_function(struct hst_call_tree *tree, const char *name,
                                             const char *module, const char *build_id);
const struct hst_call *hst_tree_call(struct hst_call_tree *tree, const struct hst_call *caller,
                                     uint64_t from, const struct hst_function *function);
/* Frees the index of calls, which is most of a tree. No call may be added after this. */
void hst_tree_finish(struct hst_call_tree *tree);
void hst_tree_free(struct hst_call_tree *tree);
