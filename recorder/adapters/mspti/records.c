#include "recorder/adapters/mspti/records.h"

#include "recorder/adapters/drain.h"
#include "store/base/numbers.h"

static void decode_call(const struct mspti_call *call)
{
    static const char *const levels[] = {
        [MSPTI_ACL_API] = "acl", [MSPTI_NODE_API] = "node", [MSPTI_RUNTIME_API] = "runtime"};
    struct hst_activity activity =
        hst_drained(HST_ACTIVITY_API, call->name, call->start_ns, call->end_ns);
    activity.category = HST_WORD_FOR(levels, call->kind, NULL);
    activity.tid = call->thread;
    activity.correlation = call->correlation;
    hst_recorder->record(&activity);
}

static void decode_kernel(const struct mspti_kernel *kernel)
{
    const struct hst_field type = hst_field_text("type", kernel->type);
    struct hst_activity activity =
        hst_drained(HST_ACTIVITY_KERNEL, kernel->name, kernel->start_ns, kernel->end_ns);
    activity.correlation = kernel->correlation;
    hst_record_on_device(&activity, kernel->device, kernel->stream, &type, 1);
}

static void decode_transfer(const struct mspti_transfer *transfer)
{
    static const char *const copies[] = {NULL, "Memcpy HtoH", "Memcpy HtoD", "Memcpy DtoH",
                                         "Memcpy DtoD"};
    const char *name = transfer->kind == MSPTI_MEMSET
                           ? "Memset"
                           : HST_WORD_FOR(copies, transfer->direction_or_value, "Memcpy");
    const struct hst_field bytes = hst_field_unsigned("bytes", transfer->bytes);
    struct hst_activity activity =
        hst_drained(HST_ACTIVITY_MEMCPY, name, transfer->start_ns, transfer->end_ns);
    activity.correlation = transfer->correlation;
    if (transfer->device != UINT32_MAX) {
        hst_record_on_device(&activity, transfer->device, transfer->stream, &bytes, 1);
        return;
    }
    activity.flags |= HST_ACTIVITY_ASYNC; /* Its thread had no device, and is not named. */
    activity.fields = &bytes;
    activity.field_count = 1;
    hst_recorder->record(&activity);
}

static void decode_communication(const struct mspti_communication *op)
{
    static const char *const types[] = {
        "int8",   "int16", "int32", "fp16",   "fp32", "int64", "uint64",  "uint8",   "uint16",
        "uint32", "fp64",  "bfp16", "int128", NULL,   "hif8",  "fp8e4m3", "fp8e5m2", "fp8e8m0",
    };
    const struct hst_field fields[] = {
        hst_field_unsigned("count", op->count),
        hst_field_text("data_type", HST_WORD_FOR(types, op->data_type, NULL)),
        hst_field_text("group", op->group),
        hst_field_text("algorithm", op->algorithm),
    };
    struct hst_activity activity =
        hst_drained(HST_ACTIVITY_COMM, op->name, op->start_ns, op->end_ns);
    activity.correlation = op->correlation;
    hst_record_on_device(&activity, op->device, op->stream, fields, HST_LENGTH(fields));
}

void hst_mspti_decode(const void *record)
{
    switch (*(const uint32_t *)record) {
    case MSPTI_MARKER:
        hst_mspti_decode_marker(record);
        break;
    case MSPTI_KERNEL:
        decode_kernel(record);
        break;
    case MSPTI_API:
    case MSPTI_ACL_API:
    case MSPTI_NODE_API:
    case MSPTI_RUNTIME_API:
        decode_call(record);
        break;
    case MSPTI_MEMSET:
    case MSPTI_MEMCPY:
        decode_transfer(record);
        break;
    case MSPTI_COMMUNICATION:
        decode_communication(record);
        break;
    default: /* Somebody else has switched that kind on. */
        break;
    }
}
