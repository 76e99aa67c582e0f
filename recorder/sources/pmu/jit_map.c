/*
 * (1) The file lies in the /tmp that the process sees, under the pid that it has there.
 * (2) Anybody may write to /tmp, so the file must be no link, and belong to the process's user or
 *     to root.
 * (3) Memory for code is reused, so of two lines for one address the later holds.
 */
#include "recorder/sources/pmu/jit_map.h"

#include "recorder/sources/pmu/debug_files.h"
#include "recorder/sources/pmu/host.h"
#include "store/base/map.h"
#include "store/base/numbers.h"
#include "store/base/system.h"
#include "store/base/text.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

/* "Uid:\t1000\t1000\t1000\t1000" and "NSpid:\t4711\t1". The last figure is the one that counts. */
static bool take_status_line(void *context, char *line)
{
    struct hst_jit_map *map = context;
    const char *last = strrchr(line, '\t');
    if (last && hst_starts_with(line, "Uid:"))
        map->owner = (uid_t)strtoul(last, NULL, 10);
    else if (last && hst_starts_with(line, "NSpid:"))
        map->inner_pid = (pid_t)strtol(last, NULL, 10);
    return !map->inner_pid;
}

static void learn_identity(struct hst_jit_map *map, pid_t pid)
{
    char path[HST_PROC_PATH_SIZE];
    snprintf(path, sizeof(path), "/proc/%d/status", pid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    map->owner = geteuid();
    if (fd >= 0) {
        hst_read_lines(fd, take_status_line, map);
        close(fd);
    }
    map->inner_pid = map->inner_pid ?: pid;
}

static int open_map(struct hst_jit_map *map, pid_t pid, struct stat *status)
{
    char root[HST_PROC_PATH_SIZE];
    char path[HST_PROC_PATH_SIZE + 32];
    if (!map->inner_pid)
        learn_identity(map, pid);
    hst_host_proc_path(root, pid, "root");
    snprintf(path, sizeof(path), "%s/tmp/perf-%d.map", root, map->inner_pid);
    int fd = hst_open_regular_file(path, O_NOFOLLOW, status);
    if (fd < 0 && map->inner_pid == pid && access(root, F_OK) < 0) /* It has ended. */
        fd = hst_open_regular_file(path + strlen(root), O_NOFOLLOW, status);
    if (fd >= 0 && status->st_uid != map->owner && status->st_uid != 0) {
        close(fd);
        return -1;
    }
    return fd;
}

static uint64_t hash_bytes_before(int fd, int64_t offset)
{
    char bytes[128];
    int64_t start = HST_MAX(offset - (int64_t)sizeof(bytes), 0);
    ssize_t size = pread(fd, bytes, (size_t)(offset - start), start);
    return hst_hash(bytes, (size_t)HST_MAX(size, 0));
}

struct reading {
    struct hst_listing *listing;
    size_t max_bytes;
};

static void settle(struct hst_listing *listing)
{
    if (!hst_listing_settle(listing))
        hst_listing_free(listing);
}

/* "7f3a10 1c0 name with spaces". Java writes 0x before both numbers. */
static bool take_line(void *context, char *line)
{
    const struct reading *reading = context;
    uint64_t start = strtoull(line, &line, 16);
    uint64_t size = *line == ' ' ? strtoull(line, &line, 16) : 0;
    if (!size || size > UINT32_MAX || *line != ' ' || !*(line = hst_trim(line)))
        return true;
    if (hst_listing_bytes(reading->listing) > reading->max_bytes) {
        settle(reading->listing);
        if (hst_listing_bytes(reading->listing) > reading->max_bytes / 4 * 3)
            hst_listing_free(reading->listing);
    }
    if (!hst_listing_add(reading->listing, start, (uint32_t)size, line))
        hst_listing_free(reading->listing); /* No name is better than one that was replaced. */
    return true;
}

void hst_jit_map_update(struct hst_jit_map *map, pid_t pid, size_t max_bytes)
{
    struct stat status;
    map->read_ns = hst_monotonic_ns();
    int fd = open_map(map, pid, &status);
    if (fd < 0)
        return;
    if (status.st_ino != map->inode || hash_bytes_before(fd, map->offset) != map->last_bytes_hash) {
        hst_listing_free(&map->listing);
        map->inode = status.st_ino;
        map->offset = 0;
    }
    if (lseek(fd, map->offset, SEEK_SET) >= 0)
        map->offset += hst_read_lines(fd, take_line, &(struct reading){&map->listing, max_bytes});
    map->last_bytes_hash = hash_bytes_before(fd, map->offset);
    close(fd);
    settle(&map->listing);
}

void hst_jit_map_free(struct hst_jit_map *map)
{
    hst_listing_free(&map->listing);
    *map = (struct hst_jit_map){0};
}
