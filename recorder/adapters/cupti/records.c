/*
 * (1) The library in the process need not be of the toolkit whose headers we were built with. Each
 *     new version of a record has only added fields at its end, so we read them as the oldest that
 *     has what we need. The library says where the next one starts.
 * (2) Names are spelled as in PyTorch's traces, so that a recording and an import can be compared.
 */
#include "recorder/adapters/cupti/records.h"

#include "recorder/adapters/drain.h"
#include "store/base/map.h"
#include "store/base/numbers.h"
#include "store/base/text.h"

#include <dlfcn.h>
#include <driver_types.h>
#include <stdio.h>
#include <stdlib.h>

enum { DEMANGLED_BYTES_MAX = 32 << 20 };

/* As the C++ runtime does it, if the machine has one. NULL if it cannot. */
static char *demangle(const char *name)
{
    static char *(*from_runtime)(const char *name, char *buffer, size_t *size, int *status);
    static bool has_looked;
    if (!has_looked) {
        void *runtime = dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_LOCAL);
        from_runtime = runtime ? dlsym(runtime, "__cxa_demangle") : NULL;
        has_looked = true;
    }
    int status;
    return from_runtime ? from_runtime(name, NULL, NULL, &status) : NULL;
}

/* Good until the next call. The cache goes by content, since a name's address may be reused. */
static const char *kernel_name(const char *given)
{
    static struct hst_map cache;
    static size_t cached_bytes;
    static char *uncached;
    if (!given || !hst_starts_with(given, "_Z")) /* Or a C function `f` would become `float`. */
        return given;
    size_t size = strlen(given) + 1;
    const char *known = hst_map_get(&cache, given, size);
    if (known)
        return known;

    free(uncached);
    const char *name = (uncached = demangle(given)) ? uncached : given;
    size_t both_size = size + strlen(name) + 1;
    char *both = cached_bytes < DEMANGLED_BYTES_MAX ? malloc(both_size) : NULL;
    if (both) {
        memcpy(mempcpy(both, given, size), name, both_size - size);
        cached_bytes += both_size;
        if (!hst_map_put(&cache, both, size, both + size))
            free(both);
    }
    return name; /* NOLINT(clang-analyzer-unix.Malloc): the cache has it. */
}

static void decode_kernel(const CUpti_ActivityKernel4 *kernel)
{
    char grid[40];
    char block[40];
    snprintf(grid, sizeof(grid), "%d,%d,%d", kernel->gridX, kernel->gridY, kernel->gridZ);
    snprintf(block, sizeof(block), "%d,%d,%d", kernel->blockX, kernel->blockY, kernel->blockZ);
    const struct hst_field fields[] = {
        hst_field_text("grid", grid),
        hst_field_text("block", block),
        hst_field_unsigned("registers", kernel->registersPerThread),
        hst_field_signed("shared_bytes",
                         (int64_t)kernel->staticSharedMemory + kernel->dynamicSharedMemory),
    };
    struct hst_activity activity =
        hst_drained(HST_ACTIVITY_KERNEL, kernel_name(kernel->name), kernel->start, kernel->end);
    activity.correlation = kernel->correlationId;
    hst_record_on_device(&activity, kernel->deviceId, kernel->streamId, fields, HST_LENGTH(fields));
}

static const char *memory_word(unsigned kind)
{
    static const char *const words[] = {
        [CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE] = "Pageable",
        [CUPTI_ACTIVITY_MEMORY_KIND_PINNED] = "Pinned",
        [CUPTI_ACTIVITY_MEMORY_KIND_DEVICE] = "Device",
        [CUPTI_ACTIVITY_MEMORY_KIND_ARRAY] = "Array",
        [CUPTI_ACTIVITY_MEMORY_KIND_MANAGED] = "Managed",
        [CUPTI_ACTIVITY_MEMORY_KIND_DEVICE_STATIC] = "Device Static",
        [CUPTI_ACTIVITY_MEMORY_KIND_MANAGED_STATIC] = "Managed Static",
    };
    return HST_WORD_FOR(words, kind, "Unknown");
}

static const char *copy_name(char name[64], unsigned kind, unsigned from, unsigned to)
{
    static const char *const words[] = {
        [CUPTI_ACTIVITY_MEMCPY_KIND_HTOD] = "HtoD", [CUPTI_ACTIVITY_MEMCPY_KIND_DTOH] = "DtoH",
        [CUPTI_ACTIVITY_MEMCPY_KIND_HTOA] = "HtoA", [CUPTI_ACTIVITY_MEMCPY_KIND_ATOH] = "AtoH",
        [CUPTI_ACTIVITY_MEMCPY_KIND_ATOA] = "AtoA", [CUPTI_ACTIVITY_MEMCPY_KIND_ATOD] = "AtoD",
        [CUPTI_ACTIVITY_MEMCPY_KIND_DTOA] = "DtoA", [CUPTI_ACTIVITY_MEMCPY_KIND_DTOD] = "DtoD",
        [CUPTI_ACTIVITY_MEMCPY_KIND_HTOH] = "HtoH", [CUPTI_ACTIVITY_MEMCPY_KIND_PTOP] = "PtoP",
    };
    snprintf(name, 64, "Memcpy %s (%s -> %s)", HST_WORD_FOR(words, kind, "Unknown"),
             memory_word(from), memory_word(to));
    return name;
}

