/* Declarations as the public headers have them, less what only the compiler needs. */
#include "query/manual/roff.h"
#include "store/base/text.h"

#include <string.h>

enum { LINE_COLUMNS = 71 };

/* The first line that starts with `opening`, and holds `name` whole, right before one of `marks`.
 */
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

/* A comment that would make its line too long stands above it. */
static void copy_member(FILE *page, const char *line, size_t length)
{
    const char *comment = memmem(line, length, "/*", 2);
    size_t indent = strspn(line, " ");
    if (comment && comment > line + indent && length > LINE_COLUMNS) {
        fprintf(page, "%*s", (int)indent, "");
        hst_roff_part(page, comment, length - (size_t)(comment - line));
        fputc('\n', page);
        for (length = (size_t)(comment - line); line[length - 1] == ' ';)
            length--;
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
