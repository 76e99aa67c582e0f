/* What the process and the machine have: threads, CPUs, descriptors and perf's settings. */
#pragma once

#include "store/base/array.h"

#include <stdint.h>
#include <sys/types.h>

typedef HST_ARRAY(int) hst_id_list;

/* These replace the content of `out`, in ascending order. They return 0 or HST_ENOMEM. */
/* Leaves it empty if /proc is missing, or belongs to another pid namespace. */
int hst_host_threads(hst_id_list *out);
int hst_host_cpus(hst_id_list *out);

bool hst_id_list_has(const hst_id_list *list, int id);

/* How many descriptors we may hold: a third of the limit, and at most half of those still free. */
size_t hst_host_descriptor_budget(void);
/* The value of kernel.perf_event_NAME. */
int64_t hst_host_perf_setting(const char *name, int64_t fallback);

enum { HST_PROC_PATH_SIZE = 96 };

/* The path of an entry such as "maps". Ours is found even once the main thread has exited. */
void hst_host_proc_path(char path[HST_PROC_PATH_SIZE], pid_t pid, const char *entry);
