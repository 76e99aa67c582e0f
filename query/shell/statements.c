#include "query/shell/statements.h"

#include "query/shell/child.h"
#include "query/task/printing.h"
#include "store/base/text.h"
#include "store/sql/user_query.h"

#include <glob.h>
#include <unistd.h>

#define refuse(...) (hst_say("hindstat: " __VA_ARGS__), HST_EXIT_ERROR)

static int run_job(const struct hst_shell *shell, struct hst_job job, bool may_page)
{
    return shell->is_at_terminal && may_page ? hst_run_paged(job)
                                             : hst_run_child(job, STDOUT_FILENO, STDERR_FILENO);
}

static int run_line(void *context)
{
    hst_texts *line = context;
    return hst_run_command_line((int)line->count, (char **)line->items);
}

/* For a command whose operands are files, as sh would have. Other patterns are for series. */
static bool expand_files(const hst_texts *line, hst_texts *out, struct hst_arena *arena)
{
    bool has_room = true;
    hst_array_each (word, line) {
        glob_t found = {0};
        bool is_glob = **word != '-' && strpbrk(*word, "*?") && access(*word, F_OK) < 0;
        if (!is_glob || glob(*word, GLOB_NOESCAPE, NULL, &found) != 0)
            has_room &= hst_array_push(out, *word);
        for (size_t i = 0; i < found.gl_pathc; i++)
            has_room &= hst_array_push(out, hst_arena_text(arena, found.gl_pathv[i]));
        globfree(&found);
    }
    return has_room && !arena->failed;
}

static int run_command(struct hst_shell *shell, const hst_texts *typed)
{
    struct hst_error ignored;
    const struct hst_command *command = hst_command_find(typed->items[0], &ignored);
    if (command == &hst_command_shell && typed->count == 1)
        return refuse("this is the shell");
    struct hst_arena arena = {0};
    hst_texts expanded = {0};
    hst_texts line = {0};
    bool takes_files = command && hst_value_is_path(command->operands);
    bool may_page = command && !(command->takes & (HST_TAKES_TERMINAL | HST_TAKES_PROGRAM));
    int status =
        (!takes_files || expand_files(typed, &expanded, &arena)) &&
                hst_kept_apply(&shell->kept, takes_files ? &expanded : typed, &line, &arena)
            ? run_job(shell, (struct hst_job){run_line, &line}, may_page)
            : refuse("out of memory");
    if (strcmp(typed->items[0], "sql") == 0 && hst_kept_narrows(&shell->kept) &&
        (status == HST_EXIT_FINE || status == HST_EXIT_NO_DATA))
        hst_say("SQL reads the whole store: since, until and where are for reports");
    hst_array_free(&expanded);
    hst_array_free(&line);
    hst_arena_free(&arena);
    return status;
}

static int run_set(struct hst_shell *shell, const char *const *words, size_t count)
{
    if (count)
        return hst_kept_set(&shell->kept, words, count);
    hst_kept_print(&shell->kept, stdout);
    return HST_EXIT_FINE;
}

static int run_unset(struct hst_shell *shell, const char *const *words, size_t count)
{
    return hst_kept_unset(&shell->kept, words, count);
}

static int print_tables(void *none)
{
    static const struct hst_column columns[] = {
        {.name = "table"}, {"columns", .fit = HST_WRAPS}, {0}};
    struct hst_task task = {0};
    struct hst_buffer names = {0};
    (void)none;
    hst_result_add_columns(&task.result, columns);
    for (const char *const *table = hst_public_tables; *table; table++, names.size = 0) {
        const char *const *name = hst_public_columns(*table, &task.arena);
        for (task.arena.failed |= !name; name && *name; name++)
            hst_buffer_printf(&names, "%s%s", names.size ? ", " : "", *name);
        hst_put(&task.result, hst_text(*table), hst_text(hst_buffer_text(&names)));
    }
    int rc = task.arena.failed ? hst_fail_memory(&task.err) : hst_show_result(&task);
    hst_buffer_free(&names);
    hst_task_free(&task);
    return rc < 0 ? refuse("%s", task.err.message) : HST_EXIT_FINE;
}

