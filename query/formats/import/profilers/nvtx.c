/*
 * NVTX in an export of Nsight Systems. The same table also names domains, categories and threads,
 * in no set order, so it is read twice.
 */
#include "query/formats/import/profilers/nsys.h"

#include "store/base/text.h"

#include <stdio.h>

/* Values of eventType. Those in the sixties and seventies come from NVTXT files. */
enum {
    CATEGORY = 33,
    MARK = 34,
    THREAD = 39,
    PUSH_POP = 59,
    START_END = 60,
    TEXT_MARK = 65,
    TEXT_PUSH_POP = 70,
    TEXT_START_END = 71,
    DOMAIN_CREATE = 75,
};

enum { NAMES_MAX = 100000 };

/* A domain's own name is filed under the category -1. */
struct name_key {
    int64_t pid, domain, category;
};

struct nvtx {
    struct hst_profile *profile;
    struct hst_table *table;
    struct hst_map names;
};

static struct hst_record record_of_row(const struct nvtx *nvtx)
{
    struct hst_record record = hst_record_of(nvtx->profile, nvtx->table);
    record.kind = HST_KIND_MARKER;
    hst_nsys_set_thread(&record, hst_table_number(nvtx->table, "globalTid"));
    return record;
}

static const char *text_of_row(const struct nvtx *nvtx)
{
    const char *text = hst_table_text(nvtx->table, "text");
    return text && *text ? text : hst_profile_name(nvtx->profile, nvtx->table, "textId");
}

static struct name_key key_of(const struct nvtx *nvtx, const struct hst_record *record,
                              int64_t category)
{
    return (struct name_key){record->pid.value, hst_table_number(nvtx->table, "domainId").value,
                             category};
}

static const char *name_for(const struct nvtx *nvtx, struct name_key key)
{
    return hst_map_get(&nvtx->names, &key, sizeof(key));
}

static void file_name(struct nvtx *nvtx, struct name_key key)
{
    struct hst_arena *arena = &nvtx->profile->tables.import->arena;
    if (name_for(nvtx, key) || nvtx->names.count >= NAMES_MAX)
        return;
    const char *name = hst_profile_keep(nvtx->profile, text_of_row(nvtx));
    const void *kept = hst_arena_copy(arena, &key, sizeof(key));
    if (name && kept && !hst_map_put(&nvtx->names, kept, sizeof(key), (void *)name))
        arena->failed = true;
}

static void read_names(struct nvtx *nvtx)
{
    struct hst_profile *profile = nvtx->profile;
    while (hst_table_next(nvtx->table)) {
        struct hst_record record = record_of_row(nvtx);
        profile->latest_ns =
            HST_MAX(profile->latest_ns, HST_MAX(record.start.value, record.end.value));
        int64_t type = hst_table_number(nvtx->table, "eventType").value;
        struct hst_import_track *track;
        if (type == DOMAIN_CREATE)
            file_name(nvtx, key_of(nvtx, &record, -1));
        else if (type == CATEGORY)
            file_name(nvtx, key_of(nvtx, &record, hst_table_number(nvtx->table, "category").value));
        else if (type == THREAD && (track = hst_profile_track(profile, &record)))
            track->track.name = hst_profile_keep(profile, text_of_row(nvtx));
    }
}

/* PyTorch makes each range's text unique: "aten::mul, seq = 7, op_id = 812". */
static const char *details_in(const char *text)
{
    static const char *const starts[] = {
        ", seq = ", ", op_id = ", ", stashed seq = ", ", sizes = "};
    for (const char *at = text; (at = strchr(at, ',')); at++)
        for (size_t i = 0; i < HST_LENGTH(starts); i++)
            if (hst_starts_with(at, starts[i]))
                return at;
    return NULL;
}

static void add_payload(const struct nvtx *nvtx)
{
    static const char *const integers[] = {"uint64Value", "int64Value", "uint32Value",
                                           "int32Value"};
    struct hst_optional whole = {0};
    for (size_t i = 0; !whole.present && i < HST_LENGTH(integers); i++)
        whole = hst_table_number(nvtx->table, integers[i]);
    double real;
    if (whole.present)
        hst_record_number(nvtx->profile, "payload", whole);
    else if (hst_table_real(nvtx->table, "doubleValue", &real) ||
             hst_table_real(nvtx->table, "floatValue", &real))
        hst_record_real(nvtx->profile, "payload", real);
    else
        hst_record_text(nvtx->profile, "payload",
                        hst_table_text(nvtx->table, "jsonText")
                            ?: hst_profile_string(nvtx->profile, nvtx->table, "jsonTextId"));
}

static void add_extras(const struct nvtx *nvtx, struct hst_record *record)
{
    struct hst_optional category = hst_table_number(nvtx->table, "category");
    struct hst_optional color = hst_table_number(nvtx->table, "color");
    if (category.value > 0 &&
        !(record->event.category = name_for(nvtx, key_of(nvtx, record, category.value))))
        hst_record_number(nvtx->profile, "category", category);
    if (color.value) {
        char rgb[8];
        snprintf(rgb, sizeof(rgb), "#%06x", (unsigned)(color.value & 0xffffff));
        hst_record_text(nvtx->profile, "color", rgb);
    }
    add_payload(nvtx);
}

/* False for a row that is no event. */
static bool set_shape(const struct nvtx *nvtx, struct hst_record *record)
{
    struct hst_optional stated = hst_table_number(nvtx->table, "eventType");
    int64_t type = stated.present ? stated.value : record->end.present ? PUSH_POP : MARK;
    record->event.is_async = type == START_END || type == TEXT_START_END;
    if (type == MARK || type == TEXT_MARK) {
        record->event.type = HST_EVENT_INSTANT;
        return true;
    }
    if (record->event.is_async)
        record->event.id = hst_table_number(nvtx->table, "rangeId");
    if (!record->end.present) {
        record->event.type = HST_EVENT_UNFINISHED;
        record->end = hst_present(nvtx->profile->latest_ns);
    }
    return record->event.is_async || type == PUSH_POP || type == TEXT_PUSH_POP;
}

static void read_event(const struct nvtx *nvtx)
{
    struct hst_record record = record_of_row(nvtx);
    if (!set_shape(nvtx, &record))
        return;
    add_extras(nvtx, &record);
    record.domain = name_for(nvtx, key_of(nvtx, &record, -1));
    record.name = text_of_row(nvtx);
    const char *details = details_in(record.name);
    char name[HST_NAME_MAX + 1];
    if (details && details - record.name <= HST_NAME_MAX) {
        *(char *)mempcpy(name, record.name, (size_t)(details - record.name)) = '\0';
        record.name = name;
        hst_record_text(nvtx->profile, "details", details + strlen(", "));
    }
    hst_record_add(nvtx->profile, &record);
}

void hst_nsys_read_nvtx(struct hst_profile *profile)
{
    struct nvtx nvtx = {profile, .table = hst_profile_events(profile, "NVTX_EVENTS")};
    read_names(&nvtx);
    while (hst_table_next(nvtx.table))
        read_event(&nvtx);
    hst_map_free(&nvtx.names);
}
