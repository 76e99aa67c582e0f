/*
 * The NVTX adapter. Each shared object that uses NVTX loads it, from NVTX_INJECTION64_PATH, on its
 * first call, and hands it a table to fill. A call that is not in the table does nothing, so every
 * spelling of a mark and a range is here.
 */
#include "recorder/adapters/nvtx/names.h"
#include "recorder/adapters/nvtx/ranges.h"
#include "store/base/numbers.h"

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <string.h>

#define NARROW(wide) hst_nvtx_narrow(wide, (char[HST_NVTX_TEXT_BYTES]){0}, HST_NVTX_TEXT_BYTES)

enum action { MARK, PUSH, START };

static const struct hst_nvtx_extras no_extras;

static uint64_t act(enum action action, nvtxDomainHandle_t handle, const char *name,
                    const struct hst_nvtx_extras *extras)
{
    const char *domain = (const char *)handle;
    if (action == START)
        return hst_nvtx_start(domain, name, extras);
    if (action == PUSH)
        return (uint64_t)hst_nvtx_push(domain, name, extras);
    hst_nvtx_mark(domain, name, extras);
    return 0;
}

/* Kept apart, so that only a wide name takes that much of the host's stack. */
__attribute__((noinline)) static uint64_t act_wide(enum action action, nvtxDomainHandle_t domain,
                                                   const wchar_t *name,
                                                   const struct hst_nvtx_extras *extras)
{
    char narrow[HST_NVTX_TEXT_BYTES];
    return act(action, domain, hst_nvtx_narrow(name, narrow, sizeof(narrow)), extras);
}

static struct hst_field payload_of(const nvtxEventAttributes_t *event)
{
    switch (event->payloadType) {
    case NVTX_PAYLOAD_TYPE_UNSIGNED_INT64:
        return hst_field_unsigned("payload", event->payload.ullValue);
    case NVTX_PAYLOAD_TYPE_UNSIGNED_INT32:
        return hst_field_unsigned("payload", event->payload.uiValue);
    case NVTX_PAYLOAD_TYPE_INT64:
        return hst_field_signed("payload", event->payload.llValue);
    case NVTX_PAYLOAD_TYPE_INT32:
        return hst_field_signed("payload", event->payload.iValue);
    case NVTX_PAYLOAD_TYPE_DOUBLE:
        return hst_field_real("payload", event->payload.dValue);
    case NVTX_PAYLOAD_TYPE_FLOAT:
        return hst_field_real("payload", event->payload.fValue);
    default:
        return no_extras.payload;
    }
}

/* A caller's struct may be of an older version, and shorter. Some leave its size at 0. */
static uint64_t act_on_event(enum action action, nvtxDomainHandle_t domain,
                             const nvtxEventAttributes_t *given)
{
    nvtxEventAttributes_t event = {0};
    if (given && given->size && given->size < sizeof(event))
        memcpy(&event, given, given->size);
    else if (given)
        event = *given;
    const struct hst_nvtx_extras extras = {
        .payload = payload_of(&event),
        .category = event.category,
        .color = event.color,
        .has_color = event.colorType == NVTX_COLOR_ARGB,
    };
    switch (event.messageType) {
    case NVTX_MESSAGE_TYPE_ASCII:
        return act(action, domain, event.message.ascii, &extras);
    case NVTX_MESSAGE_TYPE_UNICODE:
        return act_wide(action, domain, event.message.unicode, &extras);
    case NVTX_MESSAGE_TYPE_REGISTERED:
        return act(action, domain, (const char *)event.message.registered, &extras);
    default:
        return act(action, domain, NULL, &extras);
    }
}

