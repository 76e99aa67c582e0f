/*
 * The databases of Ascend's profilers: msprof, the PyTorch profiler, and msmonitor.
 *
 * (1) A row of TASK is whatever ran on a stream. Other tables say what it was.
 * (2) msmonitor writes its names and enums only at a clean stop, so none of them is needed.
 */
#include "query/formats/import/profilers/records.h"

#include "store/base/text.h"

#include <stdio.h>

enum { API_MSTX = 50004, MSTX_PUSH_POP = 1, MSTX_START_END = 2 };

struct ascend {
    struct hst_profile profile;
    struct hst_table *kernels, *steps, *copies, *markers; /* What a task may be. */
    struct hst_optional only_device;
};

/* An id that was not collected is -1, in 32 or 64 bits. */
static struct hst_optional id_in(struct hst_table *table, const char *column)
{
    struct hst_optional id = hst_table_number(table, column);
    return id.value < 0 || id.value == UINT32_MAX ? (struct hst_optional){0} : id;
}

static void add_string(struct hst_profile *profile, const char *key, struct hst_table *table,
                       const char *column)
{
    hst_record_text(profile, key, hst_profile_string(profile, table, column));
}

static struct hst_record record_on_thread(struct hst_profile *profile, struct hst_table *table)
{
    struct hst_record record = hst_record_of(profile, table);
    struct hst_optional global = hst_table_number(table, "globalTid");
    record.pid = (struct hst_optional){global.value >> 32 & UINT32_MAX, global.present};
    record.tid = (struct hst_optional){global.value & UINT32_MAX, global.present};
    return record;
}

static const char *level_of(struct hst_table *table)
{
    static const struct {
        int64_t type;
        const char *word;
    } levels[] = {
        {5000, "runtime"}, {5500, "communication"}, {10000, "node"},
        {15000, "model"},  {20000, "acl"},          {50001, "op"},
        {50002, "queue"},  {50003, "trace"},        {API_MSTX, "mstx"},
    };
    int64_t type = hst_table_number(table, "type").value;
    for (size_t i = 0; i < HST_LENGTH(levels); i++)
        if (levels[i].type == type)
            return levels[i].word;
    return NULL;
}

static void read_calls(struct hst_profile *profile)
{
    for (struct hst_table *table = hst_profile_events(profile, "CANN_API");
         hst_table_next(table);) {
        struct hst_record record = record_on_thread(profile, table);
        record.kind = HST_KIND_API;
        record.event.category = level_of(table);
        record.event.correlation = id_in(table, "connectionId");
        record.name = hst_profile_name(profile, table, "name");
        hst_record_add(profile, &record);
    }
}

/* PYTORCH_API, OSRT_API and the like. Their connection ids are not those of tasks. */
static void read_other_table(struct hst_table *table, void *context)
{
    struct hst_profile *profile = context;
    if (!hst_table_has(table, "startNs") || !hst_table_has(table, "endNs") ||
        !hst_table_has(table, "globalTid") || !hst_table_has(table, "name")) {
        hst_profile_pass_over(profile, table);
        return;
    }
    while (hst_table_next(table)) {
        struct hst_record record = record_on_thread(profile, table);
        if (hst_table_number(table, "type").value == API_MSTX)
            record.kind = HST_KIND_MARKER;
        record.event.category = level_of(table) ?: table->name;
        add_string(profile, "input_shapes", table, "inputShapes");
        add_string(profile, "input_types", table, "inputDtypes");
        record.name = hst_profile_name(profile, table, "name");
        hst_record_add(profile, &record);
    }
}

/* `marker` is on a row of MSTX_EVENTS. The record is that row's, or its task's on the device. */
static void add_marker(struct hst_profile *profile, struct hst_table *marker,
                       struct hst_record *record)
{
    int64_t type = hst_table_number(marker, "eventType").value;
    bool is_range = type == MSTX_PUSH_POP || type == MSTX_START_END;
    if (!is_range && record->end.value <= record->start.value)
        record->event.type = HST_EVENT_INSTANT;
    record->kind = HST_KIND_MARKER;
    record->event.is_async = type == MSTX_START_END;
    record->event.id = id_in(marker, "rangeId");
    record->event.correlation = id_in(marker, "connectionId");
    hst_record_number(profile, "category", id_in(marker, "category"));

    char domain[256] = "";
    if (hst_table_number(marker, "domainId").value != UINT16_MAX)
        hst_utf8_copy(domain, sizeof(domain),
                      hst_profile_string(profile, marker, "domainId") ?: "");
    record->domain = strcmp(domain, "default") == 0 ? NULL : domain;
    record->name = hst_profile_name(profile, marker, "message");
    hst_record_add(profile, record);
    record->domain = NULL;
}

