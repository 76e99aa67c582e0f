#include "store/model/trace_event.h"

const char *const hst_event_type_names[] = {
    "span", "unfinished", "instant",    "point",     "push",     "pop", "hit",
    "miss", "size",       "flow_start", "flow_step", "flow_end", NULL};

enum hst_series_type hst_event_series_type(enum hst_event_type type)
{
    if (type == HST_EVENT_SPAN || type == HST_EVENT_UNFINISHED)
        return HST_OP;
    return type == HST_EVENT_POINT || type == HST_EVENT_SIZE ? HST_GAUGE : HST_COUNTER;
}
