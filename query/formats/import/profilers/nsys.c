/*
 * The SQLite export of Nsight Systems.
 *
 * (1) Times count from the start of the session, unless the export made them dates.
 * (2) Correlation ids are unique only within a process. If several use CUDA, the pid goes above
 * them. (3) The kinds `kernel` and `api` hold what Nsight's own summaries of those hold, and no
 * more.
 */
#include "query/formats/import/profilers/nsys.h"

#include <inttypes.h>
#include <stdio.h>

#define CUPTI "CUPTI_ACTIVITY_KIND_"

enum { CUDA_NOT_READY = 600, CUDA_LAUNCH_TIMEOUT = 702, CUDA_TIMEOUT = 909 };

struct nsys {
    struct hst_profile profile;
    bool has_several_processes;
    char name[64];
};

typedef void row_reader(struct nsys *nsys, struct hst_table *table, struct hst_record *record);

static void add_column(struct nsys *nsys, const char *key, struct hst_table *table,
                       const char *column)
{
    hst_record_number(&nsys->profile, key, hst_table_number(table, column));
}

static void add_dimensions(struct nsys *nsys, const char *key, struct hst_table *table,
                           const char *const columns[3])
{
    if (!hst_table_has(table, columns[0]))
        return;
    char text[64];
    snprintf(text, sizeof(text), "%" PRId64 ",%" PRId64 ",%" PRId64,
             hst_table_number(table, columns[0]).value, hst_table_number(table, columns[1]).value,
             hst_table_number(table, columns[2]).value);
    hst_record_text(&nsys->profile, key, text);
}

static void read_kernel(struct nsys *nsys, struct hst_table *table, struct hst_record *record)
{
    struct hst_profile *profile = &nsys->profile;
    add_dimensions(nsys, "grid", table, (const char *[]){"gridX", "gridY", "gridZ"});
    add_dimensions(nsys, "block", table, (const char *[]){"blockX", "blockY", "blockZ"});
    add_column(nsys, "registers", table, "registersPerThread");
    struct hst_optional shared = hst_table_number(table, "staticSharedMemory");
    shared.value = hst_add(shared.value, hst_table_number(table, "dynamicSharedMemory").value);
    hst_record_number(profile, "shared_bytes", shared);

    struct hst_optional brief = hst_table_number(table, "shortName");
    if (brief.present && brief.value != hst_table_number(table, "demangledName").value)
        hst_record_text(profile, "full_name", hst_profile_string(profile, table, "demangledName"));
    const char *column = hst_table_holds(table, "shortName")       ? "shortName"
                         : hst_table_holds(table, "demangledName") ? "demangledName"
                                                                   : "name";
    record->name = hst_profile_name(profile, table, column);
}

/* The export counts from 0 where CUPTI counts from 1. */
static const char *memory_word(struct hst_table *table, const char *column)
{
    static const char *const words[] = {"Pageable", "Pinned",        "Device",        "Array",
                                        "Managed",  "Device Static", "Managed Static"};
    struct hst_optional kind = hst_table_number(table, column);
    return HST_WORD_OF(words, kind, "Unknown");
}

static void read_copy(struct nsys *nsys, struct hst_table *table, struct hst_record *record)
{
    static const char *const words[] = {
        NULL,   "HtoD", "DtoH", "HtoA", "AtoH",         "AtoA",         "AtoD",
        "DtoA", "DtoD", "HtoH", "PtoP", "Unified HtoD", "Unified DtoH", "Unified DtoD",
    };
    struct hst_optional kind = hst_table_number(table, "copyKind");
    snprintf(nsys->name, sizeof(nsys->name), "Memcpy %s (%s -> %s)",
             HST_WORD_OF(words, kind, "Unknown"), memory_word(table, "srcKind"),
             memory_word(table, "dstKind"));
    record->name = nsys->name;
    add_column(nsys, "bytes", table, "bytes");
    add_column(nsys, "from_device", table, "srcDeviceId");
    add_column(nsys, "to_device", table, "dstDeviceId");
}

static void read_fill(struct nsys *nsys, struct hst_table *table, struct hst_record *record)
{
    snprintf(nsys->name, sizeof(nsys->name), "Memset (%s)", memory_word(table, "memKind"));
    record->name = nsys->name;
    add_column(nsys, "bytes", table, "bytes");
}

