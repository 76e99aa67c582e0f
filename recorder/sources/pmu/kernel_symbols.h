/* The functions of the running kernel, of its modules and of BPF programs. */
#pragma once

#include "recorder/sources/pmu/listing.h"
#include "recorder/sources/pmu/symbols.h"
#include "store/model/snapshot.h"

/* All zeros has read nothing. */
struct hst_kernel_symbols {
    struct hst_listing listing;
    int64_t read_again_ns;
    char build_id[2 * HST_BUILD_ID_BYTES_MAX + 1];
};

/* Replaces what it has with a file in the format of /proc/kallsyms. */
void hst_kernel_symbols_read(struct hst_kernel_symbols *kernel, const char *path);
/* Reads /proc/kallsyms when it must. The texts go to `arena`, or are left empty. */
struct hst_frame hst_kernel_describe(struct hst_kernel_symbols *kernel, uint64_t address,
                                     struct hst_arena *arena);
