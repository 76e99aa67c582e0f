/* Where the symbols of a stripped file may be, and how to open a path that somebody else chose. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/stat.h>

#define HST_DEBUG_FOLDER "/usr/lib/debug"

struct hst_debug_clues {
    const char *root;     /* Put before each path: "", or "/proc/7/root". */
    const char *folder;   /* Laid out as HST_DEBUG_FOLDER is. */
    const char *path;     /* Of the stripped file. */
    const char *build_id; /* Of at least two digits. */
    const char *link;     /* The name in its .gnu_debuglink, or "". */
};

/* Gives the places to try, by number from 0. False after the last. Check the build id found. */
bool hst_debug_place(const struct hst_debug_clues *clues, size_t number, char path[PATH_MAX]);
/* A descriptor for reading, or -1. It opens no device, and waits for no FIFO. */
int hst_open_regular_file(const char *path, int more_flags, struct stat *status);
