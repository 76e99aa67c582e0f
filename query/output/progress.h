/* Tells of long work, on standard error: in place on a terminal, else a line at a time. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* All zeros is ready. The first step starts its clock. */
struct hst_meter {
    const char *subject; /* The file that is being worked on. */
    int64_t due_ns;
    bool is_on_screen;
};

/* In place of a total that is not known, these say what `done` counts. */
enum { HST_METER_BYTES = 0, HST_METER_COUNT = -1 };

/* Cheap enough to call for each few thousand events. */
void hst_meter_step(struct hst_meter *meter, const char *doing, int64_t done, int64_t total);
void hst_meter_erase(struct hst_meter *meter);
