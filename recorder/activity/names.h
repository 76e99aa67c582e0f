/*
 * From the name of an activity record to its series. Vendors give names and not handles, so this is
 * on the path of each record.
 *
 * (1) A name that is known is found with no lock. Names are never forgotten, and never move.
 * (2) Each kind has its own limits, so markers with a number in their name cannot crowd out the
 *     kernels, nor all of them the program's own ops.
 * (3) A name that the filter refuses takes no series, and no room from those that pass.
 */
#pragma once

#include "recorder/activity/switches.h"

enum { HST_ACTIVITY_NAMES = 8192, HST_ACTIVITY_NAME_BYTES = 32 << 20, HST_ACTIVITY_DEVICES = 1024 };

enum hst_activity_loss {
    HST_LOST_ACTIVITY_DROPPED,
    HST_LOST_ACTIVITY_INVALID,
    HST_LOST_ACTIVITY_NAMES,
    HST_LOST_ACTIVITY_FIELDS,
    HST_ACTIVITY_LOSSES,
};

struct hst_named_series {
    uint32_t index; /* Of an op, or of the counter of an instant. 0 if the filter refuses it. */
    bool is_overflow;
};

/* The record's kind is a known one. These all keep errno. */
struct hst_named_series hst_activity_series(const struct hst_activity *activity);
/* The counter of the time that this device spent on this kind. */
hst_counter *hst_activity_busy_counter(uint32_t kind, uint32_t device);
void hst_activity_lose(enum hst_activity_loss cause, uint64_t count);
