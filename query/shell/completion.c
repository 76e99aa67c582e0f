#include "query/shell/completion.h"

#include "query/output/spelling.h"
#include "store/base/text.h"

static bool is_safe(const char *text)
{
    struct hst_buffer safe = {0};
    hst_spell_safely(&safe, text);
    bool is_same = strcmp(hst_buffer_text(&safe), text) == 0;
    hst_buffer_free(&safe);
    return is_same;
}

void hst_offer(struct hst_completion *completion, const char *text, const char *help)
{
    if (!text || !*text || !hst_starts_with(text, completion->part) ||
        hst_map_get(&completion->offered, text, strlen(text)) || !is_safe(text))
        return;
    struct hst_arena *arena = &completion->task.arena;
    int kept = (int)(completion->part - completion->word);
    char *whole = hst_arena_printf(arena, "%.*s%s", kept, completion->word, text);
    if (whole && hst_map_put(&completion->offered, whole + kept, strlen(text), whole))
        hst_array_push(&completion->candidates, (struct hst_candidate){whole, help});
}

void hst_offer_all(struct hst_completion *completion, const char *const *words, const char *ending)
{
    for (; words && *words; words++)
        hst_offer(completion, hst_arena_printf(&completion->task.arena, "%s%s", *words, ending),
                  NULL);
}

void hst_offer_commands(struct hst_completion *completion)
{
    for (const struct hst_command_group *group = hst_command_groups; group->title; group++)
        for (const struct hst_command *const *command = group->commands; *command; command++)
            hst_offer(completion, (*command)->name, (*command)->summary);
}

static void offer_options(struct hst_completion *completion)
{
    struct hst_task *task = &completion->task;
    const struct hst_option *option;
    for (size_t i = 0; (option = hst_command_option(task->command, i)); i++)
        hst_offer(completion, hst_arena_printf(&task->arena, "--%s", option->name), option->help);
}

static void offer_operands(struct hst_completion *completion)
{
    /* The patterns of a command that is not here are for series of any type. */
    static const struct {
        const char *command;
        unsigned types; /* None stands for programs. */
    } subjects[] = {
        {"latency", 1 << HST_OP},    {"failures", 1 << HST_OP},         {"slowest", 1 << HST_OP},
        {"diff", 1 << HST_OP},       {"stragglers", 1 << HST_OP},       {"stuck", 1 << HST_OP},
        {"activity", 1 << HST_OP},   {"deltas", 1 << HST_COUNTER},      {"gauges", 1 << HST_GAUGE},
        {"pmu", 1 << HST_PMU_COUNT}, {"hotspots", 1 << HST_PMU_SAMPLE}, {"runs", 0},
        {"postmortem", 0},
    };
    const struct hst_command *command = completion->task.command;
    unsigned types = ~0U;
    for (size_t i = 0; i < HST_LENGTH(subjects); i++)
        if (strcmp(subjects[i].command, command->name) == 0)
            types = subjects[i].types;
    if (!(command->takes & HST_TAKES_PATTERNS))
        completion->wants_path =
            hst_value_is_path(command->operands) || command->takes & HST_TAKES_PROGRAM;
    else if (types)
        hst_offer_series(completion, types);
    else
        hst_offer_programs(completion);
}

/* The option that a word such as --by or -d names, if that takes a value. */
static const struct hst_option *option_with_value(const struct hst_command *command,
                                                  const char *word, size_t length)
{
    const struct hst_option *option;
    for (size_t i = 0; *word == '-' && (option = hst_command_option(command, i)); i++) {
        bool is_long = word[1] == '-' && length == strlen(option->name) + 2 &&
                       hst_starts_with(word + 2, option->name);
        if (option->value && (is_long || (length == 2 && word[1] == option->letter)))
            return option;
    }
    return NULL;
}

void hst_offer_after(struct hst_completion *completion, const hst_texts *line)
{
    struct hst_task *task = &completion->task;
    if (strcmp(line->items[0], "help") == 0 && line->count == 1)
        hst_offer_commands(completion);
    if (!(task->command = hst_command_find(line->items[0], &task->err)))
        return;
    hst_parse_arguments(task, (int)line->count - 1, (char **)line->items + 1);
    bool options_ended = task->command->takes & HST_TAKES_PROGRAM && task->operands.count;
    hst_array_each (before, line)
        options_ended |= strcmp(*before, "--") == 0;

    const char *word = completion->word;
    const char *last = line->items[line->count - 1];
    size_t name_length = strcspn(word, "=");
    const struct hst_option *option = option_with_value(task->command, last, strlen(last));
    if (!option && word[name_length] && !options_ended &&
        (option = option_with_value(task->command, word, name_length)))
        completion->part += name_length + 1;
    if (option && !options_ended)
        hst_offer_values(completion, option);
    else if (*word == '-' && !options_ended)
        offer_options(completion);
    else
        offer_operands(completion);
    if (!option && !*word && !completion->candidates.count && !completion->wants_path)
        offer_options(completion);
}

static void free_completion(struct hst_completion *completion)
{
    hst_array_free(&completion->candidates);
    hst_map_free(&completion->offered);
    hst_task_free(&completion->task);
}

void hst_start_completion(struct hst_completion *completion, struct hst_statement *typed)
{
    bool has_word = typed->ends_in_word && typed->words.count;
    completion->word = completion->part = has_word ? typed->words.items[--typed->words.count] : "";
}

void hst_add_rest_of_word(struct hst_buffer *out, const struct hst_statement *typed,
                          const struct hst_completion *completion, const char *candidate)
{
    const char *rest = candidate + strlen(completion->word);
    if (typed->ends_in_backslash && *rest)
        hst_buffer_add_char(out, *rest++);
    hst_add_quoted(out, rest, typed->open_quote);
    if (!hst_ends_with(candidate, "=") && !hst_ends_with(candidate, "/"))
        hst_buffer_printf(out, "%.1s ", (char[]){typed->open_quote, 0});
}

int hst_print_completions(const char *line, const char *tail)
{
    struct hst_statement typed = {0};
    struct hst_completion completion = {0};
    hst_read_words(line, &typed);
    hst_start_completion(&completion, &typed);
    if (typed.words.count > 1) {
        hst_texts after_program = {typed.words.items + 1, typed.words.count - 1, 0};
        hst_offer_after(&completion, &after_program);
    } else {
        hst_offer_commands(&completion);
        hst_offer(&completion, "help", "A command's options, columns and examples");
        hst_offer(&completion, "version", "The release");
    }
    puts(completion.wants_path || typed.redirection ? "paths" : "words");
    struct hst_buffer rest = {0};
    hst_array_each (candidate, &completion.candidates) {
        hst_buffer_clear(&rest);
        hst_add_rest_of_word(&rest, &typed, &completion, candidate->text);
        if (tail)
            printf("%s%s\n", tail, hst_buffer_text(&rest));
        else
            printf("%s\t%s\n", candidate->text, candidate->help ?: "");
    }
    hst_buffer_free(&rest);
    free_completion(&completion);
    hst_statement_free(&typed);
    return HST_EXIT_FINE;
}
