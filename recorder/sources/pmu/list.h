/* Lists of events as people type them. Only the syntax is judged here, never a name. */
#pragma once

#include "store/base/array.h"
#include "store/base/error.h"

enum { HST_EVENT_NAME_SIZE = 256, HST_EVENTS_MAX = 64, HST_DEFAULT_HZ = 99 };

struct hst_event_spec {
    char name[HST_EVENT_NAME_SIZE]; /* As typed, with its modifiers and without its rate. */
    uint64_t hz;                    /* 0 for an event that is counted. */
};

typedef HST_ARRAY(struct hst_event_spec) hst_event_list;

/* Each name comes once. `text` may be NULL. The caller frees `*out` with hst_array_free. */
int hst_event_list_parse(const char *text, bool sampled, hst_event_list *out,
                         struct hst_error *err);
