/* Building the next snapshot, and sealing it. */
#include "recorder/flusher/flusher.h"

#include "recorder/flusher/hooks.h"
#include "recorder/live/clock.h"
#include "recorder/live/registry.h"
#include "recorder/live/thread.h"
#include "recorder/recovery/recovery.h"

/* While commits fail, this much of the trace waits in memory. The rest is counted as lost. */
#define WAITING_TRACE_BYTES (16 * (size_t)HST_MIB)
/* A commit writes ten pages besides the blocks, so these wait for others, up to this much. */
#define TRACE_BYTES_A_COMMIT (256 * (size_t)HST_KIB)

static size_t waiting_bytes(const struct hst_flusher *flusher)
{
    size_t bytes = 0;
    hst_array_each (block, &flusher->building.blocks)
        bytes += block->size;
    return bytes;
}

static int drain(struct hst_flusher *flusher, uint32_t least_slots)
{
    struct hst_harvest *harvest = &flusher->harvest;
    int rc = hst_harvest_incidents(harvest, &flusher->building);
    if (rc < 0)
        return rc;
    /* What led up to an incident is taken at once, before it is overwritten. */
    if (flusher->building.incidents.count && !flusher->has_sealed)
        least_slots = 1;
    bool has_room = waiting_bytes(flusher) < WAITING_TRACE_BYTES;
    HST_SET(hst_live.reads_rings,
            harvest->view.header->facts.keeps_all_spans || harvest->pinned_to);
    return hst_harvest_rings(harvest, least_slots, has_room ? &flusher->building : NULL);
}

int64_t hst_flusher_drain(struct hst_flusher *flusher)
{
    uint32_t least_slots =
        hst_ring_parts(flusher->segment->header->facts.ring_slots, HST_RING_LEAST);
    drain(flusher, HST_MAX(least_slots, 1)); /* What it has no memory for stays in the rings. */
    uint64_t due = flusher->harvest.rings_due;
    return due == UINT64_MAX ? INT64_MAX
                             : hst_monotonic_ns() + (int64_t)hst_elapsed(hst_now(), due);
}

bool hst_flusher_has_news(const struct hst_flusher *flusher)
{
    /* Once an incident's trace is taken, nobody watches for the rings to overwrite it. */
    bool may_wait = flusher->segment->header->facts.keeps_all_spans &&
                    !flusher->harvest.has_unsaved_ring &&
                    waiting_bytes(flusher) < TRACE_BYTES_A_COMMIT;
    return flusher->building.incidents.count || (flusher->building.blocks.count && !may_wait);
}

int hst_flusher_seal(struct hst_flusher *flusher)
{
    struct hst_snapshot *snapshot = &flusher->building;
    int rc = hst_harvest_declare(&flusher->harvest, false, snapshot);
    if (rc == 0)
        rc = hst_collectors_declare(false, snapshot);
    const struct hst_segment *segment = flusher->segment;
    if (rc == 0)
        rc = hst_harvest_seal(&flusher->harvest, segment->lock_fd >= 0 ? segment->dir.path : NULL,
                              snapshot);
    if (rc < 0)
        return rc;
    flusher->sealed = *snapshot;
    flusher->has_sealed = true;
    *snapshot = (struct hst_snapshot){0};
    return 0;
}

static void begin_closing(struct hst_flusher *flusher)
{
    struct hst_closing *closing = &flusher->closing;
    *closing = (struct hst_closing){.has_begun = true, .requests = hst_mailbox_take()};
    flusher->taken_ticket = closing->requests.ticket;
    HST_SET(hst_live.wants_period_end, false);

    hst_hooks_run_before_snapshot();
    hst_flusher_read_figures(flusher, true);
    hst_flusher_tick(flusher);
    hst_registry_close_period();
    if (closing->requests.stop)
        hst_flusher_stop_recording();
    unsigned was_active = hst_live_flip_banks();
    closing->end = (struct hst_period_end){
        .time = hst_now(),
        .time_wall_ns = hst_wall_ns(),
        .banks = closing->requests.stop ? HST_BOTH_BANKS : 1U << was_active,
        .resets = closing->requests.resets,
    };
}

int hst_flusher_seal_period(struct hst_flusher *flusher)
{
    struct hst_closing *closing = &flusher->closing;
    if (!closing->has_begun)
        begin_closing(flusher);
    int rc = drain(flusher, 1);
    if (rc == 0)
        rc = hst_harvest_period(&flusher->harvest, &closing->end, &flusher->building);
    if (rc == 0 && !closing->has_pmu) {
        rc = hst_collectors_collect(&flusher->building);
        closing->has_pmu = rc == 0;
    }
    if (rc < 0 || (rc = hst_flusher_seal(flusher)) < 0)
        return rc;

    closing->has_begun = false;
    flusher->sealed_ticket = closing->requests.ticket;
    if (closing->requests.stop)
        hst_describe_ending(flusher->segment->header, &flusher->sealed.run);
    return 0;
}