static void decode_copy(const CUpti_ActivityMemcpy *copy)
{
    char name[64];
    const struct hst_field bytes = hst_field_unsigned("bytes", copy->bytes);
    struct hst_activity activity = hst_drained(
        HST_ACTIVITY_MEMCPY, copy_name(name, copy->copyKind, copy->srcKind, copy->dstKind),
        copy->start, copy->end);
    activity.correlation = copy->correlationId;
    hst_record_on_device(&activity, copy->deviceId, copy->streamId, &bytes, 1);
}

static void decode_peer_copy(const CUpti_ActivityMemcpyPtoP *copy)
{
    char name[64];
    const struct hst_field fields[] = {
        hst_field_unsigned("bytes", copy->bytes),
        hst_field_unsigned("from_device", copy->srcDeviceId),
        hst_field_unsigned("to_device", copy->dstDeviceId),
    };
    struct hst_activity activity = hst_drained(
        HST_ACTIVITY_MEMCPY, copy_name(name, copy->copyKind, copy->srcKind, copy->dstKind),
        copy->start, copy->end);
    activity.correlation = copy->correlationId;
    hst_record_on_device(&activity, copy->deviceId, copy->streamId, fields, HST_LENGTH(fields));
}

static void decode_fill(const CUpti_ActivityMemset *fill)
{
    char name[64];
    snprintf(name, sizeof(name), "Memset (%s)", memory_word(fill->memoryKind));
    const struct hst_field bytes = hst_field_unsigned("bytes", fill->bytes);
    struct hst_activity activity = hst_drained(HST_ACTIVITY_MEMCPY, name, fill->start, fill->end);
    activity.correlation = fill->correlationId;
    hst_record_on_device(&activity, fill->deviceId, fill->streamId, &bytes, 1);
}

/* The runtime and the driver share these codes. A poll that finds work unfinished is no failure. */
static enum hst_outcome outcome_of(uint32_t code)
{
    switch (code) {
    case cudaSuccess:
        return HST_OK;
    case cudaErrorNotReady:
        return HST_EMPTY;
    case cudaErrorLaunchTimeout:
    case cudaErrorTimeout:
        return HST_TIMEOUT;
    default:
        return HST_FAIL;
    }
}

/* "cudaMalloc_v3020" names the toolkit that brought it. The "_v2" of "cuMemAlloc_v2" stays. */
static void cut_toolkit_version(char *name)
{
    char *suffix = strrchr(name, '_');
    if (suffix && suffix[1] == 'v' && strspn(suffix + 2, "0123456789") >= 4)
        *suffix = '\0';
}

static void decode_call(const CUpti_ActivityAPI *call, __typeof__(cuptiGetCallbackName) *name_of)
{
    bool is_runtime = call->kind == CUPTI_ACTIVITY_KIND_RUNTIME;
    const char *category = is_runtime ? "cuda_runtime" : "cuda_driver";
    const char *known = NULL;
    char name[128];
    if (name_of(is_runtime ? CUPTI_CB_DOMAIN_RUNTIME_API : CUPTI_CB_DOMAIN_DRIVER_API, call->cbid,
                &known) == CUPTI_SUCCESS &&
        known)
        *(char *)mempcpy(name, known, strnlen(known, sizeof(name) - 1)) = '\0';
    else
        snprintf(name, sizeof(name), "%s %u", category, call->cbid);
    cut_toolkit_version(name);

    const struct hst_field code = hst_field_unsigned("return_code", call->returnValue);
    struct hst_activity activity = hst_drained(HST_ACTIVITY_API, name, call->start, call->end);
    activity.category = category;
    activity.tid = call->threadId;
    activity.correlation = call->correlationId;
    activity.outcome = outcome_of(call->returnValue);
    activity.fields = &code;
    activity.field_count = call->returnValue != 0;
    hst_recorder->record(&activity);
}

void hst_cupti_decode(const CUpti_Activity *record, __typeof__(cuptiGetCallbackName) *name_of)
{
    const void *whole = record;
    switch (record->kind) {
    case CUPTI_ACTIVITY_KIND_KERNEL:
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
        decode_kernel(whole);
        break;
    case CUPTI_ACTIVITY_KIND_MEMCPY:
        decode_copy(whole);
        break;
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
        decode_peer_copy(whole);
        break;
    case CUPTI_ACTIVITY_KIND_MEMSET:
        decode_fill(whole);
        break;
    case CUPTI_ACTIVITY_KIND_RUNTIME:
    case CUPTI_ACTIVITY_KIND_DRIVER:
        decode_call(whole, name_of);
        break;
    default: /* Somebody else has switched that kind on. */
        break;
    }
}
