/*
 * What we use of MSPTI's interface, so that building needs no CANN. The numbers and layouts are
 * those of csrc/include in the repository Ascend/mspti: records are packed, then padded to 8 bytes.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { MSPTI_ANOTHER_SUBSCRIBER = 2, MSPTI_END_OF_BUFFER = 3 };

enum mspti_kind {
    MSPTI_MARKER = 1,
    MSPTI_KERNEL = 2,
    MSPTI_API = 3,
    MSPTI_MEMSET = 6,
    MSPTI_MEMCPY = 7,
    MSPTI_COMMUNICATION = 9,
    MSPTI_ACL_API = 10,
    MSPTI_NODE_API = 11,
    MSPTI_RUNTIME_API = 12,
};

/* A marker that was given a stream has the second flag of each pair, and a record for each side. */
enum {
    MSPTI_MARKS_INSTANT = 1 << 0 | 1 << 3,
    MSPTI_MARKS_START = 1 << 1 | 1 << 4,
    MSPTI_MARKS_END = 1 << 2 | 1 << 5,
    MSPTI_MARKS_STREAM = 1 << 3 | 1 << 4 | 1 << 5,
};

#define MSPTI_RECORD struct __attribute__((packed, aligned(8)))

MSPTI_RECORD mspti_marker
{
    uint32_t kind, flags, is_from_device;
    uint64_t time_ns, id;
    uint32_t process_or_device, thread_or_stream;
    const char *name, *domain; /* Only on the host's instant or start. */
};

MSPTI_RECORD mspti_call
{
    uint32_t kind;
    uint64_t start_ns, end_ns;
    uint32_t process, thread;
    uint64_t correlation;
    const char *name;
};

MSPTI_RECORD mspti_kernel
{
    uint32_t kind;
    uint64_t start_ns, end_ns;
    uint32_t device, stream;
    uint64_t correlation;
    const char *type, *name;
};

/* Both a copy and a memset. */
MSPTI_RECORD mspti_transfer
{
    uint32_t kind, direction_or_value;
    uint64_t bytes, start_ns, end_ns;
    uint32_t device, stream;
    uint64_t correlation;
    uint8_t is_async;
};

MSPTI_RECORD mspti_communication
{
    uint32_t kind, data_type;
    uint64_t count;
    uint32_t device, stream;
    uint64_t start_ns, end_ns;
    const char *algorithm, *name, *group;
    uint64_t correlation;
};

_Static_assert(sizeof(struct mspti_marker) == 56 && sizeof(struct mspti_call) == 48 &&
                   sizeof(struct mspti_kernel) == 56 && sizeof(struct mspti_transfer) == 56 &&
                   sizeof(struct mspti_communication) == 72 &&
                   offsetof(struct mspti_kernel, start_ns) == 4,
               "these are the sizes in MSPTI's headers");

struct mspti_functions {
    int (*subscribe)(void **subscriber, void *callback, void *context);
    int (*unsubscribe)(void *subscriber);
    int (*register_callbacks)(void (*lend)(uint8_t **buffer, size_t *size, size_t *most_records),
                              void (*take)(uint8_t *buffer, size_t size, size_t valid_bytes));
    int (*enable)(int kind);
    int (*disable)(int kind);
    int (*next_record)(uint8_t *buffer, size_t valid_bytes, const void **record);
    int (*flush_all)(uint32_t flags);
    int (*count_dropped)(void *context, uint32_t stream, size_t *dropped); /* In late versions. */
};