/* The four spellings of one action. NOLINTBEGIN(bugprone-macro-parentheses) */
#define SPELLINGS(type, name, action, give)                                                        \
    static type name##A(const char *text)                                                          \
    {                                                                                              \
        give act(action, NULL, text, &no_extras);                                                  \
    }                                                                                              \
    static type name##W(const wchar_t *text)                                                       \
    {                                                                                              \
        give act_wide(action, NULL, text, &no_extras);                                             \
    }                                                                                              \
    static type name##Ex(const nvtxEventAttributes_t *event)                                       \
    {                                                                                              \
        give act_on_event(action, NULL, event);                                                    \
    }                                                                                              \
    static type Domain##name##Ex(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *event)    \
    {                                                                                              \
        give act_on_event(action, domain, event);                                                  \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

SPELLINGS(void, Mark, MARK, (void))
SPELLINGS(int, RangePush, PUSH, return (int))
SPELLINGS(nvtxRangeId_t, RangeStart, START, return )

static int DomainRangePop(nvtxDomainHandle_t domain)
{
    return hst_nvtx_pop((const char *)domain);
}

static int RangePop(void)
{
    return hst_nvtx_pop(NULL);
}

static void DomainRangeEnd(nvtxDomainHandle_t domain, nvtxRangeId_t id)
{
    (void)domain;
    hst_nvtx_end(id);
}

static void RangeEnd(nvtxRangeId_t id)
{
    hst_nvtx_end(id);
}

static void DomainNameCategoryA(nvtxDomainHandle_t domain, uint32_t category, const char *name)
{
    hst_nvtx_name_category((const char *)domain, category, name);
}

static void DomainNameCategoryW(nvtxDomainHandle_t domain, uint32_t category, const wchar_t *name)
{
    DomainNameCategoryA(domain, category, NARROW(name));
}

static void NameCategoryA(uint32_t category, const char *name)
{
    DomainNameCategoryA(NULL, category, name);
}

static void NameCategoryW(uint32_t category, const wchar_t *name)
{
    DomainNameCategoryW(NULL, category, name);
}

static nvtxStringHandle_t DomainRegisterStringA(nvtxDomainHandle_t domain, const char *text)
{
    (void)domain;
    return (nvtxStringHandle_t)hst_nvtx_register(text);
}

static nvtxStringHandle_t DomainRegisterStringW(nvtxDomainHandle_t domain, const wchar_t *text)
{
    return DomainRegisterStringA(domain, NARROW(text));
}

static nvtxDomainHandle_t DomainCreateA(const char *name)
{
    return (nvtxDomainHandle_t)hst_nvtx_domain(name);
}

static nvtxDomainHandle_t DomainCreateW(const wchar_t *name)
{
    return DomainCreateA(NARROW(name));
}

/* The choice has the compiler check each function against NVTX's type for it. */
#define HOOK(module, name)                                                                         \
    [NVTX_CBID_##module##_##name] =                                                                \
        (NvtxFunctionPointer)(1 ? (name) : (nvtx##name##_impl_fntype)NULL)

static const NvtxFunctionPointer core[] = {
    HOOK(CORE, MarkEx),        HOOK(CORE, MarkA),       HOOK(CORE, MarkW),
    HOOK(CORE, RangeStartEx),  HOOK(CORE, RangeStartA), HOOK(CORE, RangeStartW),
    HOOK(CORE, RangeEnd),      HOOK(CORE, RangePushEx), HOOK(CORE, RangePushA),
    HOOK(CORE, RangePushW),    HOOK(CORE, RangePop),    HOOK(CORE, NameCategoryA),
    HOOK(CORE, NameCategoryW),
};

static const NvtxFunctionPointer with_domains[] = {
    HOOK(CORE2, DomainMarkEx),          HOOK(CORE2, DomainRangeStartEx),
    HOOK(CORE2, DomainRangeEnd),        HOOK(CORE2, DomainRangePushEx),
    HOOK(CORE2, DomainRangePop),        HOOK(CORE2, DomainNameCategoryA),
    HOOK(CORE2, DomainNameCategoryW),   HOOK(CORE2, DomainRegisterStringA),
    HOOK(CORE2, DomainRegisterStringW), HOOK(CORE2, DomainCreateA),
    HOOK(CORE2, DomainCreateW),
};

static void fill(const NvtxExportTableCallbacks *callbacks, NvtxCallbackModule module,
                 const NvtxFunctionPointer *hooks, size_t count)
{
    NvtxFunctionTable table = NULL;
    unsigned size = 0;
    if (!callbacks->GetModuleFunctionTable(module, &table, &size) || !table)
        return;
    for (size_t i = 0; i < count && i < size; i++)
        if (hooks[i] && table[i])
            *table[i] = hooks[i];
}

static void start(void)
{
    hst_nvtx_names_start();
    hst_nvtx_ranges_start();
}

/* After a 0, NVTX does nothing in that shared object. */
HST_ENTRY_POINT int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const NvtxExportTableCallbacks *callbacks = get_table(NVTX_ETID_CALLBACKS);
    if (!callbacks || callbacks->struct_size < sizeof(*callbacks) || !hst_adapter_connect())
        return 0;
    pthread_once(&once, start);
    fill(callbacks, NVTX_CB_MODULE_CORE, core, HST_LENGTH(core));
    fill(callbacks, NVTX_CB_MODULE_CORE2, with_domains, HST_LENGTH(with_domains));
    return 1;
}
