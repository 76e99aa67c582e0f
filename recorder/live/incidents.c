#include "recorder/live/incidents.h"

#include "recorder/live/clock.h"
#include "store/base/map.h"
#include "store/base/text.h"

enum { TRIGGER_SOURCES = 1024 };

static bool passes_rate_limit(const struct hst_thread *thread, uint64_t *last, uint64_t now)
{
    uint64_t gap = (uint64_t)thread->segment->header->facts.incident_gap_ns;
    uint64_t before = HST_GET(*last);
    return (before < thread->run_start || hst_elapsed(before, now) >= gap) &&
           HST_SWAP_IF(*last, &before, now);
}

/* The next ticket, or 0 if every slot holds an incident that is not committed yet. */
static uint64_t take_ticket(struct hst_segment_header *header)
{
    for (uint64_t count = HST_GET(header->incident_count);;) {
        if (count - HST_ACQUIRE(header->incidents_committed) >= HST_INCIDENT_SLOTS)
            return 0;
        if (HST_SWAP_IF(header->incident_count, &count, count + 1))
            return count + 1;
    }
}

void hst_raise_incident(const struct hst_thread *thread, uint64_t *last,
                        const struct hst_incident *incident)
{
    struct hst_segment_header *header = thread->segment->header;
    uint64_t now = hst_now();
    uint64_t ticket = passes_rate_limit(thread, last, now) ? take_ticket(header) : 0;
    if (!ticket) {
        hst_tally(thread->segment, HST_TALLY_SUPPRESSED_INCIDENTS, 1);
        return;
    }
    struct hst_incident_slot *slot = &header->incidents[ticket % HST_INCIDENT_SLOTS];
    slot->kind = incident->kind;
    slot->tid = incident->tid ? incident->tid : HST_GET(thread->slot->tid);
    slot->time = now;
    slot->has_duration = incident->duration_ns.present;
    slot->duration = (uint64_t)incident->duration_ns.value;
    slot->has_id = incident->id.present;
    slot->id = (uint64_t)incident->id.value;
    hst_utf8_copy(slot->name, sizeof(slot->name), incident->name ? incident->name : "");
    HST_RELEASE(slot->ticket, ticket);
    hst_wake_flusher();
}

void hst_trigger(const char *reason)
{
    /* Each reason is a source. The few that share a hash also share their limit. */
    static uint64_t last_by_reason[TRIGGER_SOURCES];
    const struct hst_thread *thread = hst_thread_join();
    if (!reason)
        reason = "";
    if (thread)
        hst_raise_incident(thread,
                           &last_by_reason[hst_hash(reason, strlen(reason)) % TRIGGER_SOURCES],
                           &(struct hst_incident){.kind = HST_INCIDENT_TRIGGER, .name = reason});
}
