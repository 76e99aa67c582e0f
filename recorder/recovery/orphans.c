/*
 * Keeping a crash loop from filling the live folder, without ever removing a segment that its store
 * could still take.
 *
 * (1) A segment whose store was deleted or replaced is an orphan. Only a recorder with the same
 *     path in the same folder can tell, since others may see different files. It keeps the latest.
 * (2) Any other segment goes a week after the death, if its store is not to be seen.
 *     One of another version is left for the release that can read it.
 * (3) While too many wait for a store that cannot be written, new runs do without a file.
 */
#include "recorder/recovery/recovery.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum { ORPHANS_KEPT = 4 };
#define ABANDONED_NS (7 * HST_DAY)
#define WAITING_BYTES_MAX ((uint64_t)HST_GIB)

struct orphan {
    int64_t modified_ns;
    char name[64];
};

struct survey {
    const char *store_path;
    struct hst_file_identity folder;
    HST_ARRAY(struct orphan) orphans;
    uint64_t waiting_bytes;
};

static bool has_our_path(const struct survey *survey, const struct hst_found_segment *segment)
{
    if (!segment->is_sound)
        return false;
    const struct hst_segment_facts *facts = &segment->view.header->facts;
    return strcmp(facts->store_path, survey->store_path) == 0 &&
           hst_same_file(facts->store_folder, survey->folder);
}

static bool lacks_its_store(const struct hst_found_segment *segment)
{
    if (!segment->is_sound)
        return true;
    const struct hst_segment_header *header = segment->view.header;
    struct hst_file_identity now = hst_file_identity(header->facts.store_path);
    return header->store.file.inode ? !hst_same_file(header->store.file, now) : !now.inode;
}

static int prune_one(struct hst_found_segment *segment, void *context)
{
    struct survey *survey = context;
    if (segment->is_alive || segment->is_other_version || !lacks_its_store(segment))
        return 0;
    /* With no magic number, its owner died while making it, and it holds nothing. */
    bool is_unfinished = segment->view.size < sizeof(uint64_t) || !segment->view.header->magic;
    int64_t age_ns = hst_wall_ns() - segment->modified_ns;
    struct orphan orphan = {.modified_ns = segment->modified_ns};
    snprintf(orphan.name, sizeof(orphan.name), "%s", segment->name);
    if (is_unfinished || age_ns > ABANDONED_NS)
        hst_found_segment_remove(segment);
    else if (has_our_path(survey, segment))
        (void)hst_array_push(&survey->orphans, orphan);
    return 0;
}

static int compare_latest_first(const void *left, const void *right)
{
    const struct orphan *a = left;
    const struct orphan *b = right;
    return HST_COMPARE(b->modified_ns, a->modified_ns);
}

void hst_recovery_prune(const struct hst_live_dir *dir, const char *store_path)
{
    struct survey survey = {.store_path = store_path,
                            .folder = hst_store_folder_identity(store_path)};
    hst_live_dir_each(dir, prune_one, &survey);
    hst_array_sort(&survey.orphans, compare_latest_first);
    for (size_t i = ORPHANS_KEPT; i < survey.orphans.count; i++)
        unlinkat(dir->fd, survey.orphans.items[i].name, 0);
    hst_array_free(&survey.orphans);
}

static int add_waiting(struct hst_found_segment *segment, void *context)
{
    struct survey *survey = context;
    /* A run that reached the store is no sign of trouble: the one that starts will recover it. */
    if (!segment->is_alive && has_our_path(survey, segment) &&
        !segment->view.header->committed_sequence)
        survey->waiting_bytes += segment->view.size;
    return 0;
}

bool hst_recovery_is_backed_up(const char *live_dir, const char *store_path)
{
    struct hst_live_dir dir;
    struct hst_error ignored;
    if (hst_live_dir_open(live_dir, geteuid(), false, &dir, &ignored) < 0)
        return false;
    struct survey survey = {.store_path = store_path,
                            .folder = hst_store_folder_identity(store_path)};
    hst_live_dir_each(&dir, add_waiting, &survey);
    uint64_t most = WAITING_BYTES_MAX;
    struct statvfs filesystem;
    if (fstatvfs(dir.fd, &filesystem) == 0 && filesystem.f_blocks)
        most = HST_MIN(most, (uint64_t)filesystem.f_blocks * filesystem.f_frsize / 2);
    hst_live_dir_close(&dir);
    return survey.waiting_bytes > most;
}
