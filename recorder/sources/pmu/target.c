/*
 * (1) A process is a descendant if its parent was one when it was first listed, and stays one if
 *     it is orphaned later. We are nobody's, unless we are named.
 * (2) Only processes that are new since the last listing are looked at, so listing is cheap.
 */
#include "recorder/sources/pmu/target.h"

#include "recorder/base/proc.h"
#include "store/base/numbers.h"

#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <strings.h>
#include <sys/vfs.h>
#include <unistd.h>

static bool is_given(const char *text)
{
    return text && *text;
}

/* A main thread that has left by itself is a zombie too, while the others go on. */
static bool is_alive(pid_t pid, int64_t *start_ticks)
{
    struct hst_proc_stat status;
    if (pid <= 0 || !hst_proc_read_stat(pid, &status))
        return false;
    *start_ticks = status.fields[HST_STAT_START_TICKS];
    return (status.state != 'Z' && status.state != 'X') || status.fields[HST_STAT_THREADS] > 1;
}

static int choose_processes(struct hst_target *target, const char *pids, pid_t child,
                            struct hst_error *err)
{
    target->kind = HST_TARGET_PROCESSES;
    int rc = !child ? hst_id_list_parse(pids, &target->processes)
             : hst_array_push(&target->processes, child) ? 0
                                                         : HST_ENOMEM;
    if (rc == HST_ENOMEM)
        return hst_fail_memory(err);
    if (rc < 0 || !target->processes.count)
        return hst_fail(err, HST_EINVAL, "'%.200s' is not a list of pids, such as 812,813", pids);
    hst_array_each (pid, &target->processes) {
        struct hst_root root = {.pid = *pid};
        if (!is_alive(*pid, &root.start_ticks) && !child)
            return hst_fail(err, HST_EINVAL, "there is no process %d", *pid);
        if (!hst_array_push(&target->roots, root))
            return hst_fail_memory(err);
    }
    return 0;
}

static int choose_cpus(struct hst_target *target, const char *text, struct hst_error *err)
{
    hst_id_list online = target->cpus;
    target->kind = HST_TARGET_CPUS;
    if (!is_given(text) || strcasecmp(text, "all") == 0)
        return 0;
    target->cpus = (hst_id_list){0};
    int rc = hst_id_list_parse(text, &target->cpus);
    if (rc == HST_ENOMEM)
        rc = hst_fail_memory(err);
    else if (rc < 0 || !target->cpus.count)
        rc =
            hst_fail(err, HST_EINVAL, "'%.200s' is not a list of CPUs, such as 0-3,8 or all", text);
    hst_array_each (cpu, &target->cpus)
        if (rc == 0 && !hst_id_list_has(&online, *cpu))
            rc = hst_fail(err, HST_EINVAL, "there is no CPU %d online", *cpu);
    target->has_all_cpus = target->cpus.count == online.count;
    hst_array_free(&online);
    return rc;
}

static bool is_cgroup(const char *folder)
{
    struct statfs filesystem;
    char procs[PATH_MAX + 16];
    snprintf(procs, sizeof(procs), "%s/cgroup.procs", folder);
    return statfs(procs, &filesystem) == 0 &&
           (filesystem.f_type == CGROUP2_SUPER_MAGIC || filesystem.f_type == CGROUP_SUPER_MAGIC);
}

static int choose_cgroup(struct hst_target *target, const char *name, struct hst_error *err)
{
    /* Where version 1 has the controller, the kernel takes no other hierarchy. */
    static const char *const mounts[] = {"/perf_event", "/unified", ""};
    char folder[PATH_MAX];
    snprintf(folder, sizeof(folder), "%s", name);
    for (size_t i = 0; !is_cgroup(folder); i++) {
        if (i == HST_LENGTH(mounts))
            return hst_fail(err, HST_EINVAL,
                            "there is no cgroup '%.200s'; give its folder, or its path below "
                            "%s/fs/cgroup",
                            name, target->sysfs);
        snprintf(folder, sizeof(folder), "%s/fs/cgroup%s/%s", target->sysfs, mounts[i], name);
    }
    if (!(target->cgroup = realpath(folder, NULL)))
        return hst_fail_errno(err, "cannot find the cgroup %s", folder);
    hst_target_has_ended(target);
    return 0;
}

