#include "recorder/sources/pmu/names/kinds.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

struct hst_folder hst_folder_list(const char *format, ...)
{
    char path[PATH_MAX];
    va_list args;
    va_start(args, format);
    vsnprintf(path, sizeof(path), format, args);
    va_end(args);
    struct hst_folder folder = {0};
    folder.count = scandir(path, &folder.entries, is_visible, versionsort);
    return folder.count < 0 ? (struct hst_folder){0} : folder;
}

void hst_folder_free(struct hst_folder *folder)
{
    for (int i = 0; i < folder->count; i++)
        free(folder->entries[i]);
    free(folder->entries);
    *folder = (struct hst_folder){0};
}
