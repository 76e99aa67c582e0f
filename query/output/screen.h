/* A terminal that is redrawn in place. It is left as it was found, also at a signal. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

void hst_screen_open(void);
/* The lines that fit, each cut at the right edge. */
void hst_screen_draw(const char *text);
/* False if the user has quit, with q or Ctrl-C. */
bool hst_screen_wait(int64_t ns);
void hst_screen_close(void);
