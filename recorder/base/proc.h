/* Reading /proc. A pid of 0 is this process. Nothing here allocates, unless it lists a folder. */
#pragma once

#include "store/model/snapshot.h"

#include <sys/types.h>

/* Fields of /proc/PID/stat, as proc(5) numbers them. */
enum {
    HST_STAT_PARENT = 4,
    HST_STAT_FLAGS = 9,
    HST_STAT_MINOR_FAULTS = 10, /* Each count of faults is followed by that of reaped children. */
    HST_STAT_MAJOR_FAULTS = 12,
    HST_STAT_USER_TICKS = 14, /* Those of reaped children are two fields on. */
    HST_STAT_SYSTEM_TICKS = 15,
    HST_STAT_THREADS = 20,
    HST_STAT_START_TICKS = 22,
    HST_STAT_WAIT_STATUS = 52,
};

struct hst_proc_stat {
    char state;
    int64_t fields[HST_STAT_WAIT_STATUS + 1];
};

/* Reads /proc/PID/NAME. */
bool hst_proc_read(pid_t pid, const char *name, char *text, size_t size);
bool hst_proc_read_stat(pid_t pid, struct hst_proc_stat *out);
/* Of a thread of this process. */
bool hst_proc_read_thread_name(pid_t tid, char name[16]);
struct hst_optional hst_proc_count_descriptors(pid_t pid);
/* Calls `visit` for each entry of the folder whose name is a number. False if it cannot be read. */
bool hst_proc_each_id(const char *folder, void (*visit)(pid_t id, void *context), void *context);
/* The number after `key` on the line that starts with it. An empty key reads the first line. */
struct hst_optional hst_number_after(const char *text, const char *key);
