/* Help, made from the table of commands. */
#include "query/task/command.h"

void hst_print_commands(FILE *stream)
{
    for (const struct hst_command_group *group = hst_command_groups; group->title; group++) {
        fprintf(stream, "\n%s:\n", group->title);
        for (const struct hst_command *const *command = group->commands; *command; command++)
            fprintf(stream, "  %-12s%s\n", (*command)->name, (*command)->summary);
    }
}

void hst_print_overview(FILE *stream)
{
    fputs("hindstat answers questions about what programs recorded with libhindstat.\n\n"
          "Usage: hindstat COMMAND [PATTERN...] [options]\n",
          stream);
    hst_print_commands(stream);
    fputs("\n`hindstat help COMMAND` gives a command's options, columns and examples.\n"
          "Exit status: 0 fine, 1 a check found something, 2 error, 3 no data.\n",
          stream);
}

static void print_options(const struct hst_command *command, FILE *stream)
{
    fputs("\nOptions:\n", stream);
    const struct hst_option *option;
    for (size_t i = 0; (option = hst_command_option(command, i)); i++) {
        char letter[8] = "";
        char spelling[64];
        if (option->letter)
            snprintf(letter, sizeof(letter), "-%c,", option->letter);
        snprintf(spelling, sizeof(spelling), "--%s %s", option->name, option->value ?: "");
        fprintf(stream, "  %-4s%-23s %s\n", letter, spelling, option->help);
    }
}

static void print_columns(const struct hst_column *columns, FILE *stream)
{
    fputs("\nColumns:\n", stream);
    for (; columns->name; columns++)
        if (columns->audience != HST_FOR_NOBODY)
            fprintf(stream, "  %-16s %s\n", columns->name, columns->help);
}

void hst_print_help(const struct hst_command *command, FILE *stream)
{
    bool takes_patterns = command->takes & HST_TAKES_PATTERNS;
    const char *operands = takes_patterns ? "[PATTERN...]" : command->operands;
    fprintf(stream, "Usage: hindstat %s [options]%s%s\n\n%s\n", command->name, operands ? " " : "",
            operands ?: "", command->description);
    if (takes_patterns)
        fputs("A PATTERN is a name, or else a glob in which * and ? are special.\n", stream);
    print_options(command, stream);
    if (command->columns)
        print_columns(command->columns, stream);
    fputs("\nExamples:\n", stream);
    for (const char *line = command->examples; *line; line = strchr(line, '\n') + 1)
        fprintf(stream, "  hindstat %.*s\n", (int)strcspn(line, "\n"), line);
}
