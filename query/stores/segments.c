#include "query/stores/segments.h"

#include "recorder/live/clock.h"
#include "recorder/live/harvest.h"
#include "store/base/text.h"

#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

struct search {
    struct hst_task *task;
    int (*visit)(struct hst_found_segment *segment, void *context);
    void *context;
    HST_ARRAY(struct stat) seen_folders;
    int rc;
};

static void search_folder(struct search *search, const char *path, uid_t owner)
{
    struct hst_live_dir dir;
    struct hst_error ignored;
    struct stat status;
    if (search->rc < 0 || !*path || hst_live_dir_open(path, owner, false, &dir, &ignored) < 0)
        return;
    bool is_new = fstat(dir.fd, &status) == 0;
    hst_array_each (seen, &search->seen_folders)
        is_new = is_new && (seen->st_dev != status.st_dev || seen->st_ino != status.st_ino);
    if (is_new)
        search->rc = hst_array_push(&search->seen_folders, status)
                         ? hst_live_dir_each(&dir, search->visit, search->context)
                         : hst_fail_memory(&search->task->err);
    hst_live_dir_close(&dir);
}

static void search_for_store(struct search *search, const char *folder, const char *store)
{
    struct stat status;
    search_folder(search, folder, geteuid());
    if (geteuid() == 0 && stat(store, &status) == 0 && status.st_uid != 0)
        search_folder(search, folder, status.st_uid);
}

static void search_for_all_users(struct search *search, const char *own_default)
{
    char pattern[PATH_MAX];
    snprintf(pattern, sizeof(pattern), "%.*s[0-9]*", (int)strlen(own_default) - 1, own_default);
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *path = found.gl_pathv[i];
        search_folder(search, path, (uid_t)strtoul(strrchr(path, '-') + 1, NULL, 10));
    }
    globfree(&found);
}

int hst_each_segment(struct hst_task *task, bool of_all_users,
                     int (*visit)(struct hst_found_segment *segment, void *context), void *context)
{
    struct search search = {.task = task, .visit = visit, .context = context};
    const struct hst_catalog *catalog = &task->catalog;
    char own_default[PATH_MAX];
    hst_live_dir_default(own_default);
    search_folder(&search, task->config.live_dir, geteuid());
    if (catalog->paths.count)
        search_folder(&search, own_default, geteuid());
    if (of_all_users && geteuid() == 0 && strcmp(task->config.live_dir, own_default) == 0)
        search_for_all_users(&search, own_default);
    hst_array_each (stored, &catalog->runs)
        for (const struct hst_stored_run *copy = *stored; copy; copy = copy->next_copy)
            if (copy->run.state == HST_RUNNING && copy->run.live_dir)
                search_for_store(&search, copy->run.live_dir, catalog->paths.items[copy->store]);
    hst_array_free(&search.seen_folders);
    return search.rc;
}

/* Of a damaged segment, only the file's name says whose it was. */
static const char *store_of_run_named(const struct hst_catalog *catalog, const char *file_name)
{
    hst_array_each (stored, &catalog->runs)
        if ((*stored)->run.state == HST_RUNNING && hst_starts_with(file_name, (*stored)->run.id))
            return catalog->paths.items[(*stored)->store];
    return NULL;
}

const char *hst_store_of_segment(const struct hst_task *task,
                                 const struct hst_found_segment *segment)
{
    if (!segment->is_sound)
        return store_of_run_named(&task->catalog, segment->name);
    const struct hst_segment_header *header = segment->view.header;
    hst_array_each (path, &task->catalog.paths)
        if (header->store.file.inode ? hst_same_file(header->store.file, hst_file_identity(*path))
                                     : strcmp(header->facts.store_path, *path) == 0)
            return *path;
    return NULL;
}

int hst_read_live_segment(const struct hst_found_segment *segment, struct hst_snapshot *out,
                          struct hst_error *err)
{
    enum { TRIES = 8 };
    const struct hst_segment_header *header = segment->view.header;
    for (int try = 1;; try++) {
        int64_t sequence = HST_ACQUIRE(header->committed_sequence);
        int64_t period = HST_ACQUIRE(header->committed_period);
        struct hst_harvest harvest;
        hst_harvest_start(&harvest, segment->view, HST_OWNER_LIVE, period, sequence);
        int rc = hst_harvest_other(&harvest, segment->dir->path,
                                   hst_clock_read(header->facts.clock_multiplier), out);
        hst_harvest_free(&harvest);
        if (rc < 0)
            return hst_fail_memory(err);
        /* A commit in between zeroes what was being read. */
        if (try == TRIES || HST_ACQUIRE(header->committed_period) == period)
            return 0;
        hst_snapshot_free(out);
    }
}
