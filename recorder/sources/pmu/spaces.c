/*
 * (1) Mappings come from the kernel's records, in step with the samples, so a process or a library
 *     that is gone by the next poll still gets its names. /proc only fills in what records cannot:
 *     what was mapped before we started, or while a ring was full.
 * (2) There is no record of an unmapping. A mapping stays until another takes its place.
 */
#include "recorder/sources/pmu/spaces.h"

#include "recorder/sources/pmu/host.h"
#include "store/base/numbers.h"
#include "store/base/text.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/sysmacros.h>

enum { MAPPINGS_MAX = 16384, JIT_BYTES_MAX = 64 * HST_MIB };

static struct hst_space *intern_space(struct hst_spaces *spaces, pid_t pid)
{
    struct hst_space *space = hst_map_get(&spaces->by_pid, &pid, sizeof(pid));
    if (space)
        return space;
    space = calloc(1, sizeof(*space));
    if (!space)
        return NULL;
    space->pid = pid;
    space->stale = true;
    if (!hst_array_reserve(&spaces->all, spaces->all.count + 1) ||
        !hst_map_put(&spaces->by_pid, &space->pid, sizeof(pid), space)) {
        free(space);
        return NULL;
    }
    spaces->all.items[spaces->all.count++] = space;
    return space;
}

