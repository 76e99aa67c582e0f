/* (1) Limits and settings are the host's: they are read here, and never changed. */
#include "recorder/sources/pmu/host.h"

#include "store/base/error.h"
#include "store/base/numbers.h"
#include "store/base/system.h"
#include "store/base/text.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdarg.h>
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

int hst_id_list_add_folder(hst_id_list *out, const char *path)
{
    DIR *folder = opendir(path);
    if (!folder)
        return errno == ENOMEM ? HST_ENOMEM : 0;
    bool room = true;
    for (const struct dirent *entry; room && (entry = readdir(folder));)
        if (entry->d_name[0] >= '0' && entry->d_name[0] <= '9')
            room = hst_array_push(out, (int)strtol(entry->d_name, NULL, 10));
    closedir(folder);
    return room ? 0 : HST_ENOMEM;
}

void hst_id_list_settle(hst_id_list *list)
{
    hst_array_sort(list, compare_ids);
    size_t kept = 0;
    hst_array_each (id, list)
        if (!kept || list->items[kept - 1] != *id)
            list->items[kept++] = *id;
    list->count = kept;
}

static bool scan_id(const char **at, long *id)
{
    char *end;
    if (**at < '0' || **at > '9')
        return false;
    *id = strtol(*at, &end, 10);
    *at = end;
    return *id <= INT_MAX;
}

int hst_id_list_parse(const char *text, hst_id_list *out)
{
    static const char separators[] = ", \t\r\n";
    enum { IDS_MAX = 65536 };
    out->count = 0;
    for (const char *at = text; *(at += strspn(at, separators));) {
        long first;
        if (!scan_id(&at, &first))
            return HST_EINVAL;
        long last = first;
        if (*at == '-' && (at++, !scan_id(&at, &last)))
            return HST_EINVAL;
        if (last < first || last - first >= IDS_MAX - (long)out->count)
            return HST_EINVAL;
        for (long id = first; id <= last; id++)
            if (!hst_array_push(out, (int)id))
                return HST_ENOMEM;
    }
    hst_id_list_settle(out);
    return 0;
}

bool hst_host_read(char *text, size_t size, const char *format, ...)
{
    char path[PATH_MAX];
    va_list args;
    va_start(args, format);
    vsnprintf(path, sizeof(path), format, args);
    va_end(args);
    if (!hst_read_small_file(path, text, size))
        return false;
    const char *trimmed = hst_trim(text);
    memmove(text, trimmed, strlen(trimmed) + 1);
    return true;
}

int hst_host_cpus(const char *sysfs, hst_id_list *out)
{
    char text[4096];
    if (!hst_host_read(text, sizeof(text), "%s/devices/system/cpu/online", sysfs) || !text[0])
        snprintf(text, sizeof(text), "0-%ld", sysconf(_SC_NPROCESSORS_CONF) - 1);
    return hst_id_list_parse(text, out) == HST_ENOMEM ? HST_ENOMEM : 0;
}

static int read_topology(const char *sysfs, int cpu, const char *file)
{
    char text[32];
    bool has = hst_host_read(text, sizeof(text), "%s/devices/system/cpu/cpu%d/topology/%s", sysfs,
                             cpu, file);
    return has && text[0] ? (int)strtol(text, NULL, 10) : -1;
}

struct hst_topology hst_host_topology(const char *sysfs, int cpu)
{
    /* A core_id repeats in each socket, die or cluster. A core's lowest CPU does not. */
    struct hst_topology topology = {.cpu = cpu,
                                    .core = read_topology(sysfs, cpu, "thread_siblings_list"),
                                    .socket = read_topology(sysfs, cpu, "physical_package_id"),
                                    .numa = -1};
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%s/devices/system/cpu/cpu%d", sysfs, cpu);
    DIR *folder = opendir(path);
    if (!folder)
        return topology;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (hst_starts_with(entry->d_name, "node"))
            topology.numa = (int)strtol(entry->d_name + strlen("node"), NULL, 10);
    closedir(folder);
    return topology;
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

size_t hst_host_locked_budget(void)
{
    struct rlimit limits = {0};
    getrlimit(RLIMIT_MEMLOCK, &limits);
    if (geteuid() == 0 || limits.rlim_cur == RLIM_INFINITY ||
        hst_host_perf_setting("paranoid", 2) < 0)
        return SIZE_MAX;
    int64_t free_kib = hst_host_perf_setting("mlock_kb", 516) * sysconf(_SC_NPROCESSORS_ONLN);
    return (size_t)(free_kib * HST_KIB) + (size_t)limits.rlim_cur;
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
