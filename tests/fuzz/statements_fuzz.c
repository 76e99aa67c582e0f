/* The shell's reader always moves on, and any text that is quoted reads back as one word. */
#include "query/shell/words.h"

static void read_all(const char *text)
{
    for (bool is_whole = true; is_whole;) {
        struct hst_statement statement = {0};
        hst_read_statement(text, &statement);
        is_whole = statement.is_whole;
        if (is_whole ? statement.end <= text : *statement.end != '\0')
            abort();
        text = statement.end;
        hst_statement_free(&statement);
    }
}

static void read_back(const char *text, const char *quote)
{
    struct hst_buffer line = {0};
    struct hst_statement statement = {0};
    hst_buffer_add_text(&line, quote);
    hst_add_quoted(&line, text, *quote);
    hst_buffer_add_text(&line, quote);
    hst_read_words(hst_buffer_text(&line), &statement);
    if (statement.words.count != 1 || strcmp(statement.words.items[0], text) != 0)
        abort();
    hst_statement_free(&statement);
    hst_buffer_free(&line);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    if (!text)
        return 0;
    read_all(text);
    read_back(text, "'");
    read_back(text, "\"");
    if (*text && !strchr(text, '\n')) /* Outside quotes, a backslash would join the lines. */
        read_back(text, "");
    free(text);
    return 0;
}
