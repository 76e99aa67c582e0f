/*
 * A name is BASE, then perhaps /TERMS/, then perhaps modifiers.
 *
 * (1) Letter case matters in a modifier, a device and a tracepoint, and in no other name.
 * (2) The kinds are tried in a fixed order, so a name means the same with and without libpfm4.
 */
#include "recorder/sources/pmu/names/kinds.h"

#include "store/base/text.h"

#include <linux/hw_breakpoint.h>
#include <stdio.h>

#define HEX_DIGITS "0123456789abcdefABCDEF"

struct spelling {
    char base[HST_EVENT_NAME_SIZE];
    const char *terms; /* NULL without slashes. It lies after `base` in that array. */
    const char *modifiers;
};

static int split(const char *name, struct spelling *out, struct hst_error *err)
{
    out->modifiers = hst_event_modifiers(name) ?: name + strlen(name);
    size_t length = (size_t)(out->modifiers - name);
    length -= *out->modifiers && name[length - 1] == ':';
    snprintf(out->base, sizeof(out->base), "%.*s", (int)length, name);
    out->terms = NULL;
    char *slash = strchr(out->base, '/');
    if (slash && hst_starts_with(name, "mem:") && slash[1] >= '0' && slash[1] <= '9')
        slash = strchr(slash + 1, '/');
    if (!slash)
        return 0;
    char *end = strchr(slash + 1, '/');
    if (!end || end[1])
        return hst_fail(err, HST_EINVAL, "%s; write it as pmu/term=value/u",
                        end ? "only modifiers may follow its last '/'" : "it lacks its last '/'");
    *slash = *end = '\0';
    out->terms = slash + 1;
    return 0;
}

static int apply_modifiers(const char *modifiers, struct hst_event_code *code,
                           struct hst_error *err)
{
    struct perf_event_attr *attr = &code->attr;
    const char *left_out = strpbrk(modifiers, "Sb");
    if (left_out)
        return hst_fail(err, HST_EINVAL, "the modifier '%c' is not offered; leave it out",
                        *left_out);
    if (strpbrk(modifiers, "ukh")) {
        attr->exclude_user = !strchr(modifiers, 'u');
        attr->exclude_kernel = !strchr(modifiers, 'k');
        attr->exclude_hv = !strchr(modifiers, 'h');
    }
    if (strpbrk(modifiers, "GH")) {
        attr->exclude_guest = !strchr(modifiers, 'G');
        attr->exclude_host = !strchr(modifiers, 'H');
    }
    attr->exclude_idle = strchr(modifiers, 'I') != NULL;
    attr->pinned = strchr(modifiers, 'D') != NULL;
    attr->exclusive = strchr(modifiers, 'e') != NULL;
    code->is_weak = strchr(modifiers, 'W');
    code->wants_most_precise = strchr(modifiers, 'P');
    unsigned precision = 0;
    for (const char *at = modifiers; *at; at++)
        precision += *at == 'p';
    if (precision > 3)
        return hst_fail(err, HST_EINVAL, "'p' may be given at most three times");
    attr->precise_ip = (code->wants_most_precise ? 3 : precision) & 3;
    return 0;
}

static bool find_raw(const char *name, struct hst_device_code *code)
{
    const char *digits = name + (hst_starts_with(name, "r0x") ? 3 : 1);
    size_t length = name[0] == 'r' ? strspn(digits, HEX_DIGITS) : 0;
    if (length < 1 || length > 16 || digits[length])
        return false;
    *code = (struct hst_device_code){.type = PERF_TYPE_RAW, .config = {strtoull(digits, NULL, 16)}};
    return true;
}

/* "ADDRESS[/LENGTH][:ACCESS]" */
static int find_breakpoint(const char *text, struct hst_device_code *on_device,
                           struct perf_event_attr *attr, struct hst_error *err)
{
    char *at;
    uint64_t address = strtoull(text, &at, hst_starts_with(text, "0x") ? 16 : 10);
    bool has_address = *text >= '0' && *text <= '9';
    uint64_t length = *at == '/' ? strtoull(at + 1, &at, 10) : UINT64_MAX;
    const char *access = *at == ':' ? at + 1 : *at ? "?" : "rw";
    if (!has_address || !*access || access[strspn(access, "rwx")] ||
        (length != UINT64_MAX && (length < 1 || length > 8)))
        return hst_fail(
            err, HST_EINVAL,
            "a breakpoint is mem:ADDRESS[/LENGTH][:ACCESS]; write it as mem:0x1000/8:w");
    attr->bp_type = (strchr(access, 'r') ? HW_BREAKPOINT_R : 0U) |
                    (strchr(access, 'w') ? HW_BREAKPOINT_W : 0U) |
                    (strchr(access, 'x') ? HW_BREAKPOINT_X : 0U);
#ifdef __x86_64__
    uint64_t usual_length = attr->bp_type == HW_BREAKPOINT_X ? sizeof(long) : 4;
#else
    uint64_t usual_length = 4;
#endif
    *on_device = (struct hst_device_code){
        .type = PERF_TYPE_BREAKPOINT,
        .config = {0, address, length == UINT64_MAX ? usual_length : length}};
    return 1;
}

struct search {
    struct hst_nearest nearest;
    char best[HST_EVENT_NAME_SIZE];
};

