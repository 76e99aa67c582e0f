#include "query/stores/store_paths.h"

#include "query/stores/servers.h"
#include "store/base/text.h"
#include "store/file/sniff.h"
#include "store/fleet/address.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FOLDER_DEPTH_MAX = 4 };

static int add_path(struct hst_task *task, const char *path)
{
    char resolved[PATH_MAX];
    const char *kept = hst_arena_text(&task->arena, realpath(path, resolved) ? resolved : path);
    if (!kept)
        return hst_fail_memory(&task->err);
    hst_array_each (known, &task->catalog.paths)
        if (strcmp(*known, kept) == 0)
            return 0;
    return hst_array_push(&task->catalog.paths, kept) ? 0 : hst_fail_memory(&task->err);
}

static int add_file_if_store(struct hst_task *task, const char *path)
{
    enum hst_file_sort sort = hst_sniff_file(path);
    if (sort == HST_STORE_FILE || sort == HST_LATER_STORE_FILE)
        return add_path(task, path);
    if (sort == HST_OTHER_DATABASE || hst_ends_with(path, ".db"))
        hst_note(task, "left out %s: %s", path,
                 access(path, R_OK) < 0 ? strerror(errno) : "it is not a hindstat store");
    return 0;
}

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

static int add_folder(struct hst_task *task, const char *folder, /* NOLINT(misc-no-recursion) */
                      int depth)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, is_visible, versionsort);
    if (count < 0 && !depth)
        return hst_fail_errno(&task->err, "cannot read the folder %s", folder);
    if (count < 0) {
        hst_note(task, "left out %s: %s", folder, strerror(errno));
        return 0;
    }
    int rc = 0;
    for (int i = 0; i < count; i++) {
        const char *path =
            hst_arena_printf(&task->arena, "%s%s%s", folder, hst_ends_with(folder, "/") ? "" : "/",
                             entries[i]->d_name);
        struct stat status;
        free(entries[i]);
        if (rc < 0 || !path || stat(path, &status) < 0)
            continue;
        if (S_ISREG(status.st_mode))
            rc = add_file_if_store(task, path);
        else if (S_ISDIR(status.st_mode) && depth < FOLDER_DEPTH_MAX)
            rc = add_folder(task, path, depth + 1);
    }
    free(entries);
    return rc;
}

int hst_add_stores(struct hst_task *task, const char *path)
{
    struct stat status;
    if (hst_is_server_url(path))
        return hst_add_server(task, path);
    if (stat(path, &status) == 0)
        return S_ISDIR(status.st_mode) ? add_folder(task, path, 0) : add_path(task, path);
    if (strstr(path, "://"))
        return hst_fail(&task->err, HST_EINVAL,
                        "-d takes a file, a folder or clickhouse://HOST:PORT/DATABASE");
    if (errno != ENOENT)
        return hst_fail_errno(&task->err, "cannot read %s", path);
    return hst_fail(&task->err, HST_EACCESS, "there is no store at %s%s", path,
                    hst_store_was_named(task) || path != task->config.db
                        ? ""
                        : "; name one with -d or HINDSTAT_DB");
}

bool hst_store_was_named(const struct hst_task *task)
{
    struct hst_error ignored;
    const char *origin = task->config.origins[hst_setting_find("db", &ignored) - hst_settings];
    return hst_option_value(task, "db") || strcmp(origin, "default") != 0;
}

int hst_load_settings(struct hst_task *task, const char *file)
{
    struct hst_config *config = &task->config;
    const char *named = hst_option_value(task, "db");
    if (named && !*named)
        return hst_fail(&task->err, HST_EINVAL, "-d needs a path");
    const char *url = named ?: getenv("HINDSTAT_DB");
    if (url && hst_is_server_url(url))
        return hst_add_server(task, url);
    if (named && setenv("HINDSTAT_DB", named, 1) < 0)
        return hst_fail_memory(&task->err);
    return hst_config_load(NULL, file, config, &task->err);
}

/* What -d 'stores/%n.db' wrote is found by the same words. The settings hold the last -d. */
static const char *as_writers_read_it(const struct hst_task *task, const char *path)
{
    bool is_expanded = path == hst_option_value(task, "db") && access(path, F_OK) < 0 &&
                       strstr(path, "%n") && access(task->config.db, F_OK) == 0;
    return is_expanded ? task->config.db : path;
}

int hst_find_stores(struct hst_task *task)
{
    const char *url = hst_option_value(task, "db") ?: getenv("HINDSTAT_DB");
    int rc = hst_load_settings(task, NULL);
    if (url && hst_is_server_url(url))
        return rc;
    if (!hst_option_value(task, "db"))
        return rc < 0 ? rc : hst_add_stores(task, task->config.db);
    if (rc < 0) { /* A bad setting need not stop a report on a store that was named. */
        hst_note(task, "warning: %s", task->err.message);
        snprintf(task->config.live_dir, PATH_MAX, "%s", getenv("HINDSTAT_LIVE_DIR") ?: "");
    }
    size_t at = 0;
    rc = 0;
    for (const char *path; rc == 0 && (path = hst_option_next(task, "db", &at));)
        rc = hst_add_stores(task, as_writers_read_it(task, path));
    return rc;
}
