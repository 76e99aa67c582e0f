#include "recorder/live/thread.h"

#include "recorder/base/proc.h"
#include "recorder/live/clock.h"
#include "recorder/live/registry.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct hst_thread idle_thread;
__thread struct hst_private_thread *hst_private_self __attribute__((tls_model("initial-exec"))) =
    &idle_thread.known;

/* All under the live lock. */
static struct hst_thread *threads;
static pthread_key_t exit_key;
static bool has_exit_key;
static struct hst_thread_slot *spare_slots[HST_THREAD_SLOTS];
static size_t spare_count;
static bool has_new_threads; /* The flusher peeks at this one without the lock. */

static const size_t entry_sizes[HST_LIVE_TYPES] = {
    [HST_COUNTER] = sizeof(uint64_t *),
    [HST_GAUGE] = sizeof(struct hst_live_gauge *),
    [HST_OP] = sizeof(struct hst_op_way),
};

static void set_name(struct hst_thread_slot *slot, const char name[16])
{
    uint64_t words[2];
    memcpy(words, name, sizeof(words));
    HST_SET(slot->name[0], words[0]);
    HST_SET(slot->name[1], words[1]);
}

static void take_own_name(struct hst_thread_slot *slot)
{
    char name[16] = "";
    prctl(PR_GET_NAME, name);
    set_name(slot, name);
}

static void leave_segment(struct hst_thread *thread)
{
    hst_segment_unuse(thread->segment);
    free(thread->known.counters);
    free(thread->gauges);
    free(thread->ops);
    *thread = (struct hst_thread){.next = thread->next, .previous = thread->previous};
}

static void free_thread(struct hst_thread *thread)
{
    leave_segment(thread);
    *(thread->previous ? &thread->previous->next : &threads) = thread->next;
    if (thread->next)
        thread->next->previous = thread->previous;
    free(thread);
}

static void on_thread_exit(void *argument)
{
    struct hst_thread *thread = argument;
    if (!hst_live_lock())
        return;
    hst_private_self = &idle_thread.known;
    struct hst_thread_slot *slot = thread->slot;
    if (slot && thread->segment == hst_live.segment) {
        take_own_name(slot);
        HST_SET(slot->depth, 0);
        if (thread->ring)
            hst_ring_append(
                thread,
                (struct hst_ring_slot){(uint64_t)slot->tid,
                                       HST_RING_THREAD_EXIT | HST_RING_EXTENDED},
                (struct hst_ring_slot){slot->name[0], slot->name[1] | HST_RING_EXTENSION}, 0);
        spare_slots[spare_count++] = slot;
    }
    free_thread(thread);
    hst_live_unlock();
}

static struct hst_thread *new_thread(void)
{
    if (!has_exit_key)
        has_exit_key = pthread_key_create(&exit_key, on_thread_exit) == 0;
    struct hst_thread *thread = has_exit_key ? calloc(1, sizeof(*thread)) : NULL;
    if (!thread || pthread_setspecific(exit_key, thread) != 0) {
        free(thread);
        return NULL;
    }
    thread->next = threads;
    if (threads)
        threads->previous = thread;
    hst_private_self = &thread->known;
    return threads = thread;
}

static struct hst_thread_slot *take_slot(struct hst_segment *segment)
{
    if (spare_count)
        return spare_slots[--spare_count];
    struct hst_segment_header *header = segment->header;
    uint32_t count = header->thread_count;
    uint32_t offset = count < HST_THREAD_SLOTS
                          ? hst_segment_allocate(segment, sizeof(struct hst_thread_slot))
                          : 0;
    if (!offset)
        return NULL;
    HST_SET(header->threads[count], offset);
    HST_RELEASE(header->thread_count, count + 1);
    return hst_segment_at(segment, offset);
}

