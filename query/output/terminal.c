#include "query/output/terminal.h"

#include "store/base/numbers.h"
#include "store/base/text.h"
#include "store/base/units.h"

#include <langinfo.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <wchar.h>

static FILE *stand_in;
static int stood_in_for;

void hst_terminal_stand_in(FILE *stream, int fd)
{
    stand_in = stream;
    stood_in_for = fd;
}

struct hst_terminal hst_terminal_of(FILE *stream)
{
    int fd = stream == stand_in ? stood_in_for : fileno(stream);
    struct hst_terminal terminal = {.is_terminal = isatty(fd)};
    terminal.has_colour = terminal.is_terminal && !*(getenv("NO_COLOR") ?: "") &&
                          strcmp(getenv("TERM") ?: "dumb", "dumb") != 0;
    struct winsize size = {0};
    if (ioctl(fd, TIOCGWINSZ, &size) == 0) {
        terminal.width = size.ws_col;
        terminal.height = size.ws_row;
    }
    struct hst_error ignored;
    int64_t asked = 0;
    if ((terminal.is_terminal || stream == stdout) &&
        hst_parse_count(getenv("COLUMNS") ?: "", &asked, &ignored) == 0 && asked)
        terminal.width = (size_t)asked;
    return terminal;
}

/* Names are UTF-8 whatever the locale, and widths are taken from it. */
static void use_utf8(void)
{
    static bool is_set;
    if (!is_set && (!setlocale(LC_CTYPE, "") || strcmp(nl_langinfo(CODESET), "UTF-8") != 0))
        setlocale(LC_CTYPE, "C.UTF-8");
    is_set = true;
}

/* Adds the width of the first character, and returns its size. */
static size_t step_past_ascii(const char *text, size_t *width)
{
    uint32_t code;
    size_t size = hst_utf8_next(text, &code);
    use_utf8();
    int columns = size ? wcwidth((wchar_t)code) : 1;
    *width += columns < 0 ? 1 : (size_t)columns;
    return HST_MAX(size, 1);
}

static inline size_t step(const char *text, size_t *width)
{
    if ((unsigned char)*text >= 0x80)
        return step_past_ascii(text, width);
    ++*width;
    return 1;
}

size_t hst_text_width(const char *text, size_t size)
{
    size_t width = 0;
    for (size_t at = 0; at < size;)
        at += step(text + at, &width);
    return width;
}

size_t hst_text_start_within(const char *text, size_t width)
{
    size_t size = 0;
    for (size_t taken = 0, next; text[size]; size += next) {
        next = step(text + size, &taken);
        if (taken > width)
            break;
    }
    return size;
}

size_t hst_text_end_within(const char *text, size_t width)
{
    size_t size = strlen(text);
    size_t whole = hst_text_width(text, size);
    size_t at = 0;
    for (size_t dropped = 0; whole - dropped > width;)
        at += step(text + at, &dropped);
    return size - at - hst_text_start_within(text + at, 0); /* No accent without its letter. */
}
