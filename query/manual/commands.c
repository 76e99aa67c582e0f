/* A page for each command, from the same declarations as its help. */
#include "query/manual/roff.h"
#include "query/task/command.h"

#include <ctype.h>

static void write_item(FILE *page, const char *term, const char *meaning)
{
    fputs(".TP\n.B ", page);
    hst_roff(page, term);
    fputc('\n', page);
    hst_roff(page, meaning);
    fputc('\n', page);
}

static void write_options(FILE *page, const struct hst_command *command)
{
    const struct hst_option *option;
    for (size_t i = 0; (option = hst_command_option(command, i)); i++) {
        fputs(".TP\n", page);
        if (option->letter)
            fprintf(page, "\\fB\\-%c\\fR, ", option->letter);
        fputs("\\fB\\-\\-", page);
        hst_roff(page, option->name);
        fputs(option->value ? "\\fR \\fI" : "", page);
        hst_roff(page, option->value ?: "");
        fputs("\\fR\n", page);
        hst_roff(page, option->help);
        fputc('\n', page);
    }
}

/* An indented line is an item: its term, two spaces or more, and its meaning. */
static void write_description(FILE *page, const char *text)
{
    for (bool was_item = false; *text; text += *text == '\n') {
        bool is_item = *text == ' ';
        text += strspn(text, " ");
        size_t length = strcspn(text, "\n");
        const char *gap = is_item ? memmem(text, length, "  ", 2) : NULL;
        if (gap) {
            fputs(".TP\n.B ", page);
            hst_roff_part(page, text, (size_t)(gap - text));
            fputc('\n', page);
            text = gap + strspn(gap, " ");
            length = strcspn(text, "\n");
        } else if (!length || (was_item && !is_item)) {
            fputs(".PP\n", page);
        }
        hst_roff_part(page, text, length);
        fputs(length ? "\n" : "", page);
        text += length;
        was_item = is_item;
    }
}

static void write_examples(FILE *page, const char *examples)
{
    fputs(".SH EXAMPLES\n.EX\n", page);
    for (const char *line = examples; *line; line = strchr(line, '\n') + 1) {
        fputs("hindstat ", page);
        hst_roff_part(page, line, strcspn(line, "\n") + 1);
    }
    fputs(".EE\n", page);
}

static void write_page(const struct hst_command *command)
{
    char file[64];
    snprintf(file, sizeof(file), "hindstat-%s.1", command->name);
    FILE *page = hst_page_open(file);
    bool takes_patterns = command->takes & HST_TAKES_PATTERNS;
    fprintf(page, ".SH NAME\nhindstat\\-%s \\- %c", command->name, tolower(*command->summary));
    hst_roff(page, command->summary + 1);
    fprintf(page, "\n.SH SYNOPSIS\n\\fBhindstat %s\\fR [\\fIoptions\\fR] ", command->name);
    hst_roff(page, takes_patterns ? "[PATTERN...]" : command->operands ?: "");
    fprintf(page, "\n.SH DESCRIPTION\n");
    hst_roff(page, command->summary);
    fputs(".\n.PP\n", page);
    write_description(page, command->description);
    if (takes_patterns)
        fputs(".PP\nA PATTERN is a name, or else a glob in which * and ? are special.\n", page);
    fputs(".SH OPTIONS\n", page);
    write_options(page, command);
    fputs(command->columns ? ".SH COLUMNS\n" : "", page);
    for (const struct hst_column *column = command->columns; column && column->name; column++)
        if (column->audience != HST_FOR_NOBODY)
            write_item(page, column->name, column->help);
    if (command->examples)
        write_examples(page, command->examples);
    fputs(".SH SEE ALSO\n.BR hindstat (1),\nfor times, conditions, formats and the exit status\n",
          page);
    hst_page_close(page);
}

void hst_write_command_pages(void)
{
    for (const struct hst_command_group *group = hst_command_groups; group->title; group++)
        for (const struct hst_command *const *command = group->commands; *command; command++)
            write_page(*command);
}

void hst_list_commands(FILE *page)
{
    for (const struct hst_command_group *group = hst_command_groups; group->title; group++) {
        fputs(".SS ", page);
        hst_roff(page, group->title);
        fputs("\n.PD 0\n", page);
        for (const struct hst_command *const *command = group->commands; *command; command++) {
            fprintf(page, ".TP 13\n.B %s\n", (*command)->name);
            hst_roff(page, (*command)->summary);
            fputc('\n', page);
        }
        fputs(".PD\n", page);
    }
}

void hst_list_common_options(FILE *page)
{
    write_options(page, &(struct hst_command){.takes = HST_REPORTS_CELLS});
}
