/* Opening a store to write it, and the transactions on it. The rules are in store.h. */
#include "store/base/numbers.h"
#include "store/file/connection.h"
#include "store/file/lock.h"
#include "store/file/paths.h"
#include "store/file/permissions.h"
#include "store/file/schema.h"
#include "store/file/shares.h"

enum { BUSY_WAIT_MS = 10 }; /* For programs that do not take our lock. */

static void connect_writer(struct hst_store *store)
{
    int create = store->options.create ? SQLITE_OPEN_CREATE : 0;
    if (create)
        hst_store_create_file(store->path, HST_FILE_MODE);
    hst_store_connect(store, store->path, SQLITE_OPEN_READWRITE | create);
    hst_store_refuse_foreign(store);
}

int hst_store_open_writer(const char *path, const struct hst_writer_options *options,
                          struct hst_store **out, struct hst_error *err)
{
    char *resolved;
    int rc = hst_store_resolve_path(path, &resolved, err);
    if (rc < 0)
        return rc;
    struct hst_store *store = hst_store_new(resolved);
    if (!store)
        return hst_fail_memory(err);
    store->options = *options;

    rc = hst_check_path_length(store->path, err);
    if (rc == 0 && !options->is_private)
        rc = hst_check_writable_place(store->path, err);
    if (rc == 0) {
        connect_writer(store);
        rc = hst_store_status(store, err);
    }
    if (rc < 0)
        hst_store_close(store);
    else
        *out = store;
    return rc;
}

/* As the WAL hook, this also turns SQLite's own checkpoints off. */
static int note_wal_pages(void *context, sqlite3 *db, const char *name, int pages)
{
    (void)db, (void)name;
    ((struct hst_store *)context)->wal_pages = pages;
    return SQLITE_OK;
}

/* It never waits for readers, and a failure leaves the data in the WAL. */
static void checkpoint_as(struct hst_store *store, int mode)
{
    sqlite3_busy_timeout(store->db, 0);
    sqlite3_wal_checkpoint_v2(store->db, "main", mode, NULL, NULL);
    sqlite3_busy_timeout(store->db, BUSY_WAIT_MS);
    store->wal_pages = 0;
    store->wants_checkpoint = false;
}

static void checkpoint(struct hst_store *store)
{
    checkpoint_as(store, SQLITE_CHECKPOINT_TRUNCATE);
}

/*
 * Writing over the old WAL is cheaper than growing a new one. But one that is not truncated starts
 * again only while a connection stays open, and ours close at each fork. So it is kept only while
 * it does start again, and is of the usual size.
 */
static void checkpoint_when_due(struct hst_store *store)
{
    int64_t due_bytes = hst_checkpoint_bytes(store->max_bytes);
    int64_t bytes = (int64_t)store->wal_pages * HST_PAGE_BYTES;
    if (store->wants_checkpoint || bytes >= due_bytes + due_bytes / 4)
        checkpoint(store);
    else if (bytes >= due_bytes)
        checkpoint_as(store, SQLITE_CHECKPOINT_PASSIVE);
}

static void switch_to_wal(struct hst_store *store)
{
    bool is_wal = false;
    for (sqlite3_stmt *row = hst_query(store, "PRAGMA journal_mode = WAL"); hst_next(store, row);)
        is_wal = strcmp(hst_column_text(row, 0), "wal") == 0;
    if (!is_wal && !store->failure.code)
        hst_error_set(&store->failure, HST_EACCESS, "its filesystem does not allow WAL mode");
}

/*
 * The second takes effect as it is prepared. Running it too would commit a first page that does not
 * yet say whose it is, and others would refuse the file as foreign.
 */
static void shape_new_file(struct hst_store *store)
{
    hst_script(store, "PRAGMA page_size = 16384");
    hst_query(store, "PRAGMA auto_vacuum = INCREMENTAL");
}

/* Those of `export --flat` would go stale, and keep what is forgotten. */
static void drop_flat_tables(struct hst_store *store)
{
    if (hst_run_sql(store, "SELECT 1 FROM sqlite_schema WHERE name = 'period_percentiles'").present)
        hst_script(store, "DROP TABLE IF EXISTS trace_events; DROP TABLE IF EXISTS percentiles;"
                          "DROP TABLE period_percentiles");
}

