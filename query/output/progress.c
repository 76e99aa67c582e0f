#include "query/output/progress.h"

#include "query/output/spelling.h"
#include "store/base/text.h"

#include <stdio.h>
#include <unistd.h>

#define QUIET_NS HST_SECOND
#define REDRAW_NS (200 * HST_MS)
#define NEW_LINE_NS (5 * HST_SECOND)

enum { SUBJECT_BYTES = 48 }; /* A line that wraps cannot be drawn over. */

static void show(struct hst_meter *meter, const char *doing, int64_t done, int64_t total)
{
    char subject[SUBJECT_BYTES];
    hst_utf8_copy(subject, sizeof(subject), basename(meter->subject));
    struct hst_buffer line = {0};
    hst_spell_safely(&line, subject);
    if (total > 0)
        hst_buffer_printf(&line, ": %s, %d%%", doing,
                          (int)((hst_int128)HST_MIN(done, total) * 100 / total));
    else if (total == HST_METER_COUNT)
        hst_buffer_printf(&line, ": %s, %lld", doing, (long long)done);
    else if (!done)
        hst_buffer_printf(&line, ": %s", doing);
    else
        hst_buffer_printf(&line, ": %s, %s", doing, hst_format_size((double)done).text);
    meter->is_on_screen = isatty(STDERR_FILENO);
    fprintf(stderr, meter->is_on_screen ? "\r%s\033[K" : "%s\n", hst_buffer_text(&line));
    hst_buffer_free(&line);
}

void hst_meter_step(struct hst_meter *meter, const char *doing, int64_t done, int64_t total)
{
    int64_t now_ns = hst_monotonic_ns();
    if (!meter->due_ns)
        meter->due_ns = now_ns + QUIET_NS;
    if (now_ns < meter->due_ns)
        return;
    show(meter, doing, done, total);
    meter->due_ns = now_ns + (meter->is_on_screen ? REDRAW_NS : NEW_LINE_NS);
}

void hst_meter_erase(struct hst_meter *meter)
{
    if (meter->is_on_screen)
        fputs("\r\033[K", stderr);
    meter->is_on_screen = false;
}
