#include "recorder/tracer/anchors.h"

#include "store/base/numbers.h"

#include <stdlib.h>

/* Ids mostly count up, so neighbours stay neighbours, and only the higher bits are scattered. */
static uint64_t *bucket_of(const struct hst_anchors *anchors, uint64_t id)
{
    uint64_t scattered = (id >> 8) * UINT64_C(0x9e3779b97f4a7c15) >> 40;
    return &anchors->buckets[(id + scattered) % HST_ANCHORS];
}

static struct hst_anchor *anchor_at(const struct hst_anchors *anchors, uint64_t serial)
{
    bool is_kept = serial && anchors->count - serial < HST_ANCHORS;
    return is_kept ? &anchors->ring[serial % HST_ANCHORS] : NULL;
}

bool hst_anchors_prepare(struct hst_anchors *anchors)
{
    if (!anchors->ring)
        anchors->ring = calloc(HST_ANCHORS, sizeof(*anchors->ring));
    if (!anchors->buckets)
        anchors->buckets = calloc(HST_ANCHORS, sizeof(*anchors->buckets));
    return anchors->ring && anchors->buckets;
}

void hst_anchors_add(struct hst_anchors *anchors, struct hst_anchor anchor)
{
    uint64_t *bucket = bucket_of(anchors, anchor.id);
    anchor.horizon = HST_MAX(anchor.ticks, anchors->ring[anchors->count % HST_ANCHORS].horizon);
    anchors->count++;
    anchor.gap = anchor_at(anchors, *bucket) ? (uint32_t)(anchors->count - *bucket) : 0;
    anchors->ring[anchors->count % HST_ANCHORS] = anchor;
    *bucket = anchors->count;
}

const struct hst_anchor *hst_anchors_find(const struct hst_anchors *anchors, uint64_t id)
{
    uint64_t serial = anchors->count ? *bucket_of(anchors, id) : 0;
    for (const struct hst_anchor *anchor; (anchor = anchor_at(anchors, serial));) {
        if (anchor->id == id && anchor->track)
            return anchor;
        serial = anchor->gap ? serial - anchor->gap : 0;
    }
    return NULL;
}

void hst_anchors_drop_after(struct hst_anchors *anchors, uint64_t ticks)
{
    struct hst_anchor *anchor;
    for (uint64_t serial = anchors->count;
         (anchor = anchor_at(anchors, serial)) && anchor->horizon > ticks; serial--) {
        anchor->horizon = ticks;
        if (anchor->ticks > ticks)
            anchor->track = 0;
    }
}

void hst_anchors_free(struct hst_anchors *anchors)
{
    free(anchors->ring);
    free(anchors->buckets);
}
