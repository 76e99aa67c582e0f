/*
 * Splitting a command line into options and operands. Unlike getopt_long it takes no abbreviation,
 * which a later option could make ambiguous in somebody's script.
 */
#include "query/task/task.h"

#include "store/base/calendar.h"
#include "store/base/text.h"

static const struct hst_option *find_option(struct hst_task *task, const char *word, size_t length)
{
    const struct hst_command *command = task->command;
    char typed[64];
    snprintf(typed, sizeof(typed), "%.*s", (int)length, word);
    bool is_long = word[1] == '-';
    struct hst_nearest nearest = {.typed = typed + 1 + is_long};
    const struct hst_option *option;
    for (size_t i = 0; (option = hst_command_option(command, i)); i++) {
        if (is_long ? strcmp(option->name, nearest.typed) == 0 : option->letter == word[1])
            return option;
        hst_nearest_offer(&nearest, option->name);
    }
    if (nearest.best && strlen(nearest.typed) > 1)
        hst_error_set(&task->err, HST_EINVAL, "%s has no option '%s'; did you mean '--%s'?",
                      command->name, typed, nearest.best);
    else
        hst_error_set(&task->err, HST_EINVAL, "%s has no option '%s'; see `hindstat help %s`",
                      command->name, typed, command->name);
    return NULL;
}

/* Takes --name VALUE, --name=VALUE, -n VALUE and -nVALUE. Returns how many words it used. */
static int take_option(struct hst_task *task, const char *word, const char *next)
{
    bool is_long = word[1] == '-';
    size_t length = strcspn(word, "=");
    struct hst_given_option given = {.option = find_option(task, word, length)};
    if (!given.option)
        return HST_EINVAL;
    const char *rest = word + (is_long ? length : 2);
    const char *attached = *rest ? rest + (*rest == '=') : NULL;
    if (!given.option->value && attached)
        return hst_fail(&task->err, HST_EINVAL, "--%s takes no value", given.option->name);
    given.value = !given.option->value ? "" : attached ? attached : next;
    if (!given.value)
        return hst_fail(&task->err, HST_EINVAL, "--%s needs a value: %s", given.option->name,
                        given.option->value);
    if (!hst_array_push(&task->options, given))
        return hst_fail_memory(&task->err);
    return given.option->value && !attached ? 2 : 1;
}

/* SQL may start with a comment, which looks like an option but for its space. */
static bool looks_like_option(const char *word)
{
    return word[0] == '-' && word[1] && !hst_starts_with(word, "-- ");
}

int hst_parse_arguments(struct hst_task *task, int argc, char **argv)
{
    const struct hst_command *command = task->command;
    bool options_ended = false;
    for (int i = 0, used; i < argc; i += used) {
        used = 1;
        if (!options_ended && strcmp(argv[i], "--") == 0) {
            options_ended = true;
            continue;
        }
        if (!options_ended && looks_like_option(argv[i])) {
            if ((used = take_option(task, argv[i], i + 1 < argc ? argv[i + 1] : NULL)) < 0)
                return used;
        } else if (!command->operands && !(command->takes & HST_TAKES_PATTERNS)) {
            return hst_fail(&task->err, HST_EINVAL,
                            "%s takes only options, and '%.200s' is none; a store is named with -d",
                            command->name, argv[i]);
        } else if (!hst_array_push(&task->operands, argv[i])) {
            return hst_fail_memory(&task->err);
        } else if (command->takes & HST_TAKES_PROGRAM) {
            options_ended = true;
        }
    }
    return 0;
}

const char *hst_option_next(const struct hst_task *task, const char *name, size_t *at)
{
    while (*at < task->options.count) {
        const struct hst_given_option *given = &task->options.items[(*at)++];
        if (strcmp(given->option->name, name) == 0)
            return given->value;
    }
    return NULL;
}

char *hst_option_item(struct hst_task *task, const char *name, struct hst_items *items)
{
    const char *list = items->rest ? NULL : hst_option_next(task, name, &items->at);
    if (list)
        items->rest = hst_arena_text(&task->arena, list);
    return items->rest ? hst_trim(strsep(&items->rest, ",")) : NULL;
}

const char *hst_option_value(const struct hst_task *task, const char *name)
{
    const char *last = NULL;
    size_t at = 0;
    for (const char *value; (value = hst_option_next(task, name, &at));)
        last = value;
    return last;
}

int hst_option_duration(struct hst_task *task, const char *name, int64_t *ns)
{
    const char *text = hst_option_value(task, name);
    if (text && hst_parse_duration(text, ns, &task->err) < 0)
        return hst_fail_in(&task->err, "--%s", name);
    return 0;
}

int hst_option_time(struct hst_task *task, const char *name, int64_t *ns)
{
    const char *text = hst_option_value(task, name);
    if (text && hst_parse_time(text, task->now_ns, ns, &task->err) < 0)
        return hst_fail_in(&task->err, "--%s", name);
    return 0;
}
