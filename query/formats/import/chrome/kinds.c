/*
 * PyTorch says what an event is by its category. Ascend's profiler gives its own events none: there
 * the args tell, or else the name of the process.
 */
#include "query/formats/import/chrome/reader.h"

#include "store/base/text.h"

/* Those with a capital are from early releases of PyTorch. */
static const struct {
    const char *category;
    enum hst_op_kind kind;
} categories[] = {
    {"kernel", HST_KIND_KERNEL},
    {"Kernel", HST_KIND_KERNEL},
    {"gpu_memcpy", HST_KIND_MEMCPY},
    {"gpu_memset", HST_KIND_MEMCPY},
    {"Memcpy", HST_KIND_MEMCPY},
    {"Memset", HST_KIND_MEMCPY},
    {"collective_comm", HST_KIND_COMM},
    {"cuda_runtime", HST_KIND_API},
    {"cuda_driver", HST_KIND_API},
    {"xpu_runtime", HST_KIND_API},
    {"xpu_driver", HST_KIND_API},
    {"mtia_runtime", HST_KIND_API},
    {"privateuse1_runtime", HST_KIND_API},
    {"privateuse1_driver", HST_KIND_API},
    {"Runtime", HST_KIND_API},
    {"user_annotation", HST_KIND_MARKER},
    {"gpu_user_annotation", HST_KIND_MARKER},
    {"mstx", HST_KIND_MARKER},
};

/* The first whose word is a part of the "Task Type". The rest, such as waits, are plain spans. */
static const struct {
    const char *word;
    enum hst_op_kind kind;
} task_types[] = {
    {"MEMCPY", HST_KIND_MEMCPY}, {"MEMSET", HST_KIND_MEMCPY},      {"DMA", HST_KIND_MEMCPY},
    {"HCCL", HST_KIND_COMM},     {"COMMUNICATION", HST_KIND_COMM}, {"AI_", HST_KIND_KERNEL},
    {"AIC", HST_KIND_KERNEL},    {"AIV", HST_KIND_KERNEL},         {"KERNEL", HST_KIND_KERNEL},
    {"FFTS", HST_KIND_KERNEL},   {"DSA", HST_KIND_KERNEL},         {"Other", HST_KIND_KERNEL},
};

static enum hst_op_kind kind_of_category(struct hst_chrome_reader *reader,
                                         const struct hst_json_value *category)
{
    uintptr_t *known = hst_recall(reader->memo, HST_MEMO_CATEGORY, 0, category);
    for (size_t i = 0; !*known && i < HST_LENGTH(categories); i++)
        if (hst_json_is(category, categories[i].category))
            *known = 1 + categories[i].kind;
    *known = *known ?: 1 + HST_KIND_SPAN;
    return (enum hst_op_kind)(*known - 1);
}

static enum hst_op_kind kind_of_task(const struct hst_json_value *type)
{
    for (size_t i = 0; i < HST_LENGTH(task_types); i++)
        if (memmem(type->text, type->size, task_types[i].word, strlen(task_types[i].word)))
            return task_types[i].kind;
    return HST_KIND_SPAN;
}

static struct hst_optional number_from(const struct hst_json_value *value, int64_t least)
{
    int64_t number;
    bool is_good = hst_json_integer(value, &number) && number >= least;
    return is_good ? hst_present(number) : (struct hst_optional){0};
}

struct clues {
    struct hst_json_value task_type;
    bool has_connection, has_level, has_algorithm;
};

static struct clues read_args(const struct hst_json_value *args, struct hst_trace_event *span)
{
    struct clues clues = {0};
    struct hst_json_value key;
    struct hst_json_value value;
    for (const char *at = NULL; hst_json_next_member(args, &at, &key, &value);) {
        bool is_connection = hst_json_is(&key, "connection_id");
        if (hst_json_is(&key, "device"))
            span->device = number_from(&value, 0);
        else if (hst_json_is(&key, "stream") || hst_json_is(&key, "Stream Id") ||
                 hst_json_is(&key, "Physic Stream Id"))
            span->stream = number_from(&value, 0);
        else if (is_connection || hst_json_is(&key, "correlation"))
            span->correlation = number_from(&value, 1);
        else if (hst_json_is(&key, "Task Type") && value.type == HST_JSON_STRING)
            clues.task_type = value;
        clues.has_connection |= is_connection;
        clues.has_level |= hst_json_is(&key, "level");
        clues.has_algorithm |= hst_json_is(&key, "alg_type");
    }
    return clues;
}

static bool may_be_ascends(const struct hst_json_value *args)
{
    return args->type == HST_JSON_OBJECT &&
           (memmem(args->text, args->size, "Task Type", strlen("Task Type")) ||
            memmem(args->text, args->size, "connection_id", strlen("connection_id")));
}

static bool has_name_of_collective(const struct hst_chrome_event *source)
{
    return source->name.size > 4 && memcmp(source->name.text, "hcom", 4) == 0;
}

static struct hst_chrome_process known_process(const struct hst_chrome_reader *reader,
                                               int64_t number)
{
    return (size_t)number < reader->processes.count ? reader->processes.items[number]
                                                    : (struct hst_chrome_process){0};
}

bool hst_chrome_awaits_metadata(const struct hst_chrome_reader *reader,
                                const struct hst_chrome_event *source, int64_t process)
{
    struct hst_chrome_process known = known_process(reader, process);
    return !(known.has_name && known.has_labels) &&
           (has_name_of_collective(source) || may_be_ascends(&source->args));
}

