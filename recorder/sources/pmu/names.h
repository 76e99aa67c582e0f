/* From an event's name, as perf spells it, to the numbers that the kernel knows it by. */
#pragma once

#include "recorder/sources/pmu/host.h"
#include "recorder/sources/pmu/list.h"

#include <linux/perf_event.h>

/* The event on one PMU device. */
struct hst_device_code {
    uint32_t type;      /* As in perf_event_attr. */
    uint64_t config[3]; /* Its config, config1 and config2. */
    hst_id_list cpus;   /* Where it may be opened. Empty for anywhere. */
};

struct hst_event_code {
    HST_ARRAY(struct hst_device_code) devices;
    struct perf_event_attr attr; /* What the modifiers and terms ask for. */
    bool is_uncore;              /* Its devices count for the machine, and not for a task. */
    bool is_kernel_only;         /* Without the kernel's share it would always read 0. */
    bool is_weak, wants_most_precise;
    char name[HST_EVENT_NAME_SIZE]; /* From the term `name`, or "". So are these, from sysfs. */
    char unit[32], scale[48];
};

/*
 * `sysfs` is where that is mounted. Fails with HST_EINVAL for an unknown name, HST_EACCESS or
 * HST_ESTATE if tracefs is closed or missing, or HST_ENOMEM. Free `out` either way.
 */
int hst_event_lookup(const char *sysfs, const char *name, struct hst_event_code *out,
                     struct hst_error *err);
void hst_event_code_free(struct hst_event_code *code);

/* The texts last only for the call. `help` may be NULL. */
typedef void hst_name_visitor(const char *name, const char *kind, const char *help, void *context);

/* Every name that this machine knows, but for tracepoints. Some may not open. */
void hst_event_each_name(const char *sysfs, hst_name_visitor *visit, void *context);
/* The tracepoints whose "subsystem:name" matches a glob. Fails as hst_event_lookup does. */
int hst_tracepoint_each(const char *sysfs, const char *glob, hst_name_visitor *visit, void *context,
                        struct hst_error *err);
/* Where a field such as "long id" lies in a tracepoint's raw data, or -1. */
int hst_tracepoint_offset(const char *sysfs, const char *name, const char *field);
