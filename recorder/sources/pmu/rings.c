/*
 * (1) An event has one ring per CPU, which all its threads share. They are all of one size.
 * (2) A mapping may be announced in one CPU's ring and sampled in another's, so the rings are
 *     merged by time.
 * (3) Heads cannot be loaded at one instant, so each is loaded twice. The first round says what is
 *     due. The second sees all that happened before anything due.
 */
#include "recorder/sources/pmu/rings.h"

#include "recorder/sources/pmu/attr.h"
#include "store/base/numbers.h"

#include <errno.h>
#include <limits.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    POLLS_A_SECOND = 10,
    SAMPLE_BYTES_MAX = sizeof(struct hst_sample_record) + (HST_STACK_MAX + 2) * sizeof(uint64_t),
    RECORD_BYTES_MAX = PATH_MAX + 256, /* A mapping with the longest path. */
    SPARE_BYTES = 32 * HST_KIB,        /* For records other than samples, and for a late poll. */
    BRANCH_BYTES = 32 * sizeof(struct perf_branch_entry),
    RING_BYTES_MAX = 512 * HST_KIB, /* What any user may lock for each CPU, by default. */
    HASTY_RING_BYTES = 4 * HST_MIB, /* For an event with no rate, if the next allows. */
    HASTY_EVENT_BYTES = 32 * HST_MIB,
};

static size_t size_wanted(const struct hst_event *event)
{
    const struct perf_event_attr *attr = &event->attr;
    uint64_t each = SAMPLE_BYTES_MAX + (attr->branch_sample_type ? BRANCH_BYTES : 0);
    uint64_t wanted =
        attr->freq ? attr->sample_freq / POLLS_A_SECOND * each + SPARE_BYTES : RING_BYTES_MAX;
    size_t size = (size_t)getpagesize();
    while (size < wanted && size < RING_BYTES_MAX)
        size *= 2;
    return size;
}

/* Each ring also takes a page for its head and tail. */
static size_t size_to_try(const struct hst_event *event, size_t bytes_max)
{
    size_t page = (size_t)getpagesize();
    size_t size = size_wanted(event);
    while (!event->attr.freq && size < HASTY_RING_BYTES &&
           2 * size * event->sites.count <= HASTY_EVENT_BYTES)
        size *= 2;
    while (size > page && size + page > bytes_max)
        size /= 2;
    return size;
}

/* The event's rings are those from `first` on. */
static struct hst_event_ring *find_ring(const struct hst_rings *rings, size_t first, int cpu)
{
    for (size_t i = first; i < rings->all.count; i++)
        if (rings->all.items[i].cpu == cpu)
            return &rings->all.items[i];
    return NULL;
}

static void unmap_from(struct hst_rings *rings, size_t first)
{
    while (rings->all.count > first)
        hst_ring_unmap(&rings->all.items[--rings->all.count].ring);
}

/* These two return 0 or an errno. */
static int map_each_cpu(struct hst_rings *rings, const struct hst_event *event, size_t size)
{
    size_t first = rings->all.count;
    hst_array_each (descriptor, &event->meter.descriptors) {
        if (find_ring(rings, first, descriptor->cpu))
            continue;
        struct hst_event_ring added = {
            .series = event->first_local + descriptor->part,
            .role = event->role,
            .fixed_period = event->attr.freq ? 0 : event->attr.sample_period,
            .has_branches = event->attr.branch_sample_type != 0,
            .cpu = descriptor->cpu,
            .fd = descriptor->fd,
        };
        int failure = hst_ring_map(&added.ring, added.fd, size);
        if (failure)
            return failure;
        rings->all.items[rings->all.count++] = added;
    }
    return 0;
}

static int share_among_threads(const struct hst_rings *rings, size_t first,
                               const struct hst_event *event)
{
    hst_array_each (descriptor, &event->meter.descriptors) {
        const struct hst_event_ring *ring = find_ring(rings, first, descriptor->cpu);
        if (ring && ring->fd != descriptor->fd &&
            ioctl(descriptor->fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) < 0)
            return errno;
    }
    return 0;
}

static int reserve_rings(struct hst_rings *rings, const struct hst_event *event)
{
    size_t most = rings->all.count + event->sites.count;
    bool room = hst_array_reserve(&rings->all, most) && hst_array_reserve(&rings->heap, most);
    return room ? 0 : HST_ENOMEM;
}

