/*
 * The kernel gives no inheriting thread's own count, so each thread that is found gets the event a
 * second time, for itself alone.
 *
 * (1) The inherited event stays the measure of the whole. What a thread did before it was found is
 *     the whole less the threads, and so the parts add up exactly.
 * (2) The whole is read before the threads, so that rest can only come out too small, and catches
 *     up. A rest that came out too large could not be taken back.
 * (3) A thread joins and leaves the list by one store, so a forked child can walk it.
 */
#include "recorder/sources/pmu/threads.h"

#include "recorder/sources/pmu/attach.h"
#include "store/base/numbers.h"
#include "store/base/text.h"

enum { THREADS_MAX = 4096, LISTINGS_WITH_NAME = 10 };

static bool is_kept_apart(const struct hst_event *event)
{
    return event->role == HST_COUNTED && event->status == HST_EVENT_OK && !event->code.is_uncore;
}

static void free_thread(struct hst_followed *thread)
{
    for (size_t i = 0; thread && i < thread->meter_count; i++)
        hst_meter_free(&thread->meters[i]);
    free(thread);
}

static int open_meters(struct hst_followed *thread, const hst_event_array *events,
                       const struct hst_opening *opening)
{
    const struct hst_meter *leader = NULL;
    for (size_t i = 0; i < events->count; i++) {
        const struct hst_event *event = &events->items[i];
        struct hst_meter *meter = &thread->meters[i];
        if (!event->spec.group || (i && event[-1].spec.group != event->spec.group))
            leader = NULL;
        if (!is_kept_apart(event))
            continue;
        struct perf_event_attr form = {.enable_on_exec = opening->target->from_exec};
        form.disabled = form.enable_on_exec || opening->is_paused;
        meter->is_split = event->meter.is_split;
        meter->can_wait = event->meter.can_wait;
        if (!hst_array_reserve(&meter->descriptors, event->sites.count) ||
            !hst_array_push(&meter->parts, (struct hst_part){.where = HST_NOWHERE}))
            return HST_ENOMEM;
        if (hst_event_open_thread(event, &form, thread->tid, -1, leader, meter))
            hst_meter_close(meter);
        meter->parts.count = meter->descriptors.count > 0;
        leader = leader ?: meter;
    }
    return 0;
}

static size_t descriptors_of(const struct hst_followed *thread)
{
    size_t count = 0;
    for (size_t i = 0; i < thread->meter_count; i++)
        count += thread->meters[i].descriptors.count;
    return count;
}

static int add_thread(struct hst_followed_threads *threads, pid_t pid, pid_t tid,
                      const hst_event_array *events, struct hst_opening *opening)
{
    size_t needed = 0;
    hst_array_each (event, events)
        needed += is_kept_apart(event) ? event->sites.count : 0;
    if (!needed || needed > opening->descriptors_left || threads->count >= THREADS_MAX)
        return 0;
    struct hst_followed *thread =
        calloc(1, sizeof(*thread) + events->count * sizeof(thread->meters[0]));
    if (thread)
        *thread = (struct hst_followed){.pid = pid, .tid = tid, .meter_count = events->count};
    if (!thread || open_meters(thread, events, opening) < 0 ||
        !hst_map_put(&threads->by_tid, &thread->tid, sizeof(tid), thread)) {
        free_thread(thread);
        return HST_ENOMEM;
    }
    opening->descriptors_left -= descriptors_of(thread);
    __atomic_store_n(threads->last ? &threads->last->next : &threads->first, thread,
                     __ATOMIC_RELEASE);
    threads->last = thread;
    threads->count++;
    return 0;
}

void hst_followed_read_name(struct hst_followed *thread)
{
    char name[64];
    if (!thread->keeps_name && !thread->has_exited &&
        hst_host_read(name, sizeof(name), "/proc/%d/task/%d/comm", thread->pid, thread->tid))
        hst_utf8_copy(thread->name, sizeof(thread->name), name);
}

/* A thread names itself soon after it starts, and may be gone when the period ends. */
static void note_listed(struct hst_followed *thread, bool awaits_exec)
{
    thread->is_listed = true;
    if (thread->listings < LISTINGS_WITH_NAME && !awaits_exec) {
        thread->listings++;
        hst_followed_read_name(thread);
    }
}

static int follow_process(struct hst_followed_threads *threads, pid_t pid,
                          const hst_event_array *events, struct hst_opening *opening)
{
    hst_id_list tids = {0};
    int rc = hst_target_add_threads(opening->target, pid, &tids);
    hst_array_each (tid, &tids) {
        if (rc == 0 && !hst_map_get(&threads->by_tid, tid, sizeof(*tid)))
            rc = add_thread(threads, pid, *tid, events, opening);
        struct hst_followed *thread = hst_map_get(&threads->by_tid, tid, sizeof(*tid));
        if (thread)
            note_listed(thread, opening->target->from_exec);
    }
    hst_array_free(&tids);
    return rc;
}