/* Under the lock, with a run on. */
static struct hst_thread *join_segment(struct hst_segment *segment)
{
    struct hst_thread *thread = hst_self == &idle_thread ? new_thread() : hst_self;
    if (!thread || thread->segment == segment)
        return thread;
    leave_segment(thread);
    if (!(thread->slot = take_slot(segment)))
        return NULL;
    take_own_name(thread->slot);
    HST_RELEASE(thread->slot->tid, syscall(SYS_gettid));
    HST_SET(has_new_threads, true);
    segment->users++;
    thread->segment = segment;
    thread->base = (char *)segment->header;
    thread->run_start = segment->start;
    thread->async_cursor = (uint32_t)thread->slot->tid * 61;
    return thread;
}

static bool make_room(struct hst_thread *thread, enum hst_series_type type, uint32_t index)
{
    uint32_t old = thread->capacities[type];
    if (index < old)
        return true;
    uint32_t capacity = HST_MAX(2 * old, index + 32);
    void *tables[] = {thread->known.counters, thread->gauges, thread->ops};
    char *table = reallocarray(tables[type], capacity, entry_sizes[type]);
    if (!table)
        return false;
    memset(table + old * entry_sizes[type], 0, (capacity - old) * entry_sizes[type]);
    if (type == HST_COUNTER)
        thread->known.counters = (void *)table;
    else if (type == HST_GAUGE)
        thread->gauges = (void *)table;
    else
        thread->ops = (void *)table;
    thread->capacities[type] = capacity;
    HST_SET(thread->known.limits[type], capacity);
    return true;
}

static bool fill_entry(struct hst_thread *thread, enum hst_series_type type,
                       const struct hst_entry *entry)
{
    uint32_t index = entry->index;
    if (!entry->record || !make_room(thread, type, index))
        return false;
    /* NOLINTBEGIN(clang-analyzer-core.NullDereference): it cannot tie a table to its capacity. */
    if (type == HST_GAUGE)
        return (thread->gauges[index] = &entry->record->gauge);
    if (type == HST_COUNTER)
        return (thread->known.counters[index] = hst_segment_entry(
                    thread->segment, thread->slot->counter_pages, index, sizeof(uint64_t)));
    return (thread->ops[index].offsets = hst_segment_entry(thread->segment, thread->slot->op_pages,
                                                           index, sizeof(struct hst_op_offsets)));
    /* NOLINTEND(clang-analyzer-core.NullDereference) */
}

/* `entry` may be NULL. */
static struct hst_thread *open_entry(enum hst_series_type type, const struct hst_entry *entry)
{
    int saved_errno = errno;
    void (*start_in_child)(void) = HST_ACQUIRE(hst_live.start_in_child);
    if (start_in_child)
        start_in_child();

    struct hst_thread *thread = NULL;
    if (hst_live_lock()) {
        struct hst_segment *segment = hst_live.segment;
        if (!segment && hst_self->segment)
            leave_segment(hst_self);
        if (segment && (!entry || (entry->texts && !entry->is_muted))) {
            thread = join_segment(segment);
            if (thread && entry && !fill_entry(thread, type, entry))
                thread = NULL;
            hst_tally(segment, HST_LOST_NO_ROOM, !thread);
        }
        hst_live_unlock();
    } else if (hst_live.segment) { /* This thread holds the lock, further up its stack. */
        hst_tally(hst_live.segment, HST_LOST_REENTERED, 1);
    }
    errno = saved_errno;
    return thread;
}

struct hst_thread *hst_thread_open(enum hst_series_type type, uint32_t index)
{
    /* Calls that record nothing come this way every time, so they must not need the lock. */
    if (!HST_GET(hst_private_recording) && !hst_self->segment)
        return NULL;
    const struct hst_entry *entry = hst_registry_entry(type, index);
    if (!entry || (HST_GET(entry->is_muted) && HST_GET(hst_private_recording)))
        return NULL;
    return open_entry(type, entry);
}

struct hst_thread *hst_thread_join(void)
{
    return HST_GET(hst_private_recording) ? open_entry(HST_COUNTER, NULL) : NULL;
}

