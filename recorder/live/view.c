#include "recorder/live/view.h"

#include "store/base/map.h"
#include "store/base/text.h"

uint64_t hst_facts_checksum(const struct hst_segment_facts *facts)
{
    return hst_hash(facts, sizeof(*facts));
}

uint64_t hst_committed_checksum(const struct hst_segment_header *header)
{
    const int64_t numbers[] = {header->committed_period, header->committed_sequence};
    return hst_hash(numbers, sizeof(numbers));
}

uint32_t hst_record_checksum(const struct hst_series_record *record, enum hst_series_type type,
                             uint32_t size)
{
    size_t start = offsetof(struct hst_series_record, size);
    return type + (uint32_t)hst_hash((const char *)record + start,
                                     offsetof(struct hst_series_record, texts) - start + size);
}

#define IS_TERMINATED(text) (memchr(text, '\0', sizeof(text)) != NULL)

bool hst_view_is_sound(const struct hst_view *view)
{
    if (view->size < sizeof(*view->header))
        return false;
    const struct hst_segment_header *header = view->header;
    const struct hst_segment_facts *facts = &header->facts;
    return HST_ACQUIRE(header->magic) == HST_SEGMENT_MAGIC &&
           header->version == HST_SEGMENT_VERSION &&
           header->checksum == hst_facts_checksum(facts) &&
           strnlen(facts->run_id, sizeof(facts->run_id)) == HST_ID_LENGTH &&
           IS_TERMINATED(facts->node) && IS_TERMINATED(facts->program) &&
           IS_TERMINATED(facts->labels) && IS_TERMINATED(facts->store_path) &&
           IS_TERMINATED(facts->oom_file) && (facts->ring_slots & (facts->ring_slots - 1)) == 0;
}

uint32_t hst_view_thread_count(const struct hst_view *view)
{
    uint32_t count = HST_ACQUIRE(view->header->thread_count);
    return HST_MIN(count, HST_THREAD_SLOTS);
}

struct hst_thread_slot *hst_view_thread(struct hst_view *view, uint32_t number)
{
    return hst_view_at(view, HST_GET(view->header->threads[number]),
                       sizeof(struct hst_thread_slot));
}

struct hst_series_record *hst_view_record(struct hst_view *view, enum hst_series_type type,
                                          uint32_t index)
{
    uint32_t *offset =
        hst_view_entry(view, view->header->series_pages[type], index, sizeof(*offset));
    return index && offset
               ? hst_view_at(view, HST_ACQUIRE(*offset), sizeof(struct hst_series_record))
               : NULL;
}

struct hst_series_record *hst_view_next_record(struct hst_view *view, enum hst_series_type type,
                                               uint32_t *index)
{
    uint32_t highest =
        view->reads_whole_tables ? HST_INDEXES : HST_GET(view->header->highest_indexes[type]);
    while (++*index < HST_INDEXES && *index <= highest) {
        if (!HST_GET(view->header->series_pages[type][*index / HST_PAGE_ENTRIES])) {
            *index |= HST_PAGE_ENTRIES - 1;
            continue;
        }
        struct hst_series_record *record = hst_view_record(view, type, *index);
        if (record)
            return record;
    }
    return NULL;
}

/* Copies first, since a live owner may reuse the space. Returns the second of two texts. */
static const char *copy_pair(struct hst_view *view, const char *texts, uint32_t size,
                             struct hst_arena *arena, const char **first)
{
    if (size > view->size - (size_t)(texts - (const char *)view->header) ||
        !(*first = hst_arena_copy(arena, texts, size)))
        return NULL;
    size_t first_size = strlen(*first) + 1;
    const char *second = first_size < size ? *first + first_size : NULL;
    return second && hst_utf8_valid(*first) && hst_utf8_valid(second) ? second : NULL;
}

int hst_view_declare(struct hst_view *view, enum hst_series_type type,
                     const struct hst_series_record *record, struct hst_snapshot *snapshot)
{
    struct hst_arena *arena = &snapshot->arena;
    arena->failed = false;
    struct hst_series series = {.number = record->number, .type = type, .kind = HST_KIND_SPAN};
    uint32_t size = record->size;
    series.labels = copy_pair(view, record->texts, size, arena, &series.name);
    if (!series.labels || record->checksum != hst_record_checksum(record, type, size))
        return arena->failed ? HST_ENOMEM : HST_EFORMAT;
    const char *kind = series.labels + strlen(series.labels) + 1;
    if (type == HST_OP && kind < series.name + size)
        series.kind = (enum hst_op_kind)HST_MAX(hst_word_index(hst_kind_names, kind), 0);

    const struct hst_description *description =
        hst_view_at(view, HST_ACQUIRE(record->description), sizeof(*description));
    const char *unit = NULL;
    const char *help =
        description ? copy_pair(view, description->texts, description->size, arena, &unit) : NULL;
    series.unit = help && *unit ? unit : NULL;
    series.help = help && *help ? help : NULL;
    return !arena->failed && hst_array_push(&snapshot->series, series) ? 0 : HST_ENOMEM;
}

uint64_t hst_view_counter_sum(struct hst_view *view, uint32_t index)
{
    uint64_t sum = 0;
    for (uint32_t i = 0, count = hst_view_thread_count(view); i < count; i++) {
        struct hst_thread_slot *thread = hst_view_thread(view, i);
        uint64_t *cell =
            thread ? hst_view_entry(view, thread->counter_pages, index, sizeof(*cell)) : NULL;
        sum += cell ? HST_GET(*cell) : 0;
    }
    return sum;
}
