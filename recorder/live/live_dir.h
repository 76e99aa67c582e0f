/*
 * The folder of live segments, and other processes' segments in it.
 *
 * (1) Segments lie only in a folder that no other user can write. If the folder that was named is
 *     shared, such as a volume, they lie in a private one inside it.
 * (2) All that follows goes through the folder's descriptor, and follows no link.
 * (3) An owner holds an OFD lock on its segment. That, and never the pid, says that it lives.
 */
#pragma once

#include "recorder/live/view.h"

#include <sys/types.h>

#define HST_SEGMENT_SUFFIX ".segment"

struct hst_live_dir {
    int fd;
    uid_t owner;
    char path[PATH_MAX];
};

/* A segment of any process, mapped for reading. */
struct hst_found_segment {
    const struct hst_live_dir *dir;
    const char *name;
    struct hst_view view; /* Its size may be 0. */
    bool is_sound, is_alive;
    bool is_other_version;
    int64_t modified_ns;
};

/*
 * Opens the place where `owner` keeps segments, given the configured folder. With `create` it is
 * made if it is missing, and the owner must be this process's user.
 */
int hst_live_dir_open(const char *path, uid_t owner, bool create, struct hst_live_dir *out,
                      struct hst_error *err);
void hst_live_dir_close(struct hst_live_dir *dir);

/* Stops at the first visit that fails, and returns its code. */
int hst_live_dir_each(const struct hst_live_dir *dir,
                      int (*visit)(struct hst_found_segment *segment, void *context),
                      void *context);
bool hst_found_segment_exists(const struct hst_found_segment *segment);
void hst_found_segment_remove(const struct hst_found_segment *segment);

/* For an owner: takes the lock of (3). */
bool hst_segment_lock_as_owner(int fd);
/* Reads who a process is, where 0 is this one. With no /proc, only the pid is filled. */
void hst_process_identify(pid_t pid, struct hst_process_identity *out);
