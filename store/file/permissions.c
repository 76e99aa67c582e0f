#include "store/file/permissions.h"

#include "store/base/numbers.h"
#include "store/file/paths.h"

#include <fcntl.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#define ACL "system.posix_acl_access"

mode_t hst_mode_for_another_group(mode_t mode)
{
    return mode & (S_IRWXU | S_IRWXO | (mode & S_IRWXO) << 3);
}

/* It opens no descriptor, whose closing would drop the locks of another thread's connection. */
void hst_store_create_file(const char *path, mode_t mode)
{
    mknod(path, S_IFREG | mode, 0); /* If it fails, SQLite tries, and says why. */
}

/* By name, for the same reason. No link is followed. */
void hst_store_match_side_file(const char *store_path, const char *side_path)
{
    struct stat store;
    struct stat side;
    if (stat(store_path, &store) < 0 || lstat(side_path, &side) < 0 || !S_ISREG(side.st_mode) ||
        side.st_nlink != 1 || side.st_uid != geteuid())
        return;
    uid_t owner = side.st_uid == 0 ? store.st_uid : side.st_uid;
    bool has_group = (side.st_uid == owner && side.st_gid == store.st_gid) ||
                     lchown(side_path, owner, store.st_gid) == 0;
    mode_t mode =
        (has_group ? store.st_mode : hst_mode_for_another_group(store.st_mode)) & DEFFILEMODE;
    if ((side.st_mode & ACCESSPERMS) != mode)
        fchmodat(AT_FDCWD, side_path, mode, AT_SYMLINK_NOFOLLOW);
}

void hst_store_match_side_files(const char *store_path)
{
    static const char *const suffixes[] = {"-wal", "-shm", "-lock"};
    for (size_t i = 0; i < HST_LENGTH(suffixes); i++)
        hst_store_match_side_file(store_path, hst_side_path(store_path, suffixes[i]).text);
}

void hst_take_over_permissions(int fd, const char *replaced, mode_t most)
{
    struct stat old;
    if (stat(replaced, &old) < 0)
        return;
    bool has_group = fchown(fd, old.st_uid, old.st_gid) == 0 || fchown(fd, -1U, old.st_gid) == 0;
    /* Where there is an ACL, the group's bits are only its mask. */
    char acl[4096];
    ssize_t size = getxattr(replaced, ACL, acl, sizeof(acl));
    if (size > 0)
        has_group &= fsetxattr(fd, ACL, acl, (size_t)size, 0) == 0;
    else
        fremovexattr(fd, ACL);
    fchmod(fd, (has_group ? old.st_mode : hst_mode_for_another_group(old.st_mode)) & most &
                   ACCESSPERMS);
}
