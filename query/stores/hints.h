/* Telling users why a name or a key found nothing, and what they may have meant. */
#pragma once

#include "query/task/task.h"

/* Marks the patterns that are a series' exact name, and notes keys that nothing has. */
int hst_settle_names(struct hst_task *task);
/* Notes it if nothing has this key. */
int hst_note_unknown_key(struct hst_task *task, const char *key);
/* Notes each pattern that matches no series of the types that have a bit in `types`. */
int hst_note_unmatched_patterns(struct hst_task *task, unsigned types);
/* The same, where there are series that no store has yet. */
int hst_note_unmatched_among(struct hst_task *task, unsigned types,
                             const struct hst_series *unstored, size_t count);
/* Sets the exit status, and says what the stores do have. `what` is a plural. Returns 0. */
int hst_explain_no_data(struct hst_task *task, const char *what);
