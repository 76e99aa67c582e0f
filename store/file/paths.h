/* The files that make up a store. For use inside store/ alone. */
#pragma once

#include "store/file/store.h"

#include <limits.h>

struct hst_side_path {
    char text[PATH_MAX + 8];
};

/* The store's path with "-wal", "-shm", "-journal" or "-lock" after it. */
struct hst_side_path hst_side_path(const char *path, const char *suffix);
struct hst_file_identity hst_side_identity(const char *path, const char *suffix);
/* 0 if there is no such file. */
int64_t hst_file_size(const char *path);
/* Fails, with the remedy, if the store could not be written where it is. */
int hst_check_writable_place(const char *path, struct hst_error *err);
