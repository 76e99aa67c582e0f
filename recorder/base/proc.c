#include "recorder/base/proc.h"

#include "store/base/numbers.h"
#include "store/base/text.h"

#include <dirent.h>
#include <stdio.h>
#include <sys/stat.h>

struct proc_path {
    char text[96];
};

static struct proc_path path_of(pid_t pid, const char *name)
{
    struct proc_path path;
    if (pid)
        snprintf(path.text, sizeof(path.text), "/proc/%d/%s", pid, name);
    else
        snprintf(path.text, sizeof(path.text), "/proc/self/%s", name);
    return path;
}

bool hst_proc_read(pid_t pid, const char *name, char *text, size_t size)
{
    return hst_read_small_file(path_of(pid, name).text, text, size);
}

bool hst_proc_read_stat(pid_t pid, struct hst_proc_stat *out)
{
    char text[1024];
    /* The program's name comes second, in brackets, and may hold anything. */
    char *at = hst_proc_read(pid, "stat", text, sizeof(text)) ? strrchr(text, ')') : NULL;
    if (!at || strlen(at) < 3)
        return false;
    *out = (struct hst_proc_stat){.state = at[2]};
    at += 3;
    for (size_t field = HST_STAT_PARENT; field < HST_LENGTH(out->fields); field++)
        out->fields[field] = strtoll(at, &at, 10);
    return true;
}

bool hst_proc_read_thread_name(pid_t tid, char name[16])
{
    char file[32];
    snprintf(file, sizeof(file), "task/%d/comm", tid);
    memset(name, 0, 16);
    bool found = hst_proc_read(0, file, name, 16);
    name[strcspn(name, "\n")] = '\0';
    return found;
}

bool hst_proc_each_id(const char *folder, void (*visit)(pid_t id, void *context), void *context)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return false;
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (entry->d_name[0] >= '0' && entry->d_name[0] <= '9')
            visit((pid_t)strtol(entry->d_name, NULL, 10), context);
    closedir(listing);
    return true;
}

static void count_one(pid_t id, void *count)
{
    (void)id;
    ++*(int64_t *)count;
}

struct hst_optional hst_proc_count_descriptors(pid_t pid)
{
    struct proc_path folder = path_of(pid, "fd");
    struct stat status;
    if (stat(folder.text, &status) == 0 && status.st_size > 0)
        return hst_present(status.st_size);              /* Since Linux 6.2. */
    struct hst_optional count = {.value = pid ? 0 : -1}; /* The listing takes one of our own. */
    count.present = hst_proc_each_id(folder.text, count_one, &count.value);
    return count;
}

struct hst_optional hst_number_after(const char *text, const char *key)
{
    const char *line = text;
    while (line && !hst_starts_with(line, key))
        if ((line = strchr(line, '\n')))
            line++;
    if (!line)
        return (struct hst_optional){0};
    const char *start = line + strlen(key);
    char *end;
    int64_t value = strtoll(start, &end, 10);
    return (struct hst_optional){.value = value, .present = end != start};
}
