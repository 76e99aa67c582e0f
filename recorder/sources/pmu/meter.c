/*
 * (1) The kernel's counts are never reset. A descriptor's includes the threads that inherited from
 *     it, living or not. Totals only grow.
 * (2) A split descriptor is enabled whenever its thread runs, but runs only on its own CPUs. To
 *     scale each and add them would count too much. So a part is enabled for the time that it ran,
 *     and for its share of the time in which none of the thread's descriptors ran.
 * (3) The host may close a descriptor of ours, and get its number again for a file of its own. So
 *     each is checked before it is used.
 * (4) A pinned event that finds no counter stops, and reads as the end of a file. Its enabled time
 *     stops too, so no scaling would show the gap: it is counted as a loss.
 */
#include "recorder/sources/pmu/meter.h"

#include "store/base/numbers.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int hst_perf_open(const struct perf_event_attr *attr, pid_t tid, int cpu, int cgroup_fd,
                  int leader_fd)
{
    long fd = syscall(SYS_perf_event_open, attr, (long)(cgroup_fd >= 0 ? cgroup_fd : tid),
                      (long)cpu, (long)leader_fd,
                      PERF_FLAG_FD_CLOEXEC | (cgroup_fd >= 0 ? PERF_FLAG_PID_CGROUP : 0));
    return fd < 0 ? -errno : (int)fd;
}

int hst_meter_add(struct hst_meter *meter, struct hst_descriptor descriptor,
                  const struct perf_event_attr *attr, int cgroup_fd, int leader_fd)
{
    descriptor.fd = hst_perf_open(attr, descriptor.tid, descriptor.cpu, cgroup_fd, leader_fd);
    if (descriptor.fd < 0)
        return -descriptor.fd;
    if (ioctl(descriptor.fd, PERF_EVENT_IOC_ID, &descriptor.id) < 0) {
        int failure = errno;
        close(descriptor.fd);
        return failure;
    }
    meter->descriptors.items[meter->descriptors.count++] = descriptor;
    return 0;
}

int hst_meter_leader_fd(const struct hst_meter *leader, const struct hst_descriptor *member,
                        size_t likely_index)
{
    size_t count = leader ? leader->descriptors.count : 0;
    for (size_t i = 0; i < count; i++) {
        const struct hst_descriptor *each = &leader->descriptors.items[(likely_index + i) % count];
        if (each->tid == member->tid && each->cpu == member->cpu && each->device == member->device)
            return each->fd;
    }
    return -1;
}

static bool is_ours(const struct hst_descriptor *descriptor)
{
    uint64_t id = 0;
    return ioctl(descriptor->fd, PERF_EVENT_IOC_ID, &id) == 0 && id == descriptor->id;
}

int hst_meter_control(const struct hst_meter *meter, unsigned long request, const void *argument)
{
    int failure = 0;
    hst_array_each (descriptor, &meter->descriptors)
        if (is_ours(descriptor) && ioctl(descriptor->fd, request, argument) < 0)
            failure = errno;
    return failure;
}

/* A thread that is exiting can be missed for an instant. No total may fall for that. */
static uint64_t advance(uint64_t *latest, uint64_t now)
{
    uint64_t change = now > *latest ? now - *latest : 0;
    *latest += change;
    return change;
}

static bool read_into_part(struct hst_meter *meter, struct hst_descriptor *descriptor)
{
    struct hst_reading now = {0};
    ssize_t got = is_ours(descriptor) ? read(descriptor->fd, &now, sizeof(now)) : -1;
    meter->evictions += got == 0 && !descriptor->was_evicted;
    descriptor->was_evicted = got == 0;
    if (got < (ssize_t)offsetof(struct hst_reading, lost))
        return false;
    struct hst_part *part = &meter->parts.items[descriptor->part];
    struct hst_reading *latest = &descriptor->latest;
    uint64_t enabled_ns = advance(&latest->enabled_ns, now.enabled_ns);
    uint64_t running_ns = advance(&latest->running_ns, now.running_ns);
    part->total.value += advance(&latest->value, now.value);
    part->total.lost += advance(&latest->lost, now.lost);
    part->total.enabled_ns += meter->is_split ? running_ns : enabled_ns;
    part->total.running_ns += running_ns;
    part->newly_running_ns += running_ns;
    return true;
}

/* The least enabled time is that of the first to be read, so the later reads add no waiting. */
static uint64_t time_spent_waiting(const struct hst_meter *meter)
{
    const struct hst_descriptor *items = meter->descriptors.items;
    uint64_t waited_ns = 0;
    for (size_t first = 0, end = 0; first < meter->descriptors.count; first = end) {
        uint64_t enabled_ns = UINT64_MAX;
        uint64_t running_ns = 0;
        for (; end < meter->descriptors.count && items[end].tid == items[first].tid; end++) {
            enabled_ns = HST_MIN(enabled_ns, items[end].latest.enabled_ns);
            running_ns += items[end].latest.running_ns;
        }
        waited_ns += enabled_ns > running_ns ? enabled_ns - running_ns : 0;
    }
    return waited_ns;
}

static void share_waiting(struct hst_meter *meter)
{
    uint64_t waited_ns = advance(&meter->waited_ns, time_spent_waiting(meter));
    uint64_t running_ns = 0;
    hst_array_each (part, &meter->parts)
        running_ns += part->newly_running_ns;
    hst_array_each (part, &meter->parts)
        part->total.enabled_ns +=
            running_ns ? (uint64_t)((hst_uint128)waited_ns * part->newly_running_ns / running_ns)
                       : waited_ns / meter->parts.count;
}

bool hst_meter_refresh(struct hst_meter *meter)
{
    bool any_read = false;
    hst_array_each (part, &meter->parts)
        part->newly_running_ns = 0;
    hst_array_each (descriptor, &meter->descriptors)
        any_read |= read_into_part(meter, descriptor);
    if (meter->is_split && meter->can_wait)
        share_waiting(meter);
    return any_read;
}

void hst_meter_close(struct hst_meter *meter)
{
    hst_array_each (descriptor, &meter->descriptors)
        if (is_ours(descriptor))
            close(descriptor->fd);
    meter->descriptors.count = 0;
}

void hst_meter_free(struct hst_meter *meter)
{
    hst_meter_close(meter);
    hst_array_free(&meter->descriptors);
    hst_array_free(&meter->parts);
}
