#include "query/manual/roff.h"

#include <errno.h>
#include <hindstat/hindstat.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

void hst_manual_fail(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    fputs("man pages: ", stderr);
    vfprintf(stderr, format, values);
    fputc('\n', stderr);
    va_end(values);
    exit(EXIT_FAILURE);
}

char *hst_manual_read(const char *folder, const char *name)
{
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    char *text = NULL;
    size_t room = 0;
    if (!file || getdelim(&text, &room, '\0', file) < 0)
        hst_manual_fail("cannot read %s: %s", path, strerror(errno));
    fclose(file);
    return text;
}

FILE *hst_page_create(const char *file)
{
    char path[PATH_MAX];
    char section = file[strlen(file) - 1];
    snprintf(path, sizeof(path), "man%c", section);
    mkdir(path, 0777);
    snprintf(path, sizeof(path), "man%c/%s", section, file);
    FILE *page = fopen(path, "we");
    if (!page)
        hst_manual_fail("cannot write %s: %s", path, strerror(errno));
    return page;
}

/* It has no date, so that two builds give the same bytes. */
FILE *hst_page_open(const char *file)
{
    FILE *page = hst_page_create(file);
    const char *section = strrchr(file, '.');
    fprintf(page,
            ".TH %.*s %s \"\" \"hindstat " HST_VERSION
            "\" \"hindstat manual\"\n.nr HY 0\n.nh\n.ad l\n",
            (int)(section - file), file, section + 1);
    return page;
}

void hst_page_close(FILE *page)
{
    if (ferror(page) | fclose(page))
        hst_manual_fail("cannot write a page: %s", strerror(errno));
}

/* Else roff would set these as typographers do, and a copied line would not work. */
void hst_roff_part(FILE *page, const char *text, size_t size)
{
    static const char marks[] = "\\-'`~^\"";
    static const char *const escapes[] = {"\\e",   "\\-",   "\\(aq", "\\(ga",
                                          "\\(ti", "\\(ha", "\\(dq"};
    for (size_t i = 0; i < size && text[i]; i++) {
        const char *mark = strchr(marks, text[i]);
        if (text[i] == '.' && (!i || text[i - 1] == '\n'))
            fputs("\\&", page);
        if (mark)
            fputs(escapes[mark - marks], page);
        else
            fputc(text[i], page);
    }
}

void hst_roff(FILE *page, const char *text)
{
    hst_roff_part(page, text, strlen(text));
}
