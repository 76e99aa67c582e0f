/* The address spaces of the sampled processes: which module lies where. */
#pragma once

#include "recorder/sources/pmu/modules.h"

struct hst_space {
    pid_t pid;
    bool stale; /* Some mapping may be missing. */
    bool ended;
    HST_ARRAY(struct hst_mapping) mappings; /* By address. None overlap. */
};

/* All zeros knows no process. */
struct hst_spaces {
    HST_ARRAY(struct hst_space *) all;
    struct hst_map by_pid;
    struct hst_modules modules;
};

/* These return 0 or HST_ENOMEM. One that failed may be repeated. */
int hst_spaces_map(struct hst_spaces *spaces, pid_t pid, struct hst_mapping mapping,
                   const struct hst_file_identity *file);
int hst_spaces_fork(struct hst_spaces *spaces, pid_t parent, pid_t child);
int hst_spaces_exec(struct hst_spaces *spaces, pid_t pid);
/* Reads /proc first if the process is new to us, or stale. */
int hst_spaces_get(struct hst_spaces *spaces, pid_t pid, const struct hst_space **out);

const struct hst_mapping *hst_space_find(const struct hst_space *space, uint64_t address);

void hst_spaces_mark_stale(struct hst_spaces *spaces);
/* A process that had ended before a drain has no records after it: mark, drain, then drop. */
void hst_spaces_mark_ended(struct hst_spaces *spaces);
void hst_spaces_drop_ended(struct hst_spaces *spaces);
/* Frees the modules that are no longer in use. No frame may be held across this. */
void hst_spaces_sweep(struct hst_spaces *spaces);
void hst_spaces_free(struct hst_spaces *spaces);
