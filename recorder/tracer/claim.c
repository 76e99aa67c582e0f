#include "recorder/tracer/claim.h"

#include "store/file/permissions.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

struct claim_path {
    char text[PATH_MAX + 32];
};

static struct claim_path claim_path(const char *store_path, const char *run_id)
{
    struct claim_path path;
    /* An id that was read from a store must not lead out of its folder. */
    snprintf(path.text, sizeof(path.text), "%s-trace-%.*s", store_path, (int)strcspn(run_id, "/"),
             run_id);
    return path;
}

int hst_claim_take(const char *store_path, const char *run_id, int *fd, struct hst_error *err)
{
    struct claim_path path = claim_path(store_path, run_id);
    struct hst_file_identity store = hst_file_identity(store_path);
    *fd = hst_off_streams(open(path.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (*fd < 0 || flock(*fd, LOCK_EX | LOCK_NB) < 0 ||
        write(*fd, &store, sizeof(store)) != sizeof(store))
        return hst_fail_errno(err, "cannot make %s", path.text);
    hst_store_match_side_file(store_path, path.text);
    return 0;
}

void hst_claim_remove(const char *store_path, const char *run_id)
{
    unlink(claim_path(store_path, run_id).text);
}

enum hst_claim hst_claim_look(const char *store_path, const char *run_id)
{
    int fd =
        open(claim_path(store_path, run_id).text, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return HST_CLAIM_MISSING;
    enum hst_claim claim = HST_CLAIM_MISSING;
    struct hst_file_identity named;
    if (read(fd, &named, sizeof(named)) == sizeof(named) &&
        hst_same_file(named, hst_file_identity(store_path)))
        claim = flock(fd, LOCK_SH | LOCK_NB) == 0 ? HST_CLAIM_ABANDONED : HST_CLAIM_HELD;
    close(fd);
    return claim;
}

static int end_run(struct hst_store *store, const char *run_id, struct hst_error *err)
{
    struct hst_progress stored;
    int rc = hst_store_progress(store, run_id, &stored, err);
    if (rc < 0 || stored.sequence <= 0 || stored.sequence == INT64_MAX)
        return rc;
    struct hst_snapshot end = {.sequence = stored.sequence + 1, .run.state = HST_DIED};
    snprintf(end.run.id, sizeof(end.run.id), "%s", run_id);
    hst_store_want_checkpoint(store);
    return hst_store_add(store, &end, err);
}

int hst_claim_settle(const char *store_path, const char *run_id, int64_t wait_ns,
                     struct hst_error *err)
{
    struct hst_store *store = NULL;
    int rc = hst_store_open_writer(store_path, &(struct hst_writer_options){0}, &store, err);
    if (rc == 0 && (rc = hst_store_begin(store, wait_ns, err)) == 0)
        rc = hst_store_end(store, end_run(store, run_id, err), err);
    hst_store_close(store);
    if (rc == 0)
        hst_claim_remove(store_path, run_id);
    return rc;
}
