/*
 * Completion, for the shell's prompt, bash and zsh alike.
 *
 * (1) A candidate is a whole word, unquoted, that starts with what was typed of it. One that ends
 *     with = or / is only the start of a word.
 * (2) It reads the stores that the line names, and changes none: it does not even recover.
 * (3) A failure gives fewer candidates and no message. A name that is unsafe to show is left out.
 */
#pragma once

#include "query/shell/editor.h"
#include "query/task/task.h"
#include "store/base/map.h"

struct hst_candidate {
    const char *text, *help;
};

struct hst_completion {
    const char *word; /* As far as it was typed. */
    const char *part; /* The end of `word` that is being completed, as after a comma. */
    bool wants_path;
    HST_ARRAY(struct hst_candidate) candidates;
    struct hst_map offered;
    struct hst_task task; /* The line's command and options. */
};

/* Takes a text for `part`, if that is its start. `help` may be NULL. */
void hst_offer(struct hst_completion *completion, const char *text, const char *help);
/* Each word of a list that ends with NULL, with `ending` after it. */
void hst_offer_all(struct hst_completion *completion, const char *const *words, const char *ending);
void hst_offer_commands(struct hst_completion *completion);
/* For a word that follows these, of which the first is a command. */
void hst_offer_after(struct hst_completion *completion, const hst_texts *line);

/* completion_values.c */
void hst_offer_values(struct hst_completion *completion, const struct hst_option *option);
/* The names of the series of these types, a bit for each, and the programs of the runs. */
void hst_offer_series(struct hst_completion *completion, unsigned types);
void hst_offer_programs(struct hst_completion *completion);
/* Those of the labels, with `ending` after each. */
void hst_offer_label_keys(struct hst_completion *completion, const char *ending);
/* With a NULL key, those of every label. */
void hst_offer_label_values(struct hst_completion *completion, const char *key);

/* completion_prompt.c: the context is the shell. */
hst_editor_completer hst_complete_at_prompt;

/*
 * For the scripts of bash and zsh: `hindstat --complete LINE [TAIL]`. Prints `paths` or `words`,
 * and then a line for each candidate. With TAIL, the end of LINE that bash replaces, that line is
 * its quoted replacement. Without, it is the candidate, a tab and its help.
 */
int hst_print_completions(const char *line, const char *tail);
/* The quoted text that makes the typed word into the candidate, and a space if that ends it. */
void hst_add_rest_of_word(struct hst_buffer *out, const struct hst_statement *typed,
                          const struct hst_completion *completion, const char *candidate);
/* Takes the word that is being typed off the statement's words, and starts with it. */
void hst_start_completion(struct hst_completion *completion, struct hst_statement *typed);
