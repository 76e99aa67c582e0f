/*
 * (1) The lock file is open only while it is locked, so a fork between commits inherits nothing,
 *     and one that was deleted is made again.
 * (2) The wait polls: a blocking lock could be bounded only with a signal.
 */
#include "store/file/lock.h"

#include "store/base/numbers.h"
#include "store/file/paths.h"
#include "store/file/permissions.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#define CLAIM_WAIT_NS (10 * HST_MINUTE)

struct pairing {
    struct hst_file_identity database, wal;
};

static int open_lock_file(const char *path)
{
    const int flags = O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
    int fd = hst_off_streams(open(path, O_RDWR | O_CREAT | flags, HST_FILE_MODE));
    /* Another user may have made it, and flock needs no right to write. */
    return fd < 0 && errno == EACCES && access(path, F_OK) == 0 ? open(path, O_RDONLY | flags) : fd;
}

void hst_store_lock(struct hst_store *store, int64_t wait_ns)
{
    struct hst_side_path path = hst_side_path(store->path, "-lock");
    __atomic_store_n(&store->lock_fd, open_lock_file(path.text), __ATOMIC_RELAXED);
    if (store->lock_fd < 0) {
        hst_error_set_errno(&store->failure, "cannot open its lock file");
        return;
    }
    int64_t deadline = hst_monotonic_ns() + wait_ns;
    for (int64_t pause = 100 * HST_US; flock(store->lock_fd, LOCK_EX | LOCK_NB) < 0;) {
        if (errno != EWOULDBLOCK) {
            hst_error_set_errno(&store->failure, "cannot lock it");
            return;
        }
        if (hst_monotonic_ns() >= deadline) {
            hst_error_set(&store->failure, HST_EBUSY, "another writer holds its lock");
            return;
        }
        hst_sleep_ns(pause);
        pause = HST_MIN(pause * 2, 2 * HST_MS);
    }
}

void hst_store_unlock(struct hst_store *store)
{
    int fd = store->lock_fd;
    if (fd < 0)
        return;
    flock(fd, LOCK_UN); /* Closing is not enough if a child has a copy of the descriptor. */
    __atomic_store_n(&store->lock_fd, -1, __ATOMIC_RELAXED);
    close(fd);
}

/* It is a lock on the first byte, which has no bearing on flock. */
int hst_store_claim(struct hst_store *store, struct hst_error *err)
{
    int fd = open_lock_file(hst_side_path(store->path, "-lock").text);
    int64_t deadline = hst_monotonic_ns() + CLAIM_WAIT_NS;
    struct flock claim = {.l_type = F_WRLCK, .l_len = 1};
    int rc = -1;
    while (fd >= 0 && (rc = fcntl(fd, F_OFD_SETLK, &claim)) < 0 && errno == EAGAIN &&
           hst_monotonic_ns() < deadline)
        hst_sleep_ns(5 * HST_MS);
    if (rc == 0) {
        store->claim_fd = fd;
        return 0;
    }
    rc = errno == EAGAIN
             ? hst_fail(err, HST_EBUSY, "%s: another command is changing it", store->path)
             : hst_fail_errno(err, "cannot lock %s", store->path);
    if (fd >= 0)
        close(fd);
    return rc;
}

void hst_store_unclaim(struct hst_store *store)
{
    if (store->claim_fd >= 0)
        close(store->claim_fd);
    store->claim_fd = -1;
}

bool hst_store_is_claimed_by_another(const struct hst_store *store)
{
    struct flock claim = {.l_type = F_WRLCK, .l_len = 1};
    return store->claim_fd < 0 && fcntl(store->lock_fd, F_OFD_GETLK, &claim) == 0 &&
           claim.l_type != F_UNLCK;
}

void hst_store_forget_in_child(struct hst_store *store)
{
    if (store && store->lock_fd >= 0)
        close(store->lock_fd);
}

void hst_store_note_wal(struct hst_store *store)
{
    store->wal = hst_side_identity(store->path, "-wal");
    store->wal_index = hst_side_identity(store->path, "-shm");
    struct pairing pairing = {store->identity.file, store->wal};
    if (pwrite(store->lock_fd, &pairing, sizeof(pairing), 0) < 0)
        return; /* Only this safeguard is lost. */
}

static bool read_pairing(const struct hst_store *store, struct pairing *noted)
{
    return pread(store->lock_fd, noted, sizeof(*noted), 0) == sizeof(*noted);
}

bool hst_store_wal_is_superseded(const struct hst_store *store)
{
    struct pairing noted;
    return read_pairing(store, &noted) && hst_same_file(noted.database, store->identity.file) &&
           !hst_same_file(noted.wal, store->wal);
}

void hst_store_remove_stale_wal(struct hst_store *store)
{
    struct hst_side_path wal = hst_side_path(store->path, "-wal");
    struct pairing noted;
    bool is_stale = read_pairing(store, &noted) &&
                    hst_same_file(noted.wal, hst_file_identity(wal.text)) &&
                    !hst_same_file(noted.database, store->identity.file);
    if (is_stale || hst_file_size(store->path) == 0) {
        unlink(wal.text);
        unlink(hst_side_path(store->path, "-shm").text);
    }
}
