/* What the process and the machine have: threads, CPUs, descriptors and perf's settings. */
#pragma once

#include "store/base/array.h"

#include <stdint.h>
#include <sys/types.h>

typedef HST_ARRAY(int) hst_id_list;

/* Each is -1 if it is not known. A core goes by the number of its first CPU. */
struct hst_topology {
    int cpu, core, socket, numa;
};

#define HST_NOWHERE ((struct hst_topology){-1, -1, -1, -1})

/* Sorts it and drops repeats, as the next function needs. */
void hst_id_list_settle(hst_id_list *list);
bool hst_id_list_has(const hst_id_list *list, int id);
/* Replaces `out` with a list such as "0-3,8". Returns 0, HST_EINVAL or HST_ENOMEM. */
int hst_id_list_parse(const char *text, hst_id_list *out);
/* Appends the numbered entries of a folder, if it can be read. Returns 0 or HST_ENOMEM. */
int hst_id_list_add_folder(hst_id_list *out, const char *path);

/* Reads a small file, without the white space at its ends. */
__attribute__((format(printf, 3, 4))) bool hst_host_read(char *text, size_t size,
                                                         const char *format, ...);
/* Replaces `out` with the CPUs that are online. Returns 0 or HST_ENOMEM. */
int hst_host_cpus(const char *sysfs, hst_id_list *out);
struct hst_topology hst_host_topology(const char *sysfs, int cpu);

/* The bytes of rings that this user may map, if it has no others. */
size_t hst_host_locked_budget(void);
/* How many descriptors we may hold: a third of the limit, and at most half of those still free. */
size_t hst_host_descriptor_budget(void);
/* The value of kernel.perf_event_NAME. */
int64_t hst_host_perf_setting(const char *name, int64_t fallback);

enum { HST_PROC_PATH_SIZE = 96 };

/* The path of an entry such as "maps". Ours is found even once the main thread has exited. */
void hst_host_proc_path(char path[HST_PROC_PATH_SIZE], pid_t pid, const char *entry);
