/* From an event's name, as perf spells it, to the numbers that the kernel knows it by. */
#pragma once

#include "store/base/error.h"

#include <stdbool.h>

struct hst_event_code {
    uint32_t type; /* As in perf_event_attr, and so is `config`. */
    uint64_t config;
    bool user, kernel; /* Where it counts. Both, unless a modifier chose. */
};

/* Fails for a name that is not known, with the nearest right spelling in the message. */
int hst_event_lookup(const char *name, struct hst_event_code *out, struct hst_error *err);
