/*
 * From a collector's options to its open events.
 *
 * (1) Counted events open first: they need the fewest descriptors.
 * (2) The budgets of descriptors and locked memory are known before anything is opened.
 * (3) Each event ends up with at least one part, which carries its status.
 */
#include "recorder/sources/pmu/state.h"

#include "recorder/sources/pmu/attach.h"
#include "store/base/numbers.h"
#include "store/base/text.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

enum { OWN_LABELS = 8, OWN_LABEL_BYTES = 256 };
enum { PER_NONE, PER_THREAD, PER_CPU };

static int check_list(const char *text, bool sampled, struct hst_error *err)
{
    hst_event_list list = {0};
    int rc = hst_event_list_parse(text, sampled, &list, err);
    hst_array_free(&list);
    return rc;
}

int hst_pmu_check_events(const char *events, struct hst_error *err)
{
    return check_list(events, false, err);
}

int hst_pmu_check_sample(const char *sample, struct hst_error *err)
{
    return check_list(sample, true, err);
}

static int choose_per(const char *per, struct hst_error *err)
{
    static const char *const words[] = {"none", "thread", "cpu", NULL};
    return per && *per ? hst_choose(words, per, "split", err) : PER_NONE;
}

int hst_pmu_check_per(const char *per, struct hst_error *err)
{
    int rc = choose_per(per, err);
    return rc < 0 ? rc : 0;
}

struct expansion {
    struct hst_pmu *pmu;
    struct hst_event pattern;
    const char *modifiers;
    size_t first; /* The first event of this list. */
    size_t matches;
    bool is_out_of_memory;
};

static void add_match(const char *name, const char *kind, const char *help, void *context)
{
    (void)kind, (void)help;
    struct expansion *expansion = context;
    hst_event_array *events = &expansion->pmu->events;
    struct hst_event event = expansion->pattern;
    const char *modifiers = expansion->modifiers;
    snprintf(event.spec.name, sizeof(event.spec.name), "%s%s%s", name, modifiers ? ":" : "",
             modifiers ?: "");
    expansion->matches++;
    for (size_t i = expansion->first; i < events->count; i++)
        if (strcmp(events->items[i].spec.name, event.spec.name) == 0 && !event.spec.group)
            return;
    if (expansion->matches <= HST_EVENTS_MAX && !hst_array_push(events, event))
        expansion->is_out_of_memory = true;
}

/* "sched:*" stands for the tracepoints that it matches. Anything else stands for itself. */
static int add_event(struct hst_pmu *pmu, size_t first, struct hst_event event)
{
    struct expansion expansion = {.pmu = pmu, .pattern = event, .first = first};
    const char *name = expansion.pattern.spec.name;
    size_t before = pmu->events.count;
    struct hst_error ignored; /* The lookup finds it again. */
    expansion.modifiers = hst_event_modifiers(name);
    if (strpbrk(name, "*?") && strchr(name, ':') && !strchr(name, '/')) {
        char glob[HST_EVENT_NAME_SIZE];
        snprintf(glob, sizeof(glob), "%.*s",
                 expansion.modifiers ? (int)(expansion.modifiers - name - 1) : (int)strlen(name),
                 name);
        hst_tracepoint_each(pmu->target.sysfs, glob, add_match, &expansion, &ignored);
    }
    if (expansion.is_out_of_memory)
        return HST_ENOMEM;
    bool fits = expansion.matches <= HST_EVENTS_MAX && pmu->events.count - first <= HST_EVENTS_MAX;
    if (expansion.matches && fits)
        return 0;
    pmu->events.count = before;
    for (size_t i = first; i < before; i++)
        if (!event.spec.group && strcmp(pmu->events.items[i].spec.name, name) == 0)
            return 0;
    if (expansion.matches)
        hst_event_refuse(&event, HST_EVENT_FAILED,
                         "it matches %zu tracepoints, and a list may have %d events; narrow it",
                         expansion.matches, HST_EVENTS_MAX);
    return hst_array_push(&pmu->events, event) ? 0 : HST_ENOMEM;
}

static int add_list(struct hst_pmu *pmu, const char *text, enum hst_event_role role,
                    struct hst_error *err)
{
    hst_event_list list = {0};
    size_t first = pmu->events.count;
    int rc = hst_event_list_parse(text, role == HST_SAMPLED, &list, err);
    hst_array_each (spec, &list) {
        spec->group += spec->group && role == HST_SAMPLED ? HST_EVENTS_MAX + 1 : 0;
        if (rc == 0 && add_event(pmu, first, (struct hst_event){.spec = *spec, .role = role}) < 0)
            rc = hst_fail_memory(err);
    }
    hst_array_free(&list);
    return rc;
}

static int add_syscalls(struct hst_pmu *pmu, const char *text, struct hst_error *err)
{
    struct hst_event entry = {.spec.name = HST_CALL_ENTRY_POINT, .role = HST_CALL_ENTRY};
    struct hst_event exit = {
        .spec.name = HST_CALL_EXIT_POINT, .name = "syscalls", .role = HST_CALL_EXIT};
    int rc = hst_calls_choose(&pmu->sampler.calls, text, err);
    if (rc <= 0)
        return rc;
    bool room = hst_array_push(&pmu->events, entry) && hst_array_push(&pmu->events, exit);
    return room ? 0 : hst_fail_memory(err);
}

