/* Where data goes: standard output, or a file that is replaced only when the new one is whole. */
#pragma once

#include "store/base/error.h"

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>

struct hst_destination {
    FILE *stream;
    char path[PATH_MAX];
    char partial_path[PATH_MAX + 16]; /* "" if the stream goes straight to its place. */
    bool is_unnamed;                  /* The partial file gets that path only once it is whole. */
};

/* NULL and "-" are standard output. A SQLite database is never overwritten. */
int hst_destination_open(const char *path, struct hst_destination *out, struct hst_error *err);
/* Keeps what was written if `rc` is 0. Returns the first error. */
int hst_destination_close(struct hst_destination *destination, int rc, struct hst_error *err);
