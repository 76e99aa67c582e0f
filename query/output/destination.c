#include "query/output/destination.h"

#include "store/base/system.h"
#include "store/base/text.h"
#include "store/file/permissions.h"
#include "store/file/sniff.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A file with no name leaves nothing behind at a Ctrl-C. It is named later, through /proc. */
static int open_unnamed(const char *path, mode_t mode)
{
    char folder[PATH_MAX];
    snprintf(folder, sizeof(folder), "%s", path);
    return access("/proc/self/fd", X_OK) == 0
               ? open(dirname(folder), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode)
               : -1;
}

static bool give_name(const struct hst_destination *destination)
{
    char link[32];
    snprintf(link, sizeof(link), "/proc/self/fd/%d", fileno(destination->stream));
    return linkat(AT_FDCWD, link, AT_FDCWD, destination->partial_path, AT_SYMLINK_FOLLOW) == 0;
}

static FILE *open_partial(struct hst_destination *out, bool replaces)
{
    mode_t mode = replaces ? 0600 : HST_FILE_MODE;
    char id[HST_ID_LENGTH + 1];
    hst_random_id(id);
    snprintf(out->partial_path, sizeof(out->partial_path), "%s.part-%.8s", out->path, id);
    int fd = open_unnamed(out->path, mode);
    out->is_unnamed = fd >= 0;
    if (fd < 0)
        fd = open(out->partial_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0) {
        out->partial_path[0] = '\0';
        return NULL;
    }
    hst_take_over_permissions(fd, out->path, ACCESSPERMS);
    FILE *stream = fdopen(fd, "w");
    if (!stream) {
        close(fd);
        unlink(out->partial_path);
    }
    return stream;
}

int hst_destination_open(const char *path, struct hst_destination *out, struct hst_error *err)
{
    *out = (struct hst_destination){.stream = stdout, .path = "standard output"};
    if (!path || strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0)
        return 0;
    if (!realpath(path, out->path))
        snprintf(out->path, sizeof(out->path), "%s", path);
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (exists && S_ISREG(status.st_mode) && hst_sniff_file(path) != HST_OTHER_FILE)
        return hst_fail(err, HST_EINVAL, "%s is a database, and is not overwritten", path);
    if (exists && access(path, W_OK) < 0)
        return hst_fail_errno(err, "cannot write %s", path);

    bool is_replaced = !exists || S_ISREG(status.st_mode);
    out->stream = is_replaced ? open_partial(out, exists) : NULL;
    /* A pipe, a device, or a file in a folder that we may not write. */
    if (!out->stream && exists && (!is_replaced || errno == EACCES))
        out->stream = fopen(path, "we");
    return out->stream ? 0 : hst_fail_errno(err, "cannot write %s", path);
}

int hst_destination_close(struct hst_destination *destination, int rc, struct hst_error *err)
{
    FILE *stream = destination->stream;
    bool is_whole = fflush(stream) == 0 && !ferror(stream);
    if (rc == 0 && is_whole && destination->is_unnamed)
        is_whole = give_name(destination);
    if (stream != stdout)
        is_whole &= fclose(stream) == 0;
    const char *partial = destination->partial_path;
    if (rc == 0 && (!is_whole || (*partial && rename(partial, destination->path) < 0)))
        rc = hst_fail_errno(err, "cannot write %s", destination->path);
    if (rc < 0 && *partial)
        unlink(partial);
    return rc;
}
