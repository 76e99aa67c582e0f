/*
 * Makes the man pages in the current folder: hindstat-manual SOURCE_FOLDER TEMPLATE...
 *
 * A template is roff without its title line. What the program declares is not written there again,
 * but is taken in by these lines:
 *
 *     @commands, @options   the table of commands, and the options that they share
 *     @settings             the table of settings
 *     @header PATH          the header that later lines take from
 *     @declare NAME...      its declarations; `man NAME` then shows this page for a function
 *     @example PATH         a file, as it is
 */
#include "query/manual/roff.h"
#include "recorder/config/config.h"

#include <stdlib.h>
#include <string.h>

struct page {
    FILE *stream;
    const char *source, *file;
    char *header;
};

static void list_settings(FILE *page)
{
    for (const struct hst_setting *setting = hst_settings; setting < hst_settings + HST_SETTINGS;
         setting++) {
        char variable[64];
        hst_setting_variable(setting, variable);
        fprintf(page, ".TP\n\\fB%s\\fR (%s)\n", setting->key, variable);
        hst_roff(page, setting->help);
        if (setting->initial) {
            fputs("\n.br\nDefault: ", page);
            hst_roff(page, setting->initial);
        }
        fputc('\n', page);
    }
}

static void declare(const struct page *page, char *names)
{
    fputs(".PP\n.EX\n", page->stream);
    for (const char *name; (name = strsep(&names, " "));) {
        if (!hst_copy_declaration(page->stream, page->header ?: " ", name))
            continue;
        char file[128];
        snprintf(file, sizeof(file), "%s.3", name);
        FILE *link = hst_page_create(file);
        fprintf(link, ".so man3/%s\n", page->file);
        hst_page_close(link);
    }
    fputs(".EE\n.IP \"\" 4\n", page->stream);
}

static void show_example(const struct page *page, const char *path)
{
    char *text = hst_manual_read(page->source, path);
    fputs(".EX\n", page->stream);
    hst_roff(page->stream, text);
    fputs(".EE\n", page->stream);
    free(text);
}

static void obey(struct page *page, char *line)
{
    const char *order = strsep(&line, " ");
    if (strcmp(order, "@commands") == 0) {
        hst_list_commands(page->stream);
    } else if (strcmp(order, "@options") == 0) {
        hst_list_common_options(page->stream);
    } else if (strcmp(order, "@settings") == 0) {
        list_settings(page->stream);
    } else if (line && strcmp(order, "@header") == 0) {
        free(page->header);
        page->header = hst_manual_read(page->source, line);
    } else if (line && strcmp(order, "@declare") == 0) {
        declare(page, line);
    } else if (line && strcmp(order, "@example") == 0) {
        show_example(page, line);
    } else {
        hst_manual_fail("%s: cannot follow the line %s", page->file, order);
    }
}

static void write_page(const char *source, const char *template)
{
    struct page page = {.source = source, .file = basename(template)};
    char *text = hst_manual_read(source, template);
    page.stream = hst_page_open(page.file);
    for (char *rest = text, *line; (line = strsep(&rest, "\n")) && (*line || rest);) {
        if (*line == '@')
            obey(&page, line);
        else
            fprintf(page.stream, "%s\n", line);
    }
    hst_page_close(page.stream);
    free(page.header);
    free(text);
}

int main(int argc, char **argv)
{
    hst_write_command_pages();
    for (int i = 2; i < argc; i++)
        write_page(argv[1], argv[i]);
    return EXIT_SUCCESS;
}
