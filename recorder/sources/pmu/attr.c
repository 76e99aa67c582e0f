/*
 * (1) Whatever is given up so that an event opens is said in its detail.
 * (2) A form that would open and then always read 0 is refused.
 */
#include "recorder/sources/pmu/attr.h"

#include "recorder/sources/pmu/pmu.h"
#include "store/base/numbers.h"
#include "store/base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define OFF_CPU "off-cpu"

enum { FORMAT_LOST = 1 << 4 }; /* From Linux 6.0. */
/* The kernel takes a shorter period, but samples at this one. */
enum { CLOCK_PERIOD_LEAST_NS = 10000 };

static void exclude_kernel(struct perf_event_attr *attr)
{
    attr->exclude_kernel = 1;
    attr->exclude_hv = 1;
    /* New kernels deny an unprivileged call chain without this. */
    attr->exclude_callchain_kernel = (attr->sample_type & PERF_SAMPLE_CALLCHAIN) != 0;
}

/* A term overrules a rate. What happens seldom and one by one is sampled each time. */
static void choose_rate(const struct hst_event *event, struct perf_event_attr *attr)
{
    uint32_t type = event->code.devices.items[0].type;
    bool is_single = type == PERF_TYPE_TRACEPOINT || type == PERF_TYPE_BREAKPOINT;
    if (event->role != HST_SAMPLED ||
        (!attr->sample_period && is_single && !event->spec.has_rate)) {
        attr->freq = 0;
        attr->sample_period = 1;
    } else if (!attr->sample_period) {
        attr->freq = 1;
        attr->sample_freq = event->spec.hz;
    }
}

static void ask_for_stacks(struct perf_event_attr *attr)
{
    int64_t max_stack = HST_MIN(hst_host_perf_setting("max_stack", HST_STACK_MAX), HST_STACK_MAX);
    if (!attr->sample_max_stack || attr->sample_max_stack > max_stack)
        attr->sample_max_stack = (uint16_t)max_stack;
    /* Asked for its period, a software event with a fixed one samples every occurrence. */
    attr->sample_type |=
        PERF_SAMPLE_CALLCHAIN | (attr->freq ? PERF_SAMPLE_PERIOD : PERF_SAMPLE_ADDR);
    if (attr->branch_sample_type)
        attr->sample_type |= PERF_SAMPLE_BRANCH_STACK;
    attr->mmap = attr->mmap2 = attr->comm = attr->comm_exec = 1;
}

static void ask_for_records(const struct hst_event *event, struct perf_event_attr *attr)
{
    choose_rate(event, attr);
    attr->sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
    if (event->role == HST_SAMPLED || event->role == HST_OFF_CPU)
        ask_for_stacks(attr);
    else
        attr->sample_type |= PERF_SAMPLE_RAW;
    attr->context_switch = event->role == HST_OFF_CPU;
    attr->read_format |= FORMAT_LOST;
    attr->task = 1;

    /* Every record has its time, and times compare across CPUs. */
    attr->sample_id_all = 1;
    attr->use_clockid = 1;
    attr->clockid = CLOCK_MONOTONIC;
}

static struct perf_event_attr full_form(const struct hst_event *event,
                                        const struct hst_opening *opening)
{
    const struct hst_target *target = opening->target;
    struct perf_event_attr attr = event->code.attr;
    attr.size = sizeof(attr);
    attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    attr.inherit = !hst_event_is_cpu_wide(event, target);
    attr.inherit_thread = attr.inherit && target->kind == HST_TARGET_SELF;
    attr.enable_on_exec = attr.inherit && target->from_exec;
    attr.disabled = attr.enable_on_exec || opening->is_paused;
    if (event->role != HST_SAMPLED)
        attr.branch_sample_type = 0;
    if (hst_event_has_rings(event)) {
        ask_for_records(event, &attr);
    } else {
        attr.freq = 0;
        attr.precise_ip = 0;
        attr.sample_period = attr.sample_max_stack = 0;
    }
    if (attr.exclude_kernel)
        attr.exclude_callchain_kernel = (attr.sample_type & PERF_SAMPLE_CALLCHAIN) != 0;
    if (event->role == HST_OFF_CPU) /* A switch happens in the kernel, whichever stack is wanted. */
        attr.exclude_kernel = 0;
    return attr;
}

