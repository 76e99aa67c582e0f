/* (1) A status other than ok comes with its reason, a semicolon, a remedy, and no descriptors. */
#include "recorder/sources/pmu/event.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

const char *const hst_event_status_names[] = {
    [HST_EVENT_OK] = "ok",         [HST_EVENT_UNSUPPORTED] = "unsupported",
    [HST_EVENT_DENIED] = "denied", [HST_EVENT_UNKNOWN] = "unknown",
    [HST_EVENT_FAILED] = "failed",
};

void hst_event_note(struct hst_event *event, const char *format, ...)
{
    size_t used = strlen(event->detail);
    if (used && used + 2 < sizeof(event->detail))
        used += (size_t)sprintf(event->detail + used, "; ");
    va_list args;
    va_start(args, format);
    vsnprintf(event->detail + used, sizeof(event->detail) - used, format, args);
    va_end(args);
}

void hst_event_refuse(struct hst_event *event, enum hst_event_status status, const char *format,
                      ...)
{
    hst_meter_close(&event->meter);
    event->status = status;
    event->missed_threads = 0;
    va_list args;
    va_start(args, format);
    vsnprintf(event->detail, sizeof(event->detail), format, args);
    va_end(args);
}

static uint32_t type_of(const struct hst_event *event)
{
    return event->code.devices.count ? event->code.devices.items[0].type : PERF_TYPE_MAX;
}

static void refuse_denied(struct hst_event *event, const struct hst_target *target, int number)
{
    int64_t paranoid = hst_host_perf_setting("paranoid", 2);
    int needed = event->attr.exclude_kernel ? 2 : 1;
    if (hst_event_is_cpu_wide(event, target))
        needed = event->attr.sample_type & PERF_SAMPLE_RAW ? -1 : 0;
    if (paranoid > needed && geteuid() != 0)
        hst_event_refuse(event, HST_EVENT_DENIED,
                         "kernel.perf_event_paranoid is %" PRId64
                         "; set it to %d or less, or grant CAP_PERFMON",
                         paranoid, needed);
    else if (number == EACCES && target->kind == HST_TARGET_PROCESSES)
        hst_event_refuse(event, HST_EVENT_DENIED,
                         "this user may not inspect that process; run as its user, or grant "
                         "CAP_PERFMON");
    else
        hst_event_refuse(event, HST_EVENT_DENIED,
                         "a seccomp filter, a security module or a missing capability forbids "
                         "perf_event_open; allow that call, or grant the container CAP_PERFMON");
}

static const char *why_unsupported(const struct hst_event *event, const struct hst_target *target,
                                   int number)
{
    uint32_t type = type_of(event);
    if (event->attr.branch_sample_type)
        return "this CPU or virtual machine keeps no branch records for this event and filter; "
               "sample cycles or branches on one that does, or leave out branch_type";
    if (type == PERF_TYPE_BREAKPOINT)
        return "the CPU has no such breakpoint; align the address to the length, and on x86 "
               "write rw in place of r";
    if (target->cgroup && number == ENOENT && type == PERF_TYPE_SOFTWARE)
        return "that cgroup's hierarchy lacks the perf_event controller; name the cgroup in the "
               "one that has it";
    if (type == PERF_TYPE_SOFTWARE || type == PERF_TYPE_TRACEPOINT)
        return "this kernel does not offer the event; use a newer one";
    if (type >= PERF_TYPE_MAX && number != ENOENT)
        return hst_event_has_rings(event)
                   ? "its device cannot sample it; count it instead"
                   : "its device refuses it; check the terms, and leave out modifiers";
    return "this CPU or virtual machine does not offer the event; use a software event such as "
           "cpu-clock, or give the machine a PMU";
}

static const char *remedy_for(int number)
{
    switch (number) {
    case EMFILE:
        return "raise `ulimit -n`";
    case ESRCH:
        return "the process must still exist when recording starts";
    case ENOSPC:
        return "the CPU has only a few breakpoints, so ask for fewer";
    default:
        return "ask for fewer events, or stop other profilers";
    }
}

void hst_event_refuse_errno(struct hst_event *event, const struct hst_target *target, int number)
{
    char text[128];
    switch (number) {
    case EACCES:
    case EPERM:
        refuse_denied(event, target, number);
        break;
    case ENOSYS:
        hst_event_refuse(event, HST_EVENT_UNSUPPORTED,
                         "this kernel or sandbox has no perf_event_open; use a kernel built with "
                         "CONFIG_PERF_EVENTS");
        break;
    case ENOENT:
    case ENODEV:
    case ENXIO:
    case EOPNOTSUPP:
    case EINVAL:
        hst_event_refuse(event, HST_EVENT_UNSUPPORTED, "%s",
                         why_unsupported(event, target, number));
        break;
    default:
        hst_event_refuse(event, HST_EVENT_FAILED, "perf_event_open: %s; %s",
                         strerror_r(number, text, sizeof(text)), remedy_for(number));
    }
}

bool hst_event_is_clock(const struct hst_event *event)
{
    if (type_of(event) != PERF_TYPE_SOFTWARE)
        return false;
    uint64_t config = event->code.devices.items[0].config[0];
    return config == PERF_COUNT_SW_CPU_CLOCK || config == PERF_COUNT_SW_TASK_CLOCK;
}

const char *hst_event_unit(const struct hst_event *event)
{
    if (event->code.unit[0])
        return event->code.unit;
    return hst_event_is_clock(event) || event->role == HST_OFF_CPU ? "ns" : NULL;
}

size_t hst_event_parts_in_a_run(const struct hst_event *event)
{
    if (event->status != HST_EVENT_OK)
        return 1;
    return event->role == HST_OFF_CPU       ? HST_OFF_CPU_PARTS
           : event->attr.branch_sample_type ? HST_BRANCH_PARTS
                                            : 1;
}

struct perf_event_attr hst_event_attr_on(const struct hst_event *event, uint32_t device)
{
    const struct hst_device_code *code = &event->code.devices.items[device];
    struct perf_event_attr attr = event->attr;
    attr.type = code->type;
    attr.config = code->config[0];
    attr.config1 = code->config[1];
    attr.config2 = code->config[2];
    return attr;
}

void hst_event_close_probe(struct hst_event *event)
{
    if (event->has_probe)
        close(event->probe_fd);
    event->has_probe = false;
}

void hst_event_free(struct hst_event *event)
{
    hst_event_close_probe(event);
    hst_meter_free(&event->meter);
    hst_event_code_free(&event->code);
    hst_array_free(&event->sites);
}
