#include "query/formats/import/stacks/gathering.h"

#include "store/base/text.h"

enum {
    KEY_HEAD = 2,
    PERIOD_BYTES_MAX = 32 * HST_MIB,
    ENTRY_BYTES = 128,
    HEAD_BYTES = 64 * HST_KIB
};

static void forget_period(struct hst_gathering *gathering)
{
    hst_tree_free(&gathering->functions);
    hst_map_free(&gathering->rows);
    hst_map_free(&gathering->threads);
    hst_arena_free(&gathering->arena);
    gathering->bytes = 0;
}

static int close_period(struct hst_gathering *gathering, int64_t end_ns)
{
    forget_period(gathering);
    return hst_import_close_period(gathering->import, gathering->start_ns, end_ns);
}

static int move_to(struct hst_gathering *gathering, int64_t time_ns)
{
    int64_t length_ns = gathering->import->period_ns;
    int64_t start_ns = hst_floor_to(time_ns, length_ns);
    int rc = 0;
    if (!gathering->is_open) {
        gathering->start_ns = gathering->latest_ns = time_ns;
    } else if (start_ns >= gathering->end_ns) {
        rc = close_period(gathering, gathering->end_ns);
        gathering->start_ns = start_ns;
    } else if (gathering->bytes > PERIOD_BYTES_MAX) {
        rc = close_period(gathering, gathering->latest_ns);
        gathering->start_ns = gathering->latest_ns;
    }
    gathering->is_open = true;
    gathering->latest_ns = HST_MAX(gathering->latest_ns, time_ns);
    gathering->end_ns = hst_add(hst_floor_to(gathering->latest_ns, length_ns), length_ns);
    return rc;
}

int hst_gather_start(struct hst_gathering *gathering, int64_t time_ns, uint32_t series, int32_t tid)
{
    gathering->key.count = 0;
    if (!hst_array_push(&gathering->key, series) || !hst_array_push(&gathering->key, (uint32_t)tid))
        return hst_fail_memory(gathering->import->err);
    return move_to(gathering, time_ns);
}

int hst_gather_thread_name(struct hst_gathering *gathering, const char *name)
{
    struct hst_snapshot *rows = hst_import_rows(gathering->import);
    struct {
        int64_t tid;
        size_t index;
    } wanted = {(int32_t)gathering->key.items[1], rows->threads.count}, *thread;
    thread = hst_map_intern(&gathering->threads, &gathering->arena, &wanted, sizeof(wanted.tid),
                            sizeof(wanted));
    if (!thread || (thread->index == rows->threads.count &&
                    !hst_array_push(&rows->threads, (struct hst_thread_name){.tid = wanted.tid})))
        return hst_fail_memory(gathering->import->err);
    struct hst_thread_name *named = &rows->threads.items[thread->index];
    hst_utf8_copy(named->name, sizeof(named->name), name);
    return 0;
}

static const char *valid_copy(struct hst_arena *arena, const char *text)
{
    size_t size = strnlen(text, HST_NAME_MAX) + 1;
    char *copy = hst_arena_alloc(arena, size);
    if (copy)
        hst_utf8_copy(copy, size, text);
    return copy;
}

int hst_gather_frame(struct hst_gathering *gathering, const char *function, const char *module)
{
    struct hst_import *import = gathering->import;
    struct hst_snapshot *rows = hst_import_rows(import);
    if (gathering->key.count == KEY_HEAD + HST_IMPORTED_DEPTH_MAX)
        return hst_fail(import->err, HST_EFORMAT, "a stack has more than the limit of %d frames",
                        HST_IMPORTED_DEPTH_MAX);
    const struct hst_function *known =
        hst_tree_function(&gathering->functions, function, module, "");
    if (!known || !hst_array_push(&gathering->key, (uint32_t)known->number))
        return hst_fail_memory(import->err);
    if (known->number < rows->frames.count)
        return 0;
    struct hst_frame frame = {valid_copy(&rows->arena, function), valid_copy(&rows->arena, module),
                              "", 0};
    gathering->bytes += ENTRY_BYTES + strlen(function) + strlen(module);
    return !rows->arena.failed && hst_array_push(&rows->frames, frame)
               ? 0
               : hst_fail_memory(import->err);
}

static struct hst_sample_row *add_row(struct hst_gathering *gathering, size_t key_size)
{
    struct hst_snapshot *rows = hst_import_rows(gathering->import);
    const uint32_t *key = hst_arena_copy(&rows->arena, gathering->key.items, key_size);
    if (!key ||
        !hst_array_push(&rows->samples,
                        (struct hst_sample_row){key[0], (int32_t)key[1], key + KEY_HEAD,
                                                .depth = gathering->key.count - KEY_HEAD}) ||
        !hst_map_put(&gathering->rows, key, key_size, (void *)rows->samples.count))
        return NULL;
    gathering->bytes += ENTRY_BYTES + key_size;
    return &rows->samples.items[rows->samples.count - 1];
}

int hst_gather_weight(struct hst_gathering *gathering, int64_t samples, int64_t weight)
{
    size_t key_size = gathering->key.count * sizeof(gathering->key.items[0]);
    size_t number = (size_t)hst_map_get(&gathering->rows, gathering->key.items, key_size);
    struct hst_sample_row *row =
        number ? &hst_import_rows(gathering->import)->samples.items[number - 1]
               : add_row(gathering, key_size);
    if (!row)
        return hst_fail_memory(gathering->import->err);
    if (weight > INT64_MAX - row->weight)
        return hst_fail(gathering->import->err, HST_EFORMAT,
                        "the weights of one stack add up to more than the limit of 2^63-1");
    row->samples = hst_add(row->samples, samples);
    row->weight += weight;
    return 0;
}

int hst_gather_end(struct hst_gathering *gathering, int rc)
{
    if (rc == 0 && gathering->is_open)
        rc = close_period(gathering, gathering->latest_ns);
    forget_period(gathering);
    hst_array_free(&gathering->key);
    return rc;
}

int hst_declare_sampled(struct hst_import *import, const char *event, const char *unit,
                        uint32_t *series)
{
    char name[256];
    hst_utf8_copy(name, sizeof(name), event);
    return hst_import_series(
        import,
        &(struct hst_series){
            .type = HST_PMU_SAMPLE, .name = name, .labels = "{}", .unit = unit, .status = "ok"},
        series);
}

int hst_stack_line(struct hst_import *import, char **line)
{
    int rc = hst_import_line(import, line);
    if (rc > 0 && strchr(*line, '\r'))
        return hst_fail(import->err, HST_EFORMAT,
                        "it has a carriage return with no line feed; try `tr '\\r' '\\n'`");
    return rc;
}

void hst_each_head_line(const struct hst_import *import, bool (*vote)(void *context, char *line),
                        void *context)
{
    size_t size = HST_MIN(import->head_size, (size_t)4 * HEAD_BYTES);
    char *head = memchr(import->head, '\0', size) ? NULL : strndup(import->head, size);
    char *rest = head;
    for (char *line; (line = strsep(&rest, "\n")) && (rest || size < HEAD_BYTES);) {
        line[strcspn(line, "\r")] = '\0';
        if (!vote(context, line))
            break;
    }
    free(head);
}