/* The schema is made before the switch to WAL, so the header of the file itself says it is ours. */
static void set_up(struct hst_store *store)
{
    if (store->failure.code)
        return;
    hst_store_remove_stale_wal(store);
    hst_store_match_side_files(store->path); /* The store's mode may have been changed. */
    sqlite3_busy_timeout(store->db, BUSY_WAIT_MS);
    sqlite3_wal_hook(store->db, note_wal_pages, store);
    int64_t version = hst_schema_check(store, true);
    hst_script(store, "PRAGMA synchronous = NORMAL; PRAGMA secure_delete = OFF;"
                      "PRAGMA cache_size = -1024; PRAGMA journal_size_limit = 8388608");
    if (store->options.is_private)
        hst_script(store, "PRAGMA synchronous = OFF");
    /* Once the file has a page, or is in WAL mode, these are silently ignored. */
    if (version == 0) {
        shape_new_file(store);
        hst_script(store, "BEGIN IMMEDIATE");
        hst_schema_migrate(store, 0);
        hst_script(store, "COMMIT");
    }
    switch_to_wal(store);
    drop_flat_tables(store);
    hst_store_read_id(store);
    store->is_set_up = !store->failure.code;
    if (store->is_set_up) {
        hst_store_note_wal(store);
        hst_store_match_side_files(store->path); /* SQLite gives new ones our own group. */
    }
}

/*
 * SQLite goes on writing to files that were deleted or replaced, where nobody will look. A WAL that
 * has lost its name, or whose database has, is first emptied into that database, so that what was
 * committed stays. That would do harm if the database has moved on without it.
 */
static void leave_if_replaced(struct hst_store *store)
{
    if (!store->db)
        return;
    bool has_file = hst_same_file(store->identity.file, hst_file_identity(store->path));
    if (!store->is_set_up) {
        if (!has_file)
            hst_store_disconnect(store);
        return;
    }
    bool has_wal = hst_same_file(store->wal, hst_side_identity(store->path, "-wal"));
    bool has_index = hst_same_file(store->wal_index, hst_side_identity(store->path, "-shm"));
    bool was_emptied = has_file && hst_file_size(store->path) == 0;
    if (has_file && has_wal && has_index && !was_emptied)
        return;
    if ((!has_file || !has_wal) && !was_emptied && !hst_store_wal_is_superseded(store))
        checkpoint(store);
    hst_store_disconnect(store);
}

/*
 * The version is read inside each transaction, as a later release may have migrated the store, or
 * an older backup may have been restored into it. In WAL mode, a migration that is killed leaves
 * nothing that a reader would have to roll back.
 */
static void begin_in_latest_format(struct hst_store *store)
{
    hst_run_sql(store, "BEGIN IMMEDIATE");
    int64_t version = hst_schema_check(store, true);
    if (version > 0 && version < hst_schema_latest()) {
        hst_schema_migrate(store, version);
        hst_script(store, "COMMIT; BEGIN IMMEDIATE");
        hst_schema_check(store, true);
    }
}

static int try_to_begin(struct hst_store *store, int64_t wait_ns, struct hst_error *err)
{
    hst_store_lock(store, wait_ns);
    if (!store->failure.code) {
        leave_if_replaced(store);
        if (!store->db)
            connect_writer(store);
        if (!store->is_set_up)
            set_up(store);
        begin_in_latest_format(store);
        store->max_bytes = hst_run_sql(store, "SELECT max_bytes FROM store_settings").value;
    }
    int rc = hst_store_status(store, err);
    return rc < 0 ? hst_store_end(store, rc, err) : 0;
}

/*
 * SQLite may be busy although we have our lock: another program writes, or a reader is making the
 * index of the WAL anew. Its own timeout would not do, as the switch to WAL ignores it.
 * Another try is made only if the wait has room for that timeout.
 */
int hst_store_begin(struct hst_store *store, int64_t wait_ns, struct hst_error *err)
{
    int64_t deadline_ns = hst_monotonic_ns() + wait_ns;
    int rc;
    while ((rc = try_to_begin(store, wait_ns, err)) == HST_EBUSY &&
           (wait_ns = deadline_ns - hst_monotonic_ns() - BUSY_WAIT_MS * HST_MS) > 0)
        hst_sleep_ns(2 * HST_MS);
    return rc;
}

int hst_store_end(struct hst_store *store, int rc, struct hst_error *err)
{
    if (rc == 0) {
        hst_run_sql(store, "COMMIT");
        rc = hst_store_status(store, err);
    }
    if (rc == 0)
        checkpoint_when_due(store);
    if (rc == HST_EIO && store->is_set_up) { /* An empty WAL may leave room for the next try. */
        sqlite3_exec(store->db, "ROLLBACK", NULL, NULL, NULL);
        checkpoint(store);
    }
    /* Closing rolls back, and needs no memory to do it. */
    if (rc < 0 && store->db && (rc != HST_EBUSY || !sqlite3_get_autocommit(store->db)))
        hst_store_disconnect(store);
    hst_store_unlock(store);
    return rc;
}

bool hst_store_was_sealed(const struct hst_store *store)
{
    return store->was_sealed;
}

void hst_store_want_checkpoint(struct hst_store *store)
{
    store->wants_checkpoint = true;
}
