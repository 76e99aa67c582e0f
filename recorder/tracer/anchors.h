/*
 * Where the latest spans lie, by an id, so that a flow can be tied to them.
 *
 * (1) It is a ring: each span pushes out the one that came HST_ANCHORS before it.
 * (2) An id may be given again. It then means the latest such span that was not rolled back.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { HST_ANCHORS = 1 << 18 };

struct hst_anchor {
    uint64_t id;
    uint64_t start;
    uint64_t ticks;   /* A rollback to before this takes the span away. */
    uint64_t horizon; /* No anchor up to this one has a later tick. */
    uint32_t track;   /* 0 once it was rolled back. */
    uint32_t gap;     /* Back to the one before it in its bucket, or 0. */
};

/* All zeros is empty. */
struct hst_anchors {
    struct hst_anchor *ring;
    uint64_t *buckets; /* The serial number of the latest in each. */
    uint64_t count;    /* Ever added, and so the serial number of the latest. */
};

/* Before each add. False if out of memory. */
bool hst_anchors_prepare(struct hst_anchors *anchors);
void hst_anchors_add(struct hst_anchors *anchors, struct hst_anchor anchor);
/* NULL if there is none. */
const struct hst_anchor *hst_anchors_find(const struct hst_anchors *anchors, uint64_t id);
void hst_anchors_drop_after(struct hst_anchors *anchors, uint64_t ticks);
void hst_anchors_free(struct hst_anchors *anchors);
