#include "store/file/connection.h"

#include "store/base/numbers.h"
#include "store/file/paths.h"
#include "store/file/schema.h"

#include <endian.h>
#include <stdio.h>

struct hst_store *hst_store_new(char *path)
{
    struct hst_store *store = path ? calloc(1, sizeof(*store)) : NULL;
    if (!store) {
        free(path);
        return NULL;
    }
    store->path = path;
    store->lock_fd = store->claim_fd = -1;
    return store;
}

int hst_check_path_length(const char *path, struct hst_error *err)
{
    const sqlite3_vfs *system = sqlite3_vfs_find(NULL);
    if (!system)
        return hst_fail_memory(err);
    size_t most = (size_t)system->mxPathname - strlen("-journal");
    if (strlen(path) > most)
        return hst_fail(err, HST_EACCESS, "the path %.80s... is over SQLite's limit of %zu bytes",
                        path, most);
    return 0;
}

void hst_store_connect(struct hst_store *store, const char *name, int flags)
{
    int rc = sqlite3_open_v2(name, &store->db, flags | SQLITE_OPEN_NOMUTEX, NULL);
    if (rc != SQLITE_OK) {
        hst_store_fail_sqlite(store, rc);
        return;
    }
    sqlite3_extended_result_codes(store->db, 1);
    /* A file from elsewhere can hold an endless view, or a trigger, under a name that we use. */
    sqlite3_db_config(store->db, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    sqlite3_db_config(store->db, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    sqlite3_db_config(store->db, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    sqlite3_db_config(store->db, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    hst_script(store, "PRAGMA cell_size_check = ON");
    /* Closing would checkpoint outside our lock. */
    sqlite3_db_config(store->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    /* Without its side files, a store cannot be read by one who may not write its folder. */
    int persist = 1;
    sqlite3_file_control(store->db, "main", SQLITE_FCNTL_PERSIST_WAL, &persist);
    store->identity.file = hst_file_identity(store->path);
}

void hst_store_disconnect(struct hst_store *store)
{
    hst_store_drop_statements(store);
    sqlite3_close(store->db);
    store->db = NULL;
    store->is_set_up = store->is_guarded = false;
}

void hst_store_refuse_foreign(struct hst_store *store)
{
    enum { HEADER_BYTES = 100, WRITE_VERSION_AT = 18, WITHOUT_WAL = 1, APPLICATION_ID_AT = 68 };
    sqlite3_file *file = NULL;
    if (store->failure.code)
        return;
    sqlite3_file_control(store->db, "main", SQLITE_FCNTL_FILE_POINTER, &file);
    if (!file || !file->pMethods)
        return;

    /* A new store is empty until its first page is written, which already says whose it is. */
    bool was_empty = hst_file_size(store->path) == 0;
    uint8_t header[HEADER_BYTES];
    int rc = file->pMethods->xRead(file, header, sizeof(header), 0);
    if (rc != SQLITE_OK && rc != SQLITE_IOERR_SHORT_READ) {
        hst_store_fail_sqlite(store, rc);
        return;
    }
    store->was_sealed = header[WRITE_VERSION_AT] == WITHOUT_WAL;
    uint32_t application;
    memcpy(&application, header + APPLICATION_ID_AT, sizeof(application));
    bool is_rolled_back = rc == SQLITE_IOERR_SHORT_READ && hst_file_size(store->path) == 0;
    if (!was_empty && !is_rolled_back &&
        (memcmp(header, "SQLite format 3", 16) != 0 || be32toh(application) != HST_APPLICATION_ID))
        hst_schema_fail_foreign(store);
}

void hst_store_read_id(struct hst_store *store)
{
    for (sqlite3_stmt *row = hst_query(store, "SELECT id FROM store_settings LIMIT 1");
         hst_next(store, row);)
        snprintf(store->identity.id, sizeof(store->identity.id), "%s", hst_column_text(row, 0));
}

void hst_store_close(struct hst_store *store)
{
    if (!store)
        return;
    hst_store_disconnect(store);
    free(store->path);
    free(store);
}

const char *hst_store_path(const struct hst_store *store)
{
    return store->path;
}

const struct hst_store_identity *hst_store_identity(const struct hst_store *store)
{
    return &store->identity;
}

bool hst_sqlite_is_held_in_child(void)
{
    static const int globals[] = {SQLITE_MUTEX_STATIC_MAIN, SQLITE_MUTEX_STATIC_MEM,
                                  SQLITE_MUTEX_STATIC_OPEN, SQLITE_MUTEX_STATIC_PRNG,
                                  SQLITE_MUTEX_STATIC_LRU,  SQLITE_MUTEX_STATIC_PMEM,
                                  SQLITE_MUTEX_STATIC_VFS1};
    for (size_t i = 0; i < HST_LENGTH(globals); i++) {
        sqlite3_mutex *mutex = sqlite3_mutex_alloc(globals[i]);
        if (sqlite3_mutex_try(mutex) != SQLITE_OK)
            return true;
        sqlite3_mutex_leave(mutex);
    }
    return false;
}