static int read_options(struct hst_pmu *pmu, const struct hst_pmu_options *options,
                        struct hst_error *err)
{
    struct hst_target *target = &pmu->target;
    int per = choose_per(options->per, err);
    int rc = per < 0 ? per : hst_labels_parse(options->labels, &pmu->labels, err);
    if (rc < 0 || (rc = hst_target_open(target, options->sysfs ?: "/sys", &options->target,
                                        options->child, err)) < 0)
        return rc;
    if (pmu->labels.count > HST_LABELS_MAX - OWN_LABELS ||
        pmu->labels.used > HST_LABELS_BYTES - OWN_LABEL_BYTES)
        return hst_fail(err, HST_EINVAL, "a collector may have %d labels, of %d bytes in all",
                        HST_LABELS_MAX - OWN_LABELS, HST_LABELS_BYTES - OWN_LABEL_BYTES);
    if (per == PER_THREAD && target->kind == HST_TARGET_CPUS)
        return hst_fail(err, HST_EINVAL, "counts on CPUs or a cgroup cannot be kept per thread");
    if (options->from_exec && target->kind != HST_TARGET_PROCESSES)
        return hst_fail(err, HST_EINVAL, "from_exec needs pids");
    target->from_exec |= options->from_exec;
    pmu->per_thread = per == PER_THREAD;
    pmu->opening.per_cpu = per == PER_CPU;
    pmu->opening.is_paused = options->is_paused && !target->from_exec;
    pmu->sampler.only_pid = target->kind == HST_TARGET_SELF ? getpid() : 0;
    pmu->next_series_number = options->next_series_number;

    rc = add_list(pmu, options->events, HST_COUNTED, err);
    if (rc == 0)
        rc = add_syscalls(pmu, options->syscalls, err);
    return rc < 0 ? rc : add_list(pmu, options->sample, HST_SAMPLED, err);
}

static int open_groups(struct hst_pmu *pmu)
{
    struct hst_event *events = pmu->events.items;
    for (size_t first = 0, end = 0; first < pmu->events.count; first = end) {
        do {
            if (events[end].status == HST_EVENT_OK &&
                hst_attr_choose(&events[end], &pmu->opening) < 0)
                return HST_ENOMEM;
            end++;
        } while (end < pmu->events.count && end - first < HST_EVENTS_MAX &&
                 events[end].spec.group && events[end].spec.group == events[first].spec.group);
        if (hst_events_attach(events + first, end - first, &pmu->opening) < 0)
            return HST_ENOMEM;
        for (size_t i = first; i < end; i++)
            hst_event_close_probe(&events[i]);
    }
    return 0;
}

static int add_rings(struct hst_pmu *pmu)
{
    size_t rings = 0;
    hst_array_each (event, &pmu->events)
        rings +=
            event->status == HST_EVENT_OK && hst_event_has_rings(event) ? event->sites.count : 0;
    size_t bytes_each = rings ? hst_host_locked_budget() / rings : 0;
    uint32_t locals = 0;
    hst_array_each (event, &pmu->events) {
        event->first_local = locals;
        locals += (uint32_t)HST_MAX(event->meter.parts.count, 1);
        if (event->role == HST_CALL_EXIT)
            hst_calls_set_up(&pmu->sampler.calls, event - 1, event, pmu->target.sysfs);
        if (event->status == HST_EVENT_OK && hst_event_has_rings(event) &&
            hst_sampler_add(&pmu->sampler, event, &pmu->target, bytes_each) < 0)
            return HST_ENOMEM;
    }
    return 0;
}

static int settle_refused(struct hst_event *event)
{
    if (!event->name[0])
        snprintf(event->name, sizeof(event->name), "%s", event->spec.name);
    if (event->status == HST_EVENT_OK)
        return 0;
    if (event->role == HST_CALL_EXIT)
        hst_meter_close(&event[-1].meter);
    event->meter.parts.count = 0;
    return hst_array_push(&event->meter.parts, (struct hst_part){.where = HST_NOWHERE})
               ? 0
               : HST_ENOMEM;
}

static int open_events(struct hst_pmu *pmu, struct hst_error *err)
{
    struct hst_opening *opening = &pmu->opening;
    const char *cgroup = pmu->target.cgroup;
    if (cgroup && (opening->cgroup_fd = open(cgroup, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return hst_fail_errno(err, "cannot open the cgroup %s", cgroup);
    opening->descriptors_left = pmu->events.count ? hst_host_descriptor_budget() : 0;
    int rc = open_groups(pmu);
    if (cgroup)
        close(opening->cgroup_fd);
    opening->cgroup_fd = -1;
    if (rc == 0)
        rc = add_rings(pmu);
    hst_array_each (event, &pmu->events) {
        rc = rc < 0 ? rc : settle_refused(event);
        pmu->missed_threads += event->missed_threads;
    }
    if (rc == 0 && pmu->per_thread)
        rc = hst_follow_threads(&pmu->threads, &pmu->events, opening);
    pmu->target.from_exec = false; /* Threads that are found later come after the exec. */
    return rc < 0 ? hst_fail_memory(err) : 0;
}

int hst_pmu_open(const struct hst_pmu_options *options, struct hst_pmu **out, struct hst_error *err)
{
    struct hst_pmu *pmu = calloc(1, sizeof(*pmu));
    if (!pmu)
        return hst_fail_memory(err);
    pmu->opening = (struct hst_opening){.target = &pmu->target, .cgroup_fd = -1};
    int rc = read_options(pmu, options, err);
    if (rc < 0 || (rc = open_events(pmu, err)) < 0) {
        hst_pmu_close(pmu);
        return rc;
    }
    *out = pmu;
    return 0;
}