void hst_thread_start_tracing(struct hst_thread *thread)
{
    uint32_t slots = thread->segment->header->facts.ring_slots;
    struct hst_thread_slot *slot = thread->slot;
    if (slots && !slot->ring)
        HST_RELEASE(slot->ring,
                    hst_segment_allocate_optional(thread->segment, slots * sizeof(*thread->ring)));
    thread->ring = slot->ring ? hst_segment_at(thread->segment, slot->ring) : NULL;
    thread->ring_mask = slots ? slots - 1 : 0;
    thread->part_mask = thread->ring ? thread->ring_mask / HST_RING_PARTS : 0;
    thread->clock_multiplier = hst_clock_multiplier;
    thread->has_traced = true;
}

void hst_ring_advance(const struct hst_thread *thread, uint32_t end, uint64_t spans)
{
    struct hst_thread_slot *slot = thread->slot;
    uint64_t head = slot->ring_head;
    HST_RELEASE(slot->ring_head, ((head >> 32) + spans) << 32 | end);
    bool has_filled_part = ((uint32_t)head ^ end) > thread->part_mask;
    if (has_filled_part && HST_GET(hst_live.reads_rings) &&
        end - HST_GET(slot->ring_drained) >= hst_ring_parts(thread->ring_mask + 1, HST_RING_URGENT))
        hst_wake_flusher();
}

void hst_ring_append(const struct hst_thread *thread, struct hst_ring_slot slot,
                     struct hst_ring_slot extension, uint64_t spans)
{
    uint32_t end = (uint32_t)thread->slot->ring_head;
    hst_ring_put(&thread->ring[end++ & thread->ring_mask], slot);
    if (slot.second & HST_RING_EXTENDED)
        hst_ring_put(&thread->ring[end++ & thread->ring_mask], extension);
    hst_ring_advance(thread, end, spans);
}

uint32_t hst_thread_allocate(const struct hst_thread *thread, size_t size)
{
    uint32_t offset = hst_segment_allocate(thread->segment, size);
    if (!offset)
        hst_tally(thread->segment, HST_LOST_NO_ROOM, 1);
    else if (hst_segment_runs_low(thread->segment))
        hst_wake_flusher();
    return offset;
}

void hst_threads_suspend(void)
{
    spare_count = 0;
    for (struct hst_thread *thread = threads; thread; thread = thread->next)
        for (int type = 0; type < HST_LIVE_TYPES; type++)
            HST_SET(thread->known.limits[type], 0);
}

void hst_threads_reset_in_child(void)
{
    spare_count = 0;
    for (struct hst_thread *thread = threads, *next; thread; thread = next) {
        next = thread->next;
        if (thread == hst_self)
            leave_segment(thread);
        else
            free_thread(thread);
    }
}

void hst_threads_slow_down(uint32_t op_index)
{
    for (struct hst_thread *thread = threads; thread; thread = thread->next)
        for (int i = 0; i < HST_OUTCOMES && op_index < thread->capacities[HST_OP]; i++)
            (void)__atomic_exchange_n(&thread->ops[op_index].outcomes[i], NULL, __ATOMIC_ACQ_REL);
}

void hst_threads_forget(enum hst_series_type type, uint32_t index)
{
    if (type == HST_OP)
        hst_threads_slow_down(index);
    for (struct hst_thread *thread = threads; thread; thread = thread->next) {
        if (index >= thread->capacities[type])
            continue;
        if (type == HST_COUNTER)
            HST_SET(thread->known.counters[index], NULL);
        else if (type == HST_GAUGE)
            HST_SET(thread->gauges[index], NULL);
        else
            HST_SET(thread->ops[index].offsets, NULL);
    }
}

void hst_threads_refresh_names(void)
{
    if (!HST_GET(has_new_threads))
        return;
    hst_live_lock();
    HST_SET(has_new_threads, false);
    for (struct hst_thread *thread = threads; thread; thread = thread->next) {
        char name[16];
        if (thread->slot && !thread->has_final_name &&
            hst_proc_read_thread_name((pid_t)thread->slot->tid, name))
            set_name(thread->slot, name);
        thread->has_final_name = true;
    }
    hst_live_unlock();
}
