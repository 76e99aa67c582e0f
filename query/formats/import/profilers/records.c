#include "query/formats/import/profilers/records.h"

#include "store/base/text.h"

#include <inttypes.h>
#include <stdio.h>

enum { MARKER_NAMES_MAX = 100000, MARKER_BYTES_MAX = 16 << 20, SHORT_TEXT_BYTES = 256 };
enum { ANY_TRACK = -2 }; /* As the tid of a place. */

#define TIME_NS_MAX (INT64_MAX / 2)
#define MERGED_MARKERS "(other markers)"

static bool check(struct hst_profile *profile, int rc)
{
    return hst_tables_check(&profile->tables, rc);
}

static void fail_memory(struct hst_profile *profile)
{
    if (!profile->tables.rc)
        check(profile, hst_fail_memory(profile->tables.import->err));
}

int hst_profile_close(struct hst_profile *profile)
{
    struct hst_import *import = profile->tables.import;
    hst_import_skip(import, "other_tables",
                    hst_arena_printf(&import->task->arena, "rows of tables that are not read: %s",
                                     hst_buffer_text(&profile->unread_tables)),
                    profile->unread_rows);
    if (profile->merged_markers && !profile->tables.rc)
        hst_import_warn(import,
                        "%" PRId64 " markers are named " MERGED_MARKERS ", with their text in args:"
                        " their names were too many or too long",
                        profile->merged_markers);
    for (size_t i = 0; i < HST_STRINGS_CACHED; i++)
        free(profile->cache[i].text);
    hst_map_free(&profile->markers);
    hst_map_free(&profile->tracks);
    hst_buffer_free(&profile->args);
    hst_buffer_free(&profile->key);
    hst_buffer_free(&profile->unread_tables);
    return hst_tables_close(&profile->tables);
}

/* One character more than a name may have is kept, so that the limit shows. */
static char *valid_copy(const char *text)
{
    size_t size = strnlen(text, HST_NAME_MAX + 4) + 1;
    char *copy = malloc(size);
    if (copy)
        hst_utf8_copy(copy, size, text);
    return copy;
}

static const char *remember(struct hst_profile *profile, int64_t id, const char *text)
{
    struct hst_cached_string *cached = &profile->cache[(uint64_t)id % HST_STRINGS_CACHED];
    free(cached->text);
    *cached = (struct hst_cached_string){id, valid_copy(text)};
    if (!cached->text)
        fail_memory(profile);
    return cached->text;
}

const char *hst_profile_string(struct hst_profile *profile, struct hst_table *table,
                               const char *column)
{
    struct hst_optional id = hst_table_number(table, column);
    if (!id.present)
        return hst_table_text(table, column);
    const struct hst_cached_string *cached =
        &profile->cache[(uint64_t)id.value % HST_STRINGS_CACHED];
    if (cached->text && cached->id == id.value)
        return cached->text;
    const char *text =
        hst_table_find(profile->strings, id) ? hst_table_text(profile->strings, "value") : NULL;
    return text ? remember(profile, id.value, text) : NULL;
}

const char *hst_profile_name(struct hst_profile *profile, struct hst_table *table,
                             const char *column)
{
    const char *name = hst_profile_string(profile, table, column);
    struct hst_optional id = hst_table_number(table, column);
    if (name || !id.present)
        return name ?: "unnamed";
    if (!profile->has_warned_of_names && !profile->tables.rc)
        hst_import_warn(profile->tables.import,
                        "%s lacks some names, as it does after a crash; those read #ID",
                        profile->strings->name);
    profile->has_warned_of_names = true;
    snprintf(profile->nameless, sizeof(profile->nameless), "#%" PRId64, id.value);
    return profile->nameless;
}

const char *hst_profile_keep(struct hst_profile *profile, const char *text)
{
    char valid[SHORT_TEXT_BYTES];
    if (!text || !*text)
        return NULL;
    hst_utf8_copy(valid, sizeof(valid), text);
    return hst_arena_text(&profile->tables.import->arena, valid);
}

void hst_profile_take_rank(struct hst_profile *profile, const char *table, const char *column)
{
    struct hst_optional only = {0};
    bool varies = false;
    for (struct hst_table *ranks = hst_table_open(&profile->tables, table);
         hst_table_next(ranks);) {
        struct hst_optional rank = hst_table_number(ranks, column);
        varies |= only.present && rank.value != only.value;
        only = rank;
    }
    char text[24];
    snprintf(text, sizeof(text), "%" PRId64, only.value);
    if (only.present && only.value >= 0 && !varies && !profile->tables.rc)
        check(profile, hst_import_label(profile->tables.import, "rank", text));
}

struct hst_table *hst_profile_events(struct hst_profile *profile, const char *name)
{
    struct hst_table *table = hst_table_open(&profile->tables, name);
    hst_table_require(table, profile->start_column);
    hst_table_require(table, profile->end_column);
    return table;
}