int hst_rings_add(struct hst_rings *rings, struct hst_event *event, size_t bytes_max)
{
    static const char remedy[] = "raise `ulimit -l` or kernel.perf_event_mlock_kb";
    if (reserve_rings(rings, event) < 0)
        return HST_ENOMEM;
    size_t first = rings->all.count;
    size_t wanted = size_wanted(event);
    size_t size = size_to_try(event, bytes_max);
    int failure = map_each_cpu(rings, event, size);
    while ((failure == EPERM || failure == ENOMEM) && size > (size_t)getpagesize()) {
        unmap_from(rings, first);
        size /= 2;
        failure = map_each_cpu(rings, event, size);
    }
    if (!failure)
        failure = share_among_threads(rings, first, event);

    if (failure) {
        char text[128];
        unmap_from(rings, first);
        hst_event_refuse(event, failure == EPERM ? HST_EVENT_DENIED : HST_EVENT_FAILED,
                         "cannot set up a ring for its samples: %s; %s",
                         strerror_r(failure, text, sizeof(text)), remedy);
    } else if (size < wanted) {
        hst_event_note(event, "its rings have %zu KiB instead of %zu, so samples may be lost: %s",
                       size / 1024, wanted / 1024, remedy);
    }
    return 0;
}

/* False if the ring is empty. */
static bool load_next_time(struct hst_event_ring *source)
{
    struct perf_event_header header;
    if (!hst_ring_peek(&source->ring, &header))
        return false;
    size_t offset = header.type == PERF_RECORD_SAMPLE ? offsetof(struct hst_sample_record, time)
                                                      : header.size - sizeof(uint64_t);
    hst_ring_copy(&source->ring, offset, &source->next_time, sizeof(source->next_time));
    return true;
}

static void sift_down(struct hst_rings *rings, size_t at)
{
    struct hst_event_ring **heap = rings->heap.items;
    for (size_t child; (child = 2 * at + 1) < rings->heap.count; at = child) {
        if (child + 1 < rings->heap.count && heap[child + 1]->next_time < heap[child]->next_time)
            child++;
        if (heap[at]->next_time <= heap[child]->next_time)
            return;
        struct hst_event_ring *later = heap[at];
        heap[at] = heap[child];
        heap[child] = later;
    }
}

static bool has_due(const struct hst_event_ring *source)
{
    return source->ring.tail < source->due;
}

/* Heaps the rings that have records. Returns how many have records that are due. */
static size_t start_merge(struct hst_rings *rings)
{
    hst_array_each (source, &rings->all) {
        hst_ring_refresh(&source->ring);
        source->due = source->ring.head;
    }
    size_t owing = 0;
    rings->heap.count = 0;
    hst_array_each (source, &rings->all) {
        hst_ring_refresh(&source->ring);
        rings->was_full |=
            source->ring.head - source->ring.tail + RECORD_BYTES_MAX > source->ring.size / 2;
        if (load_next_time(source))
            rings->heap.items[rings->heap.count++] = source;
        owing += has_due(source);
    }
    for (size_t i = rings->heap.count / 2; i-- > 0;)
        sift_down(rings, i);
    return owing;
}

static int hand_over(struct hst_event_ring *source, hst_record_handler *handle, void *context)
{
    union {
        struct perf_event_header header;
        _Alignas(uint64_t) char bytes[RECORD_BYTES_MAX + 1];
    } record;
    hst_ring_copy(&source->ring, 0, &record.header, sizeof(record.header));
    size_t size = record.header.size;
    if (size <= RECORD_BYTES_MAX) {
        hst_ring_copy(&source->ring, 0, record.bytes, size);
        record.bytes[size] = '\0';
        int rc = handle(context, source, &record.header);
        if (rc < 0)
            return rc;
    }
    hst_ring_consume(&source->ring, size);
    return 0;
}

int hst_rings_drain(struct hst_rings *rings, hst_record_handler *handle, void *context)
{
    for (size_t owing = start_merge(rings); owing > 0;) {
        struct hst_event_ring *oldest = rings->heap.items[0];
        bool had_due = has_due(oldest);
        int rc = hand_over(oldest, handle, context);
        if (rc < 0)
            return rc;
        if (!load_next_time(oldest))
            rings->heap.items[0] = rings->heap.items[--rings->heap.count];
        sift_down(rings, 0);
        owing -= had_due && !has_due(oldest);
    }
    return 0;
}

void hst_rings_free(struct hst_rings *rings)
{
    unmap_from(rings, 0);
    hst_array_free(&rings->all);
    hst_array_free(&rings->heap);
}
