/* Opens an event on every thread that exists. Later threads inherit it. */
#pragma once

#include "recorder/sources/pmu/event.h"

/* Holds at most `budget` descriptors. Only lack of memory is a failure: the rest is a status. */
int hst_event_attach(struct hst_event *event, pid_t child, size_t budget);
