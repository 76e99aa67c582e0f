/* LTTng-UST: a span is two tracepoints. They are on only under with_lttng_session. */
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#ifndef __clang_analyzer__ /* It cannot see that LTTng registers the thread. */
#define _LGPL_SOURCE       /* The read lock is taken inline, which is faster. */
#endif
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
