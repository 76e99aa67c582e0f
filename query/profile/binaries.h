/* The files on this machine that have the build ids of sampled modules, and what they can add. */
#pragma once

#include "store/base/error.h"
#include "store/model/call_tree.h"

/* All zeros has looked for none. */
struct hst_binaries {
    HST_ARRAY(const char *) places; /* Files and folders to try, beside the usual ones. */
    HST_ARRAY(struct hst_binary *) all;
    struct hst_map by_build_id;
    struct hst_arena arena;
};

struct hst_source_line {
    const char *file; /* NULL if it is not known. */
    int number;
};

/* Loads libdw. It must have succeeded before any line is asked for. */
int hst_binaries_allow_lines(struct hst_error *err);

/*
 * Each looks up an address in the function's module, and gives nothing if no file with its build id
 * is found. Texts last as long as `binaries`. Lack of memory shows in its arena.
 */
const char *hst_binaries_name(struct hst_binaries *binaries, const struct hst_function *function,
                              uint64_t address);
struct hst_source_line hst_binaries_line(struct hst_binaries *binaries,
                                         const struct hst_function *function, uint64_t address);
/* Whether lines were asked for, and no file has those of this module. */
bool hst_binaries_lack_lines(const struct hst_binaries *binaries,
                             const struct hst_function *function);
void hst_binaries_free(struct hst_binaries *binaries);
