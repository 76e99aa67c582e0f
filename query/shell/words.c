#include "query/shell/words.h"

#include <ctype.h>
#include <strings.h>

#define BLANKS " \t\r"

bool hst_is_name_byte(char byte)
{
    return byte & 0x80 || byte == '_' || isalnum((unsigned char)byte);
}

/* Those that write are here so that they are refused as SQL, and not as unknown commands. */
static bool starts_sql(const char *text)
{
    static const char *const verbs[] = {"select", "with",   "values", "explain", "pragma",
                                        "insert", "update", "delete", "replace", "create",
                                        "drop",   "alter",  "vacuum", "begin",   NULL};
    for (const char *const *verb = verbs; *verb; verb++)
        if (strncasecmp(text, *verb, strlen(*verb)) == 0 && !hst_is_name_byte(text[strlen(*verb)]))
            return true;
    return false;
}

/* Past a comment of SQL's that starts here, if one does. NULL if it is still open. */
static const char *skip_comment(const char *at)
{
    if (at[0] == '-' && at[1] == '-')
        return strchrnul(at, '\n');
    if (at[0] != '/' || at[1] != '*')
        return at;
    const char *end = strstr(at + 2, "*/");
    return end ? end + 2 : NULL;
}

static void read_sql(const char *text, struct hst_statement *out)
{
    const char *at = text;
    while (*at && (out->open_quote || *at != ';')) {
        const char *next = out->open_quote ? at : skip_comment(at) ?: strchr(at, '\0');
        if (next == at && *at == out->open_quote)
            out->open_quote = 0;
        else if (next == at && !out->open_quote && strchr("'\"`[", *at))
            out->open_quote = (char)(*at == '[' ? ']' : *at);
        at = next == at ? at + 1 : next;
    }
    out->sql = hst_arena_copy(&out->arena, text, (size_t)(at - text));
    out->is_whole = *at == ';';
    out->end = at + out->is_whole;
}

/* Takes a backslash with what it escapes. Before a line's end, it joins two lines. */
static const char *read_escape(const char *at, struct hst_buffer *word, struct hst_statement *out)
{
    out->ends_in_backslash = !at[1];
    if (!at[1])
        return at + 1;
    if (at[1] != '\n' && out->open_quote && !strchr("\"\\$`", at[1]))
        hst_buffer_add_char(word, '\\');
    if (at[1] != '\n')
        hst_buffer_add_char(word, at[1]);
    return at + 2;
}

static const char *read_word(const char *at, struct hst_statement *out)
{
    struct hst_buffer word = {0};
    if (*at == '~' && strchr("/;\n" BLANKS, at[1]) && getenv("HOME")) {
        hst_buffer_add_text(&word, getenv("HOME"));
        at++;
    }
    while (*at && (out->open_quote || !strchr(";\n" BLANKS, *at))) {
        if (*at == '\\' && out->open_quote != '\'')
            at = read_escape(at, &word, out);
        else if (out->open_quote ? *at == out->open_quote : *at == '\'' || *at == '"')
            out->open_quote = (char)(out->open_quote ^ *at++);
        else
            hst_buffer_add_char(&word, *at++);
    }
    const char *text = hst_arena_text(&out->arena, hst_buffer_text(&word));
    out->arena.failed |= word.failed || !text || !hst_array_push(&out->words, text);
    out->ends_in_word = !*at;
    hst_buffer_free(&word);
    return at;
}

void hst_read_words(const char *text, struct hst_statement *out)
{
    const char *at = text;
    while (*(at += strspn(at, BLANKS)) && *at != ';' && *at != '\n') {
        if (strchr("|<>", *at) && !out->redirection)
            out->redirection = *at;
        if (at[0] == '\\' && at[1] == '\n')
            at += 2;
        else
            at = *at == '#' ? strchrnul(at, '\n') : read_word(at, out);
    }
    out->is_whole = *at;
    out->end = at + out->is_whole;
}

/* Past a word, if it stands here before another. */
static const char *skip_word(const char *at, const char *word)
{
    size_t length = strlen(word);
    size_t gap = strncmp(at, word, length) == 0 ? strspn(at + length, BLANKS) : 0;
    return gap ? at + length + gap : at;
}

void hst_read_statement(const char *text, struct hst_statement *out)
{
    const char *at = text;
    do {
        out->start = at += strspn(at, ";\n" BLANKS);
        at = *at == '#' ? at + strcspn(at, "\n") : skip_comment(at);
    } while (at && at != out->start);
    if (!at) {
        out->end = strchr(text, '\0');
        return;
    }
    at = skip_word(at, "hindstat"); /* As in a line from the manual. */
    if (starts_sql(skip_word(at, "sql")))
        read_sql(skip_word(at, "sql"), out);
    else
        hst_read_words(at, out);
}

void hst_statement_free(struct hst_statement *statement)
{
    hst_array_free(&statement->words);
    hst_arena_free(&statement->arena);
    *statement = (struct hst_statement){0};
}

void hst_add_quoted(struct hst_buffer *out, const char *text, char quote)
{
    for (; *text; text++) {
        bool is_plain = hst_is_name_byte(*text) || strchr("%+,-./:=@", *text);
        if (quote == '\'' && *text == '\'')
            hst_buffer_add_text(out, "'\\''");
        else if (quote == '"' && *text == '!') /* In bash, a backslash before it would stay. */
            hst_buffer_add_text(out, "\"\\!\"");
        else if (quote == '"' ? strchr("\"\\$`", *text) != NULL : !quote && !is_plain)
            hst_buffer_printf(out, "\\%c", *text);
        else
            hst_buffer_add_char(out, *text);
    }
}
