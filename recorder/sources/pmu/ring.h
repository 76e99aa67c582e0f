/* The reading end of one of the kernel's rings of records. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct hst_ring {
    struct perf_event_mmap_page *control;
    const uint8_t *data;
    size_t size;         /* A power of two. */
    uint64_t tail, head; /* Positions only grow. The records between them are ours to read. */
};

/* `size` is a power of two, and at least a page. Returns 0 or an errno. */
int hst_ring_map(struct hst_ring *ring, int fd, size_t size);
void hst_ring_unmap(struct hst_ring *ring);

/* Takes in the records that were written since the last call. */
void hst_ring_refresh(struct hst_ring *ring);
/* The header of the oldest record. False if there is none. */
bool hst_ring_peek(struct hst_ring *ring, struct perf_event_header *header);
/* Copies bytes from `offset` within the oldest record. */
void hst_ring_copy(const struct hst_ring *ring, size_t offset, void *out, size_t size);
/* Gives the oldest record's room back to the kernel. */
void hst_ring_consume(struct hst_ring *ring, size_t size);
