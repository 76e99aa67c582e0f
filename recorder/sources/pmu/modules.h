/* The files that sampled processes have mapped as code, and the frames that lie in them. */
#pragma once

#include "store/base/map.h"
#include "store/model/snapshot.h"

#include <sys/types.h>

struct hst_module;

/* All zeros is an empty set. */
struct hst_modules {
    HST_ARRAY(struct hst_module *) all;
    struct hst_map by_identity;
    size_t symbol_bytes;
};

/* A file as the kernel describes a mapping of it. */
struct hst_mapped_file {
    const char *path;
    uint64_t device, inode, generation;
};

struct hst_mapping {
    uint64_t start, end, offset;
    struct hst_module *module; /* NULL for code that is in no file. */
};

/* Finds or adds a module. Gives NULL for anonymous memory. Returns 0 or HST_ENOMEM. */
int hst_modules_intern(struct hst_modules *modules, const struct hst_mapped_file *file,
                       struct hst_module **out);
/*
 * Describes an address in a mapping that has a module. What cannot be learnt, even for lack of
 * memory, is left empty. The texts last until the next sweep.
 */
struct hst_frame hst_modules_describe(struct hst_modules *modules, pid_t pid,
                                      const struct hst_mapping *mapping, uint64_t address);

/* False for NULL, and for the shared memory that some JIT compilers write their code to. */
bool hst_module_is_code_file(const struct hst_module *module);
void hst_module_keep(struct hst_module *module);
/* Frees the modules that were neither kept nor described since the last sweep. */
void hst_modules_sweep(struct hst_modules *modules);
void hst_modules_free(struct hst_modules *modules);
