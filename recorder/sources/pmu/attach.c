/*
 * (1) Threads are listed before the first is opened. None of them can have inherited the event,
 *     so none is counted twice.
 * (2) A thread that starts meanwhile inherits the event only if its creator had it already, and
 *     nothing tells which. So all is closed, which takes the inherited copies too, and opened anew.
 * (3) If threads never stop starting, the last attempt stands and the detail says so.
 * (4) An event with rings is opened once per CPU: the kernel maps no ring for an inherited event
 *     that may run on any.
 * (5) The first of a group that opens is its leader.
 */
#include "recorder/sources/pmu/attach.h"

#include <errno.h>
#include <unistd.h>

enum { ATTEMPTS = 8 };

struct attempt {
    struct hst_opening *opening;
    hst_id_list threads, threads_after;
    bool unlisted; /* /proc did not give the threads. */
    size_t newcomers;
    int failures[HST_EVENTS_MAX]; /* The latest errno of each event. */
};

static bool is_same_place(struct hst_topology a, struct hst_topology b)
{
    return a.cpu == b.cpu && a.socket == b.socket;
}

/* Counts on CPUs are always kept apart, which costs little. Stacks are so only on request. */
static struct hst_topology place_of(const struct hst_event *event,
                                    const struct hst_opening *opening, int cpu)
{
    struct hst_topology place = HST_NOWHERE;
    bool by_cpu = event->role == HST_COUNTED
                      ? opening->per_cpu || opening->target->kind == HST_TARGET_CPUS
                      : opening->per_cpu && event->role != HST_OFF_CPU;
    if (event->code.is_uncore)
        place.socket = hst_host_topology(opening->target->sysfs, cpu).socket;
    else if (by_cpu)
        place = hst_host_topology(opening->target->sysfs, cpu);
    return place;
}

static int add_site(struct hst_event *event, const struct hst_opening *opening, uint32_t device,
                    int cpu)
{
    struct hst_part part = {.where = place_of(event, opening, cpu)};
    struct hst_site site = {.device = device, .cpu = cpu};
    struct hst_meter *meter = &event->meter;
    while (site.part < meter->parts.count &&
           !is_same_place(meter->parts.items[site.part].where, part.where))
        site.part++;
    while (meter->parts.count < site.part + hst_event_parts_in_a_run(event))
        if (!hst_array_push(&meter->parts, part))
            return HST_ENOMEM;
    return hst_array_push(&event->sites, site) ? 0 : HST_ENOMEM;
}

static int lay_out_sites(struct hst_event *event, const struct hst_opening *opening)
{
    const struct hst_target *target = opening->target;
    bool is_cpu_wide = hst_event_is_cpu_wide(event, target);
    bool on_each_cpu = is_cpu_wide || opening->per_cpu || hst_event_has_rings(event);
    int rc = 0;
    for (uint32_t device = 0; rc == 0 && device < event->code.devices.count; device++) {
        const hst_id_list *own = &event->code.devices.items[device].cpus;
        if (!on_each_cpu) {
            rc = add_site(event, opening, device, -1);
            continue;
        }
        hst_array_each (cpu, event->code.is_uncore ? own : &target->cpus)
            if (rc == 0 && (!own->count || hst_id_list_has(own, *cpu)))
                rc = add_site(event, opening, device, *cpu);
    }
    uint32_t type = event->code.devices.items[0].type;
    event->meter.is_split = !is_cpu_wide && (on_each_cpu || event->sites.count > 1);
    event->meter.can_wait =
        type != PERF_TYPE_SOFTWARE && type != PERF_TYPE_TRACEPOINT && type != PERF_TYPE_BREAKPOINT;
    if (rc == 0 && !event->sites.count)
        hst_event_refuse(event, HST_EVENT_UNSUPPORTED,
                         "its device serves none of these CPUs; watch others");
    return rc;
}

int hst_event_open_thread(const struct hst_event *event, const struct perf_event_attr *form,
                          pid_t tid, int cgroup_fd, const struct hst_meter *leader,
                          struct hst_meter *meter)
{
    int last_failure = 0;
    hst_array_each (site, &event->sites) {
        struct hst_descriptor descriptor = {
            .tid = tid, .cpu = site->cpu, .device = site->device, .part = site->part};
        struct perf_event_attr attr = hst_event_attr_on(event, site->device);
        attr.inherit = form->inherit;
        attr.inherit_thread = form->inherit_thread;
        attr.disabled = form->disabled;
        attr.enable_on_exec = form->enable_on_exec;
        int leader_fd = hst_meter_leader_fd(leader, &descriptor, meter->descriptors.count);
        if (leader_fd >= 0)
            attr.pinned = attr.exclusive = 0; /* The kernel takes these from the leader alone. */
        int failure = hst_meter_add(meter, descriptor, &attr, cgroup_fd, leader_fd);
        if (failure == EINVAL && leader_fd >= 0 && event->code.is_weak)
            failure = hst_meter_add(meter, descriptor, &attr, cgroup_fd, -1);
        if (failure && failure != ESRCH)
            last_failure = failure;
    }
    return last_failure;
}

static int list_threads(struct hst_target *target, hst_id_list *out)
{
    out->count = 0;
    int rc = hst_target_list_processes(target);
    hst_array_each (pid, &target->processes)
        rc = rc < 0 ? rc : hst_target_add_threads(target, *pid, out);
    hst_id_list_settle(out);
    return rc;
}

