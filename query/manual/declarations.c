/* Declarations as the public headers have them, less what only the compiler needs. */
#include "query/manual/roff.h"
#include "store/base/text.h"

#include <string.h>

enum { LINE_COLUMNS = 71 };

/* The first line that starts with `opening`, and has `name` whole, right before one of `marks`. */
static const char *find_line(const char *header, const char *opening, const char *name,
                             const char *marks)
{
    size_t length = strlen(name);
    for (const char *at = header; (at = strstr(at + 1, name));) {
        const char *line = at;
        while (line > header && line[-1] != '\n')
            line--;
        line += strspn(line, " ");
        if (hst_starts_with(line, opening) && strchr(" *", at[-1]) && at[length] &&
            strchr(marks, at[length]))
            return line;
    }
    return NULL;
}

/* The function's name is bold, and lines break between parameters. */
static void copy_function(FILE *page, const char *text, const char *name)
{
    const char *at = strchr(text, '(') + 1;
    size_t column = (size_t)(at - text);
    hst_roff_part(page, text, column - strlen(name) - 1);
    fprintf(page, "\\fB%s\\fR(", name);
    for (int depth = 1; depth; at += strspn(at, " \n")) {
        size_t length = 0;
        for (bool has_ended = false; !has_ended; length++) {
            depth += (at[length] == '(') - (at[length] == ')');
            has_ended = !depth || (depth == 1 && at[length] == ',');
        }
        bool fits = column + length + 2 <= LINE_COLUMNS;
        fputs(!fits ? "\n        " : at[-1] == '(' ? "" : " ", page);
        hst_roff_part(page, at, length);
        column = (fits ? column + 1 : 8) + length;
        at += length;
    }
    fputs(";\n", page);
}

static void copy_comment(FILE *page, const char *text, size_t length, size_t indent)
{
    for (size_t margin = indent; length; margin = indent + 2) {
        const char *gap = margin + length > LINE_COLUMNS && margin < LINE_COLUMNS / 2
                              ? memrchr(text + 1, ' ', LINE_COLUMNS - margin - 4)
                              : NULL;
        size_t taken = gap ? (size_t)(gap - text) : length;
        fprintf(page, "%*s", (int)margin, "");
        hst_roff_part(page, text, taken);
        fputc('\n', page);
        text += taken;
        length -= taken;
    }
}

/* A comment that would make its line too long stands above it. */
static void copy_member(FILE *page, const char *line, size_t length)
{
    const char *comment = memmem(line, length, "/*", 2);
    size_t indent = strspn(line, " ");
    if (comment && length > LINE_COLUMNS) {
        copy_comment(page, comment, length - (size_t)(comment - line), indent);
        for (length = (size_t)(comment - line); length && line[length - 1] == ' ';)
            length--;
        if (!length)
            return;
    }
    hst_roff_part(page, line, length);
    fputc('\n', page);
}

static void copy_type(FILE *page, const char *line)
{
    for (int depth = 0; *line;) {
        size_t length = strcspn(line, "\n");
        copy_member(page, line, length);
        for (const char *end = line + length + 1; line < end; line++)
            depth += (*line == '{') - (*line == '}');
        if (!depth)
            return;
    }
}

bool hst_copy_declaration(FILE *page, const char *header, const char *name)
{
    static const char *const function_openings[] = {"HST_API ", "static inline ", NULL};
    for (const char *const *opening = function_openings; *opening; opening++) {
        const char *line = find_line(header, *opening, name, "(");
        if (line) {
            copy_function(page, line + strlen(*opening), name);
            return true;
        }
    }
    const char *type =
        find_line(header, "enum ", name, " ") ?: find_line(header, "struct ", name, " ");
    if (!type)
        hst_manual_fail("the header does not declare %s", name);
    copy_type(page, type);
    return false;
}
