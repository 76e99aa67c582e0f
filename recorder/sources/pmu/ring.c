/*
 * (1) The head is loaded (acquire) before the records below it are read.
 * (2) The tail is stored (release) only after a record was copied. The mapping is writable, so
 *     the kernel respects the tail: it drops new records and counts them, and overwrites none.
 * (3) A record may wrap around the end, so records are copied and never used in place.
 */
#include "recorder/sources/pmu/ring.h"

#include "store/base/numbers.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int hst_ring_map(struct hst_ring *ring, int fd, size_t size)
{
    size_t page = (size_t)getpagesize();
    void *memory = mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED)
        return errno;
    *ring = (struct hst_ring){.control = memory, .data = (uint8_t *)memory + page, .size = size};
    return 0;
}

void hst_ring_unmap(struct hst_ring *ring)
{
    if (ring->control)
        munmap(ring->control, (size_t)getpagesize() + ring->size);
    *ring = (struct hst_ring){0};
}

void hst_ring_refresh(struct hst_ring *ring)
{
    ring->head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
}

bool hst_ring_peek(struct hst_ring *ring, struct perf_event_header *header)
{
    uint64_t unread = ring->head - ring->tail;
    if (unread == 0)
        return false;
    hst_ring_copy(ring, 0, header, sizeof(*header));
    if (header->size >= sizeof(*header) && header->size <= HST_MIN(unread, ring->size))
        return true;
    /* Past a size that cannot be right, the next known start of a record is the head. */
    hst_ring_consume(ring, (size_t)unread);
    return false;
}

void hst_ring_copy(const struct hst_ring *ring, size_t offset, void *out, size_t size)
{
    size_t start = (size_t)(ring->tail + offset) & (ring->size - 1);
    size_t before_end = HST_MIN(size, ring->size - start);
    memcpy(out, ring->data + start, before_end);
    memcpy((uint8_t *)out + before_end, ring->data, size - before_end);
}

void hst_ring_consume(struct hst_ring *ring, size_t size)
{
    ring->tail += size;
    __atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
}