static void read_graph(struct nsys *nsys, struct hst_table *table, struct hst_record *record)
{
    if (table->row == 1)
        hst_import_warn(
            nsys->profile.tables.import,
            "CUDA graphs were traced whole, so their kernels are in no latency or busy time;"
            " `nsys profile --cuda-graph-trace=node` records those");
    record->name = "CUDA graph";
    add_column(nsys, "graph", table, "graphId");
}

/* The device waits, or is waited for, so this is no work of its own. */
static void read_wait(struct nsys *nsys, struct hst_table *table, struct hst_record *record)
{
    static const char *const words[] = {NULL, "Event Sync", "Stream Wait Event", "Stream Sync",
                                        "Context Sync"};
    struct hst_optional type = hst_table_number(table, "syncType");
    record->name = HST_WORD_OF(words, type, "Sync");
    hst_record_number(&nsys->profile, "on_device", record->event.device);
    if (record->event.stream.value != UINT32_MAX)
        hst_record_number(&nsys->profile, "on_stream", record->event.stream);
    record->event = (struct hst_trace_event){
        .category = "cuda_sync", .is_async = true, .correlation = record->event.correlation};
    record->track = "synchronization";
}

static void read_call(struct nsys *nsys, struct hst_table *table, struct hst_record *record)
{
    struct hst_optional code = hst_table_number(table, "returnValue");
    if (code.value) {
        bool timed_out = code.value == CUDA_LAUNCH_TIMEOUT || code.value == CUDA_TIMEOUT;
        record->event.outcome = code.value == CUDA_NOT_READY ? HST_EMPTY
                                : timed_out                  ? HST_TIMEOUT
                                                             : HST_FAIL;
        hst_record_number(&nsys->profile, "return_code", code);
    }
    record->event.category =
        hst_table_number(table, "eventClass").value == 1 ? "cuda_driver" : "cuda_runtime";
    record->name = hst_profile_name(&nsys->profile, table, "nameId");
}

static void read_mpi(struct nsys *nsys, struct hst_table *table, struct hst_record *record)
{
    add_column(nsys, "bytes", table, "size");
    add_column(nsys, "received_bytes", table, "recvSize");
    add_column(nsys, "peer", table, "remoteRank");
    add_column(nsys, "root", table, "rootRank");
    add_column(nsys, "tag", table, "tag");
    record->event.category = "mpi";
    record->name = hst_profile_name(&nsys->profile, table, "textId");
}

static void read_other_call(struct nsys *nsys, struct hst_table *table, struct hst_record *record)
{
    record->event.category = table->name;
    record->event.correlation.present = false; /* Each library counts its own. */
    record->event.device.present = record->event.stream.present = false;
    record->name = hst_profile_name(&nsys->profile, table,
                                    hst_table_has(table, "nameId") ? "nameId" : "textId");
}

static const struct source {
    const char *table;
    enum hst_op_kind kind;
    row_reader *read;
} sources[] = {
    {CUPTI "KERNEL", HST_KIND_KERNEL, read_kernel},
    {CUPTI "RUNTIME", HST_KIND_API, read_call},
    {CUPTI "MEMCPY", HST_KIND_MEMCPY, read_copy},
    {CUPTI "MEMSET", HST_KIND_MEMCPY, read_fill},
    {CUPTI "GRAPH_TRACE", HST_KIND_SPAN, read_graph},
    {CUPTI "SYNCHRONIZATION", HST_KIND_SPAN, read_wait},
    {"MPI_COLLECTIVES_EVENTS", HST_KIND_COMM, read_mpi},
    {"MPI_P2P_EVENTS", HST_KIND_COMM, read_mpi},
    {"MPI_START_WAIT_EVENTS", HST_KIND_COMM, read_mpi},
};

static void set_place(struct hst_record *record, struct hst_table *table)
{
    bool is_on_thread = hst_table_has(table, "globalTid");
    hst_nsys_set_thread(record, hst_table_number(table, is_on_thread ? "globalTid" : "globalPid"));
    record->tid.present &= is_on_thread;
}

static void read_table(struct nsys *nsys, struct hst_table *table, const struct source *source)
{
    while (hst_table_next(table)) {
        struct hst_record record = hst_record_of(&nsys->profile, table);
        struct hst_trace_event *event = &record.event;
        set_place(&record, table);
        record.kind = source->kind;
        event->device = hst_table_number(table, "deviceId");
        event->stream = hst_table_number(table, "streamId");
        int64_t correlation = hst_table_number(table, "correlationId").value;
        if (correlation > 0)
            event->correlation = hst_present(
                correlation ^ (nsys->has_several_processes ? record.pid.value << 32 : 0));
        source->read(nsys, table, &record);
        hst_record_add(&nsys->profile, &record);
    }
}

