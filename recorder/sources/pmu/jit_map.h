/* The functions that a JIT compiler lists for perf, in /tmp/perf-PID.map. */
#pragma once

#include "recorder/sources/pmu/listing.h"

#include <sys/types.h>

/* All zeros has read nothing. */
struct hst_jit_map {
    struct hst_listing listing;
    int64_t read_ns; /* When the file was last looked at, by the monotonic clock. */
    pid_t inner_pid; /* As the process knows itself. 0 until that is learnt. */
    uid_t owner;

    /* These tell a file that has grown from one that was written anew. */
    int64_t offset;
    uint64_t inode, last_bytes_hash;
};

/* Takes in the lines that the process has added. Past `max_bytes` it forgets the earlier ones. */
void hst_jit_map_update(struct hst_jit_map *map, pid_t pid, size_t max_bytes);
void hst_jit_map_free(struct hst_jit_map *map);