int hst_follow_threads(struct hst_followed_threads *threads, hst_event_array *events,
                       struct hst_opening *opening)
{
    hst_each_followed (thread, threads)
        thread->is_listed = false;
    int rc = hst_target_list_processes(opening->target);
    hst_array_each (pid, &opening->target->processes)
        rc = rc < 0 ? rc : follow_process(threads, *pid, events, opening);
    hst_each_followed (thread, threads) {
        if (rc < 0 || thread->is_listed || thread->has_exited)
            continue;
        opening->descriptors_left += descriptors_of(thread);
        for (size_t i = 0; i < thread->meter_count; i++) {
            hst_meter_refresh(&thread->meters[i]);
            hst_meter_close(&thread->meters[i]);
        }
        thread->has_exited = true;
        hst_map_remove(&threads->by_tid, &thread->tid, sizeof(thread->tid));
    }
    return rc;
}

static void add_reading(struct hst_reading *sum, struct hst_reading more)
{
    sum->value += more.value;
    sum->enabled_ns += more.enabled_ns;
    sum->running_ns += more.running_ns;
}

static uint64_t less(uint64_t a, uint64_t b)
{
    return a > b ? a - b : 0;
}

static struct hst_reading rest_of(struct hst_reading whole, struct hst_reading threads)
{
    uint64_t enabled_ns = less(whole.enabled_ns, threads.enabled_ns);
    if (whole.running_ns >= whole.enabled_ns && threads.running_ns >= threads.enabled_ns)
        return (struct hst_reading){less(whole.value, threads.value), enabled_ns, enabled_ns, 0};
    /* They took turns on the counters, so their counts do not subtract. Their times still do. */
    uint64_t whole_ns = HST_MAX(whole.enabled_ns, 1);
    return (struct hst_reading){
        .value = (uint64_t)((hst_uint128)whole.value * enabled_ns / whole_ns),
        .enabled_ns = enabled_ns,
        .running_ns = (uint64_t)((hst_uint128)whole.running_ns * enabled_ns / whole_ns)};
}

bool hst_followed_refresh(struct hst_followed_threads *threads, hst_event_array *events,
                          size_t index)
{
    struct hst_event *event = &events->items[index];
    if (!is_kept_apart(event))
        return hst_meter_refresh(&event->meter);
    struct hst_reading *total = &event->meter.parts.items[0].total;
    struct hst_reading before = *total;
    *total = event->whole;
    bool was_read = hst_meter_refresh(&event->meter);
    event->whole = *total;

    struct hst_reading followed = event->retired;
    hst_each_followed (thread, threads) {
        hst_meter_refresh(&thread->meters[index]);
        hst_array_each (part, &thread->meters[index].parts)
            add_reading(&followed, part->total);
    }
    struct hst_reading rest = rest_of(event->whole, followed);
    uint64_t enabled_ns = less(rest.enabled_ns, before.enabled_ns);
    *total = (struct hst_reading){
        .value = HST_MAX(rest.value, before.value),
        .enabled_ns = before.enabled_ns + enabled_ns,
        .running_ns =
            before.running_ns + HST_MIN(less(rest.running_ns, before.running_ns), enabled_ns)};
    return was_read;
}

static void retire(const struct hst_part *part, struct hst_event *event)
{
    struct hst_reading *read = &event->meter.parts.items[0].read;
    add_reading(&event->retired, part->total);
    read->value -= part->total.value - part->read.value; /* It may wrap: only changes are used. */
    read->enabled_ns -= part->total.enabled_ns - part->read.enabled_ns;
    read->running_ns -= part->total.running_ns - part->read.running_ns;
}

void hst_followed_drop_exited(struct hst_followed_threads *threads, hst_event_array *events)
{
    threads->last = NULL;
    for (struct hst_followed **link = &threads->first, *thread; (thread = *link);) {
        if (!thread->has_exited) {
            threads->last = thread;
            link = &thread->next;
            continue;
        }
        for (size_t i = 0; i < thread->meter_count; i++)
            hst_array_each (part, &thread->meters[i].parts)
                retire(part, &events->items[i]);
        __atomic_store_n(link, thread->next, __ATOMIC_RELEASE);
        threads->count--;
        free_thread(thread);
    }
}

void hst_followed_close(struct hst_followed_threads *threads)
{
    hst_each_followed (thread, threads)
        for (size_t i = 0; i < thread->meter_count; i++)
            hst_meter_close(&thread->meters[i]);
}

void hst_followed_free(struct hst_followed_threads *threads)
{
    for (struct hst_followed *thread; (thread = threads->first);) {
        threads->first = thread->next;
        free_thread(thread);
    }
    hst_map_free(&threads->by_tid);
}