static void read_markers(struct hst_profile *profile)
{
    for (struct hst_table *table = hst_profile_events(profile, "MSTX_EVENTS");
         hst_table_next(table);) {
        struct hst_record record = record_on_thread(profile, table);
        add_marker(profile, table, &record);
    }
}

static void describe_kernel(struct hst_profile *profile, struct hst_table *kernel,
                            struct hst_record *record)
{
    add_string(profile, "type", kernel, "taskType");
    add_string(profile, "op_type", kernel, "opType");
    /* blockDim was renamed, and its name then given to something else. */
    hst_record_number(profile, "blocks",
                      id_in(kernel, hst_table_has(kernel, "blockNum") ? "blockNum" : "blockDim"));
    add_string(profile, "input_shapes", kernel, "inputShapes");
    add_string(profile, "input_types", kernel, "inputDataTypes");
    add_string(profile, "output_shapes", kernel, "outputShapes");
    record->kind = HST_KIND_KERNEL;
    record->name = hst_profile_name(profile, kernel, "name");
}

static void describe_copy(struct hst_profile *profile, struct hst_table *copy,
                          struct hst_record *record)
{
    static const char *const words[] = {"Memcpy HtoH", "Memcpy HtoD", "Memcpy DtoH", "Memcpy DtoD",
                                        NULL,          "Memcpy DtoD", "Memcpy HtoD", "Memcpy DtoH"};
    struct hst_optional direction = hst_table_number(copy, "memcpyOperation");
    hst_record_number(profile, "bytes", hst_table_number(copy, "size"));
    record->kind = HST_KIND_MEMCPY;
    record->name = HST_WORD_OF(words, direction, "Memcpy");
}

/* The collective as a whole is the communication, so its steps are plain spans. */
static void describe_step(struct hst_profile *profile, struct hst_table *step,
                          struct hst_record *record)
{
    add_string(profile, "op", step, "name");
    hst_record_number(profile, "bytes", hst_table_number(step, "size"));
    hst_record_number(profile, "from_rank", id_in(step, "srcRank"));
    hst_record_number(profile, "to_rank", id_in(step, "dstRank"));
    record->name = hst_profile_name(profile, step, "taskType");
}

static void describe_by_type(struct hst_profile *profile, struct hst_table *task,
                             struct hst_record *record)
{
    record->name = hst_profile_name(profile, task, "taskType");
    bool fills = strstr(record->name, "MEMSET");
    if (fills || strstr(record->name, "MEMCPY")) {
        record->kind = HST_KIND_MEMCPY;
        record->name = fills ? "Memset" : "Memcpy";
    }
}

static void read_task(struct ascend *ascend, struct hst_table *task)
{
    struct hst_profile *profile = &ascend->profile;
    struct hst_record record = hst_record_of(profile, task);
    struct hst_optional id = hst_table_number(task, "globalTaskId");
    record.pid = id_in(task, "globalPid");
    record.event.device = id_in(task, "deviceId");
    record.event.stream = id_in(task, "streamId");
    record.event.correlation = id_in(task, "connectionId");
    if (hst_table_find(ascend->kernels, id)) {
        describe_kernel(profile, ascend->kernels, &record);
    } else if (hst_table_find(ascend->copies, id)) {
        describe_copy(profile, ascend->copies, &record);
    } else if (hst_table_find(ascend->steps, id)) {
        describe_step(profile, ascend->steps, &record);
    } else if (hst_table_find(ascend->markers, record.event.correlation)) {
        add_marker(profile, ascend->markers, &record);
        return;
    } else {
        describe_by_type(profile, task, &record);
    }
    hst_record_add(profile, &record);
}

static void read_tasks(struct ascend *ascend)
{
    struct hst_tables *tables = &ascend->profile.tables;
    ascend->kernels = hst_table_index(tables, "COMPUTE_TASK_INFO", "globalTaskId");
    ascend->copies = hst_table_index(tables, "MEMCPY_INFO", "globalTaskId");
    ascend->steps = hst_table_index(tables, "COMMUNICATION_TASK_INFO", "globalTaskId");
    ascend->markers = hst_table_index(tables, "MSTX_EVENTS", "connectionId");
    for (struct hst_table *task = hst_profile_events(&ascend->profile, "TASK");
         hst_table_next(task);)
        read_task(ascend, task);
}