/* Each library that can be traced has a table of this shape: OSRT_API, CUBLAS_EVENTS and so on. */
static void read_other_table(struct hst_table *table, void *context)
{
    static const struct source calls = {.kind = HST_KIND_SPAN, .read = read_other_call};
    struct nsys *nsys = context;
    if (hst_table_has(table, "start") && hst_table_has(table, "end") &&
        hst_table_has(table, "globalTid") &&
        (hst_table_has(table, "nameId") || hst_table_has(table, "textId")))
        read_table(nsys, table, &calls);
    else
        hst_profile_pass_over(&nsys->profile, table);
}

static void count_processes(struct nsys *nsys)
{
    struct hst_optional first = {0};
    for (size_t i = 0; i < HST_LENGTH(sources); i++) {
        struct hst_table *table = hst_table_open(&nsys->profile.tables, sources[i].table);
        if (!hst_table_has(table, "correlationId"))
            continue;
        while (!nsys->has_several_processes && hst_table_next(table)) {
            struct hst_record record = {0};
            set_place(&record, table);
            first = first.present ? first : record.pid;
            nsys->has_several_processes = record.pid.present && record.pid.value != first.value;
        }
    }
}

static const char *setting(struct hst_profile *profile, const char *table_name, const char *name)
{
    const char *value = NULL;
    for (struct hst_table *table = hst_table_open(&profile->tables, table_name);
         hst_table_next(table);)
        if (!value && strcmp(hst_table_text(table, "name") ?: "", name) == 0)
            value = hst_profile_keep(profile, hst_table_text(table, "value"));
    return value;
}

static void read_session(struct hst_profile *profile)
{
    struct hst_import *import = profile->tables.import;
    struct hst_table *start = hst_table_open(&profile->tables, "TARGET_INFO_SESSION_START_TIME");
    while (hst_table_next(start))
        profile->base_ns = hst_table_number(start, "utcEpochNs").value;
    import->node = setting(profile, "TARGET_INFO_SYSTEM_ENV", "Hostname");
    const char *command = setting(profile, "META_DATA_CAPTURE", "PROCESS_0:COMMAND");
    import->program = command ? basename(command) : NULL;
    hst_profile_take_rank(profile, "MPI_RANKS", "rank");
}

/* The file names every process and thread of the machine, and only those with events are wanted. */
static void name_tracks(struct hst_profile *profile)
{
    struct hst_table *processes = hst_table_open(&profile->tables, "PROCESSES");
    struct hst_table *threads = hst_table_open(&profile->tables, "ThreadNames");
    while (hst_table_next(threads)) {
        struct hst_record place = {0};
        hst_nsys_set_thread(&place, hst_table_number(threads, "globalTid"));
        struct hst_import_track *track = hst_profile_thread(profile, place.pid, place.tid);
        if (track && !track->track.name)
            track->track.name =
                hst_profile_keep(profile, hst_profile_string(profile, threads, "nameId"));
    }
    while (hst_table_next(processes)) {
        struct hst_record place = {0};
        hst_nsys_set_thread(&place, hst_table_number(processes, "globalPid"));
        struct hst_import_track *any =
            hst_profile_thread(profile, place.pid, (struct hst_optional){0});
        if (any && !any->process->name)
            any->process->name = hst_profile_keep(profile, hst_table_text(processes, "name"));
    }
}

static int read_export(struct hst_import *import)
{
    struct nsys nsys = {
        .profile = {.tables.import = import, .start_column = "start", .end_column = "end"}};
    struct hst_profile *profile = &nsys.profile;
    profile->strings = hst_table_index(&profile->tables, "StringIds", "id");
    read_session(profile);
    count_processes(&nsys);
    for (size_t i = 0; i < HST_LENGTH(sources); i++)
        read_table(&nsys, hst_profile_events(profile, sources[i].table), &sources[i]);
    hst_nsys_read_nvtx(profile);
    hst_tables_each_other(&profile->tables, read_other_table, &nsys);
    name_tracks(profile);
    return hst_profile_close(profile);
}

static bool recognises(const struct hst_import *import)
{
    return hst_database_has(import, "StringIds") || hst_database_has(import, "NVTX_EVENTS");
}

const struct hst_importer hst_importer_nsys = {
    .name = "nsys",
    .description = "Nsight Systems' SQLite export",
    .reads_database = true,
    .recognises = recognises,
    .read = read_export,
};
