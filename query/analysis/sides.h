/* The two sides of a comparison, as --base and --new give them. */
#pragma once

#include "query/task/task.h"

enum hst_side_name { HST_BASE, HST_NEW, HST_SIDES };

/*
 * Narrows the task's filter by each value of the option: K=V or K!=V, several with commas, or a
 * window FROM..TO of which one end may be left out. A key that the side chooses is no longer chosen
 * by --where. `out` lasts as long as the task, and needs no freeing.
 */
int hst_parse_side(struct hst_task *task, const char *option, struct hst_filter *out);
/* The option's values as they were typed, for messages. */
const char *hst_side_text(struct hst_task *task, const char *option);