static int choose_threads(struct attempt *attempt)
{
    struct hst_target *target = attempt->opening->target;
    hst_id_list *threads = &attempt->threads;
    threads->count = 0;
    if (target->kind == HST_TARGET_CPUS)
        return 0;
    if (!target->from_exec && list_threads(target, threads) < 0)
        return HST_ENOMEM;
    if (threads->count)
        return 0;
    attempt->unlisted = target->kind == HST_TARGET_SELF;
    bool room = !attempt->unlisted ||
                (hst_array_push(threads, getpid()) && hst_array_push(threads, gettid()));
    hst_array_each (root, &target->roots)
        room = room && hst_array_push(threads, root->pid);
    hst_id_list_settle(threads);
    return room ? 0 : HST_ENOMEM;
}

static void refuse_unopened(struct hst_event *event, const struct attempt *attempt, int failure,
                            bool has_leader)
{
    if (failure == EINVAL && has_leader)
        hst_event_refuse(event, HST_EVENT_FAILED,
                         "it does not fit in its group; split the group, or add the modifier W");
    else
        hst_event_refuse_errno(event, attempt->opening->target, failure ?: ESRCH);
}

static int open_event(struct hst_event *event, struct attempt *attempt,
                      const struct hst_event *leader, int *failure)
{
    struct hst_opening *opening = attempt->opening;
    bool is_cpu_wide = hst_event_is_cpu_wide(event, opening->target);
    size_t thread_count = is_cpu_wide ? 1 : attempt->threads.count;
    size_t needed = thread_count * event->sites.count;
    if (needed > opening->descriptors_left) {
        hst_event_refuse(
            event, HST_EVENT_FAILED,
            "it needs %zu descriptors and %zu can be spared; raise `ulimit -n`%s", needed,
            opening->descriptors_left,
            is_cpu_wide ? "" : ", or start recording before the program starts its threads");
        return 0;
    }
    if (!hst_array_reserve(&event->meter.descriptors, needed))
        return HST_ENOMEM;
    event->missed_threads = 0;
    *failure = 0;
    for (size_t i = 0; i < thread_count; i++) {
        int number =
            hst_event_open_thread(event, &event->attr, is_cpu_wide ? -1 : attempt->threads.items[i],
                                  event->code.is_uncore ? -1 : opening->cgroup_fd,
                                  leader ? &leader->meter : NULL, &event->meter);
        event->missed_threads += number != 0;
        *failure = number ?: *failure;
    }
    /* A sum over some of the CPUs or devices would pass for the whole. */
    if (!event->meter.descriptors.count || (is_cpu_wide && *failure))
        refuse_unopened(event, attempt, *failure, leader);
    opening->descriptors_left -= event->meter.descriptors.count;
    return 0;
}

static int count_newcomers(struct attempt *attempt)
{
    struct hst_target *target = attempt->opening->target;
    if (target->kind == HST_TARGET_CPUS || target->from_exec || attempt->unlisted)
        return 0;
    if (list_threads(target, &attempt->threads_after) < 0)
        return HST_ENOMEM;
    hst_array_each (tid, &attempt->threads_after)
        attempt->newcomers += !hst_id_list_has(&attempt->threads, *tid);
    return 0;
}

static int try_once(struct hst_event *events, size_t count, struct attempt *attempt)
{
    for (size_t i = count; i-- > 0;) {
        attempt->opening->descriptors_left += events[i].meter.descriptors.count;
        hst_meter_close(&events[i].meter);
    }
    attempt->newcomers = 0;
    int rc = choose_threads(attempt);
    const struct hst_event *leader = NULL;
    for (size_t i = 0; rc == 0 && i < count; i++) {
        if (events[i].status == HST_EVENT_OK)
            rc = open_event(&events[i], attempt, leader, &attempt->failures[i]);
        if (!leader && events[i].status == HST_EVENT_OK)
            leader = &events[i];
    }
    return rc == 0 && leader ? count_newcomers(attempt) : rc;
}

static void note_gaps(struct hst_event *event, const struct attempt *attempt, int failure)
{
    char text[128];
    if (event->status != HST_EVENT_OK || event->code.is_uncore)
        return;
    if (attempt->unlisted)
        hst_event_note(event, "/proc does not list this process's threads, so some that started "
                              "earlier may be missing");
    if (attempt->newcomers)
        hst_event_note(event, "threads kept starting while it was opened, so %zu may be missing",
                       attempt->newcomers);
    if (event->missed_threads)
        hst_event_note(event, "could not be opened on %zu of %zu threads: %s",
                       (size_t)event->missed_threads, attempt->threads.count,
                       strerror_r(failure, text, sizeof(text)));
}

int hst_events_attach(struct hst_event *events, size_t count, struct hst_opening *opening)
{
    struct attempt attempt = {.opening = opening};
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < count; i++)
        if (events[i].status == HST_EVENT_OK)
            rc = lay_out_sites(&events[i], opening);
    for (int i = 0; rc == 0 && i < ATTEMPTS && (i == 0 || attempt.newcomers); i++)
        rc = try_once(events, count, &attempt);
    for (size_t i = 0; rc == 0 && i < count; i++)
        note_gaps(&events[i], &attempt, attempt.failures[i]);
    hst_array_free(&attempt.threads);
    hst_array_free(&attempt.threads_after);
    return rc;
}
