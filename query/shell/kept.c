#include "query/shell/kept.h"

#include "query/output/spelling.h"
#include "query/shell/child.h"
#include "query/stores/store_paths.h"
#include "store/base/text.h"

#include <unistd.h>

const char *const hst_kept_names[] = {"db", "since",  "until",     "where",
                                      "tz", "format", "time-unit", NULL};

static bool is_named(const struct hst_kept_option *option, const char *name)
{
    return strcmp(option->name, name) == 0;
}

static size_t key_length(const char *condition)
{
    return strcspn(condition, "!= ");
}

static bool gives_way(const struct hst_kept_option *option, const char *name, const char *value)
{
    if (!is_named(option, name) || !is_named(option, "where") || !value)
        return is_named(option, name);
    size_t length = key_length(value);
    return key_length(option->value) == length && strncmp(option->value, value, length) == 0;
}

/* With a NULL value, all of that name. Returns how many there were. */
static size_t drop(struct hst_kept *kept, const char *name, const char *value)
{
    size_t before = kept->options.count;
    size_t left = 0;
    hst_array_each (option, &kept->options)
        if (!gives_way(option, name, value))
            kept->options.items[left++] = *option;
    kept->options.count = left;
    return before - left;
}

static int refuse(const struct hst_error *err)
{
    hst_say("hindstat: %s", err->message);
    return HST_EXIT_ERROR;
}

static bool add_option(hst_texts *line, const struct hst_kept_option *option,
                       struct hst_arena *arena)
{
    const char *word = hst_arena_printf(arena, "--%s=%s", option->name, option->value);
    return word && hst_array_push(line, word);
}

/* In a child, which frees nothing: refuses what no report would take. */
static int check(void *context)
{
    static const struct hst_command report = {.name = "set", .takes = HST_LISTS | HST_TAKES_SERVER};
    const struct hst_kept *kept = context;
    struct hst_task task = {.command = &report, .now_ns = hst_wall_ns(), .filter = HST_FILTER_ALL};
    task.keys = (const char *const[]){"type", NULL}; /* As `spans` has. */
    hst_texts line = {0};
    int rc = 0;
    hst_array_each (option, &kept->options)
        if (!add_option(&line, option, &task.arena))
            rc = hst_fail_memory(&task.err);
    if (rc == 0)
        rc = hst_parse_arguments(&task, (int)line.count, (char **)line.items);
    if (rc == 0)
        rc = hst_apply_common_options(&task);
    if (rc == 0 && hst_option_value(&task, "db"))
        rc = hst_find_stores(&task);
    hst_array_free(&line);
    return rc < 0 ? refuse(&task.err) : HST_EXIT_FINE;
}

static int keep(struct hst_kept *kept, const struct hst_kept *fresh)
{
    struct hst_kept tried = {0};
    bool has_room = !fresh->arena.failed;
    hst_array_each (option, &kept->options)
        has_room &= hst_array_push(&tried.options, *option);
    hst_array_each (option, &fresh->options)
        drop(&tried, option->name, option->value);
    hst_array_each (option, &fresh->options) {
        struct hst_kept_option copy = {option->name, hst_arena_text(&kept->arena, option->value)};
        has_room &= copy.value && hst_array_push(&tried.options, copy);
    }
    int status = has_room
                     ? hst_run_child((struct hst_job){check, &tried}, STDOUT_FILENO, STDERR_FILENO)
                     : refuse(&(struct hst_error){.message = "out of memory"});
    hst_array_free(status == HST_EXIT_FINE ? &kept->options : &tried.options);
    if (status == HST_EXIT_FINE)
        kept->options = tried.options;
    return status;
}

static void offer(struct hst_kept *fresh, const char *name, const char *value)
{
    fresh->arena.failed |= !hst_array_push(&fresh->options, (struct hst_kept_option){name, value});
}

int hst_keep_options_of(struct hst_kept *kept, const struct hst_task *task)
{
    struct hst_kept fresh = {0};
    hst_array_each (given, &task->options)
        offer(&fresh, given->option->name, given->value);
    int status = fresh.options.count ? keep(kept, &fresh) : HST_EXIT_FINE;
    hst_kept_free(&fresh);
    return status;
}

/* Takes an option's spellings too: --since, -d, since=1h. */
static const char *choose_name(const char *word, struct hst_error *err)
{
    char name[64];
    word += strspn(word, "-");
    snprintf(name, sizeof(name), "%.*s", (int)strcspn(word, "="), word);
    int chosen = hst_choose(hst_kept_names, strcmp(name, "d") == 0 ? "db" : name, "setting", err);
    return chosen < 0 ? NULL : hst_kept_names[chosen];
}

