/* Help, made from the table of commands. */
#include "query/task/command.h"

#include "query/output/terminal.h"

enum { LEAST_WIDTH = 20 };

/*
 * Goes on from the column `indent`, where further lines start too. The text's own line ends stay,
 * unless it is too wide for a terminal. Then only those around an indented line do.
 */
static void print_wrapped(const char *text, size_t indent, FILE *stream)
{
    size_t width = hst_terminal_of(stream).width;
    bool fits = true;
    for (const char *line = text; *line; line += strspn(line, "\n")) {
        fits &= width < indent + LEAST_WIDTH || indent + strcspn(line, "\n") <= width;
        line += strcspn(line, "\n");
    }
    bool is_indented = false;
    for (size_t column = indent; !fits && *text;) {
        size_t gap = strspn(text, " \n");
        size_t word = strcspn(text + gap, " \n");
        if (*text == '\n' && (is_indented || gap > 1)) {
            is_indented = text[gap - 1] == ' ';
            column = (size_t)fprintf(stream, "%.*s", (int)gap, text) - strspn(text, "\n");
        } else if (column + gap + word > width) {
            column = (size_t)fprintf(stream, "\n%*s", (int)indent + 4 * is_indented, "") - 1;
        } else {
            column += (size_t)fprintf(stream, "%*s", (int)gap, "");
        }
        column += fwrite(text + gap, 1, word, stream);
        text += gap + word;
    }
    fprintf(stream, "%s\n", text);
}

static void print_item(const char *term, int width, const char *help, FILE *stream)
{
    int indent = fprintf(stream, "  %-*s ", width, term);
    print_wrapped(help, (size_t)HST_MAX(indent, 0), stream);
}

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
        char spelling[80];
        if (option->letter)
            snprintf(letter, sizeof(letter), "-%c,", option->letter);
        snprintf(spelling, sizeof(spelling), "%-4s--%s %s", letter, option->name,
                 option->value ?: "");
        print_item(spelling, 27, option->help, stream);
    }
}

static void print_columns(const struct hst_column *columns, FILE *stream)
{
    fputs("\nColumns:\n", stream);
    for (; columns->name; columns++)
        if (columns->audience != HST_FOR_NOBODY)
            print_item(columns->name, 16, columns->help, stream);
}

void hst_print_help(const struct hst_command *command, FILE *stream)
{
    bool takes_patterns = command->takes & HST_TAKES_PATTERNS;
    const char *operands = takes_patterns ? "[PATTERN...]" : command->operands;
    fprintf(stream, "Usage: hindstat %s [options]%s%s\n\n", command->name, operands ? " " : "",
            operands ?: "");
    print_wrapped(command->description, 0, stream);
    if (takes_patterns)
        fputs("A PATTERN is a name, or else a glob in which * and ? are special.\n", stream);
    print_options(command, stream);
    if (command->columns)
        print_columns(command->columns, stream);
    if (command->examples)
        fputs("\nExamples:\n", stream);
    for (const char *line = command->examples ?: ""; *line; line = strchr(line, '\n') + 1)
        fprintf(stream, "  hindstat %.*s\n", (int)strcspn(line, "\n"), line);
}