struct hst_record hst_record_of(struct hst_profile *profile, struct hst_table *table)
{
    hst_buffer_clear(&profile->args);
    return (struct hst_record){.table = table,
                               .start = hst_table_number(table, profile->start_column),
                               .end = hst_table_number(table, profile->end_column)};
}

static void add_key(struct hst_buffer *args, const char *key)
{
    hst_buffer_add_text(args, args->size ? ",\"" : "{\"");
    hst_buffer_add_text(args, key);
    hst_buffer_add_text(args, "\":");
}

void hst_record_number(struct hst_profile *profile, const char *key, struct hst_optional value)
{
    if (!value.present)
        return;
    add_key(&profile->args, key);
    hst_buffer_printf(&profile->args, "%" PRId64, value.value);
}

void hst_record_real(struct hst_profile *profile, const char *key, double value)
{
    add_key(&profile->args, key);
    hst_buffer_printf(&profile->args, "%.17g", value);
}

void hst_record_text(struct hst_profile *profile, const char *key, const char *text)
{
    if (!text || !*text || strcmp(text, "N/A") == 0)
        return;
    char cut[HST_NAME_MAX + 1];
    if (strnlen(text, sizeof(cut)) == sizeof(cut)) {
        hst_utf8_copy(cut, sizeof(cut), text);
        text = cut;
    }
    add_key(&profile->args, key);
    hst_json_add_string(&profile->args, text);
}

/* What is missing is -1. */
struct place {
    int64_t pid, tid, device, stream;
};

static int64_t or_none(struct hst_optional number)
{
    return number.present ? number.value : -1;
}

static void file_track(struct hst_profile *profile, struct place place,
                       struct hst_import_track *track)
{
    if (hst_map_get(&profile->tracks, &place, sizeof(place)))
        return;
    const void *kept = hst_arena_copy(&profile->tables.import->arena, &place, sizeof(place));
    if (!kept || !hst_map_put(&profile->tracks, kept, sizeof(place), track))
        fail_memory(profile);
}

struct hst_import_track *hst_profile_thread(const struct hst_profile *profile,
                                            struct hst_optional pid, struct hst_optional tid)
{
    struct place place = {or_none(pid), tid.present ? tid.value : ANY_TRACK, -1, -1};
    return hst_map_get(&profile->tracks, &place, sizeof(place));
}

static struct hst_import_track *spell_track(struct hst_profile *profile,
                                            const struct hst_record *record)
{
    const struct hst_trace_event *event = &record->event;
    char pid[24];
    char tid[SHORT_TEXT_BYTES + 64];
    int length = 0;
    snprintf(pid, sizeof(pid), "%" PRId64, record->pid.value);
    if (record->tid.present)
        length = sprintf(tid, "%" PRId64, record->tid.value);
    else if (event->device.present)
        length = sprintf(tid, "device %" PRId64, event->device.value);
    if (record->track)
        hst_utf8_copy(stpcpy(tid + length, length ? " / " : ""), SHORT_TEXT_BYTES, record->track);
    else if (!record->tid.present && event->stream.present)
        sprintf(tid + length, "%sstream %" PRId64, length ? " / " : "", event->stream.value);
    else if (!length)
        memcpy(tid, "unknown", sizeof("unknown"));

    struct hst_import_track *track;
    if (profile->tables.rc ||
        !check(profile, hst_import_track(profile->tables.import, record->pid.present ? pid : NULL,
                                         tid, &track)))
        return NULL;
    if (!record->tid.present)
        track->track.name = track->track.tid;
    file_track(profile, (struct place){or_none(record->pid), ANY_TRACK, -1, -1}, track);
    return track;
}

struct hst_import_track *hst_profile_track(struct hst_profile *profile,
                                           const struct hst_record *record)
{
    if (record->track)
        return spell_track(profile, record);
    struct place place = {or_none(record->pid), or_none(record->tid), or_none(record->event.device),
                          or_none(record->event.stream)};
    if (record->tid.present)
        place.device = place.stream = -1;
    struct hst_import_track *track = hst_map_get(&profile->tracks, &place, sizeof(place));
    if (!track && (track = spell_track(profile, record)))
        file_track(profile, place, track);
    return profile->tables.rc ? NULL : track;
}

static int declare_marker(struct hst_profile *profile, const struct hst_record *record,
                          const char *name, uint32_t *number)
{
    bool is_instant = record->event.type == HST_EVENT_INSTANT;
    char domain[SHORT_TEXT_BYTES];
    hst_utf8_copy(domain, sizeof(domain), record->domain ?: "");
    struct hst_buffer *labels = &profile->key;
    hst_buffer_clear(labels);
    if (*domain) {
        add_key(labels, "domain");
        hst_json_add_string(labels, domain);
    }
    if (is_instant) {
        add_key(labels, "event");
        hst_json_add_string(labels, "instant");
    }
    hst_buffer_add_text(labels, labels->size ? "}" : "{}");
    struct hst_series series = {.type = is_instant ? HST_COUNTER : HST_OP,
                                .kind = HST_KIND_MARKER,
                                .name = name,
                                .labels = hst_buffer_text(labels)};
    return labels->failed ? hst_fail_memory(profile->tables.import->err)
                          : hst_import_series(profile->tables.import, &series, number);
}