/* For what belongs to the profiled process, and does not say so. */
static struct hst_record record_of_process(struct hst_profile *profile, struct hst_table *table)
{
    struct hst_record record = hst_record_of(profile, table);
    int64_t pid = profile->tables.import->pid;
    record.pid = (struct hst_optional){pid, pid != 0};
    return record;
}

static void read_collective(struct ascend *ascend, struct hst_table *op, struct hst_table *tasks)
{
    static const char *const types[] = {
        "int8",   "int16", "int32", "fp16",   "fp32", "int64", "uint64",  "uint8",   "uint16",
        "uint32", "fp64",  "bfp16", "int128", NULL,   "hif8",  "fp8e4m3", "fp8e5m2", "fp8e8m0",
    };
    struct hst_profile *profile = &ascend->profile;
    struct hst_record record = record_of_process(profile, op);
    struct hst_trace_event *event = &record.event;
    record.kind = HST_KIND_COMM;
    event->correlation = id_in(op, "connectionId");
    event->device = id_in(op, "deviceId");
    if (hst_table_find(tasks, event->correlation)) {
        event->device = event->device.present ? event->device : id_in(tasks, "deviceId");
        event->stream = id_in(tasks, "streamId");
    }
    event->device = event->device.present ? event->device : ascend->only_device;

    struct hst_optional type = hst_table_number(op, "dataType");
    char track[256];
    snprintf(track, sizeof(track), "group %s", hst_profile_name(profile, op, "groupName"));
    record.track = track;
    hst_record_number(profile, "count", hst_table_number(op, "count"));
    hst_record_text(profile, "data_type", HST_WORD_OF(types, type, NULL));
    add_string(profile, "group", op, "groupName");
    add_string(profile, "algorithm", op, "algType");
    add_string(profile, "op", op, "opName");
    record.name = hst_profile_name(profile, op, hst_table_has(op, "opType") ? "opType" : "opName");
    hst_record_add(profile, &record);
}

static void read_collectives(struct ascend *ascend)
{
    struct hst_table *ops = hst_profile_events(&ascend->profile, "COMMUNICATION_OP");
    struct hst_table *tasks =
        ops->rows ? hst_table_index(&ascend->profile.tables, "TASK", "connectionId") : NULL;
    while (tasks && hst_table_next(ops))
        read_collective(ascend, ops, tasks);
}

static void read_training_steps(struct hst_profile *profile, struct hst_table *table)
{
    while (hst_table_next(table)) {
        struct hst_record record = record_of_process(profile, table);
        record.kind = HST_KIND_MARKER;
        record.name = "step";
        record.track = "steps";
        record.event.id = hst_table_number(table, "id");
        hst_record_add(profile, &record);
    }
}

static void read_machine(struct ascend *ascend)
{
    struct hst_profile *profile = &ascend->profile;
    struct hst_table *host = hst_table_open(&profile->tables, "HOST_INFO");
    while (hst_table_next(host))
        if (host->row == 1)
            profile->tables.import->node =
                hst_profile_keep(profile, hst_table_text(host, "hostName"));
    struct hst_table *devices = hst_table_open(&profile->tables, "NPU_INFO");
    while (hst_table_next(devices))
        ascend->only_device = devices->row == 1 ? id_in(devices, "id") : (struct hst_optional){0};
    hst_profile_take_rank(profile, "RANK_DEVICE_MAP", "rankId");
}

static int read_profile(struct hst_import *import)
{
    struct ascend ascend = {
        .profile = {.tables.import = import, .start_column = "startNs", .end_column = "endNs"}};
    struct hst_profile *profile = &ascend.profile;
    profile->strings = hst_table_index(&profile->tables, "STRING_IDS", "id");
    read_machine(&ascend);
    read_calls(profile);
    read_markers(profile);
    read_tasks(&ascend);
    read_collectives(&ascend);
    struct hst_table *steps = hst_profile_events(profile, "STEP_TIME");
    hst_tables_each_other(&profile->tables, read_other_table, profile);
    read_training_steps(profile, steps);
    return hst_profile_close(profile);
}

static bool recognises(const struct hst_import *import)
{
    static const char *const tables[] = {"STRING_IDS", "CANN_API", "COMPUTE_TASK_INFO",
                                         "COMMUNICATION_OP", "MSTX_EVENTS"};
    for (size_t i = 0; i < HST_LENGTH(tables); i++)
        if (hst_database_has(import, tables[i]))
            return true;
    return false;
}

const struct hst_importer hst_importer_ascend = {
    .name = "ascend",
    .description = "an Ascend profiler's database",
    .reads_database = true,
    .recognises = recognises,
    .read = read_profile,
};
