/* Printing a result. A failed write shows on the stream; these fail only for lack of memory. */
#pragma once

#include "query/output/spelling.h"

#include <stdio.h>

enum hst_format { HST_TABLE, HST_CSV, HST_JSON, HST_JSONL, HST_MARKDOWN };

/* Choices within a format. All zeros is the usual. */
struct hst_dialect {
    struct hst_time_unit unit;
    /* For CSV. */
    char delimiter;
    bool has_decimal_comma, for_excel;
};

enum { HST_EXCEL_ROWS = 1048576 };

/* In the order of the enum, then NULL. */
extern const char *const hst_format_names[];

/* HST_TABLE for an ending that says nothing. */
enum hst_format hst_format_of_file(const char *path);
int hst_print_result(const struct hst_result *result, enum hst_format format,
                     const struct hst_dialect *dialect, FILE *stream, struct hst_error *err);

/* ---- Between the files of the formats. Each returns false if it ran out of memory. ---- */

bool hst_print_table(const struct hst_result *result, const struct hst_dialect *dialect,
                     FILE *stream);
bool hst_print_markdown(const struct hst_result *result, const struct hst_dialect *dialect,
                        FILE *stream);
bool hst_print_csv(const struct hst_result *result, const struct hst_dialect *dialect,
                   FILE *stream);
bool hst_print_json(const struct hst_result *result, const struct hst_dialect *dialect,
                    bool as_lines, FILE *stream);

static inline bool hst_programs_see(const struct hst_column *column)
{
    return column->audience == HST_FOR_ALL || column->audience == HST_FOR_PROGRAMS;
}

/* Writes the line and empties it. */
bool hst_print_line(struct hst_buffer *line, FILE *stream);
