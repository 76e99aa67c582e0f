/* The CUPTI adapter. CUDA's driver loads it, from CUDA_INJECTION64_PATH, inside cuInit. */
#include "recorder/adapters/cupti/records.h"
#include "recorder/adapters/drain.h"
#include "store/base/numbers.h"

#include <cupti_runtime_cbid.h>
#include <cupti_version.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>

#ifndef HST_CUPTI_FILE /* Where the build found the library. */
#define HST_CUPTI_FILE NULL
#endif

/* The versions whose records start as records.c reads them: those of CUDA 11 to 13. */
enum { OLDEST_VERSION = 13, NEWEST_VERSION = 139999 };

#define FUNCTIONS(each)                                                                            \
    each(cuptiGetVersion) each(cuptiGetResultString) each(cuptiGetCallbackName)                    \
        each(cuptiSubscribe) each(cuptiUnsubscribe) each(cuptiEnableCallback)                      \
            each(cuptiSetThreadIdType) each(cuptiActivityRegisterCallbacks)                        \
                each(cuptiActivityEnable) each(cuptiActivityDisable) each(cuptiActivityFlushAll)   \
                    each(cuptiActivityGetNextRecord) each(cuptiActivityGetNumDroppedRecords)
#define MEMBER(name) __typeof__(name) *name; /* NOLINT(bugprone-macro-parentheses) */
#define IMPORT(name) {#name, &cupti.name, false},

static struct {
    FUNCTIONS(MEMBER)
} cupti;

static CUpti_SubscriberHandle subscriber;

static int switch_kind(int kind, bool on)
{
    return (int)(on ? cupti.cuptiActivityEnable
                    : cupti.cuptiActivityDisable)((CUpti_ActivityKind)kind);
}

/* Unless it is forced, CUPTI keeps each buffer that has a record of unfinished work. */
static int flush(bool is_last)
{
    return (int)cupti.cuptiActivityFlushAll(is_last ? CUPTI_ACTIVITY_FLAG_FLUSH_FORCED : 0);
}

static int next_record(uint8_t *buffer, size_t valid_bytes, const void **record)
{
    CUpti_Activity *next = (CUpti_Activity *)*record;
    CUptiResult result = cupti.cuptiActivityGetNextRecord(buffer, valid_bytes, &next);
    *record = next;
    return (int)result;
}

static void decode(const void *record)
{
    hst_cupti_decode(record, cupti.cuptiGetCallbackName);
}

static uint64_t dropped(uint64_t refusals)
{
    size_t count = 0;
    return cupti.cuptiActivityGetNumDroppedRecords(NULL, 0, &count) == CUPTI_SUCCESS ? count
                                                                                     : refusals;
}

static void leave(void)
{
    cupti.cuptiUnsubscribe(subscriber);
}

/* CUPTI_ACTIVITY_KIND_KERNEL would make kernels run one at a time. */
static const struct hst_vendor_kind kinds[] = {
    {CUPTI_ACTIVITY_KIND_RUNTIME, HST_ACTIVITY_API},
    {CUPTI_ACTIVITY_KIND_DRIVER, HST_ACTIVITY_API},
    {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, HST_ACTIVITY_KERNEL},
    {CUPTI_ACTIVITY_KIND_MEMCPY, HST_ACTIVITY_MEMCPY},
    {CUPTI_ACTIVITY_KIND_MEMCPY2, HST_ACTIVITY_MEMCPY},
    {CUPTI_ACTIVITY_KIND_MEMSET, HST_ACTIVITY_MEMCPY},
    {0},
};

static const struct hst_vendor vendor = {
    .name = "cupti",
    .buffer_bytes = HST_MIB, /* Small, since a busy device gives only full ones back. */
    .kinds = kinds,
    .switch_kind = switch_kind,
    .flush = flush,
    .next_record = next_record,
    .end_of_buffer = CUPTI_ERROR_MAX_LIMIT_REACHED,
    .decode = decode,
    .dropped = dropped,
    .leave = leave,
};

static void take_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                        size_t valid_bytes)
{
    (void)context, (void)stream, (void)size;
    hst_drain_take(buffer, valid_bytes);
}

/* cudaDeviceReset frees the device's memory that holds the times of its kernels. */
static void on_device_reset(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                            const void *data)
{
    (void)unused, (void)id;
    if (domain == CUPTI_CB_DOMAIN_RUNTIME_API &&
        ((const CUpti_CallbackData *)data)->callbackSite == CUPTI_API_ENTER)
        flush(false);
}

static bool fail_in(const char *function, CUptiResult result, char *reason, size_t size)
{
    const char *text = NULL;
    cupti.cuptiGetResultString(result, &text);
    snprintf(reason, size, "%s gave %d (%s); %s", function, (int)result, text ? text : "unknown",
             result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED
                 ? "another profiler has CUPTI, which serves one at a time"
                 : "check that NVIDIA's driver works, and suits this CUPTI");
    return false;
}

/* With none, the first call into the CUPTI of CUDA 13.2 recurses until the stack is full. */
static bool has_driver(void)
{
    return dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD) || dlsym(RTLD_DEFAULT, "cuInit");
}

static bool load(char *reason, size_t size)
{
    static const char *const paths[] = {"libcupti.so", "libcupti.so.13", "libcupti.so.12",
                                        HST_CUPTI_FILE, NULL};
    const struct hst_import imports[] = {FUNCTIONS(IMPORT){0}};
    snprintf(reason, size, "NVIDIA's driver, libcuda.so.1, is not loaded");
    if (!has_driver() || !hst_adapter_import("libcupti", paths, imports, reason, size))
        return false;
    uint32_t version = 0;
    cupti.cuptiGetVersion(&version);
    snprintf(reason, size, "the version of CUPTI is %u, which is not that of CUDA 11, 12 or 13",
             version);
    return version >= OLDEST_VERSION && version <= NEWEST_VERSION;
}

/* Subscribing comes first: it is how tools agree on which of them has the activity API. */
static bool subscribe(char *reason, size_t size)
{
    CUptiResult result = cupti.cuptiSubscribe(&subscriber, on_device_reset, NULL);
    if (result != CUPTI_SUCCESS)
        return fail_in("cuptiSubscribe", result, reason, size);
    cupti.cuptiSetThreadIdType(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM);
    result = cupti.cuptiActivityRegisterCallbacks(hst_drain_lend, take_buffer);
    if (result != CUPTI_SUCCESS) {
        leave();
        return fail_in("cuptiActivityRegisterCallbacks", result, reason, size);
    }
    cupti.cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RUNTIME_API,
                              CUPTI_RUNTIME_TRACE_CBID_cudaDeviceReset_v3020);
    return true;
}

/* CUDA goes on whatever becomes of us, so this always reports success. */
HST_ENTRY_POINT int InitializeInjection(void)
{
    static bool was_called; /* CUPTI initialises the driver, which may then call this again. */
    if (__atomic_exchange_n(&was_called, true, __ATOMIC_ACQ_REL) || !hst_adapter_connect())
        return 1;
    int saved_errno = errno;
    char reason[512];
    if (load(reason, sizeof(reason)) && subscribe(reason, sizeof(reason)))
        hst_drain_start(&vendor);
    else
        hst_recorder->fail(vendor.name, reason);
    errno = saved_errno;
    return 1;
}
