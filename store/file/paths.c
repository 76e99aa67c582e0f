#include "store/file/paths.h"

#include "store/base/numbers.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

/* WAL mode shares memory between its processes, which these cannot do. */
static const struct {
    uint32_t magic;
    const char *name;
} network_filesystems[] = {
    {0x6969, "NFS"},      {0x517b, "SMB"},        {0xff534d42, "CIFS"}, {0xfe534d42, "SMB"},
    {0x00c36400, "Ceph"}, {0x0bd00bd0, "Lustre"}, {0x47504653, "GPFS"}, {0x5346414f, "AFS"},
    {0x6b414653, "AFS"},  {0x19830326, "BeeGFS"}, {0x01161970, "GFS2"}, {0x7461636f, "OCFS2"},
};

struct hst_side_path hst_side_path(const char *path, const char *suffix)
{
    struct hst_side_path side;
    snprintf(side.text, sizeof(side.text), "%s%s", path, suffix);
    return side;
}

int64_t hst_file_size(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? status.st_size : 0;
}

struct hst_file_identity hst_file_identity(const char *path)
{
    struct hst_file_identity identity = {0};
    struct statx extended;
    struct stat plain;
    if (statx(AT_FDCWD, path, 0, STATX_INO | STATX_BTIME, &extended) == 0) {
        identity.inode = extended.stx_ino;
        if (extended.stx_mask & STATX_BTIME)
            identity.birth_ns = hst_saturate((hst_int128)extended.stx_btime.tv_sec * HST_SECOND +
                                             extended.stx_btime.tv_nsec);
    } else if (stat(path, &plain) == 0) { /* Old seccomp profiles deny statx. */
        identity.inode = plain.st_ino;
    }
    return identity;
}

struct hst_file_identity hst_side_identity(const char *path, const char *suffix)
{
    return hst_file_identity(hst_side_path(path, suffix).text);
}

struct hst_file_identity hst_store_folder_identity(const char *store_path)
{
    struct hst_side_path copy = hst_side_path(store_path, "");
    return hst_file_identity(dirname(copy.text));
}

bool hst_same_file(struct hst_file_identity a, struct hst_file_identity b)
{
    return a.inode && a.inode == b.inode &&
           (a.birth_ns == b.birth_ns || !a.birth_ns || !b.birth_ns);
}

int hst_store_resolve_path(const char *path, char **out, struct hst_error *err)
{
    char resolved[PATH_MAX];
    if (realpath(path, resolved))
        return (*out = strdup(resolved)) ? 0 : hst_fail_memory(err);
    if (errno != ENOENT)
        return hst_fail_errno(err, "cannot use %s", path);

    struct hst_side_path copy = hst_side_path(path, "");
    const char *folder = dirname(copy.text);
    const char *slash = strrchr(path, '/');
    if (!realpath(folder, resolved) || (slash && !slash[1]))
        return hst_fail(err, HST_EACCESS, "cannot create %s: its folder does not exist", path);
    char *joined;
    if (asprintf(&joined, "%s/%s", resolved[1] ? resolved : "", slash ? slash + 1 : path) < 0)
        return hst_fail_memory(err);
    *out = joined;
    return 0;
}

/* SQLite would only say that the database is read-only. Our own are put right later. */
static int check_side_files(const char *path, struct hst_error *err)
{
    static const char *const suffixes[] = {"-wal", "-shm"};
    for (size_t i = 0; i < HST_LENGTH(suffixes); i++) {
        struct hst_side_path side = hst_side_path(path, suffixes[i]);
        struct stat status;
        if (stat(side.text, &status) == 0 && status.st_uid != geteuid() &&
            faccessat(AT_FDCWD, side.text, W_OK, AT_EACCESS) < 0)
            return hst_fail(err, HST_EACCESS,
                            "cannot write %s, which is another user's; give it the group and the "
                            "mode of the store",
                            side.text);
    }
    return 0;
}

int hst_check_writable_place(const char *path, struct hst_error *err)
{
    struct hst_side_path copy = hst_side_path(path, "");
    const char *folder = dirname(copy.text);
    struct statfs filesystem;
    if (statfs(folder, &filesystem) < 0)
        return hst_fail_errno(err, "cannot use the folder of %s", path);
    for (size_t i = 0; i < HST_LENGTH(network_filesystems); i++)
        if ((uint32_t)filesystem.f_type == network_filesystems[i].magic)
            return hst_fail(
                err, HST_EACCESS,
                "%s is on a network filesystem (%s), where SQLite cannot share a file "
                "safely; set HINDSTAT_DB to a local path, and copy the store from there",
                path, network_filesystems[i].name);

    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (exists && !S_ISREG(status.st_mode))
        return hst_fail(err, HST_EACCESS, "%s is not a regular file; name the store's own file",
                        path);
    if (faccessat(AT_FDCWD, exists ? path : folder, W_OK, AT_EACCESS) < 0)
        return hst_fail_errno(err, "cannot %s %s", exists ? "write" : "create", path);
    return exists ? check_side_files(path, err) : 0;
}
