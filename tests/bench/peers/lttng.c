/* LTTng-UST: a span is two tracepoints. They are on only under with_lttng_session. */
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#define _LGPL_SOURCE /* NOLINT: its name for taking the read lock inline, which is faster. */
#include "tests/bench/peers/lttng_events.h"
#include "tests/bench/peers/peer.h"

static void make_spans(long calls)
{
    for (long i = 0; i < calls; i++) {
        lttng_ust_tracepoint(bench, begin, 1);
        lttng_ust_tracepoint(bench, end, 0);
    }
}

PEER_LOOP spans = {.run = make_spans};
