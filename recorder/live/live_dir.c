#include "recorder/live/live_dir.h"

#include "recorder/base/proc.h"
#include "recorder/config/config.h"
#include "store/base/system.h"
#include "store/base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_private(int fd, uid_t owner)
{
    struct stat status;
    return fstat(fd, &status) == 0 && status.st_uid == owner &&
           !(status.st_mode & (S_IWGRP | S_IWOTH));
}

static int open_folder(int parent, const char *name, bool create, int flags)
{
    if (create && mkdirat(parent, name, 0700) == 0) /* A umask of 0177 would shut us out. */
        fchmodat(parent, name, 0700, AT_SYMLINK_NOFOLLOW);
    return hst_off_streams(openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC | flags));
}

static int fail_not_private(const char *path, struct hst_error *err)
{
    return hst_fail(err, HST_EACCESS,
                    "the live folder %s is not trusted, as another user controls it; remove it, "
                    "or set HINDSTAT_LIVE_DIR",
                    path);
}

/* With "/" or "/." after it, a link would be followed before it could be looked at. */
static void trim_path(char *path)
{
    for (size_t size = strlen(path);
         size > 1 && (hst_ends_with(path, "/") || hst_ends_with(path, "/."));)
        path[--size] = '\0';
}

int hst_live_dir_open(const char *path, uid_t owner, bool create, struct hst_live_dir *out,
                      struct hst_error *err)
{
    out->owner = owner;
    out->fd = -1;
    char trimmed[PATH_MAX];
    snprintf(trimmed, sizeof(trimmed), "%s", path);
    trim_path(trimmed);
    memcpy(out->path, trimmed, sizeof(trimmed));
    path = trimmed;
    struct stat status;
    bool exists = lstat(path, &status) == 0;
    if (exists && status.st_uid != owner && status.st_uid != 0)
        return fail_not_private(path, err);
    int fd =
        open_folder(AT_FDCWD, path, create, exists && S_ISLNK(status.st_mode) ? 0 : O_NOFOLLOW);

    if (fd >= 0 && !is_private(fd, owner)) {
        char name[32];
        snprintf(name, sizeof(name), HST_PRIVATE_FOLDER, owner);
        snprintf(out->path, sizeof(out->path), "%.*s/%s", PATH_MAX - 40, path, name);
        int shared = fd;
        fd = open_folder(shared, name, create, O_NOFOLLOW);
        int reason = errno;
        close(shared);
        errno = reason;
    }
    if (fd < 0)
        return hst_fail_errno(err, "cannot use the live folder %s", out->path);
    if (!is_private(fd, owner)) {
        close(fd);
        return fail_not_private(out->path, err);
    }
    out->fd = fd;
    return 0;
}

void hst_live_dir_close(struct hst_live_dir *dir)
{
    if (dir->fd >= 0)
        close(dir->fd);
    dir->fd = -1;
}

bool hst_segment_lock_as_owner(int fd)
{
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    return fcntl(fd, F_OFD_SETLK, &lock) == 0;
}

/* In doubt it lives, since recovering a live run would count it twice. */
static bool has_owner(int fd)
{
    struct flock lock = {.l_type = F_RDLCK, .l_whence = SEEK_SET};
    return fcntl(fd, F_OFD_GETLK, &lock) < 0 || lock.l_type != F_UNLCK;
}

static bool map_segment(struct hst_found_segment *segment)
{
    int fd =
        openat(segment->dir->fd, segment->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return false;
    /* An owner locks before it writes. So a file that had bytes, and then no lock, is dead. */
    struct stat status;
    bool usable = fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
                  status.st_uid == segment->dir->owner && status.st_nlink == 1;
    if (usable) {
        segment->modified_ns = status.st_mtim.tv_sec * HST_SECOND + status.st_mtim.tv_nsec;
        bool is_being_made = !status.st_size && hst_wall_ns() - segment->modified_ns < HST_MINUTE;
        segment->is_alive = has_owner(fd) || is_being_made;
        usable = fstat(fd, &status) == 0; /* It may have grown before its owner died. */
    }
    if (usable && status.st_size) {
        segment->view.size = (size_t)HST_MIN(status.st_size, (off_t)UINT32_MAX);
        segment->view.header = mmap(NULL, segment->view.size, PROT_READ, MAP_SHARED, fd, 0);
        usable = segment->view.header != MAP_FAILED;
    }
    close(fd);
    return usable;
}

static int visit_segment(const struct hst_live_dir *dir, const char *name,
                         int (*visit)(struct hst_found_segment *segment, void *context),
                         void *context)
{
    struct hst_found_segment segment = {.dir = dir, .name = name};
    if (!hst_ends_with(name, HST_SEGMENT_SUFFIX) || !map_segment(&segment))
        return 0;
    const struct hst_segment_header *header = segment.view.header;
    segment.is_sound = hst_view_is_sound(&segment.view);
    segment.is_other_version = segment.view.size >= offsetof(struct hst_segment_header, checksum) &&
                               header->magic == HST_SEGMENT_MAGIC &&
                               header->version != HST_SEGMENT_VERSION;
    int rc = visit(&segment, context);
    if (segment.view.size)
        munmap(segment.view.header, segment.view.size);
    return rc;
}

int hst_live_dir_each(const struct hst_live_dir *dir,
                      int (*visit)(struct hst_found_segment *segment, void *context), void *context)
{
    int fd = openat(dir->fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = fd >= 0 ? fdopendir(fd) : NULL;
    if (!listing) {
        if (fd >= 0)
            close(fd);
        return 0;
    }
    int rc = 0;
    for (const struct dirent *entry; rc == 0 && (entry = readdir(listing));)
        rc = visit_segment(dir, entry->d_name, visit, context);
    closedir(listing);
    return rc;
}

bool hst_found_segment_exists(const struct hst_found_segment *segment)
{
    return faccessat(segment->dir->fd, segment->name, F_OK, 0) == 0;
}

void hst_found_segment_remove(const struct hst_found_segment *segment)
{
    unlinkat(segment->dir->fd, segment->name, 0);
}

void hst_process_identify(pid_t pid, struct hst_process_identity *out)
{
    *out = (struct hst_process_identity){.pid = pid ? pid : getpid()};
    struct stat namespace;
    if (stat("/proc/self/ns/pid", &namespace) == 0)
        out->pid_namespace = namespace.st_ino;
    struct hst_proc_stat status;
    if (hst_proc_read_stat(pid, &status))
        out->start_ticks = (uint64_t)status.fields[HST_STAT_START_TICKS];
    hst_read_small_file("/proc/sys/kernel/random/boot_id", out->boot_id, sizeof(out->boot_id));
}
