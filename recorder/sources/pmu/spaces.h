/* The address spaces of the sampled processes: which module lies where. */
#pragma once

#include "recorder/sources/pmu/jit_map.h"
#include "recorder/sources/pmu/kernel_symbols.h"
#include "recorder/sources/pmu/modules.h"

struct hst_space {
    pid_t pid;
    bool stale; /* Some mapping may be missing. */
    bool ended;
    HST_ARRAY(struct hst_mapping) mappings; /* By address. None overlap. */
    struct hst_jit_map jit;
    char name[16]; /* Of the process, if a record has told it. */
};

/* All zeros knows no process. */
struct hst_spaces {
    HST_ARRAY(struct hst_space *) all;
    struct hst_map by_pid;
    struct hst_modules modules;
    struct hst_kernel_symbols kernel;
    size_t jit_bytes;
};

/* These return 0 or HST_ENOMEM. One that failed may be repeated. */
int hst_spaces_map(struct hst_spaces *spaces, pid_t pid, struct hst_mapping mapping,
                   const struct hst_mapped_file *file);
int hst_spaces_fork(struct hst_spaces *spaces, pid_t parent, pid_t child);
int hst_spaces_exec(struct hst_spaces *spaces, pid_t pid);
int hst_spaces_name(struct hst_spaces *spaces, pid_t pid, const char *name);
/* Reads /proc first if the process is new to us, or stale. */
int hst_spaces_get(struct hst_spaces *spaces, pid_t pid, const struct hst_space **out);

const struct hst_mapping *hst_space_find(const struct hst_space *space, uint64_t address);
/* The name of generated code that ran at that monotonic time, or NULL. Good until the next call. */
const char *hst_spaces_find_generated(struct hst_spaces *spaces, const struct hst_space *space,
                                      uint64_t address, uint64_t time_ns);

void hst_spaces_mark_stale(struct hst_spaces *spaces);
/* A process that had ended before a drain has no records after it: mark, drain, then drop. */
void hst_spaces_mark_ended(struct hst_spaces *spaces);
void hst_spaces_drop_ended(struct hst_spaces *spaces);
/* Frees the modules that are no longer in use. No frame may be held across this. */
void hst_spaces_sweep(struct hst_spaces *spaces);
void hst_spaces_free(struct hst_spaces *spaces);
