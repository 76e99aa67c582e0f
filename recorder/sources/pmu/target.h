/* Whom a collector watches: this process, other processes, or CPUs, perhaps within a cgroup. */
#pragma once

#include "recorder/sources/pmu/host.h"
#include "store/base/error.h"

enum hst_target_kind { HST_TARGET_SELF, HST_TARGET_PROCESSES, HST_TARGET_CPUS };

/* As users spell it. NULL or "" is not given. */
struct hst_target_names {
    const char *pids, *cpus, *cgroup;
};

struct hst_root {
    pid_t pid;
    int64_t start_ticks; /* A later process may get the same pid. */
};

struct hst_target {
    enum hst_target_kind kind;
    const char *sysfs;
    bool from_exec;
    hst_id_list cpus;
    bool has_all_cpus;

    HST_ARRAY(struct hst_root) roots;
    hst_id_list processes; /* The roots and their descendants, as last listed. */
    hst_id_list listed;    /* All the machine's processes then. */

    char *cgroup; /* Its folder, or NULL. */
    bool was_populated;
};

/* `child`, if not 0, stands for `pids` and implies `from_exec`. Free `target` either way. */
int hst_target_open(struct hst_target *target, const char *sysfs,
                    const struct hst_target_names *names, pid_t child, struct hst_error *err);
void hst_target_free(struct hst_target *target);

/* These return 0 or HST_ENOMEM. */
int hst_target_list_processes(struct hst_target *target);
/* Appends one process's threads, unless /proc is missing or belongs to another pid namespace. */
int hst_target_add_threads(const struct hst_target *target, pid_t pid, hst_id_list *out);

bool hst_target_has_ended(struct hst_target *target);