static int run_tables(struct hst_shell *shell, const char *const *words, size_t count)
{
    (void)words, (void)count;
    return run_job(shell, (struct hst_job){print_tables, NULL}, true);
}

static int print_overview(void *none)
{
    (void)none;
    puts("Type a command as you would after `hindstat`, or SQL with a ; at its end.\n"
         "Tab completes, Ctrl-C stops a query, and Ctrl-D leaves.\n\nIn the shell:");
    for (const struct hst_shell_word *word = hst_shell_words; word->name; word++)
        printf("  %-7s%-16s%s\n", word->name, word->operands, word->summary);
    hst_print_commands(stdout);
    return HST_EXIT_FINE;
}

/* Users of other SQL prompts start with a dot or a backslash, which quoting has taken off. */
static const struct hst_shell_word *find_word(const char *name)
{
    name += *name == '.';
    if (strcmp(name, "exit") == 0 || strcmp(name, "q") == 0)
        name = "quit";
    if (strcmp(name, "?") == 0)
        name = "help";
    for (const struct hst_shell_word *word = hst_shell_words; word->name; word++)
        if (strcmp(word->name, name) == 0)
            return word;
    return NULL;
}

static int run_help(struct hst_shell *shell, const char *const *words, size_t count)
{
    if (!count)
        return run_job(shell, (struct hst_job){print_overview, NULL}, true);
    hst_texts line = {(const char *[]){find_word(words[0]) ? "shell" : words[0], "--help"}, 2, 2};
    return run_job(shell, (struct hst_job){run_line, &line}, true);
}

static int run_quit(struct hst_shell *shell, const char *const *words, size_t count)
{
    (void)words;
    shell->has_quit = !count;
    return count ? refuse("quit takes nothing after it") : HST_EXIT_FINE;
}

const struct hst_shell_word hst_shell_words[] = {
    {"set", "[NAME VALUE...]", "Keep db, since, until, where, tz, format or time-unit", run_set},
    {"unset", "NAME...", "Drop those; `unset where KEY` drops one condition", run_unset},
    {"tables", "", "The tables and columns that SQL sees", run_tables},
    {"help", "[COMMAND]", "This, or a command's options, columns and examples", run_help},
    {"quit", "", "Leave", run_quit},
    {0},
};

static int refuse_unknown(const char *name)
{
    struct hst_nearest nearest = {.typed = name};
    hst_nearest_offer(&nearest, "select");
    for (const struct hst_shell_word *word = hst_shell_words; word->name; word++)
        hst_nearest_offer(&nearest, word->name);
    for (const struct hst_command_group *group = hst_command_groups; group->title; group++)
        for (const struct hst_command *const *command = group->commands; *command; command++)
            hst_nearest_offer(&nearest, (*command)->name);
    if (nearest.best)
        return refuse("unknown command '%.200s'; did you mean '%s'?", name, nearest.best);
    return refuse("unknown command '%.200s'; `help` lists them", name);
}

int hst_run_statement(struct hst_shell *shell, const struct hst_statement *statement)
{
    const hst_texts *words = &statement->words;
    if (statement->arena.failed)
        return refuse("out of memory");
    if (statement->sql)
        return run_command(shell, &(hst_texts){(const char *[]){"sql", statement->sql}, 2, 2});
    if (!words->count)
        return HST_EXIT_FINE;
    if (statement->open_quote)
        return refuse("the quote %c is never closed", statement->open_quote);
    if (statement->redirection)
        return refuse("there are no pipes or redirections here: -o FILE writes a file, and in "
                      "quotes %c is text",
                      statement->redirection);
    const struct hst_shell_word *own = find_word(words->items[0]);
    if (own)
        return own->run(shell, words->items + 1, words->count - 1);
    struct hst_error ignored;
    return hst_command_find(words->items[0], &ignored) ? run_command(shell, words)
                                                       : refuse_unknown(words->items[0]);
}
