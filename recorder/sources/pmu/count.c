/*
 * (1) The kernel's counts are never reset. A descriptor's includes the threads that inherited from
 *     it, living or not.
 * (2) Each descriptor has its own baseline, so one that cannot be read only holds back its share.
 */
#include "recorder/sources/pmu/count.h"

#include "store/base/numbers.h"

#include <unistd.h>

static bool read_latest(struct hst_descriptor *descriptor)
{
    struct hst_reading now;
    if (!hst_descriptor_is_ours(descriptor) ||
        read(descriptor->fd, &now, sizeof(now)) != sizeof(now))
        return false;
    /* A thread that is exiting can be missed for an instant. No delta may be negative for that. */
    struct hst_reading *latest = &descriptor->latest;
    latest->value = HST_MAX(latest->value, now.value);
    latest->enabled_ns = HST_MAX(latest->enabled_ns, now.enabled_ns);
    latest->running_ns = HST_MAX(latest->running_ns, now.running_ns);
    return true;
}

static void add_delta(int64_t *sum, uint64_t latest, uint64_t stored)
{
    *sum = hst_saturate((hst_int128)*sum + (latest - stored));
}

int hst_count_add_row(struct hst_event *event, struct hst_snapshot *snapshot)
{
    struct hst_pmu_row row = {.series = event->series};
    bool any_read = false;
    hst_array_each (each, &event->descriptors) {
        any_read |= read_latest(each);
        add_delta(&row.value, each->latest.value, each->stored.value);
        add_delta(&row.enabled_ns, each->latest.enabled_ns, each->stored.enabled_ns);
        add_delta(&row.running_ns, each->latest.running_ns, each->stored.running_ns);
    }
    if (!any_read && !row.enabled_ns)
        return 0;
    return hst_array_push(&snapshot->pmu_counts, row) ? 0 : HST_ENOMEM;
}

void hst_count_commit(struct hst_event *event)
{
    hst_array_each (descriptor, &event->descriptors)
        descriptor->stored = descriptor->latest;
}
