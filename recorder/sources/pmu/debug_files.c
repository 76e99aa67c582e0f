#include "recorder/sources/pmu/debug_files.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

bool hst_debug_place(const struct hst_debug_clues *clues, size_t number, char path[PATH_MAX])
{
    const char *name = basename(clues->path);
    int folder_length = (int)(name - clues->path);
    const char *link = clues->link[0] ? clues->link : name;
    const char *ending = clues->link[0] ? "" : ".debug";
    int length;
    if (number == 0)
        length = snprintf(path, PATH_MAX, "%s%s/.build-id/%.2s/%s.debug", clues->root,
                          clues->folder, clues->build_id, clues->build_id + 2);
    else
        length = snprintf(path, PATH_MAX, "%s%s%.*s%s%s%s", clues->root,
                          number == 3 ? clues->folder : "", folder_length, clues->path,
                          number == 2 ? ".debug/" : "", link, ending);
    if (length >= PATH_MAX)
        path[0] = '\0';
    return number <= 3;
}

/* O_PATH touches nothing. What it found is then opened by descriptor. */
int hst_open_regular_file(const char *path, int more_flags, struct stat *status)
{
    int handle = open(path, O_PATH | O_CLOEXEC | more_flags);
    if (handle < 0)
        return -1;
    int fd = -1;
    if (fstat(handle, status) == 0 && S_ISREG(status->st_mode)) {
        char by_descriptor[48];
        snprintf(by_descriptor, sizeof(by_descriptor), "/proc/thread-self/fd/%d", handle);
        fd = open(by_descriptor, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    }
    close(handle);
    return fd;
}