/* A collective's steps lie in the same process as it does, but have no connection id. */
static enum hst_op_kind ascends_kind(const struct hst_chrome_event *source,
                                     struct hst_chrome_process process, struct clues clues)
{
    if (clues.task_type.type)
        return kind_of_task(&clues.task_type);
    if (process.role == HST_ROLE_CANN || (clues.has_connection && clues.has_level))
        return HST_KIND_API;
    bool is_collective = clues.has_connection || has_name_of_collective(source);
    if (process.role == HST_ROLE_COMMUNICATION ? is_collective : clues.has_algorithm)
        return HST_KIND_COMM;
    return HST_KIND_SPAN;
}

static enum hst_op_kind classify_ascends(const struct hst_chrome_event *source,
                                         struct hst_chrome_process process,
                                         struct hst_trace_event *span)
{
    struct hst_trace_event activity = *span;
    enum hst_op_kind kind = ascends_kind(source, process, read_args(&source->args, &activity));
    if (kind != HST_KIND_SPAN && kind != HST_KIND_API && !activity.device.present)
        activity.device = hst_present(process.device);
    if (kind != HST_KIND_SPAN)
        *span = activity;
    return kind;
}

enum hst_op_kind hst_chrome_classify(struct hst_chrome_reader *reader,
                                     const struct hst_chrome_event *source, int64_t process,
                                     struct hst_trace_event *span)
{
    const struct hst_json_value *stated = &source->rare.hst_kind;
    int kind =
        stated->type ? hst_word_index(hst_kind_names, hst_chrome_text(&reader->other, stated)) : -1;
    if (kind < 0 && span->is_async)
        return HST_KIND_ASYNC;
    if (kind < 0 && source->cat.size)
        kind = (int)kind_of_category(reader, &source->cat);
    if (kind > HST_KIND_ASYNC)
        read_args(&source->args, span);
    if (kind >= 0)
        return (enum hst_op_kind)kind;

    struct hst_chrome_process known = known_process(reader, process);
    return known.role || may_be_ascends(&source->args) ? classify_ascends(source, known, span)
                                                       : HST_KIND_SPAN;
}

static struct hst_chrome_process *process_numbered(struct hst_chrome_reader *reader, int64_t number)
{
    while (reader->processes.count <= (size_t)number)
        if (!hst_array_push(&reader->processes, (struct hst_chrome_process){0}))
            return NULL;
    return &reader->processes.items[number];
}

/* Some tools repeat their metadata with each flush. */
static void rename_to(struct hst_chrome_reader *reader, const char **name, const char *text)
{
    if (*text && (!*name || strcmp(*name, text) != 0))
        *name = hst_arena_copy(&reader->import->arena, text, strlen(text));
}

static int take_process_fact(struct hst_chrome_reader *reader,
                             const struct hst_chrome_event *source, const char *name,
                             struct hst_optional order)
{
    struct hst_virtual_process *process;
    const char *pid = hst_chrome_text(&reader->id, &source->pid);
    int rc =
        hst_import_process(reader->import, source->pid.type > HST_JSON_NULL ? pid : NULL, &process);
    if (rc < 0)
        return rc;
    struct hst_chrome_process *known = process_numbered(reader, process->number);
    if (!known)
        return hst_fail_memory(reader->import->err);
    if (hst_json_is(&source->name, "process_name")) {
        rename_to(reader, &process->name, name);
        known->has_name = true;
        bool communicates = strcmp(name, "HCCL") == 0 || strcmp(name, "Communication") == 0;
        known->role = strcmp(name, "CANN") == 0 ? HST_ROLE_CANN
                      : communicates            ? HST_ROLE_COMMUNICATION
                                                : HST_ROLE_NONE;
    } else if (hst_json_is(&source->name, "process_sort_index")) {
        process->order = order;
    } else if (hst_json_is(&source->name, "process_labels")) {
        struct hst_json_value labels = hst_json_member(&source->args, "labels");
        const char *text = hst_chrome_text(&reader->other, &labels);
        known->has_labels = true;
        if (hst_starts_with(text, "NPU") && (text += strspn(text, "NPU ")))
            hst_scan_decimal(&text, 1, &known->device);
    }
    return 0;
}

int hst_chrome_take_metadata(struct hst_chrome_reader *reader,
                             const struct hst_chrome_event *source)
{
    struct hst_json_value given = hst_json_member(&source->args, "name");
    struct hst_json_value index = hst_json_member(&source->args, "sort_index");
    struct hst_optional order = number_from(&index, INT64_MIN);
    const char *name = given.type > HST_JSON_NULL ? hst_chrome_text(&reader->args, &given) : "";
    bool names_thread = hst_json_is(&source->name, "thread_name");
    if ((names_thread || hst_json_is(&source->name, "process_name")) && *name &&
        hst_series_check_name(name, reader->import->err) < 0)
        return HST_EINVAL;
    if (!names_thread && !hst_json_is(&source->name, "thread_sort_index"))
        return take_process_fact(reader, source, name, order);

    struct hst_import_track *track;
    int rc = hst_chrome_find_track(reader, source, &track);
    if (rc == 0 && names_thread)
        rename_to(reader, &track->track.name, name);
    else if (rc == 0)
        track->track.order = order;
    return rc;
}
