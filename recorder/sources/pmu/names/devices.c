/*
 * The PMU devices that sysfs describes.
 *
 * (1) A device with a `cpumask` is uncore. Each CPU in the mask stands for one box, so an event is
 *     opened once for each, and never on the other CPUs, which would read the same box again.
 * (2) A device with `cpus` serves one kind of core. A hybrid CPU has several.
 */
#include "recorder/sources/pmu/names/kinds.h"

#include "store/base/text.h"

#include <limits.h>
#include <stdio.h>
#include <strings.h>

#define DEVICES "%s/bus/event_source/devices"

struct device {
    const char *name;
    char path[PATH_MAX];
    char cpus[4096];
    uint32_t type;
    bool is_uncore;
};

struct walk {
    const char *sysfs;
    struct hst_folder folder;
    int next;
    struct device device;
};

static struct walk start_walk(const char *sysfs)
{
    return (struct walk){.sysfs = sysfs, .folder = hst_folder_list(DEVICES, sysfs)};
}

static const struct device *next_device(struct walk *walk)
{
    struct device *device = &walk->device;
    while (walk->next < walk->folder.count) {
        char type[32];
        device->name = walk->folder.entries[walk->next++]->d_name;
        snprintf(device->path, sizeof(device->path), DEVICES "/%s", walk->sysfs, device->name);
        if (!hst_host_read(type, sizeof(type), "%s/type", device->path))
            continue;
        device->type = (uint32_t)strtoul(type, NULL, 10);
        device->is_uncore =
            !hst_host_read(device->cpus, sizeof(device->cpus), "%s/cpus", device->path) &&
            hst_host_read(device->cpus, sizeof(device->cpus), "%s/cpumask", device->path);
        return device;
    }
    return NULL;
}

/* "uncore_imc_3" and "hisi_sccl1_ddrc0" without their numbers. An address also counts as one. */
static size_t family_length(const char *name)
{
    size_t length = strlen(name);
    const char *last = strrchr(name, '_');
    if (last && strlen(last) > 4 && !last[1 + strspn(last + 1, "0123456789abcdef")])
        return (size_t)(last - name);
    while (length > 1 && strchr("0123456789_", name[length - 1]))
        length--;
    return length;
}

static bool is_named(const struct device *device, const char *name)
{
    if (hst_glob_matches(name, device->name))
        return true;
    const char *own = device->name;
    if (hst_starts_with(own, "uncore_") && !hst_starts_with(name, "uncore_"))
        own += strlen("uncore_");
    return device->is_uncore &&
           (hst_glob_matches(name, own) ||
            (strlen(name) == family_length(own) && strncmp(own, name, strlen(name)) == 0));
}

static bool has_event(const struct device *device, const char *name)
{
    struct hst_folder events = hst_folder_list("%s/events", device->path);
    bool has = false;
    for (int i = 0; i < events.count; i++)
        has |= strcasecmp(events.entries[i]->d_name, name) == 0 && !strchr(name, '.');
    hst_folder_free(&events);
    return has;
}

static int add_device(struct hst_event_code *code, const struct device *device,
                      struct hst_device_code on_device)
{
    on_device.cpus = (hst_id_list){0};
    if (hst_id_list_parse(device->cpus, &on_device.cpus) != HST_ENOMEM &&
        hst_array_push(&code->devices, on_device))
        return 0;
    hst_array_free(&on_device.cpus);
    return HST_ENOMEM;
}

enum match { BY_NAME, BY_CORE_EVENT, BY_UNCORE_EVENT };

static int add_matches(struct walk *walk, enum match match, const char *name, const char *terms,
                       struct hst_event_code *code, struct hst_error *err)
{
    walk->next = 0;
    for (const struct device *device; (device = next_device(walk));) {
        if (match == BY_NAME
                ? !is_named(device, name)
                : device->is_uncore != (match == BY_UNCORE_EVENT) || !has_event(device, name))
            continue;
        if (code->devices.count && code->is_uncore != device->is_uncore)
            return hst_fail(err, HST_EINVAL, "'%s' names both core and uncore devices", name);
        code->is_uncore = device->is_uncore;
        if (add_device(code, device, (struct hst_device_code){.type = device->type}) < 0)
            return hst_fail_memory(err);
        if (hst_terms_apply(terms, device->path, &code->devices.items[code->devices.count - 1],
                            code, err) < 0)
            return hst_fail_in(err, "%s", device->name);
    }
    return code->devices.count > 0;
}

int hst_devices_find(const char *sysfs, const char *name, const char *terms,
                     struct hst_event_code *code, struct hst_error *err)
{
    struct walk walk = start_walk(sysfs);
    char with_event[2 * HST_EVENT_NAME_SIZE];
    snprintf(with_event, sizeof(with_event), "%s,%s", name, terms ?: "");
    int rc = terms ? add_matches(&walk, BY_NAME, name, terms, code, err) : 0;
    for (enum match match = BY_CORE_EVENT; rc == 0 && match <= BY_UNCORE_EVENT; match++)
        rc = add_matches(&walk, match, name, with_event, code, err);
    hst_folder_free(&walk.folder);
    return rc;
}

int hst_devices_spread(const char *sysfs, struct hst_event_code *code)
{
    struct walk walk = start_walk(sysfs);
    const struct hst_device_code plain = code->devices.items[0];
    int rc = 0;
    code->devices.count = 0;
    for (const struct device *device; rc == 0 && (device = next_device(&walk));) {
        struct hst_device_code on_device = plain;
        on_device.config[0] |= (uint64_t)device->type << 32;
        if (!device->is_uncore && device->cpus[0])
            rc = add_device(code, device, on_device);
    }
    hst_folder_free(&walk.folder);
    if (code->devices.count == 1)
        hst_array_free(&code->devices.items[0].cpus);
    if (code->devices.count < 2) {
        code->devices.items[0] = plain;
        code->devices.count = 1;
    }
    return rc;
}

int hst_devices_place(const char *sysfs, struct hst_event_code *code)
{
    struct walk walk = start_walk(sysfs);
    struct hst_device_code *only = &code->devices.items[0];
    int rc = 0;
    for (const struct device *device; !code->is_uncore && (device = next_device(&walk));) {
        code->is_uncore = device->is_uncore && device->type == only->type;
        if (code->is_uncore && hst_id_list_parse(device->cpus, &only->cpus) == HST_ENOMEM)
            rc = HST_ENOMEM;
    }
    hst_folder_free(&walk.folder);
    return rc;
}

void hst_devices_each(const char *sysfs, hst_name_visitor *visit, void *context)
{
    struct walk walk = start_walk(sysfs);
    char previous[NAME_MAX + 1] = "";
    for (const struct device *device; (device = next_device(&walk));) {
        char family[NAME_MAX + 1];
        snprintf(family, sizeof(family), "%.*s",
                 device->is_uncore ? (int)family_length(device->name) : NAME_MAX, device->name);
        if (strcmp(family, previous) == 0)
            continue;
        memcpy(previous, family, sizeof(family));
        struct hst_folder events = hst_folder_list("%s/events", device->path);
        for (int i = 0; i < events.count; i++) {
            char name[2 * NAME_MAX + 8];
            snprintf(name, sizeof(name), "%s/%s/", family, events.entries[i]->d_name);
            if (!strchr(events.entries[i]->d_name, '.'))
                visit(name, device->is_uncore ? "uncore" : "device", NULL, context);
        }
        hst_folder_free(&events);
    }
    hst_folder_free(&walk.folder);
}
