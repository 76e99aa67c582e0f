/*
 * The MSPTI adapter. CANN has no way to inject a tool, so this is preloaded, and stands in front of
 * the calls with which a program starts and ends its use of an NPU. MSPTI starts threads that do
 * not survive a fork, so it is left alone in the job's shells and launchers, which never make those
 * calls.
 */
#include "recorder/adapters/drain.h"
#include "recorder/adapters/mspti/records.h"
#include "store/base/numbers.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>

enum { ACL_INTERNAL_ERROR = 500000 };

static struct mspti_functions mspti;
static void *subscriber;

static int switch_kind(int kind, bool on)
{
    if (kind == MSPTI_MARKER && on)
        hst_mspti_forget_markers();
    return (on ? mspti.enable : mspti.disable)(kind);
}

static int flush(bool is_last)
{
    return mspti.flush_all(is_last);
}

static int next_record(uint8_t *buffer, size_t valid_bytes, const void **record)
{
    return mspti.next_record(buffer, valid_bytes, record);
}

/* An MSPTI that was refused a buffer drops one record, and asks again for the next. */
static uint64_t dropped(uint64_t refusals)
{
    size_t count = 0;
    return mspti.count_dropped && mspti.count_dropped(NULL, 0, &count) == 0 ? count : refusals;
}

static void leave(void)
{
    mspti.unsubscribe(subscriber);
}

static const struct hst_vendor_kind kinds[] = {
    {MSPTI_API, HST_ACTIVITY_API},       {MSPTI_ACL_API, HST_ACTIVITY_API},
    {MSPTI_NODE_API, HST_ACTIVITY_API},  {MSPTI_RUNTIME_API, HST_ACTIVITY_API},
    {MSPTI_KERNEL, HST_ACTIVITY_KERNEL}, {MSPTI_MEMCPY, HST_ACTIVITY_MEMCPY},
    {MSPTI_MEMSET, HST_ACTIVITY_MEMCPY}, {MSPTI_COMMUNICATION, HST_ACTIVITY_COMM},
    {MSPTI_MARKER, HST_ACTIVITY_MARKER}, {0},
};

static const struct hst_vendor vendor = {
    .name = "mspti",
    .buffer_bytes = 2 * HST_MIB, /* It logs a warning for each that is smaller. */
    .kinds = kinds,
    .switch_kind = switch_kind,
    .flush = flush,
    .next_record = next_record,
    .end_of_buffer = MSPTI_END_OF_BUFFER,
    .decode = hst_mspti_decode,
    .dropped = dropped,
    .leave = leave,
};

static void take_buffer(uint8_t *buffer, size_t size, size_t valid_bytes)
{
    (void)size;
    hst_drain_take(buffer, valid_bytes);
}

static bool subscribe(char *reason, size_t size)
{
    static const char *const paths[] = {"libmspti.so", NULL};
    const struct hst_import imports[] = {
        {"msptiSubscribe", &mspti.subscribe, false},
        {"msptiUnsubscribe", &mspti.unsubscribe, false},
        {"msptiActivityRegisterCallbacks", &mspti.register_callbacks, false},
        {"msptiActivityEnable", &mspti.enable, false},
        {"msptiActivityDisable", &mspti.disable, false},
        {"msptiActivityGetNextRecord", &mspti.next_record, false},
        {"msptiActivityFlushAll", &mspti.flush_all, false},
        {"msptiActivityGetNumDroppedRecords", &mspti.count_dropped, true},
        {0},
    };
    if (!hst_adapter_import("libmspti.so", paths, imports, reason, size))
        return false;
    int rc = mspti.subscribe(&subscriber, NULL, NULL);
    snprintf(reason, size, "msptiSubscribe gave %d%s", rc,
             rc == MSPTI_ANOTHER_SUBSCRIBER
                 ? "; another profiler has MSPTI, which serves one at a time"
                 : "");
    if (rc == 0 && (rc = mspti.register_callbacks(hst_drain_lend, take_buffer)) != 0) {
        snprintf(reason, size, "msptiActivityRegisterCallbacks gave %d", rc);
        leave();
    }
    return rc == 0;
}

static void start(void)
{
    static bool was_called;
    if (__atomic_exchange_n(&was_called, true, __ATOMIC_ACQ_REL) || !hst_adapter_connect())
        return;
    int saved_errno = errno;
    char reason[512];
    if (subscribe(reason, sizeof(reason)))
        hst_drain_start(&vendor);
    else
        hst_recorder->fail(vendor.name, reason);
    errno = saved_errno;
}

/* Python loads CANN in a scope of its own, where RTLD_NEXT does not look. */
static void *find_real(const char *name, void **known)
{
    void *function = __atomic_load_n(known, __ATOMIC_ACQUIRE);
    if (!function && !(function = dlsym(RTLD_NEXT, name))) {
        void *runtime = dlopen("libascendcl.so", RTLD_LAZY | RTLD_LOCAL);
        function = runtime ? dlsym(runtime, name) : NULL;
    }
    __atomic_store_n(known, function, __ATOMIC_RELEASE);
    return function;
}

HST_ENTRY_POINT int aclInit(const char *config_path)
{
    static void *known;
    int (*real)(const char *) = find_real(__func__, &known);
    int rc = real ? real(config_path) : ACL_INTERNAL_ERROR;
    if (rc == 0)
        start();
    return rc;
}

HST_ENTRY_POINT int aclrtSetDevice(int32_t device)
{
    static void *known;
    int (*real)(int32_t) = find_real(__func__, &known);
    start();
    return real ? real(device) : ACL_INTERNAL_ERROR;
}

HST_ENTRY_POINT int aclFinalize(void)
{
    static void *known;
    int (*real)(void) = find_real(__func__, &known);
    hst_drain_finish();
    return real ? real() : ACL_INTERNAL_ERROR;
}
