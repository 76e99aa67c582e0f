/* The bytes of a file or a pipe, inflated if they are gzip. */
#pragma once

#include "query/bulk/ahead.h"

#include <sys/types.h>
#include <zlib.h>

struct hst_source {
    int fd;
    int64_t size;         /* Of a regular file, else 0. */
    _Atomic int64_t read; /* Of those bytes. */
    bool is_gzip;
    bool is_cut; /* It ended inside a gzip stream. */

    struct hst_ahead inflating; /* For a large gzip file. */
    struct hst_reader inflated;
    bool is_in_member;
    z_stream stream; /* Its input also holds the bytes that were read to find the magic number. */
    uint8_t packed[1 << 16];
};

/* Borrows `fd`. Close the source whether this fails or not. */
int hst_source_open(struct hst_source *source, int fd, struct hst_error *err);
/* As `read`: some bytes, 0 at the end, or an error code. */
ssize_t hst_source_read(struct hst_source *source, void *data, size_t size, struct hst_error *err);
void hst_source_close(struct hst_source *source);