int hst_target_open(struct hst_target *target, const char *sysfs,
                    const struct hst_target_names *names, pid_t child, struct hst_error *err)
{
    *target = (struct hst_target){.sysfs = sysfs, .from_exec = child != 0, .has_all_cpus = true};
    bool has_cpus = is_given(names->cpus) || is_given(names->cgroup);
    if (hst_host_cpus(sysfs, &target->cpus) < 0)
        return hst_fail_memory(err);
    if (is_given(names->pids) && has_cpus)
        return hst_fail(err, HST_EINVAL, "pids cannot be watched together with CPUs or a cgroup");
    if (child || is_given(names->pids))
        return choose_processes(target, names->pids, child, err);
    if (!has_cpus)
        return hst_array_push(&target->processes, getpid()) ? 0 : hst_fail_memory(err);
    int rc = choose_cpus(target, names->cpus, err);
    return rc == 0 && is_given(names->cgroup) ? choose_cgroup(target, names->cgroup, err) : rc;
}

void hst_target_free(struct hst_target *target)
{
    hst_array_free(&target->cpus);
    hst_array_free(&target->roots);
    hst_array_free(&target->processes);
    hst_array_free(&target->listed);
    free(target->cgroup);
}

struct birth {
    pid_t pid, parent;
};

typedef HST_ARRAY(struct birth) birth_list;

static bool list_births(const struct hst_target *target, const hst_id_list *now, birth_list *out)
{
    hst_array_each (pid, now) {
        struct hst_proc_stat status;
        if (!hst_id_list_has(&target->listed, *pid) && *pid != getpid() &&
            hst_proc_read_stat(*pid, &status) &&
            !hst_array_push(out, (struct birth){*pid, (pid_t)status.fields[HST_STAT_PARENT]}))
            return false;
    }
    return true;
}

/* Pids wrap, so a child may come before its parent. */
static bool adopt(hst_id_list *family, const birth_list *births)
{
    for (size_t before = 0; before < family->count;) {
        const hst_id_list known = *family;
        before = family->count;
        hst_id_list added = {0};
        bool room = true;
        hst_array_each (birth, births)
            if (hst_id_list_has(&known, birth->parent) && !hst_id_list_has(&known, birth->pid))
                room = room && hst_array_push(&added, birth->pid);
        hst_array_each (pid, &added)
            room = room && hst_array_push(family, *pid);
        hst_array_free(&added);
        hst_id_list_settle(family);
        if (!room)
            return false;
    }
    return true;
}

int hst_target_list_processes(struct hst_target *target)
{
    if (target->kind != HST_TARGET_PROCESSES)
        return 0;
    hst_id_list now = {0};
    birth_list births = {0};
    bool room = hst_id_list_add_folder(&now, "/proc") == 0;
    hst_id_list_settle(&now);
    room = room && list_births(target, &now, &births) && adopt(&target->processes, &births);
    hst_array_free(&births);
    if (!room) {
        hst_array_free(&now);
        return HST_ENOMEM;
    }
    size_t kept = 0;
    hst_array_each (pid, &target->processes)
        if (hst_id_list_has(&now, *pid) || !hst_id_list_has(&target->listed, *pid))
            target->processes.items[kept++] = *pid;
    target->processes.count = kept;
    hst_array_free(&target->listed);
    target->listed = now;
    return 0;
}

int hst_target_add_threads(const struct hst_target *target, pid_t pid, hst_id_list *out)
{
    char path[HST_PROC_PATH_SIZE];
    snprintf(path, sizeof(path), "/proc/self/task/%d", gettid());
    if (access(path, F_OK) < 0)
        return 0;
    snprintf(path, sizeof(path), "/proc/%d/task", pid);
    return hst_id_list_add_folder(out, target->kind == HST_TARGET_SELF ? "/proc/self/task" : path);
}

/* One that is empty at first is waited for. */
static bool has_emptied(struct hst_target *target)
{
    char text[256];
    bool is_populated;
    if (hst_host_read(text, sizeof(text), "%s/cgroup.events", target->cgroup))
        is_populated = strstr(text, "populated 1");
    else if (hst_host_read(text, sizeof(text), "%s/cgroup.procs", target->cgroup))
        return false; /* The root, or version 1, which does not speak for the cgroups below. */
    else
        return !is_cgroup(target->cgroup);
    target->was_populated |= is_populated;
    return target->was_populated && !is_populated;
}

bool hst_target_has_ended(struct hst_target *target)
{
    if (target->cgroup)
        return has_emptied(target);
    hst_array_each (root, &target->roots) {
        int64_t start_ticks;
        if (is_alive(root->pid, &start_ticks) && start_ticks == root->start_ticks)
            return false;
    }
    return target->roots.count > 0;
}
