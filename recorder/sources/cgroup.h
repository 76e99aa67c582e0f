/* The memory and CPU throttling of this process's cgroup, in version 1 or 2. */
#pragma once

#include "recorder/sources/figures.h"

enum { HST_CGROUP_PATH_BYTES = 1024 };

/* A file that was not found is "". */
struct hst_cgroup {
    char usage_file[HST_CGROUP_PATH_BYTES], limit_file[HST_CGROUP_PATH_BYTES];
    char oom_file[HST_CGROUP_PATH_BYTES], cpu_file[HST_CGROUP_PATH_BYTES];
};

/* `membership` is the text of /proc/self/cgroup, and `root` is where cgroups are mounted. */
void hst_cgroup_find(const char *membership, const char *root, struct hst_cgroup *out);
void hst_cgroup_read(const struct hst_cgroup *cgroup, struct hst_figures *figures);
struct hst_optional hst_cgroup_oom_kills(const char *oom_file);
