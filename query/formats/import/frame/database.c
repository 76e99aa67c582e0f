/*
 * Opening a file that is a SQLite database. It is never changed, and what its schema defines is
 * never run. One that is packed or comes down a pipe is first copied beside the store.
 */
#include "query/formats/import/frame/frame.h"

#include "store/file/schema.h"

#include <endian.h>
#include <fcntl.h>
#include <sqlite3.h>
#include <unistd.h>

enum { JOURNAL_MODE_AT = 18, APPLICATION_ID_AT = 68 };

static bool is_store(const struct hst_input *input)
{
    uint32_t application = 0;
    if (input->end - input->at > APPLICATION_ID_AT)
        memcpy(&application, input->at + APPLICATION_ID_AT, sizeof(application));
    return be32toh(application) == HST_APPLICATION_ID;
}

/* What a writer left in the WAL is content too. Returns whether there is any. */
static bool take_in_wal(struct hst_import *import, const char *path)
{
    const char *wal_path = hst_arena_printf(&import->arena, "%s-wal", path);
    int fd = wal_path ? open(wal_path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    if (fd < 0)
        return 0;
    char data[1 << 16];
    bool has_content = false;
    for (ssize_t got; (got = read(fd, data, sizeof(data))) > 0; has_content = true)
        hst_fingerprint_add(&import->frame->input.fingerprint, data, (size_t)got);
    close(fd);
    return has_content;
}

/* Then a program is changing the file, or died while it did. */
static bool has_journal(struct hst_import *import, const char *path)
{
    const char *journal = hst_arena_printf(&import->arena, "%s-journal", path);
    return !journal || access(journal, F_OK) == 0;
}

static int fail_sqlite(struct hst_import *import, int code)
{
    if (sqlite3_extended_errcode(import->database) == SQLITE_READONLY_ROLLBACK)
        return hst_fail(import->err, HST_EFORMAT, "%s", HST_HALF_CHANGED_MESSAGE);
    return hst_fail(import->err, HST_EFORMAT, "SQLite cannot read it: %s%s",
                    sqlite3_errmsg(import->database),
                    code == SQLITE_CORRUPT ? "; it may have been cut short" : "");
}

/* `immutable` works on read-only media and leaves nothing, but sees no WAL, journal or growth. */
static int connect_to(struct hst_import *import, const char *path, bool is_immutable)
{
    struct hst_buffer uri = {0};
    hst_buffer_add_text(&uri, "file://");
    for (const char *at = path; *at; at++)
        hst_buffer_printf(&uri, strchr("?#%", *at) ? "%%%02x" : "%c", *at);
    hst_buffer_add_text(&uri, is_immutable ? "?immutable=1" : "");
    const char *name = hst_buffer_text(&uri);
    int flags = SQLITE_OPEN_READONLY | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX;
    int rc = uri.failed ? SQLITE_NOMEM : sqlite3_open_v2(name, &import->database, flags, NULL);
    hst_buffer_free(&uri);
    return rc == SQLITE_OK ? 0 : fail_sqlite(import, rc);
}

static int start_reading(struct hst_import *import)
{
    sqlite3 *db = import->database;
    sqlite3_db_config(db, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    sqlite3_db_config(db, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    sqlite3_db_config(db, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    sqlite3_db_config(db, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    int rc = sqlite3_exec(db, "PRAGMA cell_size_check = ON; BEGIN; SELECT 1 FROM sqlite_schema",
                          NULL, NULL, NULL);
    return rc == SQLITE_OK ? 0 : fail_sqlite(import, rc);
}

static int copy_input(struct hst_import *import, FILE *copy)
{
    struct hst_input *input = &import->frame->input;
    int rc = 0;
    do {
        fwrite(input->at, 1, (size_t)(input->end - input->at), copy);
        input->at = input->end;
    } while (!ferror(copy) && (rc = hst_input_more(input, "nothing", import->err)) > 0);
    /* In WAL mode, SQLite would make side files for it. */
    if (ferror(copy) || fflush(copy) != 0 || pwrite(fileno(copy), "\1\1", 2, JOURNAL_MODE_AT) < 0)
        return hst_fail_errno(import->err, "cannot copy it to %s", import->frame->plan->folder);
    return rc;
}

/* SQLite needs a name, but only while it opens the file. So a kill leaves nothing behind. */
static int connect_to_copy(struct hst_import *import)
{
    const char *folder = import->frame->plan->folder;
    char *path = hst_arena_printf(&import->arena, "%s/.hindstat-import-XXXXXX", folder);
    int fd = path ? mkostemp(path, O_CLOEXEC) : -1;
    FILE *copy = fd < 0 ? NULL : fdopen(fd, "w");
    if (!copy)
        return hst_fail_errno(import->err, "cannot make a temporary file in %s", folder);
    int rc = connect_to(import, path, false);
    unlink(path);
    if (rc == 0)
        rc = copy_input(import, copy);
    fclose(copy);
    return rc;
}

int hst_import_open_database(struct hst_import *import, const char *path)
{
    struct hst_input *input = &import->frame->input;
    if (is_store(input))
        return hst_fail(import->err, HST_EFORMAT, "it is a store; `hindstat merge` takes those");
    char resolved[PATH_MAX];
    bool is_in_place = input->source.fd != STDIN_FILENO && input->source.size &&
                       !input->source.is_gzip && realpath(path, resolved);
    int rc = is_in_place ? hst_input_finish(input, import->err) : connect_to_copy(import);
    if (rc == 0 && is_in_place)
        rc = connect_to(import, resolved,
                        !take_in_wal(import, resolved) && !has_journal(import, resolved));
    return rc < 0 ? rc : start_reading(import);
}
