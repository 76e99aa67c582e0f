/* Opening a store to read it. A reader takes no lock of ours, and never changes the file. */
#include "store/base/bytes.h"
#include "store/base/numbers.h"
#include "store/file/connection.h"
#include "store/file/paths.h"
#include "store/file/permissions.h"
#include "store/file/schema.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { BUSY_WAIT_MS = 5000 };

/* Starts the read transaction that lasts until the store is closed. Returns the version. */
static int64_t start_reading(struct hst_store *store, const char *name, int flags)
{
    hst_store_connect(store, name, SQLITE_OPEN_READONLY | flags);
    hst_store_refuse_foreign(store);
    if (store->failure.code)
        return 0;
    sqlite3_busy_timeout(store->db, BUSY_WAIT_MS);
    hst_script(store, "BEGIN");
    return hst_schema_check(store, false);
}

/*
 * The first writer to connect empties the index of the WAL, and then fills it. In between, a reader
 * who may not write the index gets an error that SQLite's timeout does not cover.
 */
static int64_t start_reading_patiently(struct hst_store *store)
{
    int64_t deadline_ns = hst_monotonic_ns() + BUSY_WAIT_MS * HST_MS;
    for (;;) {
        int64_t version = start_reading(store, store->path, 0);
        if (store->failure.code != HST_EACCESS ||
            sqlite3_extended_errcode(store->db) != SQLITE_READONLY_RECOVERY ||
            hst_monotonic_ns() >= deadline_ns)
            return version;
        hst_store_disconnect(store);
        store->failure.code = 0;
        hst_sleep_ns(2 * HST_MS);
    }
}

/* For a file whose side files are missing and cannot be made, as on read-only media. */
static int64_t start_reading_immutable(struct hst_store *store)
{
    struct hst_buffer uri = {0};
    hst_buffer_add_text(&uri, "file:");
    for (const char *at = store->path; *at; at++)
        hst_buffer_printf(&uri, strchr("?#%", *at) ? "%%%02x" : "%c", *at);
    hst_buffer_add_text(&uri, "?immutable=1");
    const char *name = hst_buffer_text(&uri);

    int64_t version = 0;
    hst_store_disconnect(store);
    store->failure.code = 0;
    if (uri.failed)
        hst_store_fail_memory(store);
    else
        version = start_reading(store, name, SQLITE_OPEN_URI);
    hst_buffer_free(&uri);
    return version;
}

static int64_t start_reading_somehow(struct hst_store *store, uid_t owner)
{
    struct hst_side_path wal = hst_side_path(store->path, "-wal");
    bool would_make_wal = owner != geteuid() && access(wal.text, F_OK) < 0;
    /* Another program is changing a sealed copy, or was. `immutable` would show half of that. */
    bool has_journal = hst_file_size(hst_side_path(store->path, "-journal").text);
    /* Side files that we made could not be written by the store's owner. */
    if (would_make_wal && !has_journal && faccessat(AT_FDCWD, store->path, W_OK, AT_EACCESS) < 0)
        return start_reading_immutable(store);
    int64_t version = start_reading_patiently(store);
    if (would_make_wal && !store->failure.code)
        hst_store_match_side_files(store->path);
    if (store->failure.code == HST_EACCESS &&
        sqlite3_extended_errcode(store->db) == SQLITE_READONLY_ROLLBACK)
        hst_error_set(&store->failure, HST_EACCESS, "%s", HST_HALF_CHANGED_MESSAGE);
    /* With content in the WAL, `immutable` would silently give old data. */
    return store->failure.code == HST_EACCESS && !has_journal && !hst_file_size(wal.text)
               ? start_reading_immutable(store)
               : version;
}

/* Swaps an old or empty store for a temporary copy in the latest format. */
static void migrate_copy(struct hst_store *store, int64_t version)
{
    hst_store_drop_statements(store);
    sqlite3 *original = store->db;
    hst_store_connect(store, "", SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE);
    if (!store->failure.code) {
        sqlite3_backup *backup = sqlite3_backup_init(store->db, "main", original, "main");
        int rc = backup ? sqlite3_backup_step(backup, -1) : sqlite3_errcode(store->db);
        sqlite3_backup_finish(backup);
        if (rc != SQLITE_DONE)
            hst_store_fail_sqlite(store, rc);
    }
    sqlite3_close(original);
    hst_schema_migrate(store, version);
}

int hst_store_open_reader(const char *path, struct hst_store **out, struct hst_error *err)
{
    char resolved[PATH_MAX];
    struct stat status;
    if (!realpath(path, resolved) || stat(resolved, &status) < 0)
        return hst_fail_errno(err, "cannot open the store %s", path);
    if (!S_ISREG(status.st_mode))
        return hst_fail(err, HST_EFORMAT, "%s is not a regular file", path);
    if (hst_check_path_length(resolved, err) < 0)
        return hst_error_code(err);
    struct hst_store *store = hst_store_new(strdup(resolved));
    if (!store)
        return hst_fail_memory(err);

    int64_t version = start_reading_somehow(store, status.st_uid);
    if (!store->failure.code && version < hst_schema_latest())
        migrate_copy(store, version);
    hst_store_read_id(store);

    int rc = hst_store_status(store, err);
    if (rc < 0)
        hst_store_close(store);
    else
        *out = store;
    return rc;
}
