/* (1) tracefs is only read. Mounting it is for the machine's owner to decide. */
#include "recorder/sources/pmu/names/kinds.h"

#include "store/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

enum { EVENTS_PATH_SIZE = PATH_MAX / 2 };

static int fail_closed(const char *events, struct hst_error *err)
{
    return hst_fail(err, HST_EACCESS,
                    "a tracepoint needs %s, which this user may not read; run as root, or mount "
                    "tracefs with the options gid= and mode=750",
                    events);
}

static int find_events(const char *sysfs, char events[EVENTS_PATH_SIZE], struct hst_error *err)
{
    snprintf(events, EVENTS_PATH_SIZE, "%s/kernel/tracing/events", sysfs);
    if (faccessat(AT_FDCWD, events, R_OK, AT_EACCESS) == 0)
        return 0;
    if (errno == EACCES)
        return fail_closed(events, err);
    snprintf(events, EVENTS_PATH_SIZE, "%s/kernel/debug/tracing/events", sysfs);
    if (faccessat(AT_FDCWD, events, R_OK, AT_EACCESS) == 0)
        return 0;
    return hst_fail(err, HST_ESTATE,
                    "a tracepoint needs tracefs, which is not mounted; run `mount -t tracefs "
                    "nodev %s/kernel/tracing`",
                    sysfs);
}

static bool read_file(const char *events, const char *name, const char *file, char *text,
                      size_t size)
{
    const char *colon = strchr(name, ':');
    errno = ENOENT;
    return colon && hst_host_read(text, size, "%s/%.*s/%s/%s", events, (int)(colon - name), name,
                                  colon + 1, file);
}

int hst_tracepoint_find(const char *sysfs, const char *name, struct hst_device_code *code,
                        struct hst_error *err)
{
    char events[EVENTS_PATH_SIZE];
    char id[32];
    int rc = find_events(sysfs, events, err);
    if (rc < 0)
        return rc;
    if (!read_file(events, name, "id", id, sizeof(id)))
        return errno == EACCES ? fail_closed(events, err) : 0;
    code->type = PERF_TYPE_TRACEPOINT;
    code->config[0] = strtoull(id, NULL, 10);
    return 1;
}

int hst_tracepoint_offset(const char *sysfs, const char *name, const char *field)
{
    char events[EVENTS_PATH_SIZE];
    char format[4096];
    char line[96];
    struct hst_error ignored;
    if (find_events(sysfs, events, &ignored) < 0 ||
        !read_file(events, name, "format", format, sizeof(format)))
        return -1;
    snprintf(line, sizeof(line), "field:%s;\toffset:", field);
    const char *found = strstr(format, line);
    return found ? (int)strtol(found + strlen(line), NULL, 10) : -1;
}

int hst_tracepoint_each(const char *sysfs, const char *glob, hst_name_visitor *visit, void *context,
                        struct hst_error *err)
{
    char events[EVENTS_PATH_SIZE];
    int rc = find_events(sysfs, events, err);
    if (rc < 0)
        return rc;
    struct hst_folder subsystems = hst_folder_list("%s", events);
    for (int i = 0; i < subsystems.count; i++) {
        const char *subsystem = subsystems.entries[i]->d_name;
        struct hst_folder points = hst_folder_list("%s/%s", events, subsystem);
        for (int j = 0; j < points.count; j++) {
            char name[2 * NAME_MAX + 2];
            char id[32];
            snprintf(name, sizeof(name), "%s:%s", subsystem, points.entries[j]->d_name);
            if (hst_glob_matches(glob, name) && read_file(events, name, "id", id, sizeof(id)))
                visit(name, "tracepoint", NULL, context);
        }
        hst_folder_free(&points);
    }
    hst_folder_free(&subsystems);
    return 0;
}
