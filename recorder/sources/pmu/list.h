/* Lists of events as people type them. Only the syntax is judged here, never a name. */
#pragma once

#include "store/base/array.h"
#include "store/base/error.h"

enum { HST_EVENT_NAME_SIZE = 256, HST_EVENTS_MAX = 64, HST_DEFAULT_HZ = 99 };

struct hst_event_spec {
    char name[HST_EVENT_NAME_SIZE]; /* As typed, with its modifiers and its group's. */
    uint64_t hz;                    /* 0 for an event that is counted. */
    bool has_rate;                  /* `hz` was given, and is not the default. */
    unsigned group;                 /* From 1, or 0 for none. A group's members lie together. */
    unsigned repeats;               /* How often the name came before, outside this group. */
};

typedef HST_ARRAY(struct hst_event_spec) hst_event_list;

/* `text` may be NULL. The caller frees `*out` with hst_array_free. */
int hst_event_list_parse(const char *text, bool sampled, hst_event_list *out,
                         struct hst_error *err);
/* Where the modifiers start in "cycles:u" or "cpu/event=1/u". NULL if it has none. */
const char *hst_event_modifiers(const char *name);
