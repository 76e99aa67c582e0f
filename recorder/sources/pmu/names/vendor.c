/*
 * The names that CPU vendors give their events, through libpfm4.
 *
 * (1) The library is never linked. It is loaded when a name is of no other kind, and stays.
 * (2) A build without its header, or a machine without it, knows no such names.
 */
#include "recorder/sources/pmu/names/kinds.h"

#if __has_include(<perfmon/pfmlib.h>)

#include <dlfcn.h>
#include <perfmon/pfmlib.h>
#include <pthread.h>
#include <stdio.h>

/* Its own header for this has a copy of the kernel's, which cannot be included beside it. */
struct perf_encoding {
    struct perf_event_attr *attr;
    char **full_name;
    size_t size;
    int index, cpu, flags, padding;
};

#define FUNCTIONS(EACH)                                                                            \
    EACH(pfm_initialize)                                                                           \
    EACH(pfm_strerror)                                                                             \
    EACH(pfm_get_os_event_encoding)                                                                \
    EACH(pfm_get_pmu_info)                                                                         \
    EACH(pfm_get_event_next)                                                                       \
    EACH(pfm_get_event_info)                                                                       \
    EACH(pfm_get_event_attr_info)

#define DECLARE(function) __typeof__(function) *(function);
#define LOAD(function) &&(library.function = dlsym(handle, #function))

static struct {
    FUNCTIONS(DECLARE)
    bool is_ready;
} library;

static void load(void)
{
    void *handle = dlopen("libpfm.so.4", RTLD_NOW | RTLD_LOCAL);
    library.is_ready = handle FUNCTIONS(LOAD) && library.pfm_initialize() == PFM_SUCCESS;
}

bool hst_vendor_is_there(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return library.is_ready;
}

int hst_vendor_find(const char *name, struct hst_device_code *code, struct perf_event_attr *attr,
                    struct hst_error *err)
{
    /* A later release of it may know a longer perf_event_attr. */
    struct perf_event_attr found[2] = {{.size = sizeof(found[0])}};
    struct perf_encoding encoding = {.attr = found, .size = sizeof(encoding)};
    if (!hst_vendor_is_there() || strchr(name, ','))
        return 0;
    int rc =
        library.pfm_get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT, &encoding);
    if (rc == PFM_ERR_NOTFOUND)
        return 0;
    if (rc != PFM_SUCCESS)
        return hst_fail(err, rc == PFM_ERR_NOMEM ? HST_ENOMEM : HST_EINVAL,
                        "libpfm4 refuses it: %s; see `hindstat events`", library.pfm_strerror(rc));
    code->type = found->type;
    code->config[0] = found->config;
    code->config[1] = found->config1;
    code->config[2] = found->config2;
    attr->exclude_user |= found->exclude_user;
    attr->exclude_kernel |= found->exclude_kernel;
    return 1;
}

static void visit_event(const pfm_pmu_info_t *pmu, int index, hst_name_visitor *visit,
                        void *context)
{
    pfm_event_info_t event = {.size = sizeof(event)};
    if (library.pfm_get_event_info(index, PFM_OS_PERF_EVENT, &event) != PFM_SUCCESS)
        return;
    char name[HST_EVENT_NAME_SIZE];
    snprintf(name, sizeof(name), "%s%s%s", pmu->is_dfl ? "" : pmu->name,
             pmu->is_dfl ? "" : "::", event.name);
    size_t length = strlen(name);
    bool has_masks = false;
    for (int i = 0; i < event.nattrs; i++) {
        pfm_event_attr_info_t mask = {.size = sizeof(mask)};
        if (library.pfm_get_event_attr_info(index, i, PFM_OS_PERF_EVENT, &mask) != PFM_SUCCESS ||
            mask.type != PFM_ATTR_UMASK)
            continue;
        snprintf(name + length, sizeof(name) - length, ".%s", mask.name);
        visit(name, "vendor", mask.desc, context);
        has_masks = true;
    }
    if (!has_masks)
        visit(name, "vendor", event.desc, context);
}

void hst_vendor_each(hst_name_visitor *visit, void *context)
{
    for (pfm_pmu_t id = PFM_PMU_NONE; hst_vendor_is_there() && id < PFM_PMU_MAX; id++) {
        pfm_pmu_info_t pmu = {.size = sizeof(pmu)};
        if (library.pfm_get_pmu_info(id, &pmu) != PFM_SUCCESS || !pmu.is_present ||
            pmu.type == PFM_PMU_TYPE_OS_GENERIC)
            continue;
        for (int index = pmu.first_event; index >= 0; index = library.pfm_get_event_next(index))
            visit_event(&pmu, index, visit, context);
    }
}

#else

bool hst_vendor_is_there(void)
{
    return false;
}

int hst_vendor_find(const char *name, struct hst_device_code *code, struct perf_event_attr *attr,
                    struct hst_error *err)
{
    (void)name, (void)code, (void)attr, (void)err;
    return 0;
}

void hst_vendor_each(hst_name_visitor *visit, void *context)
{
    (void)visit, (void)context;
}

#endif
