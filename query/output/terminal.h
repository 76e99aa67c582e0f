/* What is known of the terminal on which a stream ends up. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

struct hst_terminal {
    bool is_terminal, has_colour;
    size_t width;  /* 0 for no limit. COLUMNS gives one to standard output, wherever that goes. */
    size_t height; /* 0 if it is not known. */
};

struct hst_terminal hst_terminal_of(FILE *stream);
/* Until it is given NULL, `stream` counts as the terminal at `fd`, as a pipe to a pager does. */
void hst_terminal_stand_in(FILE *stream, int fd);

/* The columns that UTF-8 text takes. It must hold no control character. */
size_t hst_text_width(const char *text, size_t size);
/* The size of the longest start, or the longest end, of the text that takes at most `width`. */
size_t hst_text_start_within(const char *text, size_t width);
size_t hst_text_end_within(const char *text, size_t width);
