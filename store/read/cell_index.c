/*
 * A cell's key is its time, its name, and then one text for each value that sets it apart. Each of
 * those starts with a byte that says whether it is present. The cell's texts point into its key.
 */
#include "store/read/cell_index.h"

#include <inttypes.h>
#include <stdio.h>

enum { ABSENT = '-', PRESENT = '+' };

void hst_cell_index_start(struct hst_cell_index *index, const struct hst_grouping *grouping,
                          struct hst_scan *scan)
{
    *index = (struct hst_cell_index){.grouping = grouping, .scan = scan, .by_period = !grouping};
    for (size_t i = 0; grouping && i < grouping->keys.count; i++) {
        index->by_period |= strcmp(grouping->keys.items[i], "period") == 0;
        index->by_outcome |= strcmp(grouping->keys.items[i], "outcome") == 0;
    }
}

void hst_cell_index_free(struct hst_cell_index *index)
{
    hst_map_free(&index->cells);
    hst_buffer_free(&index->key);
}

static void add_value(struct hst_buffer *key, const char *value)
{
    hst_buffer_add_char(key, value ? PRESENT : ABSENT);
    hst_buffer_add(key, value ? value : "", (value ? strlen(value) : 0) + 1);
}

static const char *next_value(const char **at)
{
    const char *value = **at == PRESENT ? *at + 1 : NULL;
    *at += strlen(*at) + 1;
    return value;
}

/* All but the values of a grouping's keys. */
static void start_key(struct hst_cell_index *index, const struct hst_cell *like)
{
    struct hst_buffer *key = &index->key;
    hst_buffer_clear(key);
    hst_buffer_add(key, &like->time_ns, sizeof(like->time_ns));
    add_value(key, like->name);
    if (!index->grouping) {
        add_value(key, like->labels);
        add_value(key, like->run->id);
        hst_buffer_add_varint(key, (uint64_t)like->period);
    }
}

static void add_values(struct hst_cell_index *index, const struct hst_subject *subject,
                       int64_t period)
{
    struct hst_buffer *key = &index->key;
    hst_array_each (name, &index->grouping->keys) {
        struct hst_key_scratch scratch;
        bool is_period = strcmp(*name, "period") == 0;
        if (is_period)
            snprintf(scratch.text, sizeof(scratch.text), "%" PRId64, period);
        add_value(key, is_period ? scratch.text : hst_subject_value(subject, *name, &scratch));
    }
}

static struct hst_cell *add_cell(struct hst_cell_index *index, const struct hst_cell *like)
{
    static const size_t value_sizes[] = {
        [HST_COUNTER] = sizeof(struct hst_counter_cell),
        [HST_GAUGE] = sizeof(struct hst_gauge_cell),
        [HST_OP] = sizeof(struct hst_op_cell),
        [HST_PMU_SAMPLE] = 0,
        [HST_PMU_COUNT] = sizeof(struct hst_pmu_cell),
    };
    struct hst_arena *arena = &index->scan->arena;
    size_t key_count = index->grouping ? index->grouping->keys.count : 0;
    const char *key = hst_arena_copy(arena, index->key.data, index->key.size);
    struct hst_cell *cell = hst_arena_alloc(arena, sizeof(*cell));
    const char **keys = hst_arena_alloc(arena, key_count * sizeof(*keys));
    void *values = hst_arena_alloc(arena, value_sizes[index->scan->type]);
    const char *unit = hst_arena_text(arena, like->unit);
    if (arena->failed)
        return NULL;

    const char *at = key + sizeof(cell->time_ns);
    memcpy(&cell->time_ns, key, sizeof(cell->time_ns));
    cell->reach_ns = cell->time_ns;
    cell->name = next_value(&at);
    cell->unit = unit;
    cell->keys = keys;
    cell->counter = values;
    for (size_t i = 0; i < key_count; i++)
        keys[i] = next_value(&at);
    if (!index->grouping) {
        cell->labels = next_value(&at);
        cell->run = like->run;
        cell->period = like->period;
    }
    bool kept = hst_array_push(&index->scan->cells, cell) &&
                hst_map_put(&index->cells, key, index->key.size, cell);
    return kept ? cell : NULL;
}

static struct hst_cell *cell_of_key(struct hst_cell_index *index, const struct hst_cell *like)
{
    if (index->key.failed)
        return NULL;
    return hst_map_get(&index->cells, index->key.data, index->key.size) ?: add_cell(index, like);
}

struct hst_cell *hst_cell_index_get(struct hst_cell_index *index, const struct hst_subject *subject,
                                    const struct hst_chosen_slice *chosen)
{
    const struct hst_cell like = {
        .name = subject->series->name,
        .unit = subject->series->unit,
        .time_ns = index->grouping ? chosen->bucket_ns : chosen->slice.start_ns,
        .run = subject->run,
        .labels = subject->series->labels,
        .period = chosen->slice.period,
    };
    start_key(index, &like);
    if (index->grouping)
        add_values(index, subject, like.period);
    return cell_of_key(index, &like);
}

struct hst_cell *hst_cell_index_like(struct hst_cell_index *index, const struct hst_cell *like)
{
    start_key(index, like);
    for (size_t i = 0; index->grouping && i < index->grouping->keys.count; i++)
        add_value(&index->key, like->keys[i]);
    return cell_of_key(index, like);
}