static void offer(const char *name, const char *kind, const char *help, void *context)
{
    (void)kind, (void)help;
    struct search *search = context;
    hst_nearest_offer(&search->nearest, name);
    if (search->nearest.best == name) {
        snprintf(search->best, sizeof(search->best), "%s", name);
        search->nearest.best = search->best;
    }
}

static int fail_unknown(const char *sysfs, const struct spelling *spelling, struct hst_error *err)
{
    struct search search = {.nearest.typed = spelling->base};
    hst_generic_each(true, offer, &search);
    if (strchr(spelling->base, ':'))
        hst_tracepoint_each(sysfs, "*", offer, &search, err);
    if (!search.nearest.best)
        hst_vendor_each(offer, &search);
    if (search.nearest.best)
        return hst_fail_unknown(err, "event", &search.nearest);
    return hst_fail(
        err, HST_EINVAL, "unknown %s '%s'; `hindstat events` lists what opens here%s",
        spelling->terms ? "device or event" : "event", spelling->base,
        spelling->terms || hst_vendor_is_there() ? "" : ", and a vendor's names need libpfm4");
}

/* For "cycles:x", which would otherwise be taken for a tracepoint. */
static int check_modifiers(const char *base, struct hst_error *err)
{
    char name[HST_EVENT_NAME_SIZE];
    struct hst_device_code ignored;
    snprintf(name, sizeof(name), "%.*s", (int)strcspn(base, ":"), base);
    if (!hst_generic_find(name, &ignored) && !find_raw(name, &ignored))
        return 0;
    return hst_fail(err, HST_EINVAL,
                    "unknown modifier '%s'; write '%s', '%s:u' for user space or '%s:k' for the "
                    "kernel",
                    base + strlen(name), name, name, name);
}

static int find_elsewhere(const char *sysfs, const char *base, struct hst_device_code *on_device,
                          struct perf_event_attr *attr, struct hst_error *err)
{
    int rc = strchr(base, ':') ? hst_tracepoint_find(sysfs, base, on_device, err) : 0;
    if (rc > 0)
        return rc;
    if (strchr(base, ':') && check_modifiers(base, err) < 0)
        return HST_EINVAL;
    return hst_vendor_find(base, on_device, attr, err) ?: rc;
}

static bool happens_only_in_kernel(const char *base, const struct hst_device_code *code)
{
    /* The tracepoints of single system calls, and probes in programs, get the user's registers. */
    if (code->type == PERF_TYPE_TRACEPOINT)
        return !hst_starts_with(base, "syscalls:") && !hst_starts_with(base, "probe_") &&
               !hst_starts_with(base, "sdt_") && !hst_starts_with(base, "uprobes:");
    return code->type == PERF_TYPE_SOFTWARE && (code->config[0] == PERF_COUNT_SW_CONTEXT_SWITCHES ||
                                                code->config[0] == PERF_COUNT_SW_CPU_MIGRATIONS ||
                                                code->config[0] == PERF_COUNT_SW_CGROUP_SWITCHES);
}

static int find(const char *sysfs, const struct spelling *spelling, struct hst_event_code *code,
                struct hst_error *err)
{
    const char *base = spelling->base;
    struct hst_device_code only = {0};
    int rc = 1;
    if (hst_starts_with(base, "mem:")) {
        rc = find_breakpoint(base + strlen("mem:"), &only, &code->attr, err);
    } else if (!hst_generic_find(base, &only) && !find_raw(base, &only)) {
        if ((rc = hst_devices_find(sysfs, base, spelling->terms, code, err)) != 0)
            return rc;
        rc = find_elsewhere(sysfs, base, &only, &code->attr, err);
    }
    if (rc <= 0 || (rc = hst_terms_apply(spelling->terms ?: "", NULL, &only, code, err)) < 0)
        return rc;
    if (!hst_array_push(&code->devices, only))
        return hst_fail_memory(err);
    if (only.type == PERF_TYPE_HARDWARE || only.type == PERF_TYPE_HW_CACHE)
        rc = hst_devices_spread(sysfs, code);
    else if (only.type >= PERF_TYPE_MAX)
        rc = hst_devices_place(sysfs, code);
    return rc < 0 ? hst_fail_memory(err) : 1;
}

int hst_event_lookup(const char *sysfs, const char *name, struct hst_event_code *out,
                     struct hst_error *err)
{
    *out = (struct hst_event_code){0};
    struct spelling spelling;
    int rc = split(name, &spelling, err);
    if (rc < 0 || (rc = find(sysfs, &spelling, out, err)) < 0)
        return rc;
    if (rc == 0)
        return fail_unknown(sysfs, &spelling, err);
    out->is_kernel_only = happens_only_in_kernel(spelling.base, out->devices.items);
    return apply_modifiers(spelling.modifiers, out, err);
}

void hst_event_code_free(struct hst_event_code *code)
{
    hst_array_each (device, &code->devices)
        hst_array_free(&device->cpus);
    hst_array_free(&code->devices);
}

void hst_event_each_name(const char *sysfs, hst_name_visitor *visit, void *context)
{
    hst_generic_each(false, visit, context);
    hst_devices_each(sysfs, visit, context);
    hst_vendor_each(visit, context);
}
