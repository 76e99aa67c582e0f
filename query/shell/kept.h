/*
 * The options that stay set from one statement to the next.
 *
 * (1) They are kept as they were typed, so `since 1h` moves with the clock.
 * (2) A command gets those that it takes, unless its own line has that option. Of `where`, only
 *     the conditions on the same key give way.
 */
#pragma once

#include "query/shell/words.h"
#include "query/task/task.h"

struct hst_kept_option {
    const char *name, *value;
};

/* All zeros has none. */
struct hst_kept {
    HST_ARRAY(struct hst_kept_option) options;
    struct hst_arena arena;
};

/* Ends with NULL. */
extern const char *const hst_kept_names[];
extern const struct hst_command hst_command_shell;

/* These give an exit status, and have said what went wrong. They then change nothing. */
int hst_keep_options_of(struct hst_kept *kept, const struct hst_task *task);
/* The words are those after `set` or `unset`. */
int hst_kept_set(struct hst_kept *kept, const char *const *words, size_t count);
int hst_kept_unset(struct hst_kept *kept, const char *const *words, size_t count);

/* As statements that would set them again. */
void hst_kept_print(const struct hst_kept *kept, FILE *stream);
bool hst_kept_narrows(const struct hst_kept *kept);
/* The store, the window and the filter in a few words. */
void hst_kept_summarize(const struct hst_kept *kept, struct hst_buffer *out);
/* Appends a command line with the options of (2) after its command. False if out of memory. */
bool hst_kept_apply(const struct hst_kept *kept, const hst_texts *line, hst_texts *out,
                    struct hst_arena *arena);
void hst_kept_free(struct hst_kept *kept);