/* Returns 0 or an errno. */
static int probe(struct hst_event *event, const struct hst_opening *opening)
{
    const struct hst_target *target = opening->target;
    struct perf_event_attr attr = hst_event_attr_on(event, 0);
    attr.disabled = 1;
    int fd;
    if (event->code.is_uncore) {
        const hst_id_list *boxes = &event->code.devices.items[0].cpus;
        fd = boxes->count ? hst_perf_open(&attr, -1, boxes->items[0], -1, -1) : -ENODEV;
    } else if (target->kind == HST_TARGET_CPUS) {
        const hst_id_list *own = &event->code.devices.items[0].cpus;
        fd = hst_perf_open(&attr, -1, (own->count ? own : &target->cpus)->items[0],
                           opening->cgroup_fd, -1);
    } else { /* On ourselves: any one thread of the target may be gone. */
        fd = hst_perf_open(&attr, 0, -1, -1, -1);
    }
    event->has_probe = fd >= 0 && attr.type == PERF_TYPE_TRACEPOINT;
    event->probe_fd = fd;
    if (fd >= 0 && !event->has_probe)
        close(fd);
    return fd < 0 ? -fd : 0;
}

/* Gives things up until the event opens. Returns 0, or the errno that nothing could cure. */
static int negotiate(struct hst_event *event, const struct hst_opening *opening)
{
    struct perf_event_attr *attr = &event->attr;
    int denial = 0;
    for (int failure; (failure = probe(event, opening));) {
        if (failure == EINVAL && attr->read_format & FORMAT_LOST) {
            attr->read_format &= ~(uint64_t)FORMAT_LOST;
        } else if (failure == EINVAL && attr->inherit_thread) {
            attr->inherit_thread = 0;
        } else if ((failure == EACCES || failure == EPERM) && !attr->exclude_kernel &&
                   !attr->exclude_user) {
            denial = failure;
            exclude_kernel(attr);
        } else if (denial && failure == EINVAL &&
                   event->code.devices.items[0].type >= PERF_TYPE_MAX) {
            attr->exclude_kernel = 0; /* This device cannot leave the kernel out. */
            return denial;
        } else {
            return failure;
        }
    }
    return 0;
}

static int negotiate_precision(struct hst_event *event, const struct hst_opening *opening)
{
    struct perf_event_attr form = full_form(event, opening);
    uint64_t max_hz = (uint64_t)hst_host_perf_setting("max_sample_rate", 100000);
    if (form.freq && form.sample_freq > max_hz) {
        form.sample_freq = max_hz;
        hst_event_note(event,
                       "sampled at %" PRIu64 " Hz, the limit in kernel.perf_event_max_sample_rate",
                       max_hz);
    }
    if (hst_event_is_clock(event) && !form.freq && form.sample_period &&
        form.sample_period < CLOCK_PERIOD_LEAST_NS) {
        form.sample_period = CLOCK_PERIOD_LEAST_NS;
        hst_event_note(event, "sampled every %d ns, the kernel's shortest period",
                       CLOCK_PERIOD_LEAST_NS);
    }
    for (;; form.precise_ip--) {
        event->attr = form;
        int failure = negotiate(event, opening);
        if (!form.precise_ip || (failure != EOPNOTSUPP && failure != EINVAL && failure != ENOENT))
            return failure;
    }
}

static void refuse_constant_zero(struct hst_event *event)
{
    bool was_asked = event->code.attr.exclude_kernel;
    bool is_software = event->code.devices.items[0].type == PERF_TYPE_SOFTWARE;
    hst_event_refuse(event, was_asked ? HST_EVENT_UNSUPPORTED : HST_EVENT_DENIED,
                     "it happens in the kernel, so in user space it would always read 0; %s%s",
                     was_asked
                         ? "leave out ':u'"
                         : "set kernel.perf_event_paranoid to 1 or less, or grant CAP_PERFMON",
                     is_software ? ", or read the counter process.context_switches" : "");
}

static void note_concessions(struct hst_event *event, const struct hst_target *target)
{
    static const char remedy[] = "CAP_PERFMON or kernel.perf_event_paranoid of 1 or less";
    const struct perf_event_attr *attr = &event->attr;
    const struct hst_event_code *code = &event->code;
    bool is_counted = hst_event_has_counts(event);
    if (event->role == HST_OFF_CPU && attr->exclude_kernel)
        hst_event_note(event, "durations only, as stacks need %s", remedy);
    else if (attr->exclude_kernel && !code->attr.exclude_kernel)
        hst_event_note(event, "user space only, as the kernel's share needs %s", remedy);
    if (is_counted && hst_event_is_clock(event) && (attr->exclude_kernel || attr->exclude_user))
        hst_event_note(event, "a clock's count covers user and kernel time all the same");
    /* A sample names its process, so there the children can be told apart. */
    if (is_counted && attr->inherit && target->kind == HST_TARGET_SELF && !attr->inherit_thread)
        hst_event_note(event, "includes forked children, which only Linux 5.13 and later can "
                              "leave out");
    if (!is_counted && attr->precise_ip < code->attr.precise_ip && !code->wants_most_precise)
        hst_event_note(event, "its precision is %u, the most that opens",
                       (unsigned)attr->precise_ip);
    if (code->is_uncore &&
        (target->kind != HST_TARGET_CPUS || target->cgroup || !target->has_all_cpus))
        hst_event_note(event, "an uncore event counts for the whole machine");
}

