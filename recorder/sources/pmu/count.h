/* A counted event's row, in two steps so that a snapshot that fails loses nothing. */
#pragma once

#include "recorder/sources/pmu/event.h"

/* Adds what was counted since the last commit, if it can be read. Returns 0 or HST_ENOMEM. */
int hst_count_add_row(struct hst_event *event, struct hst_snapshot *snapshot);
void hst_count_commit(struct hst_event *event);
