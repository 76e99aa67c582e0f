/*
 * The segment of this process's run.
 *
 * (1) Its address never changes: the whole range is reserved first, and it grows into that.
 * (2) Each page is allocated and touched before it is handed out, so a store into it neither
 *     faults nor raises SIGBUS. Where the file cannot grow, it goes on in anonymous memory.
 * (3) Allocating takes no lock while the reserve lasts. Nothing is ever freed here.
 */
#pragma once

#include "recorder/live/live_dir.h"

#include <pthread.h>

struct hst_segment {
    struct hst_segment_header *header;
    uint64_t used, ready, reserved; /* Bytes: handed out, usable, and of address space. */
    uint64_t start;                 /* Of the run, by its clock. */
    pthread_mutex_t growing;
    bool grows_in_file;

    struct hst_live_dir dir;
    char name[40];
    int fd, lock_fd;
    ino_t inode;
    dev_t device;
    bool has_vanished; /* Somebody removed the file. */
    unsigned users;    /* The run, and each thread that points into it. Under the live lock. */
};

/* With a NULL `live_dir`, or one that cannot be used, it lies in anonymous memory. */
int hst_segment_create(const char *live_dir, const struct hst_segment_facts *facts,
                       struct hst_segment **out, struct hst_error *err);
/* Zeroed bytes, or 0 if there is no room. */
uint32_t hst_segment_allocate(struct hst_segment *segment, size_t size);
/* The same, but leaves the last quarter of the segment for what must not be lost. */
uint32_t hst_segment_allocate_optional(struct hst_segment *segment, size_t size);
/* As hst_view_entry, but allocates a page that is missing. The table must have one writer. */
void *hst_segment_entry(struct hst_segment *segment, uint32_t pages[HST_PAGES], uint32_t index,
                        size_t entry_size);
bool hst_segment_runs_low(const struct hst_segment *segment);
void hst_segment_refill(struct hst_segment *segment);
/* For the flusher. Marks the file as in use, which stores through a mapping do not do. */
void hst_segment_tend_file(struct hst_segment *segment);

void hst_segment_unlink(struct hst_segment *segment);
/* Gives up the file, which others may then recover. The memory stays. */
void hst_segment_close_file(struct hst_segment *segment);
/* Takes one from `users`, and frees it at the last. */
void hst_segment_unuse(struct hst_segment *segment);

static inline void *hst_segment_at(const struct hst_segment *segment, uint32_t offset)
{
    return (char *)segment->header + offset;
}

/* For the owner, all offsets are good: even those handed out after this call. */
static inline struct hst_view hst_segment_view(const struct hst_segment *segment)
{
    return (struct hst_view){.header = segment->header, .size = segment->reserved};
}

static inline void hst_tally(const struct hst_segment *segment, enum hst_tally tally, uint64_t n)
{
    HST_INCREASE(segment->header->tallies[tally], n);
}