static size_t first_ending_after(const struct hst_space *space, uint64_t address)
{
    size_t low = 0;
    for (size_t high = space->mappings.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (space->mappings.items[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct hst_mapping *hst_space_find(const struct hst_space *space, uint64_t address)
{
    size_t at = first_ending_after(space, address);
    if (at == space->mappings.count || space->mappings.items[at].start > address)
        return NULL;
    return &space->mappings.items[at];
}

/* Replaces what the mapping covers, and keeps what sticks out on either side. */
static int place(struct hst_space *space, struct hst_mapping mapping)
{
    size_t count = space->mappings.count;
    if (!hst_array_reserve(&space->mappings, count + 2))
        return HST_ENOMEM;
    struct hst_mapping *items = space->mappings.items;
    size_t first = first_ending_after(space, mapping.start);
    size_t after = first;
    while (after < count && items[after].start < mapping.end)
        after++;

    struct hst_mapping pieces[3];
    size_t used = 0;
    if (first < after && items[first].start < mapping.start) {
        pieces[used] = items[first];
        pieces[used++].end = mapping.start;
    }
    if (mapping.module && count < MAPPINGS_MAX)
        pieces[used++] = mapping;
    if (first < after && items[after - 1].end > mapping.end && count < MAPPINGS_MAX) {
        pieces[used] = items[after - 1];
        pieces[used].offset += mapping.end - pieces[used].start;
        pieces[used++].start = mapping.end;
    }
    memmove(items + first + used, items + after, (count - after) * sizeof(*items));
    memcpy(items + first, pieces, used * sizeof(*items));
    space->mappings.count = count - (after - first) + used;
    return 0;
}

int hst_spaces_map(struct hst_spaces *spaces, pid_t pid, struct hst_mapping mapping,
                   const struct hst_mapped_file *file)
{
    if (mapping.end <= mapping.start)
        return 0;
    struct hst_space *space = intern_space(spaces, pid);
    if (!space || hst_modules_intern(&spaces->modules, file, &mapping.module) < 0)
        return HST_ENOMEM;
    return place(space, mapping);
}

const char *hst_spaces_find_generated(struct hst_spaces *spaces, const struct hst_space *space,
                                      uint64_t address, uint64_t time_ns)
{
    if (space->pid <= 0)
        return NULL;
    /* Code is listed before it runs, so the file need not be read again for an earlier sample. */
    if (time_ns >= (uint64_t)space->jit.read_ns) {
        struct hst_jit_map *jit = (struct hst_jit_map *)&space->jit;
        size_t others = spaces->jit_bytes - hst_listing_bytes(&jit->listing);
        hst_jit_map_update(jit, space->pid, JIT_BYTES_MAX - HST_MIN(others, JIT_BYTES_MAX));
        spaces->jit_bytes = others + hst_listing_bytes(&jit->listing);
    }
    return hst_listing_find(&space->jit.listing, address);
}

static void forget_generated(struct hst_spaces *spaces, struct hst_space *space)
{
    spaces->jit_bytes -= hst_listing_bytes(&space->jit.listing);
    hst_jit_map_free(&space->jit);
}

int hst_spaces_name(struct hst_spaces *spaces, pid_t pid, const char *name)
{
    struct hst_space *space = intern_space(spaces, pid);
    if (!space)
        return HST_ENOMEM;
    hst_utf8_copy(space->name, sizeof(space->name), name);
    return 0;
}

int hst_spaces_exec(struct hst_spaces *spaces, pid_t pid)
{
    struct hst_space *space = intern_space(spaces, pid);
    if (!space)
        return HST_ENOMEM;
    space->mappings.count = 0;
    forget_generated(spaces, space);
    space->stale = space->ended = false;
    return 0;
}

int hst_spaces_fork(struct hst_spaces *spaces, pid_t parent, pid_t child)
{
    const struct hst_space *from = intern_space(spaces, parent);
    struct hst_space *to = intern_space(spaces, child);
    if (!from || !to || !hst_array_reserve(&to->mappings, from->mappings.count))
        return HST_ENOMEM;
    for (size_t i = 0; i < from->mappings.count; i++)
        to->mappings.items[i] = from->mappings.items[i];
    to->mappings.count = from->mappings.count;
    to->stale = from->stale;
    to->ended = false; /* The pid may have been another's. */
    forget_generated(spaces, to);
    memmove(to->name, from->name, sizeof(to->name));
    return 0;
}

static char *next_field(char *at)
{
    at += strcspn(at, " ");
    return at + strspn(at, " ");
}

/* "start-end r-xp offset major:minor inode path" */
static int map_line(struct hst_spaces *spaces, pid_t pid, char *line)
{
    char *permissions = next_field(line);
    if (strnlen(permissions, 3) < 3 || permissions[2] != 'x')
        return 0;
    char *offset = next_field(permissions);
    char *device = next_field(offset);
    char *inode = next_field(device);
    struct hst_mapping mapping = {.offset = strtoull(offset, NULL, 16)};
    mapping.start = strtoull(line, &line, 16);
    mapping.end = strtoull(line + 1, NULL, 16);
    struct hst_mapped_file file = {.inode = strtoull(inode, NULL, 10)};
    unsigned device_major = (unsigned)strtoul(device, &device, 16);
    file.device = makedev(device_major, (unsigned)strtoul(device + (*device == ':'), NULL, 16));
    file.path = hst_trim(next_field(inode));
    return hst_spaces_map(spaces, pid, mapping, &file);
}

static int read_proc(struct hst_spaces *spaces, pid_t pid)
{
    char path[HST_PROC_PATH_SIZE];
    hst_host_proc_path(path, pid, "maps");
    FILE *maps = fopen(path, "re");
    if (!maps)
        return errno == ENOMEM ? HST_ENOMEM : 0;
    int rc = 0;
    bool starts_line = true;
    for (char line[PATH_MAX + 128]; rc == 0 && fgets(line, sizeof(line), maps);) {
        bool ends_line = strchr(line, '\n');
        if (starts_line && ends_line)
            rc = map_line(spaces, pid, line);
        starts_line = ends_line;
    }
    fclose(maps);
    return rc;
}

int hst_spaces_get(struct hst_spaces *spaces, pid_t pid, const struct hst_space **out)
{
    struct hst_space *space = intern_space(spaces, pid);
    if (!space || (space->stale && read_proc(spaces, pid) < 0))
        return HST_ENOMEM;
    space->stale = false;
    *out = space;
    return 0;
}

void hst_spaces_mark_stale(struct hst_spaces *spaces)
{
    hst_array_each (space, &spaces->all)
        (*space)->stale = true;
}

void hst_spaces_mark_ended(struct hst_spaces *spaces)
{
    /* Pid 0 stands for processes outside our namespace. */
    hst_array_each (space, &spaces->all)
        (*space)->ended = (*space)->pid <= 0 || (kill((*space)->pid, 0) < 0 && errno == ESRCH);
}

static void free_space(struct hst_spaces *spaces, struct hst_space *space)
{
    forget_generated(spaces, space);
    hst_array_free(&space->mappings);
    free(space);
}

void hst_spaces_drop_ended(struct hst_spaces *spaces)
{
    size_t left = 0;
    hst_array_each (each, &spaces->all) {
        struct hst_space *space = *each;
        if (space->ended) {
            hst_map_remove(&spaces->by_pid, &space->pid, sizeof(space->pid));
            free_space(spaces, space);
        } else {
            spaces->all.items[left++] = space;
        }
    }
    spaces->all.count = left;
}

void hst_spaces_sweep(struct hst_spaces *spaces)
{
    hst_array_each (space, &spaces->all)
        hst_array_each (mapping, &(*space)->mappings)
            hst_module_keep(mapping->module);
    hst_modules_sweep(&spaces->modules);
}

void hst_spaces_free(struct hst_spaces *spaces)
{
    hst_array_each (space, &spaces->all)
        free_space(spaces, *space);
    hst_array_free(&spaces->all);
    hst_map_free(&spaces->by_pid);
    hst_modules_free(&spaces->modules);
    hst_listing_free(&spaces->kernel.listing);
}
