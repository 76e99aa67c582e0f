/*
 * What is typed, cut into statements and words.
 *
 * (1) A statement is SQL if its first word is one of SQL's. That ends at a semicolon, and a command
 *     at a semicolon or a line's end.
 * (2) Words are quoted as in sh. Nothing is expanded but a leading ~.
 * (3) Unfinished text is no error here, since completion reads it too.
 */
#pragma once

#include "store/base/arena.h"
#include "store/base/array.h"
#include "store/base/bytes.h"

typedef HST_ARRAY(const char *) hst_texts;

/* All zeros is ready for use. */
struct hst_statement {
    const char *sql; /* Its text, without the semicolon. NULL for a command. */
    hst_texts words;
    const char *start, *end; /* In the text that was read. The end is past the last mark. */
    bool is_whole;

    char open_quote;
    bool ends_in_backslash, ends_in_word;
    char redirection; /* A |, < or > that starts a word, or 0. */
    struct hst_arena arena;
};

/* The first statement, after any comments. With none, it has neither `sql` nor words. */
void hst_read_statement(const char *text, struct hst_statement *out);
/* The same for what can only be a command. */
void hst_read_words(const char *text, struct hst_statement *out);
void hst_statement_free(struct hst_statement *statement);

/* Appends text so that it reads back as it is, inside that quote or, with 0, outside any. */
void hst_add_quoted(struct hst_buffer *out, const char *text, char quote);
/* Whether the byte can be a part of a name in SQL. */
bool hst_is_name_byte(char byte);
