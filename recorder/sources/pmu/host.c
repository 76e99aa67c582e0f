/* (1) Limits and settings are the host's: they are read here, and never changed. */
#include "recorder/sources/pmu/host.h"

#include "store/base/error.h"
#include "store/base/numbers.h"
#include "store/base/system.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

static int compare_ids(const void *a, const void *b)
{
    return HST_COMPARE(*(const int *)a, *(const int *)b);
}

bool hst_id_list_has(const hst_id_list *list, int id)
{
    return list->count && bsearch(&id, list->items, list->count, sizeof(id), compare_ids);
}

static int list_numbered_entries(const char *path, hst_id_list *out)
{
    out->count = 0;
    DIR *folder = opendir(path);
    if (!folder)
        return errno == ENOMEM ? HST_ENOMEM : 0;
    bool room = true;
    for (const struct dirent *entry; room && (entry = readdir(folder));)
        if (entry->d_name[0] != '.')
            room = hst_array_push(out, (int)strtol(entry->d_name, NULL, 10));
    closedir(folder);
    hst_array_sort(out, compare_ids);
    return room ? 0 : HST_ENOMEM;
}

int hst_host_threads(hst_id_list *out)
{
    int rc = list_numbered_entries("/proc/self/task", out);
    if (!hst_id_list_has(out, gettid()) || !hst_id_list_has(out, getpid()))
        out->count = 0;
    return rc;
}

int hst_host_cpus(hst_id_list *out)
{
    char text[4096]; /* "0-3,8,10-11" */
    if (!hst_read_small_file("/sys/devices/system/cpu/online", text, sizeof(text)) || !text[0])
        snprintf(text, sizeof(text), "0-%ld", sysconf(_SC_NPROCESSORS_CONF) - 1);
    out->count = 0;
    for (char *at = text;; at++) {
        long first = strtol(at, &at, 10);
        long last = *at == '-' ? strtol(at + 1, &at, 10) : first;
        for (long cpu = first; cpu <= last; cpu++)
            if (!hst_array_push(out, (int)cpu))
                return HST_ENOMEM;
        if (*at != ',')
            return 0;
    }
}

static size_t descriptors_in_use(size_t limit)
{
    DIR *folder = opendir("/proc/thread-self/fd");
    if (!folder)
        return errno == EMFILE ? limit : 0;
    size_t count = 0;
    for (const struct dirent *entry; (entry = readdir(folder));)
        count += entry->d_name[0] != '.';
    closedir(folder);
    return HST_MIN(count, limit);
}

size_t hst_host_descriptor_budget(void)
{
    struct rlimit limits;
    size_t limit = getrlimit(RLIMIT_NOFILE, &limits) == 0 ? (size_t)limits.rlim_cur : 1024;
    size_t unused = limit - descriptors_in_use(limit);
    return HST_MIN(limit / 3, unused / 2);
}

int64_t hst_host_perf_setting(const char *name, int64_t fallback)
{
    char path[HST_PROC_PATH_SIZE];
    char text[32];
    snprintf(path, sizeof(path), "/proc/sys/kernel/perf_event_%s", name);
    if (!hst_read_small_file(path, text, sizeof(text)) || !text[0])
        return fallback;
    return strtoll(text, NULL, 10);
}

void hst_host_proc_path(char path[HST_PROC_PATH_SIZE], pid_t pid, const char *entry)
{
    if (pid == getpid())
        snprintf(path, HST_PROC_PATH_SIZE, "/proc/thread-self/%s", entry);
    else
        snprintf(path, HST_PROC_PATH_SIZE, "/proc/%d/%s", pid, entry);
}
