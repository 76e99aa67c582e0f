#include "recorder/live/segment.h"

#include "recorder/live/clock.h"
#include "store/base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define SEGMENT_BYTES_MAX ((uint64_t)HST_GIB)
#define RESERVE_BYTES (256 * (uint64_t)HST_KIB)
#define GROWTH_UNIT (64 * (uint64_t)HST_KIB) /* The largest page size. */

static uint64_t round_up(uint64_t size, uint64_t unit)
{
    return (size + unit - 1) / unit * unit;
}

/* A host that closes descriptors it did not open may have put its own file at this number. */
static bool is_our_file(const struct hst_segment *segment, int fd, struct stat *status)
{
    return fstat(fd, status) == 0 && status->st_ino == segment->inode &&
           status->st_dev == segment->device;
}

static bool extend_file(const struct hst_segment *segment, uint64_t from, uint64_t to)
{
    /* Passing the limit would raise SIGXFSZ, and this may be one of the host's threads. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) < 0 || to > limit.rlim_cur)
        return false;
    struct stat status;
    if (!is_our_file(segment, segment->fd, &status))
        return false;
    int rc;
    while ((rc = posix_fallocate(segment->fd, (off_t)from, (off_t)(to - from))) == EINTR) {
    }
    return rc == 0;
}

static bool map_range(const struct hst_segment *segment, uint64_t from, uint64_t to, bool in_file)
{
    int flags = MAP_FIXED | MAP_POPULATE | (in_file ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS);
    return mmap((char *)segment->header + from, to - from, PROT_READ | PROT_WRITE, flags,
                in_file ? segment->fd : -1, in_file ? (off_t)from : 0) != MAP_FAILED;
}

/* Makes at least `wanted` bytes usable, and a reserve after them. */
static bool grow(struct hst_segment *segment, uint64_t wanted)
{
    int saved_errno = errno;
    pthread_mutex_lock(&segment->growing);
    uint64_t from = segment->ready;
    uint64_t to = HST_MIN(round_up(wanted + RESERVE_BYTES, GROWTH_UNIT), segment->reserved);
    if (from < wanted && wanted <= to) {
        bool was_in_file = segment->grows_in_file;
        segment->grows_in_file =
            was_in_file && extend_file(segment, from, to) && map_range(segment, from, to, true);
        if (segment->grows_in_file || map_range(segment, from, to, false))
            HST_RELEASE(segment->ready, to);
        if (from && was_in_file && !segment->grows_in_file)
            hst_tally(segment, HST_LOST_CRASH_SAFETY, 1);
    }
    bool is_enough = wanted <= segment->ready;
    pthread_mutex_unlock(&segment->growing);
    errno = saved_errno;
    return is_enough;
}

uint32_t hst_segment_allocate(struct hst_segment *segment, size_t size)
{
    uint64_t padded = round_up(size, HST_ALIGNMENT);
    for (uint64_t offset = HST_GET(segment->used);;) {
        uint64_t end = offset + padded;
        if (end > segment->reserved || (end > HST_ACQUIRE(segment->ready) && !grow(segment, end)))
            return 0;
        if (HST_SWAP_IF(segment->used, &offset, end))
            return (uint32_t)offset;
    }
}

uint32_t hst_segment_allocate_optional(struct hst_segment *segment, size_t size)
{
    bool has_room = HST_GET(segment->used) + size <= segment->reserved / 4 * 3;
    return has_room ? hst_segment_allocate(segment, size) : 0;
}

void *hst_segment_entry(struct hst_segment *segment, uint32_t pages[HST_PAGES], uint32_t index,
                        size_t entry_size)
{
    uint32_t *page = &pages[index / HST_PAGE_ENTRIES];
    if (!*page)
        HST_RELEASE(*page, hst_segment_allocate(segment, HST_PAGE_ENTRIES * entry_size));
    struct hst_view view = hst_segment_view(segment);
    return hst_view_entry(&view, pages, index, entry_size);
}

bool hst_segment_runs_low(const struct hst_segment *segment)
{
    uint64_t ready = HST_GET(segment->ready);
    return ready < segment->reserved && HST_GET(segment->used) + RESERVE_BYTES / 2 > ready;
}

void hst_segment_refill(struct hst_segment *segment)
{
    if (hst_segment_runs_low(segment))
        grow(segment, HST_GET(segment->ready) + 1);
}

void hst_segment_tend_file(struct hst_segment *segment)
{
    struct stat status;
    if (segment->has_vanished || !is_our_file(segment, segment->fd, &status))
        return;
    futimens(segment->fd, NULL);
    segment->has_vanished = !status.st_nlink;
    hst_tally(segment, HST_LOST_CRASH_SAFETY, segment->has_vanished);
}

/* The lock has a descriptor of its own: a mapping that a child inherits would keep it held. */
static bool create_file(struct hst_segment *segment, const char *live_dir)
{
    struct hst_error ignored; /* `hindstat doctor` gives the reason. */
    if (!live_dir || hst_live_dir_open(live_dir, geteuid(), true, &segment->dir, &ignored) < 0)
        return false;
    const int flags = O_RDWR | O_CLOEXEC | O_NOFOLLOW;
    segment->lock_fd =
        hst_off_streams(openat(segment->dir.fd, segment->name, flags | O_CREAT | O_EXCL, 0600));
    if (segment->lock_fd < 0 || !hst_segment_lock_as_owner(segment->lock_fd))
        return false;
    segment->fd = hst_off_streams(openat(segment->dir.fd, segment->name, flags));
    struct stat status;
    if (segment->fd < 0 || fstat(segment->fd, &status) < 0)
        return false;
    segment->inode = status.st_ino;
    segment->device = status.st_dev;
    return true;
}

/* Takes less than the most where the address space is limited. */
static bool reserve_addresses(struct hst_segment *segment)
{
    struct rlimit limit;
    bool is_limited = getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur / 8 < SEGMENT_BYTES_MAX;
    uint64_t size = is_limited ? round_up(limit.rlim_cur / 8, GROWTH_UNIT) : SEGMENT_BYTES_MAX;
    for (; size >= 4 * RESERVE_BYTES; size = round_up(size / 4, GROWTH_UNIT)) {
        void *base =
            mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (base != MAP_FAILED) {
            segment->header = base;
            segment->reserved = size;
            return true;
        }
    }
    return false;
}

static void write_header(struct hst_segment_header *header, const struct hst_segment_facts *facts)
{
    header->version = HST_SEGMENT_VERSION;
    memcpy(&header->facts, facts, sizeof(*facts));
    header->facts.start_wall_ns = hst_wall_ns();
    uint64_t now = hst_now();
    header->checksum = hst_facts_checksum(&header->facts);
    header->period_starts[0].time = header->last_seen.time = now;
    header->period_starts[0].time_wall_ns = header->facts.start_wall_ns;
    header->wall_offset_ns = header->facts.start_wall_ns - (int64_t)now;
    HST_RELEASE(header->magic, HST_SEGMENT_MAGIC);
}

int hst_segment_create(const char *live_dir, const struct hst_segment_facts *facts,
                       struct hst_segment **out, struct hst_error *err)
{
    struct hst_segment *segment = malloc(sizeof(*segment));
    if (!segment)
        return hst_fail_memory(err);
    *segment = (struct hst_segment){
        .used = round_up(sizeof(*segment->header), HST_ALIGNMENT),
        .growing = PTHREAD_MUTEX_INITIALIZER,
        .dir.fd = -1,
        .fd = -1,
        .lock_fd = -1,
        .users = 1,
    };
    snprintf(segment->name, sizeof(segment->name), "%s" HST_SEGMENT_SUFFIX, facts->run_id);
    segment->grows_in_file = create_file(segment, live_dir);
    bool is_mapped = reserve_addresses(segment) && grow(segment, segment->used);
    if (!is_mapped || !segment->grows_in_file) {
        hst_segment_unlink(segment);
        hst_segment_close_file(segment);
    }
    if (!is_mapped) {
        hst_segment_unuse(segment);
        return hst_fail(err, HST_ENOMEM, "cannot map the live segment: out of memory");
    }
    write_header(segment->header, facts);
    segment->start = segment->header->period_starts[0].time;
    hst_tally(segment, HST_LOST_CRASH_SAFETY, !segment->grows_in_file);
    *out = segment;
    return 0;
}

void hst_segment_unlink(struct hst_segment *segment)
{
    if (segment->lock_fd >= 0)
        unlinkat(segment->dir.fd, segment->name, 0);
}

void hst_segment_close_file(struct hst_segment *segment)
{
    int fds[] = {segment->fd, segment->lock_fd};
    HST_SET(segment->fd, -1);
    segment->lock_fd = -1;
    for (size_t i = 0; i < HST_LENGTH(fds); i++)
        if (fds[i] >= 0)
            close(fds[i]);
    hst_live_dir_close(&segment->dir);
}

void hst_segment_unuse(struct hst_segment *segment)
{
    if (!segment || --segment->users)
        return;
    if (segment->header)
        munmap(segment->header, segment->reserved);
    free(segment);
}
