/* A flame graph: an <svg> element that needs nothing else, for a file of its own or for a page. */
#pragma once

#include "query/profile/outline.h"

struct hst_flame_captions {
    const char *title;
    const char *subtitle;
};

/* Appends the element. A page may hold several. Both sides of a comparison must have weight. */
void hst_draw_flame(struct hst_buffer *out, const struct hst_outline *outline,
                    const struct hst_flame_captions *captions);
/* What the outline rests on, in the task's arena. NULL if that has no room. */
const char *hst_flame_subtitle(struct hst_task *task, const struct hst_samples *samples,
                               const struct hst_outline *outline);
