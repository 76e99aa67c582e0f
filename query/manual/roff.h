/* Writing man pages. This is a program of the build, so a failure ends it. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

__attribute__((format(printf, 1, 2))) _Noreturn void hst_manual_fail(const char *format, ...);
/* The whole file, to be freed. */
char *hst_manual_read(const char *folder, const char *name);

/* `file` is such as "hindstat.1". Makes it in its section's folder, below the current one. */
FILE *hst_page_create(const char *file);
/* The same, with the title line written. */
FILE *hst_page_open(const char *file);
void hst_page_close(FILE *page);

/* Text that is shown as it is. It may hold several lines. */
void hst_roff_part(FILE *page, const char *text, size_t size);
void hst_roff(FILE *page, const char *text);

/* commands.c */
void hst_write_command_pages(void);
void hst_list_commands(FILE *page);
void hst_list_common_options(FILE *page);
/* declarations.c: copies one from a header's text. False if it is not a function's. */
bool hst_copy_declaration(FILE *page, const char *header, const char *name);
