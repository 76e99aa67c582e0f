/*
 * (1) Whatever is given up so that an event opens is said in its detail.
 * (2) A form that would open and then always read 0 is refused.
 */
#include "recorder/sources/pmu/attr.h"

#include "recorder/sources/pmu/host.h"
#include "recorder/sources/pmu/names.h"
#include "store/base/numbers.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int hst_attr_open(const struct perf_event_attr *attr, pid_t tid, int cpu)
{
    long fd = syscall(SYS_perf_event_open, attr, (long)tid, (long)cpu, -1L, PERF_FLAG_FD_CLOEXEC);
    return fd < 0 ? -errno : (int)fd;
}

static void exclude_kernel(struct perf_event_attr *attr)
{
    attr->exclude_kernel = 1;
    attr->exclude_hv = 1;
    /* New kernels deny an unprivileged call chain without this. */
    attr->exclude_callchain_kernel = attr->freq;
}

static void ask_for_samples(struct perf_event_attr *attr, uint64_t hz)
{
    int64_t max_hz = hst_host_perf_setting("max_sample_rate", 100000);
    int64_t max_stack = hst_host_perf_setting("max_stack", HST_STACK_MAX);
    attr->freq = 1;
    attr->sample_freq = HST_MIN(hz, (uint64_t)max_hz);
    attr->sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD |
                        PERF_SAMPLE_CALLCHAIN;
    attr->sample_max_stack = (uint16_t)HST_MIN(max_stack, HST_STACK_MAX);

    /* What was mapped where, in times that compare across CPUs. */
    attr->mmap = attr->mmap2 = attr->comm = attr->comm_exec = attr->task = 1;
    attr->sample_id_all = 1;
    attr->use_clockid = 1;
    attr->clockid = CLOCK_MONOTONIC;
}

static struct perf_event_attr full_form(const struct hst_event_code *code, uint64_t hz, pid_t child)
{
    struct perf_event_attr attr = {
        .size = sizeof(attr),
        .type = code->type,
        .config = code->config,
        .inherit = 1,
        .inherit_thread = !child,
        .disabled = child != 0,
        .enable_on_exec = child != 0,
        .exclude_user = !code->user,
        .exclude_hv = !code->user,
    };
    if (hz)
        ask_for_samples(&attr, hz);
    else
        attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    if (!code->kernel)
        exclude_kernel(&attr);
    return attr;
}

/* Gives things up until the event opens. Returns 0, or the errno that nothing could cure. */
static int negotiate(struct perf_event_attr *attr, pid_t child)
{
    for (;;) {
        int fd = hst_attr_open(attr, child, -1);
        if (fd >= 0) {
            close(fd);
            return 0;
        }
        if (fd == -EINVAL && attr->inherit_thread)
            attr->inherit_thread = 0;
        else if ((fd == -EACCES || fd == -EPERM) && !attr->exclude_kernel && !attr->exclude_user)
            exclude_kernel(attr);
        else
            return -fd;
    }
}

static bool happens_only_in_kernel(const struct hst_event_code *code)
{
    return code->type == PERF_TYPE_SOFTWARE && (code->config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
                                                code->config == PERF_COUNT_SW_CPU_MIGRATIONS ||
                                                code->config == PERF_COUNT_SW_CGROUP_SWITCHES);
}

static void refuse_constant_zero(struct hst_event *event, const struct hst_event_code *code)
{
    hst_event_refuse(event, code->kernel ? HST_EVENT_DENIED : HST_EVENT_UNSUPPORTED,
                     "it happens in the kernel, so in user space it would always read 0; %s, or "
                     "read the counter process.context_switches",
                     code->kernel ? "set kernel.perf_event_paranoid to 1 or less, grant CAP_PERFMON"
                                  : "leave out ':u'");
}

static void note_concessions(struct hst_event *event, const struct hst_event_code *code,
                             pid_t child)
{
    const struct perf_event_attr *attr = &event->attr;
    if (code->kernel && attr->exclude_kernel)
        hst_event_note(event, "user space only, as the kernel's share needs CAP_PERFMON or "
                              "kernel.perf_event_paranoid of 1 or less");
    if (!attr->freq && hst_event_is_clock(event) && (attr->exclude_kernel || attr->exclude_user))
        hst_event_note(event, "a clock's count covers user and kernel time all the same");
    /* A sample names its process, so there the children can be told apart. */
    if (!attr->freq && !child && !attr->inherit_thread)
        hst_event_note(event, "includes forked children, which only Linux 5.13 and later can "
                              "leave out");
    if (attr->freq && attr->sample_freq < event->spec.hz)
        hst_event_note(event,
                       "sampled at %" PRIu64 " Hz, the limit in kernel.perf_event_max_sample_rate",
                       (uint64_t)attr->sample_freq);
}

static void try_code(struct hst_event *event, const struct hst_event_code *code, pid_t child)
{
    event->status = HST_EVENT_OK;
    event->detail[0] = '\0';
    event->attr = full_form(code, event->spec.hz, child);
    int failure = negotiate(&event->attr, child);
    if (failure)
        hst_event_refuse_errno(event, failure);
    else if (event->attr.exclude_kernel && happens_only_in_kernel(code))
        refuse_constant_zero(event, code);
    else
        note_concessions(event, code, child);
}

void hst_attr_choose(struct hst_event *event, pid_t child)
{
    struct hst_event_code code;
    struct hst_error err;
    if (hst_event_lookup(event->spec.name, &code, &err) < 0) {
        hst_event_refuse(event, HST_EVENT_UNKNOWN, "%s", err.message);
        return;
    }
    try_code(event, &code, child);

    bool is_cycles = code.type == PERF_TYPE_HARDWARE && code.config == PERF_COUNT_HW_CPU_CYCLES;
    if (event->status == HST_EVENT_UNSUPPORTED && event->spec.hz && is_cycles) {
        code.type = PERF_TYPE_SOFTWARE;
        code.config = PERF_COUNT_SW_CPU_CLOCK;
        try_code(event, &code, child);
        if (event->status == HST_EVENT_OK)
            hst_event_note(event, "this machine cannot sample cycles, so cpu-clock is sampled "
                                  "instead and weights are nanoseconds");
    }
}
