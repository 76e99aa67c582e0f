/* Carrying out one statement: a command, SQL, or one of the shell's own words. */
#pragma once

#include "query/shell/kept.h"

struct hst_shell {
    struct hst_kept kept;
    bool is_at_terminal, has_quit;
    struct hst_buffer pending; /* The lines of a statement that has not ended. */
};

struct hst_shell_word {
    const char *name; /* NULL ends the table. */
    const char *operands, *summary;
    int (*run)(struct hst_shell *shell, const char *const *words, size_t count);
};

extern const struct hst_shell_word hst_shell_words[];

/* Gives an exit status, and has said what went wrong. */
int hst_run_statement(struct hst_shell *shell, const struct hst_statement *statement);
