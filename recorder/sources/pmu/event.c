/* (1) A status other than ok comes with its reason and a remedy, and with no descriptors. */
#include "recorder/sources/pmu/event.h"

#include "recorder/sources/pmu/host.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

static const char *const status_names[] = {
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
    hst_event_close_descriptors(event);
    event->status = status;
    event->missed_threads = 0;
    va_list args;
    va_start(args, format);
    vsnprintf(event->detail, sizeof(event->detail), format, args);
    va_end(args);
}

static void refuse_denied(struct hst_event *event)
{
    int64_t paranoid = hst_host_perf_setting("paranoid", 2);
    int needed = event->attr.exclude_kernel ? 2 : 1;
    if (paranoid > needed)
        hst_event_refuse(event, HST_EVENT_DENIED,
                         "kernel.perf_event_paranoid is %" PRId64
                         "; set it to %d or less, or grant CAP_PERFMON",
                         paranoid, needed);
    else
        hst_event_refuse(event, HST_EVENT_DENIED,
                         "a seccomp filter or a security module forbids perf_event_open; allow "
                         "that call, or grant the container CAP_PERFMON");
}

void hst_event_refuse_errno(struct hst_event *event, int number)
{
    char text[128];
    switch (number) {
    case EACCES:
    case EPERM:
        refuse_denied(event);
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
                         event->attr.type == PERF_TYPE_SOFTWARE
                             ? "this kernel does not offer the event; use a newer one"
                             : "this CPU or virtual machine does not offer the event; use a "
                               "software event such as cpu-clock, or give the machine a PMU");
        break;
    default:
        hst_event_refuse(event, HST_EVENT_FAILED, "perf_event_open: %s; %s",
                         strerror_r(number, text, sizeof(text)),
                         number == EMFILE  ? "raise `ulimit -n`"
                         : number == ESRCH ? "the process must still exist when recording starts"
                                           : "ask for fewer events, or stop other profilers");
    }
}

bool hst_event_is_clock(const struct hst_event *event)
{
    return event->attr.type == PERF_TYPE_SOFTWARE &&
           (event->attr.config == PERF_COUNT_SW_CPU_CLOCK ||
            event->attr.config == PERF_COUNT_SW_TASK_CLOCK);
}

int hst_event_declare(const struct hst_event *event, struct hst_snapshot *snapshot)
{
    struct hst_series series = {
        .number = event->series,
        .type = event->spec.hz ? HST_PMU_SAMPLE : HST_PMU_COUNT,
        .name = event->spec.name,
        .labels = "{}",
        .unit = hst_event_is_clock(event) ? "ns" : NULL,
        .status = status_names[event->status],
        .detail = event->detail[0] ? event->detail : NULL,
    };
    return hst_snapshot_declare(snapshot, &series);
}

bool hst_descriptor_is_ours(const struct hst_descriptor *descriptor)
{
    uint64_t id = 0;
    return ioctl(descriptor->fd, PERF_EVENT_IOC_ID, &id) == 0 && id == descriptor->id;
}

void hst_event_close_descriptors(struct hst_event *event)
{
    hst_array_each (descriptor, &event->descriptors)
        if (hst_descriptor_is_ours(descriptor))
            close(descriptor->fd);
    event->descriptors.count = 0;
}