int hst_kept_set(struct hst_kept *kept, const char *const *words, size_t count)
{
    struct hst_error err;
    const char *name = choose_name(words[0], &err);
    if (!name)
        return refuse(&err);
    struct hst_kept fresh = {0};
    if (strchr(words[0], '='))
        offer(&fresh, name, strchr(words[0], '=') + 1);
    bool is_list = strcmp(name, "db") == 0 || strcmp(name, "where") == 0;
    for (size_t i = count > 1 && strcmp(words[1], "=") == 0 ? 2 : 1; i < count; i++) {
        const char **first = fresh.options.count ? &fresh.options.items[0].value : NULL;
        if (is_list || !first)
            offer(&fresh, name, words[i]);
        else /* So `set since yesterday 03:12` needs no quotes. */
            *first = hst_arena_printf(&fresh.arena, "%s %s", *first, words[i]) ?: "";
    }
    hst_error_set(&err, HST_EINVAL, "set %s needs a value; `unset %s` takes it away", name, name);
    int status = fresh.options.count ? keep(kept, &fresh) : refuse(&err);
    hst_kept_free(&fresh);
    return status;
}

int hst_kept_unset(struct hst_kept *kept, const char *const *words, size_t count)
{
    struct hst_error err = {.message = "unset needs a name; `set` shows what is set"};
    if (count == 2 && strcmp(words[0], "where") == 0 && drop(kept, "where", words[1]))
        return HST_EXIT_FINE;
    for (size_t i = 0; i < count; i++) {
        if (choose_name(words[i], &err))
            continue;
        if (i == 1 && strcmp(words[0], "where") == 0)
            hst_error_set(&err, HST_EINVAL, "no condition on '%.200s' is set", words[i]);
        return refuse(&err);
    }
    for (size_t i = 0; i < count; i++)
        drop(kept, choose_name(words[i], &err), NULL);
    return count ? HST_EXIT_FINE : refuse(&err);
}

void hst_kept_print(const struct hst_kept *kept, FILE *stream)
{
    struct hst_buffer line = {0};
    struct hst_buffer safe = {0};
    for (const char *const *name = hst_kept_names; *name; name++, line.size = 0) {
        hst_array_each (option, &kept->options) {
            if (is_named(option, *name)) {
                hst_buffer_add_char(&line, ' ');
                hst_add_quoted(&line, option->value, 0);
            }
        }
        hst_buffer_clear(&safe);
        hst_spell_safely(&safe, hst_buffer_text(&line));
        fprintf(stream, "%s %s%s\n", line.size ? "set" : "unset", *name, hst_buffer_text(&safe));
    }
    hst_buffer_free(&line);
    hst_buffer_free(&safe);
}

static bool narrows(const struct hst_kept_option *option)
{
    return is_named(option, "since") || is_named(option, "until") || is_named(option, "where");
}

bool hst_kept_narrows(const struct hst_kept *kept)
{
    bool found = false;
    hst_array_each (option, &kept->options)
        found |= narrows(option);
    return found;
}

void hst_kept_summarize(const struct hst_kept *kept, struct hst_buffer *out)
{
    for (const char *const *name = hst_kept_names; *name; name++) {
        hst_array_each (option, &kept->options) {
            bool is_store = is_named(option, "db");
            if (!is_named(option, *name) || !(is_store || narrows(option)))
                continue;
            hst_buffer_add_text(out, out->size ? ", " : "");
            if (!is_store && !is_named(option, "where"))
                hst_buffer_printf(out, "%s ", *name);
            const char *file = is_store ? basename(option->value) : "";
            hst_spell_safely(out, *file ? file : option->value);
        }
    }
}

static bool is_taken(const struct hst_kept_option *option, const struct hst_task *task)
{
    static const char *const choosing_format[] = {"output", "excel", "delimiter", "decimal-comma",
                                                  NULL};
    const struct hst_command *command = task->command;
    /* To export, --format is one of its own. */
    if (is_named(option, "format") && !(command->takes & HST_TAKES_FORMAT))
        return false;
    hst_array_each (given, &task->options) {
        const char *name = given->option->name;
        if (gives_way(option, name, given->value) ||
            (is_named(option, "format") && hst_word_index(choosing_format, name) >= 0))
            return false;
    }
    return hst_command_option_named(command, option->name);
}

bool hst_kept_apply(const struct hst_kept *kept, const hst_texts *line, hst_texts *out,
                    struct hst_arena *arena)
{
    struct hst_task task = {0};
    task.command = hst_command_find(line->items[0], &task.err);
    if (task.command) /* Of a line with a mistake, what stands before it is enough. */
        hst_parse_arguments(&task, (int)line->count - 1, (char **)line->items + 1);
    bool has_room = hst_array_push(out, line->items[0]);
    hst_array_each (option, &kept->options)
        if (task.command && is_taken(option, &task))
            has_room &= add_option(out, option, arena);
    for (size_t i = 1; i < line->count; i++)
        has_room &= hst_array_push(out, line->items[i]);
    hst_task_free(&task);
    return has_room;
}

void hst_kept_free(struct hst_kept *kept)
{
    hst_array_free(&kept->options);
    hst_arena_free(&kept->arena);
}