/* Programs put numbers into their markers without end, and that must not cost them the import. */
static int name_marker(struct hst_profile *profile, const struct hst_record *record,
                       const char *name, uint32_t *number)
{
    struct hst_import *import = profile->tables.import;
    struct hst_buffer *key = &profile->key;
    hst_buffer_clear(key);
    hst_buffer_add_char(key, record->event.type == HST_EVENT_INSTANT ? 'i' : 's');
    hst_buffer_add(key, name, strlen(name) + 1);
    hst_buffer_add_text(key, record->domain ?: "");
    if (key->failed)
        return hst_fail_memory(import->err);
    if ((*number = (uint32_t)(uintptr_t)hst_map_get(&profile->markers, key->data, key->size)))
        return 0;
    if (profile->markers.count >= MARKER_NAMES_MAX || profile->marker_bytes >= MARKER_BYTES_MAX ||
        strlen(name) > HST_NAME_MAX) {
        profile->merged_markers++;
        hst_record_text(profile, "text", name);
        return declare_marker(profile, record, MERGED_MARKERS, number);
    }
    size_t size = key->size;
    const void *kept = hst_arena_copy(&import->arena, key->data, size);
    profile->marker_bytes += size;
    int rc = declare_marker(profile, record, name, number);
    if (rc == 0 &&
        !(kept && hst_map_put(&profile->markers, kept, size, (void *)(uintptr_t)*number)))
        return hst_fail_memory(import->err);
    return rc;
}

static bool is_time(struct hst_optional time)
{
    return time.present && time.value > -TIME_NS_MAX && time.value < TIME_NS_MAX;
}

static bool set_times(struct hst_profile *profile, struct hst_record *record)
{
    struct hst_import *import = profile->tables.import;
    struct hst_optional start = record->start;
    struct hst_optional end = record->event.type == HST_EVENT_INSTANT ? start : record->end;
    if (!is_time(start) || !is_time(end)) {
        hst_import_skip(import, "no_time", "rows with no start or no end", 1);
        return false;
    }
    if (end.value < start.value) {
        hst_import_skip(import, "negative_duration", "rows that end before they start", 1);
        return false;
    }
    profile->latest_ns = HST_MAX(profile->latest_ns, end.value);
    record->event.start_ns = hst_add(start.value, start.value < HST_DATE_NS ? profile->base_ns : 0);
    record->event.duration_ns = end.value - start.value;
    return true;
}

static int name_and_add(struct hst_profile *profile, struct hst_record *record)
{
    struct hst_import *import = profile->tables.import;
    struct hst_trace_event *event = &record->event;
    char name[HST_NAME_MAX + 5];
    hst_utf8_copy(name, sizeof(name), record->name);
    int rc = record->kind == HST_KIND_MARKER
                 ? name_marker(profile, record, name, &event->series)
                 : hst_import_name(import, event->type, record->kind, name, &event->series);
    if (rc < 0)
        return rc;
    if (profile->args.size) {
        hst_buffer_add_char(&profile->args, '}');
        event->args = hst_buffer_text(&profile->args);
    }
    return profile->args.failed ? hst_fail_memory(import->err) : hst_import_event(import, event);
}

void hst_record_add(struct hst_profile *profile, struct hst_record *record)
{
    struct hst_import *import = profile->tables.import;
    struct hst_import_track *track =
        set_times(profile, record) ? hst_profile_track(profile, record) : NULL;
    if (!track)
        return;
    import->pid = import->pid ?: record->pid.value;
    record->event.tid = track->track.number;
    record->event.depth = HST_DEPTH_UNKNOWN;
    if (name_and_add(profile, record) < 0)
        check(profile, hst_fail_in(import->err, "table %.100s, row %" PRId64, record->table->name,
                                   record->table->row));
}

void hst_profile_pass_over(struct hst_profile *profile, struct hst_table *table)
{
    if (!hst_table_has(table, profile->start_column) || !hst_table_has(table, profile->end_column))
        return;
    int64_t before = profile->unread_rows;
    while (hst_table_next(table))
        profile->unread_rows++;
    if (profile->unread_rows > before && profile->unread_tables.size < SHORT_TEXT_BYTES)
        hst_buffer_printf(&profile->unread_tables, "%s%s", before ? ", " : "",
                          hst_profile_keep(profile, table->name) ?: "");
}
