#include "query/output/formats.h"

#include <strings.h>

const char *const hst_format_names[] = {"table", "csv", "json", "jsonl", "markdown", NULL};

enum hst_format hst_format_of_file(const char *path)
{
    static const struct {
        const char *ending;
        enum hst_format format;
    } endings[] = {{".csv", HST_CSV},          {".tsv", HST_CSV},      {".json", HST_JSON},
                   {".jsonl", HST_JSONL},      {".ndjson", HST_JSONL}, {".md", HST_MARKDOWN},
                   {".markdown", HST_MARKDOWN}};
    const char *ending = strrchr(path, '.');
    for (size_t i = 0; ending && i < HST_LENGTH(endings); i++)
        if (strcasecmp(ending, endings[i].ending) == 0)
            return endings[i].format;
    return HST_TABLE;
}

int hst_print_result(const struct hst_result *result, enum hst_format format,
                     const struct hst_dialect *dialect, FILE *stream, struct hst_error *err)
{
    int rc = hst_result_status(result, err);
    if (rc < 0)
        return rc;
    if (result->has_rows_before && (format == HST_TABLE || format == HST_MARKDOWN))
        fputc('\n', stream); /* Each piece is laid out by itself, under its own headings. */
    bool printed = format == HST_TABLE      ? hst_print_table(result, dialect, stream)
                   : format == HST_MARKDOWN ? hst_print_markdown(result, dialect, stream)
                   : format == HST_CSV
                       ? hst_print_csv(result, dialect, stream)
                       : hst_print_json(result, dialect, format == HST_JSONL, stream);
    return printed ? 0 : hst_fail_memory(err);
}

bool hst_print_line(struct hst_buffer *line, FILE *stream)
{
    bool is_whole = !line->failed;
    if (is_whole && line->size)
        fwrite(line->data, 1, line->size, stream);
    hst_buffer_clear(line);
    return is_whole;
}
