/* A window of the chosen runs, merged into a private store that is sealed and then put in place. */
#include "query/formats/export/export.h"
#include "query/output/spelling.h"
#include "query/stores/hints.h"
#include "query/stores/store_paths.h"
#include "query/stores/stores.h"
#include "query/stores/whole_runs.h"
#include "store/compact/compact.h"
#include "store/copy/seal.h"
#include "store/file/paths.h"
#include "store/file/permissions.h"
#include "store/file/sniff.h"

#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

/* Only an earlier export, which has no WAL, may be replaced among databases. */
static int check_destination(struct hst_task *task, const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return 0;
    if (!S_ISREG(status.st_mode))
        return hst_fail(&task->err, HST_EINVAL, "%s is not a regular file", path);
    hst_array_each (source, &task->catalog.paths)
        if (hst_same_file(hst_file_identity(*source), hst_file_identity(path)))
            return hst_fail(&task->err, HST_EINVAL, "%s is one of the stores that are read", path);
    hst_catalog_release(&task->catalog);
    if (hst_sniff_file(path) != HST_OTHER_FILE && !hst_is_sealed_store(path))
        return hst_fail(&task->err, HST_EINVAL, "%s is a database, and is not overwritten", path);
    return access(path, W_OK) < 0 ? hst_fail_errno(&task->err, "cannot write %s", path) : 0;
}

static int copy_runs(struct hst_task *task, struct hst_store *target, int64_t *runs)
{
    const struct hst_merge_window window = {task->filter.since_ns, task->filter.until_ns};
    bool is_whole = window.since_ns == INT64_MIN && window.until_ns == INT64_MAX;
    struct hst_merge *merge = NULL;
    int rc = hst_merge_start(target, &merge, &task->err);
    hst_array_each (run, &task->catalog.runs) {
        const struct hst_stored_run *copy = hst_run_passes(task, *run) ? *run : NULL;
        for (; rc == 0 && copy; copy = copy->next_copy) {
            struct hst_store *source;
            struct hst_merge_outcome outcome = {0};
            if ((rc = hst_catalog_store(&task->catalog, copy->store, &source, &task->err)) == 0)
                rc = hst_merge_run(merge, source, copy->run.id, is_whole ? NULL : &window, &outcome,
                                   &task->err);
            *runs += outcome.verdict == HST_MERGE_NEW;
            if (rc == 0)
                hst_note_left_out(task, copy, outcome.verdict);
        }
    }
    hst_catalog_release(&task->catalog);
    return hst_merge_finish(merge, rc, &task->err);
}

static int build(struct hst_task *task, const char *path, int64_t *runs)
{
    struct hst_policy policy = {0};
    struct hst_store *store = NULL;
    struct hst_writer_options writing = {.create = true, .is_private = true};
    hst_store_create_file(path, hst_joint_mode(task));
    int rc = hst_joint_policy(task, &policy);
    if (rc == 0)
        rc = hst_store_open_writer(path, &writing, &store, &task->err);
    if (rc == 0)
        rc = hst_store_set_policy(store, &policy, &task->err);
    if (rc == 0)
        rc = copy_runs(task, store, runs);
    if (rc == 0 && *runs)
        rc = hst_store_seal(store, hst_option_value(task, "flat"), &task->err);
    hst_store_close(store);
    return rc;
}

static int put_in_place(struct hst_task *task, const char *draft, const char *path)
{
    int fd = open(draft, O_RDONLY | O_CLOEXEC);
    if (fd >= 0)
        hst_take_over_permissions(fd, path, hst_joint_mode(task));
    int rc = fd < 0 || fsync(fd) < 0 || rename(draft, path) < 0
                 ? hst_fail_errno(&task->err, "cannot write %s", path)
                 : 0;
    if (fd >= 0)
        close(fd);
    return rc;
}

static int write_beside(struct hst_task *task, const char *path)
{
    static const char *const suffixes[] = {"", "-wal", "-shm", "-lock", "-journal"};
    struct hst_side_path copy = hst_side_path(path, "");
    struct hst_side_path folder = hst_side_path(dirname(copy.text), "/.hindstat-XXXXXX");
    if (!mkdtemp(folder.text))
        return hst_fail_errno(&task->err, "cannot write %s", path);
    struct hst_side_path draft = hst_side_path(folder.text, "/export.db");
    int64_t runs = 0;
    int rc = build(task, draft.text, &runs);
    if (rc == 0)
        rc = runs ? put_in_place(task, draft.text, path) : hst_explain_no_data(task, "such runs");
    for (size_t i = 0; i < HST_LENGTH(suffixes); i++)
        unlink(hst_side_path(draft.text, suffixes[i]).text);
    rmdir(folder.text);
    if (rc == 0 && runs)
        hst_note(task, "wrote %lld run%s to %s: %s", (long long)runs, hst_plural(runs), path,
                 hst_format_size((double)hst_file_size(path)).text);
    return rc;
}

static int write_sqlite(struct hst_task *task, const char *named)
{
    char *path = NULL;
    int rc = hst_require_whole_runs(task, "the format sqlite takes");
    if (rc == 0)
        rc = check_destination(task, named);
    if (rc == 0)
        rc = hst_store_resolve_path(named, &path, &task->err);
    if (rc == 0)
        rc = write_beside(task, path);
    free(path);
    return rc;
}

const struct hst_exporter hst_exporter_sqlite = {
    .name = "sqlite",
    .endings = ".db .sqlite .sqlite3",
    .options = "flat",
    .write_file = write_sqlite,
};
