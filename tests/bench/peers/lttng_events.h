/* The tracepoints of a span. LTTng's headers read this file several times over. */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER bench
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "tests/bench/peers/lttng_events.h"

#if !defined(BENCH_LTTNG_EVENTS_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define BENCH_LTTNG_EVENTS_H

#include <lttng/tracepoint.h>

LTTNG_UST_TRACEPOINT_EVENT(bench, begin, LTTNG_UST_TP_ARGS(uint16_t, op),
                           LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(uint16_t, op, op)))
LTTNG_UST_TRACEPOINT_EVENT(bench, end, LTTNG_UST_TP_ARGS(uint8_t, outcome),
                           LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(uint8_t, outcome, outcome)))

#endif

#include <lttng/tracepoint-event.h>
