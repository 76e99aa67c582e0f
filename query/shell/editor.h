/* Editing a line at the terminal. editor.c alone knows readline, or libedit in its place. */
#pragma once

#include "query/shell/words.h"
#include "store/base/error.h"

/*
 * Adds to `out` each text that could replace the line from `start` to `cursor`, and ends with a
 * space if nothing more belongs to the word. The texts are the arena's.
 */
typedef void hst_editor_completer(const char *line, size_t start, size_t cursor, hst_texts *out,
                                  struct hst_arena *arena, void *context);

enum hst_editor_event { HST_LINE_ENTERED, HST_LINE_CANCELLED, HST_INPUT_ENDED };

int hst_editor_open(hst_editor_completer *complete, void *context, struct hst_error *err);
/* Appends what was entered. */
enum hst_editor_event hst_editor_read(const char *prompt, struct hst_buffer *out);
void hst_editor_remember(const char *statement);
