#include "recorder/sources/cgroup.h"

#include "recorder/base/proc.h"
#include "store/base/numbers.h"

#include <stdio.h>
#include <unistd.h>

struct folder {
    char path[HST_CGROUP_PATH_BYTES - 32];
    size_t root_length;
    bool is_version_1;
};

static bool lists(const char *names, size_t length, const char *name)
{
    for (const char *at = names; at < names + length; at += strcspn(at, ",:") + 1)
        if (strcspn(at, ",:") == strlen(name) && strncmp(at, name, strlen(name)) == 0)
            return true;
    return false;
}

/* Lines are "ID:CONTROLLERS:PATH". Version 2 has no controllers, and yields to version 1. */
static struct folder find_folder(const char *membership, const char *root, const char *controller)
{
    struct folder folder = {0};
    for (const char *line = membership; *line && !folder.is_version_1;) {
        const char *end = line + strcspn(line, "\n");
        const char *names = memchr(line, ':', (size_t)(end - line));
        const char *path = names ? memchr(names + 1, ':', (size_t)(end - names - 1)) : NULL;
        line = end + (*end != '\0');
        folder.is_version_1 = path && lists(names + 1, (size_t)(path - names - 1), controller);
        if (!path || (!folder.is_version_1 && path != names + 1))
            continue;
        snprintf(folder.path, sizeof(folder.path), "%s/%s", root,
                 folder.is_version_1 ? controller : "");
        folder.root_length = strlen(folder.path);
        snprintf(folder.path + folder.root_length, sizeof(folder.path) - folder.root_length, "%.*s",
                 (int)(end - path - 1), path + 1);
        /* A container sees its own cgroup as the root, though the path is the host's. */
        if (access(folder.path, F_OK) < 0)
            folder.path[folder.root_length] = '\0';
    }
    return folder;
}

static void name_file(char out[HST_CGROUP_PATH_BYTES], const struct folder *folder,
                      const char *in_version_1, const char *in_version_2)
{
    snprintf(out, HST_CGROUP_PATH_BYTES, "%s/%s", folder->path,
             folder->is_version_1 ? in_version_1 : in_version_2);
    if (!folder->path[0] || access(out, R_OK) < 0)
        out[0] = '\0';
}

static struct hst_optional read_number(const char *file, const char *key)
{
    char text[1024] = "";
    if (*file)
        hst_read_small_file(file, text, sizeof(text));
    return hst_number_after(text, key);
}

/* No limit is "max" in version 2, and a huge number in version 1. */
static struct hst_optional read_limit(const char *file)
{
    struct hst_optional limit = read_number(file, "");
    limit.present = limit.present && limit.value < INT64_MAX / 2;
    return limit;
}

/* The limit that binds may be an ancestor's. Usage is then that ancestor's too. */
static void find_tightest_limit(struct folder folder, struct hst_cgroup *out)
{
    int64_t tightest = INT64_MAX;
    for (char *cut = folder.path + strlen(folder.path);
         cut && cut >= folder.path + folder.root_length; cut = strrchr(folder.path, '/')) {
        *cut = '\0';
        char file[HST_CGROUP_PATH_BYTES];
        name_file(file, &folder, "memory.limit_in_bytes", "memory.max");
        struct hst_optional limit = read_limit(file);
        bool is_tighter = limit.present && limit.value < tightest;
        if (is_tighter || !out->usage_file[0]) {
            tightest = is_tighter ? limit.value : tightest;
            memcpy(out->limit_file, file, sizeof(file));
            name_file(out->usage_file, &folder, "memory.usage_in_bytes", "memory.current");
        }
    }
}

void hst_cgroup_find(const char *membership, const char *root, struct hst_cgroup *out)
{
    memset(out, 0, sizeof(*out));
    struct folder memory = find_folder(membership, root, "memory");
    struct folder cpu = find_folder(membership, root, "cpu");
    find_tightest_limit(memory, out);
    name_file(out->oom_file, &memory, "memory.oom_control", "memory.events");
    name_file(out->cpu_file, &cpu, "cpu.stat", "cpu.stat");
}

struct hst_optional hst_cgroup_oom_kills(const char *oom_file)
{
    return read_number(oom_file, "oom_kill ");
}

void hst_cgroup_read(const struct hst_cgroup *cgroup, struct hst_figures *figures)
{
    hst_figures_add(figures, HST_CGROUP_BYTES, read_number(cgroup->usage_file, ""), 1);
    hst_figures_add(figures, HST_CGROUP_LIMIT_BYTES, read_limit(cgroup->limit_file), 1);
    hst_figures_add(figures, HST_CGROUP_OOM_KILLS, hst_cgroup_oom_kills(cgroup->oom_file), 1);

    char cpu[1024] = "";
    if (cgroup->cpu_file[0])
        hst_read_small_file(cgroup->cpu_file, cpu, sizeof(cpu));
    hst_figures_add(figures, HST_CGROUP_THROTTLES, hst_number_after(cpu, "nr_throttled "), 1);
    hst_figures_add(figures, HST_CGROUP_THROTTLED_NS, hst_number_after(cpu, "throttled_usec "),
                    HST_US);
    hst_figures_add(figures, HST_CGROUP_THROTTLED_NS, hst_number_after(cpu, "throttled_time "), 1);
}