static void try_code(struct hst_event *event, const struct hst_opening *opening)
{
    event->status = HST_EVENT_OK;
    hst_event_close_probe(event);
    event->detail[0] = '\0';
    int failure = negotiate_precision(event, opening);
    if (failure)
        hst_event_refuse_errno(event, opening->target, failure);
    else if (event->attr.exclude_kernel && event->code.is_kernel_only && event->role != HST_OFF_CPU)
        refuse_constant_zero(event);
    else
        note_concessions(event, opening->target);
}

static void replace_devices(struct hst_event_code *code, uint32_t type, uint64_t config)
{
    hst_array_each (device, &code->devices)
        hst_array_free(&device->cpus);
    code->devices.count = 1;
    code->devices.items[0] = (struct hst_device_code){.type = type, .config = {config}};
}

static void try_stand_ins(struct hst_event *event, const struct hst_opening *opening)
{
    struct hst_event_code *code = &event->code;
    uint32_t type = code->devices.items[0].type;
    uint32_t config = (uint32_t)code->devices.items[0].config[0];
    if ((type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE) && code->devices.count > 1) {
        replace_devices(code, type, config);
        try_code(event, opening);
        if (event->status == HST_EVENT_OK)
            hst_event_note(event, "this kernel counts it on only one kind of core");
    }
    if (event->status != HST_EVENT_UNSUPPORTED || event->role != HST_SAMPLED ||
        type != PERF_TYPE_HARDWARE || config != PERF_COUNT_HW_CPU_CYCLES ||
        code->attr.branch_sample_type)
        return;
    replace_devices(code, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
    code->attr.precise_ip = 0;
    try_code(event, opening);
    event->is_stand_in = event->status == HST_EVENT_OK;
    if (event->is_stand_in)
        hst_event_note(event, HST_STAND_IN_DETAIL);
}

static int look_up(struct hst_event *event, const char *sysfs, struct hst_error *err)
{
    const char *name = event->spec.name;
    char switches[HST_EVENT_NAME_SIZE];
    if (hst_starts_with(name, OFF_CPU) && strchr(":/", name[strlen(OFF_CPU)])) {
        if (event->role != HST_SAMPLED)
            return hst_fail(err, HST_EINVAL, "it cannot be counted; list it among what is sampled");
        event->role = HST_OFF_CPU;
        snprintf(switches, sizeof(switches), "cs%s", name + strlen(OFF_CPU));
        name = switches;
    }
    return hst_event_lookup(sysfs, name, &event->code, err);
}

int hst_attr_choose(struct hst_event *event, const struct hst_opening *opening)
{
    struct hst_error err;
    int rc = look_up(event, opening->target->sysfs, &err);
    const char *name = event->code.name[0] ? event->code.name : event->spec.name;
    if (!event->name[0])
        snprintf(event->name, sizeof(event->name), event->spec.repeats ? "%s#%u" : "%s", name,
                 event->spec.repeats + 1);
    bool follows_threads = event->role != HST_COUNTED && event->role != HST_SAMPLED;
    if (rc == HST_ENOMEM)
        return rc;
    if (rc < 0) {
        hst_event_refuse(event,
                         rc == HST_EACCESS  ? HST_EVENT_DENIED
                         : rc == HST_ESTATE ? HST_EVENT_UNSUPPORTED
                                            : HST_EVENT_UNKNOWN,
                         "%s", err.message);
    } else if (follows_threads && !opening->target->has_all_cpus) {
        hst_event_refuse(event, HST_EVENT_UNSUPPORTED,
                         "a thread may go on where it is not watched; watch all CPUs, or its pid");
    } else {
        try_code(event, opening);
        if (event->status == HST_EVENT_UNSUPPORTED)
            try_stand_ins(event, opening);
    }
    return 0;
}
