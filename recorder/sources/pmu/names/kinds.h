/* The kinds of name. Each finder returns 1 and fills `code`, 0 for another kind, or an error. */
#pragma once

#include "recorder/sources/pmu/names.h"

#include <dirent.h>

/* generic.c */
bool hst_generic_find(const char *name, struct hst_device_code *code);
void hst_generic_each(bool with_aliases, hst_name_visitor *visit, void *context);

/* terms.c: "period=100,name=x". `device` is a device's folder in sysfs, or NULL for none. */
int hst_terms_apply(const char *terms, const char *device, struct hst_device_code *on_device,
                    struct hst_event_code *code, struct hst_error *err);

/* devices.c. `name` is a device, a family of them, a glob, or an event of any. */
int hst_devices_find(const char *sysfs, const char *name, const char *terms,
                     struct hst_event_code *code, struct hst_error *err);
/* These take a code with one device. On a hybrid CPU, it gets one for each kind of core. */
int hst_devices_spread(const char *sysfs, struct hst_event_code *code);
/* If its type is that of an uncore device, it gets that device's CPUs. */
int hst_devices_place(const char *sysfs, struct hst_event_code *code);
void hst_devices_each(const char *sysfs, hst_name_visitor *visit, void *context);

/* tracepoints.c */
int hst_tracepoint_find(const char *sysfs, const char *name, struct hst_device_code *code,
                        struct hst_error *err);

/* vendor.c */
int hst_vendor_find(const char *name, struct hst_device_code *code, struct perf_event_attr *attr,
                    struct hst_error *err);
void hst_vendor_each(hst_name_visitor *visit, void *context);
bool hst_vendor_is_there(void);

/* folder.c: the entries of a folder that start with no dot, in order. */
struct hst_folder {
    struct dirent **entries;
    int count;
};

/* It has none if it cannot be read. */
__attribute__((format(printf, 1, 2))) struct hst_folder hst_folder_list(const char *format, ...);
void hst_folder_free(struct hst_folder *folder);
